//! Writes the rules as YAML.

use clap::ValueEnum;
use serde::Deserialize;

use crate::detect::Alert;
use crate::export::prometheus::RULES_VERSION;

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum RulesFormat {
    /// A rule file, for Prometheus, Mimir, Thanos or vmalert
    #[default]
    Prometheus,
    /// A PrometheusRule, for the Prometheus Operator
    Operator,
}

/// Where alerts link to.
pub struct Links {
    pub runbook: String,
    pub grafana: String,
    /// `None` takes the address that Prometheus scrapes.
    pub page: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    ratios: Vec<String>,
    model_alerts: Vec<ModelAlert>,
    slices: String,
    page_url: String,
    records: Vec<Record>,
    alerts: Vec<PipelineAlert>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelAlert {
    alert: Alert,
    measure: Option<String>,
    summary: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    name: String,
    expr: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PipelineAlert {
    name: String,
    expr: String,
    r#for: Option<String>,
    summary: String,
    /// A setting is at fault, and nobody is paged.
    is_warning: bool,
    /// It has no `task` label.
    is_of_process: bool,
}

const HEADER: &str = "# Written by `streameval export rules`. Export them again whenever the binary changes.\n";
const OPERATOR_HEADER: &str =
    "apiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nmetadata:\n  name: streameval\nspec:\n";
const ALERT_OPEN: &str = "model:streameval_alert_open:max";

pub fn rules(format: RulesFormat, links: &Links) -> String {
    let source: Source = toml::from_str(include_str!("rules.toml")).expect("the built-in rules are tested");
    let page = links.page.as_ref().unwrap_or(&source.page_url);
    // One series whichever pod exports it, so that its last value is the latest word.
    let quality = record(ALERT_OPEN, "max by (task, model, version, alert) (streameval_alert_open)")
        + &String::from_iter(source.model_alerts.iter().map(|alert| model_alert(alert, &source.slices, links, page)));
    let pipeline = String::from_iter(source.records.iter().map(|rule| record(&rule.name, &rule.expr)))
        + &String::from_iter(source.alerts.iter().map(|alert| pipeline_alert(alert, links, page)));
    let groups = [("quality", quality), ("pipeline", pipeline), ("ratios", ratios(&source.ratios))]
        .map(|(name, rules)| item(&(field("name", &format!("streameval-{name}")) + &nested("rules", &rules))));
    let groups = nested("groups", &groups.concat());
    match format {
        RulesFormat::Prometheus => [HEADER, &groups].concat(),
        RulesFormat::Operator => [HEADER, OPERATOR_HEADER, &indented(&groups)].concat(),
    }
}

fn record(name: &str, expr: &str) -> String {
    item(&(field("record", name) + &field("expr", expr)))
}

/// Nothing is recorded while a task catches up, because its figures are then of the past.
fn ratios(metrics: &[String]) -> String {
    let latest = |name: &str, metric: &str| {
        let labels = if metric == "predicted_ratio" { "window, class" } else { "window" };
        let expr = format!("max by (task, model, version, {labels}) (streameval_{metric})");
        record(&format!("model:streameval_{name}"), &(expr + " unless on (task) streameval_shard_caught_up == 0"))
    };
    let ratios = metrics.iter().map(|metric| latest(&format!("{}:ratio", metric.trim_end_matches("_ratio")), metric));
    latest("pairs:sum", "pairs") + &String::from_iter(ratios)
}

fn model_alert(rule: &ModelAlert, slices: &str, links: &Links, page: &str) -> String {
    let (name, runbook) = (rule.alert.name(), runbook_url(links, rule.alert.name()));
    // It reads the last value for three days, and so stays open while the service is away.
    let expr = format!("last_over_time({ALERT_OPEN}{{alert=\"{name}\"}}[3d]) == 1");
    // The empty `alert` label removes it from the alert, and leaves it for the description to read.
    let labels = [severity(rule.alert.is_warning()), field("cause", "model"), field("alert", "")].concat()
        + &rule.measure.as_ref().map(|measure| field("measure", measure)).unwrap_or_default();
    let summary = rule.summary.replace("<model>", "{{ $labels.model }} {{ $labels.version }}");
    let of_version = |prefix| query_string(prefix, &["task", "model", "version"]);
    let annotations = [
        template("summary", &(summary + " ({{ $labels.task }})")),
        template("description", &format!("{slices}Runbook: {runbook}")),
        template("runbook_url", &runbook),
        template("dashboard_url", &format!("{}/d/streameval-model?{}", links.grafana, of_version("var-"))),
        template("page_url", &format!("{page}/?{}", of_version(""))),
    ];
    alert(name, &field("expr", &expr), &labels, &annotations.concat())
}

fn pipeline_alert(rule: &PipelineAlert, links: &Links, page: &str) -> String {
    let condition = field("expr", &rule.expr.replace("<rules_version>", &RULES_VERSION.to_string()))
        + &rule.r#for.as_ref().map(|time| field("for", time)).unwrap_or_default();
    let labels =
        severity(rule.is_warning) + &field("cause", if rule.is_warning { "configuration" } else { "pipeline" });
    let mut annotations =
        template("summary", &rule.summary) + &template("runbook_url", &runbook_url(links, &rule.name));
    let dashboard = format!("{}/d/streameval-pipeline", links.grafana);
    if rule.is_of_process {
        annotations += &template("dashboard_url", &dashboard);
    } else {
        annotations += &template("dashboard_url", &format!("{dashboard}?{}", query_string("var-", &["task"])));
        annotations += &template("page_url", &format!("{page}/?{}", query_string("", &["task"])));
    }
    alert(&rule.name, &condition, &labels, &annotations)
}

fn alert(name: &str, condition: &str, labels: &str, annotations: &str) -> String {
    item(&[&field("alert", name), condition, &nested("labels", labels), &nested("annotations", annotations)].concat())
}

fn severity(is_warning: bool) -> String {
    field("severity", if is_warning { "warning" } else { "critical" })
}

fn runbook_url(links: &Links, alert: &str) -> String {
    if links.runbook.contains('#') {
        links.runbook.clone()
    } else {
        format!("{}#{}", links.runbook, alert.to_lowercase())
    }
}

fn query_string(prefix: &str, labels: &[&str]) -> String {
    Vec::from_iter(labels.iter().map(|label| format!("{prefix}{label}={{{{ $labels.{label} | urlquery }}}}"))).join("&")
}

/// Keeps the value's line breaks.
fn field(key: &str, value: &str) -> String {
    scalar(key, value, "|-")
}

/// Turns the value's line breaks into spaces.
fn template(key: &str, value: &str) -> String {
    scalar(key, value, ">-")
}

fn scalar(key: &str, value: &str, block_style: &str) -> String {
    match value {
        _ if value.contains('\n') => format!("{key}: {block_style}\n{}", indented(value)),
        _ if !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-:".contains(c)) => {
            format!("{key}: {value}\n")
        }
        _ => format!("{key}: '{}'\n", value.replace('\'', "''")),
    }
}

fn nested(key: &str, yaml: &str) -> String {
    format!("{key}:\n{}", indented(yaml))
}

fn item(yaml: &str) -> String {
    format!("- {}", &indented(yaml)[2..])
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}
