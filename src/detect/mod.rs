//! Decides when a model's alert opens and closes. `docs/alerts.md` explains the method.
//!
//! The detector is pure: its state and its alerts follow from the sealed minutes that it has read.
//! All of that state is part of the stored format.

mod alert;
mod canary;
mod cohorts;
mod delays;
mod floor;
mod incident;
mod integrity;
mod ladder;
mod model;
mod one_class;
mod predictions;
mod sampler;
mod shards;
mod spans;
mod trials;
mod units;
mod version;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub use alert::{Alert, Finding, Transition, Verdict, Verdicts};
use integrity::Integrity;
pub use ladder::{Forecast, Projection};
use model::Model;
use serde::{Deserialize, Serialize};
pub use shards::ShardMinutes;
pub use trials::Trials;

use crate::config::{Acceptance, Task};
use crate::engine::{Batch, Count, Minute, ModelVersion, Name, REPAIR, Rules, Seconds, Stream, Subject};

const HOUR: Minute = 60;
const DAY: Minute = 24 * HOUR;
const WEEK: Minute = 7 * DAY;
const MONTH: Minute = 30 * DAY;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Detector {
    /// By stream, the first minute that has not been read.
    position: [Minute; 2],
    models: BTreeMap<Name, Model>,
    integrity: Integrity,
    accepted: BTreeSet<Acceptance>,
    /// The `wait`, `default_outcome` and `sampled_outcomes` under which the history was counted.
    counted_by: (Option<Seconds>, Option<String>, bool),
}

/// One version's counts of one minute, in order of their subjects.
#[derive(Clone, Copy)]
struct Counts<'a> {
    minute: Minute,
    subjects: &'a [Subject],
    counts: &'a [Count],
}

impl<'a> Counts<'a> {
    fn by_subject(self) -> impl Iterator<Item = (&'a Subject, &'a [Count])> {
        let runs = self.counts.chunk_by(|one, next| one.subject == next.subject);
        runs.map(move |run| (&self.subjects[run[0].subject as usize], run))
    }
}

/// The versions that have counts among those of one minute.
fn by_version<'a>(batch: &'a Batch, counts: &'a [Count]) -> impl Iterator<Item = (&'a ModelVersion, Counts<'a>)> {
    counts.chunk_by(|one, next| one.version == next.version).map(|counts| {
        (
            &batch.versions[counts[0].version as usize],
            Counts { minute: counts[0].minute, subjects: &batch.subjects, counts },
        )
    })
}

impl Detector {
    pub fn position(&self) -> [Minute; 2] {
        self.position
    }

    /// Reads on to `until`. The batches and `until` are by stream, and hold all shards' counts.
    pub fn read(&mut self, task: &Task, batches: [&Batch; 2], until: [Minute; 2]) -> Vec<Transition> {
        let (rules, mut transitions) = (&*task.rules, Vec::new());
        let counted_by = (rules.wait, rules.default_outcome.clone(), rules.sampled_outcomes);
        if std::mem::replace(&mut self.counted_by, counted_by) != self.counted_by {
            self.models.values_mut().for_each(|model| model.start_afresh(None));
        }
        let unread: [Range<Minute>; 2] = [0, 1].map(|stream| self.position[stream]..until[stream]);
        let [mut predictions, mut labels] = [0, 1].map(|stream| {
            batches[stream].within(unread[stream].clone()).chunk_by(|one, next| one.minute == next.minute).peekable()
        });
        while let Some(minute) = predictions.peek().into_iter().chain(labels.peek()).map(|run| run[0].minute).min() {
            self.accept(task, minute);
            if let Some(counts) = predictions.next_if(|run| run[0].minute == minute) {
                self.read_predictions(rules, batches[Stream::Predictions as usize], counts);
            }
            if let Some(counts) = labels.next_if(|run| run[0].minute == minute) {
                self.read_labels(rules, batches[Stream::Outcomes as usize], counts);
            }
            self.note_transitions(rules, minute + 1, &mut transitions);
        }
        self.position = [0, 1].map(|stream| self.position[stream].max(until[stream]));
        let now = self.position[0].max(self.position[1]);
        self.accept(task, now);
        if rules.min_recall.is_none() {
            self.models.values_mut().for_each(Model::drop_floors);
        }
        // Most calls bring no new minute, and looking at every class of every version would cost.
        if self.models.values().any(Model::is_stirred) {
            self.note_transitions(rules, now, &mut transitions);
        }
        transitions
    }

    fn accept(&mut self, task: &Task, minute: Minute) {
        for acceptance in task.accept.iter().filter(|acceptance| acceptance.at / 60 <= minute) {
            if !self.accepted.contains(acceptance) {
                let is_meant = |name: &Name| acceptance.model.as_deref().is_none_or(|model| *model == **name);
                let meant = self.models.iter_mut().filter(|(name, _)| is_meant(name));
                meant.for_each(|(_, model)| model.start_afresh(acceptance.version.as_deref()));
                self.accepted.insert(acceptance.clone());
            }
        }
    }

    fn read_predictions(&mut self, rules: &Rules, batch: &Batch, counts: &[Count]) {
        let minute = counts[0].minute;
        for (name, counts) in by_version(batch, counts) {
            self.models.entry(name.model.clone()).or_default().read_predictions(rules, &name.version, counts);
        }
        self.models.retain(|_, model| model.stop_idle_versions(minute));
    }

    fn read_labels(&mut self, rules: &Rules, batch: &Batch, counts: &[Count]) {
        if counts.iter().all(|count| count.delay != REPAIR) {
            return self.read_news(rules, batch, counts[0].minute, counts);
        }
        let (repairs, news): (Vec<Count>, Vec<Count>) = counts.iter().partition(|count| count.delay == REPAIR);
        for (name, counts) in by_version(batch, &repairs) {
            self.models.get_mut(&name.model).into_iter().for_each(|model| model.repair(rules, &name.version, counts));
        }
        self.read_news(rules, batch, counts[0].minute, &news);
    }

    fn read_news(&mut self, rules: &Rules, batch: &Batch, minute: Minute, counts: &[Count]) {
        let sound = self.integrity.read(rules, Counts { minute, subjects: &batch.subjects, counts });
        self.models.values_mut().for_each(|model| model.advance_labels(rules, minute));
        for (name, counts) in by_version(batch, counts) {
            if let Some(model) = self.models.get_mut(&name.model) {
                model.read_labels(rules, &name.version, counts, sound);
            }
        }
    }

    fn note_transitions(&mut self, rules: &Rules, at: Minute, transitions: &mut Vec<Transition>) {
        self.models.iter_mut().for_each(|(name, model)| model.note_transitions(rules, name, at, transitions));
    }

    pub fn verdicts(&self, rules: &Rules) -> Verdicts {
        let now = self.position[Stream::Outcomes as usize];
        self.models.iter().flat_map(|(name, model)| model.verdicts(name, rules, now)).collect()
    }

    /// How mature a model's labels are by now.
    pub fn forecast(&self, model: &str) -> Option<Forecast<'_>> {
        Some(self.models.get(model)?.forecast(self.position[Stream::Outcomes as usize]))
    }
}
