//! Metrics are built at scrape time from a copy of the counts, so none can go stale or collide.

mod accounts;
mod catalog;
mod models;
mod pipeline;
mod text;

pub use catalog::METRICS;
use text::{Exposition, label};

use super::status::Monitor;
use crate::engine::Report;

fn write_report(out: &mut Exposition, task: &str, report: &Report) {
    models::write(out, task, report);
    accounts::write(out, task, report);
}

pub fn of_report(task: &str, report: &Report) -> String {
    let mut out = Exposition::new();
    write_report(&mut out, &label("task", task), report);
    out.finish()
}

pub fn of_service(monitor: &Monitor) -> String {
    let (mut out, views) = (Exposition::new(), monitor.views());
    for view in &views {
        let task = label("task", &view.task.name);
        view.report.iter().for_each(|report| write_report(&mut out, &task, report));
        pipeline::write(&mut out, &task, view);
    }
    pipeline::write_process(&mut out, &views, monitor.max_memory_bytes);
    let mut text = out.finish();
    // The default registry holds the process's own CPU, memory and file metrics.
    prometheus::TextEncoder::new().encode_utf8(&prometheus::gather(), &mut text).ok();
    text
}
