//! Takes what the join has journalled to the windows and the minutes, each change when its time has come.

use super::catalog::Segment;
use super::examples::Mistake;
use super::journal::Change;
use super::windows::{Board, Pressure};
use super::{Engine, Skew, Trouble};

impl Engine {
    /// Shows everything offered so far on the board, unless the board is being read.
    pub fn try_publish(&mut self) -> bool {
        let board = self.board.clone();
        board.try_write().map(|mut board| self.update(&mut board)).is_some()
    }

    pub fn publish(&mut self) {
        self.update(&mut self.board.clone().write());
    }

    pub(super) fn update(&mut self, board: &mut Board) {
        self.join.flush(&mut self.journal);
        self.place_changes();
        self.placed = 0;
        self.journal.shrink();
        if std::mem::take(&mut self.classes.discovered) || self.renamed {
            board.classes = self.classes.names().to_vec();
        }
        if std::mem::take(&mut self.renamed) {
            board.segment_values = self.segments.iter().map(Segment::values).collect();
            board.set_versions(&self.versions);
        }
        for (version, at) in self.journal.conflicts.drain(..) {
            // The versions past the limit share one name, so theirs are no conflicts.
            if board.series.get(&version).is_some_and(|series| !series.name.is_other()) {
                self.journal.ledger.conflicts += 1;
                self.tallies.add_skew(&self.rules, at, version, Skew::Conflict);
            }
        }
        if self.journal.keeps_labels {
            self.count_minutes();
        }
        self.update_examples(board);
        board.advance(self.clock(), self.positive);
        self.count_due(board);
        for (delay, weight) in self.journal.delays.drain(..) {
            board.delays.record_n(delay.into(), weight.into()).expect("the histogram grows as needed");
        }
        self.tallies.release(board.clock, |at, tally, amount| board.tally(at, tally, amount));
        board.pressure = Pressure {
            memory_bytes: self.memory_bytes(),
            disk_bytes: self.disk_bytes(),
            kept_share: self.journal.thinning.lowest_share(),
        };
        self.retire_unneeded(board);
        board.ledger = self.journal.ledger;
        let [predictions, outcomes] = self.join.spill.pending();
        for (stream, pending) in board.ledger.streams.iter_mut().zip([predictions + self.ahead.waiting(), outcomes]) {
            stream.pending = stream.pending.saturating_add_signed(pending);
        }
    }

    fn update_examples(&mut self, board: &mut Board) {
        let (wait, positive, clock) = (self.rules.wait.unwrap_or(0), self.positive, board.clock);
        for mistake in self.journal.mistakes.drain(..) {
            match mistake {
                Mistake::Mended(row) => {
                    board
                        .series
                        .get_mut(&row.version)
                        .into_iter()
                        .for_each(|series| series.examples.remove(&row, wait, positive));
                }
                Mistake::Found(mut example) => {
                    for (segment, place) in self.segments.iter_mut().zip(&mut example.segments) {
                        *place = segment.count(*place, example.predicted_at, example.known_at);
                    }
                    if let Some(series) = board.series.get_mut(&example.version) {
                        series.examples.add(example, wait, positive, clock);
                    }
                }
            }
        }
    }

    /// Applies the changes that the board's clock has reached, and keeps the others for later.
    fn count_due(&mut self, board: &mut Board) {
        while let Some(mut changes) = self.ahead.release(board.clock) {
            self.apply(&mut changes, board);
        }
        let mut changes = std::mem::take(&mut self.journal.changes);
        self.ahead.hold(&mut changes, board.clock);
        loop {
            if !self.trouble().is_some_and(Trouble::blocks_events)
                && let Err(error) = self.join.spill.fire_timers(board.clock, &mut changes)
            {
                self.join.trouble = Some(Trouble::passing(error));
            }
            if changes.is_empty() {
                break;
            }
            self.apply(&mut changes, board);
        }
        self.journal.changes = changes;

        let join = &mut self.join;
        join.memory.ahead_bytes = self.ahead.bytes();
        if join.memory.has_too_many_changes(join.spill.memory_bytes())
            && join.spill.has_disk()
            && join.trouble.is_none()
        {
            join.trouble = join.spill.write_timers(&mut self.ahead).err().map(Trouble::passing);
            join.memory.ahead_bytes = self.ahead.bytes();
        }
    }

    /// Leaves `changes` empty.
    fn apply(&mut self, changes: &mut Vec<Change>, board: &mut Board) {
        if self.is_thinned() {
            let thinning = &self.journal.thinning;
            changes.iter_mut().for_each(|change| change.delta *= thinning.weight(change.predicted_at, change.rank));
        }
        if self.journal.keeps_labels && self.rules.default_outcome.is_some() {
            self.journal.labels.extend(changes.iter().filter_map(Change::default_label));
            self.count_labels();
        }
        board.apply(changes, self.positive);
        changes.clear();
    }

    /// A place may have changed hands since a prediction was filed under it.
    pub(super) fn place_changes(&mut self) {
        for (index, segment) in self.segments.iter_mut().enumerate() {
            for change in &mut self.journal.changes[self.placed..] {
                if change.fact.class().is_some() {
                    change.segments[index] = segment.count(change.segments[index], change.predicted_at, change.at);
                }
            }
        }
        self.placed = self.journal.changes.len();
    }
}
