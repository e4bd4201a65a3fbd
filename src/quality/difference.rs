//! The difference between two models' scores, with an interval that may be looked at again and again.
//!
//! Cases fall into groups, such as "a positive that only the first model caught". The interval holds
//! every difference that groups of plausible sizes would give. Sizes are plausible while their Poisson
//! deviance from those seen is under the limit of Robbins' normal-mixture confidence sequence.

use super::{ClassCounts, Quadrant};

const ERROR_RATE: f64 = 0.05;
/// The limit is lowest at about eight times this many cases, and rises slowly from there.
const MIXTURE_CASES: f64 = 150.0;
/// An empty group starts from this size, so that it can grow.
const SEED_CASES: f64 = 1e-9;
const STEPS: u32 = 25;
const BISECTIONS: u32 = 40;

/// What each case of a group adds to one class's counts of one model.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// 0 for the baseline, and 1 for the candidate.
    pub side: usize,
    pub class: usize,
    pub quadrant: Quadrant,
    pub each: f64,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub cases: f64,
    pub terms: Vec<Term>,
}

#[derive(Clone, Copy, Debug)]
pub struct Interval {
    /// By side.
    pub scores: [f64; 2],
    pub difference: f64,
    pub lower: f64,
    pub upper: f64,
}

/// A model's score is the mean of `score` over the classes, which the terms number from 0.
pub struct Contrast {
    pub groups: Vec<Group>,
    pub classes: usize,
    pub score: fn(ClassCounts) -> Option<f64>,
    /// Whether the difference is a share of the baseline's score.
    pub is_relative: bool,
}

impl Contrast {
    /// `cases` measures the evidence so far. A sliding window that has been filled `turnovers` times
    /// has offered as many fresh chances to err, so its limit is higher.
    pub fn interval(&self, cases: f64, turnovers: f64) -> Interval {
        let grown = cases.max(1.0) / MIXTURE_CASES;
        let limit = (1.0 + 1.0 / grown) * (grown.ln_1p() - 2.0 * ERROR_RATE.ln()) + 3.0 * turnovers.max(1.0).ln();
        let scores = self.scores(&self.margins(&Vec::from_iter(self.groups.iter().map(|group| group.cases))));
        let [difference, lower, upper] = [self.gap(scores), self.extreme(-1.0, limit), self.extreme(1.0, limit)]
            .map(|gap| if self.is_relative { 2.0 * gap / (1.0 - gap) } else { gap });
        Interval { scores, difference, lower: lower.min(difference), upper: upper.max(difference) }
    }

    /// It rises with the difference, and stays finite where the baseline's score is 0.
    fn gap(&self, [baseline, candidate]: [f64; 2]) -> f64 {
        (candidate - baseline) / if self.is_relative { (candidate + baseline).max(f64::MIN_POSITIVE) } else { 1.0 }
    }

    fn margins(&self, sizes: &[f64]) -> Vec<[ClassCounts; 2]> {
        let mut margins = vec![[ClassCounts::default(); 2]; self.classes];
        for (group, size) in self.groups.iter().zip(sizes) {
            group.terms.iter().for_each(|term| margins[term.class][term.side].add(term.quadrant, size * term.each));
        }
        margins
    }

    fn share_of_score(&self, counts: ClassCounts) -> f64 {
        (self.score)(counts).unwrap_or(0.0) / self.classes as f64
    }

    fn scores(&self, margins: &[[ClassCounts; 2]]) -> [f64; 2] {
        [0, 1].map(|side| margins.iter().map(|class| self.share_of_score(class[side])).sum())
    }

    /// By how much one more case of each group would move the gap.
    fn slopes(&self, margins: &[[ClassCounts; 2]]) -> Vec<f64> {
        let [baseline, candidate] = self.scores(margins);
        // Only the direction matters, so the relative gap's common divisor is left out.
        let by_side = if self.is_relative { [-candidate, baseline] } else { [-1.0, 1.0] };
        let slope = |term: &Term| {
            let (before, mut after) = (margins[term.class][term.side], margins[term.class][term.side]);
            let step = 1e-6 * (before.actual() + before.false_alarms).max(f64::MIN_POSITIVE);
            after.add(term.quadrant, step);
            by_side[term.side] * term.each * (self.share_of_score(after) - self.share_of_score(before)) / step
        };
        self.groups.iter().map(|group| group.terms.iter().map(slope).sum()).collect()
    }

    /// The highest gap within the limit, or with a `sign` of -1 the lowest, by Frank and Wolfe's method.
    fn extreme(&self, sign: f64, limit: f64) -> f64 {
        let seen: Vec<f64> = self.groups.iter().map(|group| group.cases.max(SEED_CASES)).collect();
        let (mut sizes, mut best) = (seen.clone(), f64::NEG_INFINITY);
        for step in 0..STEPS {
            let slopes: Vec<f64> = self.slopes(&self.margins(&sizes)).into_iter().map(|slope| sign * slope).collect();
            let target = tilted(&seen, &slopes, limit);
            let pace = 2.0 / f64::from(step + 2);
            sizes.iter_mut().zip(&target).for_each(|(size, target)| *size += pace * (target - *size));
            best = [&target, &sizes]
                .map(|sizes| sign * self.gap(self.scores(&self.margins(sizes))))
                .into_iter()
                .fold(best, f64::max);
        }
        sign * best
    }
}

/// The sizes within the limit whose sum, weighted by `slopes`, is highest. Each is its size `seen` times
/// m / (m - slope), and bisection finds the multiplier m that uses up the limit.
fn tilted(seen: &[f64], slopes: &[f64], limit: f64) -> Vec<f64> {
    let steepest = slopes.iter().fold(f64::MIN_POSITIVE, |steepest, slope| slope.abs().max(steepest));
    let highest = slopes.iter().fold(0.0, |highest, slope| (slope / steepest).max(highest));
    let factors = |log_room: f64| {
        let room = log_room.exp();
        slopes.iter().map(move |slope| (highest + room) / (highest - slope / steepest + room))
    };
    let (mut low, mut high) = (-60.0_f64, 20.0);
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        let deviance: f64 =
            factors(middle).zip(seen).map(|(factor, seen)| 2.0 * seen * (factor - 1.0 - factor.ln())).sum();
        (low, high) = if deviance > limit { (middle, high) } else { (low, middle) };
    }
    factors(high).zip(seen).map(|(factor, seen)| factor * seen).collect()
}
