//! What a task's threads report of their shards, their lease and their faults.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::detect::{ShardMinutes, Transition, Verdicts};
use crate::diagnosis::RejectionNotes;
use crate::engine::{Minute, Seconds, SharedWindowStore, Summary};

#[derive(Clone, Default)]
pub struct TaskStatus {
    /// Why the task has ended, while others go on.
    pub stopped: Option<String>,
    /// Why the task cannot read, if it cannot.
    pub kafka_obstacle: Option<String>,
    pub worker_obstacle: Option<String>,
    pub kafka_up: bool,
    pub missing_topics: Vec<String>,
    /// How many shards the task has over all replicas, once known.
    pub shard_count: Option<u32>,
    /// Set once the group has said which shards are this replica's.
    pub joined: bool,
    /// After this another replica may own the shards, so they are not exported.
    pub lease_until: Option<Instant>,
    /// An owned shard has no status until it is restored.
    pub shards: BTreeMap<u32, Option<ShardStatus>>,
    pub checkpoint_failures: u64,
    pub damaged_checkpoints: u64,
    pub rejections: RejectionNotes,
    pub lead: LeadStatus,
    /// Where the figures are, on a replica that does not lead.
    pub leader: Option<Replica>,
}

/// Part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Replica {
    pub host: String,
    pub url: String,
}

/// What the owner of shard 0 knows beyond its own shards.
#[derive(Clone, Default)]
pub struct LeadStatus {
    pub others: BTreeMap<u32, Arc<RemoteShard>>,
    /// `None` until the detector has been restored.
    pub verdicts: Option<Arc<Verdicts>>,
    /// By stream, the first minute that the detector has not read.
    pub position: [Minute; 2],
    /// The latest alerts that opened or closed while this replica has led, oldest first.
    pub transitions: Arc<Vec<Transition>>,
}

/// A shard that another replica owns.
#[derive(Serialize, Deserialize)]
pub struct RemoteShard {
    pub summary: Arc<Summary>,
    pub minutes: [ShardMinutes; 2],
    pub ready: bool,
    pub misplaced_ids: bool,
}

#[derive(Clone)]
pub struct ShardStatus {
    pub window_store: SharedWindowStore,
    pub minutes: [ShardMinutes; 2],
    pub memory_bytes: usize,
    pub disk_bytes: u64,
    pub is_thinned: bool,
    pub disk_fault: Option<String>,
    /// Whether it has caught up once since it was restored.
    pub ready: bool,
    /// How long records have waited to be read, and how long behind an open transaction.
    pub lag_seconds: Seconds,
    pub blocked_seconds: Seconds,
    /// Per topic of the task.
    pub lag_records: Vec<u64>,
    pub lost_records: Vec<u64>,
    pub lost_at: Option<Seconds>,
    /// By their numbers.
    pub sources: Vec<SourceStatus>,
    /// For how long a load of outcomes has held the clock.
    pub backlog_seconds: Seconds,
    pub now: Seconds,
    /// How far the host's clock is ahead of `now`, after a step that is not believed.
    pub clock_step: Option<i64>,
    pub saved_at: Instant,
    pub saving_fails: bool,
    pub misplaced_ids: bool,
    pub first_prediction_at: Seconds,
}

#[derive(Clone)]
pub struct SourceStatus {
    /// When its last event was read, and how long a silence is normal for it.
    pub silence: Option<(Seconds, Seconds)>,
    pub watermark: Seconds,
    pub is_quiet: bool,
}

impl TaskStatus {
    pub fn restored(&self) -> impl Iterator<Item = &ShardStatus> {
        self.shards.values().flatten()
    }

    pub fn obstacle(&self) -> Option<String> {
        self.kafka_obstacle.clone().or(self.worker_obstacle.clone())
    }

    pub fn has_misplaced_ids(&self) -> bool {
        self.restored().any(|shard| shard.misplaced_ids) || self.others().any(|shard| shard.misplaced_ids)
    }

    /// Whether this replica is the one to export the task's figures and alerts.
    pub fn leads(&self) -> bool {
        self.shards.contains_key(&0)
    }

    pub fn verdicts(&self) -> Option<&Verdicts> {
        self.lead.verdicts.as_deref().filter(|_| self.leads())
    }

    pub(super) fn others(&self) -> impl Iterator<Item = &RemoteShard> {
        self.lead.others.iter().filter(|(number, _)| !self.shards.contains_key(number)).map(|(_, shard)| &**shard)
    }

    /// Whether this replica leads, and has every shard's counts.
    pub fn is_complete(&self) -> bool {
        let shards = self.restored().count() + self.others().filter(|shard| shard.ready).count();
        self.leads() && self.shard_count == Some(shards as u32)
    }

    pub(super) fn holds_lease(&self) -> bool {
        self.lease_until.is_some_and(|until| until >= Instant::now())
    }

    /// A task that has stopped waits for nothing, and must not keep the others from being scraped.
    pub fn why_not_ready(&self) -> Option<String> {
        if self.stopped.is_some() {
            return None;
        }
        if !self.joined || !self.holds_lease() {
            return Some(self.obstacle().unwrap_or_else(|| "joining its consumer group".into()));
        }
        if self.shards.values().any(Option::is_none) {
            return Some(self.obstacle().unwrap_or_else(|| "restoring its state".into()));
        }
        let lag: u64 = self.restored().flat_map(|shard| &shard.lag_records).sum();
        self.restored()
            .any(|shard| !shard.ready)
            .then(|| self.obstacle().unwrap_or_else(|| format!("catching up, with {lag} records to go")))
    }
}
