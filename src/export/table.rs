//! A report for people to read.

use std::iter::once;

use super::figures::{Figures, value_of};
use super::terminal::{count, grid, heading, money, printable, share, weight};
use super::{Metric, alerts};
use crate::detect::{Verdict, Verdicts};
use crate::engine::{Model, ModelVersion, Report, Stream};
use crate::quality::Confusion;

/// With more classes, only the weakest are listed.
const MAX_CLASS_ROWS: usize = 30;
/// Bounds are printed beside their metric.
const BOUNDS: [(Metric, [Metric; 2]); 3] = [
    (Metric::Precision, [Metric::PrecisionLower, Metric::PrecisionUpper]),
    (Metric::Recall, [Metric::RecallLower, Metric::RecallUpper]),
    (Metric::ProjectedRecall, [Metric::ProjectedRecallLower, Metric::ProjectedRecallUpper]),
];

pub fn of_report(task: &str, report: &Report, verdicts: &Verdicts) -> String {
    let mut sections: Vec<String> =
        report.versions().flat_map(|(name, model)| of_model(task, report, name, model, verdicts.get(name))).collect();
    let streams = Stream::ALL.iter().zip(&report.event_counts.streams).map(|(stream, counts)| {
        let numbers = counts.results().map(|(_, events)| events).into_iter().chain([counts.pending + counts.unmatched]);
        once(stream.name().into()).chain(numbers.map(|events| count(events as f64))).collect()
    });
    sections.push(grid(
        1,
        once(heading(["events", "accepted", "duplicate", "filtered", "rejected", "without a partner"])).chain(streams),
    ));
    sections.join("\n")
}

pub fn title(name: &ModelVersion) -> String {
    printable(&name.to_string())
}

fn of_model(task: &str, report: &Report, name: &ModelVersion, model: &Model, verdict: Option<&Verdict>) -> Vec<String> {
    let windows = Figures::of_windows(report, model, verdict);
    let kind = report
        .rules
        .positive
        .as_ref()
        .map_or("macro averages".into(), |class| format!("positive class {}", printable(class)));
    let mut sections = vec![format!("Model {} (task {task}, {kind})\n", title(name)), overview(&windows)];
    for (&alert, findings) in verdict.iter().flat_map(|verdict| &verdict.open) {
        let lines = findings.iter().map(|finding| format!("    {}\n", printable(&alerts::of_finding(alert, finding))));
        sections.push(format!("  {} is open:\n{}", alert.name(), lines.collect::<String>()));
    }
    if let Some(longest) = windows.last().filter(|longest| longest.counts.confusion.pairs() > 0.0) {
        if windows.len() > 1 {
            sections.push(format!("  Over the last {}:\n", longest.window));
        }
        let amounts = longest.amounts.and_then(|amounts| matrix(longest, "amounts", amounts, money));
        let counts = matrix(longest, "actual \\ predicted", &longest.weighted.confusion, weight);
        sections.extend(
            [counts, amounts, Some(classes(longest)), confusions(longest), segments(longest), thresholds(longest)]
                .into_iter()
                .flatten(),
        );
    }
    sections
}

fn overview(windows: &[Figures]) -> String {
    let columns: Vec<_> = windows.iter().map(Figures::all).collect();
    let fullest = columns.iter().max_by_key(|column| column.len()).into_iter().flatten();
    let has_value = |metric| {
        let mut values = columns.iter().filter_map(|column| value_of(column, metric));
        values.any(|value| value != 0.0 || metric != Metric::WithheldDefaults)
    };
    let shown = fullest.map(|&(metric, _)| metric).filter(|&metric| match metric {
        Metric::Precision | Metric::Recall | Metric::F1 => true,
        Metric::BalancedAccuracy => !windows[0].report.rules.multilabel,
        Metric::AnsweredPredictions | Metric::ScoredPairs | Metric::UnfairSample => false,
        _ => !BOUNDS.iter().any(|(_, bounds)| bounds.contains(&metric)) && has_value(metric),
    });
    let rows = shown.map(|metric| {
        let mut row = vec![metric.name().replace('_', " ")];
        row.extend(columns.iter().map(|column| match (metric, value_of(column, metric)) {
            (Metric::Pairs | Metric::WithheldDefaults, Some(value)) => count(value),
            (Metric::Cost | Metric::CheapestCost, Some(value)) => format!("{value:.2}"),
            (Metric::CheapestThreshold, Some(value)) => value.to_string(),
            (_, value) => share(value),
        }));
        let bounds = BOUNDS.iter().find(|&&(of, _)| of == metric).zip(columns.last());
        if let Some([Some(lower), Some(upper)]) = bounds.map(|((_, ends), last)| ends.map(|end| value_of(last, end))) {
            row.push(format!("(95%: {lower:.4} to {upper:.4})"));
        }
        row
    });
    let header = once("window").chain(windows.iter().map(|figures| figures.window)).map(Into::into).collect();
    let top_ks = windows.last().into_iter().flat_map(Figures::top_k_accuracies).map(|(k, _)| {
        let of_window = |figures: &Figures| share(figures.top_k_accuracies().find(|found| found.0 == k).unzip().1);
        once(format!("top {k} accuracy")).chain(windows.iter().map(of_window)).collect()
    });
    grid(1, once(header).chain(rows).chain(top_ks))
}

fn confusions(figures: &Figures) -> Option<String> {
    let (top, name) = (figures.top_confusions(), |class: usize| figures.report.classes[class].to_string());
    let rows = top.iter().map(|&((actual, predicted), pairs)| vec![name(actual), name(predicted), weight(pairs)]);
    (!top.is_empty()).then(|| grid(2, once(heading(["commonest mistakes: actual", "predicted", "pairs"])).chain(rows)))
}

fn matrix(figures: &Figures, corner: &str, confusion: &Confusion, show: fn(f64) -> String) -> Option<String> {
    let (classes, name) = (&figures.model.classes, |class: usize| figures.report.classes[class].to_string());
    let header = once(corner.into()).chain(classes.iter().copied().map(name)).collect();
    let rows = classes.iter().map(|&actual| {
        let cells = classes.iter().map(|&predicted| show(confusion.cell(actual, predicted)));
        once(name(actual)).chain(cells).collect()
    });
    figures.has_matrix().then(|| grid(1, once(header).chain(rows)))
}

fn classes(figures: &Figures) -> String {
    let confusion = &figures.weighted.confusion;
    let mut listed = figures.model.classes.clone();
    let mut note = String::new();
    if listed.len() > MAX_CLASS_ROWS {
        note = format!(
            "  These are the {MAX_CLASS_ROWS} weakest of {} classes; --format json lists all.\n",
            count(listed.len() as f64)
        );
        let f1 = |&class: &usize| confusion.class(class).f1().unwrap_or(f64::INFINITY);
        listed.sort_by(|one, other| f1(one).total_cmp(&f1(other)));
        listed.truncate(MAX_CLASS_ROWS);
    }
    let rows = listed.into_iter().map(|class| {
        let scores = figures.of_class(class).map(|(_, value)| share(value));
        once(figures.report.classes[class].to_string())
            .chain(scores)
            .chain([weight(confusion.class(class).actual())])
            .collect()
    });
    grid(1, once(heading(["class", "precision", "recall", "f1", "support"])).chain(rows)) + &note
}

fn segments(figures: &Figures) -> Option<String> {
    let rows = figures.segments().map(|((segment, value), pairs, confusion)| {
        let names = [figures.report.rules.segments[*segment].clone(), value.to_string()];
        names
            .into_iter()
            .chain(figures.headline(confusion).map(|(_, value)| share(value)))
            .chain([count(pairs)])
            .collect()
    });
    let header = heading(["segment", "value", "precision", "recall", "f1", "balanced accuracy", "pairs"]);
    (!figures.counts.segments.is_empty()).then(|| grid(2, once(header).chain(rows)))
}

fn thresholds(figures: &Figures) -> Option<String> {
    let table = figures.thresholds();
    let costs = figures.threshold_costs(&figures.report.rules.thresholds);
    let whole = |value: Option<f64>| share(value.filter(|_| figures.is_whole()));
    let rows = table.iter().enumerate().map(|(row, &(threshold, counts, true_negatives))| {
        let scores = [threshold.to_string(), whole(counts.precision()), share(counts.recall()), whole(counts.f1())];
        let cells = [counts.hits, counts.false_alarms, counts.misses, true_negatives].map(weight);
        scores.into_iter().chain(cells).chain(costs.as_ref().map(|costs| format!("{:.2}", costs[row]))).collect()
    });
    let mut header = heading(["threshold", "precision", "recall", "f1", "tp", "fp", "fn", "tn"]);
    header.extend(costs.as_ref().map(|_| "cost".into()));
    (!table.is_empty()).then(|| grid(1, once(header).chain(rows)))
}
