//! Cells summed into the counts of a window.

use std::collections::BTreeMap;

use crate::engine::Seconds;
use crate::engine::catalog::{MISSING, Name, OTHER};
use crate::engine::score::Score;
use crate::engine::windows::{Cell, FIXED_POINT, Scope};
use crate::quality::{Confusion, Ranking, ScoreBin};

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
    /// Pairs by score and outcome.
    pub scored: Ranking,
    /// The predictions made in the window by score and predicted class.
    pub forecast: Ranking,
    pub log_loss_sum: f64,
    pub squared_error_sum: f64,
    pub residual_sums: [f64; 10],
}

impl Counts {
    pub fn predictions_made(&self) -> f64 {
        self.predictions.values().fold(0.0, |sum, count| sum + count)
    }
}

/// What one shard's numbers stand for.
pub struct Key {
    pub classes: Vec<usize>,
    pub segment_values: Vec<Vec<(Name, Seconds)>>,
}

/// The tiers summed so far.
#[derive(Default)]
pub struct Sum {
    pub counts: Counts,
    scored: Vec<(Score, [f64; 2])>,
    forecast: Vec<(Score, [f64; 2])>,
}

impl Sum {
    pub fn add(&mut self, mut cell: Cell, amount: i64, tier_start: Seconds, key: &Key) {
        let fraction = amount as f64 / FIXED_POINT;
        // A correction can undershoot only at the edge of a window that was added to stored state.
        let count = amount.max(0) as f64;
        let split = |positive: bool| if positive { [0.0, count] } else { [count, 0.0] };
        let class = |number: u16| key.classes[usize::from(number)];
        let counts = &mut self.counts;
        let confusion = match cell.scope_mut().copied() {
            None | Some(Scope::WHOLE) => &mut counts.confusion,
            Some(Scope { segment, value }) => {
                let value = match value {
                    OTHER => "__other__".into(),
                    MISSING => "__missing__".into(),
                    place => match &key.segment_values[usize::from(segment)][usize::from(place)] {
                        // Spans outlast the user's windows, and may hold the place's last tenant.
                        (_, since) if tier_start < *since => return,
                        (value, _) => value.clone(),
                    },
                };
                counts.segments.entry((segment.into(), value)).or_default()
            }
        };
        match cell {
            Cell::Pairs { actual, predicted, .. } => confusion.add(class(actual), class(predicted), count),
            Cell::Hits { class: of, .. } => confusion.class_mut(class(of)).hits += count,
            Cell::FalseAlarms { class: of, .. } => confusion.class_mut(class(of)).false_alarms += count,
            Cell::Misses { class: of, .. } => confusion.class_mut(class(of)).misses += count,
            Cell::Withheld => counts.withheld += count,
            Cell::Predictions { class: of } => *counts.predictions.entry(class(of)).or_default() += count,
            Cell::Answered => counts.answered += count,
            Cell::Scored { positive, bin } => self.scored.push((bin, split(positive))),
            Cell::Forecast { positive, bin } => self.forecast.push((bin, split(positive))),
            Cell::LogLoss => counts.log_loss_sum += fraction,
            Cell::SquaredError => counts.squared_error_sum += fraction,
            Cell::Residual { tenth } => counts.residual_sums[usize::from(tenth)] += fraction,
            Cell::Verdicts { .. } => {}
        }
    }

    pub fn with_rankings(&mut self) -> Counts {
        Counts { scored: ranking(&mut self.scored), forecast: ranking(&mut self.forecast), ..self.counts.clone() }
    }
}

fn ranking(bins: &mut Vec<(Score, [f64; 2])>) -> Ranking {
    // The bins of the shorter windows are in order already, so the second sort only merges two runs.
    let in_order = bins.chunk_by(|one, next| one.0 <= next.0).next().map_or(0, <[_]>::len);
    bins[in_order..].sort_unstable_by_key(|&(bin, _)| bin);
    bins.sort_by_key(|&(bin, _)| bin);
    bins.dedup_by(|(bin, counts), (kept_bin, kept)| {
        if bin == kept_bin {
            *kept = [kept[0] + counts[0], kept[1] + counts[1]];
        }
        bin == kept_bin
    });
    let held = bins.iter().filter(|(_, [negatives, positives])| negatives + positives > 0.0);
    Ranking(held.map(|&(bin, [negatives, positives])| ScoreBin { score: bin.value(), negatives, positives }).collect())
}
