//! How far a healthy model strays beyond chance, learned from its own past.

use serde::{Deserialize, Serialize};

use crate::detect::trials::{Difference, Sample};

/// One comparison teaches at most this many times its variance, so that a fault teaches little.
const MAX_LESSON: f64 = 9.0;
/// Comparisons that are more exact than this all weigh the same.
const FINEST_VARIANCE: f64 = 0.01;

/// The variance of one kind of comparison that chance does not explain.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Wander {
    excess: f32,
    weight: f32,
    /// The variance that chance gives `excess`.
    doubt: f32,
}

impl Wander {
    /// `allowed` is the wander that the comparison was tested with.
    pub fn learn(&mut self, Difference { shift, variance }: Difference, allowed: f64) {
        let weight = (variance + FINEST_VARIANCE).powi(-2);
        self.excess += (weight * ((shift * shift).min(MAX_LESSON * (variance + allowed)) - variance)) as f32;
        self.weight += weight as f32;
        self.doubt += (2.0 * (weight * variance).powi(2)) as f32;
    }

    /// For comparisons that last so long that a slow fault would teach its own size. A healthy model
    /// strays as far up as down, so the improvements alone show how far.
    pub fn learn_from_improvements(&mut self, difference: Difference, allowed: f64) {
        if difference.shift < 0.0 {
            self.learn(difference, allowed);
        }
    }

    /// Less one standard error, so that a slice with few cases does not learn noise.
    pub fn variance(self) -> f64 {
        if self.weight > 0.0 { ((self.excess - self.doubt.sqrt()) / self.weight).max(0.0).into() } else { 0.0 }
    }

    pub fn fade(&mut self, keep: f64) {
        let keep = keep as f32;
        *self = Self { excess: self.excess * keep, weight: self.weight * keep, doubt: self.doubt * keep * keep };
    }
}

/// How much misses bunch together: 1 if cases are independent, and about the size of a cluster if not.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Dispersion {
    /// Squared z-scores between neighbouring groups of trials.
    scatter: f64,
    terms: f64,
    group: Sample,
    /// The last group's residual and information.
    last: Option<(f64, f64)>,
}

impl Dispersion {
    /// A group is complete when it expects this many hits and misses.
    const GROUP: f64 = 5.0;
    /// In larger groups, wander outweighs chance.
    const MAX_INFORMATION: f64 = 400.0;
    /// As a multiple of the factor so far, so that the step of a real drop does not pass for clustering.
    const MAX_TERM: f64 = 7.0;
    const PRIOR_TERMS: f64 = 5.0;

    pub fn add(&mut self, sample: Sample) {
        self.group = self.group + sample;
        let usual = self.group.usual();
        if usual.hits.min(usual.misses) < Self::GROUP {
            return;
        }
        let information = usual.information();
        let residual = (std::mem::take(&mut self.group).seen.misses - usual.misses) / information;
        if let Some((last, last_information)) = self.last.replace((residual, information))
            && information.max(last_information) < Self::MAX_INFORMATION
        {
            let term = (residual - last).powi(2) / (1.0 / information + 1.0 / last_information);
            (self.scatter, self.terms) = (self.scatter + term.min(Self::MAX_TERM * self.factor()), self.terms + 1.0);
        }
    }

    /// For when the trials to come are in other units than those before.
    pub fn restart_groups(&mut self) {
        (self.group, self.last) = (Sample::default(), None);
    }

    pub fn factor(&self) -> f64 {
        ((self.scatter + Self::PRIOR_TERMS) / (self.terms + Self::PRIOR_TERMS)).max(1.0)
    }

    pub fn fade(&mut self, keep: f64) {
        (self.scatter, self.terms) = (self.scatter * keep, self.terms * keep);
    }
}
