//! The counts that scrapes read.
//!
//! The engine applies whole batches of changes to the board atomically, under a lock that it only
//! ever tries. While a reader holds it the changes pile up in the journal, so a scrape neither
//! stops ingestion nor sees half of an update.

mod cell;
mod spread;
mod tally;
mod timeline;

use std::sync::Arc;

pub use cell::{Cell, FIXED_POINT, MATRIX_CLASSES, Scope};
use hashbrown::HashMap;
use hdrhistogram::Histogram;
use parking_lot::RwLock;
use spread::{Target, spread};
pub use tally::Tally;
use timeline::Timeline;

use super::catalog::{ModelVersion, Name, Versions};
use super::journal::Change;
use super::score::Bins;
use super::{Ledger, Rules, Seconds};

/// Score bins start exact, and are merged two by two whenever a tier holds more than this.
const MAX_SCORE_CELLS: usize = 7000;
/// With a single window that never slides, finer bins cost next to nothing.
const MAX_TIMELESS_SCORE_CELLS: usize = 25_000;

pub type SharedBoard = Arc<RwLock<Board>>;

pub struct Series {
    pub name: ModelVersion,
    pub timeline: Timeline,
    pub coarseness: u8,
    /// The size of the largest tier when its score cells were last counted.
    checked_cells: usize,
}

/// How full the join is, and what that has cost.
#[derive(Clone, Copy, Debug)]
pub struct Pressure {
    pub bytes: usize,
    pub horizon: Seconds,
    pub admitted_share: f64,
}

pub struct Board {
    pub clock: Seconds,
    pub classes: Vec<Name>,
    pub segment_values: Vec<Vec<(Name, Seconds)>>,
    pub series: HashMap<u16, Series>,
    pub ledger: Ledger,
    pub delays: Histogram<u64>,
    pub pressure: Pressure,
    rules: Arc<Rules>,
    bins: Bins,
    max_score_cells: usize,
}

pub fn delay_histogram() -> Histogram<u64> {
    Histogram::new(2).expect("two significant digits are allowed")
}

impl Board {
    pub fn new(rules: Arc<Rules>, clock: Seconds) -> Self {
        Self {
            clock,
            classes: Vec::new(),
            segment_values: Vec::new(),
            series: HashMap::new(),
            ledger: Ledger::default(),
            delays: delay_histogram(),
            pressure: Pressure { bytes: 0, horizon: rules.horizon, admitted_share: 1.0 },
            bins: Bins::new(&rules.thresholds),
            max_score_cells: if rules.is_timeless() { MAX_TIMELESS_SCORE_CELLS } else { MAX_SCORE_CELLS },
            rules,
        }
    }

    pub fn set_versions(&mut self, versions: &Versions) {
        let mut known = std::mem::take(&mut self.series);
        for entry in versions.live() {
            let series =
                known.remove(&entry.number).filter(|series| series.name == entry.name).unwrap_or_else(|| Series {
                    name: entry.name.clone(),
                    timeline: Timeline::new(&self.rules.tiers(), self.clock),
                    coarseness: 0,
                    checked_cells: 0,
                });
            self.series.insert(entry.number, series);
        }
    }

    pub fn advance(&mut self, clock: Seconds) {
        if clock > self.clock {
            self.clock = clock;
            for series in self.series.values_mut() {
                series.timeline.advance(clock);
                if series.outgrows(series.timeline.largest_tier(), self.max_score_cells) {
                    series.bound_score_cells(&self.bins, self.max_score_cells);
                }
            }
        }
    }

    /// None of the changes may be dated after the clock.
    pub fn apply(&mut self, changes: &[Change], positive: Option<u16>) {
        for change in changes {
            let Some(series) = self.series.get_mut(&change.version) else { continue };
            let Some(bucket) = series.timeline.bucket(change.at) else { continue };
            let mut target =
                Target { bucket, bins: &self.bins, coarseness: series.coarseness, delta: change.delta.into() };
            spread(change, positive, &mut target);
            let cells = target.bucket.cells_in_tier();
            if series.outgrows(cells, self.max_score_cells) {
                series.bound_score_cells(&self.bins, self.max_score_cells);
            }
        }
    }
}

impl Series {
    /// Whether a tier of this many cells may hold too many for scores.
    fn outgrows(&self, cells: usize, max_score_cells: usize) -> bool {
        cells > max_score_cells.max(self.checked_cells + self.checked_cells / 32)
    }

    #[cold]
    fn bound_score_cells(&mut self, bins: &Bins, max_cells: usize) {
        while self
            .timeline
            .totals()
            .any(|(_, total)| total.iter().filter(|(cell, _)| cell.is_binned()).count() > max_cells)
        {
            self.coarseness += 1;
            self.timeline.remap(|cell| cell.coarsened(bins, self.coarseness));
        }
        self.checked_cells = self.timeline.largest_tier();
    }
}
