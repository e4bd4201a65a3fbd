//! Rows in order of arrival, under a hash index of their positions.
//!
//! Rows are only appended, and leave when the table is compacted, so the index needs no deletion.

use super::alarms::{Alarms, NEVER};
use super::index::Index;
use super::row::Row;
use super::rows::Rows;
use crate::engine::Seconds;

pub struct Table {
    pub rows: Rows,
    pub index: Index,
    pub alarms: Alarms,
    /// No row is kept from before this.
    pub oldest: Seconds,
}

impl Table {
    pub fn new(rows: &[Row]) -> Self {
        let oldest = rows.iter().map(|row| row.kept_from).min().unwrap_or(NEVER);
        let mut table = Self { rows: Rows::default(), index: Index::new(), alarms: Alarms::default(), oldest };
        for &row in rows {
            table.rows.push(row);
        }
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

    #[cold]
    fn reindex(&mut self) {
        self.index.clear_for(self.rows.len());
        for (first, run) in self.rows.runs(0) {
            run.iter().zip(first..).for_each(|(row, position)| self.index.insert(row.id_low, position));
        }
    }

    /// Closes the gaps that vacant rows leave.
    pub fn compact(&mut self) {
        let (alarms, mut kept) = (std::mem::take(&mut self.alarms), 0);
        self.oldest = NEVER;
        self.rows.forget_stored();
        for position in 0..self.rows.len() {
            let row = self.rows[position];
            if !row.is_vacant() {
                self.rows[kept] = row;
                self.oldest = self.oldest.min(row.kept_from);
                self.alarms.set(kept, alarms.get(position));
                kept += 1;
            }
        }
        self.rows.truncate(kept);
        self.reindex();
    }

    /// Rings the alarms, and lets `visit` read the table meanwhile.
    pub fn wake(&mut self, clock: Seconds, mut visit: impl FnMut(&Self, usize) -> Seconds) {
        if self.alarms.are_due(clock) {
            let mut alarms = std::mem::take(&mut self.alarms);
            alarms.ring(clock, |position| visit(self, position));
            self.alarms = alarms;
        }
    }
}
