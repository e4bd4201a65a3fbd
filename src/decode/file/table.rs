//! CSV, with whatever separator and whatever stands above the header.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};

use super::{Contents, LineSink, Outcomes};
use crate::config::{Field, Source, Task, key_of};
use crate::decode::extractor::Extractor;
use crate::decode::values::{Kind, Slot};
use crate::decode::walk::malformed;
use crate::decode::{MAX_RECORD_BYTES, TOO_LARGE};
use crate::engine::{Part, Stream};

const SEPARATORS: [u8; 4] = *b",;\t|";
const HEADER_WITHIN_ROWS: usize = 100;

fn reader<R: Read>(input: R, separator: u8) -> Reader<R> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(super::BUFFER_BYTES)
        .from_reader(input)
}

/// Some writers put a space before the opening quote, which makes the quotes part of the cell.
fn trimmed(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] if cell[0] == b' ' => inner.trim_ascii(),
        cell => cell,
    }
}

fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

struct Header {
    separator: u8,
    row: usize,
    cells: ByteRecord,
    names: Vec<String>,
}

impl Header {
    /// The first row that names the most wanted columns, or failing that has the most cells.
    fn find(start: &[u8], wanted: &[(String, Slot)]) -> Option<Self> {
        let candidates = SEPARATORS.into_iter().flat_map(|separator| {
            let rows = reader(start, separator).into_byte_records().map_while(Result::ok).take(HEADER_WITHIN_ROWS);
            rows.enumerate().map(move |(row, cells)| {
                let names = cells.iter().map(|cell| String::from_utf8_lossy(trimmed(cell)).into_owned()).collect();
                Self { separator, row, cells, names }
            })
        });
        candidates.min_by_key(|header| {
            let named = wanted.iter().filter(|(name, _)| header.columns(name).next().is_some()).count();
            let cells = header.names.iter().filter(|name| !name.is_empty()).count();
            (
                std::cmp::Reverse((named, if named == 0 { cells.min(2) } else { 0 })),
                header.row,
                std::cmp::Reverse(cells),
            )
        })
    }

    fn columns(&self, name: &str) -> impl Iterator<Item = usize> {
        let name = folded(name);
        (0..self.names.len()).filter(move |&column| folded(&self.names[column]) == name)
    }

    fn has(&self, field: &Field) -> bool {
        match field {
            Field::Path(name) => self.columns(name).next().is_some(),
            other => matches!(other, Field::Constant(_)),
        }
    }

    /// Refuses a file whose every row would be rejected, and lists the lesser gaps.
    fn check(&self, task: &Task, source: &Source, outcomes: Outcomes) -> Result<Vec<String>> {
        let stream = source.stream();
        ensure!(source.field(Part::Each).is_none(), "a CSV file has no arrays for {}.each; use JSON Lines", source.key);
        let has = |part| source.field(part).is_some_and(|field| self.has(field));
        let columns =
            self.names.iter().filter(|name| !name.is_empty()).take(50).cloned().collect::<Vec<_>>().join(", ");
        let joined = outcomes == Outcomes::Apart || (outcomes == Outcomes::Either && has(Part::Id));
        let mut absent = Vec::new();
        for (part, field) in source.fields.iter().filter(|(_, field)| !self.has(field)) {
            let key = key_of(*part);
            let needed = match part {
                Part::Prediction => !has(Part::Score) || task.rules.positive.is_none(),
                Part::Outcome => stream == Stream::Outcomes || (!joined && task.rules.default_outcome.is_none()),
                Part::Id => joined,
                Part::Timestamp => !task.rules.is_timeless(),
                _ => false,
            };
            if needed {
                let or_score =
                    if *part == Part::Prediction && task.rules.positive.is_some() { " or --score" } else { "" };
                let flag = if stream == Stream::Outcomes && *part != Part::Outcome {
                    format!("outcome-{key}")
                } else {
                    key.into()
                };
                bail!(
                    "there is no column \"{field}\" for the {key}; the columns are {columns}. Name it with --{flag}{or_score}, or with {}.{key}",
                    source.key
                );
            } else if field.to_string() != key
                && !(joined && *part == Part::Outcome)
                && !matches!(part, Part::Weight | Part::Amount)
            {
                absent.push(field.to_string());
            }
        }
        for (key, conditions) in [("where", &source.conditions), ("unobservable", &source.unobservable)] {
            if let Some((field, _)) = conditions.iter().find(|(field, _)| !self.has(field)) {
                bail!("there is no column \"{field}\" for {}.{key}; the columns are {columns}", source.key);
            }
        }
        absent.extend(source.retract.iter().filter(|(field, _)| !self.has(field)).map(|(field, _)| field.to_string()));
        Ok(absent)
    }
}

pub fn read(
    start: &[u8],
    input: impl Read,
    task: &Task,
    sources: &[&Source],
    outcomes: Outcomes,
    sink: &mut impl LineSink,
) -> Result<Contents> {
    let Some(header) = Header::find(start, &Extractor::new(task, sources).paths) else {
        bail!("the file has no header")
    };
    let mut checked: Vec<_> = sources.iter().map(|&source| (source, header.check(task, source, outcomes))).collect();
    // A file need not hold every source of outcomes.
    if sources[0].stream() == Stream::Outcomes && checked.iter().any(|(_, absent)| absent.is_ok()) {
        checked.retain(|(_, absent)| absent.is_ok());
    }
    let mut extractor = Extractor::new(task, &Vec::from_iter(checked.iter().map(|&(source, _)| source)));
    let absent = checked.into_iter().map(|(_, absent)| absent).collect::<Result<Vec<_>>>()?.concat();
    let mut columns = Vec::new();
    for (name, slot) in &extractor.paths {
        let mut found = header.columns(name);
        columns.extend(found.next().map(|column| (column, *slot)));
        ensure!(found.next().is_none(), "two columns are named {name:?}; rename or remove one");
    }

    let mut rows = reader(Bounded { input, left: usize::MAX }, header.separator);
    let mut row = ByteRecord::new();
    for _ in 0..=header.row {
        rows.read_byte_record(&mut row)?;
    }
    let crlf = start.windows(2).any(|pair| pair == b"\r\n");
    let is_blank = |cell: &[u8]| cell.trim_ascii().is_empty();
    loop {
        rows.get_mut().left = 4 * MAX_RECORD_BYTES;
        let first_line = rows.position().line();
        let more = rows.read_byte_record(&mut row)?;
        ensure!(
            rows.get_ref().left > 0,
            "the row at line {first_line} never ends; look there for a quote that is not closed"
        );
        if !more {
            break;
        }
        // The reader passes over empty lines unasked, and stops between the two bytes of a CRLF.
        let last_line = (rows.position().line() - u64::from(!crlf)).max(first_line);
        let breaks =
            if last_line > first_line { row.as_slice().iter().filter(|&&byte| byte == b'\n').count() } else { 0 };
        let line = last_line.saturating_sub(breaks as u64).max(first_line);
        // An open quote swallows the rows after it, up to the next quote or the end.
        if breaks > 0 && swallowed_rows(&row, &header) {
            bail!("the row at line {line} runs on into the next ones; look there for a quote that is not closed");
        }
        // Files that were pasted together repeat their header.
        if row.iter().all(is_blank) || row.as_slice() == header.cells.as_slice() {
            continue;
        }
        sink.at_line(line)?;
        if row.as_slice().len() > MAX_RECORD_BYTES {
            extractor.reject(TOO_LARGE, sink);
        } else if row.len() > header.names.len() && !row.iter().skip(header.names.len()).all(is_blank) {
            extractor.reject(malformed("has more cells than the header; quote cells that hold the separator"), sink);
        } else {
            extractor.values.clear();
            for &(column, slot) in &columns {
                match row.get(column).map(trimmed) {
                    None | Some(b"NULL" | b"\\N" | b"#N/A" | b"<NA>") => {
                        extractor.values.set(&[slot], 0, Kind::Null, b"")
                    }
                    Some(cell) => extractor.values.set(&[slot], 0, Kind::Cell, cell),
                }
            }
            extractor.emit(&(), sink);
        }
    }
    Ok(Contents { fields: header.names, absent })
}

/// Whether a cell holds whole lines that each have as many separators as a row of the file.
fn swallowed_rows(row: &ByteRecord, header: &Header) -> bool {
    let is_row = |line: &[u8]| line.iter().filter(|&&byte| byte == header.separator).count() + 1 == header.names.len();
    row.iter().any(|cell| {
        let mut lines = cell.split(|&byte| byte == b'\n').skip(1).filter(|line| !line.trim_ascii().is_empty());
        let ends_a_line = cell.ends_with(b"\n") || row.len() != header.names.len();
        ends_a_line && lines.next().is_some_and(is_row)
    })
}

/// Ends early instead of letting one row fill the memory.
struct Bounded<R> {
    input: R,
    left: usize,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let room = buffer.len().min(self.left);
        let length = self.input.read(&mut buffer[..room])?;
        self.left -= length;
        Ok(length)
    }
}
