//! A further prediction of one version for an id: a duplicate, or the id scored again.

use super::contribution::{Contribution, JoinContext};
use super::key_state::{Added, KeyState};
use super::rescoring::says_the_same;
use super::table::Table;
use super::timers::NEVER;
use crate::engine::journal::Journal;
use crate::engine::row::{ECHO, FOLLOWS, NO_CLASS, RESCORED, Row, UNTIMED, WideRow};
use crate::engine::{Seconds, Stream};

/// Bounds the work per event. Past it, the id's oldest prediction is forgotten.
const MAX_PREDICTIONS: usize = 1000;

pub struct Repeats {
    /// `None` keeps the first prediction alone.
    pub rescore_after: Option<Seconds>,
    /// Predictions from before this time can change no window, though their id is still being scored.
    pub useless_before: Seconds,
    /// An id that is scored again is kept from a multiple of this, so that its rows are seldom all written to.
    pub keep_step: Seconds,
}

impl KeyState {
    #[inline(never)]
    pub fn add_repeat(
        &mut self,
        table: &mut Table,
        wide: &WideRow,
        context: &JoinContext,
        repeats: &Repeats,
        journal: &mut Journal,
    ) -> Added {
        let event = &wide.row;
        let known = || self.predictions(table).filter(|known| known.version == event.version);
        if let Some(known) = known().find(|known| known.predicted_at == event.predicted_at) {
            if !says_the_same(known, event) {
                journal.conflicts.push((event.version, event.predicted_at));
                journal.has_had_repeats = true;
            }
            return Added::Duplicate;
        }
        journal.has_had_repeats = true;
        let Some(rescore_after) = repeats.rescore_after else {
            self.keep_earlier(table, wide, context, journal);
            return Added::Duplicate;
        };
        let is_repeat_of = |known: &Row| {
            let is_near = known.predicted_at.abs_diff(event.predicted_at) <= rescore_after;
            (is_near && (says_the_same(known, event) || self.contribution(known, context) != Contribution::UNREAD))
                || (known.flags & FOLLOWS != 0 && event.predicted_at < known.predicted_at)
        };
        if known().any(is_repeat_of) {
            return Added::Duplicate;
        }
        if self.predictions(table).count() >= MAX_PREDICTIONS && self.oldest_settled(table, context).is_none() {
            return Added::NoRoom;
        }
        let kept_from = event.kept_from.checked_next_multiple_of(repeats.keep_step).unwrap_or(event.kept_from);
        let row = Row { flags: event.flags | RESCORED, kept_from, ..*event };
        let counts = self.rescore(table, WideRow { row, ..*wide }, context, journal);
        self.relink(table, context, journal);
        self.trim(table, context, repeats.useless_before, journal);
        if counts { Added::Accepted } else { Added::Duplicate }
    }

    /// Where only the first prediction counts, that is the earliest, whichever was read first.
    fn keep_earlier(&mut self, table: &mut Table, wide: &WideRow, context: &JoinContext, journal: &mut Journal) {
        let event = &wide.row;
        let is_later = |row: &Row| {
            row.has_prediction()
                && row.version == event.version
                && row.flags & RESCORED == 0
                && row.predicted_at > event.predicted_at
        };
        if let Some(&position) = self.positions.iter().find(|&&position| is_later(&table.rows[position])) {
            let later = table.rows[position];
            self.record(table, position, [&self.contribution(&later, context), &Contribution::UNREAD], journal);
            journal.references.count_prediction(&later, -1);
            table.rows[position].clear_prediction();
            let position = self.put_prediction(table, wide, journal);
            self.settle(table, position, [&Contribution::UNREAD, &self.contribution(event, context)], context, journal);
            self.relink(table, context, journal);
        }
    }

    /// False if the event is an echo that does not count, so far.
    fn rescore(&mut self, table: &mut Table, wide: WideRow, context: &JoinContext, journal: &mut Journal) -> bool {
        let WideRow { row: mut event, extras } = wide;
        let (at, mut inserted) = (event.predicted_at, 0);
        let may_become_echo = |row: &Row| row.flags & UNTIMED != 0 && row.predicted_at > at;
        let makes_echoes = self.predictions(table).any(may_become_echo);
        self.rescoring.has_echoes |= makes_echoes;
        let is_after_all = self.outcomes.last().is_none_or(|last| last.at < at)
            && self.rescoring.times.last().is_some_and(|&last| last < at);
        let mut insert = |state: &mut Self, table: &mut Table, journal: &mut Journal| {
            for &position in &state.positions {
                let known = table.rows[position];
                if !known.has_prediction() || known.version != event.version {
                    continue;
                }
                let mut flags = known.flags | RESCORED;
                let later = if known.predicted_at > event.predicted_at { &mut flags } else { &mut event.flags };
                if *later & UNTIMED != 0 && (known.predicted, known.score) == (event.predicted, event.score) {
                    *later |= ECHO;
                }
                if flags != known.flags {
                    table.rows[position].flags = flags;
                }
            }
            inserted = state.put_prediction(table, &WideRow { row: event, extras }, journal);
        };
        // The usual case, in which no other prediction changes.
        if is_after_all {
            insert(self, table, journal);
            self.reload(table);
        } else {
            self.change((table, Some(at)), [context; 2], journal, insert);
        }
        let contribution = self.contribution(&event, context);
        self.settle(table, inserted, [&Contribution::UNREAD, &contribution], context, journal);
        contribution != Contribution::UNREAD
    }

    /// The position of the id's oldest prediction, unless the clock has yet to count it.
    fn oldest_settled(&self, table: &Table, context: &JoinContext) -> Option<usize> {
        let predictions = self.positions.iter().copied().filter(|&position| table.rows[position].has_prediction());
        let oldest = predictions.min_by_key(|&position| table.rows[position].predicted_at)?;
        (self.contribution(&table.rows[oldest], context).due == NEVER).then_some(oldest)
    }

    /// An id that is scored for ever never expires, so its old rows go one by one. No count changes.
    fn trim(&mut self, table: &mut Table, context: &JoinContext, useless_before: Seconds, journal: &mut Journal) {
        let mut has_trimmed = false;
        while let Some(oldest) = self.oldest_settled(table, context) {
            let is_useless = table.rows[oldest].predicted_at < useless_before;
            if !is_useless && self.predictions(table).count() <= MAX_PREDICTIONS {
                break;
            }
            journal.event_counts.forgotten_early += u64::from(!is_useless);
            self.forget_prediction(table, oldest, context, journal);
            has_trimmed = true;
        }
        if has_trimmed {
            let firsts = self.rescoring.firsts().map(|position| &table.rows[position]);
            let reach_back = |row: &Row| if row.flags & FOLLOWS == 0 { context.join_rules.horizon } else { 0 };
            let firsts = firsts.chain(self.predictions(table).filter(|row| row.flags & RESCORED == 0));
            let taken_from = firsts.map(|row| row.predicted_at.saturating_sub(reach_back(row))).min().unwrap_or(0);
            for &position in &self.positions {
                let row = table.rows[position];
                if row.outcome().is_some_and(|outcome| outcome.at < taken_from) {
                    journal.references.count_outcome(&row, -1);
                    table.rows[position].actual = NO_CLASS;
                }
            }
            self.rivals.load(table, &self.positions);
            self.reload(table);
        }
    }

    fn forget_prediction(&mut self, table: &mut Table, oldest: usize, context: &JoinContext, journal: &mut Journal) {
        let gone = table.rows[oldest];
        let (pending, predictions) =
            (self.contribution(&gone, context).pending, journal.event_counts.of(Stream::Predictions));
        predictions.pending -= u64::from(pending);
        predictions.unmatched += u64::from(pending);
        let mut next: Option<usize> = None;
        for &position in &self.positions {
            let row = table.rows[position];
            if !row.has_prediction() || row.version != gone.version {
                continue;
            }
            // Its echoes would begin to count once it is gone.
            if position == oldest
                || (says_the_same(&row, &gone) && self.contribution(&row, context) == Contribution::UNREAD)
            {
                journal.references.count_prediction(&row, -1);
                table.rows[position].clear_prediction();
            } else if next.is_none_or(|next| row.predicted_at < table.rows[next].predicted_at) {
                next = Some(position);
            }
        }
        next.into_iter().for_each(|next| table.rows[next].flags |= FOLLOWS);
        self.reload(table);
    }
}
