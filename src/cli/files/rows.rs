//! Reads files into the engine, and says what it could not use.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{IsTerminal, Read};
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::config::{Field, Source, Task};
use crate::decode::file::{self, LineSink, Outcomes};
use crate::decode::{Sink, explain};
use crate::engine::{Arrival, Engine, Event, MAX_SOURCES, Reason, Rejection, Seconds, Skew, Skewed, Stream};
use crate::export::terminal::{count, printable};

/// Often enough for the journal to stay in the cache.
const PUBLISH_EVERY: u64 = 2048;

/// Seldom enough for the counts of a minute to add up first, even if rows come in any order.
const PACK_EVERY: u64 = 1 << 22;

/// The engine, and what the files have brought it so far.
pub struct Intake {
    pub engine: Engine,
    pub arrival: Arrival,
    pub max_disk_bytes: u64,
    /// Whether ids past that are thinned, or end the reading.
    pub may_thin: bool,
    /// Whether a service will go on from the state.
    pub is_import: bool,
    pub seen: [Seen; 2],
    /// By the number of a source, the times of its usable events.
    pub times: [Option<RangeInclusive<Seconds>>; 1 + MAX_SOURCES],
}

/// Of one stream.
#[derive(Default)]
pub struct Seen {
    /// Events that were not filtered.
    pub offered: u64,
    /// By `Skew`.
    pub skewed: [f64; Skew::ALL.len()],
    pub has_weights: bool,
    pub has_amounts: bool,
}

impl Intake {
    /// The times for which the files have the outcomes of every source.
    pub fn answered(&self, task: &Task) -> Option<RangeInclusive<Seconds>> {
        self.times[1..=task.outcomes.len()].iter().try_fold(0..=Seconds::MAX, |all, times| {
            times.as_ref().map(|times| *all.start().max(times.start())..=*all.end().min(times.end()))
        })
    }

    /// Counts what has been offered, and fails if the disk has.
    pub fn settle(&mut self) -> Result<()> {
        self.engine.publish();
        let failure = self.engine.merge_all(self.max_disk_bytes).err();
        if let Some(error) = failure.as_ref().or(self.engine.trouble().map(|trouble| &trouble.error)) {
            let place = if self.is_import { "in `state`, or in TMPDIR for a bucket" } else { "in TMPDIR" };
            bail!("{error}. The ids beyond `max_memory` need room {place}");
        }
        ensure!(
            self.may_thin || !self.engine.is_thinned(),
            "the ids do not fit in `max_memory` and `max_disk`; raise one of them"
        );
        Ok(())
    }
}

pub fn read(path: &Path, task: &Task, sources: &[&Source], outcomes: Outcomes, intake: &mut Intake) -> Result<()> {
    let (name, input, size): (_, Box<dyn Read>, _) = if path == Path::new("-") {
        ("standard input".into(), Box::new(std::io::stdin().lock()), None)
    } else {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let size = file.metadata().ok().filter(std::fs::Metadata::is_file).map(|metadata| metadata.len());
        (printable(&path.display().to_string()), Box::new(file), size)
    };
    if intake.is_import {
        eprintln!("Reading {name}");
    }
    let template =
        if size.is_some() { "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left" } else { "{msg} {spinner} {bytes}" };
    let bar = size
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(ProgressStyle::with_template(template)?)
        .with_message(name.clone());
    let mut rows = Rows { intake, line: 0, usable: 0, settled: 0, filtered: 0, rejections: BTreeMap::new() };
    let contents = file::read(bar.wrap_read(input), task, sources, outcomes, &mut rows);
    bar.finish_and_clear();
    let contents = contents.context(name.clone())?;
    rows.intake.settle()?;

    for column in &contents.absent {
        eprintln!("warning: {name} has no column {column:?}");
    }
    for ((stream, rejection), (rejected, first_line, why)) in &rows.rejections {
        let seen = &mut rows.intake.seen[*stream as usize];
        seen.offered += if rejection.reason.costs_the_event() { *rejected } else { 0 };
        rejection.skew().into_iter().for_each(|skew| seen.skewed[skew as usize] += *rejected as f64);
        eprintln!(
            "{name}: rejected {}{} as {}, first at line {first_line}: {}",
            if rejection.reason.costs_the_event() { "" } else { "only the amount of " },
            count(*rejected as f64),
            rejection.reason.name(),
            printable(why)
        );
    }
    // A file of no outcomes at all is how silence looks.
    let has_only_outcomes = sources[0].stream() == Stream::Outcomes;
    let may_be_empty = has_only_outcomes && rows.rejections.is_empty();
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
        if !has_only_outcomes {
            bail!("{name} has no usable row{hint}");
        }
        eprintln!("warning: {name} has no usable row{}", printable(&hint));
    }
    Ok(())
}

/// Feeds the engine, and sums up what it could not use.
struct Rows<'a> {
    intake: &'a mut Intake,
    line: u64,
    usable: u64,
    /// How many of those have been counted.
    settled: u64,
    filtered: u64,
    /// How many, the first line, and why.
    rejections: BTreeMap<(Stream, Rejection), (u64, u64, String)>,
}

impl LineSink for Rows<'_> {
    #[inline]
    fn at_line(&mut self, line: u64) -> Result<()> {
        self.line = line;
        if self.usable >= self.settled + PUBLISH_EVERY {
            self.intake.settle()?;
            if self.intake.is_import && self.usable / PACK_EVERY > self.settled / PACK_EVERY {
                self.intake.engine.pack_minutes();
                // A log gets no progress bar.
                if !std::io::stderr().is_terminal() {
                    eprintln!("  {} rows", count(self.usable as f64));
                }
            }
            self.settled = self.usable;
        }
        Ok(())
    }
}

impl Sink for Rows<'_> {
    #[inline]
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        self.intake.engine.offer(event, self.intake.arrival)?;
        let Seen { offered, has_weights, has_amounts, .. } = &mut self.intake.seen[event.stream() as usize];
        *has_weights |= event.weight.is_some();
        *has_amounts |= event.prediction.as_ref().is_some_and(|prediction| prediction.amount.is_some());
        let known = self.intake.times[usize::from(event.source)].get_or_insert(event.at..=event.at);
        *known = event.at.min(*known.start())..=event.at.max(*known.end());
        (self.usable, *offered) = (self.usable + 1, *offered + 1);
        Ok(())
    }

    fn filtered(&mut self, stream: Stream) {
        self.intake.engine.count_filtered(stream);
        self.filtered += 1;
    }

    fn rejected(&mut self, stream: Stream, rejection: Rejection, field: Option<&Field>) {
        self.intake.engine.count_rejected(stream, rejection.reason);
        self.rejections.entry((stream, rejection)).or_insert_with(|| (0, self.line, explain(rejection, field))).0 += 1;
    }

    fn skewed(&mut self, skewed: Skewed) {
        self.intake.engine.count_skewed(skewed, self.intake.arrival);
    }
}
