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
pub struct Bins {
    /// Rising, from the lowest score to `Score::NONE`.
    edges: Vec<Score>,
    /// By a score's high bits, the position of the last edge that is below all such scores. It spares a search.
    first_edges: Box<[u8; 1 << (u32::BITS - LOW_BITS)]>,
}

const LOW_BITS: u32 = 18;

impl Default for Bins {
    /// Without any edge.
    fn default() -> Self {
        Self::with_edges(Vec::new())
    }
}

impl Bins {
    pub fn new(thresholds: &[f64]) -> Self {
        let ends = [ZERO, ZERO + 1, ONE, ONE + 1].map(Score);
        Self::with_edges(thresholds.iter().map(|&score| Score::new(score)).chain(ends).collect())
    }

    fn with_edges(mut edges: Vec<Score>) -> Self {
        edges.extend([Score(0), Score::NONE]);
        edges.sort_unstable();
        let mut first_edges = Box::new([0; _]);
        for (pair, position) in edges.windows(2).zip(0..=u8::MAX) {
            let [from, to] = [pair[0], pair[1]].map(|edge| (edge.0 >> LOW_BITS) as usize + 1);
            first_edges[from..to].fill(position);
        }
        Self { edges, first_edges }
    }

    /// The lowest score of the bin. Each step of `coarseness` merges neighbours two by two.
    #[inline(always)]
    pub fn floor(&self, score: Score, coarseness: u8) -> Score {
        let mut position = usize::from(self.first_edges[(score.0 >> LOW_BITS) as usize]);
        while self.edges.get(position + 1).is_some_and(|&edge| edge <= score) {
            position += 1;
        }
        self.edges[position].max(Score(score.0 >> coarseness << coarseness))
    }
}

/// Thresholds as scores hold them, so that a score equal to one compares equal.
pub fn as_stored(thresholds: &[f64]) -> Vec<f64> {
    thresholds.iter().map(|&threshold| Score::new(threshold).value()).collect()
}
