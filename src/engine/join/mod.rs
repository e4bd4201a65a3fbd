//! Matches predictions with outcomes, and journals the pairs that result.

mod alarms;
mod case;
mod extras;
mod forget;
mod index;
mod memory;
mod outcomes;
mod repeats;
mod revise;
mod rivals;
mod row;
mod rows;
mod series;
mod spilling;
mod standing;
mod table;

use alarms::NEVER;
use case::{Added, Case};
pub use extras::{EXTRA_COLUMNS, ExtraColumns, Extras, OutcomeExtras, Ranking, WideRow};
use index::MAX_ROWS;
use memory::Memory;
pub use memory::ROW_BYTES;
use repeats::Repeats;
use row::DEFERRED;
pub use row::{CLASS_BITS, NO_CLASS, NO_DEFAULT, NO_SOURCE, Outcome, RETRACTION, Row, UNOBSERVABLE, UNTIMED};
pub use rows::read_stored;
use standing::Standing;
pub use standing::{Pairing, Terms};
pub use table::Table;

use super::journal::Journal;
use super::spill::{Probe, Spill};
use super::trouble::Trouble;
use super::{Address, Id, Reason, Rules, Seconds, Stream};

/// Many small tables, so that growing, compacting or spilling one never takes long.
pub const TABLES: usize = 256;

/// Events are joined this many at a time, so that their waits for memory overlap.
const BATCH: usize = 96;

pub struct Join {
    pub tables: Vec<Table>,
    pub spill: Spill,
    pub trouble: Option<Trouble>,
    pub terms: Terms,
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
    case: Case,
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
    pub fn new(terms: Terms, rules: &Rules) -> Self {
        Self {
            tables: (0..TABLES).map(|_| Table::new(&[])).collect(),
            spill: Spill::default(),
            trouble: None,
            terms,
            lost_until: None,
            expired_until: None,
            expired_before: 0,
            nameless: 0,
            memory: Memory { rows: 0, row_bytes: rules.row_bytes(), ahead_bytes: 0, allowance_bytes: usize::MAX },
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
            case: Case::default(),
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
        let mut standing = self.terms.standing(&event, event.outcome().filter(|outcome| !outcome.is_void()).as_slice());
        standing.outcome = standing.answer.map_or(OutcomeExtras::NONE, |_| extras.outcome);
        let predictions = journal.ledger.of(Stream::Predictions);
        predictions.accepted += 1;
        predictions.unmatched += u64::from(std::mem::take(&mut standing.pending));
        journal.address = address;
        Standing::UNREAD.change_to(&standing, &event, &extras, journal);
        journal.address = None;
        case::record_delay(&event, [&Standing::UNREAD, &standing], &self.terms, journal);
    }

    /// Joins the events offered so far. If their ids cannot be read from disk, they wait.
    pub fn flush(&mut self, journal: &mut Journal) {
        if self.batch.is_empty() || self.trouble.as_ref().is_some_and(Trouble::blocks_events) {
            return;
        }
        self.prefetch();
        if !self.spill.ids.is_empty()
            && let Err(error) = self.recall(journal)
        {
            self.trouble = Some(Trouble::passing(error));
            return;
        }
        for Offered { table, event, address } in &self.batch {
            let table = &mut self.tables[*table];
            let stream = if event.row.has_prediction() { Stream::Predictions } else { Stream::Outcomes };
            let rows = table.rows.len();
            journal.address = *address;
            self.case.load(table, &event.row);
            let added = if rows > MAX_ROWS {
                Added::NoRoom
            } else {
                self.case.add(table, event, &self.terms, &self.repeats, journal)
            };
            let ledger = journal.ledger.of(stream);
            match added {
                Added::News => ledger.accepted += 1,
                Added::Duplicate => ledger.duplicate += 1,
                Added::Ignored => ledger.filtered += 1,
                Added::NoRoom => ledger.rejected[Reason::Limit as usize] += 1,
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
        self.tables.iter().map(|table| table.alarms.due_by(clock)).sum()
    }

    /// Counts what has fallen due.
    pub fn advance(&mut self, clock: Seconds, journal: &mut Journal) {
        let previous = self.terms;
        self.terms.clock = clock;
        let (case, terms) = (&mut self.case, &self.terms);
        for table in &mut self.tables {
            table.wake(clock, |table, position| {
                let row = &table.rows[position];
                if !row.has_prediction() {
                    return NEVER;
                }
                // Most rows beside one that is due still wait, which shows without their outcomes.
                let after_wait = row.predicted_at.saturating_add(terms.pairing.wait.unwrap_or(0));
                if after_wait > clock {
                    return after_wait;
                }
                case.load_at(table, position);
                let after = case.standing(row, terms);
                case.record(table, position, [&case.standing(row, &previous), &after], journal);
                after.due
            });
        }
    }
}
