//! All that is known of one id, and how a new event changes it.

use super::extras::{Extras, OutcomeExtras, WideRow};
use super::repeats::Repeats;
use super::rivals::Rivals;
use super::row::{Outcome, RESCORED, Row, SHARED};
use super::series::Series;
use super::standing::{Pairing, Standing, Terms};
use super::table::Table;
use crate::engine::journal::Journal;
use crate::engine::{Seconds, Stream};

#[derive(Clone, Copy, PartialEq)]
pub enum Added {
    News,
    Duplicate,
    /// An outcome that is kept in case `ignore` is taken back.
    Ignored,
    /// The id holds all the predictions that it may, and they still wait.
    NoRoom,
}

/// Reused from id to id, so that joining allocates nothing.
#[derive(Default)]
pub struct Case {
    pub positions: Vec<usize>,
    /// Those that count, from the earliest to the latest.
    pub outcomes: Vec<Outcome>,
    /// The others, and the retractions.
    pub(super) void: Vec<Outcome>,
    /// Of the outcomes that have any.
    pub(super) extras: Vec<(Outcome, OutcomeExtras)>,
    pub rivals: Rivals,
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
        self.rivals.load(table, &self.positions);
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
        self.rivals.load(table, &self.positions);
        self.reload(table);
    }

    /// For when the rows at `positions` have changed.
    #[inline(always)]
    pub fn reload(&mut self, table: &Table) {
        self.outcomes.clear();
        self.void.clear();
        self.extras.clear();
        let mut flags = 0;
        for &position in &self.positions {
            let row = &table.rows[position];
            self.outcomes.extend(row.outcome());
            flags |= row.flags;
        }
        if self.outcomes.len() > 1 {
            self.outcomes.sort_by_key(|outcome| (outcome.at, outcome.source));
        }
        if self.outcomes.iter().any(|outcome| outcome.is_void()) {
            self.set_aside_void();
        }
        if !table.extras.is_empty() {
            let wide = |&position: &usize| Some((table.rows[position].outcome()?, table.extras.get(position).outcome));
            self.extras
                .extend(self.positions.iter().filter_map(wide).filter(|&(_, extras)| extras != OutcomeExtras::NONE));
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
        let Some(outcomes) = taken else { return Standing::UNREAD };
        let mut standing = terms.standing(row, outcomes);
        if let Some([_, last]) = standing.deciding_outcomes().filter(|_| !self.extras.is_empty()) {
            standing.outcome = self.extras_of(last);
        }
        standing
    }

    pub(super) fn is_reached(&self, table: &Table, outcome: Outcome, pairing: &Pairing) -> bool {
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
        event: &WideRow,
        terms: &Terms,
        repeats: &Repeats,
        journal: &mut Journal,
    ) -> Added {
        let was_lone = self.has_lone_outcome(table, &terms.pairing);
        let mut added = Added::Duplicate;
        if event.row.has_prediction() && self.predictions(table).any(|known| known.version == event.row.version) {
            added = self.add_repeat(table, event, terms, repeats, journal);
        } else if event.row.has_prediction() {
            let position = self.put_prediction(table, event, journal);
            self.settle(table, position, [&Standing::UNREAD, &self.standing(&event.row, terms)], terms, journal);
            self.relink(table, terms, journal);
            added = Added::News;
        }
        if let Some(outcome) = event.row.outcome() {
            match self.add_outcome(table, event, outcome, terms, journal) {
                Added::Duplicate => {}
                Added::Ignored if event.row.has_prediction() => {}
                other => added = other,
            }
        }
        let pending = &mut journal.ledger.of(Stream::Outcomes).pending;
        *pending = *pending + u64::from(self.has_lone_outcome(table, &terms.pairing)) - u64::from(was_lone);
        added
    }

    #[inline(always)]
    pub fn put_prediction(&mut self, table: &mut Table, event: &WideRow, journal: &mut Journal) -> usize {
        let WideRow { row: event, extras } = event;
        let position = self.place(table, event, |row| !row.has_prediction());
        table.rows[position].set_prediction(event);
        table.extras.set(position, Extras { outcome: table.extras.get(position).outcome, ..*extras });
        journal.holders.count_prediction(event, 1);
        self.keep_from(table, event.kept_from);
        position
    }

    /// Journals what `edit` does to the predictions known, on the terms before and after it. An edit
    /// that is `at` one time changes only those near it. True if one of them got its first outcome.
    #[inline(always)]
    pub fn change(
        &mut self,
        (table, at): (&mut Table, Option<Seconds>),
        [terms, terms_after]: [&Terms; 2],
        journal: &mut Journal,
        edit: impl FnOnce(&mut Self, &mut Table, &mut Journal),
    ) -> bool {
        let mut standings = std::mem::take(&mut self.standings_before);
        let at = at.filter(|_| self.is_rescored() && !self.series.has_echoes);
        for &position in &self.positions {
            let row = &table.rows[position];
            if row.has_prediction() && !(at.is_some() && row.flags & RESCORED != 0) {
                standings.push((position, self.standing(row, terms)));
            }
        }
        if let Some(at) = at {
            let affected = self.series.affected_at(at, &self.outcomes);
            standings.extend(affected.map(|position| (position, self.standing(&table.rows[position], terms))));
        }
        edit(self, table, journal);
        self.reload(table);
        let mut has_answered = false;
        for (position, before) in &standings {
            let after = self.standing(&table.rows[*position], terms_after);
            has_answered |= before.answer.is_none() && after.answer.is_some();
            self.settle(table, *position, [before, &after], terms_after, journal);
        }
        standings.clear();
        self.standings_before = standings;
        has_answered
    }

    /// Journals the move of a prediction from one standing to another.
    #[inline(always)]
    pub fn record(&self, table: &Table, position: usize, [before, after]: [&Standing; 2], journal: &mut Journal) {
        before.change_to(after, &table.rows[position], &table.extras.get(position), journal);
        self.rivals.follow(table, position, [before, after], journal);
    }

    /// The same for a move that an event has caused.
    #[inline(always)]
    pub fn settle(
        &self,
        table: &mut Table,
        position: usize,
        standings: [&Standing; 2],
        terms: &Terms,
        journal: &mut Journal,
    ) {
        self.record(table, position, standings, journal);
        record_delay(&table.rows[position], standings, terms, journal);
        table.alarms.set(position, standings[1].due);
    }

    /// A row of the id that `fits`, or else a new one.
    #[inline(always)]
    pub(super) fn place(&mut self, table: &mut Table, event: &Row, fits: impl Fn(&Row) -> bool) -> usize {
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
    pub(super) fn keep_from(&self, table: &mut Table, time: Seconds) {
        for &position in &self.positions {
            if table.rows[position].kept_from < time {
                table.rows[position].kept_from = time;
            }
        }
    }
}

/// Journals how long a prediction has waited, if it has just got its first outcome.
#[inline(always)]
pub fn record_delay(prediction: &Row, [before, after]: [&Standing; 2], terms: &Terms, journal: &mut Journal) {
    if let (None, Some(answer)) = (before.answer, after.answer) {
        let (delay, weight) = (answer.at.saturating_sub(prediction.predicted_at), journal.weight(prediction) as u32);
        journal.delays.push((delay, weight));
        if let Some(wait) = terms.pairing.wait.filter(|&wait| delay > wait) {
            journal.ledger.after_wait += u64::from(weight);
            let ended = prediction.predicted_at + wait;
            let is_missed = ended > terms.clock && terms.pairing.default_outcome.is_some();
            journal.missed_waits.extend(is_missed.then_some((answer.source, ended)));
        }
    }
}
