//! Which predictions are still followed when the disk is full, and how many each stands for.
//!
//! An id's hash gives it a rank. Where a stretch of time has been halved `h` times, the predictions
//! of rank `h` or more count `2^h` times, and the others not at all. The hash knows nothing of classes
//! or delays, so every count keeps its expected value. Deleting the others then changes no count.

use serde::{Deserialize, Serialize};

use crate::engine::Seconds;

/// The highest rank.
pub const MAX_HALVINGS: u8 = 16;

/// Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Thinning {
    /// The halvings of the predictions made up to a time. Times rise, and halvings fall.
    steps: Vec<(Seconds, u8)>,
}

impl Thinning {
    pub fn is_none(&self) -> bool {
        self.steps.is_empty()
    }

    #[inline]
    pub fn halvings(&self, time: Seconds) -> u8 {
        self.steps.iter().find(|&&(until, _)| time <= until).map_or(0, |&(_, halvings)| halvings)
    }

    #[inline]
    pub fn weight(&self, time: Seconds, rank: u8) -> i32 {
        let halvings = self.halvings(time);
        i32::from(rank >= halvings) << halvings
    }

    /// The share that is left of the oldest ids.
    pub fn lowest_share(&self) -> f64 {
        0.5_f64.powi(self.halvings(0).into())
    }

    /// Everything up to `until` is halved at least so often from now on.
    pub fn deepen(&mut self, until: Seconds, halvings: u8) {
        if self.halvings(until) < halvings {
            self.steps.retain(|&step| step.0 > until || step.1 > halvings);
            self.steps.insert(self.steps.partition_point(|step| step.0 < until), (until, halvings));
        }
    }

    pub fn forget_before(&mut self, time: Seconds) {
        self.steps.retain(|&(until, _)| until >= time);
    }
}
