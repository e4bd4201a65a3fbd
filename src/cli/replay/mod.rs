//! `streameval replay`

mod output;
mod periods;

use anyhow::{Result, ensure};
use clap::Args;

use super::files::{Counted, Files, TimeMode, time};
use super::{Format, print};
use crate::config;
use crate::detect::{Detector, Transition};
use crate::diagnosis::{duration, percent};
use crate::engine::Seconds;

/// Past this share of outcomes beyond the horizon, the service would give other figures.
const NOTABLE_LATE_SHARE: f64 = 0.01;

#[derive(Args)]
pub struct Options {
    /// The length of a period, in whole hours or days
    #[arg(long, value_name = "DURATION", default_value = "1d", value_parser = period)]
    every: Seconds,
    /// Use only what was known at this time [default: that of the last event]
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Seconds>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    files: Files,
}

/// An alert as it opened, and when it closed.
struct Episode {
    opening: Transition,
    closed: Option<Seconds>,
}

fn period(text: &str) -> Result<Seconds> {
    let length = config::duration(text)?;
    ensure!(length > 0 && length.is_multiple_of(3600), "write whole hours or days, like \"6h\" or \"7d\"");
    Ok(length)
}

pub fn run(options: &Options) -> Result<()> {
    let mut counted = options.files.count(TimeMode::Replayed)?;
    warn_of_horizon(&counted);
    let until = options.until.map_or(counted.newest / 60 + 1, |until| until.div_ceil(60));
    let ([predictions, labels], mut detector) = (counted.minutes(until), Detector::default());
    ensure!(!predictions.counts.is_empty(), "no prediction was made before --until");
    let episodes = episodes(detector.read(&counted.task, [&predictions, &labels], [until; 2]));
    let periods = periods::of(&counted.task.rules, [&predictions, &labels], options.every, &detector);
    print(&match options.format {
        Format::Table => output::table(&episodes, &periods),
        Format::Json => format!("{:#}\n", output::json(&counted.task.name, &episodes, &periods)),
    })
}

fn episodes(transitions: Vec<Transition>) -> Vec<Episode> {
    let mut episodes: Vec<Episode> = Vec::new();
    for transition in transitions {
        let is_same =
            |open: &&mut Episode| (open.opening.alert, &open.opening.of) == (transition.alert, &transition.of);
        if !transition.findings.is_empty() {
            episodes.push(Episode { opening: transition, closed: None });
        } else if let Some(open) = episodes.iter_mut().rfind(is_same) {
            open.closed = Some(transition.at);
        }
    }
    episodes
}

fn warn_of_horizon(Counted { task, horizon, report, .. }: &Counted) {
    let late = 1.0 - report.delays.quantile_below((*horizon).into());
    if !report.delays.is_empty() && late > NOTABLE_LATE_SHARE {
        eprintln!(
            "warning: {} of the outcomes come after the horizon of {}. They count here, but the service would lose them; set tasks.{}.horizon = \"{}\"",
            percent(late),
            duration(*horizon),
            task.name,
            duration(report.delays.value_at_quantile(0.999) as Seconds)
        );
    }
}
