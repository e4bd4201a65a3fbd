//! The counting rules: what a prediction adds to the counts, given its outcomes and the clock.
//!
//! Whatever happens to a prediction, the counts move by the difference between its standing
//! before and after. That makes them independent of the order of events.

use serde::{Deserialize, Serialize};

use super::alarms::NEVER;
use super::row::{DEFERRED, ECHO, NO_DEFAULT, Outcome, Row};
use crate::engine::journal::{Fact, Journal};
use crate::engine::{Seconds, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    pub horizon: Seconds,
    pub wait: Option<Seconds>,
    pub default_outcome: Option<u16>,
}

/// All that a standing depends on, beside the events.
#[derive(Clone, Copy, PartialEq)]
pub struct Terms {
    pub pairing: Pairing,
    pub clock: Seconds,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Standing {
    /// The time of the earliest outcome in reach, with the class of the latest.
    pub answer: Option<Outcome>,
    labels: Labels,
    read: bool,
    counted: Option<(Seconds, Fact)>,
    pub pending: bool,
    /// When the clock alone will next change this standing.
    pub due: Seconds,
}

/// What the prediction was taken to be, each from the time at which that became known.
#[derive(Clone, Copy, PartialEq)]
struct Labels {
    /// A `Fact::Default` stands in for it while a deferred prediction has no outcome.
    default: Option<Outcome>,
    /// The earliest and the latest outcome in reach.
    real: Option<[Outcome; 2]>,
}

impl Pairing {
    pub fn reaches(&self, prediction: &Row, outcome: Outcome) -> bool {
        prediction.predicted_at.abs_diff(outcome.at) <= self.horizon
    }
}

impl Terms {
    /// `outcomes` are those that the prediction takes, from the earliest to the latest.
    #[inline(always)]
    pub fn standing(&self, prediction: &Row, outcomes: &[Outcome]) -> Standing {
        let (pairing, is_deferred) = (&self.pairing, prediction.flags & DEFERRED != 0);
        let clock = if is_deferred { Seconds::MAX } else { self.clock };
        let mut in_reach = outcomes.iter().filter(|&&outcome| pairing.reaches(prediction, outcome));
        let real = in_reach.next().map(|&first| [first, *in_reach.next_back().unwrap_or(&first)]);
        let answer = real.map(|[first, last]| Outcome { at: first.at, class: last.class });
        let after_wait = pairing.wait.map(|wait| prediction.predicted_at.saturating_add(wait));
        let silence = after_wait.zip(pairing.default_outcome).filter(|_| prediction.flags & ECHO == 0);
        let counts = match (answer, silence) {
            (Some(answer), _) => {
                Some((after_wait.unwrap_or(prediction.predicted_at.max(answer.at)), Fact::Pair(answer.class)))
            }
            (None, Some((at, _))) if prediction.flags & NO_DEFAULT != 0 => Some((at, Fact::Withheld)),
            (None, Some((at, class))) if is_deferred => Some((at, Fact::Default(class))),
            (None, Some((at, class))) => Some((at, Fact::Pair(class))),
            (None, None) => None,
        };
        // Only a wait can be so long that a pair is better kept in its row than in the journal.
        let counted = counts.filter(|&(at, _)| pairing.wait.is_none() || at <= clock);
        let due = counts.filter(|_| counted.is_none()).map_or(NEVER, |(at, _)| at);
        let default = silence.map(|(at, class)| Outcome { at, class }).filter(|default| {
            default.at <= clock
                && prediction.flags & NO_DEFAULT == 0
                && answer.map_or(!is_deferred, |first| first.at > default.at)
        });
        Standing {
            answer,
            labels: Labels { default, real },
            read: true,
            counted,
            pending: answer.is_none() && counted.is_none(),
            due,
        }
    }
}

impl Standing {
    /// Of a prediction that has not been read, or is a duplicate.
    pub const UNREAD: Self = Self {
        answer: None,
        labels: Labels { default: None, real: None },
        read: false,
        counted: None,
        pending: false,
        due: NEVER,
    };

    /// The earliest and the latest outcome in reach. Those between them decide nothing.
    pub fn deciding_outcomes(&self) -> impl Iterator<Item = Outcome> + use<> {
        self.labels.real.into_iter().flatten()
    }

    #[inline(always)]
    pub fn change_to(&self, after: &Self, prediction: &Row, journal: &mut Journal) {
        if after.read != self.read {
            journal.record(prediction, prediction.predicted_at, Fact::Made, if after.read { 1 } else { -1 });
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
        if journal.keeps_labels && after.labels != self.labels {
            self.labels.record(prediction, -1, journal);
            after.labels.record(prediction, 1, journal);
        }
        let pending = &mut journal.ledger.of(Stream::Predictions).pending;
        *pending = *pending + u64::from(after.pending) - u64::from(self.pending);
    }
}

impl Labels {
    #[inline(always)]
    fn record(&self, prediction: &Row, sign: i32, journal: &mut Journal) {
        if let Some(default) = self.default {
            journal.label(prediction, default.at, default.class, false, sign);
        }
        let Some([first, last]) = self.real else { return };
        let [first_at, last_at] = [first, last].map(|outcome| outcome.at.max(prediction.predicted_at));
        journal.label(prediction, first_at, first.class, true, sign);
        if let Some(default) = self.default {
            journal.label(prediction, first_at, default.class, false, -sign);
        }
        if last.class != first.class {
            journal.label(prediction, last_at, first.class, true, -sign);
            journal.label(prediction, last_at, last.class, true, sign);
        }
    }
}
