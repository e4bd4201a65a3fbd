//! Score bins summed over shards.

use crate::engine::Rules;
use crate::engine::score::{Bins, Score};
use crate::engine::windows::{Cell, CellSlots, Layer, Sum, Total};
use crate::quality::{Ranking, ScoreBin};

/// The score bins of one model version.
#[derive(Default)]
pub struct Scores<S> {
    pub coarseness: u8,
    /// The first shard's cells as they are. Further shards add theirs through `slots`.
    cells: Vec<Cell>,
    slots: Option<CellSlots>,
    tiers: Vec<Total<S>>,
}

impl<S: Sum> Scores<S> {
    pub fn add(&mut self, rules: &Rules, coarseness: u8, cells: Vec<Cell>, tiers: Vec<Total<S>>) {
        if self.tiers.is_empty() {
            *self = Self { coarseness, cells, slots: None, tiers };
            return;
        }
        let edges = Bins::new(&rules.thresholds);
        if self.slots.is_none() || coarseness > self.coarseness {
            let empty = Self {
                coarseness: coarseness.max(self.coarseness),
                tiers: vec![Total::default(); tiers.len()],
                ..Self::default()
            };
            let earlier = std::mem::replace(self, empty);
            self.merge(&edges, earlier.cells(), &earlier.tiers);
        }
        self.merge(&edges, &cells, &tiers);
    }

    fn merge(&mut self, edges: &Bins, cells: &[Cell], tiers: &[Total<S>]) {
        let slots = self.slots.get_or_insert_default();
        for (slot, cell) in cells.iter().enumerate().filter(|(_, cell)| cell.is_binned()) {
            let merged = slots.of(cell.coarsened(edges, self.coarseness));
            self.tiers.iter_mut().zip(tiers).for_each(|(sum, total)| sum.add(merged, total.get(slot)));
        }
    }

    fn cells(&self) -> &[Cell] {
        self.slots.as_ref().map_or(&self.cells, CellSlots::cells)
    }

    /// For each window, the cells to which `pick` gives a score and a side. `layer` is `None` for the counts.
    pub fn rank(&self, layer: Option<Layer>, pick: impl Fn(Cell) -> Option<(Score, bool)>) -> Vec<Ranking> {
        let (mut sources, mut order) = (Vec::new(), Vec::new());
        for (slot, &cell) in self.cells().iter().enumerate() {
            if let Some((score, positive)) = pick(cell) {
                // High 32 bits: the score. Low 32: the source's number. Plain words sort fastest.
                order.push(u64::from(bytemuck::cast::<_, u32>(score)) << 32 | sources.len() as u64);
                sources.push((slot, usize::from(positive)));
            }
        }
        order.sort_unstable();

        let (mut scores, mut bin_of) = (Vec::new(), vec![0; sources.len()]);
        for same in order.chunk_by(|one, next| one >> 32 == next >> 32) {
            same.iter().for_each(|&word| bin_of[word as u32 as usize] = scores.len());
            scores.push(bytemuck::cast::<_, Score>((same[0] >> 32) as u32).value());
        }
        let (mut counts, mut rankings) = (vec![[S::default(); 2]; scores.len()], Vec::new());
        let one = layer.map_or(1.0, Layer::one);
        for total in &self.tiers {
            if !total.by_slot.is_empty() {
                for (&(slot, side), &bin) in sources.iter().zip(&bin_of) {
                    let sum = total.get(slot);
                    counts[bin][side] += if layer.is_none() && sum < S::default() { S::default() } else { sum };
                }
            }
            let bins = scores.iter().zip(&counts).map(|(&score, &[negatives, positives])| ScoreBin {
                score,
                negatives: negatives.to_float() / one,
                positives: positives.to_float() / one,
            });
            rankings.push(Ranking::new(bins.collect()));
        }
        rankings
    }
}
