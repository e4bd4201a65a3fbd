//! Moves ids to disk when memory is short, and back when an event needs them.
//!
//! An id is either in memory or on disk, with all its rows. So an id that a table holds needs no
//! lookup, and the counting rules only ever see tables.

use super::key_state::KeyState;
use super::table::Table;
use super::timers::NEVER;
use super::{Join, Offered, locate};
use crate::engine::Id;
use crate::engine::disk_fault::DiskFault;
use crate::engine::journal::Journal;
use crate::engine::row::{DEFERRED, Row, TABLES, WideRow};
use crate::engine::spill::{DiskError, Probe};

/// Rows that one call may visit, which bounds its pause.
const STEP_ROWS: usize = 200_000;

/// Ids on their way to disk.
#[derive(Default)]
pub struct Leaving {
    positions: Vec<usize>,
    /// Sorted by id.
    pub rows: Vec<WideRow>,
    pub pending: [i64; 2],
}

impl Join {
    /// Brings back the ids of the batch that are on disk. After a failure, it can be called again.
    pub(super) fn recall(&mut self, journal: &mut Journal) -> Result<(), DiskError> {
        self.absent.clear();
        for (index, Offered { table, event: WideRow { row: event, .. }, .. }) in self.batch.iter().enumerate() {
            if !self.tables[*table].holds(event) {
                let probe = Probe::new(event.id_low);
                self.spill.prefetch(*table, &probe);
                self.absent.push((index, probe));
            }
        }
        let mut rows = Vec::new();
        for (index, probe) in &self.absent {
            let Offered { table: number, event: WideRow { row: event, .. }, .. } = &self.batch[*index];
            let table = &mut self.tables[*number];
            // A run outlasts its oldest ids, and a later state of these may be forgotten already.
            if let Some(run) = self.spill.find((*number, event, probe), &mut rows)?
                && rows[0].row.kept_from >= self.expired_before
                && !table.holds(event)
            {
                self.state.positions.clear();
                self.state.positions.extend(rows.iter().map(|&row| table.push_wide(row)));
                self.state.reload(table);
                self.memory.rows += rows.len();
                self.spill.note_recalled(run, enter(&self.state, table, &self.context, journal));
            }
        }
        Ok(())
    }

    pub fn rows_of(&mut self, id: Id, on_disk_too: bool) -> Vec<WideRow> {
        let (number, id) = locate(id, Row::EMPTY);
        let mut rows = Vec::new();
        let table = &self.tables[number];
        table.visit(&id, |position, &row| rows.push(WideRow { row, extras: table.extras.get(position) }));
        if rows.is_empty() && on_disk_too {
            self.spill.find((number, &id, &Probe::new(id.id_low)), &mut rows).ok();
        }
        rows
    }

    /// While memory is short, moves the older half of one table after another to disk.
    pub fn make_room(&mut self, journal: &mut Journal) {
        let mut visited = 0;
        while self.memory.has_too_many_rows(self.spill.memory_bytes())
            && self.spill.has_disk()
            && self.disk_fault.is_none()
            && visited < STEP_ROWS
            // Compacting a table that waits to be saved would copy it whole, and its turn comes soon.
            && !self.tables[self.next_to_spill].rows.is_frozen()
        {
            let number = self.next_to_spill;
            self.next_to_spill = (number + 1) % TABLES;
            let rows = self.tables[number].rows.len();
            if rows > 0 {
                let spilled = self.with_table(number, |join, table| join.spill_half(number, table, journal));
                self.disk_fault = spilled.err().map(DiskFault::passing);
                self.spill.fit_filters(self.memory.index_allowance());
            }
            visited += rows + 1;
        }
    }

    fn spill_half(&mut self, number: usize, table: &mut Table, journal: &mut Journal) -> Result<(), DiskError> {
        let leaving = self.gather(table, table.rows.len().div_ceil(2), journal);
        self.spill.write_ids(number, &leaving.rows, leaving.pending)?;
        leaving.leave(journal);
        leaving.positions.iter().for_each(|&position| table.rows[position] = Row::EMPTY);
        table.compact();
        Ok(())
    }

    /// Readies the ids that have a row before `end`. They are still fit to stay, should the disk fail.
    pub(super) fn gather(&mut self, table: &mut Table, end: usize, journal: &mut Journal) -> Leaving {
        let (context, mut leaving) = (&self.context, Leaving::default());
        leaving.rows.reserve(end);
        self.state.for_each(table, end, |state, table| {
            for &position in &state.positions {
                let mut row = table.rows[position];
                let mut contribution = state.contribution(&row, context);
                if contribution.due != NEVER {
                    row.flags |= DEFERRED;
                    let deferred = state.contribution(&row, context);
                    state.record(table, position, [&contribution, &deferred], journal);
                    (table.rows[position], contribution) = (row, deferred);
                }
                leaving.pending[0] += i64::from(contribution.pending);
                leaving.positions.push(position);
                leaving.rows.extend((!row.is_vacant()).then(|| WideRow { row, extras: table.extras.get(position) }));
            }
            leaving.pending[1] += i64::from(state.has_lone_outcome(table, &context.join_rules));
        });
        leaving.rows.sort_unstable_by_key(WideRow::id);
        leaving
    }
}

/// Adds an id that has come from disk to the accounts of those in memory. Returns its pending events.
pub fn enter(state: &KeyState, table: &Table, context: &super::JoinContext, journal: &mut Journal) -> [i64; 2] {
    state.positions.iter().for_each(|&position| journal.references.count(&table.rows[position], 1));
    let pending = state.pending(table, context);
    journal.event_counts.streams.iter_mut().zip(pending).for_each(|(stream, events)| stream.pending += events as u64);
    pending
}

impl Leaving {
    /// Takes them out of the accounts of the ids in memory.
    pub fn leave(&self, journal: &mut Journal) {
        self.rows.iter().for_each(|wide| journal.references.count(&wide.row, -1));
        journal
            .event_counts
            .streams
            .iter_mut()
            .zip(self.pending)
            .for_each(|(stream, events)| stream.pending -= events as u64);
    }
}
