//! Runs tasks on threads: ownership, reading, the clock, checkpoints and shutdown.

mod audit;
mod budget;
mod clock;
mod crew;
mod input;
mod notices;
mod pacer;
mod resume;
mod saver;
mod shard;
mod supervisor;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use budget::Budget;
use supervisor::Supervisor;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::checkpoint::{Store, open_store};
use crate::config::{Config, Task};
use crate::decode;
use crate::engine::Seconds;
use crate::export::{Monitor, TaskMonitor, http};
use crate::kafka::{Reader, wall_clock};

/// For how long one answer from Kafka shows that silence is silence.
const KAFKA_VOUCHES_FOR: Seconds = 15;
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
    budget: Arc<Budget>,
    stopping: Arc<AtomicBool>,
    kafka_answered_at: AtomicU32,
}

impl TaskContext {
    fn task(&self) -> &Task {
        &self.monitor.task
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    fn kafka_answered(&self) {
        self.kafka_answered_at.store(wall_clock(), Relaxed);
    }

    fn kafka_vouches_until(&self) -> Seconds {
        self.kafka_answered_at.load(Relaxed) + KAFKA_VOUCHES_FOR
    }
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
        let budget = Budget::new(config.max_memory_bytes);
        let (mut tasks, mut supervisors) = (Vec::new(), Vec::new());
        for task in &config.tasks {
            decode::validate(task, config.registry.as_ref())?;
            let monitor = Arc::new(TaskMonitor { task: task.clone(), status: Default::default() });
            tasks.push(monitor.clone());
            supervisors.push(Supervisor::new(Arc::new(TaskContext {
                store: open_store(&config.state, &config.kafka.group, &task.name)?,
                config: config.clone(),
                monitor,
                budget: budget.clone(),
                stopping: stopping.clone(),
                kafka_answered_at: AtomicU32::new(0),
            }))?);
        }
        // A standby would otherwise learn of a bad property only when it is needed.
        Reader::new(&config.kafka, &config.kafka.group_of(&config.tasks[0].name), "", 1)?;
        Ok(Self {
            monitor: Arc::new(Monitor { tasks, max_memory_bytes: config.max_memory_bytes }),
            listener,
            supervisors,
            stopping,
        })
    }

    /// Serves until a signal comes or a task cannot go on, then saves every task.
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        self.listener.set_nonblocking(true)?;
        tracing::info!("serving http://{}", self.listener.local_addr()?);
        tokio::spawn(axum::serve(TcpListener::from_std(self.listener)?, http::routes(self.monitor)).into_future());

        let (sender, mut ends) = mpsc::unbounded_channel();
        let mut running = self.supervisors.len();
        for mut supervisor in self.supervisors {
            let sender = sender.clone();
            std::thread::Builder::new().name("supervisor".into()).spawn(move || {
                sender.send(contain_panic(|| supervisor.run())).ok();
                drop(supervisor);
            })?;
        }
        drop(sender);

        let mut outcome = tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            Some(ended) = ends.recv() => {
                running -= 1;
                ended
            }
        };
        tracing::info!("stopping");
        self.stopping.store(true, Relaxed);
        for _ in 0..running {
            let ended = tokio::select! {
                ended = timeout(SAVE_LIMIT, ends.recv()) => ended.ok().flatten(),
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
