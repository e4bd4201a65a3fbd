//! The shipped rules, run by the promtool of Prometheus 2 and 3.

use std::process::Command;

use crate::support::process::output;
use crate::support::{fetched, project};

#[test]
fn every_alert_has_a_passing_unit_test_and_a_runbook_entry() {
    let read = |path: &str| std::fs::read_to_string(project(path)).unwrap();
    let files = ["pipeline", "quality", "ratios"].map(|group| format!("tests/rules/{group}.yml"));
    for promtool in ["promtool".into(), fetched("prometheus3/promtool")] {
        output(Command::new(promtool).args(["test", "rules"]).args(files.iter().map(|file| project(file))));
    }
    let (rules, tests) = (read("config/prometheus/rules/streameval.yml"), files.map(|file| read(&file)).concat());
    for group in rules.split("- name: ") {
        assert!(group.matches(" expr: ").count() <= 20, "Mimir would refuse so large a group: {group}");
    }
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(tests.contains(&format!("alertname: {alert}\n")), "{alert} has no test");
        let entry = format!(r#"| <a id="{}"></a>`{alert}` |"#, alert.to_lowercase());
        assert!(read("docs/alerts.md").contains(&entry), "{alert} has no runbook entry");
    }
}
