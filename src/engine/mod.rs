//! The join and the windows of one shard. No I/O, no clock of its own and no async.

mod catalog;
mod change;
mod event;
mod examples;
mod future;
mod gaps;
mod references;
mod import;
mod intake;
mod join;
mod journal;
mod label_sets;
mod event_counts;
mod limits;
mod minutes;
mod publish;
mod report;
mod retire;
mod row;
mod rules;
mod saved;
mod score;
mod spelling;
mod spill;
mod tally;
mod disk_fault;
mod windows;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub use catalog::{Classes, MAX_CLASSES, MAX_NAME_BYTES, MAX_VERSIONS, ModelVersion, Name, TRUTH_WORDS};
use catalog::{Segment, Versions};
pub use disk_fault::DiskFault;
pub use event::{
    Event, Id, MAX_AMOUNT, MAX_LABELS, MAX_SEGMENTS, MAX_SOURCES, MAX_WEIGHT, NO_LABEL, Part, Prediction, Reason,
    Rejection, Seconds, Skew, Skewed, Stream, TOP_CLASSES,
};
pub use event_counts::{EventCounts, StreamCounts};
pub use examples::{Address, MAX_EXAMPLES};
use future::FutureChanges;
pub use import::Import;
pub use intake::Arrival;
pub use join::ROW_BYTES;
use join::{Join, JoinContext, JoinRules};
use journal::Journal;
use minutes::Minutes;
pub use minutes::{Batch, Chunk, Count, Measure, Minute, REPAIR, Sealed, Slice, Subject};
use parking_lot::RwLock;
pub use report::{
    Counts, MissingLabels, Mistake, Model, Rankings, Report, Selective, Shared, Summary, Unfair, is_unfair_share,
};
pub use rules::{FUTURE_SLACK, OutcomeSource, Rules, Window, follow_source};
pub use saved::{Saved, SavedFormat1, SavedRows};
pub use score::as_stored;
pub use spelling::{bare_class, composed, from_exponent_form, unwrapped, without_zero_fraction};
pub use spill::{Disk, DiskError, DiskFile, Merge, Merged};
use tally::Tallies;
use windows::WindowStore;
pub use windows::{Lifetime, SharedWindowStore};

/// Rows that one step of expiry or of the clock may visit, which bounds pauses and the journal.
const STEP_ROWS: usize = 500_000;

pub struct Engine {
    rules: Arc<Rules>,
    classes: Classes,
    positive: Option<u16>,
    versions: Versions,
    segments: Vec<Segment>,
    /// Whether a version or segment value has been added since the window store last took the names.
    renamed: bool,
    join: Join,
    journal: Journal,
    /// How many of the journal's changes have had their segment slots resolved.
    resolved: usize,
    future: FutureChanges,
    tallies: Tallies,
    minutes: Minutes,
    first_prediction_at: Seconds,
    /// The times for which an import has counted the predictions that have no id.
    imported: Vec<RangeInclusive<Seconds>>,
    /// Up to this clock, ids may be held as format 1 hashed them: in whatever spelling they came.
    former_ids_until: Seconds,
    /// The clock when unneeded names were last looked for.
    retired_at: Seconds,
    window_store: SharedWindowStore,
}

impl Engine {
    pub fn new(rules: Arc<Rules>, clock: Seconds) -> Self {
        Self::with_classes(Classes::new(&rules, &[]), rules, clock)
    }

    fn with_classes(classes: Classes, rules: Arc<Rules>, clock: Seconds) -> Self {
        let number = |name: &Option<String>| classes.find(name.as_ref()?);
        let join_rules = JoinRules {
            horizon: rules.horizon,
            wait: rules.wait,
            default_outcome: number(&rules.default_outcome),
            sampled_outcomes: rules.sampled_outcomes,
            heard_until: Seconds::MAX,
        };
        Self {
            positive: number(&rules.positive),
            classes,
            versions: Versions::default(),
            segments: rules.segments.iter().map(|field| Segment::new(field, None)).collect(),
            renamed: true,
            join: Join::new(JoinContext { join_rules, clock }, &rules),
            journal: Journal { has_label_sets: rules.multilabel, ..Journal::default() },
            resolved: 0,
            future: FutureChanges::default(),
            tallies: Tallies::default(),
            minutes: Minutes::default(),
            first_prediction_at: Seconds::MAX,
            imported: Vec::new(),
            former_ids_until: 0,
            retired_at: clock,
            window_store: Arc::new(RwLock::new(WindowStore::new(rules.clone(), clock))),
            rules,
        }
    }

    pub fn window_store(&self) -> SharedWindowStore {
        self.window_store.clone()
    }

    /// `Seconds::MAX` before the first.
    pub fn first_prediction_at(&self) -> Seconds {
        self.first_prediction_at
    }

    pub fn clock(&self) -> Seconds {
        self.join.context.clock
    }

    /// Looking on disk may take a read.
    pub fn holds_prediction(&mut self, id: Id, on_disk_too: bool) -> bool {
        self.join.rows_of(id, on_disk_too).iter().any(|wide| wide.row.has_prediction())
    }

    /// Whether an id has had events whose order in time decides what counts, since this engine was made.
    pub fn has_had_repeats(&self) -> bool {
        self.journal.has_had_repeats
    }

    pub fn has_former_ids(&self) -> bool {
        self.clock() < self.former_ids_until
    }

    /// Whether the id of a former spelling is held. An event that then joins it keeps it for longer.
    pub fn claim_former_id(&mut self, id: Id) -> bool {
        let is_held = !self.join.rows_of(id, true).is_empty();
        if is_held {
            self.expect_former_ids();
        }
        is_held
    }

    /// Twice as long as ids are kept, since they also wait for a feed that is late.
    fn expect_former_ids(&mut self) {
        self.former_ids_until = self.clock().saturating_add(self.rules.keep().saturating_mul(2));
    }

    /// Whether a prediction was ever accepted, or an outcome ever matched one.
    pub fn has_used(&self, stream: Stream) -> bool {
        match stream {
            Stream::Predictions => self.journal.event_counts.streams[stream as usize].accepted > 0,
            Stream::Outcomes => !self.window_store.read().delays.is_empty(),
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
            self.join.advance(self.join.context.clock + (clock - self.clock()) / steps_left, &mut self.journal);
            self.try_publish();
        }
    }

    /// Sets back a clock that followed a wrong time. What has left the windows stays gone.
    pub fn rewind(&mut self, clock: Seconds) {
        self.publish();
        let before = self.join.context;
        self.join.context.clock = clock;
        self.join.expired_before = self.join.expired_before.min(clock.saturating_sub(self.rules.keep()));
        // The window store keeps its clock meanwhile, so each pair is taken back from the bucket that has it.
        let wait = self.rules.wait;
        self.recount(before, |run| wait.is_some_and(|wait| run.times.1.saturating_add(wait) > clock), |row| row);
        self.publish();
        self.window_store.write().rewind(clock);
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
            self.join.context,
            |run| run.kept_from.0 < before,
            |join, table, journal| {
                join.forget(table, before, journal);
            },
        );
        self.join.expire(self.clock(), 0, usize::MAX, &mut self.journal);
    }

    /// The sources and the ends of the waits that outcomes have missed since the last call, where the clock has not
    /// got there yet. Had it, those predictions would have been given the default outcome.
    pub fn take_missed_waits(&mut self) -> impl Iterator<Item = (u8, Seconds)> {
        self.join.flush(&mut self.journal);
        self.journal.missed_waits.drain(..)
    }
}
