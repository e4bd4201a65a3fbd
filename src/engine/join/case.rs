//! All that is known of one id, and how a new event changes it.

use super::row::{NO_CLASS, Outcome, Row, SHARED};
use super::standing::{Pairing, Standing};
use super::table::Table;
use crate::engine::journal::Journal;
use crate::engine::{Seconds, Stream};

/// Bounds the work per event. Only the first and last outcome in reach of a prediction count.
const MAX_OUTCOMES: usize = 32;

/// Reused from id to id, so that joining allocates nothing.
#[derive(Default)]
pub struct Case {
    pub positions: Vec<usize>,
    /// From the earliest to the latest.
    pub outcomes: Vec<Outcome>,
    previous_outcomes: Vec<Outcome>,
}

impl Case {
    #[inline(always)]
    pub fn load(&mut self, table: &Table, id: &Row) {
        self.positions.clear();
        table.visit(id, |position, _| self.positions.push(position));
        self.load_outcomes(table);
    }

    /// Loads the id that has a row at `position`.
    pub fn load_at(&mut self, table: &Table, position: usize) {
        if table.rows[position].flags & SHARED != 0 {
            return self.load(table, &table.rows[position]);
        }
        self.positions.clear();
        self.positions.push(position);
        self.load_outcomes(table);
    }

    #[inline(always)]
    fn load_outcomes(&mut self, table: &Table) {
        self.outcomes.clear();
        for &position in &self.positions {
            if let Some(outcome) = table.rows[position].outcome() {
                self.outcomes.push(outcome);
            }
        }
        if self.outcomes.len() > 1 {
            self.outcomes.sort_unstable_by_key(|outcome| outcome.at);
        }
    }

    pub fn predictions<'a>(&self, table: &'a Table) -> impl Iterator<Item = &'a Row> {
        self.positions.iter().map(|&position| &table.rows[position]).filter(|row| row.has_prediction())
    }

    fn is_reached(&self, table: &Table, outcome: Outcome, pairing: &Pairing) -> bool {
        self.predictions(table).any(|prediction| pairing.reaches(prediction, outcome))
    }

    #[inline(always)]
    pub fn has_lone_outcome(&self, table: &Table, pairing: &Pairing) -> bool {
        self.outcomes.iter().any(|&outcome| !self.is_reached(table, outcome, pairing))
    }

    /// Takes in both halves of an event for the loaded id. False if it brought nothing new.
    #[inline(always)]
    pub fn add(
        &mut self,
        table: &mut Table,
        event: &Row,
        pairing: &Pairing,
        clock: Seconds,
        journal: &mut Journal,
    ) -> bool {
        let was_lone = self.has_lone_outcome(table, pairing);
        let mut news = false;
        let repeated = self.predictions(table).find(|known| event.has_prediction() && known.version == event.version);
        if let Some(known) = repeated {
            if known.predicted_at == event.predicted_at
                && (known.predicted, known.score) != (event.predicted, event.score)
            {
                journal.conflicts.push((event.version, event.predicted_at));
            }
        } else if event.has_prediction() {
            let position = self.place(table, event, |row| !row.has_prediction());
            table.rows[position].set_prediction(event);
            journal.holders.count_prediction(event, 1);
            self.keep_from(table, event.kept_from);
            let standing = pairing.standing(event, &self.outcomes, clock);
            settle(table, position, &Standing::UNREAD, &standing, pairing, clock, journal);
            news = true;
        }
        if let Some(outcome) = event.outcome() {
            news |= self.add_outcome(table, event, outcome, pairing, clock, journal);
        }
        let pending = &mut journal.ledger.of(Stream::Outcomes).pending;
        *pending = *pending + u64::from(self.has_lone_outcome(table, pairing)) - u64::from(was_lone);
        news
    }

    #[inline(always)]
    fn add_outcome(
        &mut self,
        table: &mut Table,
        event: &Row,
        outcome: Outcome,
        pairing: &Pairing,
        clock: Seconds,
        journal: &mut Journal,
    ) -> bool {
        if self.outcomes.contains(&outcome) {
            return false;
        }
        // A repeat at another time says nothing new, but it can still move a pair or outrank a correction.
        let repeat = !self.outcomes.is_empty() && self.outcomes.iter().all(|known| known.class == outcome.class);
        let same_second = self.outcomes.iter().find(|known| known.at == outcome.at).copied();
        let replaced = same_second.or_else(|| self.spare_outcome(table, pairing));
        let position = self.place(table, event, |row| match replaced {
            Some(replaced) => row.outcome() == Some(replaced),
            None => row.actual == NO_CLASS,
        });
        journal.holders.count_outcome(&table.rows[position], -1);
        journal.holders.count_outcome(event, 1);
        table.rows[position].set_outcome(outcome);
        std::mem::swap(&mut self.outcomes, &mut self.previous_outcomes);
        self.load_outcomes(table);

        if self.predictions(table).next().is_none() {
            self.keep_from(table, event.kept_from);
        } else if !self.is_reached(table, outcome, pairing) {
            journal.ledger.after_horizon += 1;
        }
        for &position in &self.positions {
            if table.rows[position].has_prediction() {
                let before = pairing.standing(&table.rows[position], &self.previous_outcomes, clock);
                let after = pairing.standing(&table.rows[position], &self.outcomes, clock);
                settle(table, position, &before, &after, pairing, clock, journal);
            }
        }
        !repeat
    }

    /// When the id has too many outcomes: one that decides nothing for the predictions known.
    fn spare_outcome(&self, table: &Table, pairing: &Pairing) -> Option<Outcome> {
        if self.outcomes.len() < MAX_OUTCOMES {
            return None;
        }
        let decides = |three: &[Outcome]| {
            self.predictions(table).any(|prediction| {
                let [before, this, after] = [0, 1, 2].map(|index| pairing.reaches(prediction, three[index]));
                this && !(before && after)
            })
        };
        self.outcomes.windows(3).find(|three| !decides(three)).map(|three| three[1])
    }

    /// A row of the id that `fits`, or else a new one.
    #[inline(always)]
    fn place(&mut self, table: &mut Table, event: &Row, fits: impl Fn(&Row) -> bool) -> usize {
        if let Some(&position) = self.positions.iter().find(|&&position| fits(&table.rows[position])) {
            return position;
        }
        let mut row = event.blank();
        if let Some(&first) = self.positions.first() {
            table.rows[first].flags |= SHARED;
            (row.flags, row.kept_from) = (SHARED, table.rows[first].kept_from);
        }
        let position = table.push(row);
        self.positions.push(position);
        position
    }

    fn keep_from(&self, table: &mut Table, time: Seconds) {
        for &position in &self.positions {
            table.rows[position].kept_from = table.rows[position].kept_from.max(time);
        }
    }
}

#[inline(always)]
fn settle(
    table: &mut Table,
    position: usize,
    before: &Standing,
    after: &Standing,
    pairing: &Pairing,
    clock: Seconds,
    journal: &mut Journal,
) {
    record(&table.rows[position], before, after, pairing, clock, journal);
    table.alarms.set(position, after.due);
}

/// Journals what an event did to a prediction.
#[inline(always)]
pub fn record(
    prediction: &Row,
    before: &Standing,
    after: &Standing,
    pairing: &Pairing,
    clock: Seconds,
    journal: &mut Journal,
) {
    before.change_to(after, prediction, journal);
    if let (None, Some(answer)) = (before.answer, after.answer) {
        let delay = answer.at.saturating_sub(prediction.predicted_at);
        journal.delays.push(delay);
        if let Some(wait) = pairing.wait.filter(|&wait| delay > wait) {
            journal.ledger.after_wait += 1;
            let ended = prediction.predicted_at + wait;
            journal.missed_waits.extend(Some(ended).filter(|_| ended > clock && pairing.default_outcome.is_some()));
        }
    }
}
