//! What the join has found and the windows have yet to take in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::examples::{Example, Mistake};
use super::holders::Holders;
use super::join::{Ranking, Row};
use super::label_sets::Sets;
use super::minutes::Label;
use super::score::Score;
use super::spill::Thinning;
use super::{Address, Ledger, MAX_SEGMENTS, MAX_WEIGHT, Seconds};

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
    /// The actual class has this place among the likeliest, from 0.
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
pub struct Stake {
    pub weight: f64,
    pub amount: f64,
}

impl Stake {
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
    pub stake: Stake,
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
            [self.stake.weight, self.stake.amount].map(f64::to_bits),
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
            weight: self.stake.weight,
            is_real: false,
            segments,
        })
    }
}

#[derive(Default)]
pub struct Journal {
    pub changes: Vec<Change>,
    /// Filled only while `keeps_labels` is set.
    pub labels: Vec<Label>,
    pub keeps_labels: bool,
    pub has_label_sets: bool,
    pub has_had_repeats: bool,
    /// From predictions to their first outcomes, with weights.
    pub delays: Vec<(Seconds, u32)>,
    /// The sources of first outcomes that missed their wait, and when it ended, where the clock has yet to get there.
    pub missed_waits: Vec<(u8, Seconds)>,
    pub mistakes: Vec<Mistake>,
    /// Of the record that is being joined, if it is one of Kafka's.
    pub address: Option<Address>,
    /// The version and time of each prediction that contradicts one held for the same second.
    pub conflicts: Vec<(u16, Seconds)>,
    /// Running totals, not changes. Its pending events are those in memory.
    pub ledger: Ledger,
    pub holders: Holders,
    pub thinning: Thinning,
}

impl Journal {
    /// Gives back the room that an earlier burst of events took, which many shards would each keep.
    pub fn shrink(&mut self) {
        self.changes.shrink_to(4 * self.changes.len());
        self.labels.shrink_to(4 * self.labels.len());
        self.delays.shrink_to(4 * self.delays.len());
        self.mistakes.shrink_to(4 * self.mistakes.len());
    }

    #[inline(always)]
    pub fn weight(&self, prediction: &Row) -> i32 {
        if self.thinning.is_none() { 1 } else { self.thinning.weight(prediction.predicted_at, prediction.rank()) }
    }

    #[inline(always)]
    pub fn record(&mut self, prediction: &Row, at: Seconds, fact: Fact, delta: i32, stake: Stake) -> &mut Change {
        let (rank, rival, segments) = (prediction.rank(), Rival::default(), [0; MAX_SEGMENTS]);
        let &Row { version, predicted, predicted_at, score, .. } = prediction;
        let change = Change {
            at,
            fact,
            delta,
            rank,
            version,
            predicted,
            predicted_at,
            score,
            segments,
            rival,
            stake,
            detail: Detail::None,
        };
        // Copied on its own, since seven bytes that pass through the stack stall the processor.
        let change = self.changes.push_mut(change);
        change.segments = prediction.segments;
        change
    }

    /// Gives the last change the outcome's labels, and the prediction's labels or ranking.
    #[inline(always)]
    pub fn refine(&mut self, sets @ [_, predicted]: Sets) {
        if self.has_label_sets {
            self.split_change(sets);
        } else if predicted != 0
            && let Some(change) = self.changes.last_mut()
        {
            change.detail = change.fact.class().map_or(Detail::None, |actual| Ranking(predicted).place_of(actual));
        }
    }

    #[inline(always)]
    pub fn label(&mut self, prediction: &Row, (at, actual): (Seconds, u16), is_real: bool, sign: i32, weight: f64) {
        let (delta, segments) = (sign * self.weight(prediction), [0; MAX_SEGMENTS]);
        let &Row { version, predicted, predicted_at, .. } = prediction;
        let label = Label { at, predicted_at, version, predicted, actual, delta, weight, is_real, segments };
        self.labels.push_mut(label).segments = prediction.segments;
    }

    /// A prediction's mistake before and after a change: the actual and the predicted class, and whether an outcome is real.
    #[inline(always)]
    pub fn note_mistakes(
        &mut self,
        prediction: &Row,
        [before, after]: [Option<([u16; 2], bool)>; 2],
        known_at: Seconds,
    ) {
        if before.is_some() {
            self.mistakes.push(Mistake::Mended(*prediction));
        }
        if let Some((([actual, predicted], is_real), address)) = after.zip(self.address) {
            let score = if self.has_label_sets { Score::NONE } else { prediction.score };
            self.mistakes.push(Mistake::Found(Example::of(
                &Row { predicted, score, ..*prediction },
                actual,
                is_real,
                known_at,
                address,
            )));
        }
    }
}

/// About what a second takes beside its changes.
const SECOND_BYTES: usize = 128;

/// Changes dated after the clock, by second. While a shard catches up nearly all are, briefly,
/// since its clock is that of its slowest partition.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ahead {
    seconds: BTreeMap<Seconds, Vec<Change>>,
    changes: usize,
    /// The predictions whose wait ends with one of them.
    waiting: i64,
}

impl Ahead {
    pub fn bytes(&self) -> usize {
        self.changes * size_of::<Change>() + self.seconds.len() * SECOND_BYTES
    }

    pub fn waiting(&self) -> i64 {
        self.waiting
    }

    /// Takes those of `changes` that are dated after the clock.
    pub fn hold(&mut self, changes: &mut Vec<Change>, clock: Seconds) {
        let mut early = changes.extract_if(.., |change| change.at > clock).peekable();
        while let Some(first) = early.next() {
            let second = self.seconds.entry(first.at).or_default();
            let held = second.len();
            second.push(first);
            second.extend(std::iter::from_fn(|| early.next_if(|change| change.at == first.at)));
            self.changes += second.len() - held;
            self.waiting += second[held..].iter().map(Change::ends_waits).sum::<i64>();
        }
    }

    pub fn release(&mut self, clock: Seconds) -> Option<Vec<Change>> {
        let changes = self.seconds.first_entry().filter(|second| *second.key() <= clock)?.remove();
        self.changes -= changes.len();
        self.waiting -= changes.iter().map(Change::ends_waits).sum::<i64>();
        Some(changes)
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.seconds.values().flatten()
    }

    pub fn sort(&mut self) {
        self.seconds.values_mut().for_each(|changes| changes.sort_unstable_by_key(Change::order));
    }

    pub fn changes_mut(&mut self) -> impl Iterator<Item = &mut Change> {
        self.seconds.values_mut().flatten()
    }
}
