//! `/compare`, and a comparison for people to read.

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use serde::Deserialize;

use super::terminal::{count, grid, printable, share};
use crate::compare::{Comparison, Criterion, DEFAULT_MARGIN, Decision, Question};
use crate::config::duration;
use crate::engine::Rules;
use crate::status::Monitor;

const USUAL_WINDOW: u32 = 86_400;

/// Parameters that are empty count as absent, as templates leave them so.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    task: String,
    baseline: String,
    candidate: String,
    metric: String,
    margin: String,
    window: String,
}

/// The position of the first window of a day or more, which has both a night and a day in it.
pub fn usual_window(rules: &Rules) -> usize {
    rules.windows.partition_point(|window| window.length < USUAL_WINDOW).min(rules.windows.len() - 1)
}

/// The position of the window of that length, or without one of the usual window.
pub fn window(rules: &Rules, length: &str) -> Result<usize> {
    if length.is_empty() {
        return Ok(usual_window(rules));
    }
    let (seconds, names) = (duration(length)?, Vec::from_iter(rules.windows.iter().map(|window| &*window.name)));
    let position = rules.windows.iter().position(|window| window.length == seconds);
    position.with_context(|| format!("the task has no window {length:?}; its windows are {}", names.join(", ")))
}

pub fn metric_name(metric: Criterion) -> String {
    metric.to_possible_value().map_or_else(String::new, |value| value.get_name().into())
}

/// An error is the caller's. What may pass with time is an inconclusive answer, so that polling goes on.
pub fn answer(monitor: &Monitor, query: Query) -> Result<Comparison> {
    let task = monitor.task(Some(&*query.task).filter(|name| !name.is_empty())).map_err(|why| anyhow!(why))?;
    let metrics = Vec::from_iter(Criterion::value_variants().iter().copied().map(metric_name)).join(", ");
    let metric = match &*query.metric {
        "" => Criterion::default(),
        name => Criterion::from_str(name, true).ok().with_context(|| format!("the metric must be one of {metrics}"))?,
    };
    let margin = if query.margin.is_empty() { DEFAULT_MARGIN } else { query.margin.parse().unwrap_or(f64::NAN) };
    let (window, question) = (
        window(&task.task.rules, &query.window)?,
        Question { names: [query.baseline, query.candidate], metric, margin },
    );
    question.validate(&task.task.rules)?;
    Ok(task
        .view()
        .figures()
        .map_or_else(Comparison::inconclusive, |report| question.answer(report, window, report.clock)))
}

pub fn table(question: &Question, comparison: &Comparison) -> String {
    let ([baseline, candidate], metric) = (&question.names, metric_name(question.metric).replace('_', " "));
    let is_cost = question.metric == Criterion::Cost;
    let signed = |value: Option<f64>| match value {
        None => "unbounded".into(),
        Some(value) if is_cost => format!("{:+.1}%", 100.0 * value),
        Some(value) => format!("{value:+.4}"),
    };
    let margin =
        if is_cost { format!("{}%", (question.margin * 1e8).round() / 1e6) } else { question.margin.to_string() };
    let verdict = match comparison.verdict {
        Decision::Pass => {
            format!("Pass: the {metric} of {candidate} is no more than {margin} worse than that of {baseline}.")
        }
        Decision::Fail => {
            format!("Fail: the {metric} of {candidate} is more than {margin} worse than that of {baseline}.")
        }
        Decision::Inconclusive => format!("Inconclusive: {}.", comparison.reason.as_deref().unwrap_or_default()),
    };
    if comparison.baseline.is_none() {
        return printable(&verdict) + "\n";
    }
    let rows = [
        vec![String::new(), if is_cost { "cost per case".into() } else { metric }],
        vec![baseline.clone(), share(comparison.baseline)],
        vec![candidate.clone(), share(comparison.candidate)],
        vec![
            "difference".into(),
            signed(comparison.difference),
            format!("(95%: {} to {})", signed(comparison.lower), signed(comparison.upper)),
        ],
    ];
    let method = if comparison.paired { "Paired on the ids that both scored" } else { "Unpaired" };
    format!("{}\n{method}, with {} cases.\n{}\n", grid(1, rows), count(comparison.cases as f64), printable(&verdict))
}
