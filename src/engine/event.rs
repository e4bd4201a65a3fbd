//! What the engine is fed, and the ways in which it can be unusable.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// Seconds since 1970, or a length of time.
pub type Seconds = u32;

pub const MAX_SEGMENTS: usize = 7;
/// Sources of outcomes for one task.
pub const MAX_SOURCES: usize = 7;
/// Of a multilabel task, whose sets are the bits of a word.
pub const MAX_LABELS: usize = 64;
/// The class of each event of a multilabel task, and the other side of a label that is missed or wrongly given.
pub const NO_LABEL: &str = "__none__";
/// How many of the likeliest classes a prediction keeps.
pub const TOP_CLASSES: usize = 5;
/// The limits keep every sum within its fixed-point range.
pub const MAX_WEIGHT: f64 = 1e9;
pub const MAX_AMOUNT: f64 = 1e15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stream {
    Predictions,
    Outcomes,
}

impl Stream {
    pub const ALL: [Self; 2] = [Self::Predictions, Self::Outcomes];

    pub fn name(self) -> &'static str {
        ["predictions", "outcomes"][self as usize]
    }
}

/// A hash that stands in for an id. Stored state depends on this function never changing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Id(pub(super) u128);

impl Id {
    /// Adds one part of a composite id; a plain id is the default with one part.
    #[inline]
    pub fn with(self, part: &[u8]) -> Self {
        Self(self.0.rotate_left(41) ^ xxh3_128_with_seed(part, self.0 as u64))
    }
}

/// Names are bytes, so that only a new one needs checking.
#[derive(Clone, Copy, Debug, Default)]
pub struct Event<'a> {
    pub id: Option<Id>,
    pub at: Seconds,
    /// False where the time is that of the Kafka record.
    pub has_own_time: bool,
    pub prediction: Option<Prediction<'a>>,
    pub outcome: Option<&'a [u8]>,
    /// Of a multilabel task's outcome, with a bit for each class in the order of the rules.
    pub outcome_labels: u64,
    /// It has no class, and withdraws the id's outcomes up to its time.
    pub is_retraction: bool,
    /// How many cases the prediction stands for, or else the outcome.
    pub weight: Option<f64>,
    /// 0 for the predictions, and from 1 on the sources of outcomes.
    pub source: u8,
    /// Its position in the record's `each`.
    pub item: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Prediction<'a> {
    pub model: &'a [u8],
    pub version: &'a [u8],
    pub class: &'a [u8],
    /// The positive class's, or for a multiclass task the confidence in the predicted one.
    pub score: Option<f64>,
    /// The likeliest classes of a multiclass task, from the first on.
    pub ranking: &'a [&'a [u8]],
    /// As `Event::outcome_labels`.
    pub labels: u64,
    pub amount: Option<f64>,
    /// What was done about it keeps its outcome from ever being seen.
    pub is_unobservable: bool,
    /// In the order of the task's segments; empty where the record has no value.
    pub segments: &'a [&'a [u8]],
}

impl Event<'_> {
    pub fn stream(&self) -> Stream {
        if self.prediction.is_some() { Stream::Predictions } else { Stream::Outcomes }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Malformed,
    MissingField,
    UnknownClass,
    BadScore,
    BadTimestamp,
    Future,
    TooLarge,
    Limit,
    TooOld,
    BadWeight,
    /// Only the amount is rejected, and the event counts.
    BadAmount,
}

impl Reason {
    pub const ALL: [Self; 11] = [
        Self::Malformed,
        Self::MissingField,
        Self::UnknownClass,
        Self::BadScore,
        Self::BadTimestamp,
        Self::Future,
        Self::TooLarge,
        Self::Limit,
        Self::TooOld,
        Self::BadWeight,
        Self::BadAmount,
    ];

    pub fn name(self) -> &'static str {
        [
            "malformed",
            "missing_field",
            "unknown_class",
            "bad_score",
            "bad_timestamp",
            "future",
            "too_large",
            "limit",
            "too_old",
            "bad_weight",
            "bad_amount",
        ][self as usize]
    }

    pub fn costs_the_event(self) -> bool {
        self != Self::BadAmount
    }

    pub fn at(self, part: Part, detail: &'static str) -> Rejection {
        Rejection { reason: self, part, detail }
    }
}

/// The part of a record that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Record,
    Each,
    Id,
    Model,
    Version,
    Prediction,
    Score,
    Outcome,
    Timestamp,
    Segment(usize),
    Weight,
    Amount,
    Scores,
}

/// Holds nothing of the payload, so it is safe to log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rejection {
    pub reason: Reason,
    pub part: Part,
    pub detail: &'static str,
}

impl Rejection {
    /// How leaving the event out skews the rest, if whether it is rejected depends on its class.
    pub fn skew(self) -> Option<Skew> {
        match self.part {
            _ if self.reason == Reason::MissingField => None,
            Part::Prediction | Part::Outcome => Some(Skew::Class),
            Part::Scores if self.reason == Reason::UnknownClass => Some(Skew::Class),
            Part::Score | Part::Scores => Some(Skew::Score),
            _ => None,
        }
    }
}

/// Why an event is missing from the counts, where the rest may then be no fair sample.
/// Part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Skew {
    Class,
    Score,
    /// It repeats an id at the same time, with another prediction or score.
    Conflict,
}

impl Skew {
    pub const ALL: [Self; 3] = [Self::Class, Self::Score, Self::Conflict];
}

/// What could still be read of an event that was rejected for its class or score.
#[derive(Clone, Copy)]
pub struct Skewed<'a> {
    pub skew: Skew,
    pub at: Seconds,
    /// The model and version, or `None` for an outcome.
    pub source: Option<(&'a [u8], &'a [u8])>,
}
