//! Score bins summed over shards, and the rankings of each window.

use crate::engine::Rules;
use crate::engine::score::{Bins, Score};
use crate::engine::windows::{Cell, FORECAST_COARSENING, Places, Total};
use crate::quality::{Ranking, ScoreBin};

pub struct Rankings {
    /// For each window, its pairs by score and outcome.
    pub scored: Vec<Ranking>,
    /// For each window, the predictions made in it by score and predicted class.
    pub forecast: Vec<Ranking>,
    /// The pairs of the longest window in the bins of `forecast`, to calibrate those by.
    pub labelled: Ranking,
}

impl Rankings {
    /// For each window, whether its scores cannot be the positive class's. One with too few
    /// predictions to tell goes by the next longer one.
    pub fn contradictions(&self) -> Vec<bool> {
        let verdicts: Vec<_> = self.forecast.iter().map(Ranking::contradicts_classes).collect();
        (0..verdicts.len()).map(|window| verdicts[window..].iter().flatten().next() == Some(&true)).collect()
    }
}

/// The score bins of one model version.
#[derive(Default)]
pub struct Scores {
    coarseness: u8,
    /// The first shard's cells as they are. Further shards add theirs through `places`.
    cells: Vec<Cell>,
    places: Option<Places>,
    tiers: Vec<Total>,
}

impl Scores {
    pub fn add(&mut self, rules: &Rules, coarseness: u8, cells: Vec<Cell>, tiers: Vec<Total>) {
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

    fn merge(&mut self, edges: &Bins, cells: &[Cell], tiers: &[Total]) {
        let places = self.places.get_or_insert_default();
        for (place, cell) in cells.iter().enumerate().filter(|(_, cell)| cell.is_binned()) {
            let merged = places.of(cell.coarsened(edges, self.coarseness));
            self.tiers.iter_mut().zip(tiers).for_each(|(sum, total)| sum.add(merged, total.get(place)));
        }
    }

    fn cells(&self) -> &[Cell] {
        self.places.as_ref().map_or(&self.cells, Places::cells)
    }

    pub fn rankings(&self, rules: &Rules) -> Rankings {
        let scored = self.rank(|cell| match cell {
            Cell::Scored { positive, bin } => Some((bin, positive)),
            _ => None,
        });
        let forecast = self.rank(|cell| match cell {
            Cell::Forecast { positive, bin } => Some((bin, positive)),
            _ => None,
        });
        let edges = Bins::new(&rules.thresholds);
        let floor = |score| edges.floor(Score::new(score), self.coarseness + FORECAST_COARSENING).value();
        let labelled = scored.last().map(|longest| longest.coarsened(floor)).unwrap_or_default();
        Rankings { scored, forecast, labelled }
    }

    fn rank(&self, pick: impl Fn(Cell) -> Option<(Score, bool)>) -> Vec<Ranking> {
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
        let (mut counts, mut rankings) = (vec![[0; 2]; scores.len()], Vec::new());
        for total in &self.tiers {
            if !total.placed.is_empty() {
                for (&(place, side), &bin) in sources.iter().zip(&bin_of) {
                    counts[bin][side] += total.get(place).max(0);
                }
            }
            let bins = scores.iter().zip(&counts).map(|(&score, &[negatives, positives])| ScoreBin {
                score,
                negatives: negatives as f64,
                positives: positives as f64,
            });
            rankings.push(Ranking::new(bins.collect()));
        }
        rankings
    }
}
