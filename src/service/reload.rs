//! SIGHUP: restarts the tasks whose settings have changed. All is tried first, so a bad file changes nothing.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::task::{self, PreparedTask, RunningTask};
use super::{Running, resume};
use crate::checkpoint::{Archive, UnusableState};
use crate::config::{Config, Task};
use crate::export::terminal::printable;
use crate::status::Monitor;

impl Running {
    /// Fails only if a thread cannot be started.
    pub(super) fn reload(&mut self, config: Result<Config>) -> Result<()> {
        let (config, prepared) = match config.and_then(|config| self.prepare(Arc::new(config))) {
            Ok(ready) => ready,
            Err(error) => {
                let why = format!("{error:#}");
                tracing::error!("the configuration was not reloaded, and nothing has changed: {}", printable(&why));
                self.show(Some(why));
                return Ok(());
            }
        };
        let started = Vec::from_iter(prepared.iter().map(|task| task.context.task().name.clone()));
        let is_obsolete = |task: &mut RunningTask| {
            let name = &task.context.task().name;
            started.contains(name) || config.task(Some(name)).is_err()
        };
        let obsolete: Vec<_> = self.tasks.extract_if(.., is_obsolete).collect();
        let stopped = Vec::from_iter(obsolete.iter().map(|task| task.context.task().name.clone()));
        if let Err(error) = task::stop_all(obsolete, || false) {
            tracing::warn!("{}", printable(&format!("{error:#}")));
        }
        for task in prepared {
            self.tasks.push(task.start()?);
        }
        self.tasks.sort_by(|one, other| one.context.task().name.cmp(&other.context.task().name));
        self.config = config;
        self.show(None);
        tracing::info!(?stopped, ?started, "the configuration was reloaded");
        Ok(())
    }

    /// The tasks that are new, have changed or have stopped.
    fn prepare(&self, config: Arc<Config>) -> Result<(Arc<Config>, Vec<PreparedTask>)> {
        let old = &*self.config;
        for (key, is_same) in [
            ("listen", old.listen == config.listen),
            ("state", old.state == config.state),
            ("max_memory", old.max_memory_bytes == config.max_memory_bytes),
            ("max_disk", old.max_disk_bytes == config.max_disk_bytes),
        ] {
            ensure!(is_same, "{key}: a change takes a restart of the service");
        }
        let shares_settings = (&old.kafka, &old.registry, old.checkpoint_interval)
            == (&config.kafka, &config.registry, config.checkpoint_interval);
        let goes_on = |task: &Task| {
            shares_settings && self.tasks.iter().any(|running| running.context.task() == task && !running.has_ended())
        };
        let prepare = |task: &Task| {
            let prepared = PreparedTask::new(&config, task, &self.budgets)?;
            // One that had stopped and is unchanged may stop again, and must not block the others' changes.
            if !old.tasks.contains(task) {
                check_stored_state(&prepared).with_context(|| format!("tasks.{}", task.name))?;
            }
            Ok(prepared)
        };
        let prepared = config.tasks.iter().filter(|task| !goes_on(task)).map(prepare).collect::<Result<_>>()?;
        Ok((config, prepared))
    }

    fn show(&self, reload_error: Option<String>) {
        let tasks = self.tasks.iter().map(|task| task.context.monitor.clone()).collect();
        self.monitor.send_modify(|monitor| *monitor = Arc::new(Monitor { tasks, reload_error, ..**monitor }));
    }
}

/// Fails for a change that would stop the task. A store that cannot be read may fix, and is no reason.
fn check_stored_state(prepared: &PreparedTask) -> Result<()> {
    let (context, task) = (&prepared.context, prepared.context.task());
    let (archive, topology) =
        (Archive::new(context.store.clone(), task.co_partitioned.then_some(0)), resume::unknown_topology(task));
    match archive.check(|header| resume::judge(task, &topology, header)) {
        Err(error) if error.is::<UnusableState>() => Err(error),
        _ => Ok(()),
    }
}
