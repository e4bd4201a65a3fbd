//! A drop that has been seen, until it is over.

use serde::{Deserialize, Serialize};

use super::{Finding, Trials};
use crate::engine::{Minute, Slice};

/// Recovery is judged against three quarters of the drop, and at most this shift, so that a partial
/// one does not count.
const MAX_SHIFT: f64 = 0.4;
const MIN_SHIFT: f64 = 0.15;

#[derive(Clone, Serialize, Deserialize)]
pub struct Incident {
    pub began: Minute,
    /// Since then, and as the baseline would have had it.
    seen: Trials,
    expected: Trials,
    /// A CUSUM of the evidence for recovery.
    recovery: f64,
}

impl Incident {
    pub fn new(began: Minute, seen: Trials, expected: Trials) -> Self {
        Self { began, seen, expected, recovery: 0.0 }
    }

    pub fn shift(&self) -> f64 {
        (0.75 * (self.seen.odds() / self.expected.odds()).ln()).clamp(MIN_SHIFT, MAX_SHIFT)
    }

    /// Whether this log-likelihood ratio for "back at the baseline" closes it. A long incident has
    /// had many chances to look recovered, so it takes more.
    pub fn is_outweighed_by(&self, recovery: f64) -> bool {
        recovery > 3.0 + self.seen.cases().max(50.0).ln()
    }

    /// Takes further trials, whose baseline has these `odds`. True once it has recovered, which
    /// takes odds that are nearer to `healthy_odds` than to those shifted.
    pub fn recovers(&mut self, trials: Trials, odds: f64, healthy_odds: f64, dispersion: f64) -> bool {
        self.recovery = (self.recovery - trials.evidence(healthy_odds, self.shift()) / dispersion).max(0.0);
        self.seen += trials;
        self.expected += trials.at_odds(odds);
        self.is_outweighed_by(self.recovery)
    }

    pub fn rescale(&mut self, factors: Trials) {
        (self.seen, self.expected) = (self.seen.times(factors), self.expected.times(factors));
    }

    /// `units` are the weights of one of its hits and one of its misses.
    pub fn finding(&self, slice: &Slice, units: Trials) -> Finding {
        let share = |trials: Trials| trials.times(units).share();
        Finding {
            slice: slice.clone(),
            began: self.began * 60,
            now: share(self.seen),
            baseline: share(self.expected),
            cases: self.seen.cases().max(0.0).round(),
        }
    }
}
