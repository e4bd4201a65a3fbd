//! Times for which outcomes are missing for good, so that silence says nothing.

use std::ops::RangeInclusive;

use super::row::{NO_DEFAULT, Row};
use super::spill::Contents;
use super::{Engine, Rules, Seconds};

/// How long a feed that began with the predictions may have taken to give its first outcome, beyond
/// the shortest label delay: this, or a hundredth of the wait if that is longer.
const FIRST_OUTCOME_GRACE: Seconds = 300;

impl Engine {
    /// Says that outcomes up to `time` were lost. Predictions whose wait is over had theirs in time.
    pub fn lose_outcomes_until(&mut self, time: Seconds) {
        let waiting_from = self.clock().saturating_add(1).saturating_sub(self.rules.wait.unwrap_or(0));
        self.withhold_defaults(waiting_from..=time);
    }

    /// Says that the outcomes feed has nothing from before `first_outcome_at`. Predictions that it
    /// does not cover get no default outcome.
    pub fn begin_outcomes_at(&mut self, first_outcome_at: Seconds) {
        self.publish();
        let shortest_delay = self.window_store.read().delays.min() as Seconds;
        let covered_from = self.rules.outcomes_cover_from(self.first_prediction_at, first_outcome_at, shortest_delay);
        self.withhold_defaults(0..=covered_from.saturating_sub(1));
    }

    /// No wait that ends after this time gives the default outcome.
    pub fn heard_until(&self) -> Seconds {
        self.join.context.join_rules.heard_until
    }

    /// Says up to when a quiet source of outcomes was heard, or with the latest time that none is quiet.
    pub fn hear_until(&mut self, time: Seconds) {
        self.publish();
        let (before, wait) = (self.join.context, self.rules.wait.unwrap_or(0));
        let changes_after = std::mem::replace(&mut self.join.context.join_rules.heard_until, time).min(time);
        // The detector has passed over those minutes, and would take their defaults for a burst.
        let keeps_labels = std::mem::take(&mut self.journal.keeps_labels);
        self.recount(before, |run| run.times.1.saturating_add(wait) > changes_after, |row| row);
        self.publish();
        self.journal.keeps_labels = keeps_labels;
    }

    /// Keeps the predictions made at these times from getting the default outcome, and earlier ones
    /// that are yet to be read.
    pub(super) fn withhold_defaults(&mut self, times: RangeInclusive<Seconds>) {
        self.join.lost_until = self.join.lost_until.max(Some(*times.end()));
        self.set_flags_at(times, |flags| flags | NO_DEFAULT);
    }

    pub(super) fn set_flags_at(&mut self, times: RangeInclusive<Seconds>, flags: impl Fn(u8) -> u8) {
        self.join.flush(&mut self.journal);
        let overlaps = |run: &Contents| run.times.0.max(*times.start()) <= run.times.1.min(*times.end());
        let is_among = |row: &Row| row.has_prediction() && times.contains(&row.predicted_at);
        self.recount(self.join.context, overlaps, |row| {
            if is_among(&row) { Row { flags: flags(row.flags), ..row } } else { row }
        });
    }
}

impl Rules {
    /// The time from which a feed covers the predictions: that of its first outcome, unless both
    /// streams began together and no outcome was due any sooner.
    pub fn outcomes_cover_from(
        &self,
        first_prediction_at: Seconds,
        first_outcome_at: Seconds,
        shortest_delay: Seconds,
    ) -> Seconds {
        let wait = self.wait.unwrap_or(0);
        let grace = shortest_delay.saturating_add(FIRST_OUTCOME_GRACE.max(wait / 100)).min(wait);
        Some(first_outcome_at.saturating_sub(grace))
            .filter(|&from| from <= first_prediction_at)
            .unwrap_or(first_outcome_at)
    }
}
