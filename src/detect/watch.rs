//! Every test of one measure in one slice of one version.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::canary::Canary;
use super::cohorts::CohortWatch;
use super::floor::Floor;
use super::incident::Incident;
use super::spans::{SpanWatch, Strictness};
use super::units::Units;
use super::{HOUR, Trials, WEEK};
use crate::engine::{Count, Minute};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Watch {
    pub spans: SpanWatch,
    pub cohorts: CohortWatch,
    pub floor: Floor,
    /// All of them count in these units.
    pub units: Units,
    /// Set while a new version is held against the one before it.
    canary: Option<Canary>,
    /// The trials so far of the last hour that had any.
    this_hour: (u32, Trials),
    pub last_trial_at: Minute,
}

impl Watch {
    pub fn new(minute: Minute, parent: Option<&Self>) -> Self {
        match parent.filter(|parent| parent.incident().is_none_or(|incident| incident.began + WEEK >= minute)) {
            Some(parent) => Self {
                spans: parent.spans.inherited(minute),
                cohorts: parent.cohorts.inherited(minute),
                units: parent.units.clone(),
                canary: Some(Canary::default()),
                ..Self::default()
            },
            None => Self { cohorts: CohortWatch::starting_at(minute), ..Self::default() },
        }
    }

    pub fn incident(&self) -> Option<&Incident> {
        self.spans.incident().or(self.cohorts.incident.as_ref())
    }

    /// The floor is not learned, so it stays.
    pub fn start_afresh(&mut self, minute: Minute) {
        *self = Self {
            floor: std::mem::take(&mut self.floor),
            units: std::mem::take(&mut self.units),
            last_trial_at: minute,
            ..Self::new(minute, None)
        };
    }

    pub fn abandon_incidents(&mut self) {
        self.spans.abandon_incident();
        self.cohorts.close_incident();
        self.floor = Floor::default();
    }

    /// Takes out the minutes whose labels were wrong, with any incident that they caused.
    pub fn forget(&mut self, minutes: &Range<Minute>) {
        // The start of an incident is only an estimate.
        let is_caused =
            |incident: &Incident| (minutes.start.saturating_sub(HOUR)..minutes.end).contains(&incident.began);
        if self.spans.incident().is_some_and(is_caused) {
            self.spans.abandon_incident();
        }
        if self.cohorts.has_opened_since(minutes.start) {
            self.cohorts.close_incident();
        }
        if self.floor.incident.as_ref().is_none_or(is_caused) {
            self.floor = Floor::default();
        }
        self.spans.forget(minutes.clone());
    }

    /// The odds of a miss, in its units, at this recall.
    pub fn odds_at(&self, recall: f64) -> f64 {
        let trials = Trials { hits: recall, misses: 1.0 - recall }.per(self.units.get());
        trials.misses / trials.hits
    }

    pub fn add(&mut self, counts: &[Count], strictness: Strictness) {
        if let Some(factors) = self.units.learn(counts) {
            self.spans.rescale(factors);
            self.cohorts.rescale(factors);
            self.floor.rescale(factors);
            self.this_hour.1 = self.this_hour.1.times(factors);
        }
        let (minute, trials) = (counts[0].minute, self.units.effective(counts));
        self.this_hour = (minute / HOUR, self.trials_of(minute / HOUR) + trials);
        self.last_trial_at = minute;
        self.cohorts.add(counts, &self.units);
        self.spans.add(minute, trials, strictness);
    }

    fn trials_of(&self, hour: u32) -> Trials {
        if self.this_hour.0 == hour { self.this_hour.1 } else { Trials::default() }
    }

    /// For a version that began at `began`, while the `other` still runs.
    pub fn hold_against(&mut self, other: &Self, began: Minute, strictness: Strictness) {
        let hour = self.this_hour.0;
        let (trials, dispersion) = (
            [self.this_hour.1, other.trials_of(hour).times(other.units.get()).per(self.units.get())],
            other.spans.dispersion(),
        );
        if self.canary.take_if(|canary| canary.fails(hour, trials, dispersion, strictness)).is_some() {
            self.spans.open(began);
        }
    }
}
