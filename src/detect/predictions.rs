//! The tests of one version that need no late label.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::integrity::Fairness;
use super::one_class::OneClass;
use super::spans::{SpanWatch, Strictness};
use super::{Counts, Finding, MONTH, Trials};
use crate::engine::{Minute, NO_LABEL, Name, Slice, Subject};

/// Populations move more than models do, so a share's odds must shift by a third.
const MIN_SHIFT: f64 = 0.3;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PredictionWatch {
    /// Each class's share, and when it was last predicted. One share's rise is another's fall.
    shares: BTreeMap<Name, (SpanWatch, Minute)>,
    /// Confirmed hits as a share of the predictions.
    confirmed: SpanWatch,
    pub one_class: OneClass,
    pub fairness: Fairness,
}

impl PredictionWatch {
    pub fn inherited(&self, now: Minute) -> Self {
        let shares = self.shares.iter().map(|(class, (share, at))| (class.clone(), (share.inherited(now), *at)));
        Self {
            shares: shares.collect(),
            confirmed: self.confirmed.inherited(now),
            one_class: self.one_class.inherited(),
            fairness: Fairness::default(),
        }
    }

    /// Returns the number of predictions.
    pub(super) fn add(&mut self, counts: Counts) -> f64 {
        let (minute, mut classes, mut events) = (counts.minute, Vec::new(), Trials::default());
        for (subject, counts) in counts.by_subject() {
            let predictions = Trials::of(counts).hits;
            if let Subject::Predictions(class) = subject {
                classes.push((class, predictions));
                events.hits += predictions;
            } else {
                events.misses += predictions;
            }
        }
        // A multilabel prediction counts once under this name, and once more for each of its labels.
        let sets = classes.extract_if(.., |(class, _)| ***class == *NO_LABEL).next();
        events.hits = sets.map_or(events.hits, |(_, sets)| sets);
        self.fairness.add(events);
        if !self.fairness.is_fair() || (classes.is_empty() && sets.is_none()) {
            return events.hits;
        }
        if sets.is_none() {
            self.one_class.add_predictions(minute, &classes);
        }
        classes.iter().for_each(|&(class, _)| self.shares.entry(class.clone()).or_default().1 = minute);
        self.shares.retain(|_, (share, predicted_at)| *predicted_at + MONTH > minute || share.incident().is_some());
        let strictness =
            Strictness { margin: 2.0 * (self.shares.len() as f64).ln(), min_shift: MIN_SHIFT, shortest: 0 };
        let mut classes = classes.into_iter().peekable();
        for (class, (share, _)) in &mut self.shares {
            let hits = classes.next_if(|&(predicted, _)| predicted == class).map_or(0.0, |(_, hits)| hits);
            share.add(minute, Trials { hits, misses: events.hits - hits }, strictness);
        }
        events.hits
    }

    /// Takes a minute's confirmed hits, with the predictions made since the last.
    pub fn confirm(&mut self, minute: Minute, hits: f64, predictions: f64, shortest: Minute) {
        let strictness = Strictness { margin: 2.0, min_shift: MIN_SHIFT, shortest };
        self.confirmed.add(minute, Trials { hits, misses: predictions - hits }, strictness);
    }

    pub fn has_shifted(&self) -> bool {
        self.confirmed.incident().is_some() || self.shares.values().any(|(share, _)| share.incident().is_some())
    }

    pub fn shifts(&self) -> Vec<Finding> {
        let shares = self.shares.iter().map(|(class, (share, _))| (Slice::Class(class.clone()), share));
        let all = shares.chain([(Slice::Whole, &self.confirmed)]);
        all.filter_map(|(slice, share)| Some(share.incident()?.finding(&slice, Trials::ONES))).collect()
    }
}
