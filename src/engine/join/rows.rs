//! A list of rows that knows what has changed since it was saved, and can be saved as it was while
//! it goes on changing.
//!
//! Rows lie in small chunks of one size, which neither move on growth nor fragment the heap.

use std::io::{self, Read};
use std::ops::{Index, IndexMut};

use bytemuck::Pod;
use prefetch_index::prefetch_index;

const CHUNK: usize = 64;
const CACHE_LINE: usize = 64;

/// How the rows differ from those that were last saved.
#[derive(Default)]
struct Changes {
    /// The rows from this position on are new.
    kept: usize,
    /// One bit for each of the others, set if it has been written to.
    written: Vec<u64>,
}

impl Changes {
    fn positions(&self) -> Vec<u32> {
        let words = self.written.iter().zip((0..).step_by(64)).filter(|&(&word, _)| word != 0);
        words
            .flat_map(|(&word, first)| (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit))
            .collect()
    }
}

/// Applies to `rows` what `Rows::thaw` gave.
pub fn read_stored<R: Pod>(input: &mut impl Read, rows: &mut Vec<R>) -> io::Result<()> {
    let mut counts = [0_u32; 3];
    input.read_exact(bytemuck::cast_slice_mut(&mut counts))?;
    let [kept, changed, len] = counts.map(|count| count as usize);
    let (mut positions, mut changed) = (vec![0_u32; changed], vec![R::zeroed(); changed]);
    input.read_exact(bytemuck::cast_slice_mut(&mut positions))?;
    input.read_exact(bytemuck::cast_slice_mut(&mut changed))?;
    rows.resize(len, R::zeroed());
    positions.into_iter().zip(changed).for_each(|(position, row)| rows[position as usize] = row);
    input.read_exact(bytemuck::cast_slice_mut(&mut rows[kept..]))
}

pub struct Rows<R> {
    chunks: Vec<Box<[R; CHUNK]>>,
    len: usize,
    changes: Changes,
    /// While frozen: the changes that are being saved.
    frozen_changes: Changes,
    /// While frozen: how many rows there were, and what those that have changed since held before.
    frozen_len: usize,
    originals: Vec<(usize, R)>,
}

impl<R> Default for Rows<R> {
    fn default() -> Self {
        let (changes, frozen_changes) = Default::default();
        Self { chunks: Vec::new(), len: 0, changes, frozen_changes, frozen_len: 0, originals: Vec::new() }
    }
}

impl<R: Pod> Rows<R> {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn push(&mut self, row: R) -> usize {
        let position = self.len;
        if position.is_multiple_of(CHUNK) {
            self.add_chunk();
        }
        self.len += 1;
        self[position] = row;
        self.prefetch(position + 1);
        position
    }

    #[cold]
    fn add_chunk(&mut self) {
        self.chunks.push(Box::new([R::zeroed(); CHUNK]));
    }

    pub fn truncate(&mut self, len: usize) {
        (len..self.len.min(self.frozen_len)).for_each(|position| self.keep_original(position));
        self.chunks.truncate(len.div_ceil(CHUNK));
        self.len = len;
    }

    #[inline(always)]
    pub fn prefetch(&self, position: usize) {
        if let Some(chunk) = self.chunks.get(position / CHUNK) {
            // A row may lie across two cache lines.
            let bytes: &[u8] = bytemuck::cast_slice(&chunk[..]);
            prefetch_index(bytes, position % CHUNK * size_of::<R>());
            prefetch_index(bytes, (position % CHUNK + 1) * size_of::<R>() - 1);
        }
    }

    /// The rows from `start` on, in runs with the position of each run's first.
    pub fn runs(&self, start: usize) -> impl Iterator<Item = (usize, &[R])> {
        (start / CHUNK..self.chunks.len()).map(move |chunk| {
            let first = start.max(chunk * CHUNK);
            // Chunks lie scattered, so the processor cannot foresee the next.
            if let Some(next) = self.chunks.get(chunk + 1).filter(|_| first == chunk * CHUNK) {
                let bytes: &[u8] = bytemuck::cast_slice(&next[..]);
                (0..bytes.len()).step_by(CACHE_LINE).for_each(|byte| prefetch_index(bytes, byte));
            }
            (first, &self.chunks[chunk][first % CHUNK..CHUNK.min(self.len - chunk * CHUNK)])
        })
    }

    /// The first row from `start` on that is `wanted`.
    pub fn position_from(&self, start: usize, wanted: impl Fn(&R) -> bool) -> Option<usize> {
        self.runs(start).find_map(|(first, run)| Some(first + run.iter().position(&wanted)?))
    }

    /// Takes the rows as they are now to be the saved ones.
    pub fn mark_stored(&mut self) {
        self.changes = Changes { kept: self.len, written: vec![0; self.len.div_ceil(64)] };
    }

    /// The next save holds every row.
    pub fn forget_stored(&mut self) {
        self.changes = Changes::default();
    }

    /// Remembers the rows as they are now, without copying them.
    pub fn freeze(&mut self) {
        (self.frozen_len, self.originals) = (self.len, Vec::new());
        self.frozen_changes = std::mem::take(&mut self.changes);
        self.mark_stored();
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen_len > 0
    }

    /// Appends to `out` the changes up to the moment of freezing: three counts, the positions and
    /// rows that were written to, and the new rows.
    pub fn thaw(&mut self, out: &mut Vec<u8>) {
        let (changes, len) = (std::mem::take(&mut self.frozen_changes), std::mem::take(&mut self.frozen_len));
        let positions = changes.positions();
        out.extend(bytemuck::bytes_of(&[changes.kept, positions.len(), len].map(|count| count as u32)));
        out.extend(bytemuck::cast_slice(&positions));
        let first_row = out.len();
        let offset = |index: usize| first_row + index * size_of::<R>();
        for position in positions.iter().map(|&position| position as usize).take_while(|&position| position < self.len)
        {
            out.extend(bytemuck::bytes_of(&self[position]));
        }
        out.resize(offset(positions.len()), 0);
        self.runs(changes.kept.min(self.len)).for_each(|(_, run)| out.extend(bytemuck::cast_slice(run)));
        out.resize(offset(positions.len() + len - changes.kept), 0);
        for (position, row) in std::mem::take(&mut self.originals).into_iter().rev() {
            let index = position.checked_sub(changes.kept).map(|new| positions.len() + new);
            if let Some(index) = index.or_else(|| positions.binary_search(&(position as u32)).ok()) {
                out[offset(index)..offset(index + 1)].copy_from_slice(bytemuck::bytes_of(&row));
            }
        }
    }

    #[cold]
    fn keep_original(&mut self, position: usize) {
        if self.originals.last().is_none_or(|&(last, _)| last != position) {
            self.originals.push((position, self[position]));
        }
    }
}

impl<R> Index<usize> for Rows<R> {
    type Output = R;

    #[inline(always)]
    fn index(&self, position: usize) -> &R {
        &self.chunks[position / CHUNK][position % CHUNK]
    }
}

impl<R: Pod> IndexMut<usize> for Rows<R> {
    #[inline(always)]
    fn index_mut(&mut self, position: usize) -> &mut R {
        if position < self.changes.kept {
            self.changes.written[position / 64] |= 1 << (position % 64);
        }
        if position < self.frozen_len {
            self.keep_original(position);
        }
        &mut self.chunks[position / CHUNK][position % CHUNK]
    }
}

impl<R: Pod> FromIterator<R> for Rows<R> {
    fn from_iter<I: IntoIterator<Item = R>>(all: I) -> Self {
        let mut rows = Self::default();
        all.into_iter().for_each(|row| _ = rows.push(row));
        rows
    }
}
