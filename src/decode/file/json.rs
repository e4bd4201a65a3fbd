//! JSON Lines, and whole JSON documents.

use std::io::{BufRead, Read};

use anyhow::{Result, ensure};

use super::{Contents, LineSink, Request};
use crate::config::{Field, Source};
use crate::decode::{Decoder, MAX_RECORD_BYTES, Surveyed};

const SURVEYED_RECORDS: u64 = 100;

/// What tells one record from the next.
#[derive(Clone, Copy)]
pub enum Framing {
    /// With the byte that ends each.
    Lines(u8),
    /// The elements of an array, or values one after another, over any number of lines.
    Document,
}

/// Whether the configuration expects a record to be an array.
pub fn has_arrays(sources: &[&Source]) -> bool {
    let is_element = |path: &str| path.strip_prefix('[').is_some_and(|rest| !rest.starts_with('"'));
    let mut fields = sources.iter().flat_map(|source| &source.fields);
    fields.any(|(_, field)| matches!(field, Field::Path(path) if path == "." || is_element(path)))
}

pub fn read(input: impl BufRead, framing: Framing, request: &Request, sink: &mut impl LineSink) -> Result<Contents> {
    let mut decoder = Decoder::for_json(request.task, request.sources)?;
    let (mut paths, mut records) = (Surveyed::new(), 0);
    split(input, framing, request, |line, record| {
        sink.at_line(line)?;
        decoder.decode(Some(record), &(), sink)?;
        records += 1;
        if records <= SURVEYED_RECORDS {
            decoder.survey(record, &(), &mut paths);
        }
        Ok(())
    })?;
    decoder.extractor.finish(sink);
    Ok(Contents { fields: paths.into_keys().collect(), absent: Vec::new() })
}

/// The paths of the records at the `start` of a file.
pub fn paths(start: &[u8], framing: Framing, request: &Request) -> Result<Vec<String>> {
    let (mut decoder, mut paths) = (Decoder::for_json(request.task, request.sources)?, Surveyed::new());
    // The last of them is cut off.
    let survey = |_, record: &[u8]| {
        decoder.survey(record, &(), &mut paths);
        Ok(())
    };
    split(start, framing, request, survey).ok();
    Ok(paths.into_keys().collect())
}

/// Gives each record with its line. Of one that is too large, it gives just enough to show that.
fn split(
    input: impl BufRead,
    framing: Framing,
    request: &Request,
    visit: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    match framing {
        Framing::Lines(line_end) => split_lines(input, line_end, visit),
        Framing::Document => split_document(input, !has_arrays(request.sources), visit),
    }
}

fn split_lines(mut input: impl BufRead, line_end: u8, mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
    let mut line = Vec::new();
    for number in 1.. {
        // Most lines lie whole in the buffer, and need no copy.
        let buffer = input.fill_buf()?;
        if let Some(length) = memchr::memchr(line_end, buffer) {
            let record = buffer[..length].trim_ascii();
            if !record.is_empty() {
                visit(number, record)?;
            }
            input.consume(length + 1);
            continue;
        }
        line.clear();
        // Room for a line break, and one byte more to show that the limit was passed.
        if input.by_ref().take(MAX_RECORD_BYTES as u64 + 3).read_until(line_end, &mut line)? == 0 {
            break;
        }
        if line.len() > MAX_RECORD_BYTES && !line.ends_with(&[line_end]) {
            input.skip_until(line_end)?;
            visit(number, &line)?;
        } else if !line.trim_ascii().is_empty() {
            visit(number, line.trim_ascii())?;
        }
    }
    Ok(())
}

/// Follows only brackets and quotes, so that a document need not fit in memory and a bad record costs no other.
fn split_document(
    input: impl BufRead,
    opens_arrays: bool,
    mut visit: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let (mut record, mut line, mut first_line) = (Vec::new(), 1, 1);
    let (mut depth, mut in_array, mut in_string, mut is_escaped) = (0_u64, false, false, false);
    for byte in input.bytes() {
        let byte = byte?;
        line += u64::from(byte == b'\n');
        if in_string {
            (in_string, is_escaped) = (is_escaped || byte != b'"', !is_escaped && byte == b'\\');
        } else if depth == 0
            && (byte.is_ascii_whitespace()
                || matches!((byte, in_array), (b',', _) | (b']', true))
                || (byte == b'[' && opens_arrays && !in_array))
        {
            in_array = byte == b'[' || (in_array && byte != b']');
            if !record.is_empty() {
                visit(first_line, &record)?;
                record.clear();
            }
            continue;
        } else {
            depth = (depth + u64::from(matches!(byte, b'{' | b'['))).saturating_sub(matches!(byte, b'}' | b']').into());
            in_string = byte == b'"';
        }
        first_line = if record.is_empty() { line } else { first_line };
        record.extend((record.len() <= MAX_RECORD_BYTES).then_some(byte));
        if depth == 0 && matches!(byte, b'}' | b']') && !in_string {
            visit(first_line, &record)?;
            record.clear();
        }
    }
    ensure!(
        record.is_empty(),
        "the record at line {first_line} never ends; the file is cut off, or a quote or bracket is not closed"
    );
    ensure!(!in_array, "the array never ends; the file is cut off");
    Ok(())
}
