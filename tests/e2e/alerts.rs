//! The shipped rules, run by the promtool of Prometheus 2 and 3.

use std::process::Command;

use crate::support::process::output;
use crate::support::{fetched, project};

#[test]
fn every_alert_has_a_passing_unit_test_and_a_runbook_entry() {
    let read = |path: &str| std::fs::read_to_string(project(path)).unwrap();
    for name in ["pipeline.yml", "quality.yml", "ratios.yml"] {
        for promtool in ["promtool".into(), fetched("prometheus3/promtool")] {
            output(Command::new(promtool).args(["test", "rules"]).arg(project("tests/rules").join(name)));
        }
        let rules = read(&format!("config/prometheus/rules/{name}"));
        assert!(
            rules.matches("- alert: ").count() + rules.matches("- record: ").count() <= 20,
            "{name} is too large a group"
        );
        for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
            assert!(
                read(&format!("tests/rules/{name}")).contains(&format!("alertname: {alert}\n")),
                "{alert} has no test"
            );
            assert!(read("docs/alerts.md").contains(&format!("| `{alert}` |")), "{alert} has no runbook entry");
        }
    }
}
