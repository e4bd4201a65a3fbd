//! Scores as probabilities.

use super::{ClassCounts, Ranking};

/// With fewer pairs the fitted curve is mostly noise.
const MIN_PAIRS: f64 = 200.0;
const MIN_PAIRS_PER_CLASS: f64 = 20.0;

/// The loss of one pair, clipped as scikit-learn clips it.
pub fn log_loss(probability_of_outcome: f64) -> f64 {
    -probability_of_outcome.max(f64::EPSILON).ln()
}

/// An isotonic map from a score to the chance that its case is positive.
pub struct Calibration(Vec<Step>);

struct Step {
    from: f64,
    positives: f64,
    pairs: f64,
}

impl Calibration {
    /// Pools adjacent bins until the share of positives only rises. The counts are those of
    /// the pairs behind it, without their weights.
    pub fn learn(labelled: &Ranking, [negatives, positives]: [f64; 2]) -> Option<Self> {
        if positives + negatives < MIN_PAIRS || positives.min(negatives) < MIN_PAIRS_PER_CLASS {
            return None;
        }
        let mut steps: Vec<Step> = Vec::new();
        for bin in &labelled.bins {
            let mut step = Step { from: bin.score, positives: bin.positives, pairs: bin.positives + bin.negatives };
            while let Some(below) = steps.pop_if(|below| below.positives * step.pairs >= step.positives * below.pairs) {
                step = Step {
                    from: below.from,
                    positives: below.positives + step.positives,
                    pairs: below.pairs + step.pairs,
                };
            }
            steps.push(step);
        }
        Some(Self(steps))
    }

    /// The expected counts of predictions, binned by score and split by the predicted class.
    pub fn expect(&self, predictions: &Ranking) -> ClassCounts {
        let (mut counts, mut step) = (ClassCounts::default(), 0);
        for bin in &predictions.bins {
            step += self.0[step + 1..].iter().take_while(|next| next.from <= bin.score).count();
            let chance = self.0[step].positives / self.0[step].pairs;
            counts.hits += bin.positives * chance;
            counts.false_alarms += bin.positives * (1.0 - chance);
            counts.misses += bin.negatives * chance;
        }
        counts
    }
}
