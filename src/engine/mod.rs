//! The join and the windows of one shard. No I/O, no clock of its own and no async.

mod catalog;
mod event;
mod gaps;
mod holders;
mod import;
mod intake;
mod join;
mod journal;
mod ledger;
mod limits;
mod minutes;
mod report;
mod retire;
mod rules;
mod saved;
mod score;
mod spill;
mod tally;
mod trouble;
mod windows;

use std::ops::RangeInclusive;
use std::sync::Arc;

use catalog::{Classes, Segment, Versions};
pub use catalog::{MAX_CLASSES, MAX_NAME_BYTES, MAX_VERSIONS, ModelVersion, Name, TRUTH_WORDS};
pub use event::{
    Event, Id, MAX_SEGMENTS, Part, Prediction, Reason, Rejection, Seconds, Skew, Skewed, Stream, without_zero_fraction,
};
pub use import::Import;
pub use intake::Arrival;
pub use join::ROW_BYTES;
use join::{Join, Pairing, Terms};
use journal::{Ahead, Change, Journal};
pub use ledger::{Ledger, StreamLedger};
use minutes::Minutes;
pub use minutes::{Batch, Chunk, Count, Measure, Minute, Sealed, Slice, Subject};
use parking_lot::RwLock;
pub use report::{Counts, Model, Rankings, Report, Summary, Unfair, is_unfair_share};
pub use rules::{FUTURE_SLACK, Rules, Window};
pub use saved::{Saved, SavedFormat1, SavedRows};
pub use spill::{Disk, DiskError, DiskFile, Merge, Merged};
use tally::Tallies;
pub use trouble::Trouble;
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
    /// The times for which an import has counted the predictions that have no id.
    imported: Vec<RangeInclusive<Seconds>>,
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
            join: Join::new(Terms { pairing, clock }, &rules),
            journal: Journal::default(),
            placed: 0,
            ahead: Ahead::default(),
            tallies: Tallies::default(),
            minutes: Minutes::default(),
            first_prediction_at: Seconds::MAX,
            imported: Vec::new(),
            retired_at: clock,
            board: Arc::new(RwLock::new(Board::new(rules.clone(), clock))),
            rules,
        }
    }

    pub fn board(&self) -> SharedBoard {
        self.board.clone()
    }

    pub fn clock(&self) -> Seconds {
        self.join.terms.clock
    }

    /// Looking on disk may take a read.
    pub fn holds_prediction(&mut self, id: Id, on_disk_too: bool) -> bool {
        self.join.holds_prediction(id, on_disk_too)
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
        if clock <= self.clock() {
            return;
        }
        let steps = (self.join.due_by(clock) / STEP_ROWS + 1) as Seconds;
        for steps_left in (1..=steps).rev() {
            self.join.advance(self.join.terms.clock + (clock - self.clock()) / steps_left, &mut self.journal);
            self.try_publish();
        }
    }

    /// Sets back a clock that followed a wrong time. What has left the windows stays gone.
    pub fn rewind(&mut self, clock: Seconds) {
        self.publish();
        let before = self.join.terms;
        self.join.terms.clock = clock;
        self.join.expired_before = self.join.expired_before.min(clock.saturating_sub(self.rules.keep()));
        // The board keeps its clock meanwhile, so each pair is taken back from the bucket that has it.
        let wait = self.rules.wait;
        self.recount(before, |run| wait.is_some_and(|wait| run.times.1.saturating_add(wait) > clock), |row| row.flags);
        self.publish();
        self.board.write().rewind(clock);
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
        let before = self.clock().saturating_sub(self.rules.keep());
        self.revise_disk(
            self.join.terms,
            |run| run.kept_from.0 < before,
            |join, table, journal| {
                join.forget(table, before, journal);
            },
        );
        self.join.expire(self.clock(), 0, usize::MAX, &mut self.journal);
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
        board.advance(self.clock());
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
        if join.memory.has_too_many_changes(join.spill.index_bytes()) && join.spill.has_disk() && join.trouble.is_none()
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
    fn place_changes(&mut self) {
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
