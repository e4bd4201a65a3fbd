//! The test of one span: the last so many minutes against the weeks before, and against the hours before.

use serde::{Deserialize, Serialize};

use super::noise::Wander;
use crate::detect::trials::{Difference, Sample};
use crate::detect::{DAY, HOUR, MONTH};
use crate::engine::Minute;

pub const LENGTHS: [Minute; 23] =
    [2, 3, 5, 8, 12, 20, 30, 45, 60, 90, 120, 180, 240, 360, 540, 720, 1080, 1440, 2160, 2880, 4320, 5760, 10_080];
/// The local baseline is this many spans long.
pub const LOCAL_SPANS: Minute = 4;
pub const MIN_BASELINE_CASES: f64 = 30.0;

/// A span's squared z-score must pass 2 ln(month / span) and this.
const MARGIN: f64 = 9.3;
/// The wander that is assumed of a new model, and for how many days.
const PRIOR_SD: f64 = 0.25;
const PRIOR_DAYS: f64 = 24.0;
/// Until the history is full, what has been learned may be luck, and the limit is up to this much higher.
const YOUTH_MARGIN: f64 = 5.0;
const YOUTH_DAYS: f64 = 35.0;
const FIRST_DAYS: u32 = 2;
const MIN_SD: f64 = 0.02;
/// A drop against the local baseline must also lie this many standard deviations below the long one.
const UNUSUAL: f64 = 3.3;

#[derive(Clone, Copy)]
pub enum Baseline {
    Long,
    Local,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Span {
    pub test_at: Minute,
    pub learn_at: Minute,
    /// By `Baseline`.
    wander: [Wander; 2],
    /// The variances that tests allow for. They change once a day, so a drop cannot explain itself.
    allowed: [f32; 2],
    long_sd: f32,
}

pub fn limit(length: Minute) -> f64 {
    2.0 * (f64::from(MONTH) / f64::from(length)).ln().max(0.0) + MARGIN
}

pub fn youth_margin(days: u32) -> f64 {
    // The first days have so few cases that a collapse needs all the power there is.
    f64::from(days >= FIRST_DAYS) * YOUTH_MARGIN * (1.0 - (f64::from(days) / YOUTH_DAYS).powi(2)).max(0.0)
}

pub fn test_interval(length: Minute) -> Minute {
    (length / 15).clamp(1, HOUR)
}

pub fn learning_interval(length: Minute) -> Minute {
    (length / 2).clamp(15, 6 * HOUR)
}

impl Span {
    pub fn local_wander(&self) -> f64 {
        self.wander[Baseline::Local as usize].variance()
    }

    /// `daily` is the local wander of the span of a day. Longer spans have had few looks, so they
    /// go mostly by that.
    pub fn settle(&mut self, length: Minute, days: f64, daily: f64) {
        let minutes = f64::from(length);
        // At first it cannot be told from a fault that is under way.
        let own = if days < FIRST_DAYS.into() { 0.0 } else { self.wander[Baseline::Long as usize].variance() };
        let long = if length < DAY { own } else { (daily * (3.0 * f64::from(DAY) / minutes).min(1.0)).max(own / 2.0) };
        let prior = PRIOR_SD * (1.0 - days / PRIOR_DAYS).max(0.0);
        // A variance that was learned from few independent looks is widened, as Student's t does.
        let allowed = |variance: f64, looks: f64, prior: f64| {
            (variance * (1.0 + limit(length) / (2.0 * looks.max(1.0))) + prior * prior + MIN_SD * MIN_SD) as f32
        };
        let days = days.min(28.0);
        let local = allowed(self.local_wander(), days * (288.0 / minutes).max(1.0), prior * (minutes / 360.0).min(1.0));
        (self.allowed, self.long_sd) =
            ([allowed(long, days, prior), local], (long + prior * prior / 3.0).sqrt() as f32);
    }

    pub fn fade(&mut self, keep: f64) {
        self.wander.iter_mut().for_each(|wander| wander.fade(keep));
    }

    pub fn learn(&mut self, length: Minute, of: Baseline, recent: Sample, baseline: Sample, dispersion: f64) {
        let usual = recent.usual();
        if usual.hits.min(usual.misses) >= 3.0 && baseline.seen.cases() >= MIN_BASELINE_CASES {
            let Difference { shift, variance } = recent.against(baseline);
            let difference = Difference { shift, variance: variance * dispersion };
            let (wander, allowed) = (&mut self.wander[of as usize], self.allowed[of as usize].into());
            if length >= DAY {
                wander.learn_from_improvements(difference, allowed)
            } else {
                wander.learn(difference, allowed)
            }
        }
    }

    pub fn is_unusual(&self, long_shift: f64) -> bool {
        long_shift > UNUSUAL * f64::from(self.long_sd)
    }

    pub fn squared_z(&self, of: Baseline, Difference { shift, variance }: Difference, dispersion: f64) -> f64 {
        shift * shift / (variance * dispersion + f64::from(self.allowed[of as usize]))
    }
}
