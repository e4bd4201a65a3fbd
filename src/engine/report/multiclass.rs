//! The figures of a multiclass window that need more than the margins of its matrix.

use std::collections::BTreeMap;

use super::Counts;
use crate::engine::windows::RankSum;
use crate::quality::ratio;

const TOP_CONFUSIONS: usize = 20;
/// Past this share of pairs whose list of scores is too short to tell, top-k accuracy is left out.
const MAX_UNKNOWN_SHARE: f64 = 0.01;

impl Counts {
    /// By actual and predicted class, the commonest first.
    pub fn top_confusions(&self) -> Vec<((usize, usize), f64)> {
        let mut all = self.confused.clone();
        self.confusion.mistakes().for_each(|(cell, pairs)| *all.entry(cell).or_default() += pairs);
        let mut all = Vec::from_iter(all.into_iter().filter(|&(_, pairs)| pairs > 0.0));
        all.sort_unstable_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
        all.truncate(TOP_CONFUSIONS);
        all
    }

    fn ranked(&self, is_meant: impl Fn(RankSum) -> bool) -> f64 {
        self.ranked.iter().filter(|((sum, _), _)| is_meant(*sum)).fold(0.0, |total, (_, term)| total + term)
    }

    pub fn top_k_accuracy(&self, k: u8) -> Option<f64> {
        let pairs = self.ranked(|sum| matches!(sum, RankSum::Found(_) | RankSum::NotAmong(_)));
        let unknown = self.ranked(|sum| matches!(sum, RankSum::NotAmong(classes) if classes < k));
        ratio(self.ranked(|sum| matches!(sum, RankSum::Found(rank) if rank < k)), pairs)
            .filter(|_| unknown <= MAX_UNKNOWN_SHARE * pairs)
    }

    /// Of the confidence in the predicted class, if that is always a probability.
    pub fn confidence_error(&self) -> Option<f64> {
        let mut residuals = BTreeMap::<RankSum, f64>::new();
        for (&(sum, _), term) in self.ranked.iter().filter(|((sum, _), _)| matches!(sum, RankSum::Residual(_))) {
            *residuals.entry(sum).or_default() += term;
        }
        let [others, probabilities] = [false, true].map(|kind| self.ranked(|sum| sum == RankSum::Confident(kind)));
        ratio(residuals.values().map(|sum| sum.abs()).sum(), probabilities).filter(|_| others <= 0.0)
    }
}
