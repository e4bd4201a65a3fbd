//! Everything that is counted in a window, as one kind of key, so that all of it slides, merges
//! and is corrected by the same code.

use serde::{Deserialize, Serialize};

use crate::engine::catalog::UNRECORDED;
use crate::engine::journal::{Change, Fact};
use crate::engine::score::{Bins, Score};
use crate::quality::log_loss;

/// Beyond this many classes only the margins of the matrix are kept.
pub const MATRIX_CLASSES: usize = 20;

/// Sums of fractions are kept as integers, so that a correction takes back exactly what was added.
pub const FIXED_POINT: f64 = (1_u64 << 26) as f64;

/// Calibration is smooth, so predictions need fewer bins than ranking does.
pub const FORECAST_COARSENING: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub segment: u8,
    pub value: u8,
}

impl Scope {
    pub const WHOLE: Self = Self { segment: u8::MAX, value: 0 };
}

/// Part of the stored format: new variants go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
}

impl Cell {
    pub fn coarsened(self, bins: &Bins, coarseness: u8) -> Self {
        match self {
            Self::Scored { positive, bin } => Self::Scored { positive, bin: bins.floor(bin, coarseness) },
            Self::Forecast { positive, bin } => {
                Self::Forecast { positive, bin: bins.floor(bin, coarseness + FORECAST_COARSENING) }
            }
            other => other,
        }
    }

    pub fn is_binned(&self) -> bool {
        matches!(self, Self::Scored { .. } | Self::Forecast { .. })
    }

    pub fn scope_mut(&mut self) -> Option<&mut Scope> {
        match self {
            Self::Pairs { scope, .. }
            | Self::Hits { scope, .. }
            | Self::FalseAlarms { scope, .. }
            | Self::Misses { scope, .. } => Some(scope),
            _ => None,
        }
    }
}

/// Calls `add` with each cell that a change counts in, before binning, and the amount for one pair.
pub fn cells(change: &Change, positive: Option<u16>, mut add: impl FnMut(Cell, i64)) {
    let Change { predicted, score, .. } = *change;
    let scored = positive.filter(|_| score != Score::NONE);
    match change.fact {
        Fact::Answered => add(Cell::Answered, 1),
        Fact::Withheld => add(Cell::Withheld, 1),
        Fact::Made => {
            add(Cell::Predictions { class: predicted }, 1);
            if let Some(positive) = scored {
                add(Cell::Forecast { positive: predicted == positive, bin: score }, 1);
            }
        }
        Fact::Pair(actual) => {
            confusion_cells(Scope::WHOLE, actual, predicted, &mut add);
            for (&value, segment) in change.segments.iter().zip(0..).filter(|&(&value, _)| value != UNRECORDED) {
                confusion_cells(Scope { segment, value }, actual, predicted, &mut add);
            }
            if let Some(positive) = scored {
                score_cells(score, actual == positive, &mut add);
            } else if positive.is_none() {
                add(Cell::Verdicts { right: actual == predicted }, 1);
            }
        }
    }
}

fn confusion_cells(scope: Scope, actual: u16, predicted: u16, add: &mut impl FnMut(Cell, i64)) {
    if usize::from(actual.max(predicted)) < MATRIX_CLASSES {
        add(Cell::Pairs { scope, actual, predicted }, 1);
    } else if actual == predicted {
        add(Cell::Hits { scope, class: actual }, 1);
    } else {
        add(Cell::Misses { scope, class: actual }, 1);
        add(Cell::FalseAlarms { scope, class: predicted }, 1);
    }
}

fn score_cells(score: Score, positive: bool, add: &mut impl FnMut(Cell, i64)) {
    add(Cell::Scored { positive, bin: score }, 1);
    if score.is_probability() {
        let fixed = |value: f64| (value * FIXED_POINT) as i64;
        let probability = score.value();
        let residual = f64::from(positive) - probability;
        add(Cell::LogLoss, fixed(log_loss(if positive { probability } else { 1.0 - probability })));
        add(Cell::SquaredError, fixed(residual * residual));
        // The nudge keeps a score of exactly 0.3 or 0.7 in the tenth that it begins.
        add(Cell::Residual { tenth: ((probability * 10.0 + 2e-6) as u8).min(9) }, fixed(residual));
    }
}
