//! How long a model's hits and misses take to be labelled, and so which tests can be believed.

use serde::{Deserialize, Serialize};

use super::units::Units;
use super::{DAY, HOUR, Trials};
use crate::engine::{Count, Minute};

const BUCKETS: usize = 20;
/// A smaller gap between the shares of hits and misses known distorts the odds by less than any test minds.
const MAX_GAP: f64 = 0.1;
/// A span is distorted by changes of volume unless it is this many times as long as the lag.
const SPANS_PER_LAG: Minute = 6;
const MIN_MISSES: f64 = 20.0;

/// Bucket n holds the labels that took under 2^n minutes, and at least half of that.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Delays {
    /// By their weights.
    buckets: [Trials; BUCKETS],
    day: u32,
    pub units: Units,
}

/// What follows from the delays.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Timing {
    /// The oldest label age at which hits and misses are still known to different degrees.
    lag: Minute,
    /// The ages by which nine in ten hits, and misses, are known.
    hits_within: Minute,
    misses_within: Minute,
    has_misses: bool,
}

impl Delays {
    pub fn add(&mut self, counts: &[Count]) {
        if std::mem::replace(&mut self.day, counts[0].minute / DAY) != self.day {
            self.buckets.iter_mut().for_each(|bucket| *bucket = bucket.clamped() * (27.0 / 28.0));
        }
        self.units.learn(counts);
        for count in counts {
            self.buckets[usize::from(count.delay).min(BUCKETS - 1)] += Trials::weighted(&[*count]);
        }
    }

    /// Each age with the effective labels known by then. The last has them all.
    fn known(&self) -> [(Minute, Trials); BUCKETS] {
        let mut known = Trials::default();
        std::array::from_fn(|bucket| {
            known += self.buckets[bucket].clamped().per(self.units.get());
            (1 << bucket, known)
        })
    }

    pub fn timing(&self) -> Timing {
        let known = self.known();
        let (_, all) = known[BUCKETS - 1];
        let has_gap = |&&(_, known): &&(Minute, Trials)| {
            let excess = (known.hits / all.hits - known.misses / all.misses).abs() - MAX_GAP;
            let (share, chance) = (known.cases() / all.cases(), 1.0 / all.information());
            excess > chance && (excess - chance).powi(2) > 9.0 * share * (1.0 - share) * chance
        };
        let within = |of: fn(Trials) -> f64| {
            known.iter().find(|&&(_, known)| of(known) >= 0.9 * of(all)).map_or(0, |&(age, _)| age)
        };
        Timing {
            lag: known.iter().rfind(has_gap).map_or(0, |&(age, _)| age),
            hits_within: within(|known| known.hits),
            misses_within: within(|known| known.misses),
            has_misses: all.misses >= MIN_MISSES,
        }
    }

    /// The share of the misses of evenly spread predictions of these ages that is known.
    pub fn maturity(&self, youngest: Minute, oldest: Minute) -> Option<f64> {
        let (_, all) = self.known()[BUCKETS - 1];
        let known = self.buckets.iter().enumerate().map(|(bucket, trials)| {
            let delay = 0.75 * f64::from(1 << bucket) - 0.5;
            trials.per(self.units.get()).misses.max(0.0)
                * ((f64::from(oldest) - delay) / f64::from(oldest - youngest).max(1.0)).clamp(0.0, 1.0)
        });
        (all.misses >= MIN_MISSES).then(|| known.sum::<f64>() / all.misses)
    }
}

impl Timing {
    /// The shortest span in which hits and misses that arrive together belong together.
    pub fn shortest_span(self) -> Minute {
        self.lag * SPANS_PER_LAG
    }

    /// Likewise for hits and the predictions that they confirm. Slow hits are no early sign of anything.
    pub fn shortest_span_for_hits(self) -> Minute {
        if self.hits_within > 3 * HOUR { Minute::MAX } else { self.hits_within * SPANS_PER_LAG / 2 }
    }

    /// Whether the recall of a day's labels is that of the day's predictions.
    pub fn is_prompt(self) -> bool {
        self.lag < HOUR / 2 && self.settled_age() < 2 * HOUR
    }

    /// Whether misses are seen, and about as soon as hits.
    pub fn is_prompt_with_misses(self) -> bool {
        self.has_misses && !self.is_uneven()
    }

    /// Whether cohorts show a drop sooner than spans can.
    pub fn is_late(self) -> bool {
        self.is_uneven() || self.settled_age() > 2 * DAY
    }

    /// Whether hits and misses are known at much different ages.
    pub fn is_uneven(self) -> bool {
        self.lag >= HOUR
    }

    pub fn settled_age(self) -> Minute {
        self.hits_within.max(self.misses_within)
    }
}
