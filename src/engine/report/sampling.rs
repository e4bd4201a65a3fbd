//! With `sampled_outcomes`, how many predictions each pair stands for.

use std::collections::BTreeMap;

use super::Counts;
use crate::engine::Rules;

/// A multiclass task's figures can do without the classes of this share of its predictions.
const MAX_UNSAMPLED_SHARE: f64 = 0.05;

/// For one window. Without `sampled_outcomes`, every weight is 1.
#[derive(Clone, Default)]
pub struct Sampling {
    weights: BTreeMap<usize, f64>,
    /// A class has been predicted but has no pair, so its mistakes are unknown.
    pub lacks_a_class: bool,
}

/// By class, the predictions that the window's pairs are a sample of.
fn population(rules: &Rules, counts: &Counts) -> BTreeMap<usize, f64> {
    if rules.wait.is_none() {
        return counts.predictions.clone();
    }
    let mut population = counts.unanswered.clone();
    counts.confusion.classes().for_each(|(class, pairs)| *population.entry(class).or_default() += pairs.predicted());
    population
}

impl Sampling {
    /// `windows` are this one and the longer ones. A window that holds a load of labels for earlier
    /// predictions takes the mix of classes from the first that also holds those predictions.
    pub fn of(rules: &Rules, windows: &[Counts]) -> Self {
        if !rules.sampled_outcomes {
            return Self::default();
        }
        let pairs = |counts: &Counts, class| counts.confusion.class(class).predicted();
        let answered =
            || windows[0].confusion.classes().map(|(class, _)| class).filter(|&class| pairs(&windows[0], class) > 0.0);
        let mut candidates = windows.iter().map(|counts| (counts, population(rules, counts))).enumerate();
        let holds_predictions = |(window, (counts, population)): &(usize, (&Counts, BTreeMap<usize, f64>))| {
            let missing = |class| (pairs(counts, class) / 2.0 - population.get(&class).unwrap_or(&0.0)).max(0.0);
            window + 1 == windows.len() || answered().map(missing).sum::<f64>() == 0.0
        };
        let Some((_, (basis, population))) = candidates.find(holds_predictions) else { return Self::default() };

        let share = answered().map(|class| pairs(&windows[0], class) / pairs(basis, class)).fold(0.0, f64::max);
        let predictions = |class| population.get(&class).copied().unwrap_or(0.0);
        let weights: BTreeMap<_, _> =
            answered().map(|class| (class, share * predictions(class) / pairs(&windows[0], class))).collect();
        let unsampled = population.keys().filter(|class| !weights.contains_key(class)).map(|&class| predictions(class));
        let allowed =
            if rules.positive.is_some() { 0.0 } else { MAX_UNSAMPLED_SHARE * population.values().sum::<f64>() };
        Self { lacks_a_class: unsampled.sum::<f64>() > allowed, weights }
    }

    pub fn weight(&self, predicted: usize) -> f64 {
        self.weights.get(&predicted).copied().unwrap_or(1.0)
    }
}
