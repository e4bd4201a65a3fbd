//! Rows in order of arrival, under a hash index of their positions.
//!
//! Rows are only appended, and leave when the table is compacted, so the index needs no deletion.

use super::columns::ExtraColumns;
use super::index::Index;
use super::rows::Rows;
use super::timers::{NEVER, RowTimers};
use crate::engine::Seconds;
use crate::engine::row::{Row, WideRow};

pub struct Table {
    pub rows: Rows<Row>,
    pub extras: ExtraColumns,
    pub index: Index,
    pub timers: RowTimers,
    /// No row is kept from before this.
    pub oldest: Seconds,
}

impl Table {
    pub fn new(rows: &[Row]) -> Self {
        let oldest = rows.iter().map(|row| row.kept_from).min().unwrap_or(NEVER);
        let (rows, extras) = (rows.iter().copied().collect(), ExtraColumns::default());
        let mut table = Self { rows, extras, index: Index::new(), timers: RowTimers::default(), oldest };
        table.reindex();
        table
    }

    /// Visits the rows of an id, with their positions.
    #[inline(always)]
    pub fn visit(&self, id: &Row, mut visit: impl FnMut(usize, &Row)) {
        self.index.visit_candidates(id.id_low, |position| {
            let row = &self.rows[position];
            if row.id() == id.id() {
                visit(position, row);
            }
        });
    }

    #[inline(always)]
    pub fn holds(&self, id: &Row) -> bool {
        let mut held = false;
        self.visit(id, |_, _| held = true);
        held
    }

    #[inline(always)]
    pub fn push(&mut self, row: Row) -> usize {
        let position = self.rows.push(row);
        self.oldest = self.oldest.min(row.kept_from);
        if self.index.has_room_for(self.rows.len()) {
            self.index.insert(row.id_low, position);
        } else {
            self.reindex();
        }
        position
    }

    pub fn push_wide(&mut self, WideRow { row, extras }: WideRow) -> usize {
        let position = self.push(row);
        self.extras.set(position, extras);
        position
    }

    #[inline(always)]
    pub fn prefetch(&self, position: usize) {
        self.rows.prefetch(position);
        self.extras.iter().for_each(|column| column.prefetch(position));
    }

    /// Takes the rows as they are now to be the saved ones.
    pub fn mark_stored(&mut self) {
        self.rows.mark_stored();
        self.extras.iter_mut().for_each(Rows::mark_stored);
    }

    /// The next save holds every row.
    pub fn forget_stored(&mut self) {
        self.rows.forget_stored();
        self.extras.iter_mut().for_each(Rows::forget_stored);
    }

    pub fn freeze(&mut self) {
        self.rows.freeze();
        self.extras.iter_mut().for_each(Rows::freeze);
    }

    /// Appends to `out` the changes up to the moment of freezing.
    pub fn thaw(&mut self, out: &mut Vec<u8>) {
        self.rows.thaw(out);
        self.extras.thaw(out);
    }

    #[cold]
    fn reindex(&mut self) {
        self.index.clear_for(self.rows.len());
        for (first, run) in self.rows.runs(0) {
            run.iter().zip(first..).for_each(|(row, position)| self.index.insert(row.id_low, position));
        }
    }

    /// Closes the gaps that vacant rows leave.
    pub fn compact(&mut self) {
        let (timers, mut kept) = (std::mem::take(&mut self.timers), 0);
        self.oldest = NEVER;
        self.forget_stored();
        for position in 0..self.rows.len() {
            let row = self.rows[position];
            if !row.is_vacant() {
                self.rows[kept] = row;
                self.extras.set(kept, self.extras.get(position));
                self.oldest = self.oldest.min(row.kept_from);
                self.timers.set(kept, timers.get(position));
                kept += 1;
            }
        }
        self.rows.truncate(kept);
        self.extras.iter_mut().for_each(|column| column.truncate(kept.min(column.len())));
        self.reindex();
    }

    /// Fires the timers, and lets `visit` read the table meanwhile.
    pub fn fire_timers(&mut self, clock: Seconds, mut visit: impl FnMut(&Self, usize) -> Seconds) {
        if self.timers.are_due(clock) {
            let mut timers = std::mem::take(&mut self.timers);
            timers.fire(clock, |position| visit(self, position));
            self.timers = timers;
        }
    }
}
