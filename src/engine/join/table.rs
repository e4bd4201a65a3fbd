//! Rows in order of arrival, under a hash index of their positions.
//!
//! Rows are only appended, and leave when the table is compacted, so the index needs no deletion.
//! They lie in small chunks of one size, which neither move on growth nor fragment the heap.

use std::ops;

use prefetch_index::prefetch_index;

use super::index::{Index, MAX_POSITIONS};
use super::row::Row;
use crate::engine::Seconds;

const CHUNK: usize = 64;

pub const MAX_ROWS: usize = MAX_POSITIONS;
pub const NEVER: Seconds = Seconds::MAX;

pub struct Table {
    #[expect(clippy::vec_box, reason = "growth must not copy the rows")]
    chunks: Vec<Box<[Row; CHUNK]>>,
    len: usize,
    index: Index,
    /// Per chunk: the rows that wait for the clock, and the earliest time that one waits for.
    waiting: Vec<u64>,
    due: Vec<Seconds>,
    next_due: Seconds,
    /// No row is kept from before this.
    pub oldest: Seconds,
    /// While the table waits to be saved: how many rows it had, and what those that have changed since held before.
    frozen_len: usize,
    originals: Vec<(usize, Row)>,
}

impl Table {
    pub fn new() -> Self {
        Self {
            chunks: Vec::new(),
            len: 0,
            index: Index::new(),
            waiting: Vec::new(),
            due: Vec::new(),
            next_due: NEVER,
            oldest: NEVER,
            frozen_len: 0,
            originals: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Remembers the rows as they are now, without copying them.
    pub fn freeze(&mut self) {
        (self.frozen_len, self.originals) = (self.len, Vec::new());
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen_len > 0
    }

    #[cold]
    fn keep_original(&mut self, position: usize) {
        if self.originals.last().is_none_or(|&(last, _)| last != position) {
            self.originals.push((position, self[position]));
        }
    }

    /// Replaces `rows` with those that the table had when it was frozen.
    pub fn thaw(&mut self, rows: &mut Vec<Row>) {
        rows.clear();
        (0..self.chunks.len()).for_each(|chunk| rows.extend_from_slice(self.scan(chunk)));
        rows.resize(std::mem::take(&mut self.frozen_len), Row::EMPTY);
        std::mem::take(&mut self.originals).into_iter().rev().for_each(|(position, row)| rows[position] = row);
    }

    /// The rows of a chunk, for a pass over them all.
    fn scan(&self, chunk: usize) -> &[Row] {
        prefetch_after(&self.chunks, chunk);
        &self.chunks[chunk][..CHUNK.min(self.len - chunk * CHUNK)]
    }

    /// The first row from `start` on that is `wanted`.
    pub fn position_from(&self, start: usize, wanted: impl Fn(&Row) -> bool) -> Option<usize> {
        (start / CHUNK..self.chunks.len()).find_map(|chunk| {
            let skipped = start.saturating_sub(chunk * CHUNK);
            let rows = if skipped == 0 {
                self.scan(chunk)
            } else {
                &self.chunks[chunk][skipped..CHUNK.min(self.len - chunk * CHUNK)]
            };
            Some(chunk * CHUNK + skipped + rows.iter().position(&wanted)?)
        })
    }

    /// Visits the rows of an id, with their positions.
    #[inline(always)]
    pub fn visit(&self, id: &Row, mut visit: impl FnMut(usize, &Row)) {
        self.index.visit_candidates(id.id_low, |position| {
            let row = &self[position];
            if (row.id_low, row.id_high) == (id.id_low, id.id_high) {
                visit(position, row);
            }
        });
    }

    pub fn prefetch_index(&self, id: &Row) {
        self.index.prefetch(id.id_low);
    }

    #[inline(always)]
    pub fn visit_candidates(&self, id: &Row, visit: impl FnMut(usize)) {
        self.index.visit_candidates(id.id_low, visit);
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

    #[inline(always)]
    pub fn push(&mut self, row: Row) -> usize {
        let position = self.push_unindexed(row);
        self.prefetch(position + 1);
        if self.index.has_room_for(self.len) {
            self.index.insert(row.id_low, position);
        } else {
            self.reindex();
        }
        position
    }

    /// For loading many rows; `reindex` must follow.
    #[inline(always)]
    pub fn push_unindexed(&mut self, row: Row) -> usize {
        let position = self.len;
        if position.is_multiple_of(CHUNK) {
            self.add_chunk();
        }
        self.len += 1;
        self.oldest = self.oldest.min(row.kept_from);
        self[position] = row;
        position
    }

    #[cold]
    fn add_chunk(&mut self) {
        self.chunks.push(Box::new([Row::EMPTY; CHUNK]));
        self.waiting.push(0);
        self.due.push(NEVER);
    }

    #[cold]
    pub fn reindex(&mut self) {
        self.index.clear_for(self.len);
        for (first, rows) in (0..).step_by(CHUNK).zip(&self.chunks) {
            prefetch_after(&self.chunks, first / CHUNK);
            for (position, row) in (first..self.len).zip(rows.iter()) {
                self.index.insert(row.id_low, position);
            }
        }
    }

    /// Closes the gaps that vacant rows leave.
    pub fn compact(&mut self) {
        let waiting = std::mem::replace(&mut self.waiting, vec![0; self.chunks.len()]);
        let due = std::mem::replace(&mut self.due, vec![NEVER; self.chunks.len()]);
        let mut kept = 0;
        // Rows are about to leave the end, whether or not they change.
        (0..self.len.min(self.frozen_len)).for_each(|position| self.keep_original(position));
        (self.oldest, self.next_due) = (NEVER, NEVER);
        for position in 0..self.len {
            let row = self[position];
            if !row.is_vacant() {
                self[kept] = row;
                self.oldest = self.oldest.min(row.kept_from);
                if waiting[position / CHUNK] >> (position % CHUNK) & 1 == 1 {
                    self.wake_at(kept, due[position / CHUNK]);
                }
                kept += 1;
            }
        }
        self.len = kept;
        let chunks = kept.div_ceil(CHUNK);
        self.chunks.truncate(chunks);
        self.waiting.truncate(chunks);
        self.due.truncate(chunks);
        self.reindex();
    }

    pub fn wake_at(&mut self, position: usize, at: Seconds) {
        if at != NEVER {
            self.waiting[position / CHUNK] |= 1 << (position % CHUNK);
            self.due[position / CHUNK] = self.due[position / CHUNK].min(at);
            self.next_due = self.next_due.min(at);
        }
    }

    /// At most how many rows `wake` would visit.
    pub fn due_by(&self, clock: Seconds) -> usize {
        if self.next_due > clock {
            return 0;
        }
        let due = self.due.iter().zip(&self.waiting).filter(|&(&due, _)| due <= clock);
        due.map(|(_, waiting)| waiting.count_ones() as usize).sum()
    }

    /// Visits every row that is due, and some that are not. `visit` says when to come back.
    pub fn wake(&mut self, clock: Seconds, mut visit: impl FnMut(&Self, usize) -> Seconds) {
        if self.next_due > clock {
            return;
        }
        for chunk in 0..self.chunks.len() {
            if self.due[chunk] <= clock {
                self.due[chunk] = NEVER;
                let mut waiting = std::mem::take(&mut self.waiting[chunk]);
                while waiting != 0 {
                    let position = chunk * CHUNK + waiting.trailing_zeros() as usize;
                    waiting &= waiting - 1;
                    let again = visit(self, position);
                    self.wake_at(position, again);
                }
            }
        }
        self.next_due = self.due.iter().copied().min().unwrap_or(NEVER);
    }
}

/// Chunks lie scattered, so the processor cannot foresee the next.
fn prefetch_after(chunks: &[Box<[Row; CHUNK]>], chunk: usize) {
    if let Some(next) = chunks.get(chunk + 1) {
        let bytes: &[u8] = bytemuck::cast_slice(&next[..]);
        (0..bytes.len()).step_by(64).for_each(|byte| prefetch_index(bytes, byte));
    }
}

impl ops::Index<usize> for Table {
    type Output = Row;

    fn index(&self, position: usize) -> &Row {
        &self.chunks[position / CHUNK][position % CHUNK]
    }
}

impl ops::IndexMut<usize> for Table {
    #[inline(always)]
    fn index_mut(&mut self, position: usize) -> &mut Row {
        if position < self.frozen_len {
            self.keep_original(position);
        }
        &mut self.chunks[position / CHUNK][position % CHUNK]
    }
}
