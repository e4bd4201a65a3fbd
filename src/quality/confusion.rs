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

impl ClassCounts {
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
        for (class, counts) in other.classes() {
            *self.class_mut(class) = [self.class(class), counts].into_iter().sum();
        }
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
        self.sum(ClassCounts::actual)
    }

    pub fn accuracy(&self) -> Option<f64> {
        ratio(self.sum(|class| class.hits), self.pairs())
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
        let dot = |left: fn(ClassCounts) -> f64, right: fn(ClassCounts) -> f64| -> i128 {
            self.classes.values().map(|&class| left(class) as i128 * right(class) as i128).sum()
        };
        let (actual, predicted) = (ClassCounts::actual, ClassCounts::predicted);
        let pairs = self.pairs() as i128;
        let covariance = self.sum(|class| class.hits) as i128 * pairs - dot(actual, predicted);
        let variance = |of| (pairs * pairs - dot(of, of)) as f64;
        ratio(covariance as f64, (variance(actual) * variance(predicted)).sqrt())
    }

    fn sum(&self, term: impl Fn(ClassCounts) -> f64) -> f64 {
        self.classes.values().fold(0.0, |sum, &class| sum + term(class))
    }
}
