//! The view of one model version.

use serde_json::{Value, json};

use super::{history, slices};
use crate::compare::{Criterion, DEFAULT_MARGIN, Question};
use crate::config::Task;
use crate::detect::{Transition, Verdict};
use crate::engine::{ModelVersion, Report};
use crate::export::examples::Example;
use crate::export::figures::{Figures, value_of};
use crate::export::{Metric, json};
use crate::quality::{ClassCounts, Ranking, ratio};
use crate::status::{TaskMonitor, TaskStatus};

const MAX_RIVALS: usize = 6;
const MAX_EXAMPLES: usize = 10;
const MAX_TRANSITIONS: usize = 10;
const CURVE_POINTS: f64 = 100.0;

/// Null where the version has no figures.
pub fn describe(
    monitor: &TaskMonitor,
    name: &ModelVersion,
    rivals: &[&ModelVersion],
    window: usize,
    lists_all: bool,
) -> Value {
    let compared = &rivals[..rivals.len().min(MAX_RIVALS)];
    let view = monitor.view_of(&|other| other == name || compared.contains(&other));
    let Some((report, model)) = view.report.as_ref().and_then(|report| Some((report, report.models.get(name)?))) else {
        return Value::Null;
    };
    let verdict = view.status.verdicts().and_then(|verdicts| verdicts.get(name));
    let windows = Figures::of_windows(report, model, verdict);
    let figures = &windows[window];
    let examples = model.mistakes.iter().take(MAX_EXAMPLES).map(|found| Example::of(view.task, report, name, found));
    let confusions = figures.top_confusions().into_iter().map(|((actual, predicted), pairs)| {
        json!({ "actual": report.classes[actual], "predicted": report.classes[predicted], "pairs": pairs })
    });
    json!({
        "clock": report.clock,
        "metrics": json::of_figures(figures.all()),
        "top_k_accuracy": Vec::from_iter(figures.top_k_accuracies()),
        "projection": projection(&windows[window..], verdict),
        "history": history::of(&windows[window..], verdict.is_some_and(|verdict| verdict.has_late_labels)),
        "segments": slices::segments(figures, verdict, lists_all),
        "classes": slices::classes(figures, verdict, lists_all),
        "matrix": figures.has_matrix().then(|| matrix(figures)),
        "confusions": Vec::from_iter(confusions),
        "thresholds": thresholds(view.task, figures),
        "curve": figures.is_whole().then(|| curve(&figures.scored)),
        "rivals": Vec::from_iter(compared.iter().filter_map(|rival| comparison(report, rival, name, window))),
        "other_rivals": rivals.len() - compared.len(),
        "examples": Vec::from_iter(examples),
    })
}

/// The version's alerts that have lately opened or closed, newest first.
pub fn transitions(status: &TaskStatus, name: &ModelVersion) -> Value {
    let own = status.lead.transitions.iter().rev().filter(|transition| transition.of == *name);
    let describe = |Transition { alert, at, findings, .. }: &Transition| json!({ "name": alert.name(), "at": at, "opened": !findings.is_empty() });
    own.take(MAX_TRANSITIONS).map(describe).collect()
}

/// Late labels say nothing of the last hours, so it is that of the shortest of these windows that has one.
fn projection(windows: &[Figures], verdict: Option<&Verdict>) -> Option<Value> {
    verdict.filter(|verdict| verdict.has_late_labels)?;
    let (figures, all) = windows
        .iter()
        .map(|figures| (figures, figures.all()))
        .find(|(_, all)| value_of(all, Metric::ProjectedRecall).is_some())?;
    Some(json!({ "window": figures.window, "metrics": json::of_figures(all) }))
}

fn matrix(figures: &Figures) -> Value {
    let (classes, confusion) = (&figures.model.classes, &figures.weighted.confusion);
    let row = |&actual: &usize| Vec::from_iter(classes.iter().map(|&predicted| confusion.cell(actual, predicted)));
    json!({
        "classes": Vec::from_iter(classes.iter().map(|&class| &figures.report.classes[class])),
        "cells": Vec::from_iter(classes.iter().map(row)),
    })
}

/// The exported thresholds and the cheapest. Where none gives the model's own decisions, those have a row too.
fn thresholds(task: &Task, figures: &Figures) -> Vec<Value> {
    let (all, mut scores) = (figures.all(), task.rules.thresholds.clone());
    let cheapest = value_of(&all, Metric::CheapestThreshold);
    scores.extend(cheapest.filter(|cheapest| !scores.contains(cheapest)));
    scores.sort_by(f64::total_cmp);
    let (table, costs) = (figures.at_thresholds(&scores), figures.threshold_costs(&scores));
    let decided = figures.weighted.confusion.overall(figures.report.positive());
    // Sums of weights differ in their last digits.
    let is_as_decided = |counts: ClassCounts| {
        (counts.hits - decided.hits).abs() + (counts.false_alarms - decided.false_alarms).abs()
            <= 1e-6 * decided.predicted()
    };
    let matching = Vec::from_iter(table.iter().filter(|row| is_as_decided(row.1)).map(|row| row.0));
    let configured = task.threshold.unwrap_or(0.5);
    let current =
        if let [only] = matching[..] { Some(only) } else { matching.into_iter().find(|&at| at == configured) };
    let row = |threshold: Option<f64>, counts: ClassCounts, cost: Option<f64>| {
        json!({
            "threshold": threshold,
            "recall": counts.recall(),
            "precision": counts.precision().filter(|_| figures.is_whole()),
            "misses": counts.misses,
            "false_alarms": figures.is_whole().then_some(counts.false_alarms),
            "cost": cost,
            "is_current": threshold == current,
            "is_cheapest": threshold.is_some() && threshold == cheapest,
        })
    };
    let as_logged = (current.is_none() && !table.is_empty()).then(|| row(None, decided, value_of(&all, Metric::Cost)));
    let rows = table.iter().enumerate().map(|(position, &(threshold, counts, _))| {
        row(Some(threshold), counts, costs.as_ref().map(|costs| costs[position]))
    });
    as_logged.into_iter().chain(rows).collect()
}

/// The rival's figures, and how this version differs, as `/compare` has it.
fn comparison(report: &Report, rival: &ModelVersion, name: &ModelVersion, window: usize) -> Option<Value> {
    let names = [rival, name].map(|name| format!("{}/{}", name.model, name.version));
    let [recall, precision] = [Criterion::Recall, Criterion::Precision].map(|metric| {
        let question = Question { names: names.clone(), metric, margin: DEFAULT_MARGIN };
        question.validate(&report.rules).ok().map(|()| question.answer(report, window, report.clock))
    });
    let metrics = json::of_figures(Figures::without_scores(report, report.models.get(rival)?, window, None).all());
    Some(
        json!({ "model": rival.model, "version": rival.version, "metrics": metrics, "recall": recall, "precision": precision }),
    )
}

/// False-positive rate, recall and precision, thinned to the points that show.
fn curve(scored: &Ranking) -> Vec<[f64; 3]> {
    let points = scored.sweep().filter_map(|(_, counts)| {
        Some([ratio(counts.false_alarms, scored.negatives)?, counts.recall()?, counts.precision()?])
    });
    let mut points: Vec<[f64; 3]> = points.collect();
    points.dedup_by_key(|point| point.map(|value| (value * CURVE_POINTS) as u32));
    points
}
