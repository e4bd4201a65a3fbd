//! The snapshots of one timeline, added up over shards.

use std::collections::BTreeMap;

use super::counts::{Counts, Key};
use super::scores::Scores;
use super::summary::Snapshot;
use crate::engine::windows::{Layer, Sum};
use crate::engine::{Rules, Seconds};

#[derive(Default)]
pub struct Totals<S> {
    tiers: Vec<Counts>,
    /// By the start of a bucket, and by `Quadrant`.
    pub history: BTreeMap<Seconds, [f64; 4]>,
    pub scores: Scores<S>,
}

impl<S: Sum> Totals<S> {
    /// `layer` is `None` for the counts.
    pub fn add(&mut self, snapshot: Snapshot<S>, layer: Option<Layer>, key: &Key, rules: &Rules) {
        let Snapshot { coarseness, cells, tiers, history } = snapshot;
        // A correction can undershoot only at the edge of a window that was added to stored state.
        let (one, floor) = layer.map_or((1.0, 0.0), |layer| (layer.one(), f64::NEG_INFINITY));
        let unbinned: Vec<usize> = (0..cells.len()).filter(|&slot| !cells[slot].is_binned()).collect();
        self.tiers.resize(tiers.len(), Counts::default());
        for (counts, total) in self.tiers.iter_mut().zip(&tiers) {
            let by_slot = unbinned.iter().map(|&slot| (cells[slot], total.get(slot)));
            for (cell, amount) in total.amounts(&[]).chain(by_slot.filter(|&(_, amount)| !amount.is_zero())) {
                counts.add(cell, amount.to_float() / one, floor, key);
            }
        }
        for (start, terms) in history {
            let sums = self.history.entry(start).or_default();
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += (term.to_float() / one).max(floor));
        }
        self.scores.add(rules, coarseness, cells, tiers);
    }

    /// A window is its tier and those before it. Empty if no shard has the timeline.
    pub fn windows(&self) -> Vec<Counts> {
        let mut sum = Counts::default();
        let accumulate = |counts| {
            sum.absorb(counts);
            sum.clone()
        };
        self.tiers.iter().map(accumulate).collect()
    }
}
