//! Cells summed into the counts of a window.

use std::collections::BTreeMap;

use crate::engine::Skew;
use crate::engine::catalog::{MISSING, MISSING_NAME, Name, OTHER, OTHER_NAME};
use crate::engine::windows::{Cell, FIXED_POINT, Scope};
use crate::quality::Confusion;

/// Past this share of predictions without their default outcome, that class is undercounted.
const MAX_WITHHELD_SHARE: f64 = 0.01;

/// One window of one model version. Classes are positions in `Report::classes`.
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
    pub log_loss_sum: f64,
    pub squared_error_sum: f64,
    pub residual_sums: [f64; 10],
}

/// What one shard's numbers stand for.
pub struct Key {
    pub classes: Vec<usize>,
    pub segment_values: Vec<Vec<Name>>,
}

impl Counts {
    pub fn predictions_made(&self) -> f64 {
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
        for (&class, count) in &other.predictions {
            *self.predictions.entry(class).or_default() += count;
        }
        self.withheld += other.withheld;
        self.answered += other.answered;
        self.outcomes += other.outcomes;
        self.log_loss_sum += other.log_loss_sum;
        self.squared_error_sum += other.squared_error_sum;
        let sums = self.skewed.iter_mut().chain(&mut self.residual_sums);
        sums.zip(other.skewed.iter().chain(&other.residual_sums)).for_each(|(sum, term)| *sum += term);
    }

    pub(super) fn add(&mut self, mut cell: Cell, amount: i64, key: &Key) {
        let fraction = amount as f64 / FIXED_POINT;
        // A correction can undershoot only at the edge of a window that was added to stored state.
        let count = amount.max(0) as f64;
        let class = |number: u16| key.classes[usize::from(number)];
        let confusion = match cell.scope_mut().copied() {
            None | Some(Scope::WHOLE) => &mut self.confusion,
            Some(Scope { segment, value }) => {
                let value = match value {
                    OTHER => OTHER_NAME.into(),
                    MISSING => MISSING_NAME.into(),
                    place => key.segment_values[usize::from(segment)][usize::from(place)].clone(),
                };
                self.segments.entry((segment.into(), value)).or_default()
            }
        };
        match cell {
            Cell::Pairs { actual, predicted, .. } => confusion.add(class(actual), class(predicted), count),
            Cell::Hits { class: of, .. } => confusion.class_mut(class(of)).hits += count,
            Cell::FalseAlarms { class: of, .. } => confusion.class_mut(class(of)).false_alarms += count,
            Cell::Misses { class: of, .. } => confusion.class_mut(class(of)).misses += count,
            Cell::Withheld => self.withheld += count,
            Cell::Predictions { class: of } => *self.predictions.entry(class(of)).or_default() += count,
            Cell::Answered => self.answered += count,
            Cell::Skewed(skew) => self.skewed[skew as usize] += count,
            Cell::Outcomes => self.outcomes += count,
            Cell::LogLoss => self.log_loss_sum += fraction,
            Cell::SquaredError => self.squared_error_sum += fraction,
            Cell::Residual { tenth } => self.residual_sums[usize::from(tenth)] += fraction,
            Cell::Scored { .. } | Cell::Forecast { .. } | Cell::Verdicts { .. } => {}
        }
    }
}
