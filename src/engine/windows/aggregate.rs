//! The cells that one change counts in.

use super::cell::{Cell, FIXED_POINT, MATRIX_CLASSES, PackedClass, RankSum, Scope};
use super::layer::Layer;
use super::sum::Sum;
use super::timeline::OpenBucket;
use crate::engine::MAX_SEGMENTS;
use crate::engine::catalog::UNRECORDED;
use crate::engine::change::{Change, Detail, Fact};
use crate::engine::label_sets::NONE;
use crate::engine::score::{Bins, Score};
use crate::quality::log_loss;

/// What decides the cells, beside the change.
#[derive(Clone, Copy)]
pub struct Binning<'a> {
    pub bins: &'a Bins,
    pub coarseness: u8,
    pub positive: Option<u16>,
    pub sampled_outcomes: bool,
}

impl Binning<'_> {
    /// The cell that counts a score, if the task is binary and there is one.
    #[inline(always)]
    pub fn bin(&self, fact: Fact, predicted: u16, score: Score) -> Option<Cell> {
        let positive = self.positive.filter(|_| score != Score::NONE)?;
        let cell = match fact.class() {
            Some(actual) => self.of_pair(Cell::Scored { positive: actual == positive, bin: score }, predicted),
            None if fact == Fact::Made => Cell::Forecast { positive: predicted == positive, bin: score },
            None => return None,
        };
        Some(cell.coarsened(self.bins, self.coarseness))
    }

    /// With `sampled_outcomes`, pairs that were predicted positive have cells of their own.
    #[inline(always)]
    fn of_pair(&self, cell: Cell, predicted: u16) -> Cell {
        if self.sampled_outcomes && self.positive == Some(predicted) { cell.flagged() } else { cell }
    }
}

/// Where a change is counted, and as how much.
pub struct Aggregator<'a, S> {
    pub open: OpenBucket<'a, S>,
    pub binning: Binning<'a>,
    pub term: S,
}

impl<S: Sum> Aggregator<'_, S> {
    /// Inlined so that each kind of cell gets code of its own, with nothing left to match on.
    #[inline(always)]
    fn add(&mut self, cell: Cell) {
        self.open.add(cell, self.term);
    }

    /// `layer` is `None` for the counts. The layers get only the cells that some figure needs.
    #[inline(always)]
    pub fn aggregate(&mut self, change: &Change, layer: Option<Layer>) {
        let Change { predicted, score, rival, .. } = *change;
        match change.fact {
            Fact::Answered => self.add(Cell::Answered),
            Fact::Withheld => self.add(Cell::Withheld),
            Fact::Unanswered => self.add(Cell::Unanswered { class: predicted }),
            Fact::Made if matches!(change.detail, Detail::Set { .. }) => self.add(Cell::PredictedSets),
            Fact::Made => {
                self.add(Cell::Predictions { class: predicted });
                self.add_bin(Fact::Made, predicted, score);
            }
            Fact::Shared(actual) => {
                let [own, theirs] = [predicted, rival.predicted].map(|class| PackedClass::new(class, actual));
                self.add(Cell::Shared { rival: rival.version, actual, own, theirs });
            }
            Fact::Pair(actual) | Fact::Default(actual) => {
                let is_full = matches!(layer, None | Some(Layer::Weight));
                if matches!(change.detail, Detail::Set { .. } | Detail::Label) {
                    return self.add_of_sets(change, actual, is_full);
                }
                self.add_confusion(Scope::WHOLE, actual, predicted);
                if is_full && change.segments != [UNRECORDED; MAX_SEGMENTS] {
                    for (&value, segment) in change.segments.iter().zip(0..).filter(|&(&value, _)| value != UNRECORDED)
                    {
                        self.add_confusion(Scope { segment, value }, actual, predicted);
                    }
                }
                if !layer.is_some_and(Layer::is_squared) {
                    self.add_bin(Fact::Pair(actual), predicted, score);
                }
                match self.binning.positive {
                    _ if !is_full => {}
                    Some(positive) => self.add_losses(actual == positive, predicted, score),
                    None => self.add_multiclass(change, actual),
                }
            }
        }
    }

    #[inline(always)]
    pub fn add_bin(&mut self, fact: Fact, predicted: u16, score: Score) {
        if let Some(cell) = self.binning.bin(fact, predicted, score) {
            self.add(cell);
        }
    }

    /// Inlined, since a call would force every change's target out of registers.
    #[inline(always)]
    fn add_of_sets(&mut self, change: &Change, actual: u16, is_full: bool) {
        let segments = change.segments.iter().zip(0..).filter(|&(&value, _)| is_full && value != UNRECORDED);
        for scope in segments.map(|(&value, segment)| Scope { segment, value }).chain([Scope::WHOLE]) {
            self.open.add(
                match (change.detail, actual, change.predicted) {
                    (Detail::Set { is_right }, ..) => Cell::Sets { scope, right: is_right },
                    (_, NONE, class) => Cell::FalseAlarms { scope, class },
                    (_, class, NONE) => Cell::Misses { scope, class },
                    (_, class, _) => Cell::Hits { scope, class },
                },
                self.term,
            );
        }
        if change.detail == Detail::Label && actual != NONE {
            self.add(Cell::Verdicts { right: actual == change.predicted });
        }
    }

    #[inline(always)]
    fn add_multiclass(&mut self, change: &Change, actual: u16) {
        let Change { predicted, score, detail, .. } = *change;
        self.add(Cell::Verdicts { right: actual == predicted });
        if actual != predicted && usize::from(actual.max(predicted)) >= MATRIX_CLASSES && !self.binning.sampled_outcomes
        {
            self.add(Cell::Confused { actual, predicted });
        }
        let sampled_class = self.binning.sampled_outcomes.then_some(predicted);
        let cell = |sum| Cell::Ranked { predicted: sampled_class, sum };
        match detail {
            Detail::Found(rank) => self.add(cell(RankSum::Found(rank))),
            Detail::NotAmong(classes) => self.add(cell(RankSum::NotAmong(classes))),
            _ => {}
        }
        if score != Score::NONE {
            self.add(cell(RankSum::Confident(score.is_probability())));
        }
        if score.is_probability() {
            let residual = f64::from(actual == predicted) - score.value();
            self.add_fraction(cell(RankSum::Residual(tenth(score.value()))), residual);
        }
    }

    #[inline(always)]
    fn add_fraction(&mut self, cell: Cell, value: f64) {
        self.open.add(cell, S::from((value * FIXED_POINT) as i64) * self.term);
    }

    #[inline(always)]
    fn add_confusion(&mut self, scope: Scope, actual: u16, predicted: u16) {
        if usize::from(actual.max(predicted)) < MATRIX_CLASSES {
            self.add(Cell::Pairs { scope, actual, predicted });
        } else if actual == predicted {
            self.add(Cell::Hits { scope, class: actual });
        } else if self.binning.sampled_outcomes {
            self.add(Cell::Mistakes { scope, actual, predicted });
        } else {
            self.add(Cell::Misses { scope, class: actual });
            self.add(Cell::FalseAlarms { scope, class: predicted });
        }
    }

    #[inline(always)]
    pub fn add_losses(&mut self, is_positive: bool, predicted: u16, score: Score) {
        if score.is_probability() {
            let (probability, binning) = (score.value(), self.binning);
            let residual = f64::from(is_positive) - probability;
            let loss = log_loss(if is_positive { probability } else { 1.0 - probability });
            self.add_fraction(binning.of_pair(Cell::LogLoss, predicted), loss);
            self.add_fraction(binning.of_pair(Cell::SquaredError, predicted), residual * residual);
            self.add_fraction(binning.of_pair(Cell::Residual { tenth: tenth(probability) }, predicted), residual);
        }
    }
}

/// The nudge keeps a score of exactly 0.3 or 0.7 in the tenth that it begins.
#[inline(always)]
fn tenth(probability: f64) -> u8 {
    ((probability * 10.0 + 2e-6) as u8).min(9)
}
