//! Alerts in words and as JSON, for the log, the page, the demo and the file commands.

use serde_json::{Value, json};

use super::terminal::{count, time};
use crate::detect::{Alert, Finding, Transition};
use crate::engine::Slice;

/// A slice's `class`, `segment` and `value`, of which those that do not apply are empty.
pub fn labels(slice: &Slice) -> [(&'static str, &str); 3] {
    let (class, segment, value): (&str, &str, &str) = match slice {
        Slice::Whole => ("", "", ""),
        Slice::Class(class) => (class, "", ""),
        Slice::Segment(segment, value) => ("", segment, value),
    };
    [("class", class), ("segment", segment), ("value", value)]
}

/// The share that an alert is about, in one of its slices.
pub fn subject(alert: Alert, slice: &Slice) -> String {
    match (alert, slice) {
        (Alert::OneClassPredicted, Slice::Class(class)) => format!("Share of classes other than {class}"),
        (Alert::FlagRateShift, Slice::Class(class)) => format!("Share of class {class}"),
        (Alert::FlagRateShift, _) => "Confirmed hits per prediction".into(),
        (_, Slice::Whole) => "Overall".into(),
        (_, Slice::Class(class)) => format!("Class {class}"),
        (_, Slice::Segment(segment, value)) => format!("{segment} = {value}"),
    }
}

pub fn of_finding(alert: Alert, finding: &Finding) -> String {
    let Finding { slice, began, now, baseline, cases } = finding;
    let what = subject(alert, slice);
    let against = if alert == Alert::RecallBelowFloor { "floor" } else { "baseline" };
    // Shares near 0 or 1 need more digits to differ.
    let digits = if (0.02..0.98).contains(baseline) { 3 } else { 5 };
    format!(
        "{what}: {now:.digits$} against a {against} of {baseline:.digits$}, over {} cases since {}",
        count(*cases),
        time(*began)
    )
}

pub fn of_transition(Transition { alert, of, at, findings }: &Transition) -> String {
    let verb = if findings.is_empty() { "closed" } else { "opened" };
    let slices = findings.iter().map(|finding| format!(" {}.", of_finding(*alert, finding)));
    format!("{} {verb} for {of} at {}.{}", alert.name(), time(*at), slices.collect::<String>())
}

pub fn finding_json(finding: &Finding) -> Value {
    let mut object = json!({ "now": finding.now, "baseline": finding.baseline, "cases": finding.cases as u64, "began": finding.began });
    labels(&finding.slice).into_iter().for_each(|(name, value)| object[name] = value.into());
    object
}
