//! Rows in order of arrival, under a hash index of their positions.
//!
//! Rows are only appended, and leave when the table is compacted, so the index needs no deletion.
//! They lie in small chunks of one size, which neither move on growth nor fragment the heap.

use std::ops::{Index, IndexMut};

use prefetch_index::prefetch_index;

use super::row::{Row, SHARED};
use crate::engine::Seconds;

const CHUNK: usize = 64;
const POSITION_BITS: u32 = 24;
const POSITION_MASK: u32 = (1 << POSITION_BITS) - 1;
const FREE: u32 = u32::MAX;

pub const MAX_ROWS: usize = POSITION_MASK as usize;
pub const NEVER: Seconds = Seconds::MAX;

pub struct Table {
    #[expect(clippy::vec_box, reason = "growth must not copy the rows")]
    chunks: Vec<Box<[Row; CHUNK]>>,
    len: usize,
    /// Open addressing. A slot holds 8 bits of the id above a row's position.
    slots: Vec<u32>,
    /// Per chunk: the rows that wait for the clock, and the earliest time that one waits for.
    waiting: Vec<u64>,
    due: Vec<Seconds>,
    next_due: Seconds,
    /// No row is kept from before this.
    pub oldest: Seconds,
}

impl Table {
    pub fn new() -> Self {
        Self {
            chunks: Vec::new(),
            len: 0,
            slots: vec![FREE; 8],
            waiting: Vec::new(),
            due: Vec::new(),
            next_due: NEVER,
            oldest: NEVER,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn chunks(&self) -> impl Iterator<Item = &[Row]> {
        self.chunks.iter().enumerate().map(|(chunk, rows)| &rows[..CHUNK.min(self.len - chunk * CHUNK)])
    }

    fn home(&self, id: &Row) -> usize {
        (((id.id_low >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    fn after(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 0 } else { slot + 1 }
    }

    /// The positions of rows that may have this id.
    fn candidates(&self, id: &Row) -> impl Iterator<Item = usize> {
        let tag = u32::from(id.id_low as u8);
        let mut slot = self.home(id);
        std::iter::from_fn(move || {
            loop {
                let found = self.slots[slot];
                slot = self.after(slot);
                if found == FREE {
                    return None;
                } else if found >> POSITION_BITS == tag {
                    return Some((found & POSITION_MASK) as usize);
                }
            }
        })
    }

    pub fn find(&self, id: &Row) -> impl Iterator<Item = usize> {
        self.candidates(id)
            .filter(|&position| (self[position].id_low, self[position].id_high) == (id.id_low, id.id_high))
    }

    /// The positions of all rows of the id that has a row at `position`.
    pub fn siblings(&self, position: usize, positions: &mut Vec<usize>) {
        positions.clear();
        if self[position].flags & SHARED == 0 {
            positions.push(position);
        } else {
            positions.extend(self.find(&self[position]));
        }
    }

    /// Starts loading the part of the index that `find` will read.
    pub fn prefetch_slots(&self, id: &Row) {
        prefetch_index(&self.slots, self.home(id));
        prefetch_index(&self.slots, self.home(id) + 8);
    }

    /// Starts loading both ends of the row that the event will most likely be written to.
    pub fn prefetch_row(&self, id: &Row) {
        let position = self.candidates(id).next().unwrap_or(self.len);
        if let Some(chunk) = self.chunks.get(position / CHUNK) {
            let bytes: &[u8] = bytemuck::cast_slice(&chunk[..]);
            prefetch_index(bytes, position % CHUNK * size_of::<Row>());
            prefetch_index(bytes, (position % CHUNK + 1) * size_of::<Row>() - 1);
        }
    }

    pub fn push(&mut self, row: Row) -> usize {
        let position = self.push_unindexed(row);
        if self.len * 4 > self.slots.len() * 3 {
            self.reindex();
        } else {
            self.index_row(&row, position);
        }
        position
    }

    /// For loading many rows; `reindex` must follow.
    pub fn push_unindexed(&mut self, row: Row) -> usize {
        let position = self.len;
        if position.is_multiple_of(CHUNK) {
            self.chunks.push(Box::new([Row::EMPTY; CHUNK]));
            self.waiting.push(0);
            self.due.push(NEVER);
        }
        self.len += 1;
        self.oldest = self.oldest.min(row.kept_from);
        self[position] = row;
        position
    }

    fn index_row(&mut self, row: &Row, position: usize) {
        let mut slot = self.home(row);
        while self.slots[slot] != FREE {
            slot = self.after(slot);
        }
        self.slots[slot] = u32::from(row.id_low as u8) << POSITION_BITS | position as u32;
    }

    pub fn reindex(&mut self) {
        // An index of the right size is reused, so that steady expiry allocates nothing.
        let fits = (self.len * 3 / 2 + 8..self.len * 5 / 2 + 16).contains(&self.slots.len());
        if fits {
            self.slots.fill(FREE);
        } else {
            self.slots = vec![FREE; self.len * 9 / 4 + 8];
        }
        for position in 0..self.len {
            let row = self[position];
            self.index_row(&row, position);
        }
    }

    /// Closes the gaps that vacant rows leave.
    pub fn compact(&mut self) {
        let waiting = std::mem::replace(&mut self.waiting, vec![0; self.chunks.len()]);
        let due = std::mem::replace(&mut self.due, vec![NEVER; self.chunks.len()]);
        let mut kept = 0;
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

impl Index<usize> for Table {
    type Output = Row;

    fn index(&self, position: usize) -> &Row {
        &self.chunks[position / CHUNK][position % CHUNK]
    }
}

impl IndexMut<usize> for Table {
    fn index_mut(&mut self, position: usize) -> &mut Row {
        &mut self.chunks[position / CHUNK][position % CHUNK]
    }
}
