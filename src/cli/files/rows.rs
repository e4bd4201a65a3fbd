//! Reads files into the engine, and says what it could not use.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::inputs::with_partitions;
use super::intake::{Intake, Seen};
use super::relay;
use crate::config::Field;
use crate::decode::file::{self, Contents, LineSink, Request};
use crate::decode::{Sink, explain};
use crate::engine::{Event, Id, Reason, Rejection, Skewed, Stream};
use crate::export::terminal::{count, printable};

/// Often enough for the journal to stay in the cache.
const PUBLISH_EVERY: u64 = 2048;

/// Seldom enough for the counts of a minute to add up first, even if rows come in any order.
const PACK_EVERY: u64 = 1 << 22;

/// Reads files that hold the same sources. What they lack is said once for all of them.
pub fn read(paths: &[PathBuf], request: &Request, intake: &mut Intake) -> Result<()> {
    let (&Request { task, sources, .. }, rejections) = (request, BTreeMap::new());
    let mut rows = Rows {
        intake,
        name: String::new(),
        line: 0,
        was_refused: false,
        usable: 0,
        settled: 0,
        filtered: 0,
        rejections,
    };
    let (mut contents, mut absent) = (Contents::default(), BTreeSet::new());
    for path in paths {
        contents = rows.read(path, request)?;
        for column in contents.absent.iter().filter(|&column| absent.insert(column.clone())) {
            eprintln!("warning: {} has no column {column:?}", rows.name);
        }
    }
    let name = if paths.len() == 1 { rows.name.clone() } else { format!("the set of {} files", paths.len()) };
    for ((stream, rejection), Rejected { rows: rejected, file, first_line, why }) in &rows.rejections {
        let seen = &mut rows.intake.seen[*stream as usize];
        seen.offered += if rejection.reason.costs_the_event() { *rejected } else { 0 };
        rejection.skew().into_iter().for_each(|skew| seen.skewed[skew as usize] += *rejected as f64);
        eprintln!(
            "{name}: rejected {}{} as {}, first at line {first_line}{}: {}",
            if rejection.reason.costs_the_event() { "" } else { "only the amount of " },
            count(*rejected as f64),
            rejection.reason.name(),
            if paths.len() == 1 { String::new() } else { format!(" of {file}") },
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
pub struct Rows<'a> {
    intake: &'a mut Intake,
    /// Of the file that is being read.
    name: String,
    pub line: u64,
    /// Whether the engine refused the last event that was relayed.
    pub was_refused: bool,
    usable: u64,
    /// How many of those have been counted.
    settled: u64,
    filtered: u64,
    rejections: BTreeMap<(Stream, Rejection), Rejected>,
}

struct Rejected {
    rows: u64,
    file: String,
    first_line: u64,
    why: String,
}

impl Rows<'_> {
    /// For a row that is counted without its time.
    pub fn note_unread_time(&mut self, stream: Stream, rejection: Rejection, field: Option<&Field>) {
        let cause = || format!("{}, line {}: {}", self.name, self.line, explain(rejection, field));
        self.intake.unread_time.get_or_insert_with(cause);
        self.intake.seen[stream as usize].unread_times += 1;
    }

    fn read(&mut self, path: &Path, request: &Request) -> Result<Contents> {
        let (input, seekable, size): (Box<dyn Read>, _, _) = if path == Path::new("-") {
            self.name = "standard input".into();
            (Box::new(std::io::stdin().lock()), None, None)
        } else {
            self.name = printable(&path.display().to_string());
            let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
            let size = file.metadata().ok().filter(std::fs::Metadata::is_file).map(|metadata| metadata.len());
            (Box::new(file.try_clone()?), size.map(|_| file), size)
        };
        if self.intake.is_import {
            eprintln!("Reading {}", self.name);
        }
        let template = if size.is_some() {
            "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left"
        } else {
            "{msg} {spinner} {bytes}"
        };
        let bar = size
            .map_or_else(ProgressBar::no_length, ProgressBar::new)
            .with_style(ProgressStyle::with_template(template)?)
            .with_message(self.name.clone());
        let sources = Vec::from_iter(request.sources.iter().map(|source| with_partitions(source, path)));
        let request = Request { sources: &Vec::from_iter(&sources), ..*request };
        let contents =
            relay::run(self, &sources, size, |sink| file::read(bar.wrap_read(input), seekable, &request, sink));
        bar.finish_and_clear();
        let contents = contents.context(self.name.clone())?;
        self.intake.settle().map(|()| contents)
    }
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

    fn pairs(&mut self, event: &Event, scores: &[f64]) -> Result<(), Rejection> {
        self.intake.engine.publish();
        self.event(event)?;
        self.intake.engine.repeat_pair(&scores[1..]);
        self.usable += scores.len() as u64 - 1;
        self.intake.seen[Stream::Predictions as usize].offered += scores.len() as u64 - 1;
        Ok(())
    }

    fn filtered(&mut self, stream: Stream) {
        self.intake.engine.count_filtered(stream);
        self.filtered += 1;
    }

    fn rejected(&mut self, stream: Stream, rejection: Rejection, field: Option<&Field>) {
        self.intake.engine.count_rejected(stream, rejection.reason);
        let first =
            || Rejected { rows: 0, file: self.name.clone(), first_line: self.line, why: explain(rejection, field) };
        self.rejections.entry((stream, rejection)).or_insert_with(first).rows += 1;
    }

    #[inline]
    fn spelt(&mut self, stream: Stream, id: Id, text: impl FnOnce() -> String) {
        self.intake.ids.note(stream, id, text);
    }

    fn has_former_ids(&self) -> bool {
        self.intake.is_import && self.intake.engine.has_former_ids()
    }

    fn claim_former_id(&mut self, id: Id) -> bool {
        self.intake.engine.claim_former_id(id)
    }

    fn skewed(&mut self, skewed: Skewed) {
        self.intake.engine.count_skewed(skewed, self.intake.arrival);
    }
}
