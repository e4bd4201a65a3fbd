//! Weights the labels of a task with `sampled_outcomes`, whatever the pace at which each class is reviewed.
//!
//! Predictions and labels are gathered until every class has enough of both. The labels of such a batch
//! then stand for its predictions, and go to the tests together, as if they had been prompt.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Counts, DAY, HOUR};
use crate::engine::{Count, Measure, Minute, Name, Slice, Subject};

const MIN_LABELS: f64 = 20.0;
/// In a multiclass task, a class with a smaller share of the predictions holds up no batch.
const MIN_SHARE: f64 = 0.05;
/// Past this many entries, the predictions that wait for labels are lumped by the day.
const MAX_UNREAD: usize = 20_000;

/// Hits and misses, and by how much their weights and squared weights exceed them.
type Sums = [[f64; 2]; 3];

/// What has been gathered of one predicted class.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Stratum {
    predictions: f64,
    labels: f64,
    trials: BTreeMap<(Measure, Slice), Sums>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sampler {
    /// The predictions of the minutes whose labels have not been read yet.
    unread: BTreeMap<(Minute, Name), f64>,
    strata: BTreeMap<Name, Stratum>,
    began: Option<Minute>,
    /// The predictions and the labels of the commonest class, fading from batch to batch.
    usual: [f64; 2],
}

impl Sampler {
    pub(super) fn add_predictions(&mut self, counts: Counts) {
        let at = if self.unread.len() < MAX_UNREAD { counts.minute } else { counts.minute / DAY * DAY };
        for (subject, counts) in counts.by_subject() {
            if let Subject::Predictions(class) = subject {
                *self.unread.entry((at, class.clone())).or_default() += super::Trials::of(counts).hits;
            }
        }
    }

    /// Returns the subjects and the counts of a batch that these labels complete.
    pub(super) fn add_labels(&mut self, counts: Counts, is_binary: bool) -> Option<(Vec<Subject>, Vec<Count>)> {
        let minute = counts.minute;
        while let Some(made) = self.unread.first_entry().filter(|made| made.key().0 <= minute) {
            let ((_, class), predictions) = made.remove_entry();
            self.strata.entry(class).or_default().predictions += predictions;
        }
        for (subject, counts) in counts.by_subject() {
            if let Subject::Sampled(class, subject) = subject {
                self.strata.entry(class.clone()).or_default().add(subject, counts);
            }
        }
        let is_overdue = *self.began.get_or_insert(minute) + DAY <= minute;
        let all: f64 = self.strata.values().map(|stratum| stratum.predictions).sum();
        let commonest = self.strata.values().max_by(|one, other| one.predictions.total_cmp(&other.predictions))?;
        let mut notable = self.strata.values().filter(|stratum| is_binary || stratum.predictions >= MIN_SHARE * all);
        let is_ready = commonest.labels.min(commonest.predictions) >= MIN_LABELS
            && notable.all(|stratum| stratum.is_ready(is_overdue));
        let commonest = [commonest.predictions, commonest.labels];
        is_ready.then(|| self.take_batch(minute, commonest))
    }

    fn take_batch(&mut self, minute: Minute, commonest: [f64; 2]) -> (Vec<Subject>, Vec<Count>) {
        self.began = None;
        self.usual = [0, 1].map(|sum| self.usual[sum] * 0.95 + commonest[sum]);
        // A load of labels spans several batches, and the first would get all the predictions. Scaling a
        // whole batch leaves its odds as they are, and lets every label count about as much.
        let (weight, usual) = (commonest[0] / commonest[1], self.usual[0] / self.usual[1]);
        let scale = weight.clamp(usual / 2.0, usual * 2.0) / weight;
        let mut batch = BTreeMap::<(Measure, Slice), Sums>::new();
        for (_, stratum) in self.strata.extract_if(.., |_, stratum| stratum.labels > 0.0) {
            for (key, [cases, weights, squares]) in stratum.trials {
                // The trials of a precision all have one predicted class, so they need no weight.
                let weight = if key.0 == Measure::Recall { scale * stratum.predictions / stratum.labels } else { 1.0 };
                let sums = batch.entry(key).or_default();
                for side in 0..2 {
                    sums[0][side] += cases[side];
                    sums[1][side] += weight * (cases[side] + weights[side]) - cases[side];
                    sums[2][side] += weight * weight * (cases[side] + squares[side]) - cases[side];
                }
            }
        }
        let count = |([cases, weights, squares], subject): (&Sums, u32)| Count {
            minute,
            version: 0,
            subject,
            cohort: minute / HOUR,
            delay: 0,
            amounts: cases.map(|cases| cases as i32),
            excess: [weights, squares].map(|sums| sums.map(|sum| sum as f32)),
        };
        let counts = batch.values().zip(0..).map(count).collect();
        (batch.into_keys().map(|(measure, slice)| Subject::Trials(measure, slice)).collect(), counts)
    }
}

impl Stratum {
    fn add(&mut self, subject: &Subject, counts: &[Count]) {
        let Subject::Trials(measure, slice) = subject else {
            return self.labels += super::Trials::of(counts).hits;
        };
        let sums = self.trials.entry((*measure, slice.clone())).or_default();
        for Count { amounts, excess, .. } in counts {
            let terms = [amounts.map(f64::from), excess[0].map(f64::from), excess[1].map(f64::from)];
            sums.iter_mut().flatten().zip(terms.into_iter().flatten()).for_each(|(sum, term)| *sum += term);
        }
    }

    /// Labels that come after their batch has been taken wait for predictions to stand for, but not for ever.
    fn is_ready(&self, is_overdue: bool) -> bool {
        let has_labels = self.labels >= MIN_LABELS.min(self.predictions / 2.0) || (is_overdue && self.labels > 0.0);
        has_labels && (is_overdue || self.predictions + 2.0 >= self.labels / 2.0)
    }
}
