//! Runs tasks on threads: ownership, reading, the clock, checkpoints and shutdown.

mod audit;
mod budget;
pub mod counter;
mod pool;
mod http;
mod input;
mod lead;
mod merger;
mod notices;
mod pacer;
mod recovery;
mod reload;
mod reporter;
pub mod resume;
mod saver;
mod shard;
mod signals;
mod supervisor;
mod task;
mod worker;

use std::net::TcpListener;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use budget::Budgets;
pub use lead::stored as stored_detector;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signals::Signal;
use task::{PreparedTask, RunningTask, TaskContext};
use tokio::sync::watch;

use crate::checkpoint::{default_max_disk, spill_folder};
use crate::config::Config;
use crate::engine::Seconds;
use crate::export::terminal::printable;
use crate::kafka::wall_clock;
use crate::progress::HostTime;
use crate::status::{Monitor, Monitors};

const POLL: Duration = Duration::from_millis(250);

/// Topics and partitions with the offsets to read next.
type Offsets = Vec<(String, i32, i64)>;

pub fn max_disk_bytes(config: &Config) -> Result<u64> {
    config.max_disk_bytes.map_or_else(|| default_max_disk(&spill_folder(&config.state, &config.kafka.group)), Ok)
}

pub fn host_time() -> HostTime {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    HostTime { wall: wall_clock(), uptime: STARTED.elapsed().as_secs() as Seconds }
}

/// A thread that died quietly would leave stale numbers on show.
fn contain_panic(work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("it met a bug in streameval; the log has the details")))
}

/// A service whose settings have all been tried, and whose port is bound.
pub struct Service {
    pub listener: TcpListener,
    tasks: Vec<PreparedTask>,
    running: Running,
}

/// What a reload changes.
struct Running {
    config: Arc<Config>,
    budgets: Budgets,
    tasks: Vec<RunningTask>,
    monitor: watch::Sender<Arc<Monitor>>,
}

impl Service {
    pub fn prepare(config: Config) -> Result<Self> {
        let config = Arc::new(config);
        let listener = TcpListener::bind(config.listen)
            .with_context(|| format!("listen: cannot use {}; choose another address", config.listen))?;
        let (max_memory_bytes, max_disk_bytes) = (config.max_memory_bytes, max_disk_bytes(&config)?);
        let budgets = Budgets::new(max_memory_bytes, max_disk_bytes);
        // Each shard keeps some dozens of files open.
        let open_files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: open_files.maximum, ..open_files }).ok();
        let tasks: Vec<_> =
            config.tasks.iter().map(|task| PreparedTask::new(&config, task, &budgets)).collect::<Result<_>>()?;
        let monitors = tasks.iter().map(|task| task.context.monitor.clone()).collect();
        let monitor = Monitor { tasks: monitors, max_memory_bytes, max_disk_bytes, reload_error: None };
        let running = Running { config, budgets, tasks: Vec::new(), monitor: watch::Sender::new(Arc::new(monitor)) };
        Ok(Self { listener, tasks, running })
    }

    pub fn monitors(&self) -> Monitors {
        self.running.monitor.subscribe()
    }

    /// Serves until a signal ends it, then saves every task. A task that cannot go on stops alone, and the
    /// service ends with the last of them. SIGHUP calls `load_config`, or without one ends the service too.
    pub fn run(self, load_config: Option<&dyn Fn() -> Result<Config>>) -> Result<()> {
        let (monitors, mut running) = (self.monitors(), self.running);
        let signals = signals::listen()?;
        tracing::info!("serving http://{}", self.listener.local_addr()?);
        http::serve(self.listener, monitors.clone())?;
        std::thread::Builder::new().name("reporter".into()).spawn(move || reporter::log_diagnoses(&monitors))?;
        running.tasks = self.tasks.into_iter().map(PreparedTask::start).collect::<Result<_>>()?;

        let outcome = loop {
            match (signals.recv_timeout(POLL), load_config) {
                (Ok(Signal::HangUp), Some(load_config)) => running.reload(load_config())?,
                (Ok(_), _) => break Ok(()),
                (Err(_), _) => {}
            }
            if let Some(last) = running.note_failures() {
                break Err(last);
            }
        };
        tracing::info!("stopping");
        outcome.and(running.stop(&signals))
    }
}

impl Running {
    /// Returns the error of a task that was the last to run.
    fn note_failures(&mut self) -> Option<anyhow::Error> {
        for number in 0..self.tasks.len() {
            let Some(error) = self.tasks[number].take_failure() else { continue };
            if self.tasks.iter().all(RunningTask::has_ended) {
                return Some(error);
            }
            let (monitor, why) = (&self.tasks[number].context.monitor, format!("{error:#}"));
            tracing::error!(task = monitor.task.name, "the task has stopped: {}", printable(&why));
            monitor.stop(why);
        }
        None
    }

    /// A further Ctrl-C does not wait for the checkpoints.
    fn stop(self, signals: &Receiver<Signal>) -> Result<()> {
        task::stop_all(self.tasks, || signals.try_iter().any(|signal| signal == Signal::Interrupt))
    }
}
