//! Splits CSV into rows and cells. A row with no quote in it needs no parser, and is not copied.

use std::io::BufRead;
use std::ops::Range;

use anyhow::{Result, ensure};
use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use wide::u8x16;

use crate::decode::MAX_RECORD_BYTES;

const LANES: usize = 16;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub line: u64,
    pub bytes: &'a [u8],
    pub cells: &'a [Range<usize>],
    /// Whether a quoted cell has a line break in it.
    pub spans_lines: bool,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        self.cells.iter().map(move |cell| &self.bytes[cell.clone()])
    }
}

/// Visits every row but the empty ones, until `visit` says false.
#[inline(always)]
pub fn split(mut input: impl BufRead, separator: u8, mut visit: impl FnMut(Row) -> Result<bool>) -> Result<()> {
    let mut parser =
        Parser { reader: ReaderBuilder::new().delimiter(separator).build(), bytes: vec![0; 1024], ends: vec![0; 64] };
    let (mut cells, mut line) = (Vec::new(), 1);
    loop {
        let buffer = input.fill_buf()?;
        match buffer.first() {
            None => return Ok(()),
            Some(&byte @ (b'\n' | b'\r')) => {
                line += u64::from(byte == b'\n');
                input.consume(1);
                continue;
            }
            Some(_) => {}
        }
        let plain = split_plain(buffer, separator, &mut cells);
        let (bytes, breaks, consumed) = match plain {
            Some(length) => (&buffer[..length], u64::from(buffer[length] == b'\n'), length + 1),
            None => {
                let (bytes, breaks) = parser.parse(&mut input, line, &mut cells)?;
                (bytes, breaks, 0)
            }
        };
        if !visit(Row { line, bytes, cells: &cells, spans_lines: plain.is_none() && bytes.contains(&b'\n') })? {
            return Ok(());
        }
        input.consume(consumed);
        line += breaks;
    }
}

/// Finds the cells of the first row, and returns its length. `None` if it has a quote or nears the buffer's end.
#[inline(always)]
fn split_plain(buffer: &[u8], separator: u8, cells: &mut Vec<Range<usize>>) -> Option<usize> {
    cells.clear();
    let mut start = 0;
    for (number, &chunk) in buffer.as_chunks::<LANES>().0.iter().enumerate() {
        let is = |byte| u8x16::from_array(chunk).simd_eq(u8x16::splat(byte));
        let mut marks = (is(separator) | is(b'\n') | is(b'\r') | is(b'"')).to_bitmask();
        while marks != 0 {
            let lane = marks.trailing_zeros() as usize % LANES;
            let (mark, end) = (chunk[lane], number * LANES + lane);
            cells.push(start..end);
            if mark != separator {
                return (mark != b'"').then_some(end);
            }
            (start, marks) = (end + 1, marks & (marks - 1));
        }
    }
    None
}

struct Parser {
    reader: Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Parser {
    /// Reads one row. Returns its cells' bytes, and how many line breaks it took.
    #[inline(never)]
    fn parse(&mut self, input: &mut impl BufRead, line: u64, cells: &mut Vec<Range<usize>>) -> Result<(&[u8], u64)> {
        let (mut taken, mut length, mut count, first_line) = (0, 0, 0, self.reader.line());
        loop {
            let (result, read, written, ended) =
                self.reader.read_record(input.fill_buf()?, &mut self.bytes[length..], &mut self.ends[count..]);
            input.consume(read);
            (taken, length, count) = (taken + read, length + written, count + ended);
            ensure!(
                taken < 4 * MAX_RECORD_BYTES,
                "the row at line {line} never ends; look there for a quote that is not closed"
            );
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::Record | ReadRecordResult::End => break,
            }
        }
        cells.clear();
        cells.extend(self.ends[..count].iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end)));
        Ok((&self.bytes[..length], self.reader.line() - first_line))
    }
}
