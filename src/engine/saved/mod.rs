//! An engine's state as plain data, and its revival under rules that may have changed since.

mod format1;

use std::sync::Arc;

pub use format1::SavedFormat1;
use serde::{Deserialize, Serialize};

use super::catalog::{Classes, Name, NumberedVersion, Segment, UNRECORDED};
use super::join::{Pairing, Row, TABLES};
use super::journal::Ahead;
use super::minutes::Minutes;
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
    forgotten_until: Option<Seconds>,
    first_prediction_at: Seconds,
    nameless: u64,
    table_rows: Vec<u32>,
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
    rows: Vec<Row>,
}

impl SavedRows {
    /// Must be called to the end even if the parts are of no use, since until then old ids stay.
    pub fn next(&mut self, engine: &mut Engine) -> Option<&[u8]> {
        engine.join.tables.get_mut(self.next_table)?.rows.thaw(&mut self.rows);
        self.next_table += 1;
        Some(bytemuck::cast_slice(&self.rows))
    }
}

impl Engine {
    /// The engine may go on working while the rows are taken, and they are still those of this moment.
    pub fn save(&mut self) -> (Saved, SavedRows) {
        self.publish();
        self.join.tables.iter_mut().for_each(|table| table.rows.freeze());
        let board = self.board.read();
        let series = board.series.iter().map(|(&version, series)| SavedSeries {
            version,
            coarseness: series.coarseness,
            timeline: SavedTimeline::of(&series.timeline, board.clock),
        });
        let saved = Saved {
            clock: self.join.clock,
            classes: self.classes.names().to_vec(),
            positive: self.rules.positive.clone(),
            pairing: self.join.pairing,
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
            forgotten_until: self.join.memory.forgotten_until,
            expired_until: self.join.expired_until,
            first_prediction_at: self.first_prediction_at,
            nameless: self.join.nameless,
            table_rows: self.join.tables.iter().map(|table| table.rows.len() as u32).collect(),
        };
        (saved, SavedRows { next_table: 0, rows: Vec::new() })
    }

    /// `read` fills its buffer with the next bytes of the saved rows, and vouches for them.
    pub fn restore<E>(
        rules: Arc<Rules>,
        saved: Saved,
        mut read: impl FnMut(&mut [u8]) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut engine = Self::with_classes(Classes::new(&rules, &saved.classes), rules.clone(), saved.clock);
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
        engine.join.memory.forgotten_until = saved.forgotten_until;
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
        let mut rows = Vec::new();
        for (number, &len) in saved.table_rows.iter().enumerate().take(TABLES) {
            rows.resize(len as usize, Row::EMPTY);
            read(bytemuck::cast_slice_mut(&mut rows))?;
            if !same_columns {
                rows.iter_mut().for_each(|row| row.segments = in_new_columns(row.segments));
            }
            engine.join.adopt(number, &rows, &saved.pairing, &mut engine.journal);
            engine.publish();
        }
        Ok(engine)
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
