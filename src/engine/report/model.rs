//! All that a report has of one model version.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Report;
use super::counts::{Counts, Key};
use super::sampling::Sampling;
use super::scores::Scores;
use super::summary::SeriesSummary;
use super::totals::Totals;
use crate::engine::catalog::{Name, UNRECORDED};
use crate::engine::examples::Example;
use crate::engine::score::Score;
use crate::engine::windows::{Layer, Lifetime, MATRIX_CLASSES};
use crate::engine::{Address, MAX_EXAMPLES, NO_LABEL, Seconds};
use crate::quality::Moments;

pub struct Model {
    /// One for each window of the rules, without weights.
    pub windows: Vec<Counts>,
    /// By `Layer` and window, with all weights. Empty where the counts say the same, or no pair has an amount.
    layers: [Vec<Counts>; Layer::ALL.len()],
    /// By window.
    pub sampling: Vec<Sampling>,
    /// Each bucket that holds pairs, oldest first: its start, and by `Quadrant` the weights that its records gave.
    pub history: Vec<(Seconds, [f64; 4])>,
    /// The classes that it is reported by, as positions in `Report::classes`.
    pub classes: Vec<usize>,
    pub lifetime: Lifetime,
    /// Newest first.
    pub mistakes: Vec<Mistake>,
    pub(super) scores: Scores<i64>,
    pub(super) layer_scores: [Scores<i128>; Layer::ALL.len()],
}

/// An example of a mistake. Classes are positions in `Report::classes`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mistake {
    pub predicted_at: Seconds,
    pub known_at: Seconds,
    pub predicted: usize,
    pub actual: usize,
    /// False for the default outcome.
    pub is_real: bool,
    pub score: Option<f64>,
    /// By the segment's position in the rules.
    pub segments: Vec<(usize, Name)>,
    pub address: Address,
}

/// One version's summaries from the shards seen so far.
#[derive(Default)]
pub(super) struct Parts {
    counts: Totals<i64>,
    layers: [Totals<i128>; Layer::ALL.len()],
    lifetime: Lifetime,
    mistakes: Vec<Mistake>,
}

impl Mistake {
    fn of(example: &Example, key: &Key) -> Self {
        let &Example { predicted_at, known_at, is_real, score, address, .. } = example;
        let [predicted, actual] = [example.predicted, example.actual].map(|class| key.classes[usize::from(class)]);
        let slots = example.segments.into_iter().enumerate().filter(|&(_, slot)| slot != UNRECORDED);
        let segments = slots.map(|(segment, slot)| (segment, key.segment_value(segment, slot))).collect();
        let score = (score != Score::NONE).then(|| score.value());
        Self { predicted_at, known_at, predicted, actual, is_real, score, segments, address }
    }
}

impl Parts {
    pub fn add(&mut self, series: SeriesSummary, key: &Key, report: &Report) {
        self.counts.add(series.counts, None, key, &report.rules);
        for (layer, sums) in series.layers {
            self.layers[layer as usize].add(sums, Some(layer), key, &report.rules);
        }
        self.lifetime.absorb(&series.lifetime);
        self.mistakes.extend(series.examples.iter().rev().map(|example| Mistake::of(example, key)));
        self.mistakes.sort_by_key(|mistake| std::cmp::Reverse(mistake.known_at));
        let (positive, mut kept) = (report.positive(), [0; 2]);
        self.mistakes.retain(|mistake| {
            let kept = &mut kept[usize::from(Some(mistake.predicted) == positive)];
            *kept += 1;
            *kept <= MAX_EXAMPLES
        });
    }

    pub fn into_model(self, report: &Report) -> Model {
        let (rules, windows) = (&report.rules, self.counts.windows());
        let sampling: Vec<_> = (0..windows.len()).map(|window| Sampling::of(rules, &windows[window..])).collect();
        let is_reweighted = rules.sampled_outcomes || windows.iter().any(Counts::has_flagged_losses);
        let layers = Layer::ALL.map(|layer| {
            let mut sums = self.layers[layer as usize].windows();
            if layer.is_excess() && (is_reweighted || !sums.is_empty()) {
                sums.resize(windows.len(), Counts::default());
                sums.iter_mut().zip(&windows).for_each(|(sums, counts)| sums.absorb(counts));
            }
            let power = if layer.is_squared() { 2 } else { 1 };
            let weighted = |(sums, sampling): (Counts, &Sampling)| {
                sums.reweighted(report.positive(), |class| sampling.weight(class).powi(power))
            };
            sums.into_iter().zip(&sampling).map(weighted).collect()
        });
        let excess = &self.layers[Layer::Weight as usize].history;
        let history = self.counts.history.iter().map(|(&start, counts)| {
            let excess = excess.get(&start).copied().unwrap_or_default();
            (start, std::array::from_fn(|quadrant| (counts[quadrant] + excess[quadrant]).max(0.0)))
        });
        Model {
            history: history.collect(),
            classes: own_classes(&windows, report),
            windows,
            layers,
            sampling,
            lifetime: self.lifetime,
            mistakes: self.mistakes,
            scores: self.counts.scores,
            layer_scores: self.layers.map(|layer| layer.scores),
        }
    }
}

/// Where many classes are discovered a model has its own, so that junk from another costs it nothing.
fn own_classes(windows: &[Counts], report: &Report) -> Vec<usize> {
    match windows.last().filter(|_| report.rules.classes.is_none() && report.classes.len() > MATRIX_CLASSES) {
        Some(Counts { confusion, predictions, .. }) => {
            let own = confusion.classes().map(|(class, _)| class).chain(predictions.keys().copied());
            BTreeSet::from_iter(own).into_iter().collect()
        }
        None => (0..report.classes.len()).filter(|&class| *report.classes[class] != *NO_LABEL).collect(),
    }
}

impl Model {
    pub fn has_matrix(&self) -> bool {
        self.classes.len() <= MATRIX_CLASSES && self.windows.iter().all(|counts| counts.confusion.has_cells())
    }

    pub(super) fn has_only_rejections(&self) -> bool {
        let all = || self.windows.iter();
        all().all(|counts| counts.predictions_made() + counts.confusion.pairs() == 0.0)
            && all().any(|counts| counts.skewed != [0.0; _])
    }

    pub fn weighted(&self, window: usize) -> &Counts {
        self.layers[Layer::Weight as usize].get(window).unwrap_or(&self.windows[window])
    }

    /// `None` if no pair has had an amount.
    pub fn amounts(&self, window: usize) -> Option<&Counts> {
        self.layers[Layer::Amount as usize].get(window)
    }

    /// Of the pairs that `pick` counts, by their weights.
    pub fn weight_moments(&self, window: usize, pick: impl Fn(&Counts) -> f64) -> Moments {
        let (counts, squares) = (&self.windows[window], self.layers[Layer::WeightSquared as usize].get(window));
        Moments { pairs: pick(counts), sum: pick(self.weighted(window)), squares: pick(squares.unwrap_or(counts)) }
    }

    /// The same by their weighted amounts.
    pub fn amount_moments(&self, window: usize, pick: impl Fn(&Counts) -> f64) -> Moments {
        let [sum, squares] = [Layer::Amount, Layer::AmountSquared]
            .map(|layer| self.layers[layer as usize].get(window).map_or(0.0, &pick));
        Moments { pairs: pick(&self.windows[window]), sum, squares }
    }
}
