//! One version's windows as plain data. Part of the stored format.

use serde::{Deserialize, Serialize};

use crate::engine::examples::Examples;
use crate::engine::windows::{Bucket, Cell, Layer, Lifetime, Series, Sum, Timeline};
use crate::engine::{Rules, Seconds};

#[derive(Default, Serialize, Deserialize)]
pub struct SavedSeries {
    pub version: u16,
    pub coarseness: u8,
    pub timeline: SavedTimeline<i64>,
    pub layers: Vec<(Layer, SavedTimeline<i128>)>,
    pub examples: Examples,
    pub lifetime: Lifetime,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SavedTimeline<S> {
    /// By slot.
    cells: Vec<Cell>,
    /// Each with its last second.
    buckets: Vec<(Seconds, Bucket<S>)>,
}

impl<S: Sum> SavedTimeline<S> {
    pub fn of(timeline: &Timeline<S>, clock: Seconds) -> Self {
        let buckets = timeline.buckets(clock).map(|(times, bucket)| (*times.end(), bucket.clone()));
        Self { cells: timeline.slots.cells().to_vec(), buckets: buckets.collect() }
    }

    pub fn add_to(self, timeline: &mut Timeline<S>, map: impl Fn(Cell) -> Option<Cell>) {
        for (time, bucket) in self.buckets {
            if let Some(mut open) = timeline.at(time) {
                for (cell, amount) in bucket.amounts(&self.cells) {
                    map(cell).into_iter().for_each(|cell| open.add(cell, amount));
                }
            }
        }
    }
}

impl SavedSeries {
    pub fn of(version: u16, series: &Series, clock: Seconds) -> Self {
        Self {
            version,
            coarseness: series.coarseness,
            timeline: SavedTimeline::of(&series.timeline, clock),
            layers: series.layers().map(|(layer, sums)| (layer, SavedTimeline::of(sums, clock))).collect(),
            examples: series.examples.clone(),
            lifetime: series.lifetime.clone(),
        }
    }

    pub fn add_to(self, series: &mut Series, rules: &Rules, clock: Seconds, map: impl Fn(Cell) -> Option<Cell>) {
        (series.coarseness, series.examples, series.lifetime) = (self.coarseness, self.examples, self.lifetime);
        self.timeline.add_to(&mut series.timeline, &map);
        self.layers.into_iter().for_each(|(layer, sums)| sums.add_to(series.layer(layer, rules, clock), &map));
    }
}
