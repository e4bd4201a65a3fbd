//! Figures from the order of scores.

use serde::Deserialize;

use super::{ClassCounts, ratio};

/// The cases whose scores lie from `score` up to the next bin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScoreBin {
    pub score: f64,
    pub negatives: f64,
    pub positives: f64,
}

/// What one mistake of each kind costs, in any unit.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    pub false_positive: f64,
    pub false_negative: f64,
}

impl Costs {
    pub fn of(self, counts: ClassCounts) -> f64 {
        self.false_positive * counts.false_alarms + self.false_negative * counts.misses
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranking {
    /// In rising order of score, and none empty.
    pub bins: Vec<ScoreBin>,
    pub positives: f64,
    pub negatives: f64,
}

impl Ranking {
    pub fn new(mut bins: Vec<ScoreBin>) -> Self {
        let (mut held, mut positives, mut negatives) = (0, 0.0, 0.0);
        // Which bins are empty is too random for the branch that `retain` takes.
        for index in 0..bins.len() {
            let bin = bins[index];
            bins[held] = bin;
            held += usize::from(bin.positives + bin.negatives > 0.0);
            (positives, negatives) = (positives + bin.positives, negatives + bin.negatives);
        }
        bins.truncate(held);
        Self { bins, positives, negatives }
    }

    /// Merges the bins whose scores have the same `floor`, which must not fall as scores rise.
    pub fn coarsened(&self, floor: impl Fn(f64) -> f64) -> Self {
        let mut bins: Vec<_> = self.bins.iter().map(|&bin| ScoreBin { score: floor(bin.score), ..bin }).collect();
        bins.dedup_by(|next, kept| {
            let same = next.score == kept.score;
            if same {
                (kept.negatives, kept.positives) = (kept.negatives + next.negatives, kept.positives + next.positives);
            }
            same
        });
        Self { bins, ..*self }
    }

    /// For predictions ranked by score and split by their own class: whether the scores cannot be
    /// the positive class's. `None` if there are too few of either class to tell.
    ///
    /// A threshold sorts the classes perfectly, and rules that override it leave them mostly sorted.
    /// The other class's score sorts them backwards. The confidence in the predicted class is never
    /// under a half, and leaves them mixed.
    pub fn contradicts_classes(&self) -> Option<bool> {
        let enough = self.positives.min(self.negatives) >= 3.0 && self.positives + self.negatives >= 10.0;
        let sorted = self.roc_auc().filter(|_| enough && self.bins.len() > 1)?;
        let is_confidence = self.are_probabilities() && self.bins[0].score >= 0.5;
        Some(sorted < if is_confidence { 0.95 } else { 0.6 })
    }

    pub fn are_probabilities(&self) -> bool {
        self.bins.first().into_iter().chain(self.bins.last()).all(|bin| (0.0..=1.0).contains(&bin.score))
    }

    /// Each bin from the highest down, with the counts if it were the last one called positive.
    pub fn sweep(&self) -> impl Iterator<Item = (ScoreBin, ClassCounts)> {
        let nothing_flagged = ClassCounts { misses: self.positives, ..ClassCounts::default() };
        self.bins.iter().rev().scan(nothing_flagged, |counts, &bin| {
            counts.hits += bin.positives;
            counts.misses -= bin.positives;
            counts.false_alarms += bin.negatives;
            Some((bin, *counts))
        })
    }

    /// The counts at each of these rising thresholds.
    pub fn at(&self, thresholds: &[f64]) -> Vec<ClassCounts> {
        let mut sweep = self.sweep().peekable();
        let mut counts = ClassCounts { misses: self.positives, ..ClassCounts::default() };
        let mut table = vec![counts; thresholds.len()];
        for (row, &threshold) in table.iter_mut().zip(thresholds).rev() {
            while let Some((_, reached)) = sweep.next_if(|(bin, _)| bin.score >= threshold) {
                counts = reached;
            }
            *row = counts;
        }
        table
    }

    /// Ties count half.
    pub fn roc_auc(&self) -> Option<f64> {
        let ordered = self.sweep().map(|(bin, counts)| bin.negatives * (counts.hits - bin.positives / 2.0));
        ratio(ordered.sum(), self.positives * self.negatives)
    }

    pub fn average_precision(&self) -> Option<f64> {
        let area = self.sweep().map(|(bin, counts)| bin.positives * counts.precision().unwrap_or(0.0));
        ratio(area.sum(), self.positives)
    }

    /// The highest threshold with the lowest cost, and that cost. Flagging nothing is infinity.
    pub fn cheapest(&self, costs: Costs) -> Option<(f64, f64)> {
        let flag_nothing = (f64::INFINITY, costs.false_negative * self.positives);
        let choices = self.sweep().map(|(bin, counts)| (bin.score, costs.of(counts)));
        let best = choices.fold(flag_nothing, |best, next| if next.1 < best.1 { next } else { best });
        (!self.bins.is_empty()).then_some(best)
    }
}
