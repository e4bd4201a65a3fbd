//! A drop that has been seen, until it is over.

use serde::{Deserialize, Serialize};

use super::{DAY, Finding, Trials};
use crate::engine::{Minute, Slice};

/// Recovery is judged against three quarters of the drop, and at most this shift, so that a partial
/// one does not count.
const MAX_SHIFT: f64 = 0.4;
const MIN_SHIFT: f64 = 0.15;
/// A slice with few cases should show its recovery from a deep drop in about this time.
const PATIENCE: Minute = 3 * DAY;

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
        self.shift_up_to(MAX_SHIFT)
    }

    /// A larger shift where ruling out `MAX_SHIFT` would take weeks of cases. A smaller drop that remains is
    /// then left for a new incident.
    pub fn testable_shift(&self, now: Minute, dispersion: f64) -> f64 {
        let age = f64::from(now.saturating_sub(self.began).max(1));
        let information = self.expected.information() * f64::from(PATIENCE) / age / dispersion;
        self.shift_up_to((2.0 * self.evidence_to_close() / information).sqrt().max(MAX_SHIFT))
    }

    fn shift_up_to(&self, limit: f64) -> f64 {
        (0.75 * (self.seen.odds() / self.expected.odds()).ln()).clamp(MIN_SHIFT, limit)
    }

    /// A long incident has had many chances to look recovered, so it takes more.
    fn evidence_to_close(&self) -> f64 {
        3.0 + self.seen.cases().max(50.0).ln()
    }

    /// Whether this log-likelihood ratio for "back at the baseline" closes it.
    pub fn is_outweighed_by(&self, recovery: f64) -> bool {
        recovery > self.evidence_to_close()
    }

    /// Takes further trials, whose baseline has these `odds`, and their `evidence` that the drop goes on.
    /// True once it has recovered.
    pub fn recovers(&mut self, trials: Trials, odds: f64, evidence: f64) -> bool {
        self.recovery = (self.recovery - evidence).max(0.0);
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
