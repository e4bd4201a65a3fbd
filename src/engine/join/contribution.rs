//! The counting rules: what a prediction adds to the counts, given its outcomes and the clock.
//!
//! Whatever happens to a prediction, the counts move by the difference between its contribution
//! before and after. That makes them independent of the order of events.

use serde::{Deserialize, Serialize};

use super::timers::NEVER;
use crate::engine::change::{Fact, Weighting};
use crate::engine::journal::Journal;
use crate::engine::label_sets;
use crate::engine::row::{DEFERRED, ECHO, Extras, NO_DEFAULT, Outcome, OutcomeExtras, Row, UNOBSERVABLE};
use crate::engine::{Seconds, Stream};

/// Part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JoinRules {
    pub horizon: Seconds,
    pub wait: Option<Seconds>,
    pub default_outcome: Option<u16>,
    pub sampled_outcomes: bool,
    /// A source of outcomes has been quiet since then, so a wait that ends later gives no default.
    pub heard_until: Seconds,
}

/// All that a contribution depends on, beside the events.
#[derive(Clone, Copy, PartialEq)]
pub struct JoinContext {
    pub join_rules: JoinRules,
    pub clock: Seconds,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Contribution {
    /// The earliest outcome in reach, with the class of the latest.
    pub answer: Option<Outcome>,
    /// Those of the latest.
    pub outcome: OutcomeExtras,
    labels: Labels,
    read: bool,
    /// What it counts as and when, which may be still to come.
    counts: Option<(Seconds, Fact)>,
    pub pending: bool,
    /// When the clock alone will next change this contribution.
    pub due: Seconds,
}

/// What the prediction was taken to be, each from the time at which that became known.
#[derive(Clone, Copy, PartialEq)]
struct Labels {
    /// A `Fact::Default` stands in for it while a deferred prediction has no outcome.
    default: Option<(Seconds, u16)>,
    /// The earliest and the latest outcome in reach.
    real: Option<[Outcome; 2]>,
}

impl JoinRules {
    pub fn reaches(&self, prediction: &Row, outcome: Outcome) -> bool {
        prediction.predicted_at.abs_diff(outcome.at) <= self.horizon
    }
}

impl JoinContext {
    /// `outcomes` are those that the prediction takes, from the earliest to the latest.
    #[inline(always)]
    pub fn contribution(&self, prediction: &Row, outcomes: &[Outcome]) -> Contribution {
        let (join_rules, is_deferred) = (&self.join_rules, prediction.flags & DEFERRED != 0);
        let clock = if is_deferred { Seconds::MAX } else { self.clock };
        let mut in_reach = outcomes.iter().filter(|&&outcome| join_rules.reaches(prediction, outcome));
        let real = in_reach.next().map(|&first| [first, *in_reach.next_back().unwrap_or(&first)]);
        let answer = real.map(|[first, last]| Outcome { class: last.class, ..first });
        let after_wait = join_rules.wait.map(|wait| prediction.predicted_at.saturating_add(wait));
        let silence =
            after_wait.zip(join_rules.default_outcome).filter(|_| prediction.flags & (ECHO | UNOBSERVABLE) == 0);
        let is_withheld = |at| prediction.flags & NO_DEFAULT != 0 || at > join_rules.heard_until;
        let counts = match (answer, silence) {
            (Some(answer), _) => {
                Some((after_wait.unwrap_or(prediction.predicted_at.max(answer.at)), Fact::Pair(answer.class)))
            }
            (None, Some((at, _))) if is_withheld(at) => Some((at, Fact::Withheld)),
            (None, Some((at, class))) if is_deferred => Some((at, Fact::Default(class))),
            (None, Some((at, class))) => Some((at, Fact::Pair(class))),
            (None, None) => after_wait.filter(|_| join_rules.sampled_outcomes).map(|at| (at, Fact::Unanswered)),
        };
        // Only a wait can be so long that a pair is better kept in its row than in the journal.
        let due = counts.filter(|&(at, _)| join_rules.wait.is_some() && at > clock).map_or(NEVER, |(at, _)| at);
        let default = silence
            .filter(|&(at, _)| at <= clock && !is_withheld(at) && answer.map_or(!is_deferred, |first| first.at > at));
        Contribution {
            answer,
            outcome: OutcomeExtras::NONE,
            labels: Labels { default, real },
            read: true,
            counts,
            pending: answer.is_none() && (silence.is_none() || due != NEVER),
            due,
        }
    }
}

impl Contribution {
    /// Of a prediction that has not been read, or is a duplicate.
    pub const UNREAD: Self = Self {
        answer: None,
        outcome: OutcomeExtras::NONE,
        labels: Labels { default: None, real: None },
        read: false,
        counts: None,
        pending: false,
        due: NEVER,
    };

    /// The earliest and the latest outcome in reach. Those between them decide nothing.
    pub fn deciding_outcomes(&self) -> Option<[Outcome; 2]> {
        self.labels.real
    }

    /// What the journal has of it, with the outcome's extras.
    #[inline(always)]
    pub fn counted(&self) -> Option<(Seconds, Fact, OutcomeExtras)> {
        self.counts.filter(|_| self.due == NEVER).map(|(at, fact)| (at, fact, self.outcome))
    }

    /// The actual and the predicted class if they differ, and whether a real outcome says so.
    #[inline(always)]
    fn mistake(&self, prediction: &Row, extras: &Extras, journal: &Journal) -> Option<([u16; 2], bool)> {
        let classes = [self.counts?.1.class()?, prediction.predicted];
        let classes = if journal.has_label_sets {
            label_sets::first_mistake([self.outcome.labels, extras.classes])?
        } else {
            classes
        };
        (classes[0] != classes[1]).then_some((classes, self.answer.is_some()))
    }

    #[inline(always)]
    pub fn change_to(&self, after: &Self, prediction: &Row, extras: &Extras, journal: &mut Journal) {
        let (made_at, sign) = (prediction.predicted_at, |gains: bool| if gains { 1 } else { -1 });
        if after.read != self.read {
            journal.record(prediction, made_at, Fact::Made, sign(after.read), Weighting::NONE);
            journal.refine([0, extras.classes]);
        }
        if after.answer.is_some() != self.answer.is_some() {
            journal.record(prediction, made_at, Fact::Answered, sign(after.answer.is_some()), Weighting::NONE);
        }
        if after.counted() != self.counted() {
            for (counted, delta) in [(self.counted(), -1), (after.counted(), 1)] {
                if let Some((at, fact, outcome)) = counted {
                    journal.record(
                        prediction,
                        at,
                        fact,
                        delta,
                        Weighting::new(extras.weight * outcome.weight, extras.amount),
                    );
                    journal.refine([outcome.labels, extras.classes]);
                }
            }
        }
        if journal.keeps_labels && (after.labels, after.outcome) != (self.labels, self.outcome) {
            self.record_labels(prediction, extras, -1, journal);
            after.record_labels(prediction, extras, 1, journal);
        }
        let mistakes = [self.mistake(prediction, extras, journal), after.mistake(prediction, extras, journal)];
        if mistakes[0] != mistakes[1] {
            let real_at = after.labels.real.map(|[_, last]| last.at.max(made_at));
            journal.note_mistakes(prediction, mistakes, real_at.or(after.counts.map(|(at, _)| at)).unwrap_or(0));
        }
        let pending = &mut journal.event_counts.of(Stream::Predictions).pending;
        *pending = *pending + u64::from(after.pending) - u64::from(self.pending);
    }

    #[inline(always)]
    fn record_labels(&self, prediction: &Row, extras: &Extras, sign: i32, journal: &mut Journal) {
        if let Some(default) = self.labels.default {
            journal.label(prediction, default, false, sign, extras.weight);
            journal.split_label([0, extras.classes]);
        }
        let Some([first, last]) = self.labels.real else { return };
        let [first_at, last_at] = [first, last].map(|outcome| outcome.at.max(prediction.predicted_at));
        let weight = extras.weight * self.outcome.weight;
        journal.label(prediction, (first_at, first.class), true, sign, weight);
        journal.split_label([self.outcome.labels, extras.classes]);
        if let Some((_, default)) = self.labels.default {
            journal.label(prediction, (first_at, default), false, -sign, extras.weight);
            journal.split_label([0, extras.classes]);
        }
        if last.class != first.class {
            journal.label(prediction, (last_at, first.class), true, -sign, weight);
            journal.label(prediction, (last_at, last.class), true, sign, weight);
        }
    }
}
