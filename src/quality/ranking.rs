//! Figures from the order of scores.

use super::{ClassCounts, ratio};

/// The cases whose scores lie from `score` up to the next bin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScoreBin {
    pub score: f64,
    pub negatives: f64,
    pub positives: f64,
}

/// What one mistake costs, in any unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Price {
    Fixed(f64),
    /// The prediction's own amount.
    Amount,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Costs {
    pub false_positive: Price,
    pub false_negative: Price,
}

impl Price {
    /// Of mistakes with this count and this total amount.
    pub fn of(self, count: f64, amount: f64) -> f64 {
        if let Self::Fixed(price) = self { price * count } else { amount }
    }
}

impl Costs {
    pub fn need_amounts(self) -> bool {
        self.false_positive == Price::Amount || self.false_negative == Price::Amount
    }

    pub fn of(self, counts: ClassCounts, amounts: ClassCounts) -> f64 {
        self.false_positive.of(counts.false_alarms, amounts.false_alarms)
            + self.false_negative.of(counts.misses, amounts.misses)
    }

    /// Each bin with what flagging its negatives would cost, and passing its positives.
    pub fn ranking(self, counts: &Ranking, amounts: &Ranking) -> Ranking {
        let factors = |count, amount| [self.false_positive, self.false_negative].map(|price| price.of(count, amount));
        Ranking::sum([(counts, factors(1.0, 0.0)), (amounts, factors(0.0, 1.0))])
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
            held += usize::from(bin.positives.abs() + bin.negatives.abs() > 0.0);
            (positives, negatives) = (positives + bin.positives, negatives + bin.negatives);
        }
        bins.truncate(held);
        Self { bins, positives, negatives }
    }

    /// Adds up rankings, each with a factor for its negatives and one for its positives.
    pub fn sum<'a>(terms: impl IntoIterator<Item = (&'a Self, [f64; 2])>) -> Self {
        let scaled = |(ranking, [negative, positive]): (&'a Self, [f64; 2])| {
            ranking.bins.iter().map(move |bin| ScoreBin {
                negatives: bin.negatives * negative,
                positives: bin.positives * positive,
                ..*bin
            })
        };
        let mut bins: Vec<_> = terms.into_iter().flat_map(scaled).collect();
        bins.sort_by(|one, other| one.score.total_cmp(&other.score));
        let merged = Self { bins, ..Self::default() }.coarsened(|score| score).bins.into_iter();
        Self::new(
            merged
                .map(|bin| ScoreBin { negatives: bin.negatives.max(0.0), positives: bin.positives.max(0.0), ..bin })
                .collect(),
        )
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
            counts.misses = (counts.misses - bin.positives).max(0.0);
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

    /// For a ranking of costs: the highest threshold with the lowest cost, and that cost. Flagging nothing is infinity.
    pub fn cheapest(&self) -> Option<(f64, f64)> {
        let choices = self.sweep().map(|(bin, costs)| (bin.score, costs.false_alarms + costs.misses));
        let best =
            choices.fold((f64::INFINITY, self.positives), |best, next| if next.1 < best.1 { next } else { best });
        (!self.bins.is_empty()).then_some(best)
    }
}
