//! Forgets ids when their time is up.

use super::Join;
use super::table::Table;
use super::timers::NEVER;
use crate::engine::Seconds;
use crate::engine::journal::Journal;
use crate::engine::row::TABLES;

impl Join {
    /// Forgets ids whose time is up at `watermark`, visiting about `max_rows`. A table is left alone
    /// until its oldest id is overdue by `slack`, which bounds how often a row is visited.
    pub fn expire(&mut self, watermark: Seconds, slack: Seconds, max_rows: usize, journal: &mut Journal) {
        let before = watermark.min(self.context.clock).saturating_sub(self.keep);
        self.expired_before = self.expired_before.max(before);
        self.repeats.useless_before = before.saturating_sub(self.reach);
        journal.thinning.forget_before(before);
        self.expired_until = self.expired_until.max(self.spill.expire(before, &mut journal.event_counts));
        let mut visited = 0;
        for _ in 0..TABLES {
            if visited >= max_rows {
                return;
            }
            // Tables are visited in turn, so that a small budget starves none.
            self.next_to_expire = (self.next_to_expire + 1) % TABLES;
            let table = &self.tables[self.next_to_expire];
            // Compacting a table that waits to be saved would copy it whole.
            if table.oldest.saturating_add(slack) < before && !table.rows.is_frozen() {
                visited += table.rows.len();
                self.with_table(self.next_to_expire, |join, table| join.forget(table, before, journal));
            }
        }
    }

    /// Forgets the ids that are kept from before this time, unless the clock has yet to count them.
    pub fn forget(&mut self, table: &mut Table, before: Seconds, journal: &mut Journal) {
        let (state, context, mut start) = (&mut self.state, &self.context, 0);
        while let Some(position) = table.rows.position_from(start, |row| row.kept_from < before && !row.is_vacant()) {
            start = position + 1;
            state.load_at(table, position);
            if state.predictions(table).any(|row| state.contribution(row, context).due != NEVER) {
                continue;
            }
            for (stream, lone) in journal.event_counts.streams.iter_mut().zip(state.pending(table, context)) {
                stream.pending -= lone as u64;
                stream.unmatched += lone as u64;
            }
            for &position in &state.positions {
                let row = table.rows[position];
                self.expired_until = self.expired_until.max(row.repeatable_at());
                journal.references.count(&row, -1);
                table.rows[position] = row.blank();
            }
        }
        table.compact();
    }
}
