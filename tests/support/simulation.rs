//! The real engine and exporter under simulated time, and the shipped rules run on their scrapes.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use streameval::config::{Config, Task};
use streameval::engine::{Arrival, Engine, Event, Prediction, Report};
use streameval::export::{Monitor, ShardStatus, TaskMonitor, TaskStatus, prometheus};

use super::process::output;
use super::project;

pub const DAY: u32 = 86_400;
pub const START: u32 = 20_000 * DAY;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub version: &'a str,
    pub segment: &'a str,
    pub actual: u8,
    pub predicted: u8,
    pub score: Option<f64>,
}

impl Pair<'_> {
    pub fn positive(caught: bool) -> Self {
        Self { version: "v1", segment: "", actual: 1, predicted: caught.into(), score: None }
    }
}

pub struct Replica {
    task: Task,
    pub engine: Engine,
}

impl Replica {
    /// `settings` are the keys of one task.
    pub fn new(settings: &str) -> Self {
        let task = Config::parse(&format!("max_memory = '1GB'\n[tasks.t]\n{settings}"), &[]).unwrap().tasks.remove(0);
        Self { engine: Engine::new(task.rules.clone(), START), task }
    }

    pub fn add(&mut self, pair: Pair, at: u32) {
        let (class, outcome) = ([b'0' + pair.predicted], [b'0' + pair.actual]);
        let prediction = Prediction {
            model: b"m",
            version: pair.version.as_bytes(),
            class: &class,
            score: pair.score,
            segments: [pair.segment.as_bytes(); _],
        };
        self.engine
            .offer(&Event { id: None, at, prediction: Some(prediction), outcome: Some(&outcome) }, Arrival::at(at))
            .unwrap();
    }

    pub fn advance(&mut self, clock: u32) {
        self.engine.advance(clock);
        self.engine.publish();
    }

    pub fn report(&self) -> Report {
        Report::of(&self.task.rules, &[self.engine.board()])
    }

    /// What a healthy owner of one of `shards` shards would answer.
    pub fn scrape(&self, shard: u32, shards: u32) -> String {
        let status = ShardStatus {
            board: self.engine.board(),
            memory_bytes: 0,
            short_of_memory: false,
            ready: true,
            lag_seconds: 0,
            blocked_seconds: 0,
            watermarks: [0; 2],
            backlog_seconds: 0,
            now: self.engine.clock(),
            clock_step: None,
            lag_records: vec![0; 2],
            lost_records: vec![0; 2],
            lost_at: None,
            feeds: [None; 2],
            saved_at: Instant::now(),
            saving_fails: false,
            misplaced_ids: false,
        };
        let status = TaskStatus {
            kafka_up: true,
            shard_count: Some(shards),
            lease_until: Some(Instant::now() + Duration::from_secs(600)),
            shards: [(shard, Some(status))].into(),
            ..TaskStatus::default()
        };
        let tasks = vec![Arc::new(TaskMonitor { task: self.task.clone(), status: status.into() })];
        prometheus::of_service(&Monitor { tasks, max_memory_bytes: 1 << 30 })
    }
}

/// Scrapes at a fixed interval, and what the rules must make of them.
pub struct Replay {
    interval_minutes: usize,
    series: BTreeMap<String, Vec<Option<String>>>,
    steps: usize,
    checks: Vec<Value>,
}

impl Replay {
    pub fn new(interval_minutes: usize) -> Self {
        Self { interval_minutes, series: BTreeMap::new(), steps: 0, checks: Vec::new() }
    }

    /// One scrape for each replica.
    pub fn record(&mut self, scrapes: &[String]) {
        for (instance, scrape) in scrapes.iter().enumerate() {
            for (series, value) in
                scrape.lines().filter(|line| line.starts_with("streameval_")).filter_map(|line| line.rsplit_once(' '))
            {
                let (name, labels) = series.split_once('{').unwrap_or((series, "}"));
                let labels = labels
                    .trim_end_matches('}')
                    .split(',')
                    .filter(|label| !label.ends_with("=\"\""))
                    .collect::<Vec<_>>()
                    .join(",");
                let values = self.series.entry(format!("{name}{{instance=\"{instance}\",{labels}}}")).or_default();
                values.resize(self.steps, None);
                values.push(Some(value.into()));
            }
        }
        self.steps += 1;
    }

    /// Demands that the query give this one number at the step last recorded.
    pub fn expect(&mut self, query: &str, value: f64) {
        let (expr, eval_time) =
            (format!("sum({query}) or vector(0)"), format!("{}m", (self.steps - 1) * self.interval_minutes));
        self.checks
            .push(json!({ "expr": expr, "eval_time": eval_time, "exp_samples": [{ "labels": "{}", "value": value }] }));
    }

    pub fn expect_firing(&mut self, alert: &str, alerts: u8) {
        self.expect(&format!("ALERTS{{alertname=\"{alert}\",alertstate=\"firing\"}}"), alerts.into());
    }

    #[track_caller]
    pub fn check(self) {
        let series = self.series.into_iter().map(|(series, mut values)| {
            values.resize(self.steps + 1, None);
            json!({ "series": series, "values": values.iter().map(|value| value.as_deref().unwrap_or("stale")).collect::<Vec<_>>().join(" ") })
        });
        let interval = format!("{}m", self.interval_minutes);
        let test = json!({
            "rule_files": [project("config/prometheus/rules/*.yml")],
            "group_eval_order": ["streameval-fleet", "streameval-pipeline", "streameval-quality"],
            "evaluation_interval": interval,
            "tests": [{ "interval": interval, "input_series": series.collect::<Vec<_>>(), "promql_expr_test": self.checks }],
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, test.to_string()).unwrap();
        output(Command::new("promtool").args(["test", "rules"]).arg(file.path()));
    }
}
