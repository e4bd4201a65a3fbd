//! One checkpoint as bytes. `docs/operations.md` describes the layout.
//!
//! Every block carries its own checksum, so nothing is interpreted before it has been verified.

use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::engine::{Engine, Rules, Saved, SavedFormat1, SavedRows};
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

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub progress: Progress,
    pub engine: Saved,
}

/// Each checksum is seeded with the one before, so blocks cannot be dropped or swapped either.
struct Blocks<T> {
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

fn write_header(out: &mut impl Write, header: &impl Serialize) -> io::Result<()> {
    let header = postcard::to_stdvec(header).map_err(io::Error::other)?;
    out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
    // The version has a block to itself, which every later format must keep.
    out.flush()?;
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)
}

/// The format's version, and the header's bytes.
fn read_header(input: &mut impl Read) -> Result<(u32, Vec<u8>), ReadError> {
    let version = match (array(input)? == *MAGIC, u32::from_le_bytes(array(input)?)) {
        (true, version @ 1..=VERSION) => version,
        (true, version) if version > VERSION => return Err(ReadError::Newer(version)),
        _ => return Err(ReadError::Damaged),
    };
    let (length, mut header) = (u64::from_le_bytes(array(input)?), Vec::new());
    input.take(length).read_to_end(&mut header)?;
    Ok((version, header))
}

/// A value in the layout of a checkpoint that has no rows.
pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut blocks = Blocks::new(Vec::new());
    write_header(&mut blocks, value).map(|()| blocks.inner)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ReadError> {
    postcard::from_bytes(&read_header(&mut Blocks::new(bytes))?.1).map_err(|_| ReadError::Damaged)
}

/// A checkpoint whose header has been written, and whose rows come next.
pub struct Writer<W: Write> {
    out: BufWriter<Blocks<W>>,
    rows: SavedRows,
}

impl<W: Write> Writer<W> {
    pub fn begin(out: W, progress: &Progress, engine: &mut Engine) -> io::Result<Self> {
        let (saved, rows) = engine.save();
        let mut writer = Self { out: BufWriter::with_capacity(BLOCK_BYTES, Blocks::new(out)), rows };
        write_header(&mut writer.out, &Header { progress: progress.clone(), engine: saved })
            .inspect_err(|_| writer.abandon(engine))?;
        Ok(writer)
    }

    /// Writes a little more. True once all is written.
    pub fn proceed(&mut self, engine: &mut Engine) -> io::Result<bool> {
        let written = match self.rows.next(engine) {
            Some(rows) => self.out.write_all(rows).map(|()| false),
            None => self.out.flush().map(|()| true),
        };
        written.inspect_err(|_| self.abandon(engine))
    }

    fn abandon(&mut self, engine: &mut Engine) {
        while self.rows.next(engine).is_some() {}
    }

    pub fn into_inner(self) -> W {
        self.out.into_parts().0.inner
    }
}

/// A checkpoint whose header has been read, and whose rows come next.
pub struct Opened<R> {
    pub header: Header,
    pub version: u32,
    rows: Blocks<BufReader<R>>,
}

pub fn open<R: Read>(input: R) -> Result<Opened<R>, ReadError> {
    let mut input = Blocks::new(BufReader::new(input));
    let (version, header) = read_header(&mut input)?;
    let header = if version == 1 { postcard::from_bytes(&header).map(migrate) } else { postcard::from_bytes(&header) };
    Ok(Opened { header: header.map_err(|_| ReadError::Damaged)?, version, rows: input })
}

fn migrate((progress, engine): (ProgressFormat1, SavedFormat1)) -> Header {
    let engine = Saved::from(engine);
    Header { progress: progress.migrate(engine.clock()), engine }
}

impl<R: Read> Opened<R> {
    pub fn restore(mut self, rules: Arc<Rules>) -> Result<(Progress, Engine), ReadError> {
        let engine = Engine::restore(rules, self.header.engine, |rows| self.rows.read_exact(rows))?;
        Ok((self.header.progress, engine))
    }
}
