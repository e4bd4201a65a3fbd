//! One timed pass over a workload, and tables of such passes.

use std::process::Command;
use std::time::{Duration, Instant};

use streameval::config::Config;
use streameval::kafka::{Extent, Topic, sample};
use tempfile::TempDir;

use crate::support::broker::Broker;
use crate::support::metrics::Metrics;
use crate::support::process::output;
use crate::support::service::Service;
use crate::support::{eventually, expect, fetched, http};
use crate::workload::{Totals, Workload};

pub const NO_CHECKPOINTS: &str = "checkpoint_interval = '1d'";
pub const LOG_CHECKPOINTS: [(&str, &str); 1] = [("RUST_LOG", "streameval=info,streameval::service=debug")];

#[derive(Clone, Copy, serde::Deserialize, serde::Serialize)]
pub struct Pass {
    pub events: u64,
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: f64,
}

/// What a contestant in a process of its own prints as its last line.
#[derive(serde::Deserialize)]
struct Claim {
    #[serde(flatten)]
    pass: Pass,
    pairs: Option<u64>,
    right: Option<u64>,
}

pub fn run_peer(command: &mut Command, totals: Totals) -> Pass {
    let claim: Claim = serde_json::from_str(output(command).lines().last().unwrap()).unwrap();
    assert_eq!(claim.pass.events, totals.events, "{command:?} read another number of events");
    if claim.pairs.is_some() {
        assert_eq!(
            (claim.pairs, claim.right),
            (Some(totals.pairs), Some(totals.right)),
            "{command:?} arrived at other totals"
        );
    }
    claim.pass
}

/// A peer from `benches/peers/jvm`, which warms up on the first workload and is timed on the second.
pub fn jvm(broker: &Broker, peer: &str, arguments: &[&str], workloads: [&Workload; 2], totals: Totals) -> Pass {
    let (built, state) = (fetched(peer).display().to_string(), TempDir::new().unwrap());
    let mut command = Command::new("java");
    command.args(["-XX:+UseParallelGC", "-XX:+UseTransparentHugePages", "-cp", &format!("{built}:{built}/*")]);
    command.args(arguments).arg(state.path()).arg(&broker.address);
    run_peer(command.args(workloads.into_iter().flat_map(Workload::topics)), totals)
}

pub fn bare(broker: &Broker, workload: &Workload, totals: Totals) -> Pass {
    let mut command = Command::new(std::env::current_exe().unwrap());
    run_peer(
        command.args(["bare-loop", &broker.address, &workload.partitions.to_string()]).args(workload.topics()),
        totals,
    )
}

/// librdkafka's batch call with streameval's settings and allocator, doing nothing with the records.
pub fn bare_loop(brokers: &str, partitions: u32, topics: &[String]) {
    let kafka = Config::parse(&format!("kafka.brokers = '{brokers}'"), &[]).unwrap().kafka;
    let (began, mut events) = (Instant::now(), 0);
    for name in topics {
        let topic = Topic { name: name.clone(), id: 0, partitions };
        events += sample(
            &kafka,
            &kafka.group,
            &topic,
            Extent::Newest(u64::MAX),
            began + Duration::from_secs(3600),
            |_, _| Ok(()),
        )
        .unwrap()
        .read;
    }
    let usage = crate::support::process::Usage(std::process::id());
    let pass = Pass {
        events,
        seconds: began.elapsed().as_secs_f64(),
        cpu_seconds: usage.cpu_seconds(),
        peak_bytes: usage.memory_bytes("VmHWM"),
    };
    println!("{}", serde_json::to_string(&pass).unwrap());
}

/// A service with default settings and a state and a group of its own.
pub struct Run {
    pub config: String,
    pub service: Service,
    /// While it catches up.
    pub scrape_every: Duration,
    pub state: TempDir,
}

impl Run {
    pub fn spawn(broker: &Broker, settings: &str) -> Self {
        let state = TempDir::new().unwrap();
        let config = format!(
            "state = {:?}\nkafka.brokers = '{}'\nkafka.group = 'run-{}'\n{settings}",
            state.path(),
            broker.address,
            fastrand::u64(..)
        );
        Self {
            service: Service::with("run", &config, &LOG_CHECKPOINTS),
            config,
            scrape_every: Duration::from_secs(1),
            state,
        }
    }

    /// Scrapes until the service has caught up, and returns how long that took.
    pub fn catch_up(&mut self, mut on_scrape: impl FnMut(&Service, &str)) -> f64 {
        self.service.process.wait_for_log("assigned");
        let (began, mut scraped) = (Instant::now(), Instant::now());
        while http::get_ok(self.service.port, "/readyz").is_err() {
            self.service.process.assert_running();
            if scraped.elapsed() >= self.scrape_every {
                scraped = Instant::now();
                on_scrape(&self.service, &http::get_ok(self.service.port, "/metrics").unwrap());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        began.elapsed().as_secs_f64()
    }

    /// Catches up and checks the totals. A short run would end before any checkpoint is due, so
    /// the CPU time runs on until one has been stored, unless they are set not to come.
    pub fn finish(&mut self, totals: Totals, tasks: u64, on_scrape: impl FnMut(&Service, &str)) -> Pass {
        let seconds = self.catch_up(on_scrape);
        let stored = |folder: std::fs::DirEntry| {
            folder.path().read_dir().unwrap().any(|file| file.unwrap().path().extension().unwrap() == "checkpoint")
        };
        let group = self.state.path().read_dir().unwrap().next().unwrap().unwrap().path();
        if !self.config.contains(NO_CHECKPOINTS) {
            eventually("a checkpoint", || expect(group.read_dir().unwrap().flatten().all(stored), true));
        }
        let usage = self.service.process.usage();
        let pass = Pass {
            events: totals.events * tasks,
            seconds,
            cpu_seconds: usage.cpu_seconds(),
            peak_bytes: usage.memory_bytes("VmHWM"),
        };
        let metrics = self.service.scrape();
        if self.config.contains("weight = ") {
            // The workload knows only the unweighted counts.
            let found = ["events_total", r#"pairs{window="7d"}"#].map(|selector| metrics.sum(selector) as u64);
            assert_eq!(found, [totals.events, totals.pairs]);
        } else {
            check_totals(&metrics, totals, tasks);
        }
        pass
    }
}

pub fn check_totals(metrics: &Metrics, totals: Totals, tasks: u64) {
    let found = ["events_total", r#"pairs{window="7d"}"#, r#"class_pairs{window="7d",cell="tp"}"#]
        .map(|selector| metrics.sum(selector) as u64);
    assert_eq!(found, [totals.events, totals.pairs, totals.right].map(|total| total * tasks));
}

pub fn streameval(broker: &Broker, settings: &str, totals: Totals) -> Pass {
    Run::spawn(broker, settings).finish(totals, 1, |_, _| ())
}

pub type Contestant<'a> = (&'a str, Box<dyn Fn() -> Pass + 'a>);

/// The median, the lowest and the highest.
pub fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    [values[values.len() / 2], values[0], values[values.len() - 1]]
}

/// Runs the contestants in turn, round after round, and compares each with the first.
pub fn compare(title: &str, rounds: usize, contestants: &[Contestant]) {
    let rounds: Vec<Vec<Pass>> = (0..rounds).map(|_| contestants.iter().map(|(_, run)| run()).collect()).collect();
    println!(
        "\n{title}\n\n| | M events per CPU-second | Of the first | M events per second | Peak MB |\n|---|---|---|---|---|"
    );
    let rate = |pass: &Pass| pass.events as f64 / pass.cpu_seconds / 1e6;
    for (index, (name, _)) in contestants.iter().enumerate() {
        let of = |figure: &dyn Fn(&Pass, &Pass) -> f64, digits: usize| {
            let [median, lowest, highest] = spread(rounds.iter().map(|round| figure(&round[index], &round[0])));
            format!("{median:.digits$} ({lowest:.digits$} to {highest:.digits$})")
        };
        let share = of(&|pass, first| rate(pass) / rate(first), 3);
        let wall = of(&|pass, _| pass.events as f64 / pass.seconds / 1e6, 2);
        println!(
            "| {name} | {} | {share} | {wall} | {} |",
            of(&|pass, _| rate(pass), 3),
            of(&|pass, _| pass.peak_bytes / 1e6, 0)
        );
    }
}
