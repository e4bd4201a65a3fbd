//! Everything that is counted in a window, as one kind of key, so that all of it slides, merges
//! and is corrected by the same code.

use serde::{Deserialize, Serialize};

use crate::engine::Skew;
use crate::engine::row::CLASS_BITS;
use crate::engine::score::{Bins, Score};

/// Beyond this many classes only the margins of the matrix are kept.
pub const MATRIX_CLASSES: usize = 20;

/// Sums of fractions are kept as integers, so that a correction takes back exactly what was added.
pub const FIXED_POINT: f64 = (1_u64 << 26) as f64;

/// Calibration is smooth, so predictions need fewer bins than ranking does.
pub const FORECAST_COARSENING: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    pub segment: u8,
    pub value: u8,
}

impl Scope {
    pub const WHOLE: Self = Self { segment: u8::MAX, value: 0 };
}

/// Part of the stored format: new variants go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cell {
    Pairs {
        scope: Scope,
        actual: u16,
        predicted: u16,
    },
    Hits {
        scope: Scope,
        class: u16,
    },
    FalseAlarms {
        scope: Scope,
        class: u16,
    },
    Misses {
        scope: Scope,
        class: u16,
    },
    Withheld,
    Predictions {
        class: u16,
    },
    Answered,
    /// Pairs by their outcome and score.
    Scored {
        positive: bool,
        bin: Score,
    },
    /// Predictions by their class and score.
    Forecast {
        positive: bool,
        bin: Score,
    },
    LogLoss,
    SquaredError,
    /// Outcomes less scores, within a tenth of the unit interval.
    Residual {
        tenth: u8,
    },
    /// The pairs of a multiclass task, whatever their classes.
    Verdicts {
        right: bool,
    },
    /// Events that are missing from the counts.
    Skewed(Skew),
    /// The usable outcomes of the whole task.
    Outcomes,
    /// Pairs whose id the version `rival` scored too, with the two predictions.
    Shared {
        rival: u16,
        actual: u16,
        own: PackedClass,
        theirs: PackedClass,
    },
    // With `sampled_outcomes` a pair's weight depends on its predicted class, so these cells keep that.
    /// Predictions whose wait ended without an outcome.
    Unanswered {
        class: u16,
    },
    /// Stands for `Misses` and `FalseAlarms`.
    Mistakes {
        scope: Scope,
        actual: u16,
        predicted: u16,
    },
    /// Stands for `Scored` where the positive class was predicted.
    FlaggedScored {
        positive: bool,
        bin: Score,
    },
    /// Likewise for the sum of fractions that has this common slot.
    FlaggedSum(u8),
    /// Mistakes that have no cell in the matrix. Only the commoner ones are kept, so the margins count them too.
    Confused {
        actual: u16,
        predicted: u16,
    },
    /// What a multiclass task's scores give. Only with `sampled_outcomes` does it keep the predicted class.
    Ranked {
        predicted: Option<u16>,
        sum: RankSum,
    },
    /// The pairs of a multilabel task, by whether every label is right.
    Sets {
        scope: Scope,
        right: bool,
    },
    PredictedSets,
}

/// Part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RankSum {
    /// These two count pairs, as `Detail` has them.
    Found(u8),
    NotAmong(u8),
    /// Pairs with a confidence, by whether it is a probability.
    Confident(bool),
    /// Right predictions less their confidence, within a tenth of the unit interval.
    Residual(u8),
}

impl RankSum {
    fn key(self) -> u32 {
        let (kind, number) = match self {
            Self::Found(rank) => (0, rank),
            Self::NotAmong(classes) => (1, classes),
            Self::Confident(is_probability) => (2, is_probability.into()),
            Self::Residual(tenth) => (3, tenth),
        };
        u32::from_be_bytes([0, 0, kind, number])
    }
}

/// A predicted class in six bits, given the actual one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackedClass(u8);

impl PackedClass {
    const RIGHT: Self = Self(62);
    const BEYOND_MATRIX: Self = Self(63);

    pub fn new(predicted: u16, actual: u16) -> Self {
        match usize::from(predicted) {
            _ if predicted == actual => Self::RIGHT,
            ..MATRIX_CLASSES => Self(predicted as u8),
            _ => Self::BEYOND_MATRIX,
        }
    }

    /// `None` for a wrong class that has no cell in the matrix.
    pub fn class(self, actual: u16) -> Option<u16> {
        (self != Self::BEYOND_MATRIX).then_some(if self == Self::RIGHT { actual } else { self.0.into() })
    }
}

/// The cells that nearly every event touches, which have fixed slots, in the stored format too.
pub const COMMON_CELLS: usize = 21;

impl Cell {
    #[inline(always)]
    pub fn common_slot(self) -> Option<usize> {
        Some(match self {
            Self::Pairs { scope: Scope::WHOLE, actual: actual @ 0..2, predicted: predicted @ 0..2 } => {
                (actual * 2 + predicted).into()
            }
            Self::Predictions { class: class @ 0..2 } => 4 + usize::from(class),
            Self::Answered => 6,
            Self::LogLoss => 7,
            Self::SquaredError => 8,
            Self::Verdicts { right } => 9 + usize::from(right),
            Self::Residual { tenth } => 11 + usize::from(tenth),
            _ => return None,
        })
    }

    pub fn common(slot: usize) -> Self {
        match slot as u16 {
            slot @ 0..4 => Self::Pairs { scope: Scope::WHOLE, actual: slot / 2, predicted: slot % 2 },
            slot @ 4..6 => Self::Predictions { class: slot - 4 },
            6 => Self::Answered,
            7 => Self::LogLoss,
            8 => Self::SquaredError,
            slot @ 9..11 => Self::Verdicts { right: slot == 10 },
            slot => Self::Residual { tenth: slot as u8 - 11 },
        }
    }

    /// 40 bits that tell it from every other cell. Bins of one kind sort by their scores.
    #[inline(always)]
    pub fn key(self) -> u64 {
        let word = |kind: u64, flag: bool, rest: u32| kind << 33 | u64::from(flag) << 32 | u64::from(rest);
        let scoped = |kind, scope: Scope, rest: u16| {
            word(kind, false, u32::from(scope.segment) << 24 | u32::from(scope.value) << 16 | u32::from(rest))
        };
        let append_bits = |key: u64, (field, bits): (u16, u32)| key << bits | u64::from(field);
        match self {
            Self::Pairs { scope, actual, predicted } => scoped(0, scope, actual * MATRIX_CLASSES as u16 + predicted),
            Self::Hits { scope, class } => scoped(1, scope, class),
            Self::FalseAlarms { scope, class } => scoped(2, scope, class),
            Self::Misses { scope, class } => scoped(3, scope, class),
            Self::Withheld => word(4, false, 0),
            Self::Predictions { class } => word(5, false, class.into()),
            Self::Answered => word(6, false, 0),
            Self::Scored { positive, bin } => word(7, positive, bytemuck::cast(bin)),
            Self::Forecast { positive, bin } => word(8, positive, bytemuck::cast(bin)),
            Self::LogLoss => word(9, false, 0),
            Self::SquaredError => word(10, false, 0),
            Self::Residual { tenth } => word(11, false, tenth.into()),
            Self::Verdicts { right } => word(12, right, 0),
            Self::Skewed(skew) => word(13, false, skew as u32),
            Self::Outcomes => word(14, false, 0),
            Self::Unanswered { class } => word(15, false, class.into()),
            Self::FlaggedScored { positive, bin } => word(16, positive, bytemuck::cast(bin)),
            Self::FlaggedSum(slot) => word(17, false, slot.into()),
            Self::Confused { actual, predicted } => word(18, false, u32::from(actual) << 16 | u32::from(predicted)),
            Self::Ranked { predicted, sum } => {
                word(19, predicted.is_some(), u32::from(predicted.unwrap_or(0)) << 16 | sum.key())
            }
            Self::Sets { scope, right } => scoped(20, scope, right.into()),
            Self::PredictedSets => word(21, false, 0),
            // These need more bits than the others, so the highest bit that is set gives their kind.
            Self::Mistakes { scope, actual, predicted } => {
                [(scope.segment.into(), 8), (scope.value.into(), 8), (actual, CLASS_BITS), (predicted, CLASS_BITS)]
                    .into_iter()
                    .fold(1, append_bits)
            }
            Self::Shared { rival, actual, own, theirs } => {
                [(rival, 16), (actual, CLASS_BITS), (own.0.into(), 6), (theirs.0.into(), 6)]
                    .into_iter()
                    .fold(1, append_bits)
            }
        }
    }

    #[inline(always)]
    pub fn coarsened(self, bins: &Bins, coarseness: u8) -> Self {
        match self {
            Self::Scored { positive, bin } => Self::Scored { positive, bin: bins.floor(bin, coarseness) },
            Self::FlaggedScored { positive, bin } => Self::FlaggedScored { positive, bin: bins.floor(bin, coarseness) },
            Self::Forecast { positive, bin } => {
                Self::Forecast { positive, bin: bins.floor(bin, coarseness + FORECAST_COARSENING) }
            }
            other => other,
        }
    }

    /// The classes that it refers to by number.
    pub fn classes(self) -> impl Iterator<Item = u16> {
        let classes = match self {
            Self::Pairs { actual, predicted, .. }
            | Self::Mistakes { actual, predicted, .. }
            | Self::Confused { actual, predicted } => Some([actual, predicted, actual]),
            Self::Shared { actual, own, theirs, .. } => {
                Some([PackedClass::RIGHT, own, theirs].map(|guess| guess.class(actual).unwrap_or(actual)))
            }
            Self::Hits { class, .. }
            | Self::FalseAlarms { class, .. }
            | Self::Misses { class, .. }
            | Self::Unanswered { class }
            | Self::Ranked { predicted: Some(class), .. }
            | Self::Predictions { class } => Some([class; 3]),
            _ => None,
        };
        classes.into_iter().flatten()
    }

    /// The other version that it refers to by number.
    pub fn rival(self) -> Option<u16> {
        if let Self::Shared { rival, .. } = self { Some(rival) } else { None }
    }

    /// Whether it counts the scores of pairs, whichever class they predicted.
    pub fn is_of_scores(self) -> bool {
        matches!(
            self,
            Self::Scored { .. } | Self::Ranked { .. } | Self::LogLoss | Self::SquaredError | Self::Residual { .. }
        )
    }

    /// The cell that stands for one of those where the positive class was predicted.
    pub fn flagged(self) -> Self {
        match self {
            Self::Scored { positive, bin } => Self::FlaggedScored { positive, bin },
            sum => sum.common_slot().map_or(sum, |slot| Self::FlaggedSum(slot as u8)),
        }
    }

    pub fn is_confusion(&self) -> bool {
        matches!(self, Self::Confused { .. })
    }

    pub fn is_binned(&self) -> bool {
        matches!(self, Self::Scored { .. } | Self::FlaggedScored { .. } | Self::Forecast { .. })
    }

    pub fn scope_mut(&mut self) -> Option<&mut Scope> {
        match self {
            Self::Pairs { scope, .. }
            | Self::Hits { scope, .. }
            | Self::FalseAlarms { scope, .. }
            | Self::Mistakes { scope, .. }
            | Self::Sets { scope, .. }
            | Self::Misses { scope, .. } => Some(scope),
            _ => None,
        }
    }
}
