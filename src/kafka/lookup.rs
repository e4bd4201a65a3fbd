//! Reads single records by their addresses, without touching any group.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::{Item, Reader, Record, Topic, records, wall_clock};
use crate::config::Kafka;

const POLL: Duration = Duration::from_millis(50);
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
/// Reading on through this many records is quicker than asking for another offset.
const NEAR: i64 = 5000;

/// Passes those of the `wanted` offsets of each partition to `visit` that the topic still holds.
pub fn look_up(
    kafka: &Kafka,
    group: &str,
    topic: &Topic,
    mut wanted: BTreeMap<i32, BTreeSet<i64>>,
    mut visit: impl FnMut(i32, Record) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader::new(kafka, group, &topic.name, topic.partitions)?;
    let bounds = reader.bounds(&Vec::from_iter(0..topic.partitions as i32))?;
    for (partition, offsets) in &mut wanted {
        offsets.retain(|offset| bounds.get(partition).is_some_and(|(first, end)| (first..end).contains(&offset)));
        offsets.first().map_or(Ok(()), |&offset| reader.start(*partition, offset))?;
    }
    let mut heard_at = Instant::now();
    while wanted.values().any(|offsets| !offsets.is_empty()) {
        let Some((partition, item)) = reader.peek() else {
            ensure!(heard_at.elapsed() < LONGEST_SILENCE, "Kafka gives no records of the topic {:?}", topic.name);
            std::thread::park_timeout(POLL);
            continue;
        };
        let (offsets, length, mut reached) = (wanted.entry(partition).or_default(), item.messages(), i64::MAX);
        match item {
            Item::Records(messages) => {
                for record in records(messages, wall_clock()) {
                    reached = record.offset();
                    if offsets.contains(&reached) {
                        visit(partition, record)?;
                    }
                }
            }
            Item::End(_) | Item::OutOfRange => {}
            Item::Error(why) => bail!("cannot read the topic {:?}: {why}", topic.name),
        }
        reader.consumed(length);
        offsets.retain(|&offset| offset > reached);
        heard_at = Instant::now();
        if offsets.first().is_none_or(|next| next - reached > NEAR) {
            reader.stop(partition)?;
            offsets.first().map_or(Ok(()), |&offset| reader.start(partition, offset))?;
        }
    }
    Ok(())
}
