//! `streameval demo`

mod history;
mod screen;
mod story;
mod traffic;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::thread::{sleep, spawn};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use traffic::{BROKEN_FOR, TASKS, TOPICS, Traffic};

use super::print;
use crate::config::{Config, Kafka};
use crate::engine::Seconds;
use crate::kafka::{EmbeddedBroker, Writer, create_topics, wall_clock};
use crate::service::Service;
use crate::status::Monitors;

const PARTITIONS: i32 = 4;
const TIME_TO_READ: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Options {
    /// Feed and read this file's broker instead, in topics and a group of the demo's own
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let mut config = Config::load(options.config.as_deref(), &[])?;
    // Never the user's tasks, topics or group: simulated events must not mix with real ones.
    config.tasks = Config::parse(TASKS, &[])?.tasks;
    config.kafka.group += "-demo";
    let mut embedded = None;
    if options.config.is_none() {
        let (broker, state) = embedded.insert((EmbeddedBroker::start(&TOPICS, PARTITIONS)?, tempfile::tempdir()?));
        config.kafka = Kafka { brokers: broker.address(), properties: Default::default(), ..config.kafka };
        config.state = state.path().display().to_string();
        // With nothing to set up, a busy port should not be in the way either.
        if std::net::TcpListener::bind(config.listen).is_err() {
            config.listen.set_port(0);
        }
    }

    while let Some(Err(error)) = embedded.is_none().then(|| create_topics(&config.kafka, &TOPICS, PARTITIONS)) {
        tracing::warn!("{error:#}; retrying");
        sleep(RETRY);
    }
    let (writer, service) = (Writer::new(&config.kafka)?, Service::prepare(config.clone())?);
    eprintln!("Simulating five weeks of payments");
    let start = wall_clock();
    let mut traffic = Traffic::new(start - BROKEN_FOR);
    let transitions = history::load(&config, &mut traffic, start, &writer)?;
    let story = transitions.map(|transitions| story::tell(traffic.breaks_at, &transitions)).unwrap_or_default();

    let (address, monitors) = (service.listener.local_addr()?, service.monitors());
    print(&format!(
        "\nStatus page  http://{address}/\nMetrics      http://{address}/metrics\nCtrl-C stops the demo.\n\n"
    ))?;
    spawn(move || feed(traffic, start, &writer).map_err(|error| tracing::error!("the traffic has stopped: {error:#}")));
    spawn(move || present(&story, &monitors));
    service.run(None)
}

fn feed(mut traffic: Traffic, start: Seconds, writer: &Writer) -> Result<()> {
    for second in start.. {
        while wall_clock() < second {
            sleep(Duration::from_millis(100));
        }
        for message in traffic.of_second(second) {
            writer.send(message.topic, &message.id, &message.json, i64::from(second) * 1000)?;
        }
        if let Some(Err(error)) = (second >= wall_clock()).then(|| writer.flush()) {
            tracing::warn!("{error:#}");
        }
    }
    Ok(())
}

fn present(story: &[String], monitors: &Monitors) -> Result<()> {
    for paragraph in story {
        print(paragraph)?;
        sleep(TIME_TO_READ);
    }
    let monitor = monitors.borrow().clone();
    while !monitor.why_not_ready().is_empty() {
        sleep(Duration::from_millis(200));
    }
    let (redraws, mut drawn_lines) = (std::io::stdout().is_terminal(), 0);
    loop {
        let screen = screen::render(&monitor);
        if redraws {
            // Up and erase, then draw without wrapping so that lines stay lines.
            let erase = if drawn_lines > 0 { format!("\x1b[{drawn_lines}F\x1b[J") } else { String::new() };
            print(&format!("{erase}\x1b[?7l{screen}\x1b[?7h"))?;
            drawn_lines = screen.lines().count();
        } else {
            print(&(screen + "\n"))?;
        }
        sleep(Duration::from_secs(if redraws { 1 } else { 30 }));
    }
}
