//! An engine's state as plain data, and its revival under rules that may have changed since.

mod format1;
mod series;
mod sources;

use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::sync::Arc;

pub use format1::SavedFormat1;
use serde::{Deserialize, Serialize};
use series::{SavedSeries, SavedTimeline};
use sources::SourceChange;

use super::catalog::{Classes, Name, NumberedVersion, Segment, UNRECORDED};
use super::future::FutureChanges;
use super::join::{ExtraColumns, Join, JoinContext, JoinRules, Table, read_stored};
use super::journal::Journal;
use super::minutes::Minutes;
use super::row::{NO_SOURCE, TABLES};
use super::spill::{Disk, DiskError, Manifest, Thinning};
use super::tally::Tallies;
use super::windows::{Cell, Scope};
use super::{Engine, EventCounts, MAX_SEGMENTS, NO_LABEL, OutcomeSource, Rules, Seconds, Stream};

/// Everything but the rows, which are too many to copy. Part of the stored format.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    clock: Seconds,
    classes: Vec<Name>,
    positive: Option<String>,
    join_rules: JoinRules,
    sources: Vec<OutcomeSource>,
    versions: Vec<NumberedVersion>,
    segments: Vec<Segment>,
    series: Vec<SavedSeries>,
    outcomes: SavedTimeline<i64>,
    future: FutureChanges,
    tallies: Tallies,
    minutes: Minutes,
    event_counts: EventCounts,
    delays: Vec<(u64, u64)>,
    lost_until: Option<Seconds>,
    expired_until: Option<Seconds>,
    expired_before: Seconds,
    first_prediction_at: Seconds,
    imported: Vec<RangeInclusive<Seconds>>,
    former_ids_until: Seconds,
    nameless: u64,
    thinning: Thinning,
    runs: Manifest,
    /// Set for format 1, whose tables follow each other with no counts between.
    #[serde(skip)]
    table_rows: Option<Vec<u32>>,
}

impl Saved {
    pub fn clock(&self) -> Seconds {
        self.clock
    }

    /// The files of its runs.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.runs.files()
    }

    /// Whether it holds history that did not come from Kafka.
    pub fn has_imports(&self) -> bool {
        !self.imported.is_empty()
    }

    pub fn has_predictions(&self) -> bool {
        self.event_counts.streams[Stream::Predictions as usize].accepted > 0
    }

    /// Why these counts would be wrong under `rules`, if they would.
    pub fn conflict(&self, rules: &Rules) -> Option<String> {
        let folded = |name: &Option<String>| name.as_ref().map(|name| name.to_lowercase());
        if folded(&self.positive) != folded(&rules.positive) {
            let kind = |positive: &Option<String>| match positive {
                Some(class) => format!("binary with the positive class {class:?}"),
                None => "multiclass".into(),
            };
            return Some(format!("the task was {} and is now {}", kind(&self.positive), kind(&rules.positive)));
        }
        if self.classes.first().is_some_and(|first| **first == *NO_LABEL) != rules.multilabel {
            return Some("`multilabel` has changed".into());
        }
        rules.classes.as_ref()?;
        let declared = Classes::new(rules, &[]);
        let mut numbers = hashbrown::HashSet::new();
        let gone = self.classes.iter().filter(|class| !class.is_empty()).find(|class| {
            let same = |&number: &u16| declared.names()[usize::from(number)].to_lowercase() == class.to_lowercase();
            !declared.find(class).filter(same).is_some_and(|number| numbers.insert(number))
        })?;
        Some(format!("it holds the class {gone:?}, which `classes` no longer lists"))
    }
}

/// The rest of a saved state, a part at a time.
pub struct SavedRows {
    next_table: usize,
    bytes: Vec<u8>,
}

impl SavedRows {
    /// Must be called to the end even if the parts are of no use, since until then old ids stay.
    pub fn next(&mut self, engine: &mut Engine) -> Option<&[u8]> {
        self.bytes.clear();
        engine.join.tables.get_mut(self.next_table)?.thaw(&mut self.bytes);
        self.next_table += 1;
        Some(&self.bytes)
    }
}

impl Engine {
    pub fn row_bytes(&self) -> usize {
        self.join.memory.rows * self.rules.stored_row_bytes()
    }

    /// The engine may go on working while the rows are taken, and they are still those of this moment.
    /// They are all of them if `whole`, and otherwise those that have changed since the last save.
    pub fn save(&mut self, whole: bool) -> io::Result<(Saved, SavedRows)> {
        self.publish();
        if let Some(disk_fault) = self.disk_fault().filter(|disk_fault| disk_fault.blocks_events()) {
            return Err(io::Error::other(disk_fault.error.to_string()));
        }
        let runs = self.join.spill.manifest().map_err(io::Error::other)?;
        for table in &mut self.join.tables {
            if whole {
                table.forget_stored();
            }
            table.freeze();
        }
        let window_store = self.window_store.read();
        let series =
            window_store.series.iter().map(|(&version, series)| SavedSeries::of(version, series, window_store.clock));
        let saved = Saved {
            clock: self.clock(),
            classes: self.classes.names().to_vec(),
            positive: self.rules.positive.clone(),
            join_rules: self.join.context.join_rules,
            sources: self.rules.sources.clone(),
            versions: self.versions.all().cloned().collect(),
            segments: self.segments.clone(),
            series: series.collect(),
            outcomes: SavedTimeline::of(&window_store.outcomes, window_store.clock),
            future: self.future.clone(),
            tallies: self.tallies.clone(),
            minutes: self.minutes.clone(),
            event_counts: self.journal.event_counts,
            delays: window_store
                .delays
                .iter_recorded()
                .map(|step| (step.value_iterated_to(), step.count_at_value()))
                .collect(),
            lost_until: self.join.lost_until,
            expired_before: self.join.expired_before,
            expired_until: self.join.expired_until,
            first_prediction_at: self.first_prediction_at,
            former_ids_until: self.former_ids_until,
            nameless: self.join.nameless,
            imported: self.imported.clone(),
            thinning: self.journal.thinning.clone(),
            runs,
            table_rows: None,
        };
        Ok((saved, SavedRows { next_table: 0, bytes: Vec::new() }))
    }

    /// `row_files` are the names and the verified bytes of the saves since the last whole one, oldest first.
    pub fn restore(
        rules: Arc<Rules>,
        mut saved: Saved,
        row_files: &mut [(String, impl Read)],
        disk: Arc<dyn Disk>,
        memory_bytes: usize,
    ) -> Result<Self, DiskError> {
        let mut engine = Self::with_classes(Classes::new(&rules, &saved.classes), rules.clone(), saved.clock);
        engine.spill_to(disk);
        engine.allow_memory(memory_bytes);
        let old_columns: Vec<_> =
            rules.segments.iter().map(|field| saved.segments.iter().position(|old| old.field == *field)).collect();
        for (segment, old) in engine.segments.iter_mut().zip(&old_columns) {
            *segment = Segment::new(&segment.field, old.map(|old| &saved.segments[old]));
        }
        saved.versions.into_iter().for_each(|version| engine.versions.insert(version));
        (engine.tallies, engine.first_prediction_at) = (saved.tallies, saved.first_prediction_at);
        engine.join.expired_until = saved.expired_until;
        engine.journal.event_counts = saved.event_counts;
        engine.join.lost_until = saved.lost_until;
        engine.join.expired_before = saved.expired_before;
        (engine.imported, engine.journal.thinning) = (saved.imported, saved.thinning);
        (engine.join.nameless, engine.former_ids_until) = (saved.nameless, saved.former_ids_until);
        if saved.table_rows.is_some() {
            engine.expect_former_ids();
        }
        engine.join.context.join_rules.heard_until = saved.join_rules.heard_until;
        engine.publish();

        let sources = SourceChange::new(&saved.sources, &rules);
        let in_new_columns = |old: [u8; MAX_SEGMENTS]| {
            std::array::from_fn(|column| {
                old_columns.get(column).copied().flatten().map_or(UNRECORDED, |old_column| old[old_column])
            })
        };
        for series in &mut saved.series {
            series.examples.retain(|example| {
                let source = example.address.source.checked_sub(1).map(|outcomes| sources.position(outcomes));
                (example.segments, example.address.source) =
                    (in_new_columns(example.segments), source.map_or(0, |at| at + 1));
                source != Some(NO_SOURCE) && (example.is_real || saved.join_rules.wait == rules.wait)
            });
        }
        let keeps_scores = saved.join_rules.sampled_outcomes || !rules.sampled_outcomes;
        engine.restore_board(saved.series, &saved.delays, &old_columns, keeps_scores);
        saved.outcomes.add_to(&mut engine.window_store.write().outcomes, Some);
        engine.minutes = saved.minutes;
        engine.minutes.move_segments(|old| new_column(&old_columns, old));
        engine.future = saved.future;
        engine.future.changes_mut().for_each(|change| change.segments = in_new_columns(change.segments));
        let same_columns = old_columns.iter().copied().eq((0..saved.segments.len()).map(Some));
        if !same_columns {
            saved.runs.move_segments(std::array::from_fn(|column| Some((*old_columns.get(column)?)? as u8)));
        }
        engine.join.spill.open(saved.runs, engine.join.memory.index_allowance())?;

        let counted_on = JoinContext { join_rules: saved.join_rules, clock: saved.clock };
        let recount = |join: &mut Join, table: &mut Table, journal: &mut Journal| {
            join.recount(table, &counted_on, |row| sources.apply(row), journal);
        };
        // After any other change of the join rules, the detector starts afresh.
        engine.repair_minutes(sources.changes_rows && counted_on == engine.join.context);
        let (mut rows, mut extras) = (Vec::new(), Vec::new());
        for number in 0..TABLES {
            for (name, input) in &mut *row_files {
                let read = match &saved.table_rows {
                    Some(lengths) => format1::read_table(input, lengths[number], &mut rows),
                    None => read_stored(input, &mut rows).and_then(|()| ExtraColumns::read_stored(input, &mut extras)),
                };
                read.map_err(|error| DiskError::reading(name, error))?;
            }
            if !same_columns {
                rows.iter_mut().for_each(|row| row.segments = in_new_columns(row.segments));
            }
            let mut stored = Table::new(&rows);
            stored.extras = ExtraColumns::of(&extras);
            if same_columns {
                stored.mark_stored();
            }
            rows.iter().for_each(|row| engine.journal.references.count(row, 1));
            engine.join.with_table(number, |join, table| {
                *table = stored;
                recount(join, table, &mut engine.journal);
            });
            engine.publish();
        }
        if counted_on != engine.join.context || sources.changes_rows {
            engine.revise_disk(counted_on, |_| true, recount);
        }
        engine.repair_minutes(false);
        match engine.join.disk_fault.take_if(|disk_fault| disk_fault.is_lasting) {
            Some(disk_fault) => Err(disk_fault.error),
            None => Ok(engine),
        }
    }

    /// Scores that were not counted by predicted class cannot be weighted by it, so then none `keeps_scores`.
    fn restore_board(
        &mut self,
        series: Vec<SavedSeries>,
        delays: &[(u64, u64)],
        old_columns: &[Option<usize>],
        keeps_scores: bool,
    ) {
        let in_new_column = |mut cell: Cell| {
            if let Some(scope) = cell.scope_mut().filter(|scope| **scope != Scope::WHOLE) {
                scope.segment = new_column(old_columns, scope.segment)?;
            }
            (keeps_scores || !cell.is_of_scores()).then_some(cell)
        };
        let mut window_store = self.window_store.write();
        for saved in series {
            let Some(series) = window_store.series.get_mut(&saved.version) else { continue };
            saved.add_to(series, &self.rules, self.join.context.clock, in_new_column);
        }
        for &(delay, count) in delays {
            window_store.delays.record_n(delay, count).expect("the histogram grows as needed");
        }
    }
}

/// `old_columns` gives for each segment the position that it had when it was stored.
fn new_column(old_columns: &[Option<usize>], old: u8) -> Option<u8> {
    old_columns.iter().position(|&column| column == Some(old.into())).map(|column| column as u8)
}
