//! Starts and stops one task, and holds what its threads share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use parking_lot::Mutex;

use super::budget::Budgets;
use super::supervisor::Supervisor;
use super::{contain_panic, host_time};
use crate::checkpoint::{Store, open_store};
use crate::config::{Config, Task};
use crate::decode;
use crate::engine::{Minute, Seconds};
use crate::kafka::Reader;
use crate::status::TaskMonitor;

/// How long after Kafka's last reply the clock and the watermarks may still advance.
const KAFKA_REPLY_LASTS: Seconds = 15;
const SAVE_LIMIT: Duration = Duration::from_secs(120);
/// Leaving a group hangs if its broker is gone.
const LEAVE_LIMIT: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);

pub struct TaskContext {
    pub config: Arc<Config>,
    pub monitor: Arc<TaskMonitor>,
    pub store: Arc<dyn Store>,
    pub budgets: Budgets,
    stopping: AtomicBool,
    /// Each file of ids that was lost while in use, once for each time.
    pub lost_files: Mutex<Vec<String>>,
    /// In seconds since the process started.
    kafka_answered_at: AtomicU32,
    /// By stream, the position of the newest stored detector. Shards keep their minutes from there on.
    pub detector_stored: Mutex<[Minute; 2]>,
}

impl TaskContext {
    pub fn task(&self) -> &Task {
        &self.monitor.task
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    pub fn kafka_answered(&self) {
        self.kafka_answered_at.store(host_time().uptime, Relaxed);
    }

    pub fn kafka_silent_for(&self) -> Seconds {
        host_time().uptime.saturating_sub(self.kafka_answered_at.load(Relaxed) + KAFKA_REPLY_LASTS)
    }
}

/// A task whose settings have all been tried. It has not joined its group yet.
pub struct PreparedTask {
    pub context: Arc<TaskContext>,
    supervisor: Supervisor,
}

pub struct RunningTask {
    pub context: Arc<TaskContext>,
    /// Gets the outcome once the shards are saved, and is disconnected once the group is left.
    ending: Receiver<Result<()>>,
    has_ended: bool,
}

impl PreparedTask {
    pub fn new(config: &Arc<Config>, task: &Task, budgets: &Budgets) -> Result<Self> {
        decode::validate(task, config.registry.as_ref())?;
        let context = Arc::new(TaskContext {
            store: open_store(&config.state, &config.kafka.group, &task.name)?,
            config: config.clone(),
            monitor: Arc::new(TaskMonitor { task: task.clone(), status: Mutex::default() }),
            budgets: budgets.clone(),
            stopping: AtomicBool::new(false),
            lost_files: Mutex::default(),
            kafka_answered_at: AtomicU32::new(0),
            detector_stored: Mutex::default(),
        });
        let supervisor = Supervisor::new(context.clone())?;
        // A standby would otherwise learn of a bad property only when it is needed.
        Reader::new(&config.kafka, &config.kafka.group_of(&task.name), "", 1)?;
        Ok(Self { context, supervisor })
    }

    pub fn start(self) -> Result<RunningTask> {
        let (Self { context, mut supervisor }, (sender, ending)) = (self, channel());
        std::thread::Builder::new().name("supervisor".into()).spawn(move || {
            sender.send(contain_panic(|| supervisor.run())).ok();
            drop(supervisor);
        })?;
        Ok(RunningTask { context, ending, has_ended: false })
    }
}

impl RunningTask {
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn take_failure(&mut self) -> Option<anyhow::Error> {
        let outcome = self.ending.try_recv().ok()?;
        self.has_ended = true;
        outcome.err()
    }
}

/// Waits until each has stored its last checkpoint and left its group, unless told to `give_up`.
pub fn stop_all(tasks: Vec<RunningTask>, give_up: impl Fn() -> bool) -> Result<()> {
    tasks.iter().for_each(|task| task.context.stopping.store(true, Relaxed));
    let (began, mut outcome) = (Instant::now(), Ok(()));
    for task in tasks.iter().filter(|task| !task.has_ended) {
        outcome = outcome.and(loop {
            if let Ok(ended) = task.ending.recv_timeout(POLL) {
                break ended;
            } else if began.elapsed() > SAVE_LIMIT || give_up() {
                bail!("stopped before the last checkpoint was stored; the next start reads on from the one before");
            }
        });
    }
    let deadline = Instant::now() + LEAVE_LIMIT;
    for task in &tasks {
        task.ending.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
    }
    outcome
}
