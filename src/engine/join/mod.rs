//! Matches predictions with outcomes, and journals the pairs that result.

mod timers;
mod key_state;
mod columns;
mod forget;
mod index;
mod memory;
mod outcomes;
mod repeats;
mod revise;
mod rivals;
mod rows;
mod rescoring;
mod spilling;
mod contribution;
mod table;

pub use columns::ExtraColumns;
use contribution::Contribution;
pub use contribution::{JoinContext, JoinRules};
use index::MAX_ROWS;
use key_state::{Added, KeyState};
use memory::Memory;
pub use memory::ROW_BYTES;
use repeats::Repeats;
pub use rows::read_stored;
pub use table::Table;
use timers::NEVER;

use super::disk_fault::DiskFault;
use super::journal::Journal;
use super::row::{DEFERRED, NO_DEFAULT, OutcomeExtras, Row, TABLES, WideRow};
use super::spill::{Probe, Spill};
use super::{Address, Id, Reason, Rules, Seconds, Stream};

/// Events are joined this many at a time, so that their waits for memory overlap.
const BATCH: usize = 96;

pub struct Join {
    pub tables: Vec<Table>,
    pub spill: Spill,
    pub disk_fault: Option<DiskFault>,
    pub context: JoinContext,
    /// Outcomes up to this time may have been lost.
    pub lost_until: Option<Seconds>,
    /// Predictions up to this time may have been forgotten.
    pub expired_until: Option<Seconds>,
    /// Ids on disk that are kept from before this time count as forgotten.
    pub expired_before: Seconds,
    /// How many predictions had no id. The count stands in for one when they are thinned.
    pub nameless: u64,
    pub memory: Memory,
    repeats: Repeats,
    keep: Seconds,
    reach: Seconds,
    next_to_expire: usize,
    next_to_spill: usize,
    batch: Vec<Offered>,
    /// The rows that they may need, by table and position.
    candidates: Vec<(usize, usize)>,
    /// Those of them whose ids are not in memory, by position in the batch.
    absent: Vec<(usize, Probe)>,
    state: KeyState,
}

/// An event that waits in the batch.
struct Offered {
    table: usize,
    event: WideRow,
    address: Option<Address>,
}

fn locate(id: Id, row: Row) -> (usize, Row) {
    (usize::from((id.0 >> 80) as u8), Row { id_low: id.0 as u64, id_high: (id.0 >> 64) as u16, ..row })
}

impl Join {
    pub fn new(context: JoinContext, rules: &Rules) -> Self {
        Self {
            tables: (0..TABLES).map(|_| Table::new(&[])).collect(),
            spill: Spill::default(),
            disk_fault: None,
            context,
            lost_until: None,
            expired_until: None,
            expired_before: 0,
            nameless: 0,
            memory: Memory { rows: 0, row_bytes: rules.row_bytes(), future_bytes: 0, allowance_bytes: usize::MAX },
            repeats: Repeats {
                rescore_after: rules.rescore_after,
                useless_before: 0,
                keep_step: rules.keep() / 32 + 1,
            },
            keep: rules.keep(),
            reach: rules.reach(),
            next_to_expire: 0,
            next_to_spill: 0,
            batch: Vec::new(),
            candidates: Vec::new(),
            absent: Vec::new(),
            state: KeyState::default(),
        }
    }

    #[inline(always)]
    pub fn offer(&mut self, id: Option<Id>, mut event: WideRow, address: Option<Address>, journal: &mut Journal) {
        if event.row.has_prediction() && self.lost_until.is_some_and(|until| event.row.predicted_at <= until) {
            event.row.flags |= NO_DEFAULT;
        }
        let Some(id) = id else { return self.count_nameless(event, address, journal) };
        let (table, row) = locate(id, event.row);
        self.batch.push(Offered { table, event: WideRow { row, ..event }, address });
        if self.batch.len() == BATCH {
            self.flush(journal);
        }
    }

    /// Nothing can change a prediction without an id, so it needs no row.
    #[inline(always)]
    fn count_nameless(&mut self, event: WideRow, address: Option<Address>, journal: &mut Journal) {
        let WideRow { row: mut event, extras } = event;
        self.nameless += 1;
        event.id_high = xxhash_rust::xxh3::xxh3_64(&self.nameless.to_le_bytes()) as u16;
        event.flags |= DEFERRED;
        let mut contribution =
            self.context.contribution(&event, event.outcome().filter(|outcome| !outcome.is_void()).as_slice());
        contribution.outcome = contribution.answer.map_or(OutcomeExtras::NONE, |_| extras.outcome);
        let predictions = journal.event_counts.of(Stream::Predictions);
        predictions.accepted += 1;
        predictions.unmatched += u64::from(std::mem::take(&mut contribution.pending));
        journal.address = address;
        Contribution::UNREAD.change_to(&contribution, &event, &extras, journal);
        journal.address = None;
        key_state::record_delay(&event, [&Contribution::UNREAD, &contribution], &self.context, journal);
    }

    /// Joins the events offered so far. If their ids cannot be read from disk, they wait.
    pub fn flush(&mut self, journal: &mut Journal) {
        if self.batch.is_empty() || self.disk_fault.as_ref().is_some_and(DiskFault::blocks_events) {
            return;
        }
        self.prefetch();
        if !self.spill.ids.is_empty()
            && let Err(error) = self.recall(journal)
        {
            self.disk_fault = Some(DiskFault::passing(error));
            return;
        }
        for Offered { table, event, address } in &self.batch {
            let table = &mut self.tables[*table];
            let stream = if event.row.has_prediction() { Stream::Predictions } else { Stream::Outcomes };
            let rows = table.rows.len();
            journal.address = *address;
            self.state.load(table, &event.row);
            let added = if rows > MAX_ROWS {
                Added::NoRoom
            } else {
                self.state.add(table, event, &self.context, &self.repeats, journal)
            };
            let event_counts = journal.event_counts.of(stream);
            match added {
                Added::Accepted => event_counts.accepted += 1,
                Added::Duplicate => event_counts.duplicate += 1,
                Added::Ignored => event_counts.filtered += 1,
                Added::NoRoom => event_counts.rejected[Reason::Limit as usize] += 1,
            }
            self.memory.rows += table.rows.len() - rows;
        }
        journal.address = None;
        self.batch.clear();
        self.make_room(journal);
    }

    /// Each loop is kept short, so that the processor has many of its loads under way at once.
    fn prefetch(&mut self) {
        for Offered { table, event, .. } in &self.batch {
            self.tables[*table].index.prefetch(event.row.id_low);
        }
        for Offered { table, event, .. } in &self.batch {
            let note = |position| self.candidates.push((*table, position));
            self.tables[*table].index.visit_candidates(event.row.id_low, note);
        }
        for (table, position) in self.candidates.drain(..) {
            self.tables[table].prefetch(position);
        }
    }

    /// Lends a table out, for work that needs the rest of the join too.
    pub fn with_table<T>(&mut self, number: usize, work: impl FnOnce(&mut Self, &mut Table) -> T) -> T {
        let mut table = std::mem::replace(&mut self.tables[number], Table::new(&[]));
        self.memory.rows -= table.rows.len();
        let result = work(self, &mut table);
        self.memory.rows += table.rows.len();
        self.tables[number] = table;
        result
    }

    pub fn due_by(&self, clock: Seconds) -> usize {
        self.tables.iter().map(|table| table.timers.due_by(clock)).sum()
    }

    /// Counts what has fallen due.
    pub fn advance(&mut self, clock: Seconds, journal: &mut Journal) {
        let previous = self.context;
        self.context.clock = clock;
        let (state, context) = (&mut self.state, &self.context);
        for table in &mut self.tables {
            table.fire_timers(clock, |table, position| {
                let row = &table.rows[position];
                if !row.has_prediction() {
                    return NEVER;
                }
                // Most rows beside one that is due still wait, which shows without their outcomes.
                let after_wait = row.predicted_at.saturating_add(context.join_rules.wait.unwrap_or(0));
                if after_wait > clock {
                    return after_wait;
                }
                state.load_at(table, position);
                let after = state.contribution(row, context);
                state.record(table, position, [&state.contribution(row, &previous), &after], journal);
                after.due
            });
        }
    }
}
