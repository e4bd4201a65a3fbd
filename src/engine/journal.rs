//! What the join has found and the windows have yet to take in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::holders::Holders;
use super::join::Row;
use super::minutes::Label;
use super::score::Score;
use super::{Ledger, MAX_SEGMENTS, Seconds};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fact {
    /// A prediction was made.
    Made,
    /// A prediction has a real outcome.
    Answered,
    /// A prediction is paired with this class.
    Pair(u16),
    /// A prediction gets no default outcome, because its real one may have been lost.
    Withheld,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Change {
    pub at: Seconds,
    pub fact: Fact,
    pub delta: i8,
    pub version: u16,
    pub predicted: u16,
    pub predicted_at: Seconds,
    pub score: Score,
    pub segments: [u8; MAX_SEGMENTS],
}

#[derive(Default)]
pub struct Journal {
    pub changes: Vec<Change>,
    /// Filled only while `keeps_labels` is set.
    pub labels: Vec<Label>,
    pub keeps_labels: bool,
    /// From predictions to their first outcomes.
    pub delays: Vec<Seconds>,
    /// When the waits ended that first outcomes have missed, where the clock has yet to get there.
    pub missed_waits: Vec<Seconds>,
    /// The version and time of each prediction that contradicts one held for the same second.
    pub conflicts: Vec<(u16, Seconds)>,
    /// Running totals, not changes.
    pub ledger: Ledger,
    pub holders: Holders,
}

impl Journal {
    /// Gives back the room that an earlier burst of events took, which many shards would each keep.
    pub fn shrink(&mut self) {
        self.changes.shrink_to(4 * self.changes.len());
        self.labels.shrink_to(4 * self.labels.len());
        self.delays.shrink_to(4 * self.delays.len());
    }

    #[inline]
    pub fn record(&mut self, prediction: &Row, at: Seconds, fact: Fact, delta: i8) {
        let &Row { version, predicted, predicted_at, score, .. } = prediction;
        let change = Change { at, fact, delta, version, predicted, predicted_at, score, segments: [0; MAX_SEGMENTS] };
        // Copied on its own, since seven bytes that pass through the stack stall the processor.
        let change = self.changes.push_mut(change);
        change.segments = prediction.segments;
    }

    #[inline(always)]
    pub fn label(&mut self, prediction: &Row, at: Seconds, actual: u16, is_real: bool, delta: i8) {
        let &Row { version, predicted, predicted_at, .. } = prediction;
        let label = Label { at, predicted_at, version, predicted, actual, delta, is_real, segments: [0; MAX_SEGMENTS] };
        self.labels.push_mut(label).segments = prediction.segments;
    }
}

/// Changes dated after the clock, by second. While a shard catches up nearly all are, briefly,
/// since its clock is that of its slowest partition.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ahead {
    seconds: BTreeMap<Seconds, Vec<Change>>,
    changes: usize,
}

impl Ahead {
    pub fn bytes(&self) -> usize {
        self.changes * size_of::<Change>()
    }

    /// Takes those of `changes` that are dated after the clock.
    pub fn hold(&mut self, changes: &mut Vec<Change>, clock: Seconds) {
        let mut early = changes.extract_if(.., |change| change.at > clock).peekable();
        while let Some(first) = early.next() {
            let second = self.seconds.entry(first.at).or_default();
            let held = second.len();
            second.push(first);
            second.extend(std::iter::from_fn(|| early.next_if(|change| change.at == first.at)));
            self.changes += second.len() - held;
        }
    }

    pub fn release(&mut self, clock: Seconds) -> Option<Vec<Change>> {
        let changes = self.seconds.first_entry().filter(|second| *second.key() <= clock)?.remove();
        self.changes -= changes.len();
        Some(changes)
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.seconds.values().flatten()
    }

    pub fn retain(&mut self, keep: impl Fn(&Change) -> bool) {
        self.seconds.values_mut().for_each(|changes| changes.retain(&keep));
        self.changes = self.changes().count();
    }

    pub fn changes_mut(&mut self) -> impl Iterator<Item = &mut Change> {
        self.seconds.values_mut().flatten()
    }
}
