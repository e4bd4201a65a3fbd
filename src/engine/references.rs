//! How many rows of the join refer to each version and class, whose numbers must not be reused meanwhile.

use serde::{Deserialize, Serialize};

use super::change::{Change, Fact};
use super::row::{RETRACTION, Row};

/// Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct References {
    versions: Vec<i64>,
    classes: Vec<i64>,
}

#[inline(always)]
fn add(counts: &mut Vec<i64>, number: u16, delta: i64) {
    if usize::from(number) >= counts.len() {
        counts.resize(usize::from(number) + 1, 0);
    }
    counts[usize::from(number)] += delta;
}

impl References {
    #[inline(always)]
    pub fn count_prediction(&mut self, row: &Row, delta: i64) {
        if row.has_prediction() {
            add(&mut self.versions, row.version, delta);
            add(&mut self.classes, row.predicted, delta);
        }
    }

    #[inline(always)]
    pub fn count_outcome(&mut self, row: &Row, delta: i64) {
        if let Some(outcome) = row.outcome().filter(|outcome| outcome.class != RETRACTION) {
            add(&mut self.classes, outcome.class, delta);
        }
    }

    #[inline(always)]
    pub fn count(&mut self, row: &Row, delta: i64) {
        self.count_prediction(row, delta);
        self.count_outcome(row, delta);
    }

    pub fn count_change(&mut self, change: &Change) {
        add(&mut self.versions, change.version, 1);
        add(&mut self.classes, change.predicted, 1);
        change.fact.class().into_iter().for_each(|class| add(&mut self.classes, class, 1));
        if let Fact::Shared(actual) = change.fact {
            add(&mut self.versions, change.rival.version, 1);
            [actual, change.rival.predicted].into_iter().for_each(|class| add(&mut self.classes, class, 1));
        }
    }

    pub fn has_version(&self, number: u16) -> bool {
        self.versions.get(usize::from(number)).is_some_and(|&rows| rows > 0)
    }

    pub fn has_class(&self, number: u16) -> bool {
        self.classes.get(usize::from(number)).is_some_and(|&rows| rows > 0)
    }
}
