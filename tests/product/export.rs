//! `streameval export`, and the shipped copies of its output.

use std::fs::read_to_string;
use std::process::Command;

use crate::support::process::output;
use crate::support::{BINARY, project};

fn export(arguments: &[&str]) -> String {
    output(Command::new(BINARY).arg("export").args(arguments))
}

#[test]
fn the_shipped_rules_and_dashboards_are_its_output() {
    let assert_shipped = |path: &str, wanted: String| {
        assert!(read_to_string(project(path)).unwrap() == wanted, "{path} is out of date; run config/export");
    };
    assert_shipped("config/prometheus/rules/streameval.yml", export(&["rules"]));
    assert_shipped("config/kubernetes/rules.yml", export(&["rules", "--format", "operator"]));
    let folder = tempfile::tempdir().unwrap();
    let written = export(&["dashboards", folder.path().join("new").to_str().unwrap()]);
    assert_eq!(written.lines().count(), std::fs::read_dir(project("grafana/dashboards")).unwrap().count());
    for path in written.lines() {
        assert_shipped(
            &format!("grafana/dashboards/{}", path.rsplit('/').next().unwrap()),
            read_to_string(path).unwrap(),
        );
    }
}

#[test]
fn the_operators_rules_are_the_same_rules() {
    let operator = export(&["rules", "--format", "operator"]);
    let (head, spec) = operator.split_once("spec:\n").unwrap();
    assert!(head.contains("kind: PrometheusRule"));
    assert!(spec.lines().map(|line| &line[2..]).eq(export(&["rules"]).lines().skip(1)));
}

#[test]
fn every_alert_links_to_the_addresses_given() {
    let flags = [
        "--runbook-url",
        "https://wiki.test/{{ on call }}",
        "--grafana-url",
        "https://g.test/",
        "--page-url",
        "http://p.test",
    ];
    let rules = export(&[&["rules"], &flags[..]].concat());
    for alert in rules.split("- alert: ").skip(1) {
        let name = alert.lines().next().unwrap();
        let runbook = format!("runbook_url: 'https://wiki.test/%7B%7B%20on%20call%20%7D%7D#{}'", name.to_lowercase());
        assert!(alert.contains(&runbook) && alert.contains("dashboard_url: 'https://g.test/d/streameval-"), "{alert}");
        assert_eq!(
            alert.contains("page_url: 'http://p.test/?task="),
            !["ServiceDown", "RulesMismatch"].contains(&name)
        );
    }
    for bad in ["grafana:3000", "https://g.test/?orgId=1"] {
        let done = Command::new(BINARY).args(["export", "rules", "--grafana-url", bad]).output().unwrap();
        assert!(done.stdout.is_empty() && String::from_utf8_lossy(&done.stderr).contains("--grafana-url"), "{done:?}");
    }
}

#[test]
fn dashboards_need_no_recorded_series() {
    for (name, json) in streameval::export::deploy::dashboards() {
        assert!(json.contains("streameval_") && !json.contains(":streameval_"), "{name}");
    }
}
