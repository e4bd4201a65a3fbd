//! The unit of reading: some records, packed by column.
//!
//! A column holds each value's distance from the lowest, in as many bits as the highest needs. So a
//! column that a task does not use takes no bits. The layout is: the number of records, each
//! column's lowest value, each column's width in bits, the columns, and a checksum.

use xxhash_rust::xxh3::xxh3_64_with_seed;

pub const COLUMNS: usize = 28;
pub type Columns = [u32; COLUMNS];

const WIDTHS_AT: usize = 4 + 4 * COLUMNS;
const COLUMNS_AT: usize = WIDTHS_AT + COLUMNS;

/// The checksum is seeded with the block's `offset` in its file, so a misplaced block fails it too.
pub fn pack(records: &[Columns], offset: u64, out: &mut Vec<u8>) {
    let (mut lowest, mut highest) = ([u32::MAX; COLUMNS], [0; COLUMNS]);
    for record in records {
        for column in 0..COLUMNS {
            lowest[column] = lowest[column].min(record[column]);
            highest[column] = highest[column].max(record[column]);
        }
    }
    let widths: [u8; COLUMNS] =
        std::array::from_fn(|column| (u32::BITS - (highest[column] - lowest[column]).leading_zeros()) as u8);
    let start = out.len();
    out.extend((records.len() as u32).to_le_bytes());
    out.extend(bytemuck::bytes_of(&lowest));
    out.extend(widths);
    for column in (0..COLUMNS).filter(|&column| widths[column] > 0) {
        let (mut bits, mut filled) = (0_u64, 0);
        for record in records {
            bits |= u64::from(record[column] - lowest[column]) << filled;
            filled += widths[column];
            if filled >= 32 {
                out.extend_from_slice(&(bits as u32).to_le_bytes());
                (bits, filled) = (bits >> 32, filled - 32);
            }
        }
        out.extend(&bits.to_le_bytes()[..filled.div_ceil(8).into()]);
    }
    let checksum = xxh3_64_with_seed(&out[start..], offset);
    out.extend(checksum.to_le_bytes());
}

pub struct Block<'a> {
    bytes: &'a [u8],
    pub len: usize,
    lowest: Columns,
    widths: [u8; COLUMNS],
    starts: [usize; COLUMNS],
}

impl<'a> Block<'a> {
    /// `None` if it is damaged.
    pub fn verify(bytes: &'a [u8], offset: u64) -> Option<Self> {
        let (content, checksum) = bytes.split_last_chunk()?;
        if xxh3_64_with_seed(content, offset) != u64::from_le_bytes(*checksum) {
            return None;
        }
        let len = u32::from_le_bytes(*content.first_chunk()?) as usize;
        let widths: [u8; COLUMNS] = *content[WIDTHS_AT..].first_chunk()?;
        let mut end = COLUMNS_AT;
        let starts = widths.map(|width| {
            let start = end;
            end += (len * usize::from(width)).div_ceil(8);
            start
        });
        Some(Self { bytes, len, lowest: bytemuck::pod_read_unaligned(&content[4..WIDTHS_AT]), widths, starts })
    }

    #[inline(always)]
    pub fn get(&self, record: usize, column: usize) -> u32 {
        let width = usize::from(self.widths[column]);
        let bit = record * width;
        // The checksum follows the last column, so there are always eight bytes to load.
        let word: u64 = bytemuck::pod_read_unaligned(&self.bytes[self.starts[column] + bit / 8..][..8]);
        self.lowest[column] + (word >> (bit % 8) & ((1 << width) - 1)) as u32
    }

    /// For records whose first two columns are the halves of their key.
    #[inline(always)]
    pub fn key(&self, record: usize) -> u64 {
        u64::from(self.get(record, 0)) << 32 | u64::from(self.get(record, 1))
    }

    /// The first of such records whose key is at least this.
    pub fn first_from(&self, key: u64) -> usize {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.key(middle) < key { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    pub fn record(&self, record: usize) -> Columns {
        std::array::from_fn(|column| self.get(record, column))
    }

    /// Replaces `records` with all of the block's.
    pub fn unpack(&self, records: &mut Vec<Columns>) {
        records.clear();
        records.resize(self.len, self.lowest);
        for column in (0..COLUMNS).filter(|&column| self.widths[column] > 0) {
            records.iter_mut().enumerate().for_each(|(number, record)| record[column] = self.get(number, column));
        }
    }
}
