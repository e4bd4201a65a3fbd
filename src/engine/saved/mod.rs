//! An engine's state as plain data, and its revival under rules that may have changed since.

mod format1;

use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::sync::Arc;

pub use format1::SavedFormat1;
use serde::{Deserialize, Serialize};

use super::catalog::{Classes, Name, NumberedVersion, Segment, UNRECORDED};
use super::join::{Pairing, Row, TABLES, Table, Terms, read_stored};
use super::journal::Ahead;
use super::minutes::Minutes;
use super::spill::{Disk, DiskError, Manifest, Thinning};
use super::tally::Tallies;
use super::windows::{Bucket, Cell, Scope, Timeline};
use super::{Engine, Ledger, MAX_SEGMENTS, Rules, Seconds, Stream};

/// Everything but the rows, which are too many to copy. Part of the stored format.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    clock: Seconds,
    classes: Vec<Name>,
    positive: Option<String>,
    pairing: Pairing,
    versions: Vec<NumberedVersion>,
    segments: Vec<Segment>,
    series: Vec<SavedSeries>,
    outcomes: SavedTimeline,
    ahead: Ahead,
    tallies: Tallies,
    minutes: Minutes,
    ledger: Ledger,
    delays: Vec<(u64, u64)>,
    lost_until: Option<Seconds>,
    expired_until: Option<Seconds>,
    expired_before: Seconds,
    first_prediction_at: Seconds,
    imported: Vec<RangeInclusive<Seconds>>,
    nameless: u64,
    thinning: Thinning,
    runs: Manifest,
    /// Set for format 1, whose tables follow each other with no counts between.
    #[serde(skip)]
    table_rows: Option<Vec<u32>>,
}

#[derive(Serialize, Deserialize)]
struct SavedSeries {
    version: u16,
    coarseness: u8,
    timeline: SavedTimeline,
}

#[derive(Default, Serialize, Deserialize)]
struct SavedTimeline {
    /// By place.
    cells: Vec<Cell>,
    /// Each with its last second.
    buckets: Vec<(Seconds, Bucket)>,
}

impl SavedTimeline {
    fn of(timeline: &Timeline, clock: Seconds) -> Self {
        let buckets = timeline.buckets(clock).map(|(times, bucket)| (*times.end(), bucket.clone()));
        Self { cells: timeline.places.cells().to_vec(), buckets: buckets.collect() }
    }

    fn add_to(self, timeline: &mut Timeline, map: impl Fn(Cell) -> Option<Cell>) {
        for (time, bucket) in self.buckets {
            if let Some(mut moment) = timeline.at(time) {
                for (cell, amount) in bucket.amounts(&self.cells) {
                    map(cell).into_iter().for_each(|cell| moment.add(cell, amount));
                }
            }
        }
    }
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
        self.ledger.streams[Stream::Predictions as usize].accepted > 0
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
        engine.join.tables.get_mut(self.next_table)?.rows.thaw(&mut self.bytes);
        self.next_table += 1;
        Some(&self.bytes)
    }
}

impl Engine {
    pub fn row_bytes(&self) -> usize {
        self.join.memory.rows * size_of::<Row>()
    }

    /// The engine may go on working while the rows are taken, and they are still those of this moment.
    /// They are all of them if `whole`, and otherwise those that have changed since the last save.
    pub fn save(&mut self, whole: bool) -> io::Result<(Saved, SavedRows)> {
        self.publish();
        if let Some(trouble) = self.trouble().filter(|trouble| trouble.blocks_events()) {
            return Err(io::Error::other(trouble.error.to_string()));
        }
        let runs = self.join.spill.manifest().map_err(io::Error::other)?;
        for table in &mut self.join.tables {
            if whole {
                table.rows.forget_stored();
            }
            table.rows.freeze();
        }
        let board = self.board.read();
        let series = board.series.iter().map(|(&version, series)| SavedSeries {
            version,
            coarseness: series.coarseness,
            timeline: SavedTimeline::of(&series.timeline, board.clock),
        });
        let saved = Saved {
            clock: self.clock(),
            classes: self.classes.names().to_vec(),
            positive: self.rules.positive.clone(),
            pairing: self.join.terms.pairing,
            versions: self.versions.all().cloned().collect(),
            segments: self.segments.clone(),
            series: series.collect(),
            outcomes: SavedTimeline::of(&board.outcomes, board.clock),
            ahead: self.ahead.clone(),
            tallies: self.tallies.clone(),
            minutes: self.minutes.clone(),
            ledger: self.journal.ledger,
            delays: board
                .delays
                .iter_recorded()
                .map(|step| (step.value_iterated_to(), step.count_at_value()))
                .collect(),
            lost_until: self.join.lost_until,
            expired_before: self.join.expired_before,
            expired_until: self.join.expired_until,
            first_prediction_at: self.first_prediction_at,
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
        engine.journal.ledger = saved.ledger;
        engine.join.lost_until = saved.lost_until;
        engine.join.expired_before = saved.expired_before;
        (engine.imported, engine.journal.thinning) = (saved.imported, saved.thinning);
        engine.join.nameless = saved.nameless;
        engine.publish();
        engine.restore_board(saved.series, &saved.delays, &old_columns);
        saved.outcomes.add_to(&mut engine.board.write().outcomes, Some);

        let in_new_columns = |old: [u8; MAX_SEGMENTS]| {
            std::array::from_fn(|column| {
                old_columns.get(column).copied().flatten().map_or(UNRECORDED, |old_column| old[old_column])
            })
        };
        engine.minutes = saved.minutes;
        engine.minutes.move_segments(|old| new_column(&old_columns, old));
        engine.ahead = saved.ahead;
        engine.ahead.changes_mut().for_each(|change| change.segments = in_new_columns(change.segments));
        let same_columns = old_columns.iter().copied().eq((0..saved.segments.len()).map(Some));
        if !same_columns {
            saved.runs.move_segments(std::array::from_fn(|column| Some((*old_columns.get(column)?)? as u8)));
        }
        engine.join.spill.open(saved.runs, engine.join.memory.index_allowance())?;

        let counted_on = Terms { pairing: saved.pairing, clock: saved.clock };
        let mut rows = Vec::new();
        for number in 0..TABLES {
            for (name, input) in &mut *row_files {
                let read = match &saved.table_rows {
                    Some(lengths) => format1::read_table(input, lengths[number], &mut rows),
                    None => read_stored(input, &mut rows),
                };
                read.map_err(|error| DiskError::reading(name, error))?;
            }
            if !same_columns {
                rows.iter_mut().for_each(|row| row.segments = in_new_columns(row.segments));
            }
            engine.adopt(number, &rows, &counted_on, same_columns);
        }
        if counted_on != engine.join.terms {
            engine.revise_disk(
                counted_on,
                |_| true,
                |join, table, journal| {
                    join.recount(table, &counted_on, |row| row.flags, journal);
                },
            );
        }
        match engine.join.trouble.take_if(|trouble| trouble.is_lasting) {
            Some(trouble) => Err(trouble.error),
            None => Ok(engine),
        }
    }

    /// Takes over a stored table, whose pairs were counted on the terms `counted_on`.
    fn adopt(&mut self, number: usize, rows: &[Row], counted_on: &Terms, is_as_stored: bool) {
        let journal = &mut self.journal;
        self.join.with_table(number, |join, table| {
            *table = Table::new(rows);
            if is_as_stored {
                table.rows.mark_stored();
            }
            rows.iter().for_each(|row| journal.holders.count(row, 1));
            join.recount(table, counted_on, |row| row.flags, journal);
        });
        self.publish();
    }

    fn restore_board(&mut self, series: Vec<SavedSeries>, delays: &[(u64, u64)], old_columns: &[Option<usize>]) {
        let in_new_column = |mut cell: Cell| {
            if let Some(scope) = cell.scope_mut().filter(|scope| **scope != Scope::WHOLE) {
                scope.segment = new_column(old_columns, scope.segment)?;
            }
            Some(cell)
        };
        let mut board = self.board.write();
        for saved in series {
            let Some(series) = board.series.get_mut(&saved.version) else { continue };
            series.coarseness = saved.coarseness;
            saved.timeline.add_to(&mut series.timeline, in_new_column);
        }
        for &(delay, count) in delays {
            board.delays.record_n(delay, count).expect("the histogram grows as needed");
        }
    }
}

/// `old_columns` gives for each segment the position that it had when it was stored.
fn new_column(old_columns: &[Option<usize>], old: u8) -> Option<u8> {
    old_columns.iter().position(|&column| column == Some(old.into())).map(|column| column as u8)
}
