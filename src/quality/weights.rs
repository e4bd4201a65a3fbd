//! How much a weighted count can be trusted.

use super::{ratio, wilson};

/// Some pairs, with the sum of their weights and of their squared weights.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    pub pairs: f64,
    pub sum: f64,
    pub squares: f64,
}

impl Moments {
    /// The sum is as uncertain as one of cases that each weigh this much.
    pub fn unit(self) -> Option<f64> {
        // The mean is never more, but survives where tiny squares have been rounded away.
        Some(ratio(self.squares, self.sum)?.max(ratio(self.sum, self.pairs)?))
    }

    /// Kish's effective number of cases.
    pub fn cases(self) -> f64 {
        self.unit().map_or(0.0, |unit| self.sum / unit)
    }

    /// A random share of the pairs.
    pub fn share(self, share: f64) -> Self {
        Self { pairs: self.pairs * share, sum: self.sum * share, squares: self.squares * share }
    }

    /// The same pairs with every weight multiplied.
    pub fn times(self, factor: f64) -> Self {
        Self { sum: self.sum * factor, squares: self.squares * factor * factor, ..self }
    }
}

impl std::iter::Sum for Moments {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            pairs: sum.pairs + next.pairs,
            sum: sum.sum + next.sum,
            squares: sum.squares + next.squares,
        })
    }
}

/// The 95% interval of the share of hits, from the sums and the units of hits and misses. It is
/// Wilson's for the effective cases, with its odds scaled back.
pub fn weighted_wilson([hits, misses]: [f64; 2], [hit_unit, miss_unit]: [f64; 2]) -> Option<(f64, f64)> {
    let (lower, upper) = wilson(hits / hit_unit, hits / hit_unit + misses / miss_unit)?;
    let weighted = |share: f64| share / (share + (1.0 - share) * miss_unit / hit_unit);
    Some(if hit_unit == miss_unit { (lower, upper) } else { (weighted(lower), weighted(upper)) })
}
