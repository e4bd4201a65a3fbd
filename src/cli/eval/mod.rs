//! `streameval eval`

mod flags;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};

use super::{ConfigFile, print};
use crate::config::{Config, Field, Task};
use crate::decode::file::{self, LineSink};
use crate::decode::{Sink, explain, parse_time};
use crate::diagnosis::{self, Advice, Diagnosis};
use crate::engine::{
    Arrival, Engine, Event, Reason, Rejection, Report, Rules, Seconds, Skew, Skewed, Stream, Unfair, is_unfair_share,
};
use crate::export::terminal::{count, printable};
use crate::export::{json, prometheus, table};
use crate::kafka::wall_clock;

/// Often enough for the journal to stay in the cache.
const PUBLISH_EVERY: u64 = 2048;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,
    /// Which task of the configuration
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// Give what `run` would export at this time, instead of one window over everything
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Seconds>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Predictions, with or without their outcomes; - for standard input
    predictions: PathBuf,
    /// Outcomes, matched by id
    outcomes: Option<PathBuf>,
    #[command(flatten)]
    flags: flags::Flags,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
    Prometheus,
}

fn time(text: &str) -> Result<Seconds, String> {
    if text == "now" {
        Ok(wall_clock())
    } else {
        parse_time(text.as_bytes()).map_err(|bad| format!("it {}", bad.detail()))
    }
}

pub fn run(options: &Options) -> Result<()> {
    let name = options.file.load()?.task(options.task.as_deref())?.name.clone();
    let mut overrides = options.flags.overrides();
    overrides.iter_mut().for_each(|(keys, _)| drop(keys.splice(0..0, ["tasks".into(), name.clone()])));
    let config = Config::load(options.file.config.as_deref(), &overrides)?;
    let mut task = config.task(Some(&name))?.clone();
    if options.at.is_none() {
        task.rules = Arc::new(Rules::clone(&task.rules).timeless());
    }

    let mut engine = Engine::new(task.rules.clone(), options.at.unwrap_or(Seconds::MAX));
    engine.allow_memory(config.max_memory_bytes);
    let arrival = Arrival::at(options.at.unwrap_or_else(wall_clock));
    let mut skewed = [[0.0; Skew::ALL.len()]; 2];
    let mut read = |path, streams, joined| read(path, &task, streams, joined, &mut engine, arrival, &mut skewed);
    match &options.outcomes {
        Some(outcomes) => {
            ensure!(
                options.predictions != Path::new("-") || outcomes != Path::new("-"),
                "only one of the files can be standard input"
            );
            read(&options.predictions, &[Stream::Predictions], true)?;
            read(outcomes, &[Stream::Outcomes], true)?;
        }
        None => {
            let streams = task.topics()[0].1;
            read(&options.predictions, streams, streams.len() > 1)?;
        }
    }
    if options.at.is_some() {
        engine.expire_all();
    }
    engine.publish();

    let report = Report::of(&task.rules, &[engine.board()]);
    if let Some(cause) = unfairness(&report, skewed) {
        bail!(Diagnosis::Unfair { of: None, cause }.explain(&task, Advice::Flags));
    }
    warn_of_gaps(&task, &report)?;
    print(&match options.format {
        Format::Table => table::of_report(&task.name, &report),
        Format::Json => format!("{:#}\n", json::of_report(&task.name, &report)),
        Format::Prometheus => prometheus::of_report(&task.name, &report),
    })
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

fn warn_of_gaps(task: &Task, report: &Report) -> Result<()> {
    let ledger = &report.ledger;
    if ledger.forgotten_early > 0 || report.pressure.admitted_share < 1.0 {
        ensure!(!report.rules.is_timeless(), "the ids do not fit in `max_memory`; raise it, or split the files by id");
        eprintln!("warning: the ids do not fit in `max_memory`, so some were forgotten early or left out");
    }
    let warn = |diagnosis: Diagnosis| eprintln!("warning: {}", printable(&diagnosis.explain(task, Advice::Flags)));
    diagnosis::of_models(report).into_iter().for_each(warn);
    if report.delays.is_empty() && ledger.streams[Stream::Outcomes as usize].accepted > 0 {
        warn(Diagnosis::IdsDoNotMatch { matched: 0, examples: None });
    } else if report.models.values().all(|model| model.windows.iter().all(|counts| counts.confusion.pairs() == 0.0)) {
        eprintln!(
            "warning: {}",
            if report.rules.is_timeless() {
                "no prediction has an outcome"
            } else {
                "no window holds a pair at that time"
            }
        );
    }
    Ok(())
}

fn read(
    path: &Path,
    task: &Task,
    streams: &[Stream],
    joined: bool,
    engine: &mut Engine,
    arrival: Arrival,
    skewed: &mut [[f64; Skew::ALL.len()]; 2],
) -> Result<()> {
    let (name, input, size): (_, Box<dyn Read>, _) = if path == Path::new("-") {
        ("standard input".into(), Box::new(std::io::stdin().lock()), None)
    } else {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let size = file.metadata().ok().filter(std::fs::Metadata::is_file).map(|metadata| metadata.len());
        (printable(&path.display().to_string()), Box::new(file), size)
    };
    let template =
        if size.is_some() { "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left" } else { "{msg} {spinner} {bytes}" };
    let bar = size
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(ProgressStyle::with_template(template)?)
        .with_message(name.clone());
    let mut rows = Rows { engine, arrival, line: 0, usable: 0, filtered: 0, rejections: BTreeMap::new() };
    let contents = file::read(bar.wrap_read(input), task, streams, joined, &mut rows);
    bar.finish_and_clear();
    let contents = contents.context(name.clone())?;

    for column in &contents.absent {
        eprintln!("warning: {name} has no column {column:?}");
    }
    for ((stream, rejection), (rejected, first_line, why)) in &rows.rejections {
        rejection.skew().into_iter().for_each(|skew| skewed[*stream as usize][skew as usize] += *rejected as f64);
        eprintln!(
            "{name}: rejected {} as {}, first at line {first_line}: {}",
            count(*rejected as f64),
            rejection.reason.name(),
            printable(why)
        );
    }
    // A file of no outcomes at all is how silence looks.
    let may_be_empty = streams == [Stream::Outcomes] && rows.rejections.is_empty();
    let has = |reason| rows.rejections.keys().any(|(_, rejection)| rejection.reason == reason);
    if rows.usable == 0 && !may_be_empty && !has(Reason::TooOld) {
        let hint = match (&task.rules.classes, contents.fields.as_slice()) {
            (Some(classes), _) if has(Reason::UnknownClass) => format!(
                "; the classes are {}. Set others with --classes and --positive, or use --classes auto",
                classes[..classes.len().min(20)].join(", ")
            ),
            _ if rows.rejections.is_empty() && rows.filtered > 0 => "; `where` kept none".into(),
            (_, []) => String::new(),
            (_, fields) => format!("; its fields are {}", fields[..fields.len().min(50)].join(", ")),
        };
        // Predictions can still be scored by their default, or shown as waiting.
        if streams != [Stream::Outcomes] {
            bail!("{name} has no usable row{hint}");
        }
        eprintln!("warning: {name} has no usable row{}", printable(&hint));
    }
    Ok(())
}

/// Feeds the engine, and sums up what it could not use.
struct Rows<'a> {
    engine: &'a mut Engine,
    arrival: Arrival,
    line: u64,
    usable: u64,
    filtered: u64,
    /// How many, the first line, and why.
    rejections: BTreeMap<(Stream, Rejection), (u64, u64, String)>,
}

impl LineSink for Rows<'_> {
    fn at_line(&mut self, line: u64) {
        self.line = line;
    }
}

impl Sink for Rows<'_> {
    #[inline]
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        self.engine.offer(event, self.arrival)?;
        self.usable += 1;
        if self.usable.is_multiple_of(PUBLISH_EVERY) {
            self.engine.publish();
        }
        Ok(())
    }

    fn filtered(&mut self, stream: Stream) {
        self.engine.count_filtered(stream);
        self.filtered += 1;
    }

    fn rejected(&mut self, stream: Stream, rejection: Rejection, field: Option<&Field>) {
        self.engine.count_rejected(stream, rejection.reason);
        self.rejections.entry((stream, rejection)).or_insert_with(|| (0, self.line, explain(rejection, field))).0 += 1;
    }

    fn skewed(&mut self, skewed: Skewed) {
        self.engine.count_skewed(skewed, self.arrival);
    }
}
