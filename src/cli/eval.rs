//! `streameval eval`

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::files::{Files, TimeMode, time};
use super::print;
use crate::detect::Detector;
use crate::engine::Seconds;
use crate::export::{json, prometheus, table};

#[derive(Args)]
pub struct Options {
    /// Give what `run` would export at this time, instead of one window over everything
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Seconds>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    files: Files,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
    Prometheus,
}

pub fn run(options: &Options) -> Result<()> {
    let mut counted = options.files.count(options.at.map_or(TimeMode::Ignored, TimeMode::At))?;
    let verdicts = options.at.map(|at| {
        let (mut detector, until) = (Detector::default(), at.div_ceil(60));
        let [predictions, labels] = counted.minutes(until);
        detector.read(&counted.task, [&predictions, &labels], [until; 2]);
        detector.verdicts(&counted.task.rules)
    });
    let (task, report) = (&counted.task.name, &counted.report);
    print(&match options.format {
        Format::Table => table::of_report(task, report, &verdicts.unwrap_or_default()),
        Format::Json => format!("{:#}\n", json::of_report(task, report, &verdicts.unwrap_or_default())),
        Format::Prometheus => prometheus::of_report(task, report, verdicts.as_ref()),
    })
}
