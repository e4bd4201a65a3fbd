//! Changes to every id held, in memory and on disk. They are rare, and take as long as a rewrite of the runs.

use super::Join;
use super::contribution::{Contribution, JoinContext};
use super::spilling::enter;
use super::table::Table;
use crate::engine::journal::Journal;
use crate::engine::row::{Row, TABLES, WideRow};
use crate::engine::spill::{Contents, DiskError, Run};
use crate::engine::{Engine, Stream};

/// What is done to a table, which may be a part of a run that has been loaded for the purpose.
pub trait Revision: FnMut(&mut Join, &mut Table, &mut Journal) {}
impl<F: FnMut(&mut Join, &mut Table, &mut Journal)> Revision for F {}

impl Engine {
    pub(in crate::engine) fn revise_memory(&mut self, mut revision: impl Revision) {
        for number in 0..TABLES {
            self.join.with_table(number, |join, table| revision(join, table, &mut self.journal));
        }
    }

    /// Rewrites the runs that it `concerns`, whose ids were counted in the context `counted_on`. After a
    /// failure some ids are revised and others not, so the engine has to be restored.
    pub(in crate::engine) fn revise_disk(
        &mut self,
        counted_on: JoinContext,
        concerns: impl Fn(&Contents) -> bool,
        mut revision: impl Revision,
    ) {
        let mut revise_runs = || {
            self.join.spill.seal()?;
            for position in 0..self.join.spill.ids.len() {
                let old = &self.join.spill.ids[position];
                if concerns(&old.entry.contents) {
                    let (mut run, mut left_out) = (self.join.spill.new_run(old.folds)?, old.entry.contents.pending);
                    for table in 0..TABLES {
                        let pending = self.join.revise_part(
                            (position, table),
                            &counted_on,
                            &mut run,
                            &mut revision,
                            &mut self.journal,
                        )?;
                        left_out = [0, 1].map(|stream| left_out[stream] - pending[stream]);
                        self.update(&mut self.window_store.clone().write());
                    }
                    run.seal()?;
                    self.journal.event_counts.count_unmatched(left_out);
                    self.join.spill.replace(position, run);
                }
            }
            Ok(())
        };
        if let Err(error) = revise_runs() {
            self.give_up(error);
        }
    }

    /// Moves every prediction from its contribution in the context `before` to that in the join's own, with each row edited.
    pub(in crate::engine) fn recount(
        &mut self,
        before: JoinContext,
        concerns: impl Fn(&Contents) -> bool,
        edit: impl Fn(Row) -> Row,
    ) {
        self.join.batch.iter_mut().for_each(|offered| offered.event.row = edit(offered.event.row));
        let recount =
            |join: &mut Join, table: &mut Table, journal: &mut Journal| join.recount(table, &before, &edit, journal);
        self.revise_memory(recount);
        self.revise_disk(before, concerns, recount);
    }
}

impl Join {
    /// Returns the pending events of the ids that it found.
    fn revise_part(
        &mut self,
        (position, number): (usize, usize),
        counted_on: &JoinContext,
        run: &mut Run,
        revision: &mut impl Revision,
        journal: &mut Journal,
    ) -> Result<[i64; 2], DiskError> {
        let mut rows = self.spill.unshadowed_rows(position, number)?;
        rows.retain(|WideRow { row, .. }| row.kept_from >= self.expired_before && !self.tables[number].holds(row));
        let (mut table, mut pending) = (Table::new(&[]), [0; 2]);
        rows.iter().for_each(|&row| _ = table.push_wide(row));
        self.state.for_each(&mut table, rows.len(), |state, table| {
            let of_id = enter(state, table, counted_on, journal);
            pending = [0, 1].map(|stream| pending[stream] + of_id[stream]);
        });
        revision(self, &mut table, journal);
        let end = table.rows.len();
        let leaving = self.gather(&mut table, end, journal);
        leaving.leave(journal);
        run.append_ids(number, &leaving.rows, leaving.pending).map(|()| pending)
    }

    /// Also sets the table's timers.
    pub fn recount(
        &mut self,
        table: &mut Table,
        before: &JoinContext,
        edit: impl Fn(Row) -> Row,
        journal: &mut Journal,
    ) {
        let (context, end) = (&self.context, table.rows.len());
        self.state.for_each(table, end, |state, table| {
            let is_edited = state.positions.iter().any(|&position| edit(table.rows[position]) != table.rows[position]);
            if !is_edited && before == context {
                for &position in &state.positions {
                    table.timers.set(position, state.contribution(&table.rows[position], context).due);
                }
                return;
            }
            let was_lone = state.has_lone_outcome(table, &before.join_rules);
            state.change((table, None), [before, context], journal, |state, table, _| {
                for &position in state.positions.iter().filter(|_| is_edited) {
                    table.rows[position] = edit(table.rows[position]);
                }
            });
            let pending = &mut journal.event_counts.of(Stream::Outcomes).pending;
            *pending = *pending + u64::from(state.has_lone_outcome(table, &context.join_rules)) - u64::from(was_lone);
        });
    }

    /// Journals each prediction of a table as if it were new.
    pub fn journal_again(&mut self, table: &mut Table, journal: &mut Journal) {
        let (context, end) = (&self.context, table.rows.len());
        self.state.for_each(table, end, |state, table| {
            for &position in &state.positions {
                state.record(
                    table,
                    position,
                    [&Contribution::UNREAD, &state.contribution(&table.rows[position], context)],
                    journal,
                );
            }
        });
    }
}
