//! Hits and misses, and how two sets of them differ.
//!
//! Differences are shifts of the log-odds of a miss, so that one setting serves a recall of 0.2 and
//! of 0.999.

use std::ops::{Add, AddAssign, Mul, Sub};

use serde::{Deserialize, Serialize};

use crate::engine::Count;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trials {
    pub hits: f64,
    pub misses: f64,
}

/// Trials as they are stored in bulk.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Packed([f32; 2]);

impl Trials {
    /// The units of labels that have no weights.
    pub const ONES: Self = Self { hits: 1.0, misses: 1.0 };

    pub fn of(counts: &[Count]) -> Self {
        let trials = |count: &Count| Self { hits: count.amounts[0].into(), misses: count.amounts[1].into() };
        counts.iter().map(trials).sum()
    }

    /// By the sums of their weights.
    pub fn weighted(counts: &[Count]) -> Self {
        let excess = |count: &Count| Self { hits: count.excess[0][0].into(), misses: count.excess[0][1].into() };
        Self::of(counts) + counts.iter().map(excess).sum()
    }

    /// Hits and misses, each multiplied by its own factor.
    pub fn times(self, factors: Self) -> Self {
        Self { hits: self.hits * factors.hits, misses: self.misses * factors.misses }
    }

    pub fn per(self, units: Self) -> Self {
        Self { hits: self.hits / units.hits, misses: self.misses / units.misses }
    }

    /// The share of hits.
    pub fn share(self) -> f64 {
        self.hits.max(0.0) / self.clamped().cases().max(1e-9)
    }

    pub fn cases(self) -> f64 {
        self.hits + self.misses
    }

    /// Corrections can outweigh what a stretch of time has.
    pub fn clamped(self) -> Self {
        Self { hits: self.hits.max(0.0), misses: self.misses.max(0.0) }
    }

    /// The odds of a miss, which stay finite with none or nothing else.
    pub fn odds(self) -> f64 {
        (self.misses.max(0.0) + 0.5) / (self.hits.max(0.0) + 0.5)
    }

    /// As many cases, split by these odds of a miss.
    pub fn at_odds(self, odds: f64) -> Self {
        let hits = self.cases() / (1.0 + odds);
        Self { hits, misses: hits * odds }
    }

    /// The binomial deviance from `expected`, which has as many cases.
    pub fn deviance(self, expected: Self) -> f64 {
        let term = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected.max(1e-12)).ln() } else { 0.0 };
        (2.0 * (term(self.hits, expected.hits) + term(self.misses, expected.misses))).max(0.0)
    }

    /// One over the variance that chance gives the log-odds.
    pub fn information(self) -> f64 {
        self.hits * self.misses / self.cases().max(1e-12)
    }

    /// The log-likelihood ratio of odds that are `shift` above `odds`, against `odds`.
    pub fn evidence(self, odds: f64, shift: f64) -> f64 {
        self.misses * shift - self.cases() * ((1.0 + odds * shift.exp()) / (1.0 + odds)).ln()
    }
}

/// Trials, with the misses that the hours in which they fell usually have.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sample {
    pub seen: Trials,
    pub usual_misses: f64,
}

/// How much higher one sample's log-odds are than another's, and the variance that chance gives that.
#[derive(Clone, Copy)]
pub struct Difference {
    pub shift: f64,
    pub variance: f64,
}

impl Sample {
    pub fn usual(self) -> Trials {
        Trials { hits: self.seen.cases() - self.usual_misses, misses: self.usual_misses }.clamped()
    }

    /// The factor by which its odds are above the usual.
    pub fn level(self) -> f64 {
        self.seen.odds() / self.usual().odds()
    }

    /// What it would have had at that level.
    pub fn at_level(self, level: f64) -> Trials {
        let usual = self.usual();
        self.seen.clamped().at_odds(usual.misses.max(1e-9) / usual.hits.max(1e-9) * level)
    }

    /// Scaled so that the squared shift over its variance is the deviance, which holds for few misses too.
    pub fn against(self, baseline: Self) -> Difference {
        let (level, mut deviance, mut variance) = ((self + baseline).level(), 0.0, 0.0);
        let mut excess = [0.0; 2];
        for (sample, excess) in [self, baseline].into_iter().zip(&mut excess) {
            let (seen, expected) = (sample.seen.clamped(), sample.at_level(level));
            deviance += seen.deviance(expected);
            variance += 1.0 / ((seen + expected) * 0.5).information().max(1e-9);
            *excess = seen.misses - expected.misses;
        }
        Difference { shift: (deviance * variance).sqrt().copysign(excess[0] - excess[1]), variance }
    }
}

impl Packed {
    pub fn rescale(&mut self, factors: Trials) {
        *self = Trials::from(*self).times(factors).into();
    }
}

impl From<Packed> for Trials {
    fn from(Packed([hits, misses]): Packed) -> Self {
        Self { hits: hits.into(), misses: misses.into() }
    }
}

impl AddAssign<Trials> for Packed {
    fn add_assign(&mut self, trials: Trials) {
        *self = (Trials::from(*self) + trials).into();
    }
}

impl From<Trials> for Packed {
    fn from(Trials { hits, misses }: Trials) -> Self {
        Self([hits as f32, misses as f32])
    }
}

impl Add for Trials {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { hits: self.hits + other.hits, misses: self.misses + other.misses }
    }
}

impl AddAssign for Trials {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<f64> for Trials {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { hits: self.hits * factor, misses: self.misses * factor }
    }
}

impl Sub for Trials {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { hits: self.hits - other.hits, misses: self.misses - other.misses }
    }
}

impl std::iter::Sum for Trials {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

impl Add for Sample {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { seen: self.seen + other.seen, usual_misses: self.usual_misses + other.usual_misses }
    }
}

impl Sub for Sample {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { seen: self.seen - other.seen, usual_misses: self.usual_misses - other.usual_misses }
    }
}

impl std::iter::Sum for Sample {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}
