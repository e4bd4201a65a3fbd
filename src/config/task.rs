//! One task's classes, times and streams.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use config::Value;
use serde::{Deserialize, Serialize};

use super::classes::{self, check_multilabel, declared, no_label, positive, repeated};
use super::value::{duration, list, text, time};
use super::{Field, Keyed, Source, outcomes, raw};
use crate::engine::{MAX_SEGMENTS, OutcomeSource, Part, Rules, Seconds, Window};
use crate::quality::{Costs, Price};

const DEFAULT_WINDOWS: [&str; 5] = ["5m", "1h", "6h", "24h", "7d"];
const MAX_WINDOWS: usize = 16;
const MAX_THRESHOLDS: usize = 200;
/// Chargebacks, defaults and churn take months to be known.
const DEFAULT_HORIZON_AFTER_WAIT: Seconds = 120 * 86_400;

/// The class that a logged score speaks of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScoreOf {
    Positive,
    Negative,
    /// Whichever was predicted, so that the score is the model's confidence.
    Prediction,
}

/// From this time on, the level that a version has is its normal one. Part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Acceptance {
    pub at: Seconds,
    /// `None` stands for all.
    pub model: Option<String>,
    pub version: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub name: String,
    pub rules: Arc<Rules>,
    pub threshold: Option<f64>,
    pub score_of: ScoreOf,
    pub accept: Vec<Acceptance>,
    pub co_partitioned: bool,
    pub predictions: Source,
    /// At least one. If it is the only one, it may have no topic.
    pub outcomes: Vec<Source>,
}

impl Task {
    /// In the order of their numbers, so the predictions first.
    pub fn sources(&self) -> impl Iterator<Item = &Source> + Clone {
        std::iter::once(&self.predictions).chain(&self.outcomes)
    }

    pub fn source(&self, number: u8) -> &Source {
        usize::from(number).checked_sub(1).map_or(&self.predictions, |position| &self.outcomes[position])
    }

    /// Those that have a topic.
    pub fn sources_in_kafka(&self) -> impl Iterator<Item = &Source> + Clone {
        self.sources().filter(|source| !source.topic.is_empty())
    }

    pub fn has_outcomes_topic(&self) -> bool {
        !self.outcomes[0].topic.is_empty()
    }

    /// Whether the lack of an event in the outcomes topics becomes an outcome.
    pub fn counts_silence(&self) -> bool {
        self.rules.default_outcome.is_some() && self.has_outcomes_topic()
    }

    /// Each topic with the sources that it carries, the predictions' first.
    pub fn topics(&self) -> Vec<(&str, Vec<&Source>)> {
        let mut topics: Vec<(&str, Vec<&Source>)> = Vec::new();
        for source in self.sources_in_kafka() {
            match topics.iter_mut().find(|(topic, _)| *topic == source.topic) {
                Some((_, sources)) => sources.push(source),
                None => topics.push((&source.topic, vec![source])),
            }
        }
        topics
    }

    pub(super) fn new(name: String, mut raw: raw::Task) -> Result<Self> {
        let classes = classes::classes(raw.classes.clone()).key("classes")?;
        let class = |name: &str| declared(&classes, name);
        let multilabel = raw.multilabel;
        let positive = match multilabel {
            true => check_multilabel(&raw, &classes).map(|()| None)?,
            false => positive(&classes, raw.positive).key("positive")?,
        };
        if positive.is_none() {
            for (key, set) in [
                ("threshold", raw.threshold.is_some() && !multilabel),
                ("thresholds", raw.thresholds.is_some()),
                ("costs", raw.costs.is_some()),
            ] {
                ensure!(!set, "{key}: it needs a task with two classes; remove it, or list two `classes`");
            }
        }
        ensure!(raw.threshold.is_none_or(f64::is_finite), "threshold: expected a finite number");
        ensure!(
            raw.min_recall.is_none_or(|floor| floor > 0.0 && floor < 1.0),
            "min_recall: expected a share between 0 and 1, such as 0.7"
        );
        let costs = raw.costs.map(costs).transpose().key("costs")?;
        ensure!(
            !costs.is_some_and(Costs::need_amounts) || raw.predictions.amount.is_some(),
            "costs: a cost of \"amount\" needs predictions.amount, the field that holds it"
        );

        let wait = raw.wait.as_deref().map(duration).transpose().key("wait")?;
        let horizon = raw
            .horizon
            .as_deref()
            .map(duration)
            .transpose()
            .key("horizon")?
            .unwrap_or(wait.unwrap_or(0) + DEFAULT_HORIZON_AFTER_WAIT);
        ensure!(horizon > 0, "horizon: it must be at least \"1s\"");
        let rescore_after = match raw.rescore_after.as_deref().unwrap_or("5m") {
            never if never.eq_ignore_ascii_case("never") => None,
            text => Some(duration(text).map_err(|error| anyhow!("{error}, or \"never\"")).key("rescore_after")?),
        };
        let default_outcome = raw
            .default_outcome
            .map(|value| if multilabel { no_label(value) } else { class(&text(value)?) })
            .transpose()
            .key("default_outcome")?;
        ensure!(
            default_outcome.is_none() || wait.is_some(),
            "default_outcome: it needs `wait`, the time after which silence counts as that class, such as wait = \"1h\""
        );

        let segments = raw.segments.map(list).transpose().key("segments")?.unwrap_or_default();
        ensure!(segments.len() <= MAX_SEGMENTS, "segments: list at most {MAX_SEGMENTS} fields");
        if let Some(twice) = repeated(&segments) {
            bail!("segments: {twice:?} is listed twice");
        }
        ensure!(
            raw.predictions.score_of.is_none() || raw.predictions.scores.is_none(),
            "predictions.score_of: `scores` has every class's score, so remove this"
        );
        let score_of = match raw.predictions.score_of.take().map(text).transpose().key("predictions.score_of")? {
            None => ScoreOf::Positive,
            Some(word) if word.eq_ignore_ascii_case("prediction") => ScoreOf::Prediction,
            Some(_) if positive.is_none() => {
                bail!("predictions.score_of: with more than two classes it can only be \"prediction\"")
            }
            Some(name) if Some(class(&name).key("predictions.score_of")?) == positive => ScoreOf::Positive,
            Some(_) => ScoreOf::Negative,
        };
        ensure!(
            score_of == ScoreOf::Positive || raw.threshold.is_none_or(|threshold| (0.0..=1.0).contains(&threshold)),
            "predictions.score_of: it needs scores that are probabilities, but `threshold` is outside 0 to 1"
        );
        let binary = positive.is_some();
        let key = (0, format!("tasks.{name}.predictions"));
        let mut predictions = Source::new(raw.predictions, key, &segments, binary).table("predictions")?;
        let mut outcomes = outcomes::sources(&name, raw.outcomes, &predictions, binary)?;
        classes::fit(&mut predictions, &classes).table("predictions")?;
        outcomes.iter_mut().try_for_each(|source| classes::fit(source, &classes)).table("outcomes")?;

        let constant = |source: &Source, part| match source.field(part) {
            Some(Field::Constant(name)) => class(name).map(Some),
            _ => Ok(None),
        };
        constant(&predictions, Part::Prediction).key("predictions.prediction")?;
        let constants = outcomes.iter().map(|source| constant(source, Part::Outcome));
        let mut constants = constants.collect::<Result<Vec<_>>>().key("outcomes.outcome")?;
        constants.dedup();
        let of_all_sources = constants.pop().filter(|_| constants.is_empty()).flatten();
        let only_outcome = constant(&predictions, Part::Outcome).key("predictions.outcome")?.or(of_all_sources);
        ensure!(
            !raw.sampled_outcomes || (default_outcome.is_none() && only_outcome.is_none()),
            "sampled_outcomes: it needs a real outcome, of any class, for each sampled case, so neither `default_outcome` nor a constant outcome. Where silence is an outcome, use predictions.unobservable and predictions.weight"
        );
        ensure!(
            only_outcome.is_none() || only_outcome != default_outcome,
            "default_outcome: it equals the constant outcome, so silence would change nothing; name the other class"
        );

        let rules = Rules {
            windows: windows(raw.windows).key("windows")?,
            thresholds: if positive.is_some() {
                thresholds(raw.thresholds, raw.threshold).key("thresholds")?
            } else {
                Vec::new()
            },
            probabilities: raw.threshold.is_none_or(|threshold| (0.0..=1.0).contains(&threshold)),
            only_outcome: only_outcome.filter(|_| default_outcome.is_none()),
            costs,
            sources: outcomes
                .iter()
                .map(|source| OutcomeSource { topic: source.topic.clone(), ignore: source.ignore.clone() })
                .collect(),
            sampled_outcomes: raw.sampled_outcomes,
            has_unobservable: !predictions.unobservable.is_empty(),
            has_amounts: predictions.field(Part::Amount).is_some(),
            has_weights: [std::slice::from_ref(&predictions), &outcomes]
                .map(|sources| sources.iter().any(|source| source.field(Part::Weight).is_some())),
            min_recall: raw.min_recall,
            has_rankings: !binary && !multilabel && predictions.field(Part::Scores).is_some(),
            multilabel,
            classes,
            positive,
            horizon,
            wait,
            rescore_after,
            default_outcome,
            segments,
        };
        let acceptance = |raw::Acceptance { at, model, version }| Ok(Acceptance { at: time(&at)?, model, version });
        Ok(Self {
            name,
            accept: raw.accept.into_iter().map(acceptance).collect::<Result<_>>().key("accept")?,
            rules: Arc::new(rules),
            threshold: raw.threshold,
            score_of,
            co_partitioned: raw.co_partitioned,
            predictions,
            outcomes,
        })
    }
}

fn costs(raw::Costs { false_positive, false_negative }: raw::Costs) -> Result<Costs> {
    let price = |value: Value| match text(value)? {
        word if word.eq_ignore_ascii_case("amount") => Ok(Price::Amount),
        number => (number.parse().ok().filter(|cost: &f64| cost.is_finite() && *cost >= 0.0).map(Price::Fixed))
            .context("expected numbers of 0 or more, or \"amount\""),
    };
    Ok(Costs { false_positive: price(false_positive)?, false_negative: price(false_negative)? })
}

fn windows(value: Option<Value>) -> Result<Vec<Window>> {
    let names = value.map(list).transpose()?.unwrap_or_else(|| DEFAULT_WINDOWS.map(Into::into).into());
    let mut windows =
        names.into_iter().map(|name| Ok(Window { length: duration(&name)?, name })).collect::<Result<Vec<_>>>()?;
    ensure!(
        (1..=MAX_WINDOWS).contains(&windows.len()),
        "list from 1 to {MAX_WINDOWS} windows, such as [\"5m\", \"1h\"]"
    );
    windows.sort_by_key(|window| window.length);
    ensure!(windows[0].length > 0, "a window must be at least \"1s\"");
    if let Some([one, other]) = windows.array_windows().find(|[one, other]| one.length == other.length) {
        bail!("{:?} and {:?} are the same length; keep one", one.name, other.name);
    }
    Ok(windows)
}

fn thresholds(value: Option<Value>, own: Option<f64>) -> Result<Vec<f64>> {
    const TAILS: [f64; 12] = [0.0, 0.00001, 0.0001, 0.001, 0.01, 0.02, 0.98, 0.99, 0.999, 0.9999, 0.99999, 1.0];
    let number = |text: String| {
        text.parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .with_context(|| format!("{text:?} is not a finite number"))
    };
    let mut thresholds: Vec<f64> = match (value, own) {
        (Some(value), _) => list(value)?.into_iter().map(number).collect::<Result<_>>()?,
        (None, Some(own)) if !(0.0..=1.0).contains(&own) => (0..=20).map(|step| own * f64::from(step) / 10.0).collect(),
        (None, _) => (1..20).map(|step| f64::from(step) / 20.0).chain(TAILS).collect(),
    };
    ensure!(thresholds.len() <= MAX_THRESHOLDS, "list at most {MAX_THRESHOLDS}");
    thresholds.extend(own);
    thresholds.sort_by(f64::total_cmp);
    thresholds.dedup_by(|one, other| *one as f32 == *other as f32);
    Ok(thresholds)
}
