//! The real binary, running as a service.

use std::path::Path;
use std::process::Command;

use tempfile::NamedTempFile;

use super::metrics::Metrics;
use super::model::Cells;
use super::process::{Process, free_port};
use super::{BINARY, eventually, expect, http};

pub struct Service {
    pub port: u16,
    pub process: Process,
    config: NamedTempFile,
}

/// Checkpoints often, and gives up a dead member's shards quickly.
pub fn config(brokers: &str, state: impl AsRef<Path>, tasks: &str) -> String {
    format!(
        "state = {:?}
        checkpoint_interval = '1s'
        kafka.brokers = '{brokers}'
        kafka.properties.session.timeout.ms = 4000
        kafka.properties.heartbeat.interval.ms = 300
        {tasks}",
        state.as_ref()
    )
}

pub fn command(subcommand: &str, config: &str) -> (Command, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, config).unwrap();
    let mut command = Command::new(BINARY);
    command.args([subcommand, "--config"]).arg(file.path());
    (command, file)
}

impl Service {
    pub fn spawn(config: &str) -> Self {
        Self::with("run", config, &[])
    }

    pub fn with(subcommand: &str, config: &str, environment: &[(&str, &str)]) -> Self {
        let ((mut command, file), port) = (command(subcommand, config), free_port());
        command.env("STREAMEVAL_LISTEN", format!("127.0.0.1:{port}")).envs(environment.iter().copied());
        Self::adopt(port, Process::spawn(&mut command), file)
    }

    pub fn adopt(port: u16, process: Process, config: NamedTempFile) -> Self {
        Self { port, process, config }
    }

    #[track_caller]
    pub fn start(config: &str) -> Self {
        Self::spawn(config).ready()
    }

    #[track_caller]
    pub fn ready(mut self) -> Self {
        eventually("readiness", || {
            self.process.assert_running();
            http::get_ok(self.port, "/readyz")
        });
        self
    }

    #[track_caller]
    pub fn scrape(&self) -> Metrics {
        Metrics::parse(&eventually("a scrape", || http::get_ok(self.port, "/metrics")))
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, sum: f64) {
        eventually(selector, || expect(self.scrape().sum(selector), sum));
    }

    #[track_caller]
    pub fn wait_for_cells(&self, labels: &str, cells: &Cells) {
        eventually("exact counts", || expect(&self.scrape().cells(labels), cells));
    }

    pub fn reload(&self, config: &str) {
        std::fs::write(&self.config, config).unwrap();
        self.process.signal("HUP");
    }

    #[track_caller]
    pub fn stop(mut self) -> String {
        self.process.signal("TERM");
        assert!(self.process.wait().success());
        self.process.log()
    }

    /// The log of a service that must refuse to run.
    #[track_caller]
    pub fn refusal(mut self) -> String {
        assert_eq!(self.process.wait().code(), Some(1));
        self.process.log()
    }
}
