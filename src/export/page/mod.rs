//! The status page: one file, which polls `/status.json` and sets all of it as text.

mod history;
mod model;
mod overview;
mod paced;
mod slices;
mod task;

use std::sync::Arc;

use overview::Overview;
use paced::Paced;
use serde::Deserialize;
use serde_json::{Value, json};

use super::comparison;
use crate::engine::ModelVersion;
use crate::status::{Monitor, TaskMonitor};

pub const HTML: &str = concat!(
    include_str!("assets/head.html"),
    "<style>",
    include_str!("assets/style.css"),
    "</style><script type=\"module\">",
    include_str!("assets/dom.js"),
    include_str!("assets/format.js"),
    include_str!("assets/charts.js"),
    include_str!("assets/task.js"),
    include_str!("assets/overview.js"),
    include_str!("assets/model.js"),
    include_str!("assets/main.js"),
    "</script>"
);

pub const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:";

/// The page's own query string. With a model it asks for that model's view, and otherwise for the overview.
#[derive(Deserialize)]
pub struct Selection {
    task: Option<String>,
    model: Option<String>,
    version: Option<String>,
    window: Option<String>,
    /// Set to list every slice.
    all: Option<String>,
}

/// What figures were built for. A task that is restarted, or that gains or loses its figures, has another key.
#[derive(Clone, Copy, PartialEq)]
struct Key {
    monitor_address: usize,
    has_figures: bool,
    is_ready: bool,
    window: usize,
}

/// The figures that all open pages share. States, faults and alerts cost little, and are never cached.
#[derive(Default)]
pub struct Page {
    overviews: Paced<Key, Overview>,
    models: Paced<(Key, ModelVersion, bool), Value>,
}

impl Page {
    pub fn data(&self, monitor: &Monitor, selection: &Selection) -> Value {
        let is_selected = |task: &&Arc<TaskMonitor>| selection.task.as_ref().is_none_or(|name| *name == task.task.name);
        let tasks = monitor.tasks.iter().filter(is_selected).map(|task| self.of_task(task, selection));
        json!({
            "now": jiff::Timestamp::now().as_second(),
            "reload_error": monitor.reload_error,
            "tasks": Vec::from_iter(tasks),
        })
    }

    fn of_task(&self, monitor: &Arc<TaskMonitor>, selection: &Selection) -> Value {
        let (rules, view) = (&monitor.task.rules, monitor.view_of(&|_| false));
        let chosen = rules.windows.iter().position(|window| Some(&window.name) == selection.window.as_ref());
        let key = Key {
            monitor_address: Arc::as_ptr(monitor).addr(),
            has_figures: view.status.is_complete() && !view.status.has_misplaced_ids(),
            is_ready: view.status.why_not_ready().is_none(),
            window: chosen.unwrap_or_else(|| comparison::usual_window(rules)),
        };
        let (overview, mut age) = self.overviews.get(key, || Overview::of(&monitor.view(), key.window));
        let (mut data, rows) = (task::describe(&view, &overview, key.window), overview.rows(&view));
        if let Some(model) = &selection.model {
            let is_meant = |name: &ModelVersion| {
                *name.model == **model && selection.version.as_deref().is_none_or(|version| *name.version == *version)
            };
            if let Some(row) = rows.iter().find(|row| is_meant(&row.name)) {
                let (name, lists_all) = (&row.name, selection.all.is_some());
                let build = || model::describe(monitor, name, &overview.rivals(name), key.window, lists_all);
                let (details, details_age) = self.models.get((key, name.clone(), lists_all), build);
                (data["row"], data["details"], age) = (json!(row), Value::clone(&details), details_age);
                data["transitions"] = model::transitions(&view.status, name);
            }
        } else {
            data["rows"] = json!(rows);
        }
        data["age"] = age.as_secs().into();
        data
    }
}
