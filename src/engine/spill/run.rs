//! A sorted run: a file that is written once, and then only read.
//!
//! It holds parts, each a row of blocks in the order of their keys. Sealing appends the index, which
//! has the first key of every block and a filter for every part. The index stays in memory.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::block::{self, Block, Columns};
use super::disk::{Disk, DiskError, DiskFile};
use super::filter::{Filter, Probe};
use super::record::{Contents, FIRST_SEGMENT, Record, slot_column};
use crate::engine::MAX_SEGMENTS;
use crate::engine::catalog::UNRECORDED;

pub const BLOCK_RECORDS: usize = 128;
const MAX_FOLDS: u32 = 4;
/// An index is read in pieces of this size, since each may be a request to a bucket.
const INDEX_PIECE_BYTES: usize = 8 << 20;

/// For each of the task's segments, the column that holds it in a file.
pub type SegmentColumns = [Option<u8>; MAX_SEGMENTS];

/// A run as a checkpoint lists it. Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunEntry {
    pub name: String,
    pub bytes: u64,
    /// `None` until the run is sealed.
    pub index_at: Option<u64>,
    /// The ids or timers in the file.
    pub held: u64,
    /// Those of them that are of no more use: ids that went back to memory, and timers that have fired.
    pub dead: u64,
    /// How far the whole file has been thinned.
    pub halvings: u8,
    /// Set once the task's segments have changed.
    pub segment_columns: Option<SegmentColumns>,
    pub contents: Contents,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Fence {
    pub first_key: u64,
    end: u64,
}

pub struct Part {
    start: u64,
    pub fences: Vec<Fence>,
    pub filter: Filter,
}

/// Precedes a part's fences and filter in the index.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PartHeader {
    start: u64,
    number: u32,
    blocks: u32,
    unfolded_lines: u32,
    folds: u32,
    /// Of the fences and the filter.
    checksum: u64,
}

#[derive(Clone)]
pub struct Run {
    pub entry: RunEntry,
    pub parts: Vec<Option<Arc<Part>>>,
    /// Of its fences and filters.
    pub index_bytes: usize,
    /// How often its filters are folded.
    pub folds: u32,
    file: Arc<dyn DiskFile>,
}

impl Part {
    /// How many blocks begin at or before this key. Only the last of them can hold it.
    pub fn blocks_up_to(&self, key: u64) -> usize {
        self.fences.partition_point(|fence| fence.first_key <= key)
    }

    fn offset(&self, block: usize) -> u64 {
        block.checked_sub(1).map_or(self.start, |before| self.fences[before].end)
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.fences[..]) + size_of_val(&self.filter.lines[..])
    }

    fn checksum(&self) -> u64 {
        let of_fences = xxh3_64_with_seed(bytemuck::cast_slice(&self.fences), 0);
        xxh3_64_with_seed(bytemuck::cast_slice(&self.filter.lines), of_fences)
    }
}

impl Run {
    pub fn create(disk: &dyn Disk, extension: &str, folds: u32) -> Result<Self, DiskError> {
        let file = disk.create(extension)?;
        let entry = RunEntry { name: file.name().into(), ..RunEntry::default() };
        Ok(Self { entry, parts: Vec::new(), index_bytes: 0, folds, file })
    }

    pub fn is_sealed(&self) -> bool {
        self.entry.index_at.is_some()
    }

    /// About the memory that merging it takes: a new index, and half as much again for one table's rows.
    pub fn merge_bytes(&self) -> usize {
        self.index_bytes / 2 * 3
    }

    pub fn part(&self, number: usize) -> Option<&Part> {
        self.parts.get(number)?.as_deref()
    }

    fn set_part(&mut self, number: usize, part: Part) {
        self.parts.resize(self.parts.len().max(number + 1), None);
        self.index_bytes = self.index_bytes + part.bytes() - self.part(number).map_or(0, Part::bytes);
        self.folds = self.folds.max(part.filter.folds);
        self.parts[number] = Some(Arc::new(part));
    }

    /// Writes a part from records that are sorted by key. A failure leaves the run as it was.
    pub fn append<R: Record>(&mut self, number: usize, records: &[R]) -> Result<(), DiskError> {
        if records.is_empty() {
            return Ok(());
        }
        let keys = || records.chunk_by(|one, next| R::IS_KEYED && one.key() == next.key());
        let (start, held) = (self.entry.bytes, keys().count());
        let mut filter = Filter::for_ids(if R::IS_KEYED { held } else { 0 }, self.folds);
        if R::IS_KEYED {
            records.iter().for_each(|record| filter.insert(&Probe::new(record.key())));
        }
        let mut bytes = Vec::with_capacity(size_of_val(records) * 3 / 4);
        let (mut fences, mut columns, mut rest) = (Vec::new(), Vec::new(), records);
        while let Some(first) = rest.first() {
            let splits = |&len: &usize| !R::IS_KEYED || rest[len - 1].key() != rest[len].key();
            let (block, later) = rest.split_at((BLOCK_RECORDS..rest.len()).find(splits).unwrap_or(rest.len()));
            columns.clear();
            columns.extend(block.iter().map(R::to_columns));
            block::pack(&columns, start + bytes.len() as u64, &mut bytes);
            fences.push(Fence { first_key: first.key(), end: start + bytes.len() as u64 });
            rest = later;
        }
        self.file.write_at(&bytes, start).map_err(DiskError::Unwritable)?;
        fences.shrink_to_fit();
        self.set_part(number, Part { start, fences, filter });
        records.iter().for_each(|record| record.add_to(&mut self.entry.contents));
        (self.entry.bytes, self.entry.held) = (start + bytes.len() as u64, self.entry.held + held as u64);
        Ok(())
    }

    pub fn seal(&mut self) -> Result<(), DiskError> {
        let mut end = self.entry.bytes;
        for (number, part) in self.parts.iter().zip(0..).filter_map(|(part, number)| Some((number, part.as_ref()?))) {
            let Filter { lines, unfolded_lines, folds } = &part.filter;
            let header = PartHeader {
                start: part.start,
                number,
                blocks: part.fences.len() as u32,
                unfolded_lines: *unfolded_lines,
                folds: *folds,
                checksum: part.checksum(),
            };
            let header = bytemuck::bytes_of(&header);
            let checksum = xxh3_64_with_seed(header, 0).to_le_bytes();
            let bytes = [header, &checksum, bytemuck::cast_slice(&part.fences), bytemuck::cast_slice(lines)].concat();
            self.file.write_at(&bytes, end).map_err(DiskError::Unwritable)?;
            end += bytes.len() as u64;
        }
        (self.entry.index_at, self.entry.bytes) = (Some(self.entry.bytes), end);
        Ok(())
    }

    /// Reads the index, and nothing else.
    pub fn open(disk: &dyn Disk, entry: RunEntry) -> Result<Self, DiskError> {
        let file = disk.open(&entry.name, entry.bytes)?;
        let unread = entry.index_at.unwrap_or(entry.bytes)..entry.bytes;
        let mut run = Self { entry, parts: Vec::new(), index_bytes: 0, folds: 0, file: file.clone() };
        let piece = INDEX_PIECE_BYTES.min((unread.end - unread.start) as usize);
        let mut index = BufReader::with_capacity(piece, Stretch { file: &*file, unread });
        while !index.buffer().is_empty() || !index.get_ref().unread.is_empty() {
            let (number, part) = read_part(&mut index).map_err(|error| DiskError::reading(file.name(), error))?;
            run.set_part(number, part);
        }
        Ok(run)
    }

    /// Past this, a filter lets nearly every id through, and is smaller than the fences.
    pub fn can_fold(&self) -> bool {
        self.folds < MAX_FOLDS
    }

    /// Halves the memory of the filters.
    pub fn fold_filters(&mut self) {
        self.folds += 1;
        for (number, part) in self.parts.clone().into_iter().enumerate() {
            if let Some(part) = part.filter(|part| part.filter.folds < self.folds) {
                self.set_part(
                    number,
                    Part { start: part.start, fences: part.fences.clone(), filter: part.filter.folded() },
                );
            }
        }
    }

    /// Reads neighbouring blocks of a part at once.
    pub fn read_blocks(
        &self,
        part: &Part,
        blocks: Range<usize>,
        buffer: &mut Vec<u8>,
        mut visit: impl FnMut(&Block),
    ) -> Result<(), DiskError> {
        let (name, start) = (&self.entry.name, part.offset(blocks.start));
        let within = |block| (part.offset(block) - start) as usize;
        buffer.resize(within(blocks.end), 0);
        self.file.read_at(buffer, start).map_err(|error| DiskError::reading(name, error))?;
        for block in blocks {
            let bytes = &buffer[within(block)..within(block + 1)];
            visit(&Block::verify(bytes, part.offset(block)).ok_or_else(|| DiskError::damaged(name))?);
        }
        Ok(())
    }

    /// Appends the records of these blocks to `records`.
    pub fn read<R: Record>(&self, part: &Part, blocks: Range<usize>, records: &mut Vec<R>) -> Result<(), DiskError> {
        let mut columns = Vec::new();
        self.read_blocks(part, blocks, &mut Vec::new(), |block| {
            block.unpack(&mut columns);
            records.extend(columns.iter().map(|columns| self.decode::<R>(columns)));
        })
    }

    #[inline]
    pub fn decode<R: Record>(&self, columns: &Columns) -> R {
        let Some(stored) = self.entry.segment_columns else { return R::from_columns(columns) };
        let slot = |column: u8| columns[FIRST_SEGMENT + usize::from(column)];
        let mut moved = *columns;
        moved[FIRST_SEGMENT..].copy_from_slice(&stored.map(|column| column.map_or(slot_column(UNRECORDED), slot)));
        R::from_columns(&moved)
    }
}

fn read_part(index: &mut impl Read) -> io::Result<(usize, Part)> {
    let verify = |holds: bool| holds.then_some(()).ok_or(io::Error::from(io::ErrorKind::InvalidData));
    let (mut header, mut checksum) = (PartHeader::zeroed(), [0; 8]);
    index.read_exact(bytemuck::bytes_of_mut(&mut header))?;
    index.read_exact(&mut checksum)?;
    verify(xxh3_64_with_seed(bytemuck::bytes_of(&header), 0).to_le_bytes() == checksum)?;
    let mut part = Part {
        start: header.start,
        fences: vec![Fence::zeroed(); header.blocks as usize],
        filter: Filter::new(header.unfolded_lines, header.folds),
    };
    index.read_exact(bytemuck::cast_slice_mut(&mut part.fences))?;
    index.read_exact(bytemuck::cast_slice_mut(&mut part.filter.lines))?;
    verify(part.checksum() == header.checksum).map(|()| (header.number as usize, part))
}

/// A stretch of a file, to be read in order.
struct Stretch<'a> {
    file: &'a dyn DiskFile,
    unread: Range<u64>,
}

impl Read for Stretch<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let length = bytes.len().min((self.unread.end - self.unread.start) as usize);
        self.file.read_at(&mut bytes[..length], self.unread.start)?;
        self.unread.start += length as u64;
        Ok(length)
    }
}
