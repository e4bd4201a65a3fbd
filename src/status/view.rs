//! A task's status and counts at one moment, and what is wrong with them.

use super::{ShardStatus, TaskStatus};
use crate::config::Task;
use crate::diagnosis::{self, Diagnosis};
use crate::engine::{Report, Seconds};

/// Producers that write in transactions nearly always have one open, but not for this long.
const LONG_TRANSACTION: Seconds = 90;
const LONG_LOAD: Seconds = 60;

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

    /// Why nothing is counted, for a task that has caught up.
    pub fn why_empty(&self) -> Option<Diagnosis> {
        let first_prediction_at = self.status.restored().map(|shard| shard.first_prediction_at).min()?;
        let now = self.status.restored().map(|shard| shard.now).max()?;
        diagnosis::of_empty_windows(self.report.as_ref()?, self.task, first_prediction_at, now)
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
