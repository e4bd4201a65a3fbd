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
        self.open.add(cell.coarsened(self.binning.bins, self.binning.coarseness), self.term);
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
                self.add_binary_score(Fact::Made, predicted, score, layer);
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
                self.add_binary_score(Fact::Pair(actual), predicted, score, layer);
                if is_full && self.binning.positive.is_none() {
                    self.add_multiclass(change, actual);
                }
            }
        }
    }

    /// The cells that depend on the score, if the task is binary and there is one.
    #[inline(always)]
    pub fn add_binary_score(&mut self, fact: Fact, predicted: u16, score: Score, layer: Option<Layer>) {
        let Some(positive) = self.binning.positive.filter(|_| score != Score::NONE) else { return };
        let is_full = matches!(layer, None | Some(Layer::Weight));
        match fact.class().filter(|_| !layer.is_some_and(Layer::is_squared)) {
            None if fact == Fact::Made => self.add(Cell::Forecast { positive: predicted == positive, bin: score }),
            None => {}
            Some(actual) if self.binning.sampled_outcomes && predicted == positive => {
                self.add_score(score, actual == positive, is_full, Cell::flagged)
            }
            Some(actual) => self.add_score(score, actual == positive, is_full, |cell| cell),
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
    fn add_score(&mut self, score: Score, positive: bool, with_losses: bool, cell: impl Fn(Cell) -> Cell) {
        self.add(cell(Cell::Scored { positive, bin: score }));
        if with_losses && score.is_probability() {
            let probability = score.value();
            let residual = f64::from(positive) - probability;
            let loss = log_loss(if positive { probability } else { 1.0 - probability });
            self.add_fraction(cell(Cell::LogLoss), loss);
            self.add_fraction(cell(Cell::SquaredError), residual * residual);
            self.add_fraction(cell(Cell::Residual { tenth: tenth(probability) }), residual);
        }
    }
}

/// The nudge keeps a score of exactly 0.3 or 0.7 in the tenth that it begins.
#[inline(always)]
fn tenth(probability: f64) -> u8 {
    ((probability * 10.0 + 2e-6) as u8).min(9)
}
