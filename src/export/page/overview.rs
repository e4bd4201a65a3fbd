//! One row for each version of a task.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use crate::detect::{Finding, Verdict};
use crate::diagnosis::{self, Diagnosis};
use crate::engine::ModelVersion;
use crate::export::figures::{Figures, value_of};
use crate::export::{Metric, alerts, json};
use crate::quality::wilson;
use crate::status::View;

/// What takes the counts of every version.
#[derive(Default)]
pub struct Overview {
    versions: BTreeMap<ModelVersion, Version>,
    pub diagnoses: Vec<Diagnosis>,
    /// Whether any window holds a pair.
    pub has_pairs: bool,
}

#[derive(Default)]
struct Version {
    metrics: Value,
    pairs: u64,
    /// The highest that its recall may well be. Ranking by it keeps one miss of one case from leading.
    recall_bound: Option<f64>,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub name: ModelVersion,
    metrics: Value,
    baseline: [Option<f64>; 2],
    alerts: Vec<Value>,
    has_late_labels: bool,
    /// Lower is worse, over all tasks. The whole part is the severity.
    rank: f64,
}

impl Overview {
    pub fn of(view: &View, window: usize) -> Self {
        let Some(report) = &view.report else { return Self::default() };
        let versions = report.versions().map(|(name, model)| {
            let verdict = view.status.verdicts().and_then(|verdicts| verdicts.get(name));
            let figures = Figures::without_scores(report, model, window, verdict).all();
            let (value, pairs) = (|metric| value_of(&figures, metric), model.windows[window].confusion.pairs());
            let macro_bound = value(Metric::Recall).and_then(|recall| wilson(recall * pairs, pairs)).unzip().1;
            let recall_bound = value(Metric::ProjectedRecallUpper).or(value(Metric::RecallUpper)).or(macro_bound);
            (name.clone(), Version { metrics: json::of_figures(figures), pairs: pairs as u64, recall_bound })
        });
        let mut longest = report.versions().filter_map(|(_, model)| model.windows.last());
        Self {
            versions: versions.collect(),
            diagnoses: diagnosis::of_models(report),
            has_pairs: longest.any(|counts| counts.confusion.pairs() > 0.0),
        }
    }

    /// With the alerts of this moment, worst first. An open alert has a row even while the figures are missing.
    pub fn rows(&self, view: &View) -> Vec<Row> {
        let (verdicts, no_figures, no_verdict) = (view.status.verdicts(), Version::default(), Verdict::default());
        let alerting = verdicts.into_iter().flatten().filter(|(_, verdict)| !verdict.open.is_empty());
        let names = BTreeSet::from_iter(self.versions.keys().chain(alerting.map(|(name, _)| name)));
        let row = |name: &ModelVersion| {
            let version = self.versions.get(name).unwrap_or(&no_figures);
            let verdict = verdicts.and_then(|verdicts| verdicts.get(name)).unwrap_or(&no_verdict);
            Row {
                name: name.clone(),
                metrics: version.metrics.clone(),
                baseline: verdict.baseline,
                alerts: open_alerts(verdict),
                has_late_labels: verdict.has_late_labels,
                rank: rank(version, verdict),
            }
        };
        let mut rows = Vec::from_iter(names.into_iter().map(row));
        rows.sort_by(|one, other| one.rank.total_cmp(&other.rank));
        rows
    }

    /// The other versions that have pairs: those of the same model first, and then the busiest.
    pub fn rivals(&self, of: &ModelVersion) -> Vec<&ModelVersion> {
        let mut rivals = Vec::from_iter(self.versions.iter().filter(|(name, rival)| *name != of && rival.pairs > 0));
        rivals.sort_by_key(|(name, rival)| (name.model != of.model, Reverse(rival.pairs)));
        rivals.into_iter().map(|(name, _)| name).collect()
    }
}

/// Alerts that page, by how much is left of the baseline; then warnings; then the lowest recall.
fn rank(version: &Version, verdict: &Verdict) -> f64 {
    let paging = verdict.open.iter().filter(|(alert, _)| !alert.is_warning()).flat_map(|(_, findings)| findings);
    let share_left = paging.map(|finding| (finding.now / finding.baseline).min(1.0)).reduce(f64::min);
    let (severity, share) = match (share_left, version.recall_bound) {
        (Some(share), _) => (0.0, share),
        (None, bound) if !verdict.open.is_empty() => (1.0, bound.unwrap_or(1.0)),
        (None, _) if !version.metrics[Metric::UnfairSample.name()].is_null() => (2.0, 0.0),
        (None, Some(bound)) => (3.0, bound),
        (None, None) => (4.0, f64::from(version.pairs == 0)),
    };
    severity + share / 2.0
}

fn open_alerts(verdict: &Verdict) -> Vec<Value> {
    let describe = |(&alert, findings): (_, &Vec<Finding>)| {
        let slices = findings.iter().map(|finding| {
            let mut slice = alerts::finding_json(finding);
            slice["subject"] = alerts::subject(alert, &finding.slice).into();
            slice
        });
        json!({ "name": alert.name(), "is_warning": alert.is_warning(), "slices": Vec::from_iter(slices) })
    };
    verdict.open.iter().map(describe).collect()
}
