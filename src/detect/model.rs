//! The versions of one model, and what they share: how labels arrive.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cohorts::{OLDEST, STEP};
use super::delays::{Delays, Timing};
use super::ladder::{Forecast, Ladder};
use super::version::{Setting, Stage, Version};
use super::{Alert, Counts, DAY, HOUR, MONTH, Transition, Trials, Verdict, WEEK};
use crate::engine::{Count, Measure, Minute, ModelVersion, Name, Rules, Slice, Subject};

/// Versions that begin within this of each other are twins, and each is held against itself.
const HEAD_START: Minute = 5;
/// So many replaced versions keep their history.
const KEPT_VERSIONS: usize = 3;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Model {
    versions: BTreeMap<Name, Box<Version>>,
    /// By `Measure`.
    delays: [Delays; 2],
    timings: [Timing; 2],
    ladder: Ladder,
    /// The minute of the labels last read.
    labels_at: Minute,
}

/// Adds the whole's hits and misses to the days of their predictions.
fn develop(ladder: &mut Ladder, mut version: Option<&mut Version>, counts: &[Count]) {
    for count in counts {
        let (day, trials) = (count.cohort / 24, Trials::weighted(&[*count]));
        ladder.add(day, count.minute, [0.0, trials.hits, trials.misses]);
        version.iter_mut().for_each(|version| *version.days.entry(day).or_default() += trials);
    }
}

impl Model {
    /// Forgets the history of one version, or of all.
    pub fn start_afresh(&mut self, only: Option<&str>) {
        let meant = self.versions.iter_mut().filter(|(name, _)| only.is_none_or(|only| *only == ***name));
        meant.for_each(|(_, version)| version.start_afresh(self.labels_at));
    }

    pub fn drop_floors(&mut self) {
        self.versions.values_mut().for_each(|version| version.drop_floors());
    }

    pub(super) fn read_predictions(&mut self, rules: &Rules, name: &Name, counts: Counts) {
        let minute = counts.minute;
        if !self.versions.contains_key(name) {
            // Of those that ran until now, the one that has run longest.
            let earlier = self.versions.iter().filter(|(_, version)| version.began + HEAD_START <= minute);
            let rank = |version: &Version| ((version.last_predicted_at + HOUR).min(minute), u32::MAX - version.began);
            let parent = earlier.max_by_key(|(_, version)| rank(version)).map(|(name, version)| (name, &**version));
            self.versions.insert(name.clone(), Box::new(Version::new(minute, parent)));
        }
        let Some(version) = self.versions.get_mut(name) else { return };
        if std::mem::take(&mut version.stage) != Stage::Replaced {
            version.longest_pause = version.longest_pause.max(minute - version.last_predicted_at);
        }
        version.last_predicted_at = minute;
        let predictions = version.predictions.add(counts);
        if rules.sampled_outcomes {
            version.sampler.add_predictions(counts);
        }
        // While no label comes for days, their predictions are lumped together.
        let at = if version.unlabelled.len() < 2 * DAY as usize { minute } else { minute / HOUR * HOUR };
        *version.unlabelled.entry(at).or_default() += predictions;
    }

    /// For a minute in which the task had predictions. False once no version is left.
    pub fn stop_idle_versions(&mut self, minute: Minute) -> bool {
        let newest = self.versions.values().map(|version| version.last_predicted_at).max().unwrap_or(0);
        let mut has_replaced = false;
        for version in self.versions.values_mut().filter(|version| version.stage != Stage::Replaced) {
            let pause = 2 * version.longest_pause;
            if version.last_predicted_at + pause.max(HOUR) < newest {
                version.stop(minute, Stage::Replaced);
                has_replaced = true;
            } else if version.stage == Stage::Running && version.last_active_at() + pause.max(DAY) < minute {
                version.stop(minute, Stage::Dormant);
            }
        }
        if has_replaced {
            let mut replaced: Vec<_> =
                self.versions.values_mut().filter(|version| version.stage == Stage::Replaced).collect();
            replaced.sort_by_key(|version| u32::MAX - version.last_predicted_at);
            replaced.into_iter().skip(KEPT_VERSIONS).for_each(|version| version.drop_history());
        }
        self.versions.retain(|_, version| match version.stage {
            _ if version.is_stirred => true,
            Stage::Running => true,
            Stage::Dormant => version.last_active_at() + 4 * MONTH > minute,
            Stage::Replaced => version.last_predicted_at + MONTH > minute,
        });
        !self.versions.is_empty()
    }

    /// Ends the steps of the cohorts that are over by `minute`.
    pub fn advance_labels(&mut self, rules: &Rules, minute: Minute) {
        let (from, to) = (std::mem::replace(&mut self.labels_at, minute) / STEP, minute / STEP);
        let timings = [Measure::Recall, Measure::Precision].map(|measure| self.timing(rules, measure));
        // After a longer pause, no cohort or baseline is left either way.
        for next in from.max(to.saturating_sub(2 * OLDEST)) + 1..=to {
            self.versions.values_mut().for_each(|version| version.end_step(rules, next, timings));
        }
    }

    pub(super) fn repair(&mut self, rules: &Rules, name: &Name, counts: Counts) {
        let mut version = self.versions.get_mut(name);
        for (_, counts) in
            counts.by_subject().filter(|(subject, _)| **subject == Subject::Trials(Measure::Recall, Slice::Whole))
        {
            develop(&mut self.ladder, version.as_deref_mut().map(|version| &mut **version), counts);
        }
        version.into_iter().for_each(|version| version.repair(rules, counts));
    }

    /// `sound` says by `Measure` whether the counts can be believed.
    pub(super) fn read_labels(&mut self, rules: &Rules, name: &Name, counts: Counts, sound: [bool; 2]) {
        if !rules.sampled_outcomes {
            return self.read_weighted(rules, name, counts, sound);
        }
        let sampler = self.versions.get_mut(name).map(|version| &mut version.sampler);
        let batch =
            sampler.and_then(|sampler| sampler.add_labels(counts, rules.positive.is_some())).unwrap_or_default();
        self.read_weighted(rules, name, Counts { subjects: &batch.0, counts: &batch.1, ..counts }, sound);
    }

    fn read_weighted(&mut self, rules: &Rules, name: &Name, counts: Counts, sound: [bool; 2]) {
        let minute = counts.minute;
        let Some((name, mut version)) = self.versions.remove_entry(name) else {
            // The labels of a version that is long gone still show how old cohorts grow.
            return self.learn_timing(counts, None);
        };
        let mut predictions = 0.0;
        while let Some(made) = version.unlabelled.first_entry().filter(|made| *made.key() <= minute) {
            let (at, made) = made.remove_entry();
            self.ladder.add(at / DAY, at.max(minute.min(at / DAY * DAY + DAY - 1)), [made, 0.0, 0.0]);
            predictions += made;
        }
        self.learn_timing(counts, Some(&mut version));
        version.last_labelled_at = minute;
        if version.stage == Stage::Dormant {
            version.stage = Stage::Running;
        }
        version.parent.take_if(|_| version.began + WEEK < minute);
        if version.predictions.fairness.is_fair() {
            self.test(rules, &mut version, counts, sound, predictions);
        }
        self.versions.insert(name, version);
    }

    /// `predictions` are those that the version has made since its last labels.
    fn test(&self, rules: &Rules, version: &mut Version, counts: Counts, sound: [bool; 2], predictions: f64) {
        let parent = version.parent.as_ref().and_then(|parent| self.versions.get(parent)).map(|parent| &**parent);
        let mut hits = 0.0;
        for (subject, counts) in counts.by_subject() {
            let &Subject::Trials(measure, ref slice) = subject else { continue };
            // Where only one outcome is ever reported, no false alarm can be seen.
            if !sound[measure as usize] || (measure == Measure::Precision && rules.only_outcome.is_some()) {
                continue;
            }
            if *slice == Slice::Whole {
                version.predictions.one_class.add_labels(Trials::of(counts));
                hits += if measure == Measure::Recall { Trials::of(counts).hits } else { 0.0 };
            }
            let (timing, versions) = (self.timing(rules, measure), self.versions.len() + 1);
            version.add_trials(measure, slice, counts, Setting { rules, timing, parent, versions });
        }
        // Where misses come as soon as hits do, recall says the same with more certainty.
        let timing = self.timings[Measure::Recall as usize];
        let is_needed = rules.positive.is_some() && !rules.sampled_outcomes && !timing.is_prompt_with_misses();
        if is_needed && sound == [true; 2] && version.stage == Stage::Running {
            version.predictions.confirm(counts.minute, hits, predictions, timing.shortest_span_for_hits());
        }
    }

    /// A multiclass task's mistakes are both misses and false alarms, so they have one timing.
    fn timing(&self, rules: &Rules, measure: Measure) -> Timing {
        let is_shared = rules.positive.is_none() && rules.default_outcome.is_none();
        self.timings[if is_shared { Measure::Recall } else { measure } as usize]
    }

    fn learn_timing(&mut self, counts: Counts, mut version: Option<&mut Version>) {
        for (subject, counts) in counts.by_subject() {
            let &Subject::Trials(measure, Slice::Whole) = subject else { continue };
            self.delays[measure as usize].add(counts);
            self.timings[measure as usize] = self.delays[measure as usize].timing();
            if measure == Measure::Recall {
                develop(&mut self.ladder, version.as_deref_mut(), counts);
                version.iter_mut().for_each(|version| version.labelled.add(counts[0].minute, Trials::weighted(counts)));
            }
        }
    }

    pub fn is_stirred(&self) -> bool {
        self.versions.values().any(|version| version.is_stirred)
    }

    pub fn note_transitions(&mut self, rules: &Rules, model: &Name, minute: Minute, transitions: &mut Vec<Transition>) {
        for (name, version) in
            self.versions.iter_mut().filter(|(_, version)| version.is_stirred || version.stage == Stage::Running)
        {
            for alert in version.take_changes(minute) {
                let of = ModelVersion { model: model.clone(), version: name.clone() };
                transitions.push(Transition { alert, of, at: minute * 60, findings: version.findings(alert, rules) });
            }
        }
    }

    pub fn forecast(&self, now: Minute) -> Forecast<'_> {
        let delays = &self.delays[Measure::Recall as usize];
        match self.timings[Measure::Recall as usize].is_prompt() {
            true => Forecast::Prompt(delays, now),
            false => Forecast::Late(self.ladder.maturities(now, delays.units.get())),
        }
    }

    pub fn verdicts(&self, model: &Name, rules: &Rules, now: Minute) -> Vec<(ModelVersion, Verdict)> {
        let forecast = self.forecast(now);
        let verdict = |version: &Version| {
            let findings = Alert::ALL.map(|alert| (alert, version.findings(alert, rules)));
            let project = |length: Minute| match forecast {
                Forecast::Prompt(..) => {
                    let minutes = now.saturating_sub(length.max(1))..now;
                    let seen = version.labelled.within(minutes.clone()).iter().map(|stretch| stretch.trials()).sum();
                    forecast.project(minutes, seen)
                }
                // Cohorts are whole days, and the window gets those that it mostly covers.
                Forecast::Late(_) => {
                    let first = (now.saturating_sub(length) + DAY / 2) / DAY;
                    let seen = version.days.range(first..).map(|(_, &trials)| trials).sum();
                    forecast
                        .project((first * DAY).max(version.began)..version.last_predicted_at.min(now) + 1, seen)
                        .filter(|_| length >= DAY)
                }
            };
            let baseline = |measure: Measure| {
                let whole = version.whole(measure)?;
                let usual = if self.timings[measure as usize].is_uneven() {
                    whole.cohorts.mature()
                } else {
                    whole.spans.baseline()
                };
                Some(usual?.times(whole.units.get()).share())
            };
            let windows = rules.windows.iter().filter(|_| rules.positive.is_some());
            Verdict {
                open: findings.into_iter().filter(|(_, findings)| !findings.is_empty()).collect(),
                has_just_closed: version.last_closed_at > now.saturating_sub(3 * DAY),
                baseline: [Measure::Recall, Measure::Precision].map(baseline),
                has_late_labels: self.timings[Measure::Recall as usize].is_late(),
                projections: windows.map(|window| project(window.length / 60)).collect(),
            }
        };
        let named = |(name, version): (&Name, &Version)| {
            (ModelVersion { model: model.clone(), version: name.clone() }, verdict(version))
        };
        self.versions.iter().map(|(name, version)| named((name, version))).collect()
    }
}
