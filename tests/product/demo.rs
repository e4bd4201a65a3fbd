use std::process::Command;

use crate::support::metrics::Metrics;
use crate::support::process::{Process, free_port, output};
use crate::support::{BINARY, http};

#[test]
fn the_demo_warns_and_then_pages_for_one_country_and_leaves_nothing_behind() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let mut command = Command::new(BINARY);
    let mut demo = Process::spawn(
        command
            .arg("demo")
            .current_dir(&folder)
            .env("TMPDIR", folder.path())
            .env("STREAMEVAL_LISTEN", format!("127.0.0.1:{port}")),
    );
    demo.wait_for_log("Now, over the last 24 hours");
    let log = demo.log();
    let story = [
        &format!("http://127.0.0.1:{port}/"),
        "A feature breaks",
        "FlagRateShift opens for champion",
        "RecallDrop opens for champion",
    ];
    let mut rest = &log[..];
    for words in story {
        rest = rest.split_once(words).unwrap_or_else(|| panic!("{words:?} is missing or early in {log}")).1;
    }

    let metrics = Metrics::parse(&http::get_ok(port, "/metrics").unwrap());
    assert!(metrics.get(r#"alert_value{model="champion",alert="RecallDrop",value="DE"}"#).unwrap() < 0.5);
    assert!(metrics.sum(r#"pairs{model="router",window="24h"}"#) > 7000.0);
    assert!(metrics.sum(r#"accuracy{model="champion",window="24h"}"#) > 0.9);
    assert_eq!(metrics.sum("rejected_total"), 0.0);

    demo.signal("TERM");
    assert!(demo.wait().success());
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn completions_name_the_commands() {
    let script = output(Command::new(BINARY).args(["completions", "bash"]));
    assert!(["run", "demo", "eval", "replay", "check", "--config"].iter().all(|word| script.contains(word)));
}
