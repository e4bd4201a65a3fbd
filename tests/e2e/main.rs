//! The real binary among real servers. `tests/e2e/run` fetches them and runs these tests.

mod alerts;
mod check;
mod counting;
mod crashes;
mod faults;
mod feeds;
mod fetching;
mod import;
mod install;
mod labels;
mod manual;
mod monitoring;
mod page;
mod peers;
mod reload;
mod replicas;
mod security;
mod spilling;
mod storage;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::process::Command;

use fastrand::Rng;
use support::broker::Broker;
use support::model::{Event, Setting, traffic};
use support::service::Service;
use tempfile::TempDir;

const WEEK: &str = r#"window="7d""#;

/// Holds about 15,000 rows.
const LITTLE_MEMORY: &str = "max_memory = '1MB'\n";

/// A broker with the topics `predictions` and `outcomes`, and all that was sent to them.
struct World {
    broker: Broker,
    state: TempDir,
    sent: Vec<Event>,
    rng: Rng,
    next_id: u32,
}

impl World {
    fn new(prediction_partitions: i32, outcome_partitions: i32) -> Self {
        let broker = Broker::start();
        broker.create_topics(&[("predictions", prediction_partitions), ("outcomes", outcome_partitions)]);
        Self { broker, state: TempDir::new().unwrap(), sent: Vec::new(), rng: Rng::with_seed(11), next_id: 0 }
    }

    fn config(&self, task: &str) -> String {
        support::service::config(&self.broker.address, &self.state, &format!("[tasks.default]\n{task}"))
    }

    /// The task's files with this extension, in the order of their names.
    fn stored(&self, extension: &str) -> Vec<PathBuf> {
        let files = std::fs::read_dir(self.state.path().join("streameval/default")).into_iter().flatten();
        let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|found| found == extension));
        paths.sort();
        paths
    }

    /// From here on only a checkpoint knows of the events sent so far.
    fn delete_records(&self) {
        ["predictions", "outcomes"].iter().for_each(|topic| self.broker.delete_records(topic));
    }

    /// Events of the last hours for some new ids, in no order.
    fn invent(&mut self, ids: u32) -> Vec<Event> {
        self.next_id += ids;
        traffic(&mut self.rng, self.next_id - ids..self.next_id, support::now() - 20_000..=support::now() - 10, 3000, 2)
    }

    fn send(&mut self, events: &[Event]) {
        self.broker.producer(&[]).send_events(events);
        self.sent.extend_from_slice(events);
    }

    fn send_new(&mut self, ids: u32) {
        let events = self.invent(ids);
        self.send(&events);
    }

    /// Waits until the replicas together have the counts of an undisturbed run.
    #[track_caller]
    fn assert_exact(&self, replicas: &[&Service]) {
        let wanted = (Setting::WEEK.cells(&self.sent, 0..=u32::MAX), self.sent.len() as f64);
        support::eventually("exact counts", || {
            let metrics = support::metrics::Metrics::join(replicas.iter().map(|replica| replica.scrape()));
            support::expect(&(metrics.cells(WEEK), metrics.sum("events_total")), &wanted)
        });
    }
}

fn python(script: &str) -> Command {
    let mut command = Command::new(support::fetched("python/bin/python"));
    command.arg("-B").arg(support::project("tests/e2e/scripts").join(script));
    command
}
