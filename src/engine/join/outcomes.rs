//! The outcomes of one id: those that count, and those that are ignored or withdrawn.

use super::contribution::JoinContext;
use super::key_state::{Added, KeyState};
use super::table::Table;
use crate::engine::journal::Journal;
use crate::engine::row::{Extras, NO_CLASS, Outcome, OutcomeExtras, RETRACTION, UNTIMED, WideRow};

/// Bounds the work per event. An id that was scored again has two more for each prediction. Past that,
/// an outcome that decides nothing makes room for the next.
const MAX_OUTCOMES: usize = 400;

impl KeyState {
    /// For `outcomes` that are sorted.
    #[cold]
    pub(super) fn set_aside_void(&mut self) {
        let retraction = self.outcomes.iter().rfind(|outcome| outcome.class == RETRACTION && !outcome.is_ignored);
        let withdrawn_until = retraction.map(|retraction| retraction.at);
        self.void
            .extend(self.outcomes.extract_if(.., |outcome| outcome.is_ignored || Some(outcome.at) <= withdrawn_until));
    }

    #[inline(always)]
    pub(super) fn extras_of(&self, outcome: Outcome) -> OutcomeExtras {
        self.extras.iter().find(|(known, _)| *known == outcome).map_or(OutcomeExtras::NONE, |&(_, extras)| extras)
    }

    #[inline(always)]
    pub(super) fn add_outcome(
        &mut self,
        table: &mut Table,
        WideRow { row: event, extras }: &WideRow,
        outcome: Outcome,
        context: &JoinContext,
        journal: &mut Journal,
    ) -> Added {
        let is_reinstated = !self.void.is_empty()
            && event.flags & UNTIMED != 0
            && !outcome.is_void()
            && self.drop_retraction_at(table, outcome, context, journal);
        let slot = |outcome: &Outcome| (outcome.at, outcome.source, outcome.class == RETRACTION);
        let mut replaced = self.outcomes.iter().chain(&self.void).find(|known| slot(known) == slot(&outcome)).copied();
        if replaced == Some(outcome) && self.extras_of(outcome) == extras.outcome {
            return if is_reinstated { Added::Accepted } else { Added::Duplicate };
        }
        // A repeat at another time says nothing new, but it can still move a pair or outrank a correction.
        let says_the_same = |&known: &Outcome| known.class == outcome.class && self.extras_of(known) == extras.outcome;
        let is_repeat = !self.outcomes.is_empty() && self.outcomes.iter().all(says_the_same);
        journal.has_had_repeats |= !is_repeat && !self.outcomes.is_empty() || outcome.is_void();
        if replaced.is_none() && self.outcomes.len() + self.void.len() >= MAX_OUTCOMES + 2 * self.rescoring.times.len()
        {
            replaced = self.spare_outcome(table, context);
        }
        let has_answered = self.change(
            (table, (outcome.class != RETRACTION).then_some(outcome.at)),
            [context; 2],
            journal,
            #[inline(always)]
            |state, table, journal| {
                let position = state.row_for(table, event, |row| match replaced {
                    Some(replaced) => row.outcome() == Some(replaced),
                    None => row.actual == NO_CLASS,
                });
                journal.references.count_outcome(&table.rows[position], -1);
                journal.references.count_outcome(event, 1);
                table.rows[position].set_outcome(outcome);
                table.extras.set(position, Extras { outcome: extras.outcome, ..table.extras.get(position) });
            },
        );
        if self.predictions(table).next().is_none() {
            self.keep_from(table, event.kept_from);
        } else if !outcome.is_void() && !self.is_reached(table, outcome, &context.join_rules) {
            journal.event_counts.after_horizon += 1;
        }
        match () {
            _ if outcome.is_ignored => Added::Ignored,
            _ if is_repeat && !has_answered => Added::Duplicate,
            _ => Added::Accepted,
        }
    }

    /// An outcome without a time of its own is later than a retraction that was read before it.
    #[cold]
    fn drop_retraction_at(
        &mut self,
        table: &mut Table,
        outcome: Outcome,
        context: &JoinContext,
        journal: &mut Journal,
    ) -> bool {
        let is_meant = |known: Outcome| known.class == RETRACTION && known.at == outcome.at;
        let found =
            self.positions.iter().copied().find(|&position| table.rows[position].outcome().is_some_and(is_meant));
        found
            .inspect(|&position| {
                self.change((table, None), [context; 2], journal, |_, table, _| table.rows[position].actual = NO_CLASS);
            })
            .is_some()
    }

    /// The first and the last stay, for predictions that are yet to be read, and so does the last retraction.
    #[cold]
    fn spare_outcome(&self, table: &Table, context: &JoinContext) -> Option<Outcome> {
        if let Some(&void) = self.void.iter().find(|void| void.is_ignored || void.class != RETRACTION) {
            return Some(void);
        } else if let [earlier_retraction, _, ..] = self.void[..] {
            return Some(earlier_retraction);
        }
        let deciding = self.predictions(table).filter_map(|row| self.contribution(row, context).deciding_outcomes());
        let mut deciding: Vec<_> = deciding.flatten().map(|outcome| outcome.at).collect();
        deciding.sort_unstable();
        let inner = &self.outcomes[1..self.outcomes.len() - 1];
        inner.iter().find(|outcome| deciding.binary_search(&outcome.at).is_err()).copied()
    }
}
