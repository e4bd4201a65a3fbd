//! A few recent mistakes of each version, and where Kafka has their ids.
//!
//! A mistake is found while a record of its id is joined, and takes that record's address. Silence has
//! no record. So some predictions that the default outcome would refute are set aside when they are
//! read, and become examples if their wait ends first.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::row::Row;
use super::score::Score;
use super::{MAX_SEGMENTS, Seconds};

/// Of each kind.
pub const MAX_EXAMPLES: usize = 50;
/// Predictions are set aside in this many intervals of time for each wait, so that some are always about to fall due.
const INTERVALS_IN_WAIT: Seconds = 32;
const SHORTEST_INTERVAL: Seconds = 10;
/// More are needed only while the clock is far behind the predictions.
const MAX_INTERVALS: usize = 96;

/// Where an event lies in Kafka. Part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub partition: i32,
    pub offset: i64,
    /// As in `Event`.
    pub source: u8,
    pub item: u32,
}

/// Part of the stored format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Example {
    /// Part of the id's hash, which never leaves the state.
    id: u64,
    pub version: u16,
    pub predicted: u16,
    pub actual: u16,
    /// False for the default outcome.
    pub is_real: bool,
    pub predicted_at: Seconds,
    pub known_at: Seconds,
    pub score: Score,
    pub segments: [u8; MAX_SEGMENTS],
    pub address: Address,
}

pub enum ExampleUpdate {
    Found(Example),
    /// What was known of this prediction's mistake no longer holds.
    Withdrawn(Row),
}

impl Example {
    #[inline(always)]
    pub fn of(prediction: &Row, actual: u16, is_real: bool, known_at: Seconds, address: Address) -> Self {
        let &Row { id_low: id, version, predicted, predicted_at, score, segments, .. } = prediction;
        Self { id, version, predicted, actual, is_real, predicted_at, known_at, score, segments, address }
    }
}

/// The examples of one version. Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Examples {
    /// The false alarms, and the other mistakes, each in the order in which they became known.
    known: [VecDeque<Example>; 2],
    /// By the interval in which their wait ends.
    waiting: BTreeMap<Seconds, Vec<Example>>,
}

fn interval(wait: Seconds, due_at: Seconds) -> Seconds {
    let width = (wait / INTERVALS_IN_WAIT).max(SHORTEST_INTERVAL);
    due_at / width * width
}

impl Examples {
    pub fn known(&self) -> impl Iterator<Item = &Example> {
        self.known.iter().flatten()
    }

    pub fn all(&self) -> impl Iterator<Item = &Example> {
        self.known().chain(self.waiting.values().flatten())
    }

    /// Changes each example, and drops those for which `edit` says false.
    pub fn retain(&mut self, edit: impl Fn(&mut Example) -> bool) {
        self.known.iter_mut().for_each(|examples| examples.retain_mut(&edit));
        self.waiting.values_mut().for_each(|examples| examples.retain_mut(&edit));
    }

    #[inline]
    pub fn add(&mut self, example: Example, wait: Seconds, positive: Option<u16>, clock: Seconds) {
        if example.is_real || example.known_at <= clock {
            return self.add_known(example, positive);
        }
        let waiting = self.waiting.entry(interval(wait, example.known_at)).or_default();
        waiting.extend((waiting.len() < MAX_EXAMPLES).then_some(example));
        if self.waiting.len() > MAX_INTERVALS {
            self.waiting.pop_first();
        }
    }

    #[inline]
    fn add_known(&mut self, example: Example, positive: Option<u16>) {
        let known = &mut self.known[usize::from(Some(example.predicted) != positive)];
        if known.back().is_none_or(|newest| newest.known_at <= example.known_at) {
            known.push_back(example);
        } else if known.len() < MAX_EXAMPLES || known[0].known_at < example.known_at {
            known.insert(known.partition_point(|other| other.known_at <= example.known_at), example);
        }
        if known.len() > MAX_EXAMPLES {
            known.pop_front();
        }
    }

    pub fn remove(&mut self, prediction: &Row, wait: Seconds, positive: Option<u16>) {
        let is_it =
            |example: &Example| (example.id, example.predicted_at) == (prediction.id_low, prediction.predicted_at);
        let known = &mut self.known[usize::from(Some(prediction.predicted) != positive)];
        if let Some(position) = known.iter().position(is_it) {
            known.remove(position);
        } else if let Some(waiting) =
            self.waiting.get_mut(&interval(wait, prediction.predicted_at.saturating_add(wait)))
        {
            waiting.retain(|example| !is_it(example));
        }
    }

    /// Takes in those whose wait is over, and drops those that were known before the time `oldest`.
    pub fn advance(&mut self, clock: Seconds, oldest: Seconds, positive: Option<u16>) {
        let intervals = self.waiting.range_mut(..=clock);
        let due: Vec<_> =
            intervals.flat_map(|(_, interval)| interval.extract_if(.., |example| example.known_at <= clock)).collect();
        due.into_iter().for_each(|example| self.add_known(example, positive));
        self.waiting.extract_if(..=clock, |_, interval| interval.is_empty()).for_each(drop);
        for known in &mut self.known {
            known.drain(..known.partition_point(|example| example.known_at < oldest));
        }
    }
}
