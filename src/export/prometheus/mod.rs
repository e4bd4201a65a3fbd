//! Metrics are built at scrape time from a copy of the counts, so none can go stale or collide.

mod events;
mod alerts;
mod models;
mod pipeline;
mod text;

pub use pipeline::RULES_VERSION;
use text::{Exposition, label};

use crate::detect::Verdicts;
use crate::engine::Report;
use crate::status::Monitor;

fn write_task(out: &mut Exposition, task: &str, report: Option<&Report>, verdicts: Option<&Verdicts>) {
    if let Some(report) = report {
        models::write(out, task, report, verdicts);
        events::write(out, task, report);
    }
    verdicts.into_iter().for_each(|verdicts| alerts::write(out, task, report, verdicts));
}

pub fn of_report(task: &str, report: &Report, verdicts: Option<&Verdicts>) -> String {
    let mut out = Exposition::new();
    write_task(&mut out, &label("task", task), Some(report), verdicts);
    out.finish()
}

pub fn of_service(monitor: &Monitor) -> String {
    let (mut out, views) = (Exposition::new(), monitor.views());
    for view in &views {
        let task = label("task", &view.task.name);
        write_task(&mut out, &task, view.report.as_ref(), view.status.verdicts());
        pipeline::write(&mut out, &task, view);
    }
    pipeline::write_process(&mut out, &views, monitor);
    let mut text = out.finish();
    // The default registry holds the process's own CPU, memory and file metrics.
    prometheus::TextEncoder::new().encode_utf8(&prometheus::gather(), &mut text).ok();
    text
}
