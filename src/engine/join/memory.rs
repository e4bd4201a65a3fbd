//! How the memory for ids is spent.

use crate::engine::Rules;
use crate::engine::row::Row;

/// Without extras.
pub const ROW_BYTES: usize = size_of::<Row>();
/// A checkpoint copies the changes that wait in memory in one pause, which this bounds.
const MAX_AHEAD_BYTES: usize = 16 << 20;
/// With no id on disk, changes wait only for a slower partition, and are due too soon to be worth writing.
const MAX_LEAD_BYTES: usize = 64 << 20;

impl Rules {
    /// A row with its extras.
    pub fn stored_row_bytes(&self) -> usize {
        let [predictions, outcomes] = self.has_weights;
        let columns = [predictions, outcomes, self.has_amounts, self.has_rankings, self.multilabel, self.multilabel];
        ROW_BYTES + size_of::<u64>() * columns.into_iter().filter(|&is_used| is_used).count()
    }

    /// The same in memory, with its part of the index.
    pub fn row_bytes(&self) -> usize {
        self.stored_row_bytes() + 9
    }
}

pub struct Memory {
    pub rows: usize,
    pub row_bytes: usize,
    /// Of the changes that wait for the clock.
    pub future_bytes: usize,
    pub allowance_bytes: usize,
}

impl Memory {
    pub fn bytes(&self) -> usize {
        self.rows * self.row_bytes + self.future_bytes
    }

    /// The indexes of the ids on disk may take most of it.
    pub fn index_allowance(&self) -> usize {
        self.allowance_bytes / 6 * 5
    }

    pub fn has_too_many_changes(&self, spill_bytes: usize, has_ids_on_disk: bool) -> bool {
        let limit = if has_ids_on_disk { MAX_AHEAD_BYTES } else { MAX_LEAD_BYTES };
        self.future_bytes > limit.min(self.room(spill_bytes) / 2)
    }

    /// For the rows and changes, beside the `spill_bytes` that the ids on disk take in memory.
    fn room(&self, spill_bytes: usize) -> usize {
        self.allowance_bytes - spill_bytes.min(self.index_allowance())
    }

    /// A little early, so that a disk that fails for a moment holds up no event.
    pub fn has_too_many_rows(&self, spill_bytes: usize) -> bool {
        self.rows > 0 && self.bytes() > self.room(spill_bytes) / 20 * 19
    }

    pub fn is_full(&self, spill_bytes: usize) -> bool {
        self.bytes() > self.room(spill_bytes)
    }
}
