//! One addition to the counts, or its retraction.

use serde::{Deserialize, Serialize};

use super::minutes::Label;
use super::score::Score;
use super::{MAX_SEGMENTS, MAX_WEIGHT, Seconds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fact {
    /// A prediction was made.
    Made,
    /// A prediction has a real outcome.
    Answered,
    /// A prediction is paired with this class.
    Pair(u16),
    /// A prediction gets no default outcome, because its real one may have been lost.
    Withheld,
    /// A pair with the default outcome that was journalled ahead of its time. It is a label too.
    Default(u16),
    /// The wait of a prediction is over, and it is not in the sample that gets outcomes.
    Unanswered,
    /// A prediction and its rival are paired with this class.
    Shared(u16),
}

impl Fact {
    /// The actual class of a pair.
    #[inline(always)]
    pub fn class(self) -> Option<u16> {
        if let Self::Pair(class) | Self::Default(class) = self { Some(class) } else { None }
    }
}

/// What is known of a pair beside its two classes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Detail {
    None,
    /// The actual class has this rank among the likeliest, from 0.
    Found(u8),
    /// It is not among so many of them.
    NotAmong(u8),
    /// A multilabel pair or prediction as a whole, and one label's part of it.
    Set {
        is_right: bool,
    },
    Label,
}

/// What another version predicted for the same id.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rival {
    pub version: u16,
    pub predicted: u16,
}

/// How many cases a pair stands for, and the amount of each.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Weighting {
    pub weight: f64,
    pub amount: f64,
}

impl Weighting {
    pub const NONE: Self = Self { weight: 1.0, amount: 0.0 };

    #[inline(always)]
    pub fn new(weight: f64, amount: f64) -> Self {
        Self { weight: if weight < MAX_WEIGHT { weight } else { MAX_WEIGHT }, amount }
    }
}

/// Part of the stored format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Change {
    pub at: Seconds,
    pub fact: Fact,
    /// 1 or -1, until thinning multiplies it on its way to the windows.
    pub delta: i32,
    /// How many halvings its id survives.
    pub rank: u8,
    pub version: u16,
    pub predicted: u16,
    pub predicted_at: Seconds,
    pub score: Score,
    pub segments: [u8; MAX_SEGMENTS],
    /// Only of `Fact::Shared`.
    pub rival: Rival,
    pub weighting: Weighting,
    pub detail: Detail,
}

impl Change {
    /// Sorts by time, with a change beside its retraction.
    pub fn order(&self) -> impl Ord + use<> {
        let rest = (
            self.rank,
            self.segments,
            self.rival,
            self.detail,
            [self.weighting.weight, self.weighting.amount].map(f64::to_bits),
        );
        (self.at, self.score, self.predicted_at, self.fact, self.version, self.predicted, rest)
    }

    /// How many predictions stop waiting for their outcome when it falls due.
    pub fn ends_waits(&self) -> i64 {
        let is_silence = matches!(self.fact, Fact::Default(_) | Fact::Withheld);
        if is_silence && self.detail != Detail::Label { self.delta.into() } else { 0 }
    }

    pub fn default_label(&self) -> Option<Label> {
        let &Self { fact: Fact::Default(actual), at, predicted_at, version, predicted, delta, segments, .. } = self
        else {
            return None;
        };
        Some(Label {
            at,
            predicted_at,
            version,
            predicted,
            actual,
            delta,
            weight: self.weighting.weight,
            is_real: false,
            segments,
        })
    }
}
