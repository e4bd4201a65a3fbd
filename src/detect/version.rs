//! The watches of one model version, and its alerts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cohorts::{OLDEST, STEP};
use super::delays::Timing;
use super::predictions::PredictionWatch;
use super::sampler::Sampler;
use super::spans::{History, Strictness};
use super::watch::Watch;
use super::{Alert, Counts, DAY, Finding, MONTH, Trials, WEEK};
use crate::engine::{Count, Measure, Minute, Name, Rules, Slice, Subject};

/// The odds of a miss must rise by 16%: from a recall of 0.80 to 0.775, or from 0.999 to 0.99884.
const MIN_SHIFT: f64 = 0.15;
const LISTED_SLICES: usize = 3;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Running,
    /// It has had no event for long, while other models have. Any event wakes it.
    Dormant,
    /// Another version runs in its place, so its labels open no alert.
    Replaced,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Version {
    pub began: Minute,
    pub last_predicted_at: Minute,
    pub last_labelled_at: Minute,
    pub longest_pause: Minute,
    pub stage: Stage,
    /// For its first week, the version whose history it starts from.
    pub parent: Option<Name>,
    pub predictions: PredictionWatch,
    /// The predictions of the minutes whose labels have not been read yet.
    pub unlabelled: BTreeMap<Minute, f64>,
    pub sampler: Sampler,
    /// The weighted hits and misses of its predictions, by the day on which they were made.
    pub days: BTreeMap<u32, Trials>,
    /// The same by the time of their labels, with no incident cut out.
    pub labelled: History,
    /// By `Measure`.
    watches: [BTreeMap<Slice, Watch>; 2],
    /// By `Alert`, as last announced.
    open: [bool; Alert::ALL.len()],
    pub last_closed_at: Minute,
    /// Whether an alert may have opened or closed since then.
    pub is_stirred: bool,
}

/// What a minute's trials are tested under.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub rules: &'a Rules,
    pub timing: Timing,
    pub parent: Option<&'a Version>,
    /// How many versions the model has had lately. They share one allowance of false alarms.
    pub versions: usize,
}

/// Classes and segment values together get a fraction of the whole's false alarms.
fn strictness(slice: &Slice, slices: usize, shortest: Minute) -> Strictness {
    let margin = if *slice == Slice::Whole { 0.0 } else { 3.0 + 2.0 * (slices as f64).ln() };
    Strictness { margin, min_shift: MIN_SHIFT, shortest }
}

fn floor_of(rules: &Rules, measure: Measure, slice: &Slice) -> Option<f64> {
    rules.min_recall.filter(|_| measure == Measure::Recall && !matches!(slice, Slice::Segment(..)))
}

impl Version {
    pub fn new(minute: Minute, parent: Option<(&Name, &Self)>) -> Self {
        Self {
            began: minute,
            last_predicted_at: minute,
            predictions: parent.map(|(_, parent)| parent.predictions.inherited(minute)).unwrap_or_default(),
            parent: parent.map(|(name, _)| name.clone()),
            ..Self::default()
        }
    }

    pub fn last_active_at(&self) -> Minute {
        self.last_predicted_at.max(self.last_labelled_at)
    }

    pub fn whole(&self, measure: Measure) -> Option<&Watch> {
        self.watches[measure as usize].get(&Slice::Whole)
    }

    pub fn start_afresh(&mut self, minute: Minute) {
        self.watches.iter_mut().flat_map(BTreeMap::values_mut).for_each(|watch| watch.start_afresh(minute));
        (self.predictions, self.parent, self.is_stirred) = (PredictionWatch::default(), None, true);
    }

    pub fn drop_floors(&mut self) {
        if self.open[Alert::RecallBelowFloor as usize] {
            self.watches.iter_mut().flat_map(BTreeMap::values_mut).for_each(|watch| watch.floor = Default::default());
            self.is_stirred = true;
        }
    }

    /// Ends its incidents. Its history stays, in case it is rolled back to.
    pub fn stop(&mut self, minute: Minute, stage: Stage) {
        self.watches.iter_mut().flat_map(BTreeMap::values_mut).for_each(Watch::abandon_incidents);
        (self.predictions, self.stage, self.is_stirred) = (self.predictions.inherited(minute), stage, true);
    }

    pub fn drop_history(&mut self) {
        (self.watches, self.predictions) = Default::default();
    }

    pub fn add_trials(&mut self, measure: Measure, slice: &Slice, counts: &[Count], setting: Setting) {
        let (minute, Setting { rules, timing, .. }) = (counts[0].minute, setting);
        let watches = &mut self.watches[measure as usize];
        let parent_watch = || setting.parent?.watches[measure as usize].get(slice);
        let strictness = strictness(slice, watches.len(), timing.shortest_span());
        let watch = match watches.get_mut(slice) {
            Some(watch) => watch,
            None if self.stage == Stage::Replaced => return,
            None => watches.entry(slice.clone()).or_insert_with(|| Watch::new(minute, parent_watch())),
        };
        if self.stage == Stage::Replaced {
            return watch.cohorts.add(counts, &watch.units);
        }
        let state = |watch: &Watch| (watch.spans.incident().map(|open| open.began), watch.floor.incident.is_some());
        let before = state(watch);
        watch.add(counts, strictness);
        let runs_beside = setting.parent.is_some_and(|parent| parent.last_predicted_at + 2 >= minute);
        if let Some(other) = parent_watch().filter(|_| runs_beside && strictness.shortest < 30) {
            let margin = strictness.margin + 2.0 * (setting.versions as f64 / 4.0).ln().max(0.0);
            watch.hold_against(other, self.began, Strictness { margin, ..strictness });
        }
        if let Some(floor) = floor_of(rules, measure, slice).filter(|_| !timing.is_uneven()) {
            watch.floor.add(
                minute,
                watch.units.effective(counts),
                watch.odds_at(floor),
                watch.spans.dispersion(),
                strictness.margin,
            );
        }
        let after = state(watch);
        self.is_stirred |= after != before;
        // A small slice would otherwise find the fault in its long spans, after it is over.
        if let (Slice::Whole, Some(began), None) = (slice, before.0, after.0) {
            watches.values_mut().skip(1).for_each(|watch| watch.spans.forget(began..minute + 1));
        }
    }

    /// Takes the labels that a change of `ignore` has taken back or restored. Cohorts can be corrected
    /// by them. The spans have the wrong labels by their minutes, so those minutes are cut out.
    pub(super) fn repair(&mut self, rules: &Rules, counts: Counts) {
        for span in rules.sources.iter().flat_map(|source| &source.ignore) {
            let minutes = span.start() / 60..span.end() / 60 + 1;
            self.watches.iter_mut().flat_map(BTreeMap::values_mut).for_each(|watch| watch.forget(&minutes));
            self.labelled.cut(minutes);
        }
        for (subject, counts) in counts.by_subject() {
            if let Subject::Trials(measure, slice) = subject {
                self.watches[*measure as usize]
                    .get_mut(slice)
                    .into_iter()
                    .for_each(|watch| watch.cohorts.add(counts, &watch.units));
            }
        }
        self.is_stirred = true;
    }

    /// Ends a step of the cohorts. `timings` are by `Measure`.
    pub fn end_step(&mut self, rules: &Rules, next: u32, timings: [Timing; 2]) {
        let now = next * STEP;
        for (measure, timing) in [Measure::Recall, Measure::Precision].into_iter().zip(timings) {
            let watches = &mut self.watches[measure as usize];
            let newest = watches.values().map(|watch| watch.last_trial_at).max().unwrap_or(0);
            // A slice that no longer occurs cannot recover.
            watches.retain(|_, watch| {
                watch.last_trial_at + if watch.incident().is_some() { WEEK } else { MONTH } > newest
            });
            let slices = watches.len();
            for (slice, watch) in watches {
                let strictness = strictness(slice, slices, if self.stage == Stage::Replaced { Minute::MAX } else { 0 });
                if let Some(floor) =
                    floor_of(rules, measure, slice).filter(|_| timing.is_uneven() && self.stage != Stage::Replaced)
                {
                    let (age, dispersion) = (timing.settled_age(), watch.spans.dispersion());
                    watch.floor.add(
                        now.saturating_sub(age),
                        watch.cohorts.at_age(age),
                        watch.odds_at(floor),
                        dispersion,
                        strictness.margin,
                    );
                }
                let kept = if *slice == Slice::Whole { OLDEST } else { WEEK / STEP };
                watch.cohorts.end_step(next, timing.is_late().then_some(strictness), kept);
            }
        }
        self.days.retain(|&day, _| day * DAY + rules.longest_window() / 60 + DAY > now);
        self.labelled.cut(0..now.saturating_sub(rules.longest_window() / 60));
        self.is_stirred = true;
    }

    /// The alerts that have opened or closed since the last call.
    pub fn take_changes(&mut self, minute: Minute) -> Vec<Alert> {
        let any = |measure: Measure, is_open: fn(&Watch) -> bool| self.watches[measure as usize].values().any(is_open);
        let mut open = self.open;
        if self.is_stirred {
            open[Alert::RecallDrop as usize] = any(Measure::Recall, |watch| watch.incident().is_some());
            open[Alert::PrecisionDrop as usize] = any(Measure::Precision, |watch| watch.incident().is_some());
            open[Alert::RecallBelowFloor as usize] = any(Measure::Recall, |watch| watch.floor.incident.is_some());
        }
        open[Alert::OneClassPredicted as usize] = self.predictions.one_class.is_open();
        open[Alert::FlagRateShift as usize] = self.predictions.has_shifted();
        let was = std::mem::replace(&mut self.open, open);
        let changed: Vec<_> =
            Alert::ALL.into_iter().filter(|&alert| open[alert as usize] != was[alert as usize]).collect();
        self.last_closed_at =
            if changed.iter().any(|&alert| was[alert as usize]) { minute } else { self.last_closed_at };
        self.is_stirred = false;
        changed
    }

    /// The worst slices of an alert.
    pub fn findings(&self, alert: Alert, rules: &Rules) -> Vec<Finding> {
        let of = |measure: Measure, incident: fn(&Watch) -> Option<&super::incident::Incident>| {
            let watches = self.watches[measure as usize].iter();
            watches
                .filter_map(|(slice, watch)| Some(incident(watch)?.finding(slice, watch.units.get())))
                .collect::<Vec<_>>()
        };
        let mut findings = match alert {
            Alert::RecallDrop => of(Measure::Recall, Watch::incident),
            Alert::PrecisionDrop => {
                let earlier = |finding: Finding| Finding {
                    began: finding.began.saturating_sub(rules.precision_delay().unwrap_or(0)),
                    ..finding
                };
                of(Measure::Precision, Watch::incident).into_iter().map(earlier).collect()
            }
            Alert::RecallBelowFloor => of(Measure::Recall, |watch| watch.floor.incident.as_ref()),
            Alert::OneClassPredicted => self.predictions.one_class.finding().into_iter().collect(),
            Alert::FlagRateShift => self.predictions.shifts(),
        };
        findings.sort_by(|one, other| other.strength().total_cmp(&one.strength()));
        findings.truncate(LISTED_SLICES);
        findings
    }
}
