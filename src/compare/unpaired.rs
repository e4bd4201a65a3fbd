//! Groups for sides that scored different ids, as a canary does.

use super::groups::{Layout, Pairs};
use super::{Criterion, Side};
use crate::engine::{Counts, Report, Seconds};
use crate::quality::{Group, Quadrant};

/// Labels that have had no time to come yet may be this many times as many.
const MAX_GROWTH: f64 = 1000.0;

/// A factor for each `Quadrant` of the task as a whole.
type Factors = [f64; 4];

/// By quadrant, the side's pairs in the buckets that reach to `time` or later.
fn since(side: &Side, time: Seconds) -> Factors {
    let buckets = side.versions.iter().flat_map(|(_, model)| {
        &model.history[model.history.partition_point(|&(start, _)| start <= time).saturating_sub(1)..]
    });
    buckets.fold([0.0; 4], |sums, (_, bucket)| std::array::from_fn(|quadrant| sums[quadrant] + bucket[quadrant]))
}

/// The groups as they are, and if labels may be slow, as they will be once both sides have had the same time.
pub fn groups(report: &Report, sides: &[Side; 2], layout: &Layout, now: Seconds) -> (Vec<Group>, Option<Vec<Group>>) {
    let (rules, lifetimes) = (&report.rules, sides.each_ref().map(Side::lifetime));
    let older = usize::from(lifetimes[1].first < lifetimes[0].first);
    let window_start = now.saturating_sub(rules.windows[sides[0].window].length);
    let mut starts = [window_start; 2];

    // Nights differ from days, so the older side counts only the hours in which both have run.
    let (mut shares, both_from) = ([[1.0; 4]; 2], lifetimes[1 - older].first.saturating_add(rules.wait.unwrap_or(0)));
    let (recent, all) = (since(&sides[older], both_from), since(&sides[older], window_start));
    let runs_beside = lifetimes[older].last > lifetimes[1 - older].first.midpoint(lifetimes[1 - older].last);
    if both_from > window_start && runs_beside && !rules.sampled_outcomes && !rules.is_timeless() {
        shares[older] =
            std::array::from_fn(|quadrant| if all[quadrant] > 0.0 { recent[quadrant] / all[quadrant] } else { 1.0 });
        starts[older] = both_from;
    }

    let growth = [0, 1].map(|side| {
        let exposures =
            Quadrant::ALL.map(|quadrant| lifetimes[side].exposure(&(starts[side]..=now), quadrant, &lifetimes[older]));
        let longest = exposures.into_iter().flatten().fold(0.0, f64::max);
        exposures.map(|exposure| {
            exposure.filter(|_| longest > 0.0).map_or(1.0, |exposure| (longest / exposure).min(MAX_GROWTH))
        })
    });
    let build = |growth: [Factors; 2]| {
        (0..2).flat_map(|side| of_side(report, (side, &sides[side]), layout, shares[side], growth[side])).collect()
    };
    // A wait gives every pair the same age, and a sample is weighted by what has been answered.
    let may_be_young = rules.wait.is_none() && !rules.sampled_outcomes && growth != [[1.0; 4]; 2];
    (build([[1.0; 4]; 2]), may_be_young.then(|| build(growth)))
}

fn of_side(
    report: &Report,
    (number, side): (usize, &Side),
    layout: &Layout,
    shares: Factors,
    growth: Factors,
) -> Vec<Group> {
    let positive = report.positive();
    let pairs = |class: usize, quadrant: Quadrant| {
        let overall = match positive {
            Some(positive) if class != positive => Quadrant::ALL[3 - quadrant as usize],
            None if quadrant == Quadrant::FalseAlarm => Quadrant::Miss,
            _ => quadrant,
        } as usize;
        let pick = |counts: &Counts| counts.confusion.class(class).get(quadrant);
        let pairs = Pairs { weights: side.weights(pick), amounts: side.amounts(pick) };
        // A multiclass mistake lowers the F1 of two classes, which is as if there were half as many.
        let twice =
            if positive.is_none() && layout.metric == Criterion::F1 && quadrant != Quadrant::Hit { 2.0 } else { 1.0 };
        let like = layout.like(side, class, quadrant).map(|moments| moments.times(growth[overall]));
        (pairs.map(|moments| moments.share(shares[overall] / twice).times(growth[overall] * twice)), like)
    };
    let of_class = |class| [Quadrant::Hit, Quadrant::Miss].map(|quadrant| pairs(class, quadrant).0.weights.sum);
    let total = if positive.is_some() { [0, 1].into_iter().flat_map(of_class).sum() } else { 1.0 };
    let places = layout.classes.iter().flat_map(|&class| Quadrant::ALL.map(|quadrant| (number, class, quadrant)));
    let groups = places.filter(|&(.., quadrant)| layout.uses(quadrant)).filter_map(|place @ (_, class, quadrant)| {
        let (pairs, like) = pairs(class, quadrant);
        layout.group(&[place], pairs, like, total)
    });
    groups.collect()
}
