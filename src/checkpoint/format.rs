//! One checkpoint as bytes. `docs/operations.md` describes the layout.
//!
//! Every block carries its own checksum, so nothing is interpreted before it has been verified.

use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::engine::{Saved, SavedFormat1};
use crate::progress::{Progress, ProgressFormat1};

const MAGIC: &[u8; 12] = b"streameval\r\n";
const VERSION: u32 = 2;
const BLOCK_BYTES: usize = 1 << 18;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is damaged")]
    Damaged,
    #[error("it has format {0}, and this streameval reads up to format {VERSION}")]
    Newer(u32),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData) {
            Self::Damaged
        } else {
            Self::Io(error)
        }
    }
}

/// The other files that a checkpoint needs. They come first, so that finding orphans reads little.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Needs {
    /// The rows that were in memory, and then their changes. With none, the rows follow the header.
    pub row_files: Vec<String>,
    pub runs: Vec<String>,
}

impl Needs {
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.row_files.iter().chain(&self.runs)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub progress: Progress,
    pub engine: Saved,
}

/// Each checksum is seeded with the one before, so blocks cannot be dropped or swapped either.
pub struct Blocks<T> {
    inner: T,
    checksum: u64,
    block: Vec<u8>,
    read: usize,
}

impl<T> Blocks<T> {
    fn new(inner: T) -> Self {
        Self { inner, checksum: 0, block: Vec::new(), read: 0 }
    }
}

impl<W: Write> Write for Blocks<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let block = &bytes[..bytes.len().min(BLOCK_BYTES)];
        self.checksum = xxh3_64_with_seed(block, self.checksum);
        self.inner.write_all(&[&(block.len() as u32).to_le_bytes()[..], &self.checksum.to_le_bytes()].concat())?;
        self.inner.write_all(block)?;
        Ok(block.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<R: Read> Read for Blocks<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.read == self.block.len() {
            let (length, checksum) =
                (u32::from_le_bytes(array(&mut self.inner)?) as usize, u64::from_le_bytes(array(&mut self.inner)?));
            self.block.resize(length.min(BLOCK_BYTES), 0);
            self.inner.read_exact(&mut self.block)?;
            (self.checksum, self.read) = (xxh3_64_with_seed(&self.block, self.checksum), 0);
            if checksum != self.checksum || length != self.block.len() {
                return Err(ErrorKind::InvalidData.into());
            }
        }
        let length = (&self.block[self.read..]).read(bytes)?;
        self.read += length;
        Ok(length)
    }
}

fn array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn write_version(out: &mut impl Write) -> io::Result<()> {
    out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
    // The version has a block to itself, which every later format must keep.
    out.flush()
}

fn read_version(input: &mut impl Read) -> Result<u32, ReadError> {
    match (array(input)? == *MAGIC, u32::from_le_bytes(array(input)?)) {
        (true, version @ 1..=VERSION) => Ok(version),
        (true, version) if version > VERSION => Err(ReadError::Newer(version)),
        _ => Err(ReadError::Damaged),
    }
}

fn write_section(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_vec(value).map_err(io::Error::other)?;
    out.write_all(&(bytes.len() as u64).to_le_bytes())?;
    out.write_all(&bytes)
}

fn read_section<T: DeserializeOwned>(input: &mut impl Read) -> Result<T, ReadError> {
    let (length, mut bytes) = (u64::from_le_bytes(array(input)?), Vec::new());
    input.take(length).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(|_| ReadError::Damaged)
}

/// A value that is stored whole.
pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut blocks = Blocks::new(Vec::new());
    write_version(&mut blocks).and_then(|()| write_section(&mut blocks, value)).map(|()| blocks.inner)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ReadError> {
    let mut blocks = Blocks::new(bytes);
    read_version(&mut blocks).and_then(|_| read_section(&mut blocks))
}

pub type Writer<W> = BufWriter<Blocks<W>>;

/// For a file of rows alone.
pub fn writer<W: Write>(out: W) -> Writer<W> {
    BufWriter::with_capacity(BLOCK_BYTES, Blocks::new(out))
}

/// Writes a checkpoint up to its rows.
pub fn begin<W: Write>(out: W, needs: &Needs, header: &Header) -> io::Result<Writer<W>> {
    let mut out = writer(out);
    write_version(&mut out)?;
    write_section(&mut out, needs)?;
    write_section(&mut out, header).map(|()| out)
}

pub fn finish<W: Write>(out: Writer<W>) -> io::Result<W> {
    Ok(out.into_inner()?.inner)
}

pub type Reader = Blocks<BufReader<Box<dyn Read>>>;

pub fn reader(input: Box<dyn Read>) -> Reader {
    Blocks::new(BufReader::new(input))
}

/// A checkpoint whose header comes next.
pub struct Opened {
    pub version: u32,
    pub needs: Needs,
    pub input: Reader,
}

pub fn open(input: Box<dyn Read>) -> Result<Opened, ReadError> {
    let mut input = reader(input);
    let version = read_version(&mut input)?;
    let needs = if version == 1 { Needs::default() } else { read_section(&mut input)? };
    Ok(Opened { version, needs, input })
}

impl Opened {
    pub fn read_header(&mut self) -> Result<Header, ReadError> {
        if self.version > 1 {
            return read_section(&mut self.input);
        }
        let (progress, engine): (ProgressFormat1, SavedFormat1) = read_section(&mut self.input)?;
        let engine = Saved::from(engine);
        Ok(Header { progress: progress.migrate(engine.clock()), engine })
    }
}
