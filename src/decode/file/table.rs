//! CSV, with whatever separator and whatever stands above the header.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};

use super::columns::Columns;
use super::{Contents, LineSink, Request};
use crate::decode::extractor::Extractor;
use crate::decode::values::{Kind, Values, within};
use crate::decode::walk::{Pick, Place, malformed, may_hold_json};
use crate::decode::{MAX_RECORD_BYTES, TOO_LARGE};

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
#[inline(always)]
fn trimmed(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] if cell[0] == b' ' => inner.trim_ascii(),
        cell => cell,
    }
}

struct Header {
    separator: u8,
    row: usize,
    cells: ByteRecord,
    names: Columns,
}

impl Header {
    /// The first row that names the most wanted columns, or failing that has the most cells.
    fn find(start: &[u8], request: &Request) -> Option<Self> {
        let wanted = Extractor::new(request.task, request.sources).wanted;
        let candidates = SEPARATORS.into_iter().flat_map(|separator| {
            let rows = reader(start, separator).into_byte_records().map_while(Result::ok).take(HEADER_WITHIN_ROWS);
            rows.enumerate().map(move |(row, cells)| {
                let names = cells.iter().map(|cell| String::from_utf8_lossy(trimmed(cell)).into_owned()).collect();
                Self { separator, row, cells, names: Columns(names) }
            })
        });
        candidates.min_by_key(|header| {
            let named = wanted.paths().filter(|path| header.names.steps(path).is_some()).count();
            let cells = header.names.0.iter().filter(|name| !name.is_empty()).count();
            (
                std::cmp::Reverse((named, if named == 0 { cells.min(2) } else { 0 })),
                header.row,
                std::cmp::Reverse(cells),
            )
        })
    }
}

pub fn columns(start: &[u8], request: &Request) -> Columns {
    Header::find(start, request).map_or(Columns(Vec::new()), |header| header.names)
}

pub fn read(start: &[u8], input: impl Read, request: &Request, sink: &mut impl LineSink) -> Result<Contents> {
    let Some(header) = Header::find(start, request) else { bail!("the file has no header") };
    let (mut extractor, tree, contents) = Columns(header.names.0.clone()).plan(request)?;
    let places = contents.fields.iter().map(|name| Pick::root(&tree).key(name.as_bytes()));
    let columns = Vec::from_iter(places.enumerate().filter(|(_, place)| place.is_wanted()));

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
        } else if row.len() > header.cells.len() && !row.iter().skip(header.cells.len()).all(is_blank) {
            extractor.reject(malformed("has more cells than the header; quote cells that hold the separator"), sink);
        } else {
            pick(&row, &columns, &mut extractor.wanted.values);
            extractor.emit(&(), None, sink);
        }
    }
    Ok(contents)
}

/// Replaces `values` with the row's cells in these columns.
#[inline(always)]
fn pick(row: &ByteRecord, columns: &[(usize, Pick)], values: &mut Values) {
    values.hold(row.as_slice(), &[]);
    for (column, place) in columns {
        match row.get(*column).map(trimmed) {
            None | Some(b"NULL" | b"\\N" | b"#N/A" | b"<NA>") => place.set(values, Kind::Null, b""),
            Some(cell) if place.enters_text() && may_hold_json(Kind::Cell, cell) => place.set(values, Kind::Cell, cell),
            Some(cell) => values.set_held(place.destination(Kind::Cell).0, Kind::Cell, within(row.as_slice(), cell)),
        }
    }
}

/// Whether a cell holds whole lines that each have as many separators as a row of the file.
fn swallowed_rows(row: &ByteRecord, header: &Header) -> bool {
    let is_row = |line: &[u8]| line.iter().filter(|&&byte| byte == header.separator).count() + 1 == header.cells.len();
    row.iter().any(|cell| {
        let mut lines = cell.split(|&byte| byte == b'\n').skip(1).filter(|line| !line.trim_ascii().is_empty());
        let ends_a_line = cell.ends_with(b"\n") || row.len() != header.cells.len();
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
