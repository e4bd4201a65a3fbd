//! The counts that scrapes read.
//!
//! The engine applies whole batches of changes to the board atomically, under a lock that it only
//! ever tries. While a reader holds it the changes pile up in the journal, so a scrape neither
//! stops ingestion nor sees half of an update.

mod cell;
mod timeline;

use std::sync::Arc;

pub use cell::{Cell, FIXED_POINT, MATRIX_CLASSES, Scope};
use hashbrown::HashMap;
use hdrhistogram::Histogram;
use parking_lot::RwLock;
pub use timeline::{Tally, Timeline};

use super::catalog::{ModelVersion, Name, Versions};
use super::journal::Journal;
use super::score::Bins;
use super::{Ledger, Rules, Seconds};

/// Score bins start exact, and are merged two by two whenever a tier holds more than this.
const MAX_SCORE_CELLS: usize = 7000;
/// With a single window that never slides, far finer bins cost next to nothing.
const MAX_TIMELESS_SCORE_CELLS: usize = 100_000;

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

    pub fn apply(&mut self, journal: &mut Journal, clock: Seconds, positive: Option<u16>) {
        if clock > self.clock {
            self.clock = clock;
            self.series.values_mut().for_each(|series| series.timeline.advance(clock));
        }
        let max_cells = if self.rules.is_timeless() { MAX_TIMELESS_SCORE_CELLS } else { MAX_SCORE_CELLS };
        for changes in journal.changes.chunks(4096) {
            for change in changes {
                if let Some(series) = self.series.get_mut(&change.version)
                    && let Some(mut bucket) = series.timeline.bucket(change.at)
                {
                    cell::cells(change, positive, |cell, amount| {
                        bucket.add(cell.coarsened(&self.bins, series.coarseness), amount * i64::from(change.delta));
                    });
                }
            }
            if positive.is_some() {
                self.series.values_mut().for_each(|series| series.bound_score_cells(&self.bins, max_cells));
            }
        }
        journal.changes.clear();
        for delay in journal.delays.drain(..) {
            self.delays += u64::from(delay);
        }
        self.ledger = journal.ledger;
    }
}

impl Series {
    fn bound_score_cells(&mut self, bins: &Bins, max_cells: usize) {
        let largest = |timeline: &Timeline| timeline.totals().map(|(_, total)| total.len()).max().unwrap_or(0);
        let cells = largest(&self.timeline);
        if cells == 0 {
            self.coarseness = 0;
        }
        self.checked_cells = self.checked_cells.min(cells);
        if cells <= max_cells || cells < self.checked_cells + 64 {
            return;
        }
        while self
            .timeline
            .totals()
            .any(|(_, total)| total.iter().filter(|(cell, _)| cell.is_binned()).count() > max_cells)
        {
            self.coarseness += 1;
            self.timeline.remap(|cell| cell.coarsened(bins, self.coarseness));
        }
        self.checked_cells = largest(&self.timeline);
    }
}
