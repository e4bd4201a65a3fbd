//! Scores in 32 bits that sort as the scores do.
//!
//! A float is fine-grained near 0 but coarse near 1, where confident models put their scores. So
//! the upper half of the unit interval is coded by its distance from 1.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct Score(u32);

const fn code(magnitude: f64) -> u32 {
    (magnitude.abs() as f32).to_bits() >> 1
}

fn magnitude(code: u32) -> f64 {
    f64::from(f32::from_bits(code << 1).min(f32::MAX))
}

const ZERO: u32 = 1 << 30;
const HALF: u32 = ZERO + code(0.5);
const ONE: u32 = HALF + code(0.5);

impl Score {
    pub const NONE: Self = Self(u32::MAX);

    pub fn new(score: f64) -> Self {
        Self(match score {
            ..0.0 => ZERO - code(score).max(1),
            ..=0.5 => ZERO + code(score),
            ..=1.0 => ONE - code(1.0 - score),
            _ => ONE + (code(score) - code(1.0)).max(1),
        })
    }

    /// Repeats of a prediction are told apart by their scores, so a set of labels has its hash as one.
    pub fn standing_for(labels: u64) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(&labels.to_le_bytes()) as u32)
    }

    pub fn value(self) -> f64 {
        match self.0 {
            ..ZERO => -magnitude(ZERO - self.0),
            ZERO..HALF => magnitude(self.0 - ZERO),
            HALF..=ONE => 1.0 - magnitude(ONE - self.0),
            _ => magnitude(self.0 - ONE + code(1.0)),
        }
    }

    pub fn is_probability(self) -> bool {
        (ZERO..=ONE).contains(&self.0)
    }
}

/// Bins of any coarseness that never straddle a threshold, nor mix 0 or 1 with their neighbours.
#[derive(Default)]
pub struct Bins {
    edges: Vec<Score>,
}

impl Bins {
    pub fn new(thresholds: &[f64]) -> Self {
        let ends = [ZERO, ZERO + 1, ONE, ONE + 1].map(Score);
        let mut edges: Vec<_> = thresholds.iter().map(|&score| Score::new(score)).chain(ends).collect();
        edges.sort_unstable();
        Self { edges }
    }

    /// The lowest score of the bin. Each step of `coarseness` merges neighbours two by two.
    pub fn floor(&self, score: Score, coarseness: u8) -> Score {
        let floor = Score(score.0 >> coarseness << coarseness);
        let edges_below = &self.edges[..self.edges.partition_point(|&edge| edge <= score)];
        edges_below.last().map_or(floor, |&edge| edge.max(floor))
    }
}

/// Thresholds as scores hold them, so that a score equal to one compares equal.
pub fn as_stored(thresholds: &[f64]) -> Vec<f64> {
    thresholds.iter().map(|&threshold| Score::new(threshold).value()).collect()
}
