//! The counts of one model version, with score bins as fine as its scores allow.

use super::cell::Cell;
use super::timeline::Timeline;
use crate::engine::catalog::ModelVersion;
use crate::engine::score::Bins;
use crate::engine::{Rules, Seconds};

/// Score bins start exact, and are merged two by two whenever the windows hold more than this.
pub const MAX_BINS: usize = 8000;
/// With a single window that never slides, finer bins cost next to nothing.
pub const MAX_TIMELESS_BINS: usize = 28_000;
/// Lack of memory lowers the limit as far as this.
pub const MIN_BINS: usize = 500;

pub struct Series {
    pub name: ModelVersion,
    pub timeline: Timeline,
    pub coarseness: u8,
    max_bins: usize,
    /// How many bins may have a place before those still held are counted again.
    count_at: usize,
}

impl Series {
    pub fn new(name: ModelVersion, rules: &Rules, clock: Seconds, max_bins: usize) -> Self {
        Self {
            name,
            timeline: Timeline::new(&rules.window_lengths(), clock),
            coarseness: 0,
            max_bins,
            count_at: max_bins,
        }
    }

    pub fn limit_bins(&mut self, max_bins: usize, bins: &Bins) {
        (self.max_bins, self.count_at) = (max_bins, max_bins);
        self.bound(bins);
    }

    #[inline(always)]
    pub fn bound(&mut self, bins: &Bins) {
        if self.timeline.places.binned() > self.count_at {
            self.merge_bins(bins);
        }
    }

    #[cold]
    fn merge_bins(&mut self, bins: &Bins) {
        let mut held: Vec<Cell> = self.timeline.held_cells().flatten().filter(Cell::is_binned).collect();
        let mostly_unused = self.timeline.places.binned() > 2 * held.len();
        let too_many = held.len() > self.max_bins;
        if too_many {
            held.sort_by_cached_key(|cell| cell.key());
            // Well under the limit, which leaves room for the thresholds and puts off the next merge.
            let without_thresholds = Bins::default();
            while held.len() > self.max_bins / 8 * 7 {
                self.coarseness += 1;
                held.iter_mut().for_each(|cell| *cell = cell.coarsened(&without_thresholds, self.coarseness));
                held.dedup();
            }
        }
        if too_many || mostly_unused {
            self.timeline.remap(|cell| Some(cell.coarsened(bins, self.coarseness)));
        }
        self.count_at = self.max_bins.max(self.timeline.places.binned() + self.max_bins / 32);
    }
}
