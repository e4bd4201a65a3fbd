//! Forgets ids: when their time is up, and earlier when memory is short.

use super::alarms::NEVER;
use super::row::Row;
use super::{Join, TABLES};
use crate::engine::Seconds;
use crate::engine::journal::Journal;

/// A row with its part of the index.
const ROW_BYTES: usize = size_of::<Row>() + 9;

// The steps that filling memory sets off, as shares of the allowance.
const FORGET_SETTLED_DOWN_TO: f64 = 0.80;
const FORGET_SETTLED_FROM: f64 = 0.85;
const SAMPLE_FROM: f64 = 0.88;
const SAMPLE_HALVES_EVERY: f64 = 0.01;
const FORGET_UNSAMPLED_DOWN_TO: f64 = 0.92;
const FORGET_UNSAMPLED_FROM: f64 = 0.94;

const ROOM_STEP_ROWS: usize = 4096;

/// Without `wait`, these ids stay for the whole horizon, so that slow outcomes are still seen.
const WITNESSES: Sample = Sample { halvings: 6 };

/// A share of all ids, chosen by hash so that a prediction and its outcome agree.
#[derive(Clone, Copy)]
pub struct Sample {
    halvings: u32,
}

impl Sample {
    pub fn holds(self, row: &Row) -> bool {
        row.id_high.leading_zeros() >= self.halvings
    }
}

pub struct Memory {
    pub rows: usize,
    /// Of the changes that wait for the clock.
    pub ahead_bytes: usize,
    pub allowance_bytes: usize,
    /// Stands in for `wait` in a task that has none.
    pub usual_delay: Seconds,
    /// Ids kept from up to this time may have been forgotten early.
    pub forgotten_until: Option<Seconds>,
    next_table: usize,
    /// Per table, its length and the clock when it was last searched for room.
    searched: Vec<(usize, Seconds)>,
}

impl Memory {
    pub fn new() -> Self {
        Self {
            rows: 0,
            ahead_bytes: 0,
            allowance_bytes: usize::MAX,
            usual_delay: 0,
            forgotten_until: None,
            next_table: 0,
            searched: vec![(0, 0); TABLES],
        }
    }

    pub fn bytes(&self) -> usize {
        self.rows * ROW_BYTES + self.ahead_bytes
    }

    fn fill(&self) -> f64 {
        self.bytes() as f64 / self.allowance_bytes.max(1) as f64
    }

    pub fn is_short(&self) -> bool {
        self.fill() > FORGET_SETTLED_DOWN_TO
    }

    pub(super) fn is_full(&self) -> bool {
        self.fill() > FORGET_UNSAMPLED_FROM
    }

    /// The new ids that are let in.
    pub(super) fn sample(&self) -> Sample {
        Sample { halvings: ((self.fill() - SAMPLE_FROM) / SAMPLE_HALVES_EVERY).ceil().clamp(0.0, 32.0) as u32 }
    }

    pub fn admitted_share(&self) -> f64 {
        0.5_f64.powi(self.sample().halvings as i32)
    }

    /// Tables are visited in turn, so that a small budget starves none.
    fn take_turn(&mut self) -> usize {
        self.next_table = (self.next_table + 1) % TABLES;
        self.next_table
    }

    fn table_rows_at(&self, fill: f64) -> usize {
        ((self.allowance_bytes as f64 * fill) as usize).saturating_sub(self.ahead_bytes) / ROW_BYTES / TABLES
    }
}

/// What to do with an id that the clock has yet to count.
#[derive(Clone, Copy, PartialEq)]
enum Unsettled {
    Keep,
    Forget,
}

impl Join {
    /// Forgets ids whose time is up at `watermark`, visiting about `max_rows`. A table is left alone
    /// until its oldest id is overdue by `slack`, which bounds how often a row is visited.
    pub fn expire(&mut self, watermark: Seconds, slack: Seconds, max_rows: usize, journal: &mut Journal) {
        let before = watermark.min(self.clock).saturating_sub(self.keep);
        let mut visited = 0;
        for _ in 0..TABLES {
            if visited >= max_rows {
                return;
            }
            let table = self.memory.take_turn();
            // Compacting a table that waits to be saved would copy it whole.
            if self.tables[table].oldest.saturating_add(slack) < before && !self.tables[table].rows.is_frozen() {
                visited += self.tables[table].rows.len();
                self.forget(table, 0, Unsettled::Keep, journal, |row| row.kept_from < before);
            }
        }
    }

    /// Frees memory if any must be freed, a few tables at a time.
    pub fn make_room(&mut self, journal: &mut Journal) {
        let wait = self.pairing.wait.unwrap_or(self.memory.usual_delay);
        let mut visited = 0;
        for _ in 0..TABLES / 4 {
            if self.memory.fill() <= FORGET_SETTLED_FROM || visited >= ROOM_STEP_ROWS {
                return;
            }
            let table = self.memory.take_turn();
            let (rows, (searched_rows, searched_at)) = (self.tables[table].rows.len(), self.memory.searched[table]);
            if rows > searched_rows + searched_rows / 64 || self.clock > searched_at.saturating_add(wait / 64) {
                visited += rows;
                self.make_room_in(table, wait, journal);
            }
        }
    }

    fn make_room_in(&mut self, table: usize, wait: Seconds, journal: &mut Journal) {
        let (clock, has_wait) = (self.clock, self.pairing.wait.is_some());
        let past_wait = |row: &Row| row.kept_from.saturating_add(wait) <= clock && (has_wait || !WITNESSES.holds(row));
        let (ids, newest) =
            self.forget(table, self.memory.table_rows_at(FORGET_SETTLED_DOWN_TO), Unsettled::Keep, journal, past_wait);
        journal.ledger.forgotten_early += ids;
        self.memory.forgotten_until = self.memory.forgotten_until.max(newest);
        if self.memory.is_full() {
            let sample = self.memory.sample();
            let rows = self.memory.table_rows_at(FORGET_UNSAMPLED_DOWN_TO);
            journal.ledger.forgotten_early +=
                self.forget(table, rows, Unsettled::Forget, journal, |row| !sample.holds(row)).0;
        }
        self.memory.searched[table] = (self.tables[table].rows.len(), clock);
    }

    /// Forgets `chosen` ids, oldest first, until `min_rows` remain. Returns how many, and the
    /// latest time from which one was kept.
    fn forget(
        &mut self,
        table: usize,
        min_rows: usize,
        unsettled: Unsettled,
        journal: &mut Journal,
        chosen: impl Fn(&Row) -> bool,
    ) -> (u64, Option<Seconds>) {
        let table = &mut self.tables[table];
        let (case, pairing, clock) = (&mut self.case, &self.pairing, self.clock);
        let (rows_before, mut rows, mut ids, mut newest) = (table.rows.len(), table.rows.len(), 0, None);
        let mut start = 0;
        while rows > min_rows
            && let Some(position) = table.rows.position_from(start, |row| chosen(row) && !row.is_vacant())
        {
            start = position + 1;
            case.load_at(table, position);
            let standings = || case.predictions(table).map(|row| pairing.standing(row, &case.outcomes, clock));
            if unsettled == Unsettled::Keep && standings().any(|standing| standing.due != NEVER) {
                continue;
            }
            let lone = [
                standings().filter(|standing| standing.pending).count() as u64,
                u64::from(case.has_lone_outcome(table, pairing)),
            ];
            for (stream, lone) in journal.ledger.streams.iter_mut().zip(lone) {
                stream.pending -= lone;
                stream.unmatched += lone;
            }
            for &position in &case.positions {
                let row = table.rows[position];
                // A sample that is dropped has not been counted, so a repeat of it would do no harm.
                if row.has_prediction() && unsettled == Unsettled::Keep {
                    self.expired_until = self.expired_until.max(Some(row.predicted_at.min(row.kept_from)));
                }
                journal.holders.count(&row, -1);
                table.rows[position] = row.blank();
            }
            rows -= case.positions.len();
            ids += 1;
            newest = newest.max(Some(table.rows[position].kept_from));
        }
        table.compact();
        self.memory.rows -= rows_before - table.rows.len();
        (ids, newest)
    }
}
