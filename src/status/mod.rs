//! What the service's threads tell the HTTP server and the log.

mod task;
mod view;

use std::sync::Arc;

use parking_lot::Mutex;
pub use task::{LeadStatus, RemoteShard, Replica, ShardStatus, SourceStatus, TaskStatus};
pub use view::View;

use crate::config::Task;
use crate::engine::{ModelVersion, Report};

/// Always holds the current monitor. A reload of the configuration replaces it.
pub type Monitors = tokio::sync::watch::Receiver<Arc<Monitor>>;

pub struct Monitor {
    pub tasks: Vec<Arc<TaskMonitor>>,
    pub max_memory_bytes: usize,
    pub max_disk_bytes: u64,
    /// Why the configuration was refused at the last reload.
    pub reload_error: Option<String>,
}

pub struct TaskMonitor {
    pub task: Task,
    pub status: Mutex<TaskStatus>,
}

impl Monitor {
    /// The task of that name, or the only one.
    pub fn task(&self, name: Option<&str>) -> Result<&Arc<TaskMonitor>, String> {
        let is_meant =
            |monitor: &&Arc<TaskMonitor>| name.map_or(self.tasks.len() == 1, |name| monitor.task.name == name);
        let names = || Vec::from_iter(self.tasks.iter().map(|monitor| &*monitor.task.name)).join(", ");
        self.tasks.iter().find(is_meant).ok_or_else(|| format!("name one of the tasks: {}", names()))
    }

    pub fn views(&self) -> Vec<View<'_>> {
        self.tasks.iter().map(|task| task.view()).collect()
    }

    pub fn why_not_ready(&self) -> Vec<String> {
        let reason = |monitor: &Arc<TaskMonitor>| {
            Some(format!("{}: {}", monitor.task.name, monitor.status.lock().why_not_ready()?))
        };
        self.tasks.iter().filter_map(reason).collect()
    }
}

impl TaskMonitor {
    pub fn stop(&self, why: String) {
        *self.status.lock() = TaskStatus { stopped: Some(why), ..TaskStatus::default() };
    }

    /// Without the shards that another replica may have been given.
    pub fn leased_status(&self) -> TaskStatus {
        let mut status = self.status.lock().clone();
        if !status.holds_lease() {
            status.shards.clear();
        }
        status
    }

    pub fn view(&self) -> View<'_> {
        self.view_of(&|_| true)
    }

    /// With only the versions that are `wanted`, which costs less.
    pub fn view_of(&self, wanted: &dyn Fn(&ModelVersion) -> bool) -> View<'_> {
        let status = self.leased_status();
        let window_stores: Vec<_> = status.restored().map(|shard| shard.window_store.clone()).collect();
        let others: Vec<_> = status.others().map(|shard| shard.summary.clone()).collect();
        let report = (!window_stores.is_empty()).then(|| match status.is_complete() && !status.has_misplaced_ids() {
            true => Report::of_versions(&self.task.rules, &window_stores, &others, wanted),
            false => Report::of_event_counts(&self.task.rules, &window_stores),
        });
        View { task: &self.task, status, report }
    }
}
