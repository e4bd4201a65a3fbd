//! The status page: one file, which polls for its data and sets all of it as text.

use serde::Deserialize;
use serde_json::{Value, json};

use super::alerts;
use super::examples::Example;
use super::figures::Figures;
use super::json;
use super::status::{Monitor, View};
use crate::config::Task;
use crate::detect::Verdict;
use crate::diagnosis::Advice;
use crate::engine::{Model, ModelVersion, Report, Seconds};
use crate::quality::{ClassCounts, Ranking, ratio};

pub const HTML: &str = concat!(
    include_str!("head.html"),
    "<style>",
    include_str!("style.css"),
    "</style><script type=\"module\">",
    include_str!("charts.js"),
    include_str!("page.js"),
    "</script>"
);

pub const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:";

const TREND_POINTS: Seconds = 30;
const TREND_POINT_CASES: f64 = 20.0;
const CURVE_POINTS: f64 = 100.0;
const MAX_ROWS: usize = 12;

#[derive(Deserialize)]
pub struct Selection {
    window: Option<String>,
}

pub fn data(monitor: &Monitor, selection: &Selection) -> Value {
    json!({ "tasks": monitor.views().iter().map(|view| of_task(view, selection)).collect::<Vec<_>>() })
}

fn of_task(view: &View, selection: &Selection) -> Value {
    let (status, rules) = (&view.status, &view.task.rules);
    let window = rules.windows.iter().position(|window| Some(&window.name) == selection.window.as_ref()).unwrap_or(0);
    let rejections = status.rejections.iter().map(|((stream, rejection), note)| {
        json!({ "stream": stream.name(), "reason": rejection.reason.name(), "why": note.explanation, "example": note.example, "count": note.count })
    });
    let problems: Vec<_> =
        view.diagnoses().iter().map(|diagnosis| diagnosis.explain(view.task, Advice::Keys)).collect();
    let state = match &view.report {
        _ if status.stopped.is_some() => "stopped",
        None => "standing by",
        Some(_) if !status.leads() => "counting for the replica with shard 0, which has the figures",
        Some(_) if !status.is_complete() => "waiting for the other replicas' counts",
        Some(report) if report.clock == 0 => "waiting for outcomes",
        Some(_) => "live",
    };
    let mut task = json!({
        "name": view.task.name,
        "windows": rules.windows.iter().map(|window| &window.name).collect::<Vec<_>>(),
        "window": rules.windows[window].name,
        "positive": rules.positive,
        "state": status.why_not_ready().unwrap_or_else(|| state.into()),
        "problems": problems,
        "lag": status.restored().flat_map(|shard| &shard.lag_records).sum::<u64>(),
        "rejections": rejections.collect::<Vec<_>>(),
    });
    if let Some(report) = &view.report {
        task["clock"] = report.clock.into();
        task["events"] = json::of_events(report);
        task["delay"] = (!report.delays.is_empty())
            .then(|| [0.5, 0.99].map(|quantile| report.delays.value_at_quantile(quantile)).to_vec())
            .into();
        let verdict = |name| status.verdicts()?.get(name);
        task["models"] = report
            .versions()
            .map(|(name, model)| of_model(view.task, report, name, model, verdict(name), window))
            .collect();
    }
    task
}

fn of_model(
    task: &Task,
    report: &Report,
    name: &ModelVersion,
    model: &Model,
    verdict: Option<&Verdict>,
    window: usize,
) -> Value {
    let figures = &Figures::of_windows(report, model, verdict)[window];
    let mut data = json::of_window(figures);
    if !figures.has_matrix() {
        keep_weakest(&mut data["classes"]);
    }
    keep_weakest(&mut data["segments"]);
    let [recall, precision] = verdict.map_or([None; 2], |verdict| verdict.baseline);
    data["model"] = json!(name.model);
    data["version"] = json!(name.version);
    data["baseline"] = json!({ "recall": recall.filter(|_| figures.is_fair()), "precision": precision.filter(|_| figures.is_whole()) });
    let open = verdict.iter().flat_map(|verdict| &verdict.open).map(|(&alert, findings)| {
        let slices: Vec<_> = findings.iter().map(|finding| alerts::of_finding(alert, finding)).collect();
        json!({ "name": alert.name(), "slices": slices })
    });
    data["alerts"] = open.collect();
    data["examples"] = json!(Vec::from_iter(
        model.mistakes.iter().take(MAX_ROWS).map(|mistake| Example::of(task, report, name, mistake))
    ));
    let length = report.rules.windows[window].length;
    data["trend"] = if figures.is_fair() && !model.sampling[window].lacks_a_class {
        trend(figures, window, length)
    } else {
        json!([])
    };
    data["curve"] = if figures.is_whole() { curve(&figures.scored) } else { json!([]) };
    data
}

fn keep_weakest(rows: &mut Value) {
    if let Some(rows) = rows.as_array_mut() {
        let recall = |row: &Value| row["recall"].as_f64().unwrap_or(f64::INFINITY);
        rows.sort_by(|one, other| recall(one).total_cmp(&recall(other)));
        rows.truncate(MAX_ROWS);
    }
}

/// Overall recall and precision through the window. A point takes as long as its cases need.
fn trend(figures: &Figures, window: usize, length: Seconds) -> Value {
    let (model, clock, whole) = (figures.model, figures.report.clock, figures.is_whole());
    let (weights, unit) = figures.report.positive().map_or(([1.0; 2], 1.0), |positive| {
        let classes = [positive, 1 - positive];
        (
            classes.map(|class| model.sampling[window].weight(class)),
            classes.map(|class| figures.unit(positive, class)).into_iter().fold(0.0, f64::max),
        )
    });
    let from = clock.saturating_sub(length);
    // The clock is the slowest shard's, so others may have buckets past it.
    let recent =
        model.history.iter().rev().skip_while(|&&(start, _)| start > clock).take_while(|&&(start, _)| start >= from);
    let (mut points, mut counts, mut end) = (Vec::new(), ClassCounts::default(), clock);
    for &(start, [hits, false_alarms, misses, _]) in recent {
        counts = [counts, ClassCounts { hits, false_alarms, misses }.weighted(weights)].into_iter().sum();
        if end - start >= length / TREND_POINTS && counts.actual() >= TREND_POINT_CASES * unit {
            let x = f64::from(start.midpoint(end) - from) / f64::from(length);
            points
                .push(json!({ "x": x, "recall": counts.recall(), "precision": counts.precision().filter(|_| whole && figures.report.positive().is_some()) }));
            (counts, end) = (ClassCounts::default(), start);
        }
    }
    points.into()
}

/// False-positive rate, recall and precision, thinned to the points that show.
fn curve(scored: &Ranking) -> Value {
    let negatives = scored.negatives;
    let points = scored.sweep().filter_map(|(_, counts)| {
        Some([ratio(counts.false_alarms, negatives)?, counts.recall()?, counts.precision()?])
    });
    let mut points: Vec<[f64; 3]> = points.collect();
    points.dedup_by_key(|point| point.map(|value| (value * CURVE_POINTS) as u32));
    json!(points)
}
