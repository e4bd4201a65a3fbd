//! Counts by the minute, with names instead of a shard's own numbers.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::ops::Range;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::Minute;
use crate::engine::catalog::{ModelVersion, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Measure {
    Recall,
    Precision,
}

/// A part of a version's traffic that is watched on its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Slice {
    Whole,
    Class(Name),
    /// A segment and its value.
    Segment(Name, Name),
}

/// What a count's two amounts are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    /// The usable and the rejected outcomes, which belong to no version.
    Outcomes,
    /// Predictions that were rejected for their class or score, and 0.
    Skewed,
    /// Predictions of a class, and 0.
    Predictions(Name),
    /// Pairs, and those of them that have a real outcome.
    Pairs,
    /// Hits, and the measure's misses. Those of precision are false alarms.
    Trials(Measure, Slice),
    /// With `sampled_outcomes`: the pairs or trials in which this class was predicted.
    Sampled(Name, Box<Subject>),
    /// 1 and 0. A source of outcomes is quiet, so this measure lacks labels.
    Incomplete(Measure),
}

/// The `delay` of labels that are taken back or restored because `ignore` has changed.
pub const REPAIR: u8 = u8::MAX;

/// In a batch, `version` and `subject` are positions in its lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count<V = u32, S = u32> {
    pub minute: Minute,
    pub version: V,
    pub subject: S,
    /// The hour in which the predictions were made.
    pub cohort: u32,
    /// The labels took under 2 to the power of this many minutes. Only kept for the whole.
    pub delay: u8,
    /// A correction can make them negative.
    pub amounts: [i32; 2],
    /// By how much the sums of their weights, and of their squared weights, exceed the amounts.
    pub excess: [[f32; 2]; 2],
}

impl<V, S> Count<V, S> {
    pub fn of<W, T>(self, version: W, subject: T) -> Count<W, T> {
        let Self { minute, cohort, delay, amounts, excess, .. } = self;
        Count { minute, version, subject, cohort, delay, amounts, excess }
    }
}

/// Everything is sorted, the counts by minute, version and subject.
#[derive(Default)]
pub struct Batch {
    pub versions: Vec<ModelVersion>,
    pub subjects: Vec<Subject>,
    pub counts: Vec<Count>,
}

impl Batch {
    /// `version` and `subject` give the names behind the counts' keys.
    pub fn of<V: Copy + Eq + Hash, S: Copy + Eq + Hash>(
        counts: impl Iterator<Item = Count<V, S>>,
        version: impl Fn(V) -> ModelVersion,
        subject: impl Fn(S) -> Subject,
    ) -> Self {
        let (mut versions, mut subjects) = (HashMap::new(), HashMap::new());
        let numbered =
            counts.map(|count| count.of(number(&mut versions, count.version), number(&mut subjects, count.subject)));
        let mut counts: Vec<Count> = numbered.collect();
        let ((versions, version_at), (subjects, subject_at)) = (sorted(versions, version), sorted(subjects, subject));
        for count in &mut counts {
            (count.version, count.subject) = (version_at[count.version as usize], subject_at[count.subject as usize]);
        }
        if !counts.is_sorted_by_key(|count| count.minute) {
            counts.sort_by_key(|count| count.minute);
        }
        for minute in counts.chunk_by_mut(|one, next| one.minute == next.minute) {
            minute.sort_unstable_by_key(|count| (count.version, count.subject));
        }
        Self { versions, subjects, counts }
    }

    /// These minutes of several batches, in one.
    pub fn merge(batches: &[Self], minutes: Range<Minute>) -> Self {
        let counts = batches.iter().enumerate().flat_map(|(number, batch)| {
            let counts = batch.within(minutes.clone()).iter();
            counts.map(move |count| count.of((number, count.version), (number, count.subject)))
        });
        let version = |(batch, version): (usize, u32)| batches[batch].versions[version as usize].clone();
        Self::of(counts, version, |(batch, subject)| batches[batch].subjects[subject as usize].clone())
    }

    pub fn within(&self, minutes: Range<Minute>) -> &[Count] {
        let first = |minute| self.counts.partition_point(|count| count.minute < minute);
        &self.counts[first(minutes.start.min(minutes.end))..first(minutes.end)]
    }

    /// The minute after its last.
    pub fn until(&self) -> Minute {
        self.counts.last().map_or(0, |count| count.minute + 1)
    }
}

fn number<K: Eq + Hash>(numbers: &mut HashMap<K, u32>, key: K) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(key).or_insert(next)
}

/// The distinct names in order, and for each number the position of its name.
fn sorted<K, N: Clone + Ord>(numbers: HashMap<K, u32>, name: impl Fn(K) -> N) -> (Vec<N>, Vec<u32>) {
    let mut named: Vec<(u32, N)> = numbers.into_iter().map(|(key, number)| (number, name(key))).collect();
    named.sort_unstable_by_key(|&(number, _)| number);
    let names = Vec::from_iter(BTreeSet::from_iter(named.iter().map(|(_, name)| name.clone())));
    let positions = named.iter().map(|(_, name)| names.partition_point(|other| other < name) as u32).collect();
    (names, positions)
}
