//! All that is known of one id, and how a new event changes it.

use super::repeats::Repeats;
use super::row::{NO_CLASS, Outcome, RESCORED, Row, SHARED};
use super::series::Series;
use super::standing::{Pairing, Standing, Terms};
use super::table::Table;
use crate::engine::journal::Journal;
use crate::engine::{Seconds, Stream};

/// Bounds the work per event. An id that was scored again has two more for each prediction. Past that,
/// an outcome that decides nothing makes room for the next.
const MAX_OUTCOMES: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub enum Added {
    News,
    Duplicate,
    /// The id holds all the predictions that it may, and they still wait.
    NoRoom,
}

/// Reused from id to id, so that joining allocates nothing.
#[derive(Default)]
pub struct Case {
    pub positions: Vec<usize>,
    /// From the earliest to the latest.
    pub outcomes: Vec<Outcome>,
    /// Loaded only for an id that was scored again.
    pub series: Series,
    /// With their positions, while a change is made.
    standings_before: Vec<(usize, Standing)>,
}

impl Case {
    #[inline(always)]
    pub fn load(&mut self, table: &Table, id: &Row) {
        self.positions.clear();
        table.visit(id, |position, _| self.positions.push(position));
        self.reload(table);
    }

    /// Loads the id that has a row at `position`.
    #[inline]
    pub fn load_at(&mut self, table: &Table, position: usize) {
        if table.rows[position].flags & SHARED != 0 {
            return self.load(table, &table.rows[position]);
        }
        self.positions.clear();
        self.positions.push(position);
        self.reload(table);
    }

    /// For when the rows at `positions` have changed.
    #[inline(always)]
    pub fn reload(&mut self, table: &Table) {
        self.outcomes.clear();
        let mut flags = 0;
        for &position in &self.positions {
            let row = &table.rows[position];
            self.outcomes.extend(row.outcome());
            flags |= row.flags;
        }
        if self.outcomes.len() > 1 {
            self.outcomes.sort_by_key(|outcome| outcome.at);
        }
        self.series.times.clear();
        if flags & RESCORED != 0 {
            self.series.load(table, &self.positions, &self.outcomes);
        }
    }

    #[inline(always)]
    fn is_rescored(&self) -> bool {
        !self.series.times.is_empty()
    }

    /// Loads in turn each id that has a row before `end`.
    #[inline]
    pub fn for_each(&mut self, table: &mut Table, end: usize, mut visit: impl FnMut(&mut Self, &mut Table)) {
        let mut seen = vec![false; table.rows.len()];
        for position in 0..end {
            if !seen[position] {
                self.load_at(table, position);
                self.positions.iter().for_each(|&position| seen[position] = true);
                visit(self, table);
            }
        }
    }

    pub fn predictions<'a>(&self, table: &'a Table) -> impl Iterator<Item = &'a Row> {
        self.positions.iter().map(|&position| &table.rows[position]).filter(|row| row.has_prediction())
    }

    /// Of one of the loaded id's rows.
    #[inline(always)]
    pub fn standing(&self, row: &Row, terms: &Terms) -> Standing {
        let taken = match row.flags & RESCORED {
            0 => row.has_prediction().then_some(&self.outcomes[..]),
            _ => self.series.taken(row, &self.outcomes, terms.pairing.horizon),
        };
        match taken {
            Some(outcomes) => terms.standing(row, outcomes),
            None => Standing::UNREAD,
        }
    }

    fn is_reached(&self, table: &Table, outcome: Outcome, pairing: &Pairing) -> bool {
        self.predictions(table).any(|prediction| pairing.reaches(prediction, outcome))
    }

    #[inline(always)]
    pub fn has_lone_outcome(&self, table: &Table, pairing: &Pairing) -> bool {
        if self.is_rescored() {
            return self.series.misses_an_outcome(&self.outcomes, pairing.horizon);
        }
        self.outcomes.iter().any(|&outcome| !self.is_reached(table, outcome, pairing))
    }

    /// By stream, how much the id adds to the events that wait for a partner.
    #[inline]
    pub fn pending(&self, table: &Table, terms: &Terms) -> [i64; 2] {
        let predictions = self.predictions(table).filter(|row| self.standing(row, terms).pending).count();
        [predictions as i64, self.has_lone_outcome(table, &terms.pairing).into()]
    }

    /// Takes in both halves of an event for the loaded id.
    #[inline(always)]
    pub fn add(
        &mut self,
        table: &mut Table,
        event: &Row,
        terms: &Terms,
        repeats: &Repeats,
        journal: &mut Journal,
    ) -> Added {
        let was_lone = self.has_lone_outcome(table, &terms.pairing);
        let mut added = Added::Duplicate;
        if event.has_prediction() && self.predictions(table).any(|known| known.version == event.version) {
            added = self.add_repeat(table, event, terms, repeats, journal);
        } else if event.has_prediction() {
            let position = self.put_prediction(table, event, journal);
            settle(table, position, &Standing::UNREAD, &terms.standing(event, &self.outcomes), terms, journal);
            added = Added::News;
        }
        if event.outcome().is_some_and(|outcome| self.add_outcome(table, event, outcome, terms, journal)) {
            added = Added::News;
        }
        let pending = &mut journal.ledger.of(Stream::Outcomes).pending;
        *pending = *pending + u64::from(self.has_lone_outcome(table, &terms.pairing)) - u64::from(was_lone);
        added
    }

    #[inline(always)]
    pub fn put_prediction(&mut self, table: &mut Table, event: &Row, journal: &mut Journal) -> usize {
        let position = self.place(table, event, |row| !row.has_prediction());
        table.rows[position].set_prediction(event);
        journal.holders.count_prediction(event, 1);
        self.keep_from(table, event.kept_from);
        position
    }

    /// Journals what `edit`, for an event at this time, does to the predictions known. True if one of
    /// them got its first outcome.
    #[inline(always)]
    pub fn change(
        &mut self,
        (table, at): (&mut Table, Seconds),
        terms: &Terms,
        journal: &mut Journal,
        edit: impl FnOnce(&mut Self, &mut Table, &mut Journal),
    ) -> bool {
        let mut standings = std::mem::take(&mut self.standings_before);
        let is_narrowed = self.is_rescored() && !self.series.has_echoes;
        for &position in &self.positions {
            let row = &table.rows[position];
            if row.has_prediction() && !(is_narrowed && row.flags & RESCORED != 0) {
                standings.push((position, self.standing(row, terms)));
            }
        }
        if is_narrowed {
            let affected = self.series.affected_at(at, &self.outcomes);
            standings.extend(affected.map(|position| (position, self.standing(&table.rows[position], terms))));
        }
        edit(self, table, journal);
        self.reload(table);
        let mut has_answered = false;
        for (position, before) in &standings {
            let after = self.standing(&table.rows[*position], terms);
            has_answered |= before.answer.is_none() && after.answer.is_some();
            settle(table, *position, before, &after, terms, journal);
        }
        standings.clear();
        self.standings_before = standings;
        has_answered
    }

    /// False if it brought nothing new.
    #[inline(always)]
    fn add_outcome(
        &mut self,
        table: &mut Table,
        event: &Row,
        outcome: Outcome,
        terms: &Terms,
        journal: &mut Journal,
    ) -> bool {
        if self.outcomes.contains(&outcome) {
            return false;
        }
        // A repeat at another time says nothing new, but it can still move a pair or outrank a correction.
        let repeat = !self.outcomes.is_empty() && self.outcomes.iter().all(|known| known.class == outcome.class);
        let mut replaced = self.outcomes.iter().find(|known| known.at == outcome.at).copied();
        if replaced.is_none() && self.outcomes.len() >= MAX_OUTCOMES + 2 * self.series.times.len() {
            replaced = self.spare_outcome(table, terms);
        }
        let has_answered = self.change(
            (table, outcome.at),
            terms,
            journal,
            #[inline(always)]
            |case, table, journal| {
                let position = case.place(table, event, |row| match replaced {
                    Some(replaced) => row.outcome() == Some(replaced),
                    None => row.actual == NO_CLASS,
                });
                journal.holders.count_outcome(&table.rows[position], -1);
                journal.holders.count_outcome(event, 1);
                table.rows[position].set_outcome(outcome);
            },
        );
        if self.predictions(table).next().is_none() {
            self.keep_from(table, event.kept_from);
        } else if !self.is_reached(table, outcome, &terms.pairing) {
            journal.ledger.after_horizon += 1;
        }
        !repeat || has_answered
    }

    /// The first and the last stay, for predictions that are yet to be read.
    #[cold]
    fn spare_outcome(&self, table: &Table, terms: &Terms) -> Option<Outcome> {
        let deciding = self.predictions(table).flat_map(|row| self.standing(row, terms).deciding_outcomes());
        let mut deciding: Vec<_> = deciding.map(|outcome| outcome.at).collect();
        deciding.sort_unstable();
        let inner = &self.outcomes[1..self.outcomes.len() - 1];
        inner.iter().find(|outcome| deciding.binary_search(&outcome.at).is_err()).copied()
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

    #[inline(always)]
    fn keep_from(&self, table: &mut Table, time: Seconds) {
        for &position in &self.positions {
            if table.rows[position].kept_from < time {
                table.rows[position].kept_from = time;
            }
        }
    }
}

#[inline(always)]
pub fn settle(
    table: &mut Table,
    position: usize,
    before: &Standing,
    after: &Standing,
    terms: &Terms,
    journal: &mut Journal,
) {
    record(&table.rows[position], before, after, terms, journal);
    table.alarms.set(position, after.due);
}

/// Journals what an event did to a prediction.
#[inline(always)]
pub fn record(prediction: &Row, before: &Standing, after: &Standing, terms: &Terms, journal: &mut Journal) {
    before.change_to(after, prediction, journal);
    if let (None, Some(answer)) = (before.answer, after.answer) {
        let (delay, weight) = (answer.at.saturating_sub(prediction.predicted_at), journal.weight(prediction) as u32);
        journal.delays.push((delay, weight));
        if let Some(wait) = terms.pairing.wait.filter(|&wait| delay > wait) {
            journal.ledger.after_wait += u64::from(weight);
            let ended = prediction.predicted_at + wait;
            let is_missed = ended > terms.clock && terms.pairing.default_outcome.is_some();
            journal.missed_waits.extend(is_missed.then_some(ended));
        }
    }
}
