//! A version's pairs and predictions in the order of their scores, for each window.

use super::scores::Scores;
use super::{Model, Report};
use crate::engine::score::{Bins, Score};
use crate::engine::windows::{Cell, FORECAST_COARSENING, Layer, Sum};
use crate::quality::Ranking;

pub struct Rankings {
    /// For each window, the weights of its pairs by score and outcome.
    pub scored: Vec<Ranking>,
    /// Their weighted amounts, if the costs need them.
    pub amounts: Vec<Ranking>,
    /// How many negatives and positives they are.
    pub pairs: Vec<[f64; 2]>,
    /// For each window, the predictions made in it by score and predicted class.
    pub forecast: Vec<Ranking>,
    /// The pairs of the longest window in the bins of `forecast`, to calibrate those by.
    pub labelled: Ranking,
}

impl Rankings {
    /// For each window, whether its scores cannot be the positive class's. One with too few
    /// predictions to tell goes by the next longer one.
    pub fn contradictions(&self) -> Vec<bool> {
        let verdicts: Vec<_> = self.forecast.iter().map(Ranking::contradicts_classes).collect();
        (0..verdicts.len()).map(|window| verdicts[window..].iter().flatten().next() == Some(&true)).collect()
    }
}

/// By window: the pairs of the cells that keep no predicted class, and those of the predicted positives.
fn rank_pairs<S: Sum>(scores: &Scores<S>, layer: Option<Layer>) -> [Vec<Ranking>; 2] {
    [false, true].map(|is_flagged| {
        scores.rank(layer, |cell| match cell {
            Cell::Scored { positive, bin } if !is_flagged => Some((bin, positive)),
            Cell::FlaggedScored { positive, bin } if is_flagged => Some((bin, positive)),
            _ => None,
        })
    })
}

impl Model {
    /// They are large, so only one model's are built at a time.
    pub fn rankings(&self, report: &Report) -> Rankings {
        let edges = Bins::new(&report.rules.thresholds);
        let floor = |score, coarseness| edges.floor(Score::new(score), coarseness).value();
        let rank_layer = |layer: Layer| rank_pairs(&self.layer_scores[layer as usize], Some(layer));
        let weigh = |parts: &[&[Vec<Ranking>; 2]]| -> Vec<Ranking> {
            let of_window = |window: usize| {
                let weights = report.positive().map_or([1.0; 2], |positive| {
                    [1 - positive, positive].map(|class| self.sampling[window].weight(class))
                });
                let terms = parts.iter().flat_map(|part| part.iter().zip(weights));
                // A shard that lacks a layer may have coarser bins than those that have it.
                let terms: Vec<_> = terms
                    .filter_map(|(ranked, weight)| {
                        Some((ranked.get(window)?.coarsened(|score| floor(score, self.scores.coarseness)), weight))
                    })
                    .collect();
                Ranking::sum(terms.iter().map(|(ranking, weight)| (ranking, [*weight; 2])))
            };
            (0..self.windows.len()).map(of_window).collect()
        };

        let (counts, excess) = (rank_pairs(&self.scores, None), rank_layer(Layer::Weight));
        let pairs = counts[0]
            .iter()
            .zip(&counts[1])
            .map(|(one, other)| [one.negatives + other.negatives, one.positives + other.positives])
            .collect();
        let is_plain = !report.rules.sampled_outcomes
            && excess[0].is_empty()
            && counts[1].iter().all(|flagged| flagged.bins.is_empty());
        let scored = if is_plain { counts.into_iter().next().unwrap_or_default() } else { weigh(&[&counts, &excess]) };
        let needs_amounts = report.rules.costs.is_some_and(|costs| costs.need_amounts());
        let forecast = self.scores.rank(None, |cell| match cell {
            Cell::Forecast { positive, bin } => Some((bin, positive)),
            _ => None,
        });
        let coarseness = self.scores.coarseness + FORECAST_COARSENING;
        Rankings {
            labelled: scored
                .last()
                .map(|longest| longest.coarsened(|score| floor(score, coarseness)))
                .unwrap_or_default(),
            amounts: if needs_amounts { weigh(&[&rank_layer(Layer::Amount)]) } else { Vec::new() },
            scored,
            pairs,
            forecast,
        }
    }
}
