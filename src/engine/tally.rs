//! Counts that tell whether a window is a fair sample, on their way to the windows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Rules, Seconds, Skew};

/// With a wait this long, tallies are held by the minute, which bounds their memory.
const LONG_WAIT: Seconds = 3600;

/// Part of the stored format.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tally {
    Outcome,
    RejectedOutcome,
    SkewedPrediction { version: u16, skew: Skew },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tallies {
    /// Runs of equal tallies, in the order of reading.
    fresh: Vec<(Seconds, Tally, i64)>,
    after_clock: BTreeMap<(Seconds, Tally), i64>,
}

impl Tallies {
    #[inline]
    pub fn add(&mut self, at: Seconds, tally: Tally) {
        match self.fresh.last_mut() {
            Some((last_at, last, count)) if (*last_at, *last) == (at, tally) => *count += 1,
            _ => self.fresh.push((at, tally, 1)),
        }
    }

    /// A prediction that was left out is missed when its pair would have counted.
    pub fn add_skew(&mut self, rules: &Rules, predicted_at: Seconds, version: u16, skew: Skew) {
        let wait = rules.wait.unwrap_or(0);
        let step = if wait >= LONG_WAIT { 60 } else { 1 };
        self.add(predicted_at.saturating_add(wait) / step * step, Tally::SkewedPrediction { version, skew });
    }

    /// Those added since the last release.
    pub fn fresh(&self) -> &[(Seconds, Tally, i64)] {
        &self.fresh
    }

    /// Hands over those that the clock has reached.
    pub fn release(&mut self, clock: Seconds, mut count: impl FnMut(Seconds, Tally, i64)) {
        for (at, tally, amount) in self.fresh.drain(..) {
            if at <= clock {
                count(at, tally, amount);
            } else {
                *self.after_clock.entry((at, tally)).or_default() += amount;
            }
        }
        while let Some(due) = self.after_clock.first_entry().filter(|first| first.key().0 <= clock) {
            let ((at, tally), amount) = due.remove_entry();
            count(at, tally, amount);
        }
    }

    /// The versions that tallies after the clock refer to.
    pub fn versions(&self) -> impl Iterator<Item = u16> {
        self.after_clock.keys().filter_map(|(_, tally)| match tally {
            Tally::SkewedPrediction { version, .. } => Some(*version),
            _ => None,
        })
    }
}
