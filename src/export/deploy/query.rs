//! Expands the short form in which dashboards name the service's metrics.
//!
//! `@recall` becomes `max by (LABELS) (streameval_recall{SELECTOR})`, which drops the labels of the pod, so a
//! series outlives a fail-over. Further matchers may follow in braces. `@@name` is the bare series.

use crate::export::Metric;
use crate::export::metric::Level;

/// What a dashboard's variables choose, for the labels of each level.
#[derive(Clone, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selector {
    task: String,
    version: String,
    window: String,
}

pub fn expand(short: &str, selector: &Selector, by: &str) -> String {
    let Some((before, rest)) = short.split_once('@') else { return short.into() };
    let (is_bare, rest) = rest.strip_prefix('@').map_or((false, rest), |rest| (true, rest));
    let (name, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len()));
    let (own, rest) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).unwrap_or(("", rest));
    let metric = Metric::ALL.iter().find(|metric| metric.name() == name.trim_end_matches("_bucket"));
    let level = metric.expect("the built-in dashboards are tested").level();
    let chosen =
        [(Level::Task, &selector.task), (Level::Version, &selector.version), (Level::Window, &selector.window)];
    let matchers = chosen.into_iter().filter(|&(of, _)| level <= of).map(|(_, matchers)| matchers.as_str());
    let matchers = Vec::from_iter(matchers.chain([own]).filter(|matchers| !matchers.is_empty())).join(", ");
    let series = format!("streameval_{name}{{{matchers}}}");
    let expanded = match level {
        _ if is_bare => series,
        // While a task catches up, its windows are of the past.
        Level::Window => format!("max by ({by}) ({series} unless on (task) streameval_shard_caught_up == 0)"),
        _ => format!("max by ({by}) ({series})"),
    };
    [before, &expanded, &expand(rest, selector, by)].concat()
}
