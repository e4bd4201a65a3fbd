//! What the service's threads tell the HTTP server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::config::Task;
use crate::engine::{Rejection, Report, Seconds, SharedBoard, Stream};

pub struct Monitor {
    pub tasks: Vec<Arc<TaskMonitor>>,
    pub max_memory_bytes: usize,
}

pub struct TaskMonitor {
    pub task: Task,
    pub status: Mutex<TaskStatus>,
}

#[derive(Clone, Default)]
pub struct TaskStatus {
    /// Why the task cannot read, if it cannot.
    pub kafka_obstacle: Option<String>,
    pub worker_obstacle: Option<String>,
    pub kafka_up: bool,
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
    pub rejections: BTreeMap<(Stream, Rejection), RejectionNote>,
}

#[derive(Clone)]
pub struct ShardStatus {
    pub board: SharedBoard,
    pub memory_bytes: usize,
    /// Whether it has caught up once since it was restored.
    pub ready: bool,
    pub lag_seconds: Seconds,
    /// Per topic of the task.
    pub lag_records: Vec<u64>,
    pub lost_records: Vec<u64>,
    pub lost_at: Option<Seconds>,
    /// Per stream: its last event's Kafka time, and how long a silence is normal for it.
    pub feeds: [Option<(Seconds, Seconds)>; 2],
    pub saved_at: Instant,
    pub saving_fails: bool,
    pub misplaced_ids: bool,
}

#[derive(Clone)]
pub struct RejectionNote {
    pub explanation: String,
    /// The topic, partition and offset of a recent one.
    pub example: String,
    pub count: u64,
}

/// A task as one scrape sees it.
pub struct View<'a> {
    pub task: &'a Task,
    pub status: TaskStatus,
    /// `None` on a standby.
    pub report: Option<Report>,
}

impl TaskStatus {
    pub fn restored(&self) -> impl Iterator<Item = &ShardStatus> {
        self.shards.values().flatten()
    }

    pub fn obstacle(&self) -> Option<String> {
        self.kafka_obstacle.clone().or(self.worker_obstacle.clone())
    }

    pub fn has_misplaced_ids(&self) -> bool {
        self.restored().any(|shard| shard.misplaced_ids)
    }

    fn holds_lease(&self) -> bool {
        self.lease_until.is_some_and(|until| until >= Instant::now())
    }

    pub fn why_not_ready(&self) -> Option<String> {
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

impl Monitor {
    pub fn views(&self) -> Vec<View<'_>> {
        self.tasks.iter().map(|task| task.view()).collect()
    }

    pub fn why_not_ready(&self) -> Vec<String> {
        let reason = |monitor: &Arc<TaskMonitor>| {
            Some(format!("{}: {}", monitor.task.name, monitor.status.lock().why_not_ready()?))
        };
        self.tasks.iter().filter_map(reason).collect()
    }
}

impl TaskMonitor {
    pub fn view(&self) -> View<'_> {
        let mut status = self.status.lock().clone();
        if !status.holds_lease() {
            status.shards.clear();
        }
        let boards: Vec<_> = status.restored().map(|shard| shard.board.clone()).collect();
        let mut report = (!boards.is_empty()).then(|| Report::of(&self.task.rules, &boards));
        if let Some(report) = report.as_mut().filter(|_| status.has_misplaced_ids()) {
            report.models.clear();
        }
        View { task: &self.task, status, report }
    }
}
