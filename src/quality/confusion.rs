//! Figures from a confusion matrix.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ratio;

/// One class against the rest. Floats, since estimates hold fractions; whole counts stay exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClassCounts {
    pub hits: f64,
    pub false_alarms: f64,
    pub misses: f64,
}

impl std::iter::Sum for ClassCounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            hits: sum.hits + next.hits,
            false_alarms: sum.false_alarms + next.false_alarms,
            misses: sum.misses + next.misses,
        })
    }
}

/// Where a pair falls, for one class against the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quadrant {
    Hit,
    FalseAlarm,
    Miss,
    TrueNegative,
}

impl Quadrant {
    pub const ALL: [Self; 4] = [Self::Hit, Self::FalseAlarm, Self::Miss, Self::TrueNegative];

    /// Without a `positive` class, for the pair's own actual class.
    #[inline(always)]
    pub fn of(actual: usize, predicted: usize, positive: Option<usize>) -> Self {
        let class = positive.unwrap_or(actual);
        Self::ALL[usize::from(actual != class) + 2 * usize::from(predicted != class)]
    }
}

impl ClassCounts {
    pub fn get(self, quadrant: Quadrant) -> f64 {
        [self.hits, self.false_alarms, self.misses, 0.0][quadrant as usize]
    }

    pub fn add(&mut self, quadrant: Quadrant, count: f64) {
        *[&mut self.hits, &mut self.false_alarms, &mut self.misses, &mut 0.0][quadrant as usize] += count;
    }

    /// With a weight for the pairs that predict the class, and one for the others.
    pub fn weighted(self, [flagged, passed]: [f64; 2]) -> Self {
        Self { hits: self.hits * flagged, false_alarms: self.false_alarms * flagged, misses: self.misses * passed }
    }

    pub fn actual(self) -> f64 {
        self.hits + self.misses
    }

    pub fn predicted(self) -> f64 {
        self.hits + self.false_alarms
    }

    pub fn precision(self) -> Option<f64> {
        ratio(self.hits, self.predicted())
    }

    pub fn recall(self) -> Option<f64> {
        ratio(self.hits, self.actual())
    }

    pub fn f1(self) -> Option<f64> {
        ratio(2.0 * self.hits, self.actual() + self.predicted())
    }
}

/// How the scores of the classes become one number.
#[derive(Clone, Copy)]
pub enum Average {
    Only(usize),
    Macro,
    Weighted,
}

/// A sparse confusion matrix. Large ones keep only their margins, which give every score.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Confusion {
    classes: BTreeMap<usize, ClassCounts>,
    cells: BTreeMap<(usize, usize), f64>,
    /// Of a multilabel task, whose classes each count on their own: the pairs with a wrong label, and the others.
    pub sets: [f64; 2],
}

impl Confusion {
    pub fn add(&mut self, actual: usize, predicted: usize, pairs: f64) {
        *self.cells.entry((actual, predicted)).or_default() += pairs;
        if actual == predicted {
            self.class_mut(actual).hits += pairs;
        } else {
            self.class_mut(actual).misses += pairs;
            self.class_mut(predicted).false_alarms += pairs;
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        for (&cell, pairs) in &other.cells {
            *self.cells.entry(cell).or_default() += pairs;
        }
        self.sets = [0, 1].map(|right| self.sets[right] + other.sets[right]);
        for (class, counts) in other.classes() {
            *self.class_mut(class) = [self.class(class), counts].into_iter().sum();
        }
    }

    /// With each pair multiplied by the `weight` of its predicted class, and nothing below zero.
    pub fn reweighted(&self, weight: impl Fn(usize) -> f64) -> Self {
        let scaled = |count: f64, predicted| count.max(0.0) * weight(predicted);
        let mut misses: BTreeMap<usize, [f64; 2]> = BTreeMap::new();
        for ((actual, predicted), pairs) in self.mistakes() {
            let [before, after] = misses.entry(actual).or_default();
            (*before, *after) = (*before + pairs, *after + scaled(pairs, predicted));
        }
        let classes = self.classes().map(|(class, counts)| {
            let [in_cells, weighted] = misses.get(&class).copied().unwrap_or_default();
            // Misses that are in no cell have no predicted class, and stay as they are. The rest is rounding.
            let elsewhere = Some(counts.misses - in_cells).filter(|&rest| rest > 1e-9 * in_cells.abs()).unwrap_or(0.0);
            let [hits, false_alarms] = [counts.hits, counts.false_alarms].map(|count| scaled(count, class));
            (class, ClassCounts { hits, false_alarms, misses: weighted + elsewhere })
        });
        let cells = self.cells.iter().map(|(&cell, &pairs)| (cell, scaled(pairs, cell.1)));
        Self { classes: classes.collect(), cells: cells.collect(), sets: self.sets }
    }

    /// The classes that were predicted or occurred.
    pub fn classes(&self) -> impl Iterator<Item = (usize, ClassCounts)> {
        self.classes.iter().map(|(&class, &counts)| (class, counts))
    }

    /// Whether every pair is in a cell, and none in the margins alone.
    pub fn has_cells(&self) -> bool {
        self.cells.values().sum::<f64>() == self.pairs()
    }

    pub fn class_mut(&mut self, class: usize) -> &mut ClassCounts {
        self.classes.entry(class).or_default()
    }

    pub fn class(&self, class: usize) -> ClassCounts {
        self.classes.get(&class).copied().unwrap_or_default()
    }

    /// The counts of the positive class, or without one those of all classes together.
    pub fn overall(&self, positive: Option<usize>) -> ClassCounts {
        positive.map_or_else(|| self.classes.values().copied().sum(), |class| self.class(class))
    }

    pub fn cell(&self, actual: usize, predicted: usize) -> f64 {
        self.cells.get(&(actual, predicted)).copied().unwrap_or_default()
    }

    pub fn pairs(&self) -> f64 {
        if self.sets == [0.0; 2] { self.sum(ClassCounts::actual) } else { self.sets[0] + self.sets[1] }
    }

    /// The cells off the diagonal.
    pub fn mistakes(&self) -> impl Iterator<Item = ((usize, usize), f64)> {
        self.cells.iter().filter(|((actual, predicted), _)| actual != predicted).map(|(&cell, &pairs)| (cell, pairs))
    }

    pub fn accuracy(&self) -> Option<f64> {
        ratio(if self.sets == [0.0; 2] { self.sum(|class| class.hits) } else { self.sets[1] }, self.pairs())
    }

    /// As in scikit-learn, averages run over the classes held, with an undefined term as 0.
    pub fn average(&self, over: Average, score: fn(ClassCounts) -> Option<f64>) -> Option<f64> {
        let weight = match over {
            Average::Only(class) => return score(self.class(class)),
            Average::Macro => |class: ClassCounts| f64::from(class.actual() + class.predicted() > 0.0),
            Average::Weighted => ClassCounts::actual,
        };
        ratio(self.sum(|class| weight(class) * score(class).unwrap_or(0.0)), self.sum(weight))
    }

    /// The mean recall of the classes that occurred, if at least `min_classes` did.
    pub fn balanced_accuracy(&self, min_classes: usize) -> Option<f64> {
        let occurred = self.sum(|class| f64::from(class.actual() > 0.0));
        ratio(self.sum(|class| class.recall().unwrap_or(0.0)), occurred).filter(|_| occurred >= min_classes as f64)
    }

    /// Matthews' correlation, in integers because the products cancel.
    pub fn mcc(&self) -> Option<f64> {
        // A power of two keeps whole counts exact, and gives weighted ones some 60 bits.
        let scale = (60.0 - self.pairs().max(f64::MIN_POSITIVE).log2().ceil()).min(200.0).exp2();
        let fixed = |of: fn(ClassCounts) -> f64| self.classes.values().map(move |&class| (of(class) * scale) as i128);
        let dot = |left, right| fixed(left).zip(fixed(right)).map(|(left, right)| left * right).sum::<i128>();
        let total = |of| fixed(of).sum::<i128>();
        let (actual, predicted) = (ClassCounts::actual, ClassCounts::predicted);
        let covariance = total(|class| class.hits) * total(actual) - dot(actual, predicted);
        let variance = |of| (total(of).pow(2) - dot(of, of)) as f64;
        ratio(covariance as f64, (variance(actual) * variance(predicted)).sqrt())
    }

    fn sum(&self, term: impl Fn(ClassCounts) -> f64) -> f64 {
        self.classes.values().fold(0.0, |sum, &class| sum + term(class))
    }
}
