//! The cells that one change counts in.

use super::cell::{Cell, FIXED_POINT, MATRIX_CLASSES, Scope};
use super::timeline::Moment;
use crate::engine::MAX_SEGMENTS;
use crate::engine::catalog::UNRECORDED;
use crate::engine::journal::{Change, Fact};
use crate::engine::score::{Bins, Score};
use crate::quality::log_loss;

/// Where a change is counted.
pub struct Target<'a> {
    pub moment: Moment<'a>,
    pub bins: &'a Bins,
    pub coarseness: u8,
    pub delta: i64,
}

impl Target<'_> {
    /// Inlined so that each kind of cell gets code of its own, with nothing left to match on.
    #[inline(always)]
    fn add(&mut self, cell: Cell, amount: i64) {
        self.moment.add(cell.coarsened(self.bins, self.coarseness), amount * self.delta);
    }
}

#[inline(always)]
pub fn spread(change: &Change, positive: Option<u16>, to: &mut Target) {
    let Change { predicted, score, .. } = *change;
    let scored = positive.filter(|_| score != Score::NONE);
    match change.fact {
        Fact::Answered => to.add(Cell::Answered, 1),
        Fact::Withheld => to.add(Cell::Withheld, 1),
        Fact::Made => {
            to.add(Cell::Predictions { class: predicted }, 1);
            if let Some(positive) = scored {
                to.add(Cell::Forecast { positive: predicted == positive, bin: score }, 1);
            }
        }
        Fact::Pair(actual) | Fact::Default(actual) => {
            confusion_cells(Scope::WHOLE, actual, predicted, to);
            if change.segments != [UNRECORDED; MAX_SEGMENTS] {
                for (&value, segment) in change.segments.iter().zip(0..).filter(|&(&value, _)| value != UNRECORDED) {
                    confusion_cells(Scope { segment, value }, actual, predicted, to);
                }
            }
            if let Some(positive) = scored {
                score_cells(score, actual == positive, to);
            } else if positive.is_none() {
                to.add(Cell::Verdicts { right: actual == predicted }, 1);
            }
        }
    }
}

#[inline(always)]
fn confusion_cells(scope: Scope, actual: u16, predicted: u16, to: &mut Target) {
    if usize::from(actual.max(predicted)) < MATRIX_CLASSES {
        to.add(Cell::Pairs { scope, actual, predicted }, 1);
    } else if actual == predicted {
        to.add(Cell::Hits { scope, class: actual }, 1);
    } else {
        to.add(Cell::Misses { scope, class: actual }, 1);
        to.add(Cell::FalseAlarms { scope, class: predicted }, 1);
    }
}

#[inline(always)]
fn score_cells(score: Score, positive: bool, to: &mut Target) {
    to.add(Cell::Scored { positive, bin: score }, 1);
    if score.is_probability() {
        let fixed = |value: f64| (value * FIXED_POINT) as i64;
        let probability = score.value();
        let residual = f64::from(positive) - probability;
        to.add(Cell::LogLoss, fixed(log_loss(if positive { probability } else { 1.0 - probability })));
        to.add(Cell::SquaredError, fixed(residual * residual));
        // The nudge keeps a score of exactly 0.3 or 0.7 in the tenth that it begins.
        to.add(Cell::Residual { tenth: ((probability * 10.0 + 2e-6) as u8).min(9) }, fixed(residual));
    }
}
