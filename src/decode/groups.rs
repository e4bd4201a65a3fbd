//! Groups the rows of a file that differ only in their scores, so that each group is decoded and counted once.
//!
//! It serves complete pairs without ids and times, as a test set has them, and nearly triples their rate.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::Sink;
use super::mapping::{Mapping, Outside};
use super::values::{Slot, Values};
use crate::config::{Field, ScoreOf, Task};
use crate::engine::{Event, MAX_SEGMENTS, Prediction, Rejection, Stream};

/// With more kinds of row, some field differs in nearly every one, and grouping is given up.
const MAX_GROUPS: usize = 2048;
/// Shared by all groups. The more scores come at once, the more of them fall in the same bin.
const HELD_SCORES: usize = 1 << 20;

pub struct Groups {
    score: Slot,
    threshold: f64,
    groups: HashTable<Group>,
    hasher: DefaultHashBuilder,
    key: Vec<u64>,
}

struct Group {
    key: Box<[u64]>,
    /// `None` where such rows give anything but a plain pair. They are then decoded one by one.
    pair: Option<Pair>,
    scores: Vec<f64>,
}

/// The names of a group's event.
struct Pair {
    model: Vec<u8>,
    version: Vec<u8>,
    predicted: Vec<u8>,
    actual: Vec<u8>,
    segments: Vec<Vec<u8>>,
}

impl Groups {
    /// `None` for a task in which a row's time or its score's meaning would stand in the way.
    pub fn new(task: &Task, mappings: &[Mapping], values: &Values) -> Option<Self> {
        let [mapping] = mappings else { return None };
        let is_plain = task.rules.is_timeless() && task.rules.positive.is_some() && task.score_of == ScoreOf::Positive;
        let score = mapping.lone_score().filter(|_| is_plain && values.has_only_singles())?;
        let (groups, hasher, key) = Default::default();
        Some(Self { score, threshold: task.threshold.unwrap_or(0.5), groups, hasher, key })
    }

    pub fn is_full(&self) -> bool {
        self.groups.len() >= MAX_GROUPS
    }

    /// False if the row has to be decoded as usual. The first of each group is, so that names get
    /// their numbers in the order of the file, and a fault is reported at its first line.
    #[inline(always)]
    pub fn take(&mut self, mapping: &Mapping, values: &Values, sink: &mut impl Sink) -> bool {
        let score = values.get(self.score, 0).number().filter(|score| (0.0..=1.0).contains(score));
        self.key.clear();
        // Where no class is logged, the score decides it.
        self.key.push(score.map_or(0, |score| 1 + u64::from(score >= self.threshold)));
        values.append_key(self.score, &mut self.key);
        let hash = |key: &[u64]| {
            self.hasher.hash_one(key.iter().fold(0_u64, |sum, &word| sum.wrapping_mul(31).rotate_left(7) ^ word))
        };
        let is_same = |group: &Group| {
            group.key.len() == self.key.len() && group.key.iter().zip(&self.key).all(|(one, other)| one == other)
        };
        let groups = self.groups.len();
        let Some(group) = self.groups.find_mut(hash(&self.key), is_same) else {
            let pair = score.and_then(|score| Pair::decode(mapping, values, score));
            let group = Group { key: self.key[..].into(), pair, scores: Vec::new() };
            self.groups.insert_unique(hash(&self.key), group, |group| hash(&group.key));
            return false;
        };
        group.scores.extend(score.filter(|_| group.pair.is_some()));
        if group.scores.len() * groups.max(8) >= HELD_SCORES {
            group.flush(mapping, sink);
        }
        group.pair.is_some()
    }

    /// In the order of their keys, so that the result is the same in every run.
    pub fn finish(self, mapping: &Mapping, sink: &mut impl Sink) {
        let mut groups = Vec::from_iter(self.groups);
        groups.sort_by(|one, other| one.key.cmp(&other.key));
        groups.iter_mut().for_each(|group| group.flush(mapping, sink));
    }
}

impl Group {
    #[inline(never)]
    fn flush(&mut self, mapping: &Mapping, sink: &mut impl Sink) {
        let (Some(pair), Some(&score)) = (&self.pair, self.scores.first()) else { return };
        let segments: [&[u8]; MAX_SEGMENTS] =
            std::array::from_fn(|at| pair.segments.get(at).map_or(&[][..], Vec::as_slice));
        let prediction = Prediction {
            model: &pair.model,
            version: &pair.version,
            class: &pair.predicted,
            score: Some(score),
            segments: &segments[..pair.segments.len()],
            ..Prediction::default()
        };
        let event = Event { prediction: Some(prediction), outcome: Some(&pair.actual), ..Event::default() };
        if let Err(rejection) = sink.pairs(&event, &self.scores) {
            self.scores.iter().for_each(|_| super::refuse(&event, rejection, &mapping.source, sink));
        }
        self.scores.clear();
    }
}

impl Pair {
    #[cold]
    fn decode(mapping: &Mapping, values: &Values, score: f64) -> Option<Self> {
        let mut probe = Probe { score, pair: None };
        if mapping.keeps(values, None) {
            mapping.emit(values, Outside { key: None, timestamp: None }, &mut probe);
        }
        probe.pair
    }
}

/// Keeps a row's event if it is a pair with this score, and nothing else.
struct Probe {
    score: f64,
    pair: Option<Pair>,
}

impl Sink for Probe {
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        if let &Event {
            id: None,
            has_own_time: false,
            weight: None,
            prediction: Some(prediction),
            outcome: Some(actual),
            ..
        } = event
            && let Prediction { model, version, class, segments, amount: None, is_unobservable: false, .. } = prediction
            && prediction.score == Some(self.score)
        {
            let [model, version, predicted, actual] = [model, version, class, actual].map(Into::into);
            self.pair = Some(Pair {
                model,
                version,
                predicted,
                actual,
                segments: segments.iter().map(|&value| value.into()).collect(),
            });
        }
        Ok(())
    }

    fn rejected(&mut self, _: Stream, _: Rejection, _: Option<&Field>) {
        self.pair = None;
    }
}
