//! A copy of one shard's windows. Summaries add up, whichever replica they come from.

use serde::{Deserialize, Serialize};

use super::position;
use crate::engine::catalog::{ModelVersion, Name};
use crate::engine::examples::Example;
use crate::engine::windows::{Bucket, Cell, Layer, Lifetime, Scope, Series, Sum, Timeline, Total, WindowStore};
use crate::engine::{Rules, Seconds};
use crate::quality::Quadrant;

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub(super) clock: Seconds,
    pub(super) classes: Vec<Name>,
    pub(super) segment_values: Vec<Vec<Name>>,
    pub(super) outcomes: Snapshot<i64>,
    pub(super) series: Vec<SeriesSummary>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SeriesSummary {
    pub number: u16,
    pub name: ModelVersion,
    pub counts: Snapshot<i64>,
    pub layers: Vec<(Layer, Snapshot<i128>)>,
    pub examples: Vec<Example>,
    pub lifetime: Lifetime,
}

/// What is copied from one timeline.
#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot<S> {
    pub coarseness: u8,
    pub cells: Vec<Cell>,
    pub tiers: Vec<Total<S>>,
    /// Each bucket that holds pairs: its start, and its sums by `Quadrant`.
    pub history: Vec<(Seconds, [S; 4])>,
}

impl Summary {
    pub fn of(window_store: &WindowStore, rules: &Rules, wanted: &dyn Fn(&ModelVersion) -> bool) -> Self {
        let (positive, clock) = (position(&window_store.classes, &rules.positive), window_store.clock);
        let summary = |(&number, series): (&u16, &Series)| SeriesSummary {
            number,
            name: series.name.clone(),
            counts: Snapshot::of(&series.timeline, series.coarseness, positive, clock),
            layers: series
                .layers()
                .map(|(layer, sums)| (layer, Snapshot::of(sums, series.coarseness, positive, clock)))
                .collect(),
            examples: series.examples.known().copied().collect(),
            lifetime: series.lifetime.clone(),
        };
        Self {
            clock,
            classes: window_store.classes.clone(),
            segment_values: window_store.segment_values.clone(),
            outcomes: Snapshot::of(&window_store.outcomes, 0, positive, clock),
            series: window_store.series.iter().filter(|(_, series)| wanted(&series.name)).map(summary).collect(),
        }
    }

    pub(super) fn only(&self, wanted: &dyn Fn(&ModelVersion) -> bool) -> Self {
        Self {
            clock: self.clock,
            classes: self.classes.clone(),
            segment_values: self.segment_values.clone(),
            outcomes: self.outcomes.clone(),
            series: self.series.iter().filter(|series| wanted(&series.name)).cloned().collect(),
        }
    }
}

impl<S: Sum> Snapshot<S> {
    fn of(timeline: &Timeline<S>, coarseness: u8, positive: Option<usize>, clock: Seconds) -> Self {
        let history = timeline.buckets(clock).map(|(times, bucket)| (*times.start(), quadrants(bucket, positive)));
        Self {
            coarseness,
            cells: timeline.slots.cells().to_vec(),
            tiers: timeline.totals().cloned().collect(),
            history: history.filter(|(_, sums)| !sums.iter().all(|sum| sum.is_zero())).collect(),
        }
    }
}

/// From the common cells alone, so without visiting every cell.
fn quadrants<S: Sum>(bucket: &Bucket<S>, positive: Option<usize>) -> [S; 4] {
    let mut sums = [S::default(); 4];
    for (actual, predicted) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let cell = match positive {
            Some(_) => Cell::Pairs { scope: Scope::WHOLE, actual, predicted },
            None => Cell::Verdicts { right: actual == predicted },
        };
        let quadrant = Quadrant::of(actual.into(), predicted.into(), positive);
        sums[quadrant as usize] = cell.common_slot().map_or(S::default(), |slot| bucket.common[slot]);
    }
    sums
}
