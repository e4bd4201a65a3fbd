//! What the alert rules weigh: counts over fixed spans, a baseline, and how noisy misses are.

use crate::engine::{Counts, Model, ModelVersion, Name, Report, Seconds};
use crate::quality::{ClassCounts, Scatter, Trials, burst, scatter};

/// Until a version has this much history, its baseline includes the versions before it.
const NEW_FOR: Seconds = 86_400;
/// What an earlier version must have done before this one began. Twins that start together are
/// each held against themselves.
const HEAD_START: Seconds = 300;
const HEAD_START_CASES: f64 = 50.0;

/// A part of a model's traffic that is watched on its own.
#[derive(Clone, Debug, PartialEq)]
pub enum Slice {
    Whole,
    Class(usize),
    Segment((usize, Name)),
}

#[derive(Clone, Copy, Debug)]
pub enum Measure {
    Recall,
    Precision,
}

impl Measure {
    pub const ALL: [Self; 2] = [Self::Recall, Self::Precision];

    pub fn name(self) -> &'static str {
        ["recall", "precision"][self as usize]
    }

    pub fn misses(self, counts: ClassCounts) -> f64 {
        [counts.misses, counts.false_alarms][self as usize]
    }
}

pub struct Evidence<'a> {
    report: &'a Report,
    model: &'a Model,
    positive: Option<usize>,
    /// The last week of this version and of any that it is held against.
    baseline: Vec<&'a Counts>,
    history: [Vec<Trials>; 2],
}

impl<'a> Evidence<'a> {
    pub fn of(report: &'a Report, name: &ModelVersion) -> Self {
        let model = &report.models[name];
        let began = model.history.first().map_or(report.clock, |&(start, _)| start);
        let came_before = |other: &Model| {
            let before = other.history.iter().take_while(|&&(start, _)| start.saturating_add(HEAD_START) < began);
            before.map(|(_, counts)| counts.actual()).sum::<f64>() >= HEAD_START_CASES
        };
        let is_new = began.saturating_add(NEW_FOR) > report.clock;
        let held_against = report
            .models
            .iter()
            .filter(|&(other, counts)| other == name || (is_new && other.model == name.model && came_before(counts)));
        let trials = |measure: Measure| {
            let all = model.history.iter().map(|&(from, counts)| Trials {
                from,
                hits: counts.hits,
                misses: measure.misses(counts),
            });
            all.filter(|trials| trials.hits + trials.misses > 0.0).collect()
        };
        Self {
            report,
            model,
            positive: report.positive(),
            baseline: held_against.filter_map(|(_, model)| Some(&model.spans.last()?.1)).collect(),
            history: Measure::ALL.map(trials),
        }
    }

    /// The slices that had pairs in the last week.
    pub fn slices(&self) -> Vec<Slice> {
        let Some((_, week)) = self.model.spans.last() else { return Vec::new() };
        let classes = (0..self.report.classes.len()).filter(|_| self.positive.is_none()).map(Slice::Class);
        let parts = classes.chain(week.segments.keys().cloned().map(Slice::Segment));
        let held = parts.filter(|slice| self.counts(slice, week) != ClassCounts::default());
        std::iter::once(Slice::Whole).chain(held).collect()
    }

    pub fn counts(&self, slice: &Slice, of: &Counts) -> ClassCounts {
        match slice {
            Slice::Whole => of.confusion.overall(self.positive),
            Slice::Class(class) => of.confusion.class(*class),
            Slice::Segment(key) => {
                of.segments.get(key).map(|confusion| confusion.overall(self.positive)).unwrap_or_default()
            }
        }
    }

    /// Includes every span; a rule takes out the one that it tests.
    pub fn baseline(&self, slice: &Slice) -> ClassCounts {
        self.baseline.iter().map(|week| self.counts(slice, week)).sum()
    }

    pub fn scatter(&self, measure: Measure) -> Scatter {
        scatter(&self.history[measure as usize])
    }

    pub fn burst(&self, measure: Measure, span_start: Seconds) -> f64 {
        burst(&self.history[measure as usize], span_start)
    }
}
