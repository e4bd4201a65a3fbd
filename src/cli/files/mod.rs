//! What the commands that read files share.

mod batch;
mod flags;
mod inputs;
mod intake;
mod relay;
mod rows;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;

pub use intake::Intake;

use super::ConfigFile;
use crate::checkpoint::{Scratch, default_max_disk};
use crate::config::{Config, Source, Task};
use crate::decode::file::{InputFormat, Outcomes, Request};
use crate::decode::parse_time;
use crate::engine::{Batch, Engine, Minute, Report, Rules, Seconds, Stream};
use crate::kafka::wall_clock;

#[derive(Args, Default)]
pub struct Files {
    #[command(flatten)]
    file: ConfigFile,
    /// Which task of the configuration
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// Predictions, with or without their outcomes: a file, a folder, or - for standard input
    #[arg(required = true)]
    predictions: Option<PathBuf>,
    /// More predictions with the same columns, and then outcomes, matched by id; for a task with several sources, one file for all or one for each
    outcomes: Vec<PathBuf>,
    /// [default: by the first bytes of each file]
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true)]
    input_format: Option<InputFormat>,
    #[command(flatten)]
    flags: flags::Flags,
}

/// How the files' times are used.
#[derive(Clone, Copy, PartialEq)]
pub enum TimeMode {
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
        parse_time(text.as_bytes())
            .map_err(|_| "write it like 2026-03-01T12:00:00Z, as epoch seconds, or as \"now\"".into())
    }
}

impl Files {
    pub fn new(predictions: PathBuf, outcomes: PathBuf) -> Self {
        Self { predictions: Some(predictions), outcomes: vec![outcomes], ..Self::default() }
    }

    /// The task that is named, or that the configuration file leaves no doubt about.
    pub fn task_name(&self) -> Result<Option<String>> {
        match (&self.task, &self.file.config) {
            (None, Some(_)) => Ok(Some(self.file.load()?.task(None)?.name.clone())),
            (named, _) => Ok(named.clone()),
        }
    }

    /// The configuration, its task, and that task with the flags' columns.
    pub fn configuration(&self) -> Result<(Config, Task, Task)> {
        let configured = self.file.load()?.task(self.task.as_deref())?.clone();
        let mut overrides = self.flags.overrides();
        overrides.iter_mut().for_each(|(keys, _)| drop(keys.splice(0..0, ["tasks".into(), configured.name.clone()])));
        let config = Config::load(self.file.config.as_deref(), &overrides)?;
        let task = config.task(Some(&configured.name))?.clone();
        let from_standard_input = self.predictions.iter().chain(&self.outcomes).filter(|&path| path == Path::new("-"));
        ensure!(from_standard_input.count() <= 1, "only one of the files can be standard input");
        Ok((config, configured, task))
    }

    /// Reads the files of that stream.
    pub fn read(&self, stream: Stream, task: &Task, intake: &mut Intake) -> Result<()> {
        let (paths, is_import) = (Vec::from_iter(self.predictions.iter().chain(&self.outcomes)), intake.is_import);
        let (predictions, outcomes) = paths.split_at(inputs::count_predictions(&paths, task, self.input_format));
        ensure!(
            outcomes.len() <= 1 || [1, outcomes.len()].contains(&task.outcomes.len()),
            "the task has {} sources of outcomes; give one file or folder for each in their order, or one for all",
            task.outcomes.len()
        );
        let mut read = |paths: &[&PathBuf], sources: &[&Source], outcomes| {
            let files = paths.iter().map(|path| inputs::files_of(path)).collect::<Result<Vec<_>>>()?.concat();
            rows::read(&files, &Request { task, sources, outcomes, format: self.input_format }, intake)
        };
        if stream == Stream::Outcomes {
            let sources = Vec::from_iter(&task.outcomes);
            return match outcomes.len() {
                0 => Ok(()),
                files if files == sources.len() => {
                    (0..files).try_for_each(|at| read(&outcomes[at..=at], &sources[at..=at], Outcomes::Apart))
                }
                _ => read(outcomes, &sources, Outcomes::Apart),
            };
        }
        let sources = if outcomes.is_empty() { task.topics().swap_remove(0).1 } else { vec![&task.predictions] };
        let outcomes = match () {
            _ if !outcomes.is_empty() || sources.len() > 1 => Outcomes::Apart,
            _ if is_import && task.has_outcomes_topic() => Outcomes::Either,
            _ => Outcomes::InTheRow,
        };
        read(predictions, &sources, outcomes)
    }

    /// Fails if they are no fair sample.
    pub fn count(&self, time_mode: TimeMode) -> Result<Counted> {
        let (config, _, mut task) = self.configuration()?;
        let (rules, horizon) = (Rules::clone(&task.rules), task.rules.horizon);
        let (rules, clock, now) = match time_mode {
            TimeMode::Ignored => (rules.timeless(), Seconds::MAX, wall_clock()),
            TimeMode::Replayed => (rules.endless(), Seconds::MAX, wall_clock()),
            TimeMode::At(at) => (rules, at, at),
        };
        task.rules = Arc::new(rules);

        let mut engine = Engine::new(task.rules.clone(), clock);
        engine.spill_to(Arc::new(Scratch));
        engine.allow_memory(config.max_memory_bytes);
        if time_mode != TimeMode::Ignored {
            engine.keep_minutes();
        }
        let holds_all = !matches!(time_mode, TimeMode::At(_));
        let max_disk_bytes = config.max_disk_bytes.map_or_else(|| default_max_disk(&std::env::temp_dir()), Ok)?;
        let mut intake = Intake { may_thin: !holds_all, ..Intake::new(engine, now, max_disk_bytes) };
        Stream::ALL.into_iter().try_for_each(|stream| self.read(stream, &task, &mut intake))?;
        if !holds_all {
            intake.engine.expire_all();
            intake.settle()?;
        }

        intake.ensure_order()?;

        let report = Report::of(&task.rules, &[intake.engine.window_store()]);
        intake.ensure_fair(&task, &report, report.event_counts.conflicts)?;
        intake.warn_of_unused_fields(&task);
        intake.warn_of_gaps(
            &task,
            &report,
            if holds_all { "no prediction has an outcome" } else { "no window holds a pair at that time" },
        );
        let newest = intake.times.iter().flatten().map(|times| *times.end()).max().unwrap_or(0);
        Ok(Counted { task, horizon, report, newest, engine: intake.engine })
    }
}

impl Counted {
    /// By stream, all that was known before that minute.
    pub fn minutes(&mut self, until: Minute) -> [Batch; 2] {
        Stream::ALL.map(|stream| self.engine.take_minutes(stream, until))
    }
}
