//! Holds a new version against the one that runs beside it. Both see the same hours, so seasons and
//! wander cancel and nothing has to be learned.

use serde::{Deserialize, Serialize};

use super::Trials;
use super::spans::Strictness;

/// The test is Mantel and Haenszel's, by the hour. Its limit is that of a sequential test which
/// expects a shift of about this size, so it may be looked at every minute.
const EXPECTED_SHIFT: f64 = 0.5;
/// Gives a healthy version a chance of about 3% to fail.
const MARGIN: f64 = 5.3;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Excess {
    misses: f64,
    variance: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Canary {
    earlier_hours: Excess,
    this_hour: (u32, Excess),
}

impl Canary {
    /// Takes what each version has had so far in this hour. True if the new one is clearly worse.
    pub fn fails(&mut self, hour: u32, [own, other]: [Trials; 2], dispersion: f64, strictness: Strictness) -> bool {
        let (own, all) = (own.clamped(), own.clamped() + other.clamped());
        let share = own.cases() / all.cases().max(1.0);
        let now =
            Excess { misses: own.misses - share * all.misses, variance: all.information() * share * (1.0 - share) };
        let (last_hour, last) = std::mem::replace(&mut self.this_hour, (hour, now));
        let earlier = &mut self.earlier_hours;
        if last_hour != hour {
            *earlier = Excess { misses: earlier.misses + last.misses, variance: earlier.variance + last.variance };
        }
        // Two misses are spared, since the few misses of a rare class are far from normally distributed.
        let (excess, variance) = (earlier.misses + now.misses - 2.0, earlier.variance + now.variance);
        let evidence = EXPECTED_SHIFT.powi(2) * variance / dispersion;
        let limit = (1.0 + 1.0 / evidence) * (evidence.ln_1p() + MARGIN + strictness.margin);
        excess > strictness.min_shift * variance && excess * excess > limit * variance * dispersion
    }
}
