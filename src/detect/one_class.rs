//! Sees a version that gives every case the same class.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Finding, Trials, WEEK};
use crate::engine::{Minute, Name, Slice};

/// How many predictions of other classes must have been due.
const MIN_EXPECTED: f64 = 40.0;
const MIN_MINUTES: Minute = 5;
/// Other classes are back once they have this part of their usual share.
const RECOVERED_SHARE: f64 = 0.1;

/// Minutes in a row with one class.
#[derive(Clone, Serialize, Deserialize)]
struct Run {
    class: Name,
    began: Minute,
    predictions: f64,
    /// The share that other classes had before, and that which their labels have had since.
    usual_others: f64,
    mistakes: f64,
    is_open: bool,
    /// While it is open, a CUSUM of the other classes' predictions.
    recovery: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OneClass {
    /// The predictions of each class, fading over a week.
    usual: BTreeMap<Name, f64>,
    faded_at: Minute,
    run: Option<Run>,
}

impl OneClass {
    pub fn inherited(&self) -> Self {
        Self { run: None, ..self.clone() }
    }

    pub fn add_predictions(&mut self, minute: Minute, classes: &[(&Name, f64)]) {
        let all: f64 = classes.iter().map(|(_, predictions)| predictions).sum();
        if let Some(run) = self.run.as_mut().filter(|run| run.is_open) {
            let others =
                classes.iter().filter(|(class, _)| **class != run.class).map(|(_, others)| others).sum::<f64>();
            run.recovery = (run.recovery + others - all * run.expected_share() * RECOVERED_SHARE).max(0.0);
            run.predictions += all;
            self.run.take_if(|run| run.recovery > 3.0);
            return;
        }
        self.run.take_if(|run| !matches!(classes, [(class, _)] if **class == run.class));
        if let [(class, _)] = classes {
            let run = self.run.get_or_insert_with(|| {
                let usual = self.usual.values().sum::<f64>();
                let usual_others = (usual - self.usual.get(*class).unwrap_or(&0.0)) / usual.max(1.0);
                let class = Name::clone(class);
                Run {
                    class,
                    began: minute,
                    predictions: 0.0,
                    usual_others,
                    mistakes: 0.0,
                    is_open: false,
                    recovery: 0.0,
                }
            });
            run.predictions += all;
            run.is_open =
                run.predictions * run.expected_share() > MIN_EXPECTED && minute + 1 >= run.began + MIN_MINUTES;
        }
        if minute >= self.faded_at + WEEK / 7 {
            self.usual.retain(|_, predictions| {
                *predictions *= 6.0 / 7.0;
                *predictions > 0.01
            });
            self.faded_at = minute;
        }
        classes.iter().for_each(|&(class, predictions)| *self.usual.entry(class.clone()).or_default() += predictions);
    }

    /// A version that has never predicted anything else shows by its mistakes that it should have.
    pub fn add_labels(&mut self, trials: Trials) {
        if let Some(run) = self.run.as_mut().filter(|run| run.usual_others == 0.0) {
            run.mistakes += trials.misses;
        }
    }

    pub fn finding(&self) -> Option<Finding> {
        self.run.as_ref().filter(|run| run.is_open).map(|run| Finding {
            slice: Slice::Class(run.class.clone()),
            began: run.began * 60,
            now: 0.0,
            baseline: run.expected_share(),
            cases: run.predictions,
        })
    }

    pub fn is_open(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.is_open)
    }
}

impl Run {
    fn expected_share(&self) -> f64 {
        self.usual_others.max(self.mistakes / self.predictions.max(1.0)).min(1.0)
    }
}
