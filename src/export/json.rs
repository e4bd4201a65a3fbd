//! Reports as JSON, for `eval`.

use serde_json::{Map, Value, json};

use super::figures::{Figure, Figures};
use crate::detect::Verdicts;
use crate::engine::{NO_LABEL, Reason, Report, Stream};
use crate::quality::{ClassCounts, Confusion};

/// Counts are held as floats, but are written as the integers that they are.
fn number(value: f64) -> Value {
    if value == (value as i64) as f64 { json!(value as i64) } else { json!(value) }
}

/// Undefined figures are left out.
fn object(figures: impl IntoIterator<Item = (&'static str, Option<f64>)>) -> Map<String, Value> {
    let defined = figures.into_iter().filter_map(|(name, value)| Some((name.into(), number(value?))));
    defined.collect()
}

fn named(figures: impl IntoIterator<Item = Figure>) -> impl Iterator<Item = (&'static str, Option<f64>)> {
    figures.into_iter().map(|(metric, value)| (metric.name().trim_start_matches("class_"), value))
}

pub fn of_figures(figures: impl IntoIterator<Item = Figure>) -> Value {
    object(named(figures)).into()
}

fn cells(counts: ClassCounts) -> [(&'static str, Option<f64>); 3] {
    [("tp", Some(counts.hits)), ("fp", Some(counts.false_alarms)), ("fn", Some(counts.misses))]
}

fn with(mut object: Map<String, Value>, labels: &[(&str, &str)]) -> Map<String, Value> {
    object.extend(labels.iter().map(|&(name, value)| (name.into(), value.into())));
    object
}

pub fn of_window(figures: &Figures) -> Value {
    let (report, counts) = (figures.report, figures.counts);
    let classes = figures.model.classes.iter().copied();
    let matrix = |confusion: &Confusion| -> Vec<Vec<Value>> {
        classes
            .clone()
            .map(|actual| classes.clone().map(|predicted| number(confusion.cell(actual, predicted))).collect())
            .collect()
    };
    let class = |class: usize| {
        let predictions = ("predictions", Some(counts.predictions.get(&class).copied().unwrap_or(0.0)));
        let all =
            named(figures.of_class(class)).chain(cells(figures.weighted.confusion.class(class))).chain([predictions]);
        with(object(all), &[("class", &report.classes[class])])
    };
    let segments = figures.segments().map(|((segment, value), pairs, confusion)| {
        let all = named(figures.headline(confusion)).chain([("pairs", Some(pairs))]);
        with(object(all), &[("segment", &report.rules.segments[*segment]), ("value", value)])
    });
    let thresholds = figures.thresholds().into_iter().map(|(threshold, counts, true_negatives)| {
        object(cells(counts).into_iter().chain([("tn", Some(true_negatives)), ("threshold", Some(threshold))]))
    });
    let mut window = json!({
        "window": figures.window,
        "metrics": of_figures(figures.all()),
        "confusion": figures.has_matrix().then(|| matrix(&figures.weighted.confusion)),
        "classes": classes.clone().map(class).collect::<Vec<_>>(),
        "segments": segments.collect::<Vec<_>>(),
        "thresholds": thresholds.collect::<Vec<_>>(),
    });
    if report.rules.positive.is_none() {
        let confusions = figures.top_confusions().into_iter().map(|((actual, predicted), pairs)| {
            json!({ "actual": report.classes[actual], "predicted": report.classes[predicted], "pairs": number(pairs) })
        });
        window["top_confusions"] = confusions.collect();
        window["top_k_accuracy"] = figures.top_k_accuracies().map(|(k, accuracy)| (k.to_string(), accuracy)).collect();
    }
    if let Some(amounts) = figures.amounts.filter(|_| figures.has_matrix()) {
        window["amount_confusion"] = json!(matrix(amounts));
    }
    window
}

pub fn of_events(report: &Report) -> Value {
    let streams = Stream::ALL.iter().zip(&report.event_counts.streams).map(|(stream, counts)| {
        let totals = counts.results().into_iter().chain([("pending", counts.pending), ("unmatched", counts.unmatched)]);
        let mut all = object(totals.map(|(name, count)| (name, Some(count as f64))));
        let reasons = Reason::ALL
            .iter()
            .zip(counts.rejected)
            .map(|(reason, count)| (reason.name(), (count > 0).then_some(count as f64)));
        all.insert("rejected_by_reason".into(), object(reasons).into());
        (stream.name().to_owned(), Value::from(all))
    });
    streams.collect::<Map<_, _>>().into()
}

pub fn of_report(task: &str, report: &Report, verdicts: &Verdicts) -> Value {
    let models = report.versions().map(|(name, model)| {
        let windows: Vec<_> = Figures::of_windows(report, model, verdicts.get(name)).iter().map(of_window).collect();
        json!({ "model": name.model, "version": name.version, "windows": windows })
    });
    json!({
        "task": task,
        "classes": Vec::from_iter(report.classes.iter().filter(|class| ***class != *NO_LABEL)),
        "positive": report.rules.positive,
        "models": models.collect::<Vec<_>>(),
        "events": of_events(report),
    })
}
