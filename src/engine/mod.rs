//! The join and the windows of one shard. No I/O, no clock of its own and no async.

mod catalog;
mod event;
mod gaps;
mod holders;
mod intake;
mod join;
mod journal;
mod ledger;
mod minutes;
mod report;
mod retire;
mod rules;
mod saved;
mod score;
mod tally;
mod windows;

use std::sync::Arc;

use catalog::{Classes, Segment, Versions};
pub use catalog::{MAX_CLASSES, MAX_NAME_BYTES, MAX_VERSIONS, ModelVersion, Name, TRUTH_WORDS};
pub use event::{
    Event, Id, MAX_SEGMENTS, Part, Prediction, Reason, Rejection, Seconds, Skew, Skewed, Stream, without_zero_fraction,
};
pub use intake::Arrival;
use join::{Join, Pairing};
use journal::{Ahead, Fact, Journal};
pub use ledger::{Ledger, StreamLedger};
use minutes::Minutes;
pub use minutes::{Batch, Chunk, Count, Measure, Minute, Sealed, Slice, Subject};
use parking_lot::RwLock;
pub use report::{Counts, Model, Rankings, Report, Summary, Unfair, is_unfair_share};
pub use rules::{FUTURE_SLACK, Rules, Window};
pub use saved::{Saved, SavedFormat1, SavedRows};
use tally::Tallies;
pub use windows::SharedBoard;
use windows::{Board, Pressure};

/// Rows that one step of expiry or of the clock may visit, which bounds pauses and the journal.
const STEP_ROWS: usize = 500_000;

pub struct Engine {
    rules: Arc<Rules>,
    classes: Classes,
    positive: Option<u16>,
    versions: Versions,
    segments: Vec<Segment>,
    /// Whether a version or segment value has been added since the board last took the names.
    renamed: bool,
    join: Join,
    journal: Journal,
    /// How many of the journal's changes have had their segment places resolved.
    placed: usize,
    ahead: Ahead,
    tallies: Tallies,
    minutes: Minutes,
    first_prediction_at: Seconds,
    /// The clock when unneeded names were last looked for.
    retired_at: Seconds,
    board: SharedBoard,
}

impl Engine {
    pub fn new(rules: Arc<Rules>, clock: Seconds) -> Self {
        Self::with_classes(Classes::new(&rules, &[]), rules, clock)
    }

    fn with_classes(classes: Classes, rules: Arc<Rules>, clock: Seconds) -> Self {
        let number = |name: &Option<String>| classes.find(name.as_ref()?);
        let pairing =
            Pairing { horizon: rules.horizon, wait: rules.wait, default_outcome: number(&rules.default_outcome) };
        Self {
            positive: number(&rules.positive),
            classes,
            versions: Versions::default(),
            segments: rules.segments.iter().map(|field| Segment::new(field, None)).collect(),
            renamed: true,
            join: Join::new(pairing, rules.keep(), clock),
            journal: Journal::default(),
            placed: 0,
            ahead: Ahead::default(),
            tallies: Tallies::default(),
            minutes: Minutes::default(),
            first_prediction_at: Seconds::MAX,
            retired_at: clock,
            board: Arc::new(RwLock::new(Board::new(rules.clone(), clock))),
            rules,
        }
    }

    pub fn board(&self) -> SharedBoard {
        self.board.clone()
    }

    pub fn clock(&self) -> Seconds {
        self.join.clock
    }

    pub fn memory_bytes(&self) -> usize {
        self.join.memory.bytes()
    }

    pub fn is_short_of_memory(&self) -> bool {
        self.join.memory.is_short()
    }

    pub fn allow_memory(&mut self, bytes: usize) {
        self.join.memory.allowance_bytes = bytes;
    }

    /// Coarsens score bins while the windows take more than `allowed` gives for their bytes.
    pub fn fit_windows(&mut self, allowed: impl FnMut(usize) -> usize) {
        if let Some(mut board) = self.board.try_write() {
            board.fit(allowed);
        }
    }

    pub fn holds_prediction(&self, id: Id) -> bool {
        self.join.holds_prediction(id)
    }

    /// Whether a prediction was ever accepted, or an outcome ever matched one.
    pub fn has_used(&self, stream: Stream) -> bool {
        match stream {
            Stream::Predictions => self.journal.ledger.streams[stream as usize].accepted > 0,
            Stream::Outcomes => !self.board.read().delays.is_empty(),
        }
    }

    /// Moves the clock forward, and counts what falls due.
    pub fn advance(&mut self, clock: Seconds) {
        self.join.flush(&mut self.journal);
        if clock <= self.join.clock {
            return;
        }
        let steps = (self.join.due_by(clock) / STEP_ROWS + 1) as Seconds;
        for steps_left in (1..=steps).rev() {
            self.join.advance(self.join.clock + (clock - self.join.clock) / steps_left, &mut self.journal);
            self.try_publish();
        }
    }

    /// Sets back a clock that followed a wrong time. What has left the windows stays gone.
    pub fn rewind(&mut self, clock: Seconds) {
        self.publish();
        self.join.rewind(clock, &mut self.journal);
        self.place_changes();
        let mut board = self.board.write();
        board.apply(&std::mem::take(&mut self.journal.changes), self.positive);
        board.rewind(clock);
        self.placed = 0;
    }

    /// Forgets some of the ids whose time is up, now that both streams have been read up to
    /// `watermark`. Regular calls forget them all.
    pub fn expire_some(&mut self, watermark: Seconds) {
        self.join.flush(&mut self.journal);
        self.join.expire(watermark, self.rules.keep() / 10, STEP_ROWS, &mut self.journal);
        self.join.make_room(&mut self.journal);
    }

    /// For streams that have been read up to the clock.
    pub fn expire_all(&mut self) {
        self.join.flush(&mut self.journal);
        self.join.expire(self.join.clock, 0, usize::MAX, &mut self.journal);
    }

    /// The ends of the waits that outcomes have missed since the last call, where the clock has not
    /// got there yet. Had it, those predictions would have been given the default outcome.
    pub fn take_missed_waits(&mut self) -> impl Iterator<Item = Seconds> {
        self.join.flush(&mut self.journal);
        self.journal.missed_waits.drain(..)
    }

    /// Shows everything offered so far on the board, unless the board is being read.
    pub fn try_publish(&mut self) -> bool {
        let board = self.board.clone();
        board.try_write().map(|mut board| self.update(&mut board)).is_some()
    }

    pub fn publish(&mut self) {
        self.update(&mut self.board.clone().write());
    }

    fn update(&mut self, board: &mut Board) {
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
        let (clock, memory) = (self.join.clock, &mut self.join.memory);
        board.advance(clock);
        while let Some(changes) = self.ahead.release(clock) {
            board.apply(&changes, self.positive);
        }
        self.ahead.hold(&mut self.journal.changes, clock);
        memory.ahead_bytes = self.ahead.bytes();
        board.apply(&self.journal.changes, self.positive);
        self.journal.changes.clear();
        self.journal.delays.drain(..).for_each(|delay| board.delays += u64::from(delay));
        self.tallies.release(clock, |at, tally, amount| board.tally(at, tally, amount));
        let shortened = memory.forgotten_until.map(|until| clock.saturating_sub(until));
        board.pressure = Pressure {
            bytes: memory.bytes(),
            horizon: self.rules.horizon.min(shortened.unwrap_or(Seconds::MAX)),
            admitted_share: memory.admitted_share(),
        };
        if memory.is_short() {
            memory.usual_delay = board.delays.value_at_quantile(0.99) as Seconds;
        }
        self.retire_unneeded(board);
        board.ledger = self.journal.ledger;
    }

    /// A place may have changed hands since a prediction was filed under it.
    fn place_changes(&mut self) {
        for (index, segment) in self.segments.iter_mut().enumerate() {
            for change in &mut self.journal.changes[self.placed..] {
                if let Fact::Pair(_) = change.fact {
                    change.segments[index] = segment.count(change.segments[index], change.predicted_at, change.at);
                }
            }
        }
        self.placed = self.journal.changes.len();
    }
}
