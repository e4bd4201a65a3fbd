//! What the service's threads tell the HTTP server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::config::Task;
use crate::detect::{ShardMinutes, Verdicts};
use crate::diagnosis::{self, Diagnosis, RejectionNotes};
use crate::engine::{Minute, Report, Seconds, SharedBoard, Summary};

/// Producers that write in transactions nearly always have one open, but not for this long.
const LONG_TRANSACTION: Seconds = 90;
const LONG_LOAD: Seconds = 60;

pub struct Monitor {
    pub tasks: Vec<Arc<TaskMonitor>>,
    pub max_memory_bytes: usize,
    pub max_disk_bytes: u64,
}

pub struct TaskMonitor {
    pub task: Task,
    pub status: Mutex<TaskStatus>,
}

#[derive(Clone, Default)]
pub struct TaskStatus {
    /// Why the task has ended, while others go on.
    pub stopped: Option<String>,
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
    pub rejections: RejectionNotes,
    pub lead: LeadStatus,
}

/// What the owner of shard 0 knows beyond its own shards.
#[derive(Clone, Default)]
pub struct LeadStatus {
    pub others: BTreeMap<u32, Arc<RemoteShard>>,
    /// `None` until the detector has been restored.
    pub verdicts: Option<Arc<Verdicts>>,
    /// By stream, the first minute that the detector has not read.
    pub position: [Minute; 2],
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
    pub board: SharedBoard,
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
}

#[derive(Clone)]
pub struct SourceStatus {
    /// When its last event was read, and how long a silence is normal for it.
    pub silence: Option<(Seconds, Seconds)>,
    pub watermark: Seconds,
    pub is_quiet: bool,
}

/// A task as one scrape sees it.
pub struct View<'a> {
    pub task: &'a Task,
    pub status: TaskStatus,
    /// `None` on a standby. It has models only on the replica that leads, and while all shards are there.
    pub report: Option<Report>,
}

impl View<'_> {
    /// The task's figures, or why this replica has none that are current.
    pub fn figures(&self) -> Result<&Report, String> {
        let status = &self.status;
        match (&self.report, status.stopped.clone().or(status.why_not_ready())) {
            (_, Some(why)) => Err(format!("the task is not ready: {why}")),
            _ if !status.leads() => Err("another replica has the task's figures: the one that owns shard 0".into()),
            (Some(report), _) if status.is_complete() && !status.has_misplaced_ids() => Ok(report),
            _ => Err("the counts of some shards are missing or withheld".into()),
        }
    }

    /// The gravest first.
    pub fn diagnoses(&self) -> Vec<Diagnosis> {
        let status = &self.status;
        if let Some(why) = &status.stopped {
            return vec![Diagnosis::Stopped(why.clone())];
        }
        let any = |holds: fn(&ShardStatus) -> bool| status.restored().any(holds);
        let longest = |of: fn(&ShardStatus) -> Seconds| status.restored().map(of).max().unwrap_or(0);
        let (now, held, reach) =
            (longest(|shard| shard.now), longest(|shard| shard.backlog_seconds), self.task.rules.reach());
        let has_gap = status.restored().any(|shard| shard.lost_at.is_some_and(|at| at.saturating_add(reach) > now));
        let unread = status.restored().flat_map(|shard| &shard.lag_records).sum();
        let mut found: Vec<_> = [
            status.obstacle().map(Diagnosis::Obstacle),
            status.has_misplaced_ids().then_some(Diagnosis::MisplacedIds),
            status.restored().find_map(|shard| shard.clock_step).map(Diagnosis::ClockStep),
            any(|shard| shard.blocked_seconds > LONG_TRANSACTION).then_some(Diagnosis::OpenTransaction(unread)),
            any(|shard| shard.saving_fails).then_some(Diagnosis::CheckpointsFailing),
            has_gap.then_some(Diagnosis::RetentionGap),
            status.restored().find_map(|shard| shard.disk_fault.clone()).map(Diagnosis::DiskFailing),
            any(|shard| shard.is_thinned).then_some(Diagnosis::Thinned),
        ]
        .into_iter()
        .flatten()
        .collect();
        let Some(report) = &self.report else { return found };
        found.extend(diagnosis::of_rejections(report, &status.rejections));
        if status.why_not_ready().is_none() {
            found.extend(diagnosis::of_models(report));
            found.extend(diagnosis::of_join(report, self.task.has_outcomes_topic()));
            found.extend((held > LONG_LOAD).then_some(Diagnosis::OutcomesBacklog(held)));
            for source in self.task.sources_in_kafka().map(|source| source.number) {
                let shards = || status.restored().map(|shard| &shard.sources[usize::from(source)]);
                found.extend(shards().any(|shard| shard.is_quiet).then_some(Diagnosis::SourceQuiet(source)));
                let feeds = || shards().filter_map(|shard| shard.silence);
                let silence = feeds().map(|(last, _)| now.saturating_sub(last)).min();
                let is_overdue = silence > feeds().map(|(_, normal)| normal).max();
                found.extend(silence.filter(|_| is_overdue).map(|silence| Diagnosis::FeedStopped(source, silence)));
            }
        }
        found
    }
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

    fn others(&self) -> impl Iterator<Item = &RemoteShard> {
        self.lead.others.iter().filter(|(number, _)| !self.shards.contains_key(number)).map(|(_, shard)| &**shard)
    }

    /// Whether this replica leads, and has every shard's counts.
    pub fn is_complete(&self) -> bool {
        let shards = self.restored().count() + self.others().filter(|shard| shard.ready).count();
        self.leads() && self.shard_count == Some(shards as u32)
    }

    fn holds_lease(&self) -> bool {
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

impl Monitor {
    /// The task of that name, or the only one.
    pub fn task(&self, name: Option<&str>) -> Result<&TaskMonitor, String> {
        let is_meant =
            |monitor: &&Arc<TaskMonitor>| name.map_or(self.tasks.len() == 1, |name| monitor.task.name == name);
        let names = || Vec::from_iter(self.tasks.iter().map(|monitor| &*monitor.task.name)).join(", ");
        self.tasks
            .iter()
            .find(is_meant)
            .map(|monitor| &**monitor)
            .ok_or_else(|| format!("name one of the tasks: {}", names()))
    }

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
    pub fn stop(&self, why: String) {
        *self.status.lock() = TaskStatus { stopped: Some(why), ..TaskStatus::default() };
    }

    /// Without the shards that another replica may have been given.
    pub fn leased_status(&self) -> TaskStatus {
        let mut status = self.status.lock().clone();
        if !status.holds_lease() {
            status.shards.clear();
        }
        status
    }

    pub fn view(&self) -> View<'_> {
        let status = self.leased_status();
        let boards: Vec<_> = status.restored().map(|shard| shard.board.clone()).collect();
        let others: Vec<_> = status.others().map(|shard| shard.summary.clone()).collect();
        let report = (!boards.is_empty()).then(|| match status.is_complete() && !status.has_misplaced_ids() {
            true => Report::with_others(&self.task.rules, &boards, &others),
            false => Report::of_accounts(&self.task.rules, &boards),
        });
        View { task: &self.task, status, report }
    }
}
