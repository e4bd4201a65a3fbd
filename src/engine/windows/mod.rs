//! The counts that scrapes read.
//!
//! The engine applies whole batches of changes to the window store atomically, under a lock that it only
//! ever tries. While a reader holds it the changes pile up in the journal, so a scrape neither
//! stops ingestion nor sees half of an update.

mod bucket;
mod cell;
mod layer;
mod lifetime;
mod slots;
mod series;
mod aggregate;
mod sum;
mod timeline;

use std::sync::Arc;

use aggregate::Binning;
pub use bucket::{Bucket, Total};
pub use cell::{Cell, FIXED_POINT, FORECAST_COARSENING, MATRIX_CLASSES, RankSum, Scope};
use hashbrown::HashMap;
use hdrhistogram::Histogram;
pub use layer::Layer;
pub use lifetime::Lifetime;
use parking_lot::RwLock;
pub use series::Series;
use series::{MAX_BINS, MAX_TIMELESS_BINS, MIN_BINS};
pub use slots::CellSlots;
pub use sum::Sum;
pub use timeline::Timeline;

use super::catalog::{Name, Versions};
use super::change::{Change, Fact};
use super::score::{Bins, Score};
use super::tally::Tally;
use super::{EventCounts, Rules, Seconds, Skew};

/// Changes are applied this many at a time, so that their waits for memory overlap.
const BATCH: usize = 64;

pub type SharedWindowStore = Arc<RwLock<WindowStore>>;

/// What the ids held take, and what lack of room has cost.
#[derive(Clone, Copy, Debug)]
pub struct IdUsage {
    pub memory_bytes: usize,
    pub disk_bytes: u64,
    /// The share that thinning has left of the oldest ids.
    pub kept_share: f64,
}

impl IdUsage {
    pub const NONE: Self = Self { memory_bytes: 0, disk_bytes: 0, kept_share: 1.0 };
}

pub struct WindowStore {
    pub clock: Seconds,
    pub classes: Vec<Name>,
    pub segment_values: Vec<Vec<Name>>,
    pub series: HashMap<u16, Series>,
    /// The usable and the rejected outcomes, which belong to no version.
    pub outcomes: Timeline,
    pub event_counts: EventCounts,
    pub delays: Histogram<u64>,
    pub id_usage: IdUsage,
    rules: Arc<Rules>,
    bins: Bins,
    max_bins: usize,
    /// Whether anything has been counted since `fit` last ran.
    changed: bool,
}

pub fn delay_histogram() -> Histogram<u64> {
    Histogram::new(2).expect("two significant digits are allowed")
}

impl WindowStore {
    pub fn new(rules: Arc<Rules>, clock: Seconds) -> Self {
        Self {
            clock,
            classes: Vec::new(),
            segment_values: Vec::new(),
            series: HashMap::new(),
            outcomes: Timeline::new(&rules.window_lengths(), clock),
            event_counts: EventCounts::default(),
            delays: delay_histogram(),
            id_usage: IdUsage::NONE,
            bins: Bins::new(&rules.thresholds),
            max_bins: if rules.is_timeless() { MAX_TIMELESS_BINS } else { MAX_BINS },
            changed: true,
            rules,
        }
    }

    pub fn set_versions(&mut self, versions: &Versions) {
        let mut known = std::mem::take(&mut self.series);
        for entry in versions.all() {
            let series = known.remove(&entry.number).filter(|series| series.name == entry.name);
            let series =
                series.unwrap_or_else(|| Series::new(entry.name.clone(), &self.rules, self.clock, self.max_bins));
            self.series.insert(entry.number, series);
        }
    }

    pub fn advance(&mut self, clock: Seconds, positive: Option<u16>) {
        if clock > self.clock {
            self.clock = clock;
            self.outcomes.advance(clock);
            for series in self.series.values_mut() {
                series.advance(clock);
                series.examples.advance(clock, clock.saturating_sub(self.rules.longest_window()), positive);
            }
        }
    }

    pub fn rewind(&mut self, clock: Seconds) {
        let ahead = std::mem::replace(&mut self.clock, clock);
        self.outcomes.rewind(ahead, clock);
        self.series.values_mut().for_each(|series| series.rewind(ahead, clock));
    }

    /// Halves the limit on score bins until the windows fit what `allowed` gives for their bytes.
    pub fn fit(&mut self, mut allowed: impl FnMut(usize) -> usize) {
        while std::mem::take(&mut self.changed) {
            let bytes = self.outcomes.bytes() + self.series.values().map(Series::bytes).sum::<usize>();
            let max_bins = match allowed(bytes) {
                allowed if bytes > allowed => (self.max_bins / 2).max(MIN_BINS),
                allowed if bytes < allowed / 4 => (self.max_bins * 2).min(MAX_BINS),
                _ => self.max_bins,
            };
            self.changed = max_bins != std::mem::replace(&mut self.max_bins, max_bins);
            if self.changed {
                self.series.values_mut().for_each(|series| series.limit_bins(max_bins, &self.bins));
            }
        }
    }

    pub fn tally(&mut self, at: Seconds, tally: Tally, amount: i64) {
        let (timeline, cell) = match tally {
            Tally::Outcome => (Some(&mut self.outcomes), Cell::Outcomes),
            Tally::RejectedOutcome => (Some(&mut self.outcomes), Cell::Skewed(Skew::Class)),
            Tally::SkewedPrediction { version, skew } => {
                (self.series.get_mut(&version).map(|series| &mut series.timeline), Cell::Skewed(skew))
            }
        };
        if let Some(mut open) = timeline.and_then(|timeline| timeline.at(at)) {
            open.add(cell, amount);
        }
    }

    /// Applies one pair's changes again with each of these scores.
    pub fn repeat(&mut self, changes: &[Change], scores: &[f64], positive: Option<u16>) {
        let binning =
            Binning { bins: &self.bins, coarseness: 0, positive, sampled_outcomes: self.rules.sampled_outcomes };
        let mut scores = Vec::from_iter(scores.iter().map(|&score| Score::new(score)));
        scores.sort_unstable();
        // In parts, so that bins are merged before there are far too many.
        for scores in scores.chunks(MAX_BINS) {
            for change in changes {
                self.series
                    .get_mut(&change.version)
                    .into_iter()
                    .for_each(|series| series.repeat(change, scores, binning));
            }
        }
    }

    /// None of the changes may be dated after the clock.
    pub fn apply(&mut self, changes: &[Change], positive: Option<u16>) {
        self.changed |= !changes.is_empty();
        let binning =
            Binning { bins: &self.bins, coarseness: 0, positive, sampled_outcomes: self.rules.sampled_outcomes };
        for batch in changes.chunks(BATCH) {
            self.prefetch(batch, binning);
            for run in batch.chunk_by(|one, next| one.version == next.version) {
                if let Some(series) = self.series.get_mut(&run[0].version) {
                    for change in run {
                        series.apply(change, binning, &self.rules, self.clock);
                    }
                }
            }
        }
    }

    /// The score bins of many versions or shards do not fit the cache. A bin takes two loads, one after the other.
    #[inline(never)]
    fn prefetch(&self, changes: &[Change], binning: Binning) {
        let (mut bins, mut found) = ([None; BATCH], 0);
        for change in changes.iter().filter(|change| change.fact != Fact::Answered && change.score != Score::NONE) {
            if let Some(Series { timeline, coarseness, .. }) = self.series.get(&change.version)
                && let Some(cell) =
                    (Binning { coarseness: *coarseness, ..binning }).bin(change.fact, change.predicted, change.score)
            {
                timeline.slots.prefetch(cell.key());
                (bins[found], found) = (Some((timeline, change.at, cell.key())), found + 1);
            }
        }
        bins[..found].iter().flatten().for_each(|&(timeline, at, key)| timeline.prefetch_total(at, key));
    }
}
