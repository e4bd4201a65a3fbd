//! What the join has found and the windows have yet to take in.

use super::join::Row;
use super::score::Score;
use super::{Ledger, MAX_SEGMENTS, Seconds};

#[derive(Clone, Copy, Debug, PartialEq)]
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

#[derive(Clone, Copy)]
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
    /// From predictions to their first outcomes.
    pub delays: Vec<Seconds>,
    /// Running totals, not changes.
    pub ledger: Ledger,
}

impl Journal {
    pub fn record(&mut self, prediction: &Row, at: Seconds, fact: Fact, delta: i8) {
        let &Row { version, predicted, predicted_at, score, segments, .. } = prediction;
        self.changes.push(Change { at, fact, delta, version, predicted, predicted_at, score, segments });
    }
}
