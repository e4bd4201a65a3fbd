//! CSV, with whatever separator and whatever stands above the header.

use std::io::BufRead;

use anyhow::{Result, bail};

use super::columns::Columns;
use super::rows::{self, Row};
use super::{Contents, LineSink, Request};
use crate::decode::extractor::Extractor;
use crate::decode::values::{Kind, Values, within};
use crate::decode::walk::{Pick, Place, malformed, may_hold_json};
use crate::decode::{MAX_RECORD_BYTES, TOO_LARGE};

const SEPARATORS: [u8; 4] = *b",;\t|";
const HEADER_WITHIN_ROWS: usize = 100;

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
    cells: Vec<Vec<u8>>,
    names: Columns,
}

impl Header {
    /// The first row that names the most wanted columns, or failing that has the most cells.
    fn find(start: &[u8], request: &Request) -> Option<Self> {
        let wanted = Extractor::new(request.task, request.sources).wanted;
        let candidates = SEPARATORS.into_iter().flat_map(|separator| {
            let mut headers = Vec::new();
            let note = |row: Row| {
                let names = row.iter().map(|cell| String::from_utf8_lossy(trimmed(cell)).into_owned()).collect();
                let cells = row.iter().map(Into::into).collect();
                headers.push(Self { separator, row: headers.len(), cells, names: Columns(names) });
                Ok(headers.len() < HEADER_WITHIN_ROWS)
            };
            rows::split(start, separator, note).ok();
            headers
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

pub fn read(start: &[u8], input: impl BufRead, request: &Request, sink: &mut impl LineSink) -> Result<Contents> {
    let Some(header) = Header::find(start, request) else { bail!("the file has no header") };
    let (mut extractor, tree, contents) = Columns(header.names.0.clone()).plan(request)?;
    let places = contents.fields.iter().map(|name| Pick::root(&tree).key(name.as_bytes()));
    let columns = Vec::from_iter(places.enumerate().filter(|(_, place)| place.is_wanted()));

    let (is_blank, mut rows_above) = (|cell: &[u8]| cell.trim_ascii_start().is_empty(), header.row + 1);
    rows::split(
        input,
        header.separator,
        #[inline(always)]
        |row| {
            if rows_above > 0 {
                rows_above -= 1;
                return Ok(true);
            }
            // An open quote swallows the rows after it, up to the next quote or the end.
            if row.spans_lines && swallowed_rows(row, &header) {
                bail!(
                    "the row at line {} runs on into the next ones; look there for a quote that is not closed",
                    row.line
                );
            }
            // Files that were pasted together repeat their header.
            if row.iter().all(is_blank) || row.iter().eq(header.cells.iter().map(Vec::as_slice)) {
                return Ok(true);
            }
            sink.at_line(row.line)?;
            if row.bytes.len() > MAX_RECORD_BYTES {
                extractor.reject(TOO_LARGE, sink);
            } else if row.cells.len() > header.cells.len() && !row.iter().skip(header.cells.len()).all(is_blank) {
                extractor
                    .reject(malformed("has more cells than the header; quote cells that hold the separator"), sink);
            } else {
                pick(row, &columns, &mut extractor.wanted.values);
                extractor.emit(&(), None, sink);
            }
            Ok(true)
        },
    )?;
    extractor.finish(sink);
    Ok(contents)
}

/// Replaces `values` with the row's cells in these columns.
#[inline(always)]
fn pick(row: Row, columns: &[(usize, Pick)], values: &mut Values) {
    values.hold(row.bytes, &[]);
    for (column, place) in columns {
        let range = row.cells.get(*column).cloned().unwrap_or_default();
        let slots = place.destination(Kind::Cell).0;
        match &row.bytes[range.clone()] {
            // Most cells are numbers, which need none of the tests below.
            [b'0'..=b'9'] | [b'0'..=b'9', .., b'0'..=b'9'] => values.set_held(slots, Kind::Cell, range),
            _ if *column >= row.cells.len() => place.set(values, Kind::Null, b""),
            cell => match trimmed(cell) {
                b"NULL" | b"\\N" | b"#N/A" | b"<NA>" => place.set(values, Kind::Null, b""),
                cell if place.enters_text() && may_hold_json(Kind::Cell, cell) => place.set(values, Kind::Cell, cell),
                cell => values.set_held(slots, Kind::Cell, within(row.bytes, cell)),
            },
        }
    }
}

/// Whether a cell holds whole lines that each have as many separators as a row of the file.
fn swallowed_rows(row: Row, header: &Header) -> bool {
    let is_row = |line: &[u8]| line.iter().filter(|&&byte| byte == header.separator).count() + 1 == header.cells.len();
    row.iter().any(|cell| {
        let mut lines = cell.split(|&byte| byte == b'\n').skip(1).filter(|line| !line.trim_ascii().is_empty());
        let ends_a_line = cell.ends_with(b"\n") || row.cells.len() != header.cells.len();
        ends_a_line && lines.next().is_some_and(is_row)
    })
}
