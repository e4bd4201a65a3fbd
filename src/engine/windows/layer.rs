//! Sums of weights and money over the same cells as the counts. A version has only those that it uses.

use serde::{Deserialize, Serialize};

use crate::engine::change::Change;

/// Leaves room for millions of such terms in the 104 bits of a bucket's entry.
const MAX_TERM: f64 = (1_u128 << 80) as f64;

/// The squares give the variance that weights add. Part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Layer {
    /// These two hold only the excess over the count, so a pair of weight 1 adds nothing.
    Weight,
    WeightSquared,
    /// Amounts times weights.
    Amount,
    AmountSquared,
}

impl Layer {
    pub const ALL: [Self; 4] = [Self::Weight, Self::WeightSquared, Self::Amount, Self::AmountSquared];

    /// What stands for 1. Powers of ten keep decimal weights and cents exact.
    pub fn one(self) -> f64 {
        [1e12, 1e8, 1e9, 1e4][self as usize]
    }

    pub fn is_excess(self) -> bool {
        matches!(self, Self::Weight | Self::WeightSquared)
    }

    pub fn is_squared(self) -> bool {
        matches!(self, Self::WeightSquared | Self::AmountSquared)
    }

    /// What a change adds. Thinning is a weight too, which the count already has.
    #[inline(always)]
    pub fn term(self, change: &Change) -> i128 {
        let (weight, amount, thinning) =
            (change.weighting.weight, change.weighting.amount, f64::from(change.delta.abs()));
        let each = match self {
            Self::Weight => weight - 1.0,
            Self::WeightSquared => thinning * weight * weight - 1.0,
            Self::Amount => weight * amount,
            Self::AmountSquared => thinning * (weight * amount).powi(2),
        };
        let fixed = (each * self.one() + 0.5_f64.copysign(each)).min(MAX_TERM);
        // The processor converts only to 64 bits by itself.
        let fixed = if fixed < i64::MAX as f64 { i128::from(fixed as i64) } else { fixed as i128 };
        fixed * i128::from(change.delta)
    }
}
