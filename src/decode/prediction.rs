//! What a record predicts: a class with its score, a ranking of classes, or a set of labels.

use super::class_map::ClassMap;
use super::lists::{self, Class, Lists, ScoreFields, Scores};
use super::scoring::{Scoring, number};
use super::values::{Slot, Value, Values};
use super::wanted::Listed;
use crate::config::{ScoreOf, Task, key_of};
use crate::engine::{NO_LABEL, Part, Reason, Rejection, TOP_CLASSES};

pub fn missing(part: Part) -> Rejection {
    Reason::MissingField.at(part, "is missing or empty")
}

/// A field that holds a class, or for a multilabel task a set of them.
#[derive(Clone, Copy)]
pub enum ClassField {
    None,
    One(Slot),
    Set(Listed),
}

/// The class is empty where `class_map` says that it is not known yet.
#[derive(Clone, Copy)]
pub struct Classed<'a> {
    pub class: &'a [u8],
    pub labels: u64,
}

impl ClassField {
    #[inline(always)]
    pub fn get(self, values: &Values, item: usize) -> Value<'_> {
        match self {
            Self::None => Value::default(),
            Self::One(slot) | Self::Set(Listed { root: slot, .. }) => values.get(slot, item),
        }
    }

    /// `None` where the record has none.
    #[inline(always)]
    pub fn read<'a>(
        self,
        (values, item): (&'a Values, usize),
        part: Part,
        (map, lists): (&'a ClassMap, &Lists),
        spare: &'a mut String,
    ) -> Result<Option<Classed<'a>>, Rejection> {
        if let Self::Set(listed) = self {
            let labels = listed
                .is_present(values, item)
                .then(|| lists.labels((&listed, part), map, values, item))
                .transpose()?;
            return Ok(labels.map(|labels| Classed {
                class: if labels.is_some() { NO_LABEL.as_bytes() } else { b"" },
                labels: labels.unwrap_or(0),
            }));
        }
        let value = self.get(values, item);
        if value.is_nested() {
            let detail = "is an array or an object; extend the path to the class inside it, or set `multilabel`";
            return Err(Reason::UnknownClass.at(part, detail));
        }
        if value.is_blank_or_nan() {
            return Ok(None);
        }
        Ok(Some(Classed { class: map.apply(value.canonical(spare)), labels: 0 }))
    }
}

pub struct Predicted<'a> {
    pub class: &'a [u8],
    pub labels: u64,
    pub score: Option<f64>,
}

/// The likeliest classes, and how many they are.
pub type Top<'a> = ([&'a [u8]; TOP_CLASSES], usize);

pub struct Predictor {
    pub score: Option<Slot>,
    pub scores: Option<ScoreFields>,
    pub lists: Lists,
    /// Set for a binary task.
    scoring: Option<Scoring>,
    /// Whether `score` is the confidence in the predicted class.
    is_confidence: bool,
    multilabel: bool,
    /// The field to blame when a record has neither: the score, if only that has been configured.
    deciding: Part,
}

impl Predictor {
    pub fn new(task: &Task, score: Option<Slot>, scores: Option<ScoreFields>) -> Self {
        let is_configured = |part| task.predictions.field(part).is_some_and(|field| field.to_string() != key_of(part));
        let by_score = task.rules.positive.is_some() && is_configured(Part::Score) && !is_configured(Part::Prediction);
        Self {
            deciding: if by_score { Part::Score } else { Part::Prediction },
            score,
            scores,
            lists: Lists::new(task),
            scoring: Scoring::new(task),
            is_confidence: task.score_of == ScoreOf::Prediction,
            multilabel: task.rules.multilabel,
        }
    }

    /// For a record with at most one score.
    #[inline(always)]
    pub fn by_score<'a>(&'a self, logged: Option<Classed<'a>>, value: Value) -> Result<Predicted<'a>, Rejection> {
        let score = match &self.scoring {
            Some(scoring) => scoring.score(value, logged.map(|logged| logged.class)),
            None if self.is_confidence => number(value, None),
            None => None,
        };
        match (logged, &self.scoring) {
            (Some(Classed { class, labels }), _) => Ok(Predicted { class, labels, score }),
            (None, Some(scoring)) if !value.is_blank() => {
                Ok(Predicted { class: scoring.decide(score)?, labels: 0, score })
            }
            (None, _) => Err(missing(self.deciding)),
        }
    }

    #[inline(never)]
    pub fn by_scores<'a>(
        &'a self,
        logged: Option<Classed<'a>>,
        (fields, map): (&ScoreFields, &'a ClassMap),
        (values, item): (&'a Values, usize),
        top: &mut Top<'a>,
    ) -> Result<Predicted<'a>, Rejection> {
        let scores = self.lists.scores(fields, map, values, item)?;
        let Some(likeliest) = lists::likeliest(&scores).map(|class| self.lists.name(class)) else {
            return logged
                .map(|Classed { class, labels }| Predicted { class, labels, score: None })
                .ok_or(missing(Part::Scores));
        };
        if self.multilabel {
            let labels = logged.map_or_else(|| self.lists.labels_by_score(&scores), |logged| Ok(logged.labels))?;
            return Ok(Predicted { class: NO_LABEL.as_bytes(), labels, score: None });
        }
        let logged = logged.map(|logged| logged.class);
        if let Some(scoring) = &self.scoring {
            let score = self.positive_score(scoring, &scores);
            let is_by_threshold = logged.is_none() && (scoring.has_threshold() || scores.len() == 1);
            let class = if is_by_threshold { scoring.decide(score)? } else { logged.unwrap_or(likeliest) };
            return Ok(Predicted { class, labels: 0, score });
        }
        let (classes, length) = lists::top(&scores);
        *top = (classes.map(|class| self.lists.name(class)), length);
        let class = logged.unwrap_or(likeliest);
        let predicted = self.lists.class(class, Part::Prediction)?;
        let is_predicted =
            |own: Class| own == predicted || (matches!(predicted, Class::Named(_)) && self.lists.name(own) == class);
        let confidence = scores.iter().find(|&&(own, _)| is_predicted(own)).map(|&(_, score)| score);
        Ok(Predicted { class, labels: 0, score: confidence.filter(|_| lists::are_probabilities(&scores)) })
    }

    /// A list may have only the class that won.
    fn positive_score(&self, scoring: &Scoring, scores: &Scores) -> Option<f64> {
        let positive = scores.iter().find(|&&(class, _)| scoring.is_positive(self.lists.name(class)));
        positive.map(|&(_, score)| score).or_else(|| lists::are_probabilities(scores).then(|| 1.0 - scores[0].1))
    }
}
