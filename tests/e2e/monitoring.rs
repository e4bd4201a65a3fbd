//! Prometheus, Alertmanager, the dashboards and the status page, on live traffic.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::World;
use crate::page::browse;
use crate::support::broker::Broker;
use crate::support::model::Setting;
use crate::support::process::{Process, free_port, output};
use crate::support::service::{Service, config};
use crate::support::{eventually, expect, fetched, http, now, project};

struct Prometheus {
    port: u16,
    _process: Process,
}

fn shipped(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

impl Prometheus {
    /// The shipped configuration, sped up and pointed at loopback.
    fn start(version: u8, folder: &Path, services: &[&Service], alertmanager: u16) -> Self {
        let program: PathBuf = if version == 2 { "prometheus".into() } else { fetched("prometheus3/prometheus") };
        let folder = &folder.join(version.to_string());
        std::fs::create_dir(folder).unwrap();
        let config = shipped("config/prometheus/prometheus.yml")
            .replace("15s", "1s")
            .replace("global:", &format!("global:\n  external_labels: {{ prometheus: '{version}' }}"))
            .replace("alertmanager:9093", &format!("'127.0.0.1:{alertmanager}'"));
        let config = config.replace("rules/*.yml", project("config/prometheus/rules/*.yml").to_str().unwrap());
        let targets: Vec<_> = services.iter().map(|service| format!("127.0.0.1:{}", service.port)).collect();
        let config =
            format!("{}static_configs: [{{ targets: {targets:?} }}]", config.split("dns_sd_configs").next().unwrap());
        std::fs::write(folder.join("prometheus.yml"), config).unwrap();
        let port = free_port();
        let arguments = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=tsdb",
            &format!("--web.listen-address=127.0.0.1:{port}"),
        ];
        Self { port, _process: Process::spawn(Command::new(program).current_dir(folder).args(arguments)) }
    }

    fn ask(&self, path: &str) -> Result<Value, String> {
        http::get_ok(self.port, &format!("/api/v1/{path}"))
            .map(|body| serde_json::from_str::<Value>(&body).unwrap()["data"].take())
    }

    fn query(&self, query: &str) -> Result<Vec<f64>, String> {
        let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish();
        let found = self.ask(&format!("query?{query}"))?;
        Ok(found["result"]
            .as_array()
            .unwrap()
            .iter()
            .map(|sample| sample["value"][1].as_str().unwrap().parse().unwrap())
            .collect())
    }

    fn assert_rules_are_healthy(&self) {
        let groups = self.ask("rules").unwrap();
        for rule in groups["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap()) {
            assert_eq!(rule["health"], "ok", "{rule}");
        }
    }
}

fn assert_promtool_accepts(service: &Service, folder: &Path) {
    std::fs::write(folder.join("scrape"), http::get_ok(service.port, "/metrics").unwrap()).unwrap();
    output(
        Command::new("promtool").args(["check", "metrics"]).stdin(std::fs::File::open(folder.join("scrape")).unwrap()),
    );
}

#[test]
fn exact_values_reach_prometheus_and_a_drop_reaches_a_webhook_through_a_fail_over() {
    let (mut world, folder, pages) =
        (World::new(4, 4), tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Vec::<Value>::new())));
    let received = pages.clone();
    let webhook = http::serve(move |_, body| {
        received.lock().unwrap().push(serde_json::from_str(body).unwrap());
        (200, String::new())
    });
    let routes = shipped("config/alertmanager/alertmanager.yml")
        .replace("group_wait: 30s", "group_wait: 3s")
        .replace("group_by: [", "group_by: [prometheus, ");
    let routes = routes.replace(
        r#"# webhook_configs: [{ url: "https://pager.example/hook" }]"#,
        &format!("webhook_configs: [{{ url: 'http://127.0.0.1:{webhook}/' }}]"),
    );
    std::fs::write(folder.path().join("alertmanager.yml"), routes).unwrap();
    let port = free_port();
    let arguments = [
        "--config.file=alertmanager.yml",
        "--storage.path=.",
        "--cluster.listen-address=",
        &format!("--web.listen-address=127.0.0.1:{port}"),
    ];
    let _alertmanager = Process::spawn(Command::new(fetched("alertmanager")).current_dir(&folder).args(arguments));

    world.send_new(1000);
    let (producer, mut rng) = (world.broker.producer(&[]), fastrand::Rng::with_seed(5));
    let mut send_positives = |cases: u32, recall_in_germany: f64, ages: std::ops::Range<u32>| {
        for _ in 0..cases {
            let (id, at, country) =
                (rng.u64(..).to_string(), now() - rng.u32(ages.clone()), ["DE", "US"][rng.usize(..2)]);
            let caught = rng.f64() < if country == "DE" { recall_in_germany } else { 0.8 };
            let fields = format!(r#""model":"gbm","version":"v3","country":"{country}","prediction":{caught}"#);
            producer.send("predictions", Some(&id), format!(r#"{{{fields},"timestamp":{at}}}"#), now());
            producer.send("outcomes", Some(&id), format!(r#"{{"outcome":1,"timestamp":{at}}}"#), now());
        }
        producer.flush();
    };
    send_positives(20_000, 0.8, 0..200_000);
    let config = world.config("windows = ['3d']\nsegments = ['country']\nco_partitioned = true");
    let mut replicas = vec![Service::start(&config), Service::start(&config)];
    let servers = [2, 3].map(|version| Prometheus::start(version, folder.path(), &[&replicas[0], &replicas[1]], port));
    let cells = Setting::WEEK.cells(&world.sent, 0..=u32::MAX);
    let [hits, misses] = [1, 0].map(|predicted| cells[&("m0".into(), 1, predicted)] as f64);
    for prometheus in &servers {
        eventually("both replicas to count", || {
            expect(prometheus.query("count by (instance) (streameval_shard_caught_up)")?, vec![2.0; 2])
        });
        for name in ["streameval_recall", "model:streameval_recall:ratio"] {
            eventually(name, || {
                expect(prometheus.query(&format!("{name}{{model='m0'}}"))?, vec![hits / (hits + misses)])
            });
        }
        eventually("the baseline", || {
            expect(prometheus.query("abs(streameval_baseline_recall{model='gbm'} - 0.8) < bool 0.02")?, vec![1.0])
        });
        assert_eq!(prometheus.query("ALERTS{severity='critical', alertstate='firing', model='gbm'}"), Ok(Vec::new()));
    }

    let broke_at = now();
    send_positives(1000, 0.3, 0..1);
    replicas.retain(|replica| replica.scrape().select("figures_complete").is_empty());
    assert_eq!(replicas.len(), 1, "one replica leads, and has now been killed");
    let paged = |version: &str| {
        let pages = pages.lock().unwrap();
        let mut alerts = pages.iter().flat_map(|page| page["alerts"].as_array().unwrap());
        let is_meant = |alert: &&Value| {
            alert["labels"]["prometheus"] == version
                && alert["labels"]["alertname"] == "RecallDrop"
                && alert["labels"]["model"] == "gbm"
        };
        alerts.find(is_meant).cloned().ok_or("none yet".to_owned())
    };
    for (prometheus, version) in servers.iter().zip(["2", "3"]) {
        let alert = eventually("a page", || {
            send_positives(1, 0.3, 0..1);
            paged(version)
        });
        assert_eq!(["task", "model", "version"].map(|label| &alert["labels"][label]), ["default", "gbm", "v3"]);
        let text = alert["annotations"]["description"].as_str().unwrap();
        assert!(
            ["country = DE: 0.", "now, against a baseline of 0.", "cases since 20"]
                .iter()
                .all(|words| text.contains(words)),
            "{text}"
        );
        prometheus.assert_rules_are_healthy();
    }
    let began = replicas[0].scrape().sum(r#"alert_began_timestamp_seconds{alert="RecallDrop",value="DE"}"#);
    assert!((broke_at - 600..broke_at + 60).contains(&(began as u32)), "{began} for {broke_at}");
    assert_promtool_accepts(&replicas[0], folder.path());

    drop(replicas);
    let open = r#"ALERTS{alertname="RecallDrop", model="gbm", alertstate="firing"} unless on () streameval_alert_open"#;
    eventually("the alert to outlast the service", || expect(servers[1].query(open)?, vec![1.0]));
    let successor = Service::start(&config);
    successor.wait_for(r#"alert_open{alert="RecallDrop",model="gbm"}"#, 1.0);
}

fn queries(dashboard: &Value) -> Vec<String> {
    let panels = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array()).flatten();
    let variables = dashboard["templating"]["list"].as_array().unwrap().iter().filter_map(|variable| {
        let (series, label) =
            variable["query"].as_str()?.strip_prefix("label_values(")?.strip_suffix(')')?.rsplit_once(", ")?;
        Some(format!("count by ({label}) ({series})"))
    });
    let marks = dashboard["annotations"]["list"].as_array().unwrap();
    panels.chain(marks).map(|target| target["expr"].as_str().unwrap().into()).chain(variables).collect()
}

#[test]
fn demo_traffic_fills_every_dashboard_query_and_the_status_page() {
    let (broker, folder) = (Broker::start(), tempfile::tempdir().unwrap());
    let demo = Service::with("demo", &config(&broker.address, folder.path().join("state"), ""), &[]).ready();
    let prometheus = Prometheus::start(3, folder.path(), &[&demo], free_port());

    let link = eventually("the demo's alert", || {
        let alerts = prometheus.ask("alerts")?;
        let is_meant =
            |alert: &&Value| alert["labels"]["alertname"] == "RecallDrop" && alert["labels"]["model"] == "champion";
        let alert = alerts["alerts"].as_array().unwrap().iter().find(is_meant).ok_or("none yet")?;
        Ok(alert["annotations"]["page_url"].as_str().unwrap().to_owned())
    });
    browse("story", &demo, &[&link]);

    let dashboards: Vec<_> =
        std::fs::read_dir(project("grafana/dashboards")).unwrap().map(|entry| entry.unwrap().path()).collect();
    let all: Vec<_> = dashboards
        .iter()
        .flat_map(|path| queries(&serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()))
        .collect();
    assert!(all.len() > 60);
    for query in all {
        // Some panels are for binary tasks, and some for multiclass ones.
        let of_models = [("fraud", "champion"), ("routing", "router")].map(|(task, model)| {
            let values = [
                ("$task", task),
                ("$model", model),
                ("$version", ".*"),
                ("$window", "7d"),
                ("$__rate_interval", "1m"),
                ("$__interval", "1h"),
            ];
            values.iter().fold(query.clone(), |query, (variable, value)| query.replace(variable, value))
        });
        eventually(&query, || {
            let found = [prometheus.query(&of_models[0])?, prometheus.query(&of_models[1])?].concat();
            expect(found.iter().any(|value| value.is_finite()), true)
        });
    }
    prometheus.assert_rules_are_healthy();
    assert_promtool_accepts(&demo, folder.path());
}

#[test]
fn dashboards_fit_grafanas_published_types() {
    output(
        Command::new("node")
            .arg(project("tests/e2e/scripts/dashboards.mjs"))
            .arg(project("grafana/dashboards"))
            .current_dir(fetched("node")),
    );
}

#[test]
fn the_compose_file_is_valid_pinned_and_on_loopback() {
    let compose = output(
        Command::new(fetched("compose/bin/docker-compose"))
            .current_dir(project(""))
            .args(["config", "--format", "json"]),
    );
    let compose: Value = serde_json::from_str(&compose).unwrap();
    for service in compose["services"].as_object().unwrap().values() {
        assert!(
            service["image"].as_str().is_none_or(|image| image.ends_with(|last: char| last.is_ascii_digit())),
            "{service}"
        );
        assert!(service["ports"].as_array().unwrap().iter().all(|port| port["host_ip"] == "127.0.0.1"), "{service}");
        let binds = service["volumes"].as_array().unwrap().iter().filter(|volume| volume["type"] == "bind");
        binds.for_each(|volume| assert!(Path::new(volume["source"].as_str().unwrap()).exists(), "{volume}"));
    }
    output(Command::new("promtool").args(["check", "config"]).arg(project("config/prometheus/prometheus.yml")));
}
