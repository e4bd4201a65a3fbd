//! Runs tasks on threads: ownership, reading, the clock, checkpoints and shutdown.

mod audit;
mod budget;
pub mod counter;
mod crew;
mod input;
mod lead;
mod merger;
mod notices;
mod pacer;
mod recovery;
mod reporter;
pub mod resume;
mod saver;
mod shard;
mod supervisor;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use budget::Budgets;
pub use lead::stored as stored_detector;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use supervisor::Supervisor;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::checkpoint::{Store, default_max_disk, open_store, spill_folder};
use crate::config::{Config, Task};
use crate::decode;
use crate::engine::{Minute, Seconds};
use crate::export::terminal::printable;
use crate::export::{Monitor, TaskMonitor, http};
use crate::kafka::{Reader, wall_clock};
use crate::progress::HostTime;

/// How long after Kafka's last reply the clock and the watermarks may still advance.
const KAFKA_REPLY_LASTS: Seconds = 15;
const SAVE_LIMIT: Duration = Duration::from_secs(120);
/// Leaving a group hangs if its broker is gone.
const LEAVE_LIMIT: Duration = Duration::from_secs(3);

/// Topics and partitions with the offsets to read next.
type Offsets = Vec<(String, i32, i64)>;

/// What the threads of one task share.
struct TaskContext {
    config: Arc<Config>,
    monitor: Arc<TaskMonitor>,
    store: Arc<dyn Store>,
    budgets: Budgets,
    stopping: Arc<AtomicBool>,
    /// Each file of ids that was lost while in use, once for each time.
    lost_files: Mutex<Vec<String>>,
    /// An uptime.
    kafka_answered_at: AtomicU32,
    /// By stream, the position of the newest stored detector. Shards keep their minutes from there on.
    detector_stored: Mutex<[Minute; 2]>,
}

impl TaskContext {
    fn task(&self) -> &Task {
        &self.monitor.task
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    fn kafka_answered(&self) {
        self.kafka_answered_at.store(host_time().uptime, Relaxed);
    }

    fn kafka_silent_for(&self) -> Seconds {
        host_time().uptime.saturating_sub(self.kafka_answered_at.load(Relaxed) + KAFKA_REPLY_LASTS)
    }
}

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
    pub monitor: Arc<Monitor>,
    pub listener: std::net::TcpListener,
    supervisors: Vec<Supervisor>,
    stopping: Arc<AtomicBool>,
}

impl Service {
    pub fn prepare(config: Config) -> Result<Self> {
        let (config, stopping) = (Arc::new(config), Arc::new(AtomicBool::new(false)));
        let listener = std::net::TcpListener::bind(config.listen)
            .with_context(|| format!("listen: cannot use {}; choose another address", config.listen))?;
        let max_disk_bytes = max_disk_bytes(&config)?;
        let budgets = Budgets::new(config.max_memory_bytes, max_disk_bytes);
        // Each shard keeps some dozens of files open.
        let open_files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: open_files.maximum, ..open_files }).ok();
        let (mut tasks, mut supervisors) = (Vec::new(), Vec::new());
        for task in &config.tasks {
            decode::validate(task, config.registry.as_ref())?;
            let monitor = Arc::new(TaskMonitor { task: task.clone(), status: Default::default() });
            tasks.push(monitor.clone());
            supervisors.push(Supervisor::new(Arc::new(TaskContext {
                store: open_store(&config.state, &config.kafka.group, &task.name)?,
                config: config.clone(),
                monitor,
                budgets: budgets.clone(),
                stopping: stopping.clone(),
                lost_files: Mutex::default(),
                kafka_answered_at: AtomicU32::new(0),
                detector_stored: Mutex::default(),
            }))?);
        }
        // A standby would otherwise learn of a bad property only when it is needed.
        Reader::new(&config.kafka, &config.kafka.group_of(&config.tasks[0].name), "", 1)?;
        Ok(Self {
            monitor: Arc::new(Monitor { tasks, max_memory_bytes: config.max_memory_bytes, max_disk_bytes }),
            listener,
            supervisors,
            stopping,
        })
    }

    /// Serves until a signal comes, then saves every task. A task that cannot go on stops alone,
    /// and the service ends with the last of them.
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        self.listener.set_nonblocking(true)?;
        tracing::info!("serving http://{}", self.listener.local_addr()?);
        tokio::spawn(
            axum::serve(TcpListener::from_std(self.listener)?, http::routes(self.monitor.clone())).into_future(),
        );
        let monitor = self.monitor.clone();
        std::thread::Builder::new().name("reporter".into()).spawn(move || reporter::log_diagnoses(&monitor))?;

        let (sender, mut ends) = mpsc::unbounded_channel();
        let mut running = self.supervisors.len();
        for (task, mut supervisor) in self.supervisors.into_iter().enumerate() {
            let sender = sender.clone();
            std::thread::Builder::new().name("supervisor".into()).spawn(move || {
                sender.send((task, contain_panic(|| supervisor.run()))).ok();
                drop(supervisor);
            })?;
        }
        drop(sender);

        let mut outcome = Ok(());
        while running > 0 {
            let (task, ended) = tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                Some(ended) = ends.recv() => ended,
            };
            running -= 1;
            match ended {
                Err(error) if running > 0 => {
                    let (task, why) = (&self.monitor.tasks[task], format!("{error:#}"));
                    tracing::error!(task = task.task.name, "the task has stopped: {}", printable(&why));
                    task.stop(why);
                }
                last => outcome = last,
            }
        }
        tracing::info!("stopping");
        self.stopping.store(true, Relaxed);
        for _ in 0..running {
            let ended = tokio::select! {
                ended = timeout(SAVE_LIMIT, ends.recv()) => ended.ok().flatten().map(|(_, ended)| ended),
                _ = interrupt.recv() => None,
            };
            outcome = outcome.and(ended.context(
                "stopped before the last checkpoint was stored; the next start reads on from the one before",
            )?);
        }
        timeout(LEAVE_LIMIT, ends.recv()).await.ok();
        outcome
    }
}
