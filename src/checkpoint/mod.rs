//! Stores a shard's state together with its offsets. The only user of object_store.
//!
//! Any checkpoint is a true account of some prefix of the input, even one that a deposed owner
//! wrote. So no locks are needed: the one furthest along is simply the best.

mod bucket;
mod format;
pub mod object;
mod store;

use std::fmt;
use std::fs::File;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
pub use format::Header;
use format::{ReadError, Writer};
pub use store::{Store, existing_folder, open_store};

use crate::engine::{Engine, Rules};
use crate::progress::Progress;

/// The rules that came with format 1 cannot tell that they are out of date.
const FORMAT_1_STEP: &str = "this state is from streameval 0.1.0, whose Prometheus rules raise no model alert with this version. Replace them and the dashboards with those of this version; CHANGELOG.md has the steps";
const NEWER_MEND: &str = "Run the newer version that wrote it";

/// Sorts by how far along the input a checkpoint is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    /// `None` for a task's only shard.
    partition: Option<u32>,
    offsets_passed: u64,
    written_micros: u128,
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let shard = self.partition.map_or("all".into(), |partition| partition.to_string());
        write!(formatter, "{shard}-{:020}-{}.checkpoint", self.offsets_passed, self.written_micros)
    }
}

impl Name {
    fn parse(name: &str) -> Option<Self> {
        let [shard, passed, written] = name.strip_suffix(".checkpoint")?.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let partition = if shard == "all" { None } else { Some(shard.parse().ok()?) };
        Some(Self { partition, offsets_passed: passed.parse().ok()?, written_micros: written.parse().ok()? })
    }
}

/// Stored state that must not be used as it is. Trying again will not help.
#[derive(Debug, thiserror::Error)]
#[error(
    "the state in {location} cannot be used: {cause}. {mend}, or delete that folder to rebuild the task from what Kafka still holds"
)]
pub struct Unfit {
    pub location: String,
    pub cause: String,
    pub mend: &'static str,
}

/// What to do with a checkpoint, going by its header.
pub enum Verdict {
    Restore,
    /// It holds nothing worth keeping.
    Ignore,
    Refuse {
        cause: String,
        mend: &'static str,
    },
}

/// The checkpoints of one shard.
#[derive(Clone)]
pub struct Archive {
    store: Arc<dyn Store>,
    partition: Option<u32>,
    /// The newest checkpoint known to be whole.
    trusted: Option<Name>,
}

/// A checkpoint on its way to local disk, and from there to the store.
pub struct Draft {
    archive: Archive,
    name: Name,
    writer: Writer<File>,
}

impl Archive {
    pub fn new(store: Arc<dyn Store>, partition: Option<u32>) -> Self {
        Self { store, partition, trusted: None }
    }

    pub fn unfit(&self, cause: String, mend: &'static str) -> anyhow::Error {
        Unfit { location: self.store.location(), cause, mend }.into()
    }

    fn unreadable(&self) -> String {
        format!("cannot read the state in {}", self.store.location())
    }

    /// The shard's checkpoints, the one furthest along first.
    fn names(&self) -> Result<Vec<Name>> {
        let mut names: Vec<Name> =
            self.store.list().with_context(|| self.unreadable())?.iter().filter_map(|name| Name::parse(name)).collect();
        if names.iter().any(|name| name.partition.is_some() != self.partition.is_some()) {
            return Err(self
                .unfit(format!("it was made with co_partitioned = {}", self.partition.is_none()), "Undo that change"));
        }
        names.retain(|name| name.partition == self.partition);
        names.sort_by(|one, other| other.cmp(one));
        Ok(names)
    }

    /// Fails where `restore` would refuse the newest checkpoint, but reads only its header.
    pub fn check(&self, judge: impl Fn(&Header) -> Verdict) -> Result<()> {
        let Some(newest) = self.names()?.into_iter().next() else { return Ok(()) };
        match format::open(self.store.open(&newest.to_string())?).map(|opened| judge(&opened.header)) {
            Ok(Verdict::Refuse { cause, mend }) => Err(self.unfit(cause, mend)),
            Err(newer @ ReadError::Newer(_)) => Err(self.unfit(newer.to_string(), NEWER_MEND)),
            _ => Ok(()),
        }
    }

    /// Loads the whole checkpoint that is furthest along. Errors other than `Unfit` may pass.
    pub fn restore(
        &mut self,
        rules: &Arc<Rules>,
        judge: impl Fn(&Header) -> Verdict,
        mut on_damaged: impl FnMut(&str),
    ) -> Result<Option<(Progress, Engine)>> {
        for name in self.names()? {
            let restored = match format::open(self.store.open(&name.to_string()).with_context(|| self.unreadable())?) {
                Ok(opened) => match judge(&opened.header) {
                    Verdict::Restore => {
                        if opened.version == 1 {
                            tracing::warn!("{FORMAT_1_STEP}");
                        }
                        opened.restore(rules.clone())
                    }
                    Verdict::Ignore => continue,
                    Verdict::Refuse { cause, mend } => return Err(self.unfit(cause, mend)),
                },
                Err(error) => Err(error),
            };
            match restored {
                Ok(restored) => {
                    self.trusted = Some(name);
                    return Ok(Some(restored));
                }
                Err(ReadError::Damaged) => on_damaged(&name.to_string()),
                Err(newer @ ReadError::Newer(_)) => return Err(self.unfit(newer.to_string(), NEWER_MEND)),
                Err(ReadError::Io(error)) => return Err(anyhow!(error).context(self.unreadable())),
            }
        }
        Ok(None)
    }

    /// Begins a checkpoint of the state as it is now.
    pub fn draft(&self, progress: &Progress, engine: &mut Engine) -> Result<Draft> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_micros();
        // Later even if this machine's clock is behind that of the last owner.
        let written_micros = now.max(self.trusted.as_ref().map_or(0, |name| name.written_micros + 1));
        let name = Name { partition: self.partition, offsets_passed: progress.offsets_passed, written_micros };
        let writer = self.store.spool(&name.to_string()).and_then(|file| Ok(Writer::begin(file, progress, engine)?));
        Ok(Draft { writer: writer.map_err(|error| self.failed(&name, error))?, archive: self.clone(), name })
    }

    fn failed(&self, name: &Name, error: anyhow::Error) -> anyhow::Error {
        self.store.delete(&name.to_string()).ok();
        error.context(format!("cannot write a checkpoint to {}", self.store.location()))
    }

    /// Keeps the newest two that are known to be whole, and whatever is further along.
    fn prune(&self, newest: &Name) -> Result<()> {
        for stored in self.store.list()? {
            let unfinished = stored.strip_suffix(store::UNFINISHED);
            let keep_from = if unfinished.is_some() { Some(newest) } else { self.trusted.as_ref() };
            let name = Name::parse(unfinished.unwrap_or(&stored)).filter(|name| name.partition == self.partition);
            if let Some(name) = name.filter(|name| Some(name) < keep_from) {
                self.store.delete(&name.to_string())?;
            }
        }
        Ok(())
    }
}

impl Draft {
    /// Writes a little more, and the engine may work between calls. True once all is written.
    pub fn proceed(&mut self, engine: &mut Engine) -> Result<bool> {
        self.writer.proceed(engine).map_err(|error| self.archive.failed(&self.name, error.into()))
    }

    /// Makes a draft that is all written durable. Returns the archive to save through next time.
    pub fn commit(self) -> Result<Archive> {
        let Self { archive, name, writer } = self;
        archive.store.commit(&name.to_string(), writer.into_inner()).map_err(|error| archive.failed(&name, error))?;
        if let Err(error) = archive.prune(&name) {
            tracing::warn!(location = archive.store.location(), "cannot delete old checkpoints: {error:#}");
        }
        Ok(Archive { trusted: Some(name), ..archive })
    }
}
