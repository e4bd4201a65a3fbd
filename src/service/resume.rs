//! Whether stored state fits the task as it now is, and where reading goes on.

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64;

use crate::checkpoint::{Compatibility, Header};
use crate::config::{ScoreOf, Source, Task, TimeFormat, key_of};
use crate::engine::{Engine, Seconds};
use crate::kafka::{Reader, Topic, Topology};
use crate::progress::{Cursor, Progress, TopicProgress};

fn id_fields(task: &Task) -> Vec<String> {
    task.predictions.id_fields().map(ToString::to_string).collect()
}

/// A hash of everything that decides whether a record of these sources is usable.
fn settings(task: &Task, sources: &[&Source]) -> u64 {
    let mut text = format!("{:?} {:?}", task.rules.classes, task.threshold);
    text.extend((task.score_of != ScoreOf::Positive).then(|| format!("{:?}", task.score_of)));
    text.extend(task.rules.multilabel.then_some(" multilabel"));
    for source in sources {
        text += &format!("{:?}", source.format);
        text.extend(source.fields.iter().map(|(part, field)| format!(" {}={field}", key_of(*part))));
        text.extend(source.conditions.iter().map(|(field, values)| format!(" {field}={values:?}")));
        text.extend(source.class_map.iter().map(|entry| format!(" {entry:?}")));
        text.extend((source.times.format != TimeFormat::Any).then(|| format!(" {:?}", source.times.format)));
        text.extend(source.times.zone.iter().flat_map(|zone| zone.iana_name()));
    }
    xxh3_64(text.as_bytes())
}

/// Why offsets that were stored for one cluster and its topics mean nothing in `topology`. An id
/// that is empty or zero is unknown: older brokers give none, and start to when they are upgraded.
pub fn foreign(progress: &Progress, topology: &Topology) -> Option<String> {
    if progress.cluster != topology.cluster && !progress.cluster.is_empty() && !topology.cluster.is_empty() {
        return Some(format!("it is from another Kafka cluster ({}, not {})", progress.cluster, topology.cluster));
    }
    let recreated = progress.topics.iter().find(|stored| {
        topology
            .topics
            .iter()
            .any(|topic| topic.name == stored.name && topic.id != stored.id && topic.id.min(stored.id) != 0)
    });
    recreated.map(|topic| format!("the topic {:?} has been deleted and created again", topic.name))
}

/// Keeps the ids of the cluster and its topics, where they are known.
pub fn learn_ids(progress: &mut Progress, topology: &Topology) {
    if !topology.cluster.is_empty() {
        progress.cluster.clone_from(&topology.cluster);
    }
    for (stored, topic) in progress.topics.iter_mut().zip(&topology.topics).filter(|(_, topic)| topic.id != 0) {
        stored.id = topic.id;
    }
}

/// For judging state without asking Kafka.
pub fn unknown_topology(task: &Task) -> Topology {
    let topics = task.topics().into_iter().map(|(name, _)| Topic { name: name.into(), id: 0, partitions: 0 });
    Topology { cluster: String::new(), topics: topics.collect() }
}

pub const FOREIGN_FIX: &str = "Point streameval at the cluster and topics that it was reading";

pub fn judge(task: &Task, topology: &Topology, header: &Header) -> Compatibility {
    let progress = &header.progress;
    let changed = header.engine.conflict(&task.rules).or_else(|| match progress.topics.first() {
        Some(topic) if topic.name != task.predictions.topic => {
            Some(format!("its predictions came from the topic {:?}", topic.name))
        }
        _ => (progress.id_fields != id_fields(task))
            .then(|| format!("its ids were made from `{}`", progress.id_fields.join("`, `"))),
    });
    match foreign(progress, topology)
        .map(|cause| (cause, FOREIGN_FIX))
        .or(changed.map(|cause| (cause, "Undo that change")))
    {
        None => Compatibility::Restore,
        Some(_) if !header.engine.has_predictions() => Compatibility::Ignore,
        Some((cause, fix)) => Compatibility::Refuse { cause, fix },
    }
}

/// Fits stored progress, or none, to the task's topics. A topic that has been of no use so far
/// is read again if its settings have changed, since the change is most likely the fix.
pub fn adapt(mut progress: Progress, task: &Task, topology: &Topology, engine: &Engine) -> Progress {
    progress.fit_sources(task, engine.clock());
    let topics = task.topics().into_iter().zip(&topology.topics).map(|((_, sources), topic)| {
        let settings = settings(task, &sources);
        let is_one_of_several = sources[0].number > 0 && task.outcomes.len() > 1;
        let has_used = engine.has_used(sources[0].stream())
            && (!is_one_of_several || progress.sources[usize::from(sources[0].number)].events > 0);
        let stored = progress
            .topics
            .iter()
            .find(|stored| stored.name == topic.name && (stored.settings == settings || has_used));
        TopicProgress { name: topic.name.clone(), settings, ..stored.cloned().unwrap_or_default() }
    });
    progress.topics = topics.collect();
    learn_ids(&mut progress, topology);
    Progress { id_fields: id_fields(task), ..progress }
}

/// Where each partition is to be read from.
pub struct Start {
    pub cursors: Vec<(i32, Cursor)>,
    pub lost_records: u64,
    /// The group has read partitions that no checkpoint knows of.
    pub unaccounted: bool,
}

/// Partitions without a cursor are read back to `since`.
pub fn locate(
    reader: &Reader,
    topic: &TopicProgress,
    partitions: &[i32],
    since: Seconds,
    restored: bool,
) -> Result<Start> {
    let bounds = reader.bounds(partitions)?;
    let new: Vec<i32> = partitions.iter().copied().filter(|partition| !topic.cursors.contains_key(partition)).collect();
    let recent = if new.is_empty() { Default::default() } else { reader.offsets_since(&new, since)? };
    let committed = if new.is_empty() || restored { Default::default() } else { reader.committed(&new)? };
    let mut start = Start { cursors: Vec::new(), lost_records: 0, unaccounted: !committed.is_empty() };
    for (partition, (first, end)) in bounds {
        let cursor = match topic.cursors.get(&partition) {
            Some(&cursor) => {
                start.lost_records += (first - cursor.next).max(0) as u64;
                cursor.start(cursor.next.max(first), cursor.after_gap || cursor.next < first, end)
            }
            None => {
                // A partition with nothing recent is read whole: its last record still sets the clock.
                let next = recent.get(&partition).copied().unwrap_or(first);
                let after_gap = next == first && first > 0;
                start.lost_records += if after_gap && committed.contains_key(&partition) { first as u64 } else { 0 };
                Cursor::default().start(next, after_gap, end)
            }
        };
        start.cursors.push((partition, cursor));
    }
    Ok(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_that_a_broker_begins_to_give_are_learned_and_then_held_to() {
        let topology = |cluster: &str, id| Topology {
            cluster: cluster.into(),
            topics: vec![Topic { name: "scores".into(), id, partitions: 1 }],
        };
        let topics = vec![TopicProgress { name: "scores".into(), ..TopicProgress::default() }];
        let mut progress = Progress { topics, ..Progress::default() };
        for seen in [topology("a", 0), topology("a", 7), topology("", 0)] {
            assert_eq!(foreign(&progress, &seen), None);
            learn_ids(&mut progress, &seen);
        }
        assert!(foreign(&progress, &topology("a", 8)).is_some() && foreign(&progress, &topology("b", 7)).is_some());
    }
}
