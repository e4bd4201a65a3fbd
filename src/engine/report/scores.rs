//! Score bins summed over shards.

use crate::engine::Rules;
use crate::engine::score::{Bins, Score};
use crate::engine::windows::{Cell, Layer, Places, Sum, Total};
use crate::quality::{Ranking, ScoreBin};

/// The score bins of one model version.
#[derive(Default)]
pub struct Scores<S> {
    pub coarseness: u8,
    /// The first shard's cells as they are. Further shards add theirs through `places`.
    cells: Vec<Cell>,
    places: Option<Places>,
    tiers: Vec<Total<S>>,
}

impl<S: Sum> Scores<S> {
    pub fn add(&mut self, rules: &Rules, coarseness: u8, cells: Vec<Cell>, tiers: Vec<Total<S>>) {
        if self.tiers.is_empty() {
            *self = Self { coarseness, cells, places: None, tiers };
            return;
        }
        let edges = Bins::new(&rules.thresholds);
        if self.places.is_none() || coarseness > self.coarseness {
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
        let places = self.places.get_or_insert_default();
        for (place, cell) in cells.iter().enumerate().filter(|(_, cell)| cell.is_binned()) {
            let merged = places.of(cell.coarsened(edges, self.coarseness));
            self.tiers.iter_mut().zip(tiers).for_each(|(sum, total)| sum.add(merged, total.get(place)));
        }
    }

    fn cells(&self) -> &[Cell] {
        self.places.as_ref().map_or(&self.cells, Places::cells)
    }

    /// For each window, the cells to which `pick` gives a score and a side. `layer` is `None` for the counts.
    pub fn rank(&self, layer: Option<Layer>, pick: impl Fn(Cell) -> Option<(Score, bool)>) -> Vec<Ranking> {
        let (mut sources, mut order) = (Vec::new(), Vec::new());
        for (place, &cell) in self.cells().iter().enumerate() {
            if let Some((score, positive)) = pick(cell) {
                // High 32 bits: the score. Low 32: the source's number. Plain words sort fastest.
                order.push(u64::from(bytemuck::cast::<_, u32>(score)) << 32 | sources.len() as u64);
                sources.push((place, usize::from(positive)));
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
            if !total.placed.is_empty() {
                for (&(place, side), &bin) in sources.iter().zip(&bin_of) {
                    let sum = total.get(place);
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
