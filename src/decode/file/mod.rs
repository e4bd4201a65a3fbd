//! The records of a JSON Lines or CSV file, as people save them.

mod lines;
mod table;

use std::io::{BufRead, BufReader, Cursor, Read};

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::Sink;
use crate::config::{Source, Task};

const BUFFER_BYTES: usize = 1 << 18;

/// A sink that is told where in the file it is.
pub trait LineSink: Sink {
    /// An error ends the reading.
    fn at_line(&mut self, line: u64) -> Result<()>;
}

/// What a file turned out to hold.
#[derive(Default)]
pub struct Contents {
    /// The columns, or the paths of the first records.
    pub fields: Vec<String>,
    /// Columns that the configuration names and the file lacks.
    pub absent: Vec<String>,
}

/// Where the outcomes of a file's predictions are.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcomes {
    InTheRow,
    /// In separate records, so both need ids.
    Apart,
    /// In the row, or else still to come from Kafka.
    Either,
}

pub fn read(
    input: impl Read,
    task: &Task,
    sources: &[&Source],
    outcomes: Outcomes,
    sink: &mut impl LineSink,
) -> Result<Contents> {
    let (start, input) = peek(input)?;
    let input: Box<dyn Read> = match start.as_slice() {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(input)),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            bail!("this is a workbook or a zip archive; save it as CSV")
        }
        [b'P', b'A', b'R', b'1', ..] => bail!("this is a Parquet file; convert it to CSV or JSON Lines"),
        _ => Box::new(input),
    };
    let (start, input) = peek(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input))?;
    if start.iter().take(64).any(|&byte| byte == 0) {
        bail!("this is not text, or it is UTF-16 without a byte-order mark; save it as UTF-8");
    }
    let line_end = if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
    let mut lines = start.split(|&byte| byte == line_end).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    match lines.clone().next() {
        None => bail!("the file is empty"),
        Some([b'{'] | [b'['] | [b'[', b'{', ..])
            if !lines::has_arrays(sources) || lines.clone().next().is_some_and(|line| line.len() == 1) =>
        {
            bail!("this is one JSON document, not JSON Lines; `jq -c '.[]'` or `jq -c .` puts one record on each line")
        }
        _ if lines::has_arrays(sources) || lines.by_ref().take(10).any(|line| line.starts_with(b"{")) => {
            lines::read(input, line_end, task, sources, sink)
        }
        _ => table::read(&start, input, task, sources, outcomes, sink),
    }
}

/// The first bytes, and a reader that gives them again.
fn peek(mut input: impl Read) -> Result<(Vec<u8>, impl BufRead)> {
    let mut start = Vec::new();
    input.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut start)?;
    Ok((start.clone(), BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(input))))
}
