//! Matches predictions with outcomes, and journals the pairs that result.

mod alarms;
mod case;
mod forget;
mod index;
mod row;
mod rows;
mod standing;
mod table;

use std::ops::RangeInclusive;

use alarms::NEVER;
use case::Case;
pub use forget::Memory;
use index::MAX_ROWS;
use row::NO_DEFAULT;
pub use row::Row;
pub use standing::Pairing;
use standing::Standing;
use table::Table;

use super::journal::Journal;
use super::{Id, Reason, Seconds, Stream};

/// Many small tables, so that growing or compacting one never takes long.
pub const TABLES: usize = 256;

/// Events are joined this many at a time, so that their waits for memory overlap.
const BATCH: usize = 96;

pub struct Join {
    pub tables: Vec<Table>,
    pub pairing: Pairing,
    pub clock: Seconds,
    /// Outcomes up to this time may have been lost.
    pub lost_until: Option<Seconds>,
    /// Predictions up to this time may have been forgotten.
    pub expired_until: Option<Seconds>,
    /// How many predictions without an id were given one, to wait for the clock under.
    pub nameless: u64,
    pub memory: Memory,
    keep: Seconds,
    /// Events with the numbers of their tables.
    batch: Vec<(u8, Row)>,
    /// The rows that they may need, by table and position.
    candidates: Vec<(u8, usize)>,
    case: Case,
}

fn locate(id: Id, row: Row) -> (u8, Row) {
    ((id.0 >> 80) as u8, Row { id_low: id.0 as u64, id_high: (id.0 >> 64) as u16, ..row })
}

impl Join {
    pub fn new(pairing: Pairing, keep: Seconds, clock: Seconds) -> Self {
        Self {
            tables: (0..TABLES).map(|_| Table::new(&[])).collect(),
            pairing,
            clock,
            lost_until: None,
            expired_until: None,
            nameless: 0,
            memory: Memory::new(),
            keep,
            batch: Vec::new(),
            candidates: Vec::new(),
            case: Case::default(),
        }
    }

    #[inline(always)]
    pub fn offer(&mut self, id: Option<Id>, mut event: Row, journal: &mut Journal) {
        if event.has_prediction() && self.lost_until.is_some_and(|until| event.predicted_at <= until) {
            event.flags |= NO_DEFAULT;
        }
        // Not `or_else`, whose closure would put the row on the stack.
        let id = if id.is_some() { id } else { self.count_nameless(&mut event, journal) };
        if let Some(id) = id {
            self.batch.push(locate(id, event));
            if self.batch.len() == BATCH {
                self.flush(journal);
            }
        }
    }

    /// Counts a prediction without an id at once, or gives it an id if it has a wait to sit out.
    #[inline(always)]
    fn count_nameless(&mut self, event: &mut Row, journal: &mut Journal) -> Option<Id> {
        let mut standing = self.pairing.standing(event, event.outcome().as_slice(), self.clock);
        if standing.due != NEVER {
            self.nameless += 1;
            event.kept_from =
                event.predicted_at.saturating_add(self.pairing.wait.unwrap_or(0)).saturating_sub(self.keep);
            return Some(Id(u128::MAX).with(&self.nameless.to_le_bytes()));
        }
        let predictions = journal.ledger.of(Stream::Predictions);
        if event.predicted_at > self.clock && self.memory.is_full() {
            predictions.rejected[Reason::Limit as usize] += 1;
            return None;
        }
        predictions.accepted += 1;
        predictions.unmatched += u64::from(std::mem::take(&mut standing.pending));
        case::record(event, &Standing::UNREAD, &standing, &self.pairing, self.clock, journal);
        None
    }

    /// Joins the events offered so far.
    pub fn flush(&mut self, journal: &mut Journal) {
        if self.batch.is_empty() {
            return;
        }
        self.prefetch();
        let sample = self.memory.sample();
        for (table, event) in &self.batch {
            let table = &mut self.tables[usize::from(*table)];
            let stream = if event.has_prediction() { Stream::Predictions } else { Stream::Outcomes };
            let rows = table.rows.len();
            self.case.load(table, event);
            if (self.case.positions.is_empty() && !sample.holds(event)) || rows + 2 > MAX_ROWS {
                journal.ledger.of(stream).rejected[Reason::Limit as usize] += 1;
            } else if self.case.add(table, event, &self.pairing, self.clock, journal) {
                journal.ledger.of(stream).accepted += 1;
            } else {
                journal.ledger.of(stream).duplicate += 1;
            }
            self.memory.rows += table.rows.len() - rows;
        }
        self.batch.clear();
        self.make_room(journal);
    }

    /// Each loop is kept short, so that the processor has many of its loads under way at once.
    fn prefetch(&mut self) {
        for (table, event) in &self.batch {
            self.tables[usize::from(*table)].index.prefetch(event.id_low);
        }
        for (table, event) in &self.batch {
            self.tables[usize::from(*table)]
                .index
                .visit_candidates(event.id_low, |position| self.candidates.push((*table, position)));
        }
        for (table, position) in self.candidates.drain(..) {
            self.tables[usize::from(table)].rows.prefetch(position);
        }
    }

    pub fn holds_prediction(&self, id: Id) -> bool {
        let (table, id) = locate(id, Row::EMPTY);
        let table = &self.tables[usize::from(table)];
        let mut held = false;
        table.visit(&id, |_, row| held |= row.has_prediction());
        held
    }

    pub fn due_by(&self, clock: Seconds) -> usize {
        self.tables.iter().map(|table| table.alarms.due_by(clock)).sum()
    }

    /// Counts what has fallen due.
    pub fn advance(&mut self, clock: Seconds, journal: &mut Journal) {
        let previous = std::mem::replace(&mut self.clock, clock);
        let (case, pairing) = (&mut self.case, &self.pairing);
        for table in &mut self.tables {
            table.wake(clock, |table, position| {
                let row = &table.rows[position];
                if !row.has_prediction() {
                    return NEVER;
                }
                // Most rows beside one that is due still wait, which shows without their outcomes.
                let after_wait = row.predicted_at.saturating_add(pairing.wait.unwrap_or(0));
                if after_wait > clock {
                    return after_wait;
                }
                case.load_at(table, position);
                let after = pairing.standing(row, &case.outcomes, clock);
                pairing.standing(row, &case.outcomes, previous).change_to(&after, row, journal);
                after.due
            });
        }
    }

    /// Keeps the predictions made at these times from getting the default outcome, and earlier ones
    /// that are yet to be read.
    pub fn withhold_defaults(&mut self, times: RangeInclusive<Seconds>, journal: &mut Journal) {
        self.lost_until = self.lost_until.max(Some(*times.end()));
        self.recount(self.clock, journal, |row| if times.contains(&row.predicted_at) { NO_DEFAULT } else { 0 });
    }

    /// Sets the clock back, and takes back the pairs whose wait is then not over.
    pub fn rewind(&mut self, clock: Seconds, journal: &mut Journal) {
        self.recount(clock, journal, |_| 0);
    }

    /// Moves every prediction to its standing at `clock`, with these further flags.
    fn recount(&mut self, clock: Seconds, journal: &mut Journal, flags: impl Fn(&Row) -> u8) {
        let previous = std::mem::replace(&mut self.clock, clock);
        for table in &mut self.tables {
            for position in 0..table.rows.len() {
                let row = table.rows[position];
                let changed = Row { flags: row.flags | flags(&row), ..row };
                if row.has_prediction() && (changed.flags, clock) != (row.flags, previous) {
                    self.case.load_at(table, position);
                    let after = self.pairing.standing(&changed, &self.case.outcomes, clock);
                    self.pairing.standing(&row, &self.case.outcomes, previous).change_to(&after, &row, journal);
                    table.rows[position] = changed;
                    table.alarms.set(position, after.due);
                }
            }
        }
    }

    /// Takes over a stored table, whose pairs were counted under `counted_by`.
    pub fn adopt(&mut self, number: usize, rows: &[Row], counted_by: &Pairing, journal: &mut Journal) {
        let mut table = Table::new(rows);
        for position in 0..table.rows.len() {
            self.case.load_at(&table, position);
            let row = &table.rows[position];
            journal.holders.count(row, 1);
            let mut due = NEVER;
            if row.has_prediction() {
                let standing = self.pairing.standing(row, &self.case.outcomes, self.clock);
                if *counted_by != self.pairing {
                    counted_by.standing(row, &self.case.outcomes, self.clock).change_to(&standing, row, journal);
                }
                due = standing.due;
            }
            if *counted_by != self.pairing && self.case.positions[0] == position {
                let [was, is] =
                    [counted_by, &self.pairing].map(|pairing| u64::from(self.case.has_lone_outcome(&table, pairing)));
                let pending = &mut journal.ledger.of(Stream::Outcomes).pending;
                *pending = *pending + is - was;
            }
            table.alarms.set(position, due);
        }
        self.memory.rows += table.rows.len();
        self.tables[number] = table;
    }
}
