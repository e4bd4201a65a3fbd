//! The records of a CSV, JSON or Parquet file, as people save them.

mod columns;
mod json;
mod parquet;
mod rows;
mod table;

use std::fs::File;
use std::io::{BufReader, Chain, Cursor, Read};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use columns::Columns;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use json::Framing;

use super::Sink;
use crate::config::{Field, Source, Task};
use crate::engine::Part;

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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum InputFormat {
    #[value(alias = "tsv")]
    Csv,
    #[value(alias = "ndjson")]
    Jsonl,
    Json,
    Parquet,
}

/// What is wanted of a file.
pub struct Request<'a> {
    pub task: &'a Task,
    pub sources: &'a [&'a Source],
    pub outcomes: Outcomes,
    /// `None` goes by the first bytes.
    pub format: Option<InputFormat>,
}

/// Text comes with its first bytes, which its reader gives again.
enum Opened<'a> {
    Parquet(File),
    Csv(Vec<u8>, Text<'a>),
    Json(Vec<u8>, Text<'a>, Framing),
}

type Text<'a> = BufReader<Chain<Cursor<Vec<u8>>, Box<dyn Read + 'a>>>;

/// `file` is the `input` once more, if it is a file in which one can seek.
pub fn read(input: impl Read, file: Option<File>, request: &Request, sink: &mut impl LineSink) -> Result<Contents> {
    match open(input, file, request)? {
        Opened::Parquet(file) => parquet::read(file, request, sink),
        Opened::Csv(start, text) => table::read(&start, text, request, sink),
        Opened::Json(_, text, framing) => json::read(text, framing, request, sink),
    }
}

/// Those of the sources' fields that a file has, by its header or its first records.
pub fn fields_found(file: File, request: &Request) -> Result<Vec<(Part, Field)>> {
    let (columns, paths) = match open(file.try_clone()?, Some(file), request)? {
        Opened::Parquet(file) => (parquet::columns(file)?, Vec::new()),
        Opened::Csv(start, _) => (table::columns(&start, request), Vec::new()),
        Opened::Json(start, _, framing) => (Columns(Vec::new()), json::paths(&start, framing, request)?),
    };
    let has = |path: &str| {
        let mut rests = paths.iter().filter_map(|own| own.strip_prefix(path));
        columns.steps(path).is_some() || rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let fields = request.sources.iter().flat_map(|source| &source.fields);
    Ok(fields.filter(|(_, field)| matches!(field, Field::Path(path) if has(path))).cloned().collect())
}

fn open<'a>(input: impl Read + 'a, mut file: Option<File>, request: &Request) -> Result<Opened<'a>> {
    let (mut start, mut input) = peek(Box::new(input))?;
    if start.starts_with(&[0x1f, 0x8b]) {
        ((start, input), file) = (peek(Box::new(MultiGzDecoder::new(input)))?, None);
    }
    if start.starts_with(b"PK\x03\x04") || start.starts_with(&[0xd0, 0xcf, 0x11, 0xe0]) {
        bail!("this is a workbook or a zip archive; save it as CSV")
    } else if request.format.map_or(start.starts_with(b"PAR1"), |format| format == InputFormat::Parquet) {
        // Parquet is read from its end.
        let mut copy = || tempfile::tempfile().and_then(|mut copy| std::io::copy(&mut input, &mut copy).map(|_| copy));
        return file.map_or_else(|| copy().context("cannot copy it to TMPDIR"), Ok).map(Opened::Parquet);
    }
    let (start, text) =
        peek(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)))?;
    if start.iter().take(64).any(|&byte| byte == 0) {
        bail!("this is not text, or it is UTF-16 without a byte-order mark; save it as UTF-8");
    }
    let line_end = if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
    let lines = start.split(|&byte| byte == line_end).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    // A comment or a Markdown fence says nothing of the format.
    let lines = lines.filter(|line| !line.starts_with(b"//") && !line.starts_with(b"```"));
    let format = guess(lines, json::has_arrays(request.sources)).context("the file is empty")?;
    Ok(match request.format.unwrap_or(format) {
        InputFormat::Jsonl => Opened::Json(start, text, Framing::Lines(line_end)),
        InputFormat::Json => Opened::Json(start, text, Framing::Document),
        _ => Opened::Csv(start, text),
    })
}

fn guess<'a>(lines: impl Iterator<Item = &'a [u8]> + Clone, has_arrays: bool) -> Option<InputFormat> {
    let (first, second) = (lines.clone().next()?, lines.clone().nth(1).unwrap_or_default());
    let opens_records = matches!(first.strip_prefix(b"[").map(<[u8]>::trim_ascii), Some([b'{' | b']', ..]));
    // A UUID in braces opens none.
    let opens_object =
        |line: &[u8]| matches!(line.strip_prefix(b"{").map(<[u8]>::trim_ascii), Some([] | [b'"' | b'\'' | b'}', ..]));
    let goes_on = opens_object(first) && (first.ends_with(b"[") || first.ends_with(b",") || second.starts_with(b"\""));
    Some(match first {
        [b'{'] | [b'['] => InputFormat::Json,
        _ if goes_on || (opens_records && !has_arrays) => InputFormat::Json,
        _ if has_arrays || lines.take(10).any(opens_object) => InputFormat::Jsonl,
        _ => InputFormat::Csv,
    })
}

/// The first bytes, and a reader that gives them again.
fn peek<'a>(mut input: Box<dyn Read + 'a>) -> Result<(Vec<u8>, Text<'a>)> {
    let mut start = Vec::new();
    input.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut start)?;
    Ok((start.clone(), BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(input))))
}
