//! What the ends of a task's topics show: when each stream begins, and what holds it back.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::sample::Sample;
use crate::config::{Config, Task};
use crate::decode::{Decoder, Sink};
use crate::diagnosis::Diagnosis;
use crate::engine::{Arrival, Event, Rejection, Rules, Seconds};
use crate::kafka::{Extent, Topology, behind_transactions, sample, wall_clock};
use crate::progress::NIGHTLY_SILENCE;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const OLDEST_RECORDS: u64 = 5000;

pub fn diagnose(
    config: &Config,
    task: &Task,
    topology: &Topology,
    sample: &Sample,
    earliest: &[Option<Seconds>],
) -> Result<Vec<Diagnosis>> {
    let (group, rules, mut found) = (config.kafka.group_of(&task.name), &task.rules, Vec::new());
    let blocked = topology
        .topics
        .iter()
        .map(|topic| behind_transactions(&config.kafka, &group, topic, Instant::now() + TIME_LIMIT));
    found.extend(Some(blocked.sum::<Result<u64>>()?).filter(|&records| records > 0).map(Diagnosis::OpenTransaction));

    for (source, seen) in task.outcomes.iter().zip(&sample.sources[1..]) {
        // One look cannot tell a shorter silence from a nightly feed, or from times that lag.
        if let [Some(predicted_at), Some(answered_at)] = [sample.sources[0].newest, seen.newest]
            && predicted_at.saturating_sub(answered_at) > NIGHTLY_SILENCE
        {
            found.push(Diagnosis::FeedStopped(source.number, wall_clock().saturating_sub(answered_at)));
        }
        if rules.default_outcome.is_some()
            && let [Some(predicted_at), Some(answered_at)] = [earliest[0], earliest[usize::from(source.number)]]
        {
            let covered_from =
                rules.outcomes_cover_from(predicted_at, answered_at, sample.delays().first().copied().unwrap_or(0));
            let is_in_a_window = covered_from + rules.wait.unwrap_or(0) + rules.reach() > wall_clock();
            found.extend(
                (covered_from > predicted_at && is_in_a_window)
                    .then(|| Diagnosis::OutcomesBeganLate(source.number, answered_at - predicted_at)),
            );
        }
    }
    Ok(found)
}

struct Earliest<'a> {
    rules: &'a Rules,
    now: Seconds,
    times: Vec<Option<Seconds>>,
}

impl Sink for Earliest<'_> {
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        self.rules.check_time(event.at, Arrival::at(self.now), 0)?;
        let time = &mut self.times[usize::from(event.source)];
        *time = Some(time.unwrap_or(event.at).min(event.at));
        Ok(())
    }
}

/// By the number of a source, among the records that a first start would read first.
pub fn earliest(config: &Config, task: &Task, topology: &Topology) -> Result<Vec<Option<Seconds>>> {
    let mut earliest = Earliest { rules: &task.rules, now: wall_clock(), times: vec![None; task.sources().count()] };
    let extent = Extent::Oldest { records: OLDEST_RECORDS, since: earliest.now.saturating_sub(task.rules.history()) };
    for (topic, (_, sources)) in topology.topics.iter().zip(task.topics()) {
        let (group, mut decoder) =
            (config.kafka.group_of(&task.name), Decoder::for_topic(task, &sources, config.registry.as_ref())?);
        sample(&config.kafka, &group, topic, extent, Instant::now() + TIME_LIMIT, |_, record| {
            decoder.decode(record.payload(), &record, &mut earliest)
        })?;
    }
    Ok(earliest.times)
}
