//! When a version made its predictions, and how long their labels took.
//!
//! Where misses are reported later than hits, a young version looks better than an old one.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::engine::Seconds;
use crate::quality::Quadrant;

const BUCKETS: usize = Seconds::BITS as usize + 1;

/// Part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lifetime {
    pub first: Seconds,
    pub last: Seconds,
    /// By quadrant and by the number of bits in the delay: how many pairs, and the sum of their delays.
    delays: Vec<[i64; 2]>,
}

impl Default for Lifetime {
    fn default() -> Self {
        Self { first: Seconds::MAX, last: 0, delays: vec![[0; 2]; Quadrant::ALL.len() * BUCKETS] }
    }
}

impl Lifetime {
    #[inline(always)]
    pub fn add(&mut self, predicted_at: Seconds, counts_at: Seconds, quadrant: Quadrant, pairs: i64) {
        (self.first, self.last) = (self.first.min(predicted_at), self.last.max(predicted_at));
        let delay = counts_at.saturating_sub(predicted_at);
        let sums = &mut self.delays[quadrant as usize * BUCKETS + (Seconds::BITS - delay.leading_zeros()) as usize];
        *sums = [sums[0] + pairs, sums[1].wrapping_add(pairs * i64::from(delay))];
    }

    pub fn absorb(&mut self, other: &Self) {
        (self.first, self.last) = (self.first.min(other.first), self.last.max(other.last));
        let terms = self.delays.iter_mut().flatten().zip(other.delays.iter().flatten());
        terms.for_each(|(sum, term)| *sum = sum.wrapping_add(*term));
    }

    /// How many seconds of this version's predictions can have been labelled into a quadrant at these times, if
    /// labels take as long as those of `usual`. `None` if that has had no such label.
    pub fn exposure(&self, times: &RangeInclusive<Seconds>, quadrant: Quadrant, usual: &Self) -> Option<f64> {
        let (mut seconds, mut all) = (0.0, 0.0);
        for &[pairs, sum] in
            usual.delays[quadrant as usize * BUCKETS..][..BUCKETS].iter().filter(|[pairs, _]| *pairs > 0)
        {
            let [from, to] = [times.start(), times.end()].map(|&time| i64::from(time) - sum / pairs);
            seconds += pairs as f64 * (to.min(self.last.into()) - from.max(self.first.into()) + 1).max(0) as f64;
            all += pairs as f64;
        }
        (all > 0.0).then(|| seconds / all)
    }
}
