//! Whether a case gets an outcome because of what was predicted for it, with no setting to make up for that.

use super::{Model, Report};
use crate::engine::catalog::Name;
use crate::quality::{ClassCounts, Moments, Ranking};

/// One class is answered far more often than another from this many times as often.
const FAR_MORE_OFTEN: f64 = 3.0;
/// Weights make up for that if they leave less than this.
const LEFT_BY_WEIGHTS: f64 = 2.0;
/// Unobservable predictions that no weight stands for matter from this on.
const NOTABLY_MORE_OFTEN: f64 = 1.2;
/// What a class's first pair is expected to weigh, in a task with weights.
const UNSEEN_WEIGHT: f64 = 100.0;
const MIN_POSITIVES: f64 = 20.0;

#[derive(Clone, Debug, PartialEq)]
pub enum Selective {
    /// Predictions of the first class get a pair so many times as often as those of the second.
    Answered { classes: [Name; 2], times: f64 },
    /// Positives are reported least where the model is surest of them, as when those cases are blocked.
    Blocked,
}

/// Bounds of a weighted count at three standard deviations, as a share of `of`.
fn bounds(count: Moments, unseen_unit: f64, of: f64) -> [f64; 2] {
    let (spread, unit) = (3.0 * count.squares.sqrt(), count.unit().unwrap_or(unseen_unit));
    [count.sum - spread, count.sum + spread + 9.0 * unit].map(|bound| bound / of)
}

fn unweighted(pairs: f64) -> Moments {
    Moments { pairs, sum: pairs, squares: pairs }
}

impl Report {
    /// For a version's longest window, whose pairs are `scored`.
    pub fn selectivity(&self, model: &Model, scored: &Ranking) -> Option<Selective> {
        let (rules, counts) = (&self.rules, model.windows.last()?);
        let actual_classes = counts.confusion.classes().filter(|(_, class)| class.actual() > 0.0).count();
        let reports_one_class = rules.default_outcome.is_some() || actual_classes < 2;
        match () {
            _ if rules.sampled_outcomes => None,
            _ if reports_one_class && !rules.has_unobservable => {
                self.looks_blocked(model, scored).then_some(Selective::Blocked)
            }
            _ => self.unevenly_answered(model),
        }
    }

    /// Takes the mix of predicted classes from another report of one window, where this one has
    /// predictions that were chosen for their outcomes.
    pub fn with_predictions_of(mut self, other: &Self) -> Self {
        for (name, model) in &mut self.models {
            let made = other.models.get(name).into_iter().flat_map(|model| &model.windows[0].predictions);
            let position = |class: usize| self.classes.iter().position(|name| *name == other.classes[class]);
            model.windows[0].predictions =
                made.filter_map(|(&class, &count)| Some((position(class)?, count))).collect();
        }
        self
    }

    /// The classes whose predictions get a pair most and least often, if that is clearly over so many `times` as often.
    fn answered_apart(&self, model: &Model, times: f64) -> Option<[usize; 2]> {
        let counts = model.windows.last()?;
        let shares = counts.predictions.iter().filter(|(_, made)| **made > 0.0);
        let shares = shares
            .map(|(&class, &made)| (class, bounds(unweighted(counts.confusion.class(class).predicted()), 1.0, made)));
        let (most, [lower, _]) = shares.clone().max_by(|one, other| one.1[0].total_cmp(&other.1[0]))?;
        let (least, [_, upper]) = shares.min_by(|one, other| one.1[1].total_cmp(&other.1[1]))?;
        (lower > times * upper).then_some([most, least])
    }

    fn unevenly_answered(&self, model: &Model) -> Option<Selective> {
        let (window, has_weights) = (model.windows.len() - 1, self.rules.has_weights.contains(&true));
        let limit = if self.rules.has_unobservable && !has_weights { NOTABLY_MORE_OFTEN } else { FAR_MORE_OFTEN };
        let classes = self.answered_apart(model, limit)?;
        let [most, least] = classes.map(|class| {
            let pairs = model.weight_moments(window, |counts| counts.confusion.class(class).predicted());
            let made = model.windows[window].predictions[&class];
            (pairs.sum / made, bounds(pairs, UNSEEN_WEIGHT, made))
        });
        let is_left = !has_weights || most.1[0] > LEFT_BY_WEIGHTS * least.1[1];
        is_left.then(|| Selective::Answered {
            classes: classes.map(|class| self.classes[class].clone()),
            times: most.0 / least.0,
        })
    }

    fn looks_blocked(&self, model: &Model, scored: &Ranking) -> bool {
        let (Some(positive), Some(counts)) = (self.positive(), model.windows.last()) else { return false };
        let seen = counts.confusion.class(positive);
        let cases = |class| match self.rules.default_outcome {
            Some(_) => counts.confusion.class(class).predicted(),
            None => counts.predictions.get(&class).copied().unwrap_or(0.0),
        };
        let by_chance = seen.misses / cases(1 - positive) * cases(positive);
        let all_are_blocked =
            seen.misses >= MIN_POSITIVES && by_chance >= 1.0 && seen.hits <= by_chance / FAR_MORE_OFTEN;

        let down_to = |cases: f64| {
            scored.sweep().map(|(_, counts)| counts).take_while(|counts| counts.predicted() <= cases).last()
        };
        let (surest, flagged): (ClassCounts, ClassCounts) =
            down_to(seen.predicted() / 4.0).zip(down_to(seen.predicted())).unwrap_or_default();
        let [_, upper] = bounds(unweighted(surest.hits), 1.0, surest.predicted());
        let [lower, _] = bounds(unweighted(flagged.hits - surest.hits), 1.0, flagged.predicted() - surest.predicted());
        self.rules.default_outcome != self.rules.positive && (all_are_blocked || lower > LEFT_BY_WEIGHTS * upper)
    }

    /// How many predictions each one of a class stands for. Weights make up either for outcomes that
    /// are missing, and then every prediction is there, or for predictions that were not logged.
    pub fn prediction_weight(&self, model: &Model, class: usize) -> f64 {
        let rules = &self.rules;
        let pairs = model.weight_moments(model.windows.len() - 1, |counts| counts.confusion.class(class).predicted());
        let are_all_there = !rules.has_weights[0] || rules.has_unobservable || rules.sampled_outcomes;
        if are_all_there
            || pairs.pairs == 0.0
            || (rules.default_outcome.is_none() && self.answered_apart(model, NOTABLY_MORE_OFTEN).is_some())
        {
            return 1.0;
        }
        pairs.sum / pairs.pairs
    }
}
