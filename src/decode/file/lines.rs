//! JSON Lines.

use std::io::{BufRead, Read};

use anyhow::Result;

use super::{Contents, LineSink};
use crate::config::{Field, Source, Task};
use crate::decode::{Decoder, MAX_RECORD_BYTES, Surveyed};

const SURVEYED_LINES: u64 = 100;

/// Whether the configuration expects a record to be an array.
pub fn has_arrays(sources: &[&Source]) -> bool {
    let mut fields = sources.iter().flat_map(|source| &source.fields);
    fields.any(|(_, field)| matches!(field, Field::Path(path) if path == "." || path.strip_prefix('[').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))))
}

pub fn read(
    mut input: impl BufRead,
    line_end: u8,
    task: &Task,
    sources: &[&Source],
    sink: &mut impl LineSink,
) -> Result<Contents> {
    let mut decoder = Decoder::for_json(task, sources)?;
    let mut paths = Surveyed::new();
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        // Room for a line break, and one byte more to show that the limit was passed.
        if input.by_ref().take(MAX_RECORD_BYTES as u64 + 3).read_until(line_end, &mut line)? == 0 {
            break;
        }
        let record = if line.len() > MAX_RECORD_BYTES && !line.ends_with(&[line_end]) {
            input.skip_until(line_end)?;
            &line
        } else {
            line.trim_ascii()
        };
        if !record.is_empty() {
            sink.at_line(number)?;
            decoder.decode(Some(record), &(), sink)?;
            if number <= SURVEYED_LINES {
                decoder.survey(record, &(), &mut paths);
            }
        }
    }
    Ok(Contents { fields: paths.into_keys().collect(), absent: Vec::new() })
}
