//! Reads one file into the engine, and says what it could not use.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use crate::config::{Field, Task};
use crate::decode::file::{self, LineSink};
use crate::decode::{Sink, explain};
use crate::engine::{Arrival, Engine, Event, Reason, Rejection, Seconds, Skew, Skewed, Stream};
use crate::export::terminal::{count, printable};

/// Often enough for the journal to stay in the cache.
const PUBLISH_EVERY: u64 = 2048;

/// Returns the time of the newest usable event.
pub fn read(
    path: &Path,
    task: &Task,
    streams: &[Stream],
    joined: bool,
    engine: &mut Engine,
    arrival: Arrival,
    skewed: &mut [[f64; Skew::ALL.len()]; 2],
) -> Result<Seconds> {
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
    let mut rows = Rows { engine, arrival, line: 0, newest: 0, usable: 0, filtered: 0, rejections: BTreeMap::new() };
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
    Ok(rows.newest)
}

/// Feeds the engine, and sums up what it could not use.
struct Rows<'a> {
    engine: &'a mut Engine,
    arrival: Arrival,
    line: u64,
    newest: Seconds,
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
        (self.usable, self.newest) = (self.usable + 1, self.newest.max(event.at));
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
