//! Cells summed into the counts of a window.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::engine::Skew;
use crate::engine::catalog::{MISSING, MISSING_NAME, ModelVersion, Name, OTHER, OTHER_NAME};
use crate::engine::windows::{Cell, FIXED_POINT, RankSum, Scope};
use crate::quality::Confusion;

/// Past this share of predictions without their default outcome, that class is undercounted.
const MAX_WITHHELD_SHARE: f64 = 0.01;

/// One window of one model version, as counts or as the sums of one `Layer`. Classes are positions in `Report::classes`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    pub confusion: Confusion,
    /// By the segment's position in the rules, and its value.
    pub segments: BTreeMap<(usize, Name), Confusion>,
    /// Predictions that got no default outcome, because their real one may have been lost.
    pub withheld: f64,
    /// The predictions made in the window by class, and how many of them have an outcome.
    pub predictions: BTreeMap<usize, f64>,
    pub answered: f64,
    /// Events that are missing from these counts, by `Skew`.
    pub skewed: [f64; Skew::ALL.len()],
    /// Usable outcomes, which only the counts of the whole task have.
    pub outcomes: f64,
    /// With `sampled_outcomes`, by class: the predictions whose wait ended without an outcome.
    pub unanswered: BTreeMap<usize, f64>,
    pub shared: BTreeMap<Shared, f64>,
    /// The commoner mistakes that have no cell in `confusion`, by actual and predicted class.
    pub(super) confused: HashMap<(usize, usize), f64>,
    /// Only with `sampled_outcomes` are they by predicted class too.
    pub(super) ranked: BTreeMap<(RankSum, Option<usize>), f64>,
    /// The predictions of a multilabel task, which may have any number of classes each.
    predicted_sets: f64,
    pub losses: Losses,
    /// With `sampled_outcomes`, those of the predicted positives are apart until they are weighted.
    flagged_losses: Losses,
}

/// Pairs whose id another version scored too. `None` is a wrong class that has no cell in the matrix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shared {
    pub rival: ModelVersion,
    pub actual: usize,
    pub own: Option<usize>,
    pub theirs: Option<usize>,
}

/// Sums over the pairs whose scores are probabilities.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Losses {
    pub log_loss: f64,
    pub squared_error: f64,
    pub residuals: [f64; 10],
}

/// What one shard's numbers stand for.
pub struct Key {
    pub classes: Vec<usize>,
    pub versions: HashMap<u16, ModelVersion>,
    pub segment_values: Vec<Vec<Name>>,
}

impl Key {
    pub fn segment_value(&self, segment: usize, slot: u8) -> Name {
        match slot {
            OTHER => OTHER_NAME.into(),
            MISSING => MISSING_NAME.into(),
            slot => self.segment_values[segment][usize::from(slot)].clone(),
        }
    }
}

impl Losses {
    fn add(&mut self, cell: Cell, sum: f64) {
        match cell {
            Cell::LogLoss => self.log_loss += sum,
            Cell::SquaredError => self.squared_error += sum,
            Cell::Residual { tenth } => self.residuals[usize::from(tenth)] += sum,
            _ => {}
        }
    }

    fn absorb(&mut self, other: &Self, factor: f64) {
        self.log_loss += other.log_loss * factor;
        self.squared_error += other.squared_error * factor;
        self.residuals.iter_mut().zip(other.residuals).for_each(|(sum, term)| *sum += term * factor);
    }
}

fn absorb<K: Clone + Ord>(sums: &mut BTreeMap<K, f64>, terms: &BTreeMap<K, f64>) {
    terms.iter().for_each(|(key, term)| *sums.entry(key.clone()).or_default() += term);
}

impl Counts {
    pub fn predictions_made(&self) -> f64 {
        if self.predicted_sets > 0.0 {
            return self.predicted_sets;
        }
        self.predictions.values().fold(0.0, |sum, count| sum + count)
    }

    pub fn lacks_defaults(&self) -> bool {
        self.withheld > MAX_WITHHELD_SHARE * self.confusion.pairs()
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        self.confusion.absorb(&other.confusion);
        for (key, confusion) in &other.segments {
            self.segments.entry(key.clone()).or_default().absorb(confusion);
        }
        absorb(&mut self.predictions, &other.predictions);
        absorb(&mut self.unanswered, &other.unanswered);
        absorb(&mut self.shared, &other.shared);
        absorb(&mut self.ranked, &other.ranked);
        other.confused.iter().for_each(|(&cell, pairs)| *self.confused.entry(cell).or_default() += pairs);
        self.predicted_sets += other.predicted_sets;
        self.withheld += other.withheld;
        self.answered += other.answered;
        self.outcomes += other.outcomes;
        self.losses.absorb(&other.losses, 1.0);
        self.flagged_losses.absorb(&other.flagged_losses, 1.0);
        self.skewed.iter_mut().zip(other.skewed).for_each(|(sum, term)| *sum += term);
    }

    /// With each pair multiplied by the `weight` of its predicted class. Shared pairs have two, and stay as they are.
    pub(super) fn reweighted(self, positive: Option<usize>, weight: impl Fn(usize) -> f64) -> Self {
        let mut losses = Losses::default();
        if let Some(positive) = positive {
            losses.absorb(&self.losses, weight(1 - positive));
            losses.absorb(&self.flagged_losses, weight(positive));
        }
        Self {
            confusion: self.confusion.reweighted(&weight),
            segments: self.segments.into_iter().map(|(key, confusion)| (key, confusion.reweighted(&weight))).collect(),
            ranked: self.ranked.into_iter().map(|(key, sum)| (key, sum * key.1.map_or(1.0, &weight))).collect(),
            losses,
            flagged_losses: Losses::default(),
            ..self
        }
    }

    pub(super) fn has_flagged_losses(&self) -> bool {
        self.flagged_losses != Losses::default()
    }

    /// `count` is the cell's amount as a number of pairs, which `floor` bounds.
    pub(super) fn add(&mut self, mut cell: Cell, count: f64, floor: f64, key: &Key) {
        let (fraction, count) = (count / FIXED_POINT, count.max(floor));
        let class = |number: u16| key.classes[usize::from(number)];
        let confusion = match cell.scope_mut().copied() {
            None | Some(Scope::WHOLE) => &mut self.confusion,
            Some(Scope { segment, value }) => {
                self.segments.entry((segment.into(), key.segment_value(segment.into(), value))).or_default()
            }
        };
        match cell {
            Cell::Pairs { actual, predicted, .. } | Cell::Mistakes { actual, predicted, .. } => {
                confusion.add(class(actual), class(predicted), count)
            }
            Cell::Hits { class: of, .. } => confusion.class_mut(class(of)).hits += count,
            Cell::FalseAlarms { class: of, .. } => confusion.class_mut(class(of)).false_alarms += count,
            Cell::Misses { class: of, .. } => confusion.class_mut(class(of)).misses += count,
            Cell::Sets { right, .. } => confusion.sets[usize::from(right)] += count,
            Cell::PredictedSets => self.predicted_sets += count,
            Cell::Confused { actual, predicted } => {
                *self.confused.entry((class(actual), class(predicted))).or_default() += count
            }
            Cell::Ranked { predicted, sum } => {
                let term = if let RankSum::Residual(_) = sum { fraction } else { count };
                *self.ranked.entry((sum, predicted.map(class))).or_default() += term;
            }
            Cell::Withheld => self.withheld += count,
            Cell::Predictions { class: of } => *self.predictions.entry(class(of)).or_default() += count,
            Cell::Answered => self.answered += count,
            Cell::Skewed(skew) => self.skewed[skew as usize] += count,
            Cell::Outcomes => self.outcomes += count,
            Cell::Unanswered { class: of } => *self.unanswered.entry(class(of)).or_default() += count,
            Cell::Shared { rival, actual, own, theirs } => {
                let [own, theirs] = [own, theirs].map(|guess| guess.class(actual).map(class));
                if let Some(rival) = key.versions.get(&rival).cloned() {
                    *self.shared.entry(Shared { rival, actual: class(actual), own, theirs }).or_default() += count;
                }
            }
            Cell::LogLoss | Cell::SquaredError | Cell::Residual { .. } => self.losses.add(cell, fraction),
            Cell::FlaggedSum(slot) => self.flagged_losses.add(Cell::common(slot.into()), fraction),
            Cell::Scored { .. } | Cell::FlaggedScored { .. } | Cell::Forecast { .. } | Cell::Verdicts { .. } => {}
        }
    }
}
