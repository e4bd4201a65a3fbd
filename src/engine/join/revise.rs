//! Changes to every id held, in memory and on disk. They are rare, and take as long as a rewrite of the runs.

use super::extras::WideRow;
use super::row::Row;
use super::spilling::enter;
use super::standing::{Standing, Terms};
use super::table::Table;
use super::{Join, TABLES};
use crate::engine::journal::Journal;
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

    /// Rewrites the runs that it `concerns`, whose ids were counted on the terms `counted_on`. After a
    /// failure some ids are revised and others not, so the engine has to be restored.
    pub(in crate::engine) fn revise_disk(
        &mut self,
        counted_on: Terms,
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
                        self.update(&mut self.board.clone().write());
                    }
                    run.seal()?;
                    self.journal.ledger.count_unmatched(left_out);
                    self.join.spill.replace(position, run);
                }
            }
            Ok(())
        };
        if let Err(error) = revise_runs() {
            self.give_up(error);
        }
    }

    /// Moves every prediction from its standing on the terms `before` to that on the join's, with each row edited.
    pub(in crate::engine) fn recount(
        &mut self,
        before: Terms,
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
        counted_on: &Terms,
        run: &mut Run,
        revision: &mut impl Revision,
        journal: &mut Journal,
    ) -> Result<[i64; 2], DiskError> {
        let mut rows = self.spill.unshadowed_rows(position, number)?;
        rows.retain(|WideRow { row, .. }| row.kept_from >= self.expired_before && !self.tables[number].holds(row));
        let (mut table, mut pending) = (Table::new(&[]), [0; 2]);
        rows.iter().for_each(|&row| _ = table.push_wide(row));
        self.case.for_each(&mut table, rows.len(), |case, table| {
            let of_id = enter(case, table, counted_on, journal);
            pending = [0, 1].map(|stream| pending[stream] + of_id[stream]);
        });
        revision(self, &mut table, journal);
        let end = table.rows.len();
        let leaving = self.gather(&mut table, end, journal);
        leaving.leave(journal);
        run.append_ids(number, &leaving.rows, leaving.pending).map(|()| pending)
    }

    /// Also sets the table's alarms.
    pub fn recount(&mut self, table: &mut Table, before: &Terms, edit: impl Fn(Row) -> Row, journal: &mut Journal) {
        let (terms, end) = (&self.terms, table.rows.len());
        self.case.for_each(table, end, |case, table| {
            let is_edited = case.positions.iter().any(|&position| edit(table.rows[position]) != table.rows[position]);
            if !is_edited && before == terms {
                for &position in &case.positions {
                    table.alarms.set(position, case.standing(&table.rows[position], terms).due);
                }
                return;
            }
            let was_lone = case.has_lone_outcome(table, &before.pairing);
            case.change((table, None), [before, terms], journal, |case, table, _| {
                for &position in case.positions.iter().filter(|_| is_edited) {
                    table.rows[position] = edit(table.rows[position]);
                }
            });
            let pending = &mut journal.ledger.of(Stream::Outcomes).pending;
            *pending = *pending + u64::from(case.has_lone_outcome(table, &terms.pairing)) - u64::from(was_lone);
        });
    }

    /// Journals each prediction of a table as if it were new.
    pub fn journal_again(&mut self, table: &mut Table, journal: &mut Journal) {
        let (terms, end) = (&self.terms, table.rows.len());
        self.case.for_each(table, end, |case, table| {
            for &position in &case.positions {
                case.record(
                    table,
                    position,
                    [&Standing::UNREAD, &case.standing(&table.rows[position], terms)],
                    journal,
                );
            }
        });
    }
}
