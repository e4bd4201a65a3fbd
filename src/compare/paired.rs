//! Groups of the ids that both sides scored. Where the two agree, chance cancels out.

use std::collections::BTreeMap;

use super::groups::{Layout, Pairs, Place};
use super::{Criterion, Side};
use crate::engine::{Counts, Report};
use crate::quality::{Group, Quadrant};

/// A canary shares a few ids with the baseline through retries, and those are no fair sample.
const MIN_SHARED: f64 = 0.05;

/// The actual class, and by side the predicted one if it is known.
type Cell = (usize, [Option<usize>; 2]);

fn places((actual, predicted): Cell) -> Vec<Place> {
    let of_side = |(side, predicted): (usize, Option<usize>)| match predicted {
        Some(class) if class == actual => vec![(side, actual, Quadrant::Hit)],
        Some(class) => vec![(side, actual, Quadrant::Miss), (side, class, Quadrant::FalseAlarm)],
        None => vec![(side, actual, Quadrant::Miss)],
    };
    predicted.into_iter().enumerate().flat_map(of_side).collect()
}

fn shared_cells(sides: &[Side; 2]) -> BTreeMap<Cell, Pairs> {
    let mut cells = BTreeMap::<Cell, Pairs>::new();
    for (side, own) in sides.iter().enumerate() {
        for &(_, model) in &own.versions {
            for shared in model.windows[own.window].shared.keys() {
                let Some(&(_, rival)) = sides[1 - side].versions.iter().find(|(name, _)| **name == shared.rival) else {
                    continue;
                };
                let (baseline, predicted) =
                    if side == 0 { (model, [shared.own, shared.theirs]) } else { (rival, [shared.theirs, shared.own]) };
                // A sample for review is drawn by what the model in charge has predicted.
                let weight = predicted[0].map_or(1.0, |class| baseline.sampling[own.window].weight(class));
                let pick = |counts: &Counts| counts.shared.get(shared).copied().unwrap_or(0.0);
                let pairs = Pairs {
                    weights: model.weight_moments(own.window, pick),
                    amounts: model.amount_moments(own.window, pick),
                };
                let (pairs, sum) =
                    (pairs.map(|moments| moments.times(weight)), cells.entry((shared.actual, predicted)).or_default());
                *sum = Pairs {
                    weights: [sum.weights, pairs.weights].into_iter().sum(),
                    amounts: [sum.amounts, pairs.amounts].into_iter().sum(),
                };
            }
        }
    }
    cells
}

/// `None` if the sides have too few ids in common, or the metric needs classes that were not kept.
pub fn groups(report: &Report, sides: &[Side; 2], layout: &Layout) -> Option<Vec<Group>> {
    let cells = shared_cells(sides);
    let (shared, total) =
        cells.values().fold((0.0, 0.0), |(pairs, sum), of| (pairs + of.weights.pairs, sum + of.weights.sum));
    let fewer = sides[0].pairs().pairs.min(sides[1].pairs().pairs);
    let needs_classes = matches!(layout.metric, Criterion::Precision | Criterion::F1) || report.rules.sampled_outcomes;
    if shared <= MIN_SHARED * fewer || (needs_classes && cells.keys().any(|(_, predicted)| predicted.contains(&None))) {
        return None;
    }
    // Where several versions of one side scored an id, it is in several cells, but is only one case.
    let repeats = (shared / fewer).max(1.0);
    let like = |class, quadrant| layout.like(&sides[0], class, quadrant);
    let mut groups = Vec::new();
    let mut seen = std::collections::BTreeSet::new();
    for (&cell, &pairs) in &cells {
        let (places, pairs) = (places(cell), pairs.map(|moments| moments.share(1.0 / repeats).times(repeats)));
        seen.extend(places.iter().copied().filter(|_| cell.1[0] != cell.1[1]));
        let like = if layout.metric == Criterion::Cost { like(cell.0, Quadrant::Hit) } else { pairs };
        groups.extend(layout.group(&places, pairs, like, total));
    }
    // A disagreement that has not been seen may still happen.
    for (&class, side) in layout.classes.iter().flat_map(|class| [(class, 0), (class, 1)]) {
        let misses =
            ([(side, class, Quadrant::Miss), (1 - side, class, Quadrant::Hit)], [Quadrant::Miss, Quadrant::Hit]);
        let alarms = [Quadrant::FalseAlarm, Quadrant::TrueNegative];
        let alarms = ([(side, class, alarms[0]), (1 - side, class, alarms[1])], alarms);
        for (places, of_baseline) in [misses, alarms].into_iter().filter(|(places, _)| !seen.contains(&places[0])) {
            groups.extend(layout.group(&places, Pairs::default(), like(class, of_baseline[side]), total));
        }
    }
    Some(groups)
}
