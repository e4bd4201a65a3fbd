//! One prediction and one outcome of an id, as the join, the journal and the files on disk hold them.

mod extras;

use bytemuck::{Pod, Zeroable};
pub use extras::{EXTRA_COLUMNS, Extras, OutcomeExtras, TopClasses, WideRow};

use crate::engine::catalog::UNRECORDED;
use crate::engine::score::Score;
use crate::engine::{MAX_CLASSES, MAX_SEGMENTS, MAX_SOURCES, Seconds};

/// Rows are split by their hash into many small tables, so that growing, compacting or spilling one never takes long.
pub const TABLES: usize = 256;

pub const NO_CLASS: u16 = u16::MAX;

/// `Row::actual` holds the class in its low 11 bits, then 3 bits of the source, then whether it is ignored.
pub const CLASS_BITS: u32 = 11;
const IGNORED_BIT: u32 = CLASS_BITS + 3;
/// The class of an outcome that withdraws those before it.
pub const RETRACTION: u16 = (1 << CLASS_BITS) - 1;
/// For an outcome that came with its prediction, or from a source that has been removed.
pub const NO_SOURCE: u8 = MAX_SOURCES as u8;
const _: () = assert!(MAX_CLASSES <= RETRACTION as usize && NO_SOURCE == 7);

/// The id has further rows.
pub const SHARED: u8 = 1;
/// The outcome may have been lost, so silence must not become the default outcome.
pub const NO_DEFAULT: u8 = 2;
/// The pair has been journalled ahead of its time, so the row need not be in memory when its wait ends.
pub const DEFERRED: u8 = 4;
/// The event had no time of its own.
pub const UNTIMED: u8 = 8;
/// It is untimed, and repeats the class and score of an earlier prediction. It may be a log sent again.
pub const ECHO: u8 = 16;
/// The version has, or has had, further predictions for the id.
pub const RESCORED: u8 = 32;
/// An earlier prediction of the version has been forgotten.
pub const FOLLOWS: u8 = 64;
/// No outcome can come, so silence says nothing.
pub const UNOBSERVABLE: u8 = 128;

/// At most one prediction and one outcome of an id, which is all that most ids need.
/// The two halves are only stored together: an outcome belongs to the id, not to the row's prediction.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    /// With the table's number, 88 bits of the id's hash.
    pub id_low: u64,
    pub id_high: u16,
    pub version: u16,
    pub predicted: u16,
    pub actual: u16,
    pub predicted_at: Seconds,
    pub outcome_at: Seconds,
    /// When the time for which the id is kept began.
    pub kept_from: Seconds,
    pub score: Score,
    pub segments: [u8; MAX_SEGMENTS],
    pub flags: u8,
}

const _: () = assert!(size_of::<Row>() == 40, "rows are stored as they lie in memory");
const _: () = assert!(cfg!(target_endian = "little"), "rows are stored as they lie in memory");

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    pub at: Seconds,
    pub class: u16,
    /// A position in the rules' sources.
    pub source: u8,
    pub is_ignored: bool,
}

impl Outcome {
    /// Whether it gives no prediction a class.
    #[inline(always)]
    pub fn is_void(self) -> bool {
        self.is_ignored || self.class == RETRACTION
    }
}

impl Row {
    pub const EMPTY: Self = Self {
        id_low: 0,
        id_high: 0,
        version: 0,
        predicted: NO_CLASS,
        actual: NO_CLASS,
        predicted_at: 0,
        outcome_at: 0,
        kept_from: 0,
        score: Score::NONE,
        segments: [UNRECORDED; MAX_SEGMENTS],
        flags: 0,
    };

    #[inline(always)]
    pub fn id(&self) -> (u64, u16) {
        (self.id_low, self.id_high)
    }

    /// How many halvings the id survives.
    #[inline(always)]
    pub fn rank(&self) -> u8 {
        self.id_high.leading_zeros() as u8
    }

    /// That of the prediction, or else of the outcome.
    pub fn time(&self) -> Seconds {
        if self.has_prediction() { self.predicted_at } else { self.outcome_at }
    }

    /// Once the row is forgotten, a prediction dated up to this time may be a repeat of it.
    pub fn repeatable_at(&self) -> Option<Seconds> {
        self.has_prediction().then(|| self.predicted_at.min(self.kept_from))
    }

    pub fn has_prediction(&self) -> bool {
        self.predicted != NO_CLASS
    }

    #[inline(always)]
    pub fn outcome(&self) -> Option<Outcome> {
        (self.actual != NO_CLASS).then_some(Outcome {
            at: self.outcome_at,
            class: self.actual & RETRACTION,
            source: (self.actual >> CLASS_BITS) as u8 & NO_SOURCE,
            is_ignored: self.actual >> IGNORED_BIT == 1,
        })
    }

    #[inline(always)]
    pub fn set_prediction(&mut self, event: &Self) {
        (self.version, self.predicted, self.predicted_at) = (event.version, event.predicted, event.predicted_at);
        self.score = event.score;
        self.segments = event.segments;
        self.flags |= event.flags;
    }

    pub fn clear_prediction(&mut self) {
        *self = Self { actual: self.actual, outcome_at: self.outcome_at, flags: self.flags & SHARED, ..self.blank() };
    }

    #[inline(always)]
    pub fn set_outcome(&mut self, Outcome { at, class, source, is_ignored }: Outcome) {
        self.outcome_at = at;
        self.actual = class | u16::from(source) << CLASS_BITS | u16::from(is_ignored) << IGNORED_BIT;
    }

    pub fn is_vacant(&self) -> bool {
        !self.has_prediction() && self.actual == NO_CLASS
    }

    /// A row of the same id that holds nothing yet.
    pub fn blank(&self) -> Self {
        Self { id_low: self.id_low, id_high: self.id_high, kept_from: self.kept_from, ..Self::EMPTY }
    }
}
