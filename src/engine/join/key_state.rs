//! The keyed state of one id: all its predictions and outcomes, and how a new event changes it.

use super::contribution::{Contribution, JoinContext, JoinRules};
use super::repeats::Repeats;
use super::rescoring::Rescoring;
use super::rivals::Rivals;
use super::table::Table;
use crate::engine::journal::Journal;
use crate::engine::row::{Extras, Outcome, OutcomeExtras, RESCORED, Row, SHARED, WideRow};
use crate::engine::{Seconds, Stream};

#[derive(Clone, Copy, PartialEq)]
pub enum Added {
    Accepted,
    Duplicate,
    /// An outcome that is kept in case `ignore` is taken back.
    Ignored,
    /// The id holds all the predictions that it may, and they still wait.
    NoRoom,
}

/// Reused from id to id, so that joining allocates nothing.
#[derive(Default)]
pub struct KeyState {
    pub positions: Vec<usize>,
    /// Those that count, from the earliest to the latest.
    pub outcomes: Vec<Outcome>,
    /// The others, and the retractions.
    pub(super) void: Vec<Outcome>,
    /// Of the outcomes that have any.
    pub(super) extras: Vec<(Outcome, OutcomeExtras)>,
    pub rivals: Rivals,
    /// Loaded only for an id that was scored again.
    pub rescoring: Rescoring,
    /// With their positions, while a change is made.
    contributions_before: Vec<(usize, Contribution)>,
}

impl KeyState {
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
        self.rescoring.times.clear();
        if flags & RESCORED != 0 {
            self.rescoring.load(table, &self.positions, &self.outcomes);
        }
    }

    #[inline(always)]
    fn is_rescored(&self) -> bool {
        !self.rescoring.times.is_empty()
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
    pub fn contribution(&self, row: &Row, context: &JoinContext) -> Contribution {
        let taken = match row.flags & RESCORED {
            0 => row.has_prediction().then_some(&self.outcomes[..]),
            _ => self.rescoring.taken(row, &self.outcomes, context.join_rules.horizon),
        };
        let Some(outcomes) = taken else { return Contribution::UNREAD };
        let mut contribution = context.contribution(row, outcomes);
        if let Some([_, last]) = contribution.deciding_outcomes().filter(|_| !self.extras.is_empty()) {
            contribution.outcome = self.extras_of(last);
        }
        contribution
    }

    pub(super) fn is_reached(&self, table: &Table, outcome: Outcome, join_rules: &JoinRules) -> bool {
        self.predictions(table).any(|prediction| join_rules.reaches(prediction, outcome))
    }

    #[inline(always)]
    pub fn has_lone_outcome(&self, table: &Table, join_rules: &JoinRules) -> bool {
        if self.is_rescored() {
            return self.rescoring.misses_an_outcome(&self.outcomes, join_rules.horizon);
        }
        self.outcomes.iter().any(|&outcome| !self.is_reached(table, outcome, join_rules))
    }

    /// By stream, how much the id adds to the events that wait for a partner.
    #[inline]
    pub fn pending(&self, table: &Table, context: &JoinContext) -> [i64; 2] {
        let predictions = self.predictions(table).filter(|row| self.contribution(row, context).pending).count();
        [predictions as i64, self.has_lone_outcome(table, &context.join_rules).into()]
    }

    /// Takes in both halves of an event for the loaded id.
    #[inline(always)]
    pub fn add(
        &mut self,
        table: &mut Table,
        event: &WideRow,
        context: &JoinContext,
        repeats: &Repeats,
        journal: &mut Journal,
    ) -> Added {
        let was_lone = self.has_lone_outcome(table, &context.join_rules);
        let mut added = Added::Duplicate;
        if event.row.has_prediction() && self.predictions(table).any(|known| known.version == event.row.version) {
            added = self.add_repeat(table, event, context, repeats, journal);
        } else if event.row.has_prediction() {
            let position = self.put_prediction(table, event, journal);
            self.settle(
                table,
                position,
                [&Contribution::UNREAD, &self.contribution(&event.row, context)],
                context,
                journal,
            );
            self.relink(table, context, journal);
            added = Added::Accepted;
        }
        if let Some(outcome) = event.row.outcome() {
            match self.add_outcome(table, event, outcome, context, journal) {
                Added::Duplicate => {}
                Added::Ignored if event.row.has_prediction() => {}
                other => added = other,
            }
        }
        let pending = &mut journal.event_counts.of(Stream::Outcomes).pending;
        *pending = *pending + u64::from(self.has_lone_outcome(table, &context.join_rules)) - u64::from(was_lone);
        added
    }

    #[inline(always)]
    pub fn put_prediction(&mut self, table: &mut Table, event: &WideRow, journal: &mut Journal) -> usize {
        let WideRow { row: event, extras } = event;
        let position = self.row_for(table, event, |row| !row.has_prediction());
        table.rows[position].set_prediction(event);
        table.extras.set(position, Extras { outcome: table.extras.get(position).outcome, ..*extras });
        journal.references.count_prediction(event, 1);
        self.keep_from(table, event.kept_from);
        position
    }

    /// Journals what `edit` does to the predictions known, in the context before and after it. An edit
    /// that is `at` one time changes only those near it. True if one of them got its first outcome.
    #[inline(always)]
    pub fn change(
        &mut self,
        (table, at): (&mut Table, Option<Seconds>),
        [context, context_after]: [&JoinContext; 2],
        journal: &mut Journal,
        edit: impl FnOnce(&mut Self, &mut Table, &mut Journal),
    ) -> bool {
        let mut contributions = std::mem::take(&mut self.contributions_before);
        let at = at.filter(|_| self.is_rescored() && !self.rescoring.has_echoes);
        for &position in &self.positions {
            let row = &table.rows[position];
            if row.has_prediction() && !(at.is_some() && row.flags & RESCORED != 0) {
                contributions.push((position, self.contribution(row, context)));
            }
        }
        if let Some(at) = at {
            let affected = self.rescoring.affected_at(at, &self.outcomes);
            contributions
                .extend(affected.map(|position| (position, self.contribution(&table.rows[position], context))));
        }
        edit(self, table, journal);
        self.reload(table);
        let mut has_answered = false;
        for (position, before) in &contributions {
            let after = self.contribution(&table.rows[*position], context_after);
            has_answered |= before.answer.is_none() && after.answer.is_some();
            self.settle(table, *position, [before, &after], context_after, journal);
        }
        contributions.clear();
        self.contributions_before = contributions;
        has_answered
    }

    /// Journals the move of a prediction from one contribution to another.
    #[inline(always)]
    pub fn record(&self, table: &Table, position: usize, [before, after]: [&Contribution; 2], journal: &mut Journal) {
        before.change_to(after, &table.rows[position], &table.extras.get(position), journal);
        self.rivals.follow(table, position, [before, after], journal);
    }

    /// The same for a move that an event has caused.
    #[inline(always)]
    pub fn settle(
        &self,
        table: &mut Table,
        position: usize,
        contributions: [&Contribution; 2],
        context: &JoinContext,
        journal: &mut Journal,
    ) {
        self.record(table, position, contributions, journal);
        record_delay(&table.rows[position], contributions, context, journal);
        table.timers.set(position, contributions[1].due);
    }

    /// A row of the id that `fits`, or else a new one.
    #[inline(always)]
    pub(super) fn row_for(&mut self, table: &mut Table, event: &Row, fits: impl Fn(&Row) -> bool) -> usize {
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
pub fn record_delay(
    prediction: &Row,
    [before, after]: [&Contribution; 2],
    context: &JoinContext,
    journal: &mut Journal,
) {
    if let (None, Some(answer)) = (before.answer, after.answer) {
        let (delay, weight) = (answer.at.saturating_sub(prediction.predicted_at), journal.weight(prediction) as u32);
        journal.delays.push((delay, weight));
        if let Some(wait) = context.join_rules.wait.filter(|&wait| delay > wait) {
            journal.event_counts.after_wait += u64::from(weight);
            let ended = prediction.predicted_at + wait;
            let is_missed = ended > context.clock && context.join_rules.default_outcome.is_some();
            journal.missed_waits.extend(is_missed.then_some((answer.source, ended)));
        }
    }
}
