//! `streameval demo`

mod screen;
mod traffic;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::thread::{sleep, spawn};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use traffic::{HISTORY, TASKS, TOPICS, Traffic};

use super::print;
use crate::config::{Config, Kafka};
use crate::engine::Seconds;
use crate::export::Monitor;
use crate::kafka::{EmbeddedBroker, Writer, create_topics, wall_clock};
use crate::service::Service;

const PARTITIONS: i32 = 4;
const BREAKS_AFTER: Seconds = 20;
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

    let (kafka, writer) = (config.kafka.clone(), Writer::new(&config.kafka)?);
    let service = Service::prepare(config)?;
    let address = service.listener.local_addr()?;
    print(&format!(
        "Status page  http://{address}/\nMetrics      http://{address}/metrics\nCtrl-C stops the demo.\n\n"
    ))?;
    while let Some(Err(error)) = embedded.is_none().then(|| create_topics(&kafka, &TOPICS, PARTITIONS)) {
        tracing::warn!("{error:#}; retrying");
        sleep(RETRY);
    }
    // The past must be in place first, or the service would take its end for the present.
    let start = wall_clock();
    let mut traffic = Traffic::new(start - 30, start + BREAKS_AFTER);
    (start - HISTORY..start).try_for_each(|second| traffic.send_second(second, &writer))?;
    writer.flush()?;
    let monitor = service.monitor.clone();
    spawn(move || {
        if let Err(error) = perform(traffic, start, &writer, &monitor) {
            tracing::error!("the demo's traffic has stopped: {error:#}");
        }
    });
    service.run()
}

fn perform(mut traffic: Traffic, start: Seconds, writer: &Writer, monitor: &Monitor) -> Result<()> {
    let (redraws, mut drawn_lines) = (std::io::stdout().is_terminal(), 0);
    for second in start.. {
        while wall_clock() < second {
            sleep(Duration::from_millis(100));
        }
        traffic.send_second(second, writer)?;
        if second < wall_clock() {
            continue;
        }
        if let Err(error) = writer.flush() {
            tracing::warn!("{error:#}");
        }
        let screen = screen::render(monitor, second, traffic.breaks_at);
        if redraws {
            // Up and erase, then draw without wrapping so that lines stay lines.
            let erase = if drawn_lines > 0 { format!("\x1b[{drawn_lines}F\x1b[J") } else { String::new() };
            print(&format!("{erase}\x1b[?7l{screen}\x1b[?7h"))?;
            drawn_lines = screen.lines().count();
        } else if (second - start).is_multiple_of(5) {
            print(&(screen + "\n"))?;
        }
    }
    Ok(())
}
