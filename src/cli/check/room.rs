//! How much memory and disk a task's ids will take, going by the rate in its topic.

use anyhow::Result;
use bytesize::ByteSize;

use super::sample::Sample;
use crate::config::{Config, Task};
use crate::diagnosis::duration;
use crate::engine::{ROW_BYTES, Seconds};
use crate::export::terminal::count;
use crate::kafka::{Reader, Topology, wall_clock};
use crate::service::max_disk_bytes;

/// As `docs/benchmarks.md` measures them, with room for runs that expire late and for merges.
const DISK_BYTES: f64 = 32.0;
/// Fewer seconds of predictions give no rate.
const SHORTEST_SPAN: Seconds = 60;

pub struct Room {
    pub summary: String,
    /// Set if the ids will not fit.
    pub note: Option<String>,
}

/// The rate is the mean since the `earliest` prediction, so it has whatever nights and weekends Kafka holds.
pub fn project(
    config: &Config,
    task: &Task,
    topology: &Topology,
    sample: &Sample,
    earliest: Option<Seconds>,
) -> Result<Option<Room>> {
    let (seen, topic, keep) = (&sample.sources[0], &topology.topics[0], task.rules.keep());
    let span = seen.newest.zip(earliest).map_or(0, |(newest, earliest)| newest.saturating_sub(earliest));
    if span < SHORTEST_SPAN || seen.with_id == 0 {
        return Ok(None);
    }
    let reader = Reader::new(&config.kafka, &config.kafka.group_of(&task.name), &topic.name, topic.partitions)?;
    let partitions = Vec::from_iter(0..topic.partitions as i32);
    let recent = reader.offsets_since(&partitions, wall_clock().saturating_sub(task.rules.history()))?;
    let bounds = reader.bounds(&partitions)?;
    let records: i64 =
        bounds.iter().map(|(partition, (first, end))| end - recent.get(partition).unwrap_or(first)).sum();
    let rate = records as f64 * seen.with_id as f64 / sample.coverage[0].read as f64 / f64::from(span);

    let (ids, max_memory, max_disk) =
        (rate * f64::from(keep), config.max_memory_bytes as f64, max_disk_bytes(config)? as f64);
    let size = |bytes: f64| ByteSize(bytes as u64).display().si();
    let extra_bytes = (task.rules.stored_row_bytes() - ROW_BYTES) as f64;
    let (memory, disk) = (ids * task.rules.row_bytes() as f64, ids * (DISK_BYTES + extra_bytes));
    let needs = if memory <= max_memory {
        format!("{} of memory", size(memory))
    } else {
        format!("all {} of max_memory, and {} of disk", size(max_memory), size(disk))
    };
    let note = (memory > max_memory && disk > max_disk).then(|| {
        format!(
            "The ids will outgrow max_disk ({}) after about {}. Old ones are then sampled, and late outcomes give estimates. For exact counts set max_disk = \"{}\", or shorten tasks.{}.horizon.",
            size(max_disk),
            duration((max_disk / disk * f64::from(keep)) as Seconds),
            size(disk * 1.05),
            task.name
        )
    });
    let summary =
        format!("{} predictions a day, kept for {}, take {needs}", count((rate * 86_400.0).round()), duration(keep));
    Ok(Some(Room { summary, note }))
}
