//! Reads part of a topic without touching any group.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Item, Reader, Record, Topic, records, wall_clock};
use crate::config::Kafka;
use crate::engine::Seconds;

const POLL: Duration = Duration::from_millis(50);

/// About how many records to read, and from which end of each partition.
#[derive(Clone, Copy)]
pub enum Extent {
    Newest(u64),
    Oldest { records: u64, since: Seconds },
}

/// Passes the records of `extent` to `visit`, or as many as it can by the deadline. The `group` is
/// never joined, but a client asks for its coordinator, so it must be one that the login may read.
pub fn sample(
    kafka: &Kafka,
    group: &str,
    topic: &Topic,
    extent: Extent,
    deadline: Instant,
    mut visit: impl FnMut(i32, Record) -> Result<()>,
) -> Result<Coverage> {
    let mut reader = Reader::new(kafka, group, &topic.name, topic.partitions)?;
    let partitions: Vec<i32> = (0..topic.partitions as i32).collect();
    let mut unfinished = reader.bounds(&partitions)?;
    unfinished.retain(|_, (start, end)| start < end);
    let (Extent::Newest(wanted) | Extent::Oldest { records: wanted, .. }) = extent;
    let each = wanted.div_ceil(unfinished.len().max(1) as u64).min(i64::MAX as u64) as i64;
    let mut coverage = Coverage { read: 0, whole: unfinished.values().all(|(start, end)| end - start <= each) };
    let recent = match extent {
        Extent::Newest(_) => None,
        Extent::Oldest { since, .. } => Some(reader.offsets_since(&partitions, since)?),
    };
    for (&partition, (start, end)) in &mut unfinished {
        *start = match &recent {
            Some(recent) => recent.get(&partition).copied().unwrap_or(*start),
            None => (*end - each).max(*start),
        };
        *end = start.saturating_add(each).min(*end);
        reader.start(partition, *start)?;
    }
    while !unfinished.is_empty() && Instant::now() < deadline {
        let Some((partition, item)) = reader.peek() else {
            std::thread::park_timeout(POLL);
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
            Item::Error(why) => anyhow::bail!("cannot read the topic {:?}: {why}", topic.name),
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

/// How many records of a topic wait behind an open transaction.
pub fn behind_transactions(kafka: &Kafka, group: &str, topic: &Topic, deadline: Instant) -> Result<u64> {
    let mut reader = Reader::new(kafka, group, &topic.name, topic.partitions)?;
    let (mut unanswered, mut waiting) = (reader.bounds(&(0..topic.partitions as i32).collect::<Vec<_>>())?, 0);
    unanswered.iter().try_for_each(|(&partition, &(_, end))| reader.start(partition, end))?;
    while !unanswered.is_empty() && Instant::now() < deadline {
        let Some((partition, item)) = reader.peek() else {
            std::thread::park_timeout(POLL);
            continue;
        };
        let (length, end) = (item.messages(), if let Item::End(offset) = item { Some(offset) } else { None });
        reader.consumed(length);
        if unanswered.remove(&partition).is_some() {
            waiting +=
                end.zip(reader.known_end(partition)).map_or(0, |(readable, written)| (written - readable).max(0));
        }
    }
    Ok(waiting as u64)
}
