//! What the commands that read files share.

mod flags;
mod rows;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::ConfigFile;
use crate::config::{Config, Task};
use crate::decode::parse_time;
use crate::diagnosis::{self, Advice, Diagnosis};
use crate::engine::{Arrival, Batch, Engine, Minute, Report, Rules, Seconds, Skew, Stream, Unfair, is_unfair_share};
use crate::export::terminal::printable;
use crate::kafka::wall_clock;

#[derive(Args)]
pub struct Files {
    #[command(flatten)]
    file: ConfigFile,
    /// Which task of the configuration
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// Predictions, with or without their outcomes; - for standard input
    predictions: PathBuf,
    /// Outcomes, matched by id
    outcomes: Option<PathBuf>,
    #[command(flatten)]
    flags: flags::Flags,
}

/// How the files' times are used.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// One window holds everything.
    Ignored,
    /// The windows end at this time, as those of the service would.
    At(Seconds),
    /// One window holds everything, and the detector gets every minute.
    Replayed,
}

/// The files, once counted.
pub struct Counted {
    pub task: Task,
    /// As it was configured, whatever the timing.
    pub horizon: Seconds,
    pub report: Report,
    pub newest: Seconds,
    engine: Engine,
}

pub fn time(text: &str) -> Result<Seconds, String> {
    if text == "now" {
        Ok(wall_clock())
    } else {
        parse_time(text.as_bytes()).map_err(|bad| format!("it {}", bad.detail()))
    }
}

impl Files {
    /// Fails if they are no fair sample.
    pub fn count(&self, timing: Timing) -> Result<Counted> {
        let name = self.file.load()?.task(self.task.as_deref())?.name.clone();
        let mut overrides = self.flags.overrides();
        overrides.iter_mut().for_each(|(keys, _)| drop(keys.splice(0..0, ["tasks".into(), name.clone()])));
        let config = Config::load(self.file.config.as_deref(), &overrides)?;
        let mut task = config.task(Some(&name))?.clone();
        let (rules, horizon) = (Rules::clone(&task.rules), task.rules.horizon);
        let (rules, clock, now) = match timing {
            Timing::Ignored => (rules.timeless(), Seconds::MAX, wall_clock()),
            Timing::Replayed => (rules.endless(), Seconds::MAX, wall_clock()),
            Timing::At(at) => (rules, at, at),
        };
        task.rules = Arc::new(rules);

        let mut engine = Engine::new(task.rules.clone(), clock);
        engine.allow_memory(config.max_memory_bytes);
        if timing != Timing::Ignored {
            engine.keep_minutes();
        }
        let mut skewed = [[0.0; Skew::ALL.len()]; 2];
        let mut read = |path, streams, joined| {
            rows::read(path, &task, streams, joined, &mut engine, Arrival::at(now), &mut skewed)
        };
        let newest = match &self.outcomes {
            Some(outcomes) => {
                ensure!(
                    self.predictions != Path::new("-") || outcomes != Path::new("-"),
                    "only one of the files can be standard input"
                );
                read(&self.predictions, &[Stream::Predictions], true)?.max(read(outcomes, &[Stream::Outcomes], true)?)
            }
            None => {
                let streams = task.topics()[0].1;
                read(&self.predictions, streams, streams.len() > 1)?
            }
        };
        if let Timing::At(_) = timing {
            engine.expire_all();
        }
        engine.publish();

        let report = Report::of(&task.rules, &[engine.board()]);
        if let Some(cause) = unfairness(&report, skewed) {
            bail!(Diagnosis::Unfair { of: None, cause }.explain(&task, Advice::Flags));
        }
        warn_of_gaps(&task, &report, !matches!(timing, Timing::At(_)))?;
        Ok(Counted { task, horizon, report, newest, engine })
    }
}

impl Counted {
    /// By stream, all that was known before that minute.
    pub fn minutes(&mut self, until: Minute) -> [Batch; 2] {
        Stream::ALL.map(|stream| self.engine.take_minutes(stream, until))
    }
}

/// Why the files as a whole are no fair sample. `skewed` is by stream and `Skew`.
fn unfairness(report: &Report, [mut predictions, outcomes]: [[f64; Skew::ALL.len()]; 2]) -> Option<Unfair> {
    predictions[Skew::Conflict as usize] = report.ledger.conflicts as f64;
    let kept = |stream: Stream, skewed: &[f64]| {
        report.ledger.streams[stream as usize].offered() as f64 - skewed.iter().sum::<f64>()
    };
    let shares_no_class =
        |model| report.unfairness(model, report.rules.windows.len() - 1) == Some(Unfair::NoClassInCommon);
    Unfair::of_predictions(predictions, kept(Stream::Predictions, &predictions))
        .or_else(|| is_unfair_share(outcomes.iter().sum(), kept(Stream::Outcomes, &outcomes)).map(Unfair::Outcomes))
        .or_else(|| {
            (!report.models.is_empty() && report.models.values().all(shares_no_class))
                .then_some(Unfair::NoClassInCommon)
        })
}

fn warn_of_gaps(task: &Task, report: &Report, holds_all: bool) -> Result<()> {
    let ledger = &report.ledger;
    if ledger.forgotten_early > 0 || report.pressure.admitted_share < 1.0 {
        ensure!(!holds_all, "the ids do not fit in `max_memory`; raise it, or split the files by id");
        eprintln!("warning: the ids do not fit in `max_memory`, so some were forgotten early or left out");
    }
    let warn = |diagnosis: Diagnosis| eprintln!("warning: {}", printable(&diagnosis.explain(task, Advice::Flags)));
    diagnosis::of_models(report).into_iter().for_each(warn);
    if report.delays.is_empty() && ledger.streams[Stream::Outcomes as usize].accepted > 0 {
        warn(Diagnosis::IdsDoNotMatch { matched: 0, examples: None });
    } else if report.models.values().all(|model| model.windows.iter().all(|counts| counts.confusion.pairs() == 0.0)) {
        eprintln!(
            "warning: {}",
            if holds_all { "no prediction has an outcome" } else { "no window holds a pair at that time" }
        );
    }
    Ok(())
}
