//! A list of rows that can be saved as it was while it goes on changing.
//!
//! Rows lie in small chunks of one size, which neither move on growth nor fragment the heap.

use std::ops::{Index, IndexMut};

use prefetch_index::prefetch_index;

use super::row::Row;

const CHUNK: usize = 64;
const CACHE_LINE: usize = 64;

#[derive(Default)]
pub struct Rows {
    #[expect(clippy::vec_box, reason = "growth must not copy the rows")]
    chunks: Vec<Box<[Row; CHUNK]>>,
    len: usize,
    /// While frozen: how many rows there were, and what those that have changed since held before.
    frozen_len: usize,
    originals: Vec<(usize, Row)>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn push(&mut self, row: Row) -> usize {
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
        self.chunks.push(Box::new([Row::EMPTY; CHUNK]));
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
            prefetch_index(bytes, position % CHUNK * size_of::<Row>());
            prefetch_index(bytes, (position % CHUNK + 1) * size_of::<Row>() - 1);
        }
    }

    /// The rows from `start` on, in runs with the position of each run's first.
    pub fn runs(&self, start: usize) -> impl Iterator<Item = (usize, &[Row])> {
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
    pub fn position_from(&self, start: usize, wanted: impl Fn(&Row) -> bool) -> Option<usize> {
        self.runs(start).find_map(|(first, run)| Some(first + run.iter().position(&wanted)?))
    }

    /// Remembers the rows as they are now, without copying them.
    pub fn freeze(&mut self) {
        (self.frozen_len, self.originals) = (self.len, Vec::new());
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen_len > 0
    }

    /// Replaces `frozen` with the rows as they were when they were frozen.
    pub fn thaw(&mut self, frozen: &mut Vec<Row>) {
        frozen.clear();
        self.runs(0).for_each(|(_, run)| frozen.extend_from_slice(run));
        frozen.resize(std::mem::take(&mut self.frozen_len), Row::EMPTY);
        std::mem::take(&mut self.originals).into_iter().rev().for_each(|(position, row)| frozen[position] = row);
    }

    #[cold]
    fn keep_original(&mut self, position: usize) {
        if self.originals.last().is_none_or(|&(last, _)| last != position) {
            self.originals.push((position, self[position]));
        }
    }
}

impl Index<usize> for Rows {
    type Output = Row;

    #[inline(always)]
    fn index(&self, position: usize) -> &Row {
        &self.chunks[position / CHUNK][position % CHUNK]
    }
}

impl IndexMut<usize> for Rows {
    #[inline(always)]
    fn index_mut(&mut self, position: usize) -> &mut Row {
        if position < self.frozen_len {
            self.keep_original(position);
        }
        &mut self.chunks[position / CHUNK][position % CHUNK]
    }
}
