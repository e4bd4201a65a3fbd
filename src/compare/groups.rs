//! Which classes a metric runs over, and what a group of pairs adds to it.

use super::{Criterion, Side};
use crate::engine::Report;
use crate::quality::{ClassCounts, Contrast, Costs, Group, Moments, Price, Quadrant, Term};

/// A class with fewer cases would give a macro average an error that its counts do not show.
const MIN_CLASS_CASES: f64 = 10.0;
const MIN_COVERED_SHARE: f64 = 0.9;

/// A side, a class and a quadrant that some pairs count in.
pub type Place = (usize, usize, Quadrant);

/// Some pairs, by their weights and by their weighted amounts.
#[derive(Clone, Copy, Default)]
pub struct Pairs {
    pub weights: Moments,
    pub amounts: Moments,
}

pub struct Layout {
    pub metric: Criterion,
    /// Positions in `Report::classes`, rising.
    pub classes: Vec<usize>,
    /// Whether those classes have nearly all of the baseline's pairs.
    pub covers_most_pairs: bool,
    positive: Option<usize>,
    costs: Option<Costs>,
}

impl Pairs {
    pub fn map(self, change: impl Fn(Moments) -> Moments) -> Self {
        Self { weights: change(self.weights), amounts: change(self.amounts) }
    }
}

impl Layout {
    /// `None` if no class has enough cases on both sides.
    pub fn new(report: &Report, sides: &[Side; 2], metric: Criterion) -> Option<Self> {
        let margin = if metric == Criterion::Precision { ClassCounts::predicted } else { ClassCounts::actual };
        let pairs = |side: &Side, class| side.weights(|counts| margin(counts.confusion.class(class)));
        let one_class = report.positive().or(report.class(&report.rules.only_outcome));
        let classes: Vec<usize> = match one_class {
            Some(_) if metric == Criterion::BalancedAccuracy => vec![0, 1],
            Some(class) => vec![class],
            None => (0..report.classes.len())
                .filter(|&class| sides.iter().all(|side| pairs(side, class).cases() >= MIN_CLASS_CASES))
                .collect(),
        };
        let covered: f64 = classes.iter().map(|&class| pairs(&sides[0], class).sum).sum();
        let covers_most_pairs = one_class.is_some() || covered >= MIN_COVERED_SHARE * sides[0].pairs().sum;
        let costs = report.rules.costs.filter(|_| metric == Criterion::Cost);
        (!classes.is_empty()).then_some(Self { metric, classes, covers_most_pairs, positive: report.positive(), costs })
    }

    pub fn uses(&self, quadrant: Quadrant) -> bool {
        match quadrant {
            Quadrant::Hit => self.metric != Criterion::Cost,
            Quadrant::FalseAlarm => !matches!(self.metric, Criterion::Recall | Criterion::BalancedAccuracy),
            Quadrant::Miss => self.metric != Criterion::Precision,
            Quadrant::TrueNegative => false,
        }
    }

    /// A group of `pairs`, which would be `like` those if there were none. Costs are divided by `total` weight.
    pub fn group(&self, places: &[Place], pairs: Pairs, like: Pairs, total: f64) -> Option<Group> {
        let counted = places.iter().filter(|&&(_, _, quadrant)| self.uses(quadrant));
        let counted: Vec<_> = counted
            .filter_map(|&(side, class, quadrant)| Some((side, self.classes.binary_search(&class).ok()?, quadrant)))
            .collect();
        // Both sides of a group have the same actual class, so its mistakes are of one kind.
        let price = self.costs.zip(counted.first()).map(|(costs, &(.., quadrant))| {
            if quadrant == Quadrant::Miss { costs.false_negative } else { costs.false_positive }
        });
        let unit = pairs.weights.unit().or(like.weights.unit()).unwrap_or(1.0);
        let (sum, unit) = match price {
            None => (pairs.weights.sum, unit),
            Some(Price::Fixed(price)) => (price * pairs.weights.sum / total, price * unit / total),
            // A few amounts say little about how large the next may be.
            Some(Price::Amount) => (
                pairs.amounts.sum / total,
                [pairs, like].map(|of| of.amounts.unit().unwrap_or(0.0) / total).into_iter().fold(0.0, f64::max),
            ),
        };
        let terms: Vec<_> =
            counted.into_iter().map(|(side, class, quadrant)| Term { side, class, quadrant, each: unit }).collect();
        (unit > 0.0 && !terms.is_empty()).then(|| Group { cases: sum / unit, terms })
    }

    /// The evidence of the side that has less. True negatives are so many that they are none.
    pub fn cases(&self, groups: &[Group]) -> f64 {
        let is_evidence = |term: &Term| self.positive.is_none_or(|positive| self.classes[term.class] == positive);
        let of_side = |side| {
            let own =
                groups.iter().filter(|group| group.terms.iter().any(|term| term.side == side && is_evidence(term)));
            own.fold(0.0, |sum, group| sum + group.cases)
        };
        // Costs count only mistakes, and a side that has none is no less known for it.
        if self.metric == Criterion::Cost { of_side(0).midpoint(of_side(1)) } else { of_side(0).min(of_side(1)) }
    }

    pub fn contrast(&self, groups: Vec<Group>) -> Contrast {
        let score = match self.metric {
            Criterion::Recall | Criterion::BalancedAccuracy => ClassCounts::recall,
            Criterion::Precision => ClassCounts::precision,
            Criterion::F1 => ClassCounts::f1,
            Criterion::Cost => |costs: ClassCounts| Some(costs.false_alarms + costs.misses),
        };
        Contrast { groups, classes: self.classes.len(), score, is_relative: self.metric == Criterion::Cost }
    }

    /// Pairs like those of a side that would fall into this quadrant of a class. What a pair weighs
    /// goes by what was predicted, and its amount by what it is.
    pub fn like(&self, side: &Side, class: usize, quadrant: Quadrant) -> Pairs {
        let of = |is_class: bool, margin: fn(ClassCounts) -> f64| {
            move |counts: &crate::engine::Counts| {
                let own = margin(counts.confusion.class(class));
                if is_class { own } else { counts.confusion.pairs() - own }
            }
        };
        Pairs {
            weights: side.weights(of(matches!(quadrant, Quadrant::Hit | Quadrant::FalseAlarm), ClassCounts::predicted)),
            amounts: side.amounts(of(matches!(quadrant, Quadrant::Hit | Quadrant::Miss), ClassCounts::actual)),
        }
    }
}
