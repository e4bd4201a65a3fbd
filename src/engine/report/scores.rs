//! Score bins summed into the rankings of each window.

use super::Series;
use crate::engine::Rules;
use crate::engine::score::{Bins, Score};
use crate::engine::windows::Cell;
use crate::quality::{Ranking, ScoreBin};

pub struct Rankings {
    /// Pairs by score and outcome.
    pub scored: Ranking,
    /// The predictions made in the window by score and predicted class.
    pub forecast: Ranking,
}

/// One for each window, over the parts that the shards have of one model version.
pub fn rankings(rules: &Rules, parts: &[Series]) -> Vec<Rankings> {
    let scored = rank(rules, parts, |cell| match cell {
        Cell::Scored { positive, bin } => Some((bin, positive)),
        _ => None,
    });
    let forecast = rank(rules, parts, |cell| match cell {
        Cell::Forecast { positive, bin } => Some((bin, positive)),
        _ => None,
    });
    scored.into_iter().zip(forecast).map(|(scored, forecast)| Rankings { scored, forecast }).collect()
}

/// Where a part's place is counted.
struct Source {
    part: usize,
    place: usize,
    positive: bool,
}

fn rank(rules: &Rules, parts: &[Series], pick: impl Fn(Cell) -> Option<(Score, bool)>) -> Vec<Ranking> {
    let (edges, coarseness) =
        (Bins::new(&rules.thresholds), parts.iter().map(|part| part.coarseness).max().unwrap_or(0));
    let (mut sources, mut order) = (Vec::new(), Vec::new());
    for (part, series) in parts.iter().enumerate() {
        for (place, &cell) in series.cells.iter().enumerate() {
            let cell = if series.coarseness < coarseness { cell.coarsened(&edges, coarseness) } else { cell };
            if let Some((score, positive)) = pick(cell) {
                // The score above the source's number, so that plain words are sorted.
                order.push(u64::from(bytemuck::cast::<_, u32>(score)) << 32 | sources.len() as u64);
                sources.push(Source { part, place, positive });
            }
        }
    }
    order.sort_unstable();

    let (mut scores, mut bin_of) = (Vec::new(), vec![0; sources.len()]);
    for same in order.chunk_by(|one, next| one >> 32 == next >> 32) {
        same.iter().for_each(|&word| bin_of[word as u32 as usize] = scores.len());
        scores.push(bytemuck::cast::<_, Score>((same[0] >> 32) as u32).value());
    }
    let (mut counts, mut rankings) = (vec![[0; 2]; scores.len()], Vec::new());
    for (tier, length) in rules.tiers().into_iter().enumerate() {
        if parts.iter().any(|part| !part.tiers[tier].1.placed.is_empty()) {
            for (source, &bin) in sources.iter().zip(&bin_of) {
                counts[bin][usize::from(source.positive)] += parts[source.part].tiers[tier].1.get(source.place).max(0);
            }
        }
        if rules.windows.iter().any(|window| window.length == length) {
            let bins = scores.iter().zip(&counts).map(|(&score, &[negatives, positives])| ScoreBin {
                score,
                negatives: negatives as f64,
                positives: positives as f64,
            });
            rankings.push(Ranking::new(bins.collect()));
        }
    }
    rankings
}
