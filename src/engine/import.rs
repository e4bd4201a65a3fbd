//! Takes in history from files, beside whatever has been read from Kafka.

use std::ops::RangeInclusive;

use super::change::Change;
use super::join::{Join, Table};
use super::journal::Journal;
use super::row::NO_DEFAULT;
use super::{Engine, Seconds};

/// What is set aside while the files are read.
pub struct Import {
    lost_until: Option<Seconds>,
    imported: Vec<RangeInclusive<Seconds>>,
}

impl Engine {
    /// Kafka's predictions of the times `read` are counted already. The detector has to start afresh,
    /// so the minutes begin again with the ids held.
    pub fn begin_import(&mut self, read: Option<RangeInclusive<Seconds>>) -> Import {
        self.keep_minutes();
        let (mut recount, clock) = (Self::new(self.rules.clone(), self.clock()), self.clock());
        (recount.positive, recount.segments) = (self.positive, self.segments.clone());
        (recount.journal.keeps_labels, recount.journal.thinning) = (true, self.journal.thinning.clone());
        let mut count_again = |join: &mut Join, table: &mut Table, _: &mut Journal| {
            join.journal_again(table, &mut recount.journal);
            let Journal { changes, labels, thinning, .. } = &mut recount.journal;
            // The defaults of later times are labelled when their timers fire.
            let due = changes.iter().filter(|change| change.at <= clock);
            let weighted =
                due.map(|&change| Change { delta: thinning.weight(change.predicted_at, change.rank), ..change });
            labels.extend(weighted.filter_map(|change| change.default_label()));
            recount.count_minutes();
            recount.journal.changes.clear();
        };
        self.revise_memory(&mut count_again);
        self.revise_disk(self.join.context, |_| true, count_again);
        self.minutes = recount.minutes;

        let import = Import { lost_until: self.join.lost_until.take(), imported: self.imported.clone() };
        // Format 1 did not store when the predictions began.
        let from = Some(self.first_prediction_at).filter(|&first| first > 0);
        self.imported.extend(read.map(|read| from.unwrap_or(*read.start())..=*read.end()));
        import
    }

    /// The times are those of the files' events. They vouch for all outcomes of theirs.
    pub fn finish_import(
        &mut self,
        Import { lost_until, imported }: Import,
        predictions: RangeInclusive<Seconds>,
        outcomes: Option<RangeInclusive<Seconds>>,
    ) {
        self.publish();
        self.imported = imported;
        self.imported.push(predictions.clone());
        let (first, wait) = (*predictions.start(), self.rules.wait.unwrap_or(0));
        let Some(outcomes) = outcomes.filter(|_| self.rules.default_outcome.is_some()) else {
            return lost_until.into_iter().for_each(|until| self.withhold_defaults(first..=until));
        };
        let shortest_delay = self.window_store.read().delays.min() as Seconds;
        let covered_from = self.rules.outcomes_cover_from(first, *outcomes.start(), shortest_delay);
        self.withhold_defaults(first..=covered_from.saturating_sub(1).min(lost_until.unwrap_or(Seconds::MAX)));
        let Some(lost_until) = lost_until else { return };
        // Where the files end before Kafka's outcomes begin, the predictions that still waited stay in doubt.
        let has_gap = *outcomes.end() < lost_until;
        let known_until = if has_gap { outcomes.end().saturating_sub(wait) } else { lost_until };
        self.set_flags_at(covered_from..=known_until, |flags| flags & !NO_DEFAULT);
        if has_gap {
            self.withhold_defaults(first.max(known_until + 1)..=lost_until);
        }
    }
}
