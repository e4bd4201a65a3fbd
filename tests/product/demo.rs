use std::process::Command;

use crate::support::metrics::Metrics;
use crate::support::process::{Process, free_port, output};
use crate::support::{BINARY, http};

#[test]
fn the_demo_shows_a_drop_in_recall_and_leaves_nothing_behind() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let mut command = Command::new(BINARY);
    let mut demo = Process::spawn(
        command
            .arg("demo")
            .current_dir(&folder)
            .env("TMPDIR", folder.path())
            .env("STREAMEVAL_LISTEN", format!("127.0.0.1:{port}")),
    );
    demo.wait_for_log("<- RecallDrop");
    assert!(demo.log().contains(&format!("http://127.0.0.1:{port}/")));

    let metrics = Metrics::parse(&http::get_ok(port, "/metrics").unwrap());
    assert!(metrics.sum(r#"pairs{model="router",window="6h"}"#) > 7000.0);
    assert!(metrics.sum(r#"accuracy{model="champion",window="30s"}"#) > 0.97);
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
