//! The counts of one model version, with score bins as fine as its scores allow.

use hashbrown::HashSet;

use super::aggregate::{Aggregator, Binning};
use super::cell::Cell;
use super::layer::Layer;
use super::lifetime::Lifetime;
use super::timeline::Timeline;
use crate::engine::catalog::ModelVersion;
use crate::engine::change::{Change, Fact, Weighting};
use crate::engine::examples::Examples;
use crate::engine::score::{Bins, Score};
use crate::engine::{Rules, Seconds};
use crate::quality::Quadrant;

/// Score bins start exact, and are merged two by two whenever the windows hold more than this.
pub const MAX_BINS: usize = 8000;
/// With a single window that never slides, finer bins cost next to nothing.
pub const MAX_TIMELESS_BINS: usize = 28_000;
/// Lack of memory lowers the limit as far as this.
pub const MIN_BINS: usize = 500;

/// Past so many kinds of mistake outside the matrix, the rarer half is dropped.
const MAX_CONFUSIONS: usize = 8192;
const MAX_TIMELESS_CONFUSIONS: usize = 1 << 20;

pub struct Series {
    pub name: ModelVersion,
    pub timeline: Timeline,
    /// By `Layer`.
    layers: [Option<Box<Timeline<i128>>>; Layer::ALL.len()],
    pub examples: Examples,
    pub lifetime: Lifetime,
    pub coarseness: u8,
    max_bins: usize,
    /// How many bins may have a slot before those still held are counted again.
    count_at: usize,
}

impl Series {
    pub fn new(name: ModelVersion, rules: &Rules, clock: Seconds, max_bins: usize) -> Self {
        Self {
            name,
            timeline: Timeline::new(&rules.window_lengths(), clock),
            layers: Default::default(),
            examples: Examples::default(),
            lifetime: Lifetime::default(),
            coarseness: 0,
            max_bins,
            count_at: max_bins,
        }
    }

    /// For a change that is dated up to the clock.
    #[inline(always)]
    pub fn apply(&mut self, change: &Change, binning: Binning, rules: &Rules, clock: Seconds) {
        let (binning, actual) = (Binning { coarseness: self.coarseness, ..binning }, change.fact.class());
        self.note_lifetime(change, binning.positive, change.delta.into());
        let Some(open) = self.timeline.at(change.at) else { return };
        Aggregator { open, binning, term: i64::from(change.delta) }.aggregate(change, None);
        if (change.weighting != Weighting::NONE || change.delta.abs() > 1)
            && (actual.is_some() || matches!(change.fact, Fact::Shared(_)))
        {
            self.apply_to_layers(change, binning, rules, clock);
        }
        self.bound(binning.bins);
        let confusions = self.timeline.slots.confusions();
        if confusions > MAX_CONFUSIONS && (confusions > MAX_TIMELESS_CONFUSIONS || !rules.is_timeless()) {
            self.drop_rare_confusions();
        }
    }

    /// Applies a change without weights once for each of these scores. Sorted, they touch each bin only once.
    pub fn repeat(&mut self, change: &Change, scores: &[Score], binning: Binning) {
        let (binning, times) = (Binning { coarseness: self.coarseness, ..binning }, scores.len() as i64);
        self.note_lifetime(change, binning.positive, times);
        let Some(open) = self.timeline.at(change.at) else { return };
        let mut aggregator = Aggregator { open, binning, term: times };
        aggregator.aggregate(&Change { score: Score::NONE, ..*change }, None);
        let bins = Vec::from_iter(scores.iter().map(|&score| binning.bins.floor(score, binning.coarseness)));
        for run in bins.chunk_by(Score::eq) {
            aggregator.term = run.len() as i64;
            aggregator.add_bin(change.fact, change.predicted, run[0]);
        }
        if let Some((actual, positive)) = change.fact.class().zip(binning.positive) {
            for run in scores.chunk_by(Score::eq) {
                aggregator.term = run.len() as i64;
                aggregator.add_losses(actual == positive, change.predicted, run[0]);
            }
        }
        self.bound(binning.bins);
    }

    #[inline(always)]
    fn note_lifetime(&mut self, change: &Change, positive: Option<u16>, pairs: i64) {
        if let Some(actual) = change.fact.class() {
            let quadrant = Quadrant::of(actual.into(), change.predicted.into(), positive.map(Into::into));
            self.lifetime.add(change.predicted_at, change.at, quadrant, pairs);
        }
    }

    #[cold]
    fn drop_rare_confusions(&mut self) {
        let cells = self.timeline.slots.cells().iter().enumerate().filter(|(_, cell)| cell.is_confusion());
        let pairs = |slot| self.timeline.totals().map(|total| total.get(slot)).sum::<i64>();
        // Of those that are as rare, the ones that came last stay, so that a new mistake can grow.
        let mut sizes = Vec::from_iter(cells.map(|(slot, cell)| (pairs(slot), slot, cell.key())));
        let half = sizes.len() / 2;
        let rare: HashSet<u64> = sizes.select_nth_unstable(half).0.iter().map(|&(.., key)| key).collect();
        self.remap(|cell| (!cell.is_confusion() || !rare.contains(&cell.key())).then_some(cell));
    }

    #[inline(never)]
    fn apply_to_layers(&mut self, change: &Change, binning: Binning, rules: &Rules, clock: Seconds) {
        for layer in Layer::ALL {
            let term = layer.term(change);
            if term != 0
                && let Some(open) = self.layer(layer, rules, clock).at(change.at)
            {
                Aggregator { open, binning, term }.aggregate(change, Some(layer));
            }
        }
    }

    pub fn layer(&mut self, layer: Layer, rules: &Rules, clock: Seconds) -> &mut Timeline<i128> {
        self.layers[layer as usize].get_or_insert_with(|| Box::new(Timeline::new(&rules.window_lengths(), clock)))
    }

    /// Those that it has.
    pub fn layers(&self) -> impl Iterator<Item = (Layer, &Timeline<i128>)> {
        Layer::ALL.into_iter().zip(&self.layers).filter_map(|(layer, sums)| Some((layer, sums.as_deref()?)))
    }

    pub fn advance(&mut self, clock: Seconds) {
        self.timeline.advance(clock);
        self.layers.iter_mut().flatten().for_each(|layer| layer.advance(clock));
    }

    pub fn rewind(&mut self, ahead: Seconds, clock: Seconds) {
        self.timeline.rewind(ahead, clock);
        self.layers.iter_mut().flatten().for_each(|layer| layer.rewind(ahead, clock));
    }

    pub fn remap(&mut self, map: impl Fn(Cell) -> Option<Cell>) {
        self.timeline.remap(&map);
        self.layers.iter_mut().flatten().for_each(|layer| layer.remap(&map));
    }

    pub fn bytes(&self) -> usize {
        self.timeline.bytes() + self.layers.iter().flatten().map(|layer| layer.bytes()).sum::<usize>()
    }

    pub fn limit_bins(&mut self, max_bins: usize, bins: &Bins) {
        (self.max_bins, self.count_at) = (max_bins, max_bins);
        self.bound(bins);
    }

    #[inline(always)]
    fn bound(&mut self, bins: &Bins) {
        if self.timeline.slots.binned() > self.count_at {
            self.merge_bins(bins);
        }
    }

    #[cold]
    fn merge_bins(&mut self, bins: &Bins) {
        let mut held: Vec<Cell> = self.timeline.held_cells().flatten().filter(Cell::is_binned).collect();
        let mostly_unused = self.timeline.slots.binned() > 2 * held.len();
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
            let coarseness = self.coarseness;
            self.remap(|cell| Some(cell.coarsened(bins, coarseness)));
        }
        self.count_at = self.max_bins.max(self.timeline.slots.binned() + self.max_bins / 32);
    }
}
