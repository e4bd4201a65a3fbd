//! Passes shards' summaries through the store, from the replicas that own them to the one that leads.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::stored::stored_positions;
use crate::checkpoint::object;
use crate::config::Task;
use crate::engine::Summary;
use crate::service::TaskContext;
use crate::status::{RemoteShard, TaskStatus};

const INTERVAL: Duration = Duration::from_secs(3);
/// A replica that has written nothing for this long is gone.
const STALE_AFTER: Duration = Duration::from_secs(20);
const SUFFIX: &str = ".summary";

/// What one replica stores, under the number of its first shard.
#[derive(Serialize, Deserialize)]
struct ReplicaSummary {
    /// Differs each time, which shows that the writer is alive without comparing clocks.
    serial: u64,
    layout: String,
    shards: BTreeMap<u32, Arc<RemoteShard>>,
}

struct Received {
    replica: ReplicaSummary,
    at: Instant,
    /// False until it has been seen to change, since it may be of any age.
    is_live: bool,
}

pub struct Exchange {
    context: Arc<TaskContext>,
    done_at: Option<Instant>,
    received: BTreeMap<String, Received>,
}

/// The settings that summaries must share to add up. They differ for a while in a rolling deploy.
fn layout(task: &Task) -> String {
    let (rules, topics) = (&task.rules, Vec::from_iter(task.sources().map(|source| &source.topic)));
    format!(
        "{:?}",
        (rules.window_lengths(), &rules.segments, &rules.classes, &rules.positive, &rules.thresholds, topics)
    )
}

impl Exchange {
    pub fn new(context: Arc<TaskContext>) -> Self {
        Self { context, done_at: None, received: BTreeMap::new() }
    }

    fn is_due(&mut self, interval: Duration) -> bool {
        let is_due = self.done_at.is_none_or(|at| at.elapsed() >= interval);
        self.done_at = if is_due { Some(Instant::now()) } else { self.done_at };
        is_due
    }

    /// `None` if it was not due.
    pub fn publish(&mut self, status: &TaskStatus) -> Option<Result<()>> {
        self.received.clear();
        let first = *status.shards.keys().next().filter(|_| self.is_due(INTERVAL))?;
        let (task, store) = (self.context.task(), &*self.context.store);
        let shards = status.shards.iter().filter_map(|(&number, shard)| {
            let shard = shard.as_ref()?;
            let summary = Arc::new(Summary::of(&shard.window_store.read(), &task.rules, &|_| true));
            let (minutes, ready, misplaced_ids) = (shard.minutes.clone(), shard.ready, shard.misplaced_ids);
            Some((number, Arc::new(RemoteShard { summary, minutes, ready, misplaced_ids })))
        });
        let replica = ReplicaSummary { serial: fastrand::u64(..), layout: layout(task), shards: shards.collect() };
        let publish = || {
            object::put(store, &format!("{first}{SUFFIX}"), &replica)?;
            let newest = stored_positions(store)?.into_iter().next();
            newest.into_iter().for_each(|(position, _)| *self.context.detector_stored.lock() = position);
            anyhow::Ok(())
        };
        Some(publish().with_context(|| format!("cannot store a summary in {}", store.location())))
    }

    /// `None` if it was not due, or this replica owns every shard.
    pub fn collect(&mut self, status: &TaskStatus) -> Option<Result<()>> {
        if status.shard_count == Some(status.shards.len() as u32) {
            self.received.clear();
            return None;
        }
        let outcome = self.is_due(INTERVAL / 2).then(|| self.read_summaries())?;
        Some(outcome.with_context(|| format!("cannot read the summaries in {}", self.context.store.location())))
    }

    fn read_summaries(&mut self) -> Result<()> {
        let store = &*self.context.store;
        for name in store.list()?.into_iter().filter(|name| name.ends_with(SUFFIX)) {
            let Some(replica) = object::get::<ReplicaSummary>(store, &name)? else { continue };
            match self.received.get(&name).map(|known| (known.replica.serial == replica.serial, known.at)) {
                Some((true, at)) if at.elapsed() > STALE_AFTER => {
                    store.delete(&name)?;
                    self.received.remove(&name);
                }
                Some((true, _)) => {}
                known => {
                    drop(self.received.insert(name, Received { replica, at: Instant::now(), is_live: known.is_some() }))
                }
            }
        }
        Ok(())
    }

    /// The newest summary of each shard that another replica owns.
    pub fn others(&self, status: &TaskStatus) -> BTreeMap<u32, Arc<RemoteShard>> {
        let layout = layout(self.context.task());
        let is_usable = |received: &&Received| {
            received.is_live && received.at.elapsed() <= STALE_AFTER && received.replica.layout == layout
        };
        let mut usable: Vec<_> = self.received.values().filter(is_usable).collect();
        usable.sort_by_key(|received| received.at);
        let shards = usable.into_iter().flat_map(|received| received.replica.shards.clone());
        shards.filter(|(number, _)| !status.shards.contains_key(number)).collect()
    }
}
