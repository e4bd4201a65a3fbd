//! A task's state, its problems, and what has become of its events.

use serde_json::{Value, json};

use super::Overview;
use crate::diagnosis::{Advice, Diagnosis};
use crate::export::json;
use crate::status::View;

pub fn describe(view: &View, overview: &Overview, window: usize) -> Value {
    let (status, rules, diagnoses) = (&view.status, &view.task.rules, diagnoses(view, overview));
    let problems = diagnoses.iter().map(|diagnosis| diagnosis.explain(view.task, Advice::Keys));
    let rejections = status.rejections.iter().map(|((stream, rejection), note)| {
        let (stream, reason) = (stream.name(), rejection.reason.name());
        json!({ "stream": stream, "reason": reason, "why": note.explanation, "example": note.example, "count": note.count })
    });
    let (health, state) = state(view, overview, &diagnoses);
    let mut task = json!({
        "name": view.task.name,
        "windows": Vec::from_iter(rules.windows.iter().map(|window| (&window.name, window.length))),
        "window": rules.windows[window].name,
        "length": rules.windows[window].length,
        "wait": rules.wait,
        "positive": rules.positive,
        "health": health,
        "state": state,
        "problems": Vec::from_iter(problems),
        "is_elsewhere": status.joined && status.why_not_ready().is_none() && !status.leads(),
        "leader": status.leader,
        "lag": status.restored().flat_map(|shard| &shard.lag_records).sum::<u64>(),
        "rejections": Vec::from_iter(rejections),
    });
    if let Some(report) = &view.report {
        let delays = [0.5, 0.99].map(|quantile| report.delays.value_at_quantile(quantile));
        task["clock"] = report.clock.into();
        task["events"] = json::of_events(report);
        task["delay"] = json!((!report.delays.is_empty()).then_some(delays));
    }
    task
}

fn diagnoses(view: &View, overview: &Overview) -> Vec<Diagnosis> {
    let mut found = view.diagnoses();
    if view.figures().is_ok() {
        let is_new = |why: &Diagnosis| found.iter().all(|known| known.subject() != why.subject());
        let why_empty = view.why_empty().filter(|why| !overview.has_pairs && is_new(why));
        found.extend(why_empty.into_iter().chain(overview.diagnoses.iter().cloned()));
    }
    found
}

/// A colour's name and a few words. Only a task that counts, with nothing wrong, is good.
fn state(view: &View, overview: &Overview, diagnoses: &[Diagnosis]) -> (&'static str, String) {
    let status = &view.status;
    let (health, state) = match status.why_not_ready() {
        _ if status.stopped.is_some() => ("bad", "stopped"),
        _ if status.obstacle().is_some() => ("bad", "cannot read"),
        Some(why) => return ("warn", why),
        None if view.report.is_none() => ("soft", "standing by"),
        None if !status.leads() => ("soft", "counting for another replica"),
        None if !status.is_complete() => ("warn", "waiting for the other replicas' counts"),
        None if !overview.has_pairs => ("warn", "counting nothing"),
        None if !diagnoses.is_empty() => ("warn", "needs attention"),
        None => ("good", "live"),
    };
    (health, state.into())
}
