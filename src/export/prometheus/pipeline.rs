//! The health of the running service.

use super::text::{Exposition, label};
use crate::engine::{Seconds, Stream};
use crate::export::Metric;
use crate::status::{Monitor, ShardStatus, View};

/// Raised whenever the shipped rules need other series. `RulesMismatch` holds them to it.
pub const RULES_VERSION: u8 = 2;
/// A shard further behind than this is catching up.
const CURRENT_WITHIN: Seconds = 60;

pub fn write_process(out: &mut Exposition, views: &[View], monitor: &Monitor) {
    let shards = || views.iter().flat_map(|view| view.status.restored());
    let (max_memory, max_disk) = (monitor.max_memory_bytes as f64, monitor.max_disk_bytes as f64);
    out.add(Metric::MaxMemoryBytes, &[], max_memory);
    out.add(Metric::MemoryUsedRatio, &[], shards().map(|shard| shard.memory_bytes).sum::<usize>() as f64 / max_memory);
    out.add(Metric::MaxDiskBytes, &[], max_disk);
    out.add(Metric::DiskUsedRatio, &[], shards().map(|shard| shard.disk_bytes).sum::<u64>() as f64 / max_disk);
    out.add(Metric::RulesVersion, &[], f64::from(RULES_VERSION));
    out.add(Metric::ConfigReloadFailing, &[], f64::from(monitor.reload_error.is_some()));
}

pub fn write(out: &mut Exposition, task: &str, view: &View) {
    let (status, rules) = (&view.status, &view.task.rules);
    let classes = [
        ("positive", &rules.positive),
        ("default_outcome", &rules.default_outcome),
        ("only_outcome", &rules.only_outcome),
    ];
    let info = classes.map(|(name, class)| label(name, class.as_deref().unwrap_or(""))).concat();
    out.add(Metric::TaskInfo, &[task, &info], 1.0);
    out.add(Metric::WaitSeconds, &[task], rules.wait.map(f64::from));
    out.add(Metric::MinRecall, &[task], rules.min_recall);
    out.add(Metric::TaskStopped, &[task], f64::from(status.stopped.is_some()));
    if status.stopped.is_some() {
        return;
    }
    out.add(Metric::KafkaUp, &[task], f64::from(status.kafka_up));
    for (topic, _) in view.task.topics() {
        let is_missing = status.missing_topics.iter().any(|missing| missing == topic);
        out.add(Metric::TopicMissing, &[task, &label("topic", topic)], f64::from(is_missing));
    }
    out.add(Metric::Shards, &[task], status.shard_count.map(f64::from));
    out.add(Metric::CheckpointFailuresTotal, &[task], status.checkpoint_failures as f64);
    out.add(Metric::DamagedCheckpointsTotal, &[task], status.damaged_checkpoints as f64);
    for (number, shard) in &status.shards {
        let current = shard.as_ref().is_some_and(|shard| shard.ready && shard.lag_seconds <= CURRENT_WITHIN);
        out.add(Metric::ShardCaughtUp, &[task, &label("shard", &number.to_string())], f64::from(current));
    }
    if status.leads() {
        out.add(Metric::FiguresComplete, &[task], f64::from(status.is_complete()));
        for (stream, minute) in Stream::ALL.into_iter().zip(status.lead.position).filter(|&(_, minute)| minute > 0) {
            out.add(
                Metric::DetectorTimestampSeconds,
                &[task, &label("stream", stream.name())],
                f64::from(minute) * 60.0,
            );
        }
    }
    if view.report.is_none() {
        return;
    }

    let highest = |of: &dyn Fn(&ShardStatus) -> Option<f64>| status.restored().filter_map(of).reduce(f64::max);
    out.add(
        Metric::ConsumerLagSeconds,
        &[task],
        highest(&|shard| Some(shard.lag_seconds.max(shard.blocked_seconds).into())),
    );
    out.add(Metric::LostTimestampSeconds, &[task], highest(&|shard| shard.lost_at.map(f64::from)));
    out.add(Metric::CheckpointAgeSeconds, &[task], highest(&|shard| Some(shard.saved_at.elapsed().as_secs() as f64)));
    out.add(Metric::CheckpointFailing, &[task], highest(&|shard| Some(shard.saving_fails.into())));
    out.add(Metric::DiskFailing, &[task], highest(&|shard| Some(shard.disk_fault.is_some().into())));
    out.add(Metric::MisplacedIds, &[task], f64::from(status.has_misplaced_ids()));
    for (index, (topic, _)) in view.task.topics().into_iter().enumerate() {
        let topic = label("topic", topic);
        out.add(
            Metric::ConsumerLagRecords,
            &[task, &topic],
            status.restored().map(|shard| shard.lag_records[index]).sum::<u64>() as f64,
        );
        out.add(
            Metric::LostRecordsTotal,
            &[task, &topic],
            status.restored().map(|shard| shard.lost_records[index]).sum::<u64>() as f64,
        );
    }
    for source in view.task.sources_in_kafka() {
        let (labels, number) = (
            [task, &label("stream", source.stream().name()), &label("topic", &source.topic)],
            usize::from(source.number),
        );
        out.add(
            Metric::LastEventTimestampSeconds,
            &labels,
            highest(&|shard| Some(shard.sources[number].silence?.0.into())),
        );
        let watermark = status.restored().map(|shard| shard.sources[number].watermark).min();
        out.add(Metric::WatermarkTimestampSeconds, &labels, watermark.filter(|&time| time > 0).map(f64::from));
        out.add(Metric::NormalSilenceSeconds, &labels, highest(&|shard| Some(shard.sources[number].silence?.1.into())));
    }
}
