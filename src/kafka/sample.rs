//! Reads part of a topic without touching any group.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Item, Reader, Record, Topic, records, wall_clock};
use crate::config::Kafka;

/// Passes about the newest `wanted` records to `visit`, or as many as it can by the deadline.
pub fn sample(
    kafka: &Kafka,
    topic: &Topic,
    wanted: u64,
    deadline: Instant,
    mut visit: impl FnMut(i32, Record) -> Result<()>,
) -> Result<Coverage> {
    let mut reader = Reader::new(kafka, &kafka.group, &topic.name, topic.partitions)?;
    let mut unfinished = reader.bounds(&(0..topic.partitions as i32).collect::<Vec<_>>())?;
    unfinished.retain(|_, (start, end)| start < end);
    let each = wanted.div_ceil(unfinished.len().max(1) as u64).min(i64::MAX as u64) as i64;
    let mut coverage = Coverage { read: 0, whole: unfinished.values().all(|(start, end)| end - start <= each) };
    for (&partition, &(start, end)) in &unfinished {
        reader.start(partition, start.max(end - each))?;
    }
    while !unfinished.is_empty() && Instant::now() < deadline {
        let Some((partition, item)) = reader.peek() else {
            std::thread::park_timeout(Duration::from_millis(50));
            continue;
        };
        let end = unfinished.get(&partition).map_or(0, |&(_, end)| end);
        let finished = match &item {
            Item::Records(messages) => {
                for record in records(messages, wall_clock()).take_while(|record| record.offset() < end) {
                    visit(partition, record)?;
                    coverage.read += 1;
                }
                messages.last().is_some_and(|last| last.offset() + 1 >= end)
            }
            Item::End(_) | Item::OutOfRange => true,
            Item::Trouble(why) => anyhow::bail!("cannot read the topic {:?}: {why}", topic.name),
        };
        let length = item.messages();
        reader.consumed(length);
        if finished && unfinished.remove(&partition).is_some() {
            reader.stop(partition)?;
        }
    }
    coverage.whole &= unfinished.is_empty();
    Ok(coverage)
}

pub struct Coverage {
    pub read: u64,
    /// Whether that was all that the topic holds.
    pub whole: bool,
}
