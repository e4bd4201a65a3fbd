//! Stores a shard's state together with its offsets. The only user of object_store.
//!
//! Any checkpoint is a true account of some prefix of the input, even one that a deposed owner
//! wrote. So owners need no locks against each other: the one furthest along is simply the best.

mod cloud;
mod draft;
mod files;
mod format;
mod name;
pub mod object;
mod prune;
mod restore;
mod scratch;
mod space;
mod store;

use std::sync::Arc;

use anyhow::{Context, Result};
pub use draft::Draft;
use files::Files;
pub use format::Header;
use format::Needs;
use name::{Name, now_micros};
pub use restore::{Compatibility, Restored};
pub use scratch::Scratch;
pub use space::{default_max_disk, spill_folder};
pub use store::{Store, existing_folder, open_store};

use crate::engine::{Engine, Rules};

/// Stored state that must not be used as it is. Trying again will not help.
#[derive(Debug, thiserror::Error)]
#[error(
    "the state in {location} cannot be used: {cause}. {fix}, or delete that folder to rebuild the task from what Kafka still holds"
)]
pub struct UnusableState {
    pub location: String,
    pub cause: String,
    pub fix: &'static str,
}

/// The checkpoints of one shard, as one of its owners sees them.
#[derive(Clone)]
pub struct Archive {
    store: Arc<dyn Store>,
    partition: Option<u32>,
    files: Arc<Files>,
    /// The newest checkpoint known to be whole.
    trusted: Option<(Name, Needs)>,
    /// The bytes of that checkpoint's row files, while the engine knows its changes since.
    chain_bytes: Option<usize>,
    /// Up to this size the rows lie in the checkpoint itself, so that no two share a file of them.
    pub inline_bytes: usize,
}

impl Archive {
    pub fn new(store: Arc<dyn Store>, partition: Option<u32>) -> Self {
        let files = Arc::new(Files::new(store.clone(), partition, now_micros()));
        Self { store, partition, files, trusted: None, chain_bytes: None, inline_bytes: 1 << 20 }
    }

    /// For a shard that has no checkpoint. Its clock is zero.
    pub fn new_engine(&self, rules: &Arc<Rules>, memory_bytes: usize) -> Engine {
        let mut engine = Engine::new(rules.clone(), 0);
        engine.spill_to(self.files.clone());
        engine.allow_memory(memory_bytes);
        engine
    }

    pub fn unusable(&self, cause: String, fix: &'static str) -> anyhow::Error {
        UnusableState { location: self.store.location(), cause, fix }.into()
    }

    fn unreadable(&self) -> String {
        format!("cannot read the state in {}", self.store.location())
    }

    fn list(&self) -> Result<Vec<String>> {
        self.store.list().with_context(|| self.unreadable())
    }

    /// The shard's checkpoints among the `listed` objects, the one furthest along first.
    fn checkpoints(&self, listed: &[String]) -> Result<Vec<Name>> {
        let mut names: Vec<Name> = listed.iter().filter_map(|name| Name::parse(name)).collect();
        if names.iter().any(|name| name.partition.is_some() != self.partition.is_some()) {
            return Err(self.unusable(
                format!("it was made with co_partitioned = {}", self.partition.is_none()),
                "Undo that change",
            ));
        }
        names.retain(|name| name.partition == self.partition);
        names.sort_by(|one, other| other.cmp(one));
        Ok(names)
    }
}
