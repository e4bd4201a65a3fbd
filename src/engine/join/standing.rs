//! The counting rules: what a prediction adds to the counts, given its outcomes and the clock.
//!
//! Whatever happens to a prediction, the counts move by the difference between its standing
//! before and after. That makes them independent of the order of events.

use serde::{Deserialize, Serialize};

use super::alarms::NEVER;
use super::row::{NO_DEFAULT, Outcome, Row};
use crate::engine::journal::{Fact, Journal};
use crate::engine::{Seconds, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    pub horizon: Seconds,
    pub wait: Option<Seconds>,
    pub default_outcome: Option<u16>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Standing {
    /// The time of the earliest outcome in reach, with the class of the latest.
    pub answer: Option<Outcome>,
    read: bool,
    counted: Option<(Seconds, Fact)>,
    pub pending: bool,
    /// When the clock alone will next change this standing.
    pub due: Seconds,
}

impl Pairing {
    pub fn reaches(&self, prediction: &Row, outcome: Outcome) -> bool {
        prediction.predicted_at.abs_diff(outcome.at) <= self.horizon
    }

    /// `outcomes` are the id's, from the earliest to the latest.
    #[inline(always)]
    pub fn standing(&self, prediction: &Row, outcomes: &[Outcome], clock: Seconds) -> Standing {
        let mut in_reach = outcomes.iter().filter(|&&outcome| self.reaches(prediction, outcome));
        let answer =
            in_reach.next().map(|first| Outcome { at: first.at, class: in_reach.next_back().unwrap_or(first).class });
        let after_wait = self.wait.map(|wait| prediction.predicted_at.saturating_add(wait));
        let counts = match (answer, after_wait.zip(self.default_outcome)) {
            (Some(answer), _) => {
                Some((after_wait.unwrap_or(prediction.predicted_at.max(answer.at)), Fact::Pair(answer.class)))
            }
            (None, Some((at, _))) if prediction.flags & NO_DEFAULT != 0 => Some((at, Fact::Withheld)),
            (None, Some((at, class))) => Some((at, Fact::Pair(class))),
            (None, None) => None,
        };
        // Only a wait can be so long that a pair is better kept in its row than in the journal.
        let counted = counts.filter(|&(at, _)| self.wait.is_none() || at <= clock);
        let due = counts.filter(|_| counted.is_none()).map_or(NEVER, |(at, _)| at);
        Standing { answer, read: true, counted, pending: answer.is_none() && counted.is_none(), due }
    }
}

impl Standing {
    /// Of a prediction that has not been read.
    pub const UNREAD: Self = Self { answer: None, read: false, counted: None, pending: false, due: NEVER };

    #[inline(always)]
    pub fn change_to(&self, after: &Self, prediction: &Row, journal: &mut Journal) {
        if !self.read {
            journal.record(prediction, prediction.predicted_at, Fact::Made, 1);
        }
        if after.answer.is_some() != self.answer.is_some() {
            journal.record(
                prediction,
                prediction.predicted_at,
                Fact::Answered,
                if after.answer.is_some() { 1 } else { -1 },
            );
        }
        if after.counted != self.counted {
            for (counted, delta) in [(self.counted, -1), (after.counted, 1)] {
                if let Some((at, fact)) = counted {
                    journal.record(prediction, at, fact, delta);
                }
            }
        }
        let pending = &mut journal.ledger.of(Stream::Predictions).pending;
        *pending = *pending + u64::from(after.pending) - u64::from(self.pending);
    }
}
