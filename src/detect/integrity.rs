//! The faults that corrupt the counts. While one lasts, labels are neither tested nor learned from.

use serde::{Deserialize, Serialize};

use super::{Counts, Trials};
use crate::engine::{Minute, Rules, Subject, is_unfair_share};

/// Ids have stopped matching when outcomes find this part of the predictions that they usually do.
const COLLAPSE: f64 = 1.0 / 3.0;
const MIN_OUTCOMES: f64 = 20.0;

/// Usable events as hits and rejected ones as misses, over about the last ten minutes that had any.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Fairness(Trials);

impl Fairness {
    pub fn add(&mut self, events: Trials) {
        self.0 = self.0 * 0.9 + events;
    }

    pub fn is_fair(self) -> bool {
        is_unfair_share(self.0.misses, self.0.hits).is_none()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Integrity {
    outcomes: Fairness,
    /// Outcomes and the pairs that they made, lately and over about a week.
    matches: [[f64; 2]; 2],
    mismatch: Option<std::ops::Range<Minute>>,
}

impl Integrity {
    /// Takes a minute's counts of all versions. Returns by `Measure` whether they are sound.
    pub(super) fn read(&mut self, rules: &Rules, counts: Counts) -> [bool; 2] {
        let (mut outcomes, mut answered) = (Trials::default(), 0.0);
        let mut is_complete = [true; 2];
        for (subject, counts) in counts.by_subject() {
            match subject {
                Subject::Outcomes => outcomes += Trials::of(counts),
                Subject::Pairs => answered += counts.iter().map(|count| f64::from(count.amounts[1])).sum::<f64>(),
                Subject::Incomplete(measure) => is_complete[*measure as usize] = false,
                _ => {}
            }
        }
        let minute = counts.minute;
        if outcomes.cases() > 0.0 {
            self.outcomes.add(outcomes);
            for (sums, keep) in self.matches.iter_mut().zip([0.5, 0.9999]) {
                // The short memory is of cases, not minutes, so that a rare outcome is enough to keep it.
                let keep = if sums[0] > 2.0 * MIN_OUTCOMES { keep } else { 1.0 };
                *sums = [sums[0] * keep + outcomes.hits, sums[1] * keep + answered];
            }
            let [[lately, matched], [usually, usually_matched]] = self.matches;
            if lately >= MIN_OUTCOMES && (matched + 3.0) / lately < COLLAPSE * usually_matched / usually {
                self.mismatch.get_or_insert(minute..minute).end = minute + 1;
            }
        }
        // Predictions whose outcomes were lost get their default for a while yet, and pass for false alarms.
        let wait = rules.wait.unwrap_or(0).div_ceil(60);
        self.mismatch.take_if(|lost| minute > lost.end + wait.min((lost.len() as Minute).max(super::HOUR)));
        let is_fair = self.outcomes.is_fair();
        [
            is_fair && is_complete[0],
            is_fair && is_complete[1] && (self.mismatch.is_none() || rules.default_outcome.is_none()),
        ]
    }
}
