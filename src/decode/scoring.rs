//! What the score of a binary task means.

use super::values::{Kind, Value, parse_number};
use crate::config::{ScoreOf, Task};
use crate::engine::{Part, Reason, Rejection, TRUTH_WORDS, bare_class, unwrapped};

/// How far rounding may push a probability past 0 or 1.
const ROUNDING: f64 = 0.001;

pub struct Scoring {
    threshold: Option<f64>,
    score_of: ScoreOf,
    negative: String,
    positive: String,
}

impl Scoring {
    pub fn new(task: &Task) -> Option<Self> {
        let positive = task.rules.positive.clone()?;
        let negative = task.rules.classes.iter().flatten().find(|&class| *class != positive)?.clone();
        Some(Self { threshold: task.threshold, score_of: task.score_of, negative, positive })
    }

    /// The positive class's score, given the class that was `logged` with it.
    #[inline(always)]
    pub fn score(&self, value: Value, logged: Option<&[u8]>) -> Option<f64> {
        let score = number(value, self.threshold)?;
        if self.score_of == ScoreOf::Positive && (0.0..=1.0).contains(&score) {
            return Some(score);
        }
        self.converted(score, logged)
    }

    #[inline(never)]
    fn converted(&self, score: f64, logged: Option<&[u8]>) -> Option<f64> {
        // A threshold of 0 or 1 shows that scores are on another scale, such as logits.
        let on_unit_scale = self.threshold.is_none_or(|threshold| threshold > 0.0 && threshold < 1.0);
        let probability =
            (on_unit_scale && (-ROUNDING..=1.0 + ROUNDING).contains(&score)).then(|| score.clamp(0.0, 1.0));
        match self.score_of {
            ScoreOf::Positive => probability.or(Some(score)),
            ScoreOf::Prediction if self.is_positive(logged?) => probability,
            // Rounded, so that 1 - 0.9 meets a threshold of 0.1.
            ScoreOf::Negative | ScoreOf::Prediction => Some(((1.0 - probability?) * 1e15).round() / 1e15),
        }
    }

    pub fn is_positive(&self, class: &[u8]) -> bool {
        let folded = |class: &str| bare_class(class.trim()).to_lowercase();
        let class = folded(&String::from_utf8_lossy(class));
        class != folded(&self.negative)
            && (class == folded(&self.positive) || TRUTH_WORDS.contains(&(&class, &self.positive)))
    }

    pub fn has_threshold(&self) -> bool {
        self.threshold.is_some()
    }

    /// The class that a score stands for, where none is logged.
    pub fn decide(&self, score: Option<f64>) -> Result<&[u8], Rejection> {
        let score = score.ok_or(match self.score_of {
            ScoreOf::Positive => {
                Reason::BadScore.at(Part::Score, "is not a plain, finite number; for every class's score, use `scores`")
            }
            ScoreOf::Negative => Reason::BadScore.at(Part::Score, "is not a probability, which `score_of` needs"),
            ScoreOf::Prediction => Reason::MissingField.at(Part::Prediction, "is missing, and `score_of` needs it"),
        })?;
        let threshold = self.threshold.or((0.0..=1.0).contains(&score).then_some(0.5));
        let threshold =
            threshold.ok_or(Reason::BadScore.at(Part::Score, "is outside 0 to 1; set the task's `threshold`"))?;
        Ok(if score >= threshold { self.positive.as_bytes() } else { self.negative.as_bytes() })
    }
}

/// A score, also as a spreadsheet or a numeric library has printed it.
#[inline(always)]
pub fn number(value: Value, threshold: Option<f64>) -> Option<f64> {
    if value.bytes.is_empty() {
        return None;
    }
    value.number().or_else(|| printed_number(value.bytes.trim_ascii(), value.kind, threshold))
}

#[cold]
fn printed_number(text: &[u8], kind: Kind, threshold: Option<f64>) -> Option<f64> {
    parse_number(unwrapped(str::from_utf8(text).ok().filter(|_| kind != Kind::Float)?).as_bytes())
        .or_else(|| spreadsheet_number(text, threshold).filter(|_| kind == Kind::Cell))
}

/// `0,91` and `91%`. On a scale beyond 1, `1,234` could be either of two numbers.
fn spreadsheet_number(text: &[u8], threshold: Option<f64>) -> Option<f64> {
    let text = str::from_utf8(text).ok()?.replace('\u{2212}', "-");
    let (number, exponent) = text.strip_suffix('%').map_or((&*text, ""), |number| (number.trim(), "e-2"));
    let could_be_thousands = number
        .trim_start_matches('-')
        .split_once(',')
        .is_some_and(|(whole, rest)| whole.len() <= 3 && whole != "0" && rest.len() == 3);
    if could_be_thousands && threshold.is_some_and(|threshold| threshold.abs() > 1.0) {
        return None;
    }
    parse_number((number.replace(',', ".") + exponent).as_bytes())
}
