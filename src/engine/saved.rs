//! An engine's state as plain data, and its revival under rules that may have changed since.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::catalog::{Classes, Name, SavedVersions, Segment, UNRECORDED, Versions};
use super::join::{Pairing, Row, TABLES};
use super::journal::Ahead;
use super::windows::{Bucket, Cell, Scope};
use super::{Engine, Ledger, MAX_SEGMENTS, Rules, Seconds, Stream};

/// Everything but the rows, which are too many to copy. Part of the stored format.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    clock: Seconds,
    classes: Vec<Name>,
    positive: Option<String>,
    pairing: Pairing,
    versions: SavedVersions,
    segments: Vec<Segment>,
    series: Vec<SavedSeries>,
    ahead: Ahead,
    ledger: Ledger,
    delays: Vec<(u64, u64)>,
    lost_until: Option<Seconds>,
    forgotten_until: Option<Seconds>,
    nameless: u64,
    table_rows: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct SavedSeries {
    version: u16,
    coarseness: u8,
    /// By place.
    cells: Vec<Cell>,
    buckets: Vec<(Seconds, Bucket)>,
}

impl Saved {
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
        let gone = self.classes.iter().find(|class| {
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
            cells: series.timeline.places.cells().to_vec(),
            buckets: series
                .timeline
                .buckets(board.clock)
                .map(|(times, bucket)| (*times.end(), bucket.clone()))
                .collect(),
        });
        let saved = Saved {
            clock: self.join.clock,
            classes: self.classes.names().to_vec(),
            positive: self.rules.positive.clone(),
            pairing: self.join.pairing,
            versions: self.versions.save(),
            segments: self.segments.clone(),
            series: series.collect(),
            ahead: self.ahead.clone(),
            ledger: self.journal.ledger,
            delays: board
                .delays
                .iter_recorded()
                .map(|step| (step.value_iterated_to(), step.count_at_value()))
                .collect(),
            lost_until: self.join.lost_until,
            forgotten_until: self.join.memory.forgotten_until,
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
        engine.versions = Versions::restore(saved.versions);
        engine.journal.ledger = saved.ledger;
        engine.join.lost_until = saved.lost_until;
        engine.join.memory.forgotten_until = saved.forgotten_until;
        engine.join.nameless = saved.nameless;
        engine.publish();
        engine.restore_board(saved.series, &saved.delays, &old_columns);

        let in_new_columns = |old: [u8; MAX_SEGMENTS]| {
            std::array::from_fn(|column| {
                old_columns.get(column).copied().flatten().map_or(UNRECORDED, |old_column| old[old_column])
            })
        };
        engine.ahead = saved.ahead;
        engine.ahead.retain(|change| {
            change.segments = in_new_columns(change.segments);
            true
        });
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
                scope.segment = old_columns.iter().position(|&old| old == Some(scope.segment.into()))? as u8;
            }
            Some(cell)
        };
        let mut board = self.board.write();
        for saved in series {
            let Some(series) = board.series.get_mut(&saved.version) else { continue };
            series.coarseness = saved.coarseness;
            for (time, bucket) in saved.buckets {
                if let Some(mut moment) = series.timeline.at(time) {
                    for (cell, amount) in bucket.amounts(&saved.cells) {
                        in_new_column(cell).into_iter().for_each(|cell| moment.add(cell, amount));
                    }
                }
            }
        }
        for &(delay, count) in delays {
            board.delays.record_n(delay, count).expect("the histogram grows as needed");
        }
    }
}
