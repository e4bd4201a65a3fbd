//! The two things that go to disk, as columns of small numbers: the rows of ids, and timers.

use serde::{Deserialize, Serialize};

use super::block::Columns;
use crate::engine::change::{Change, Detail, Fact, Rival, Weighting};
use crate::engine::references::References;
use crate::engine::row::{EXTRA_COLUMNS, Extras, Row, WideRow};
use crate::engine::{MAX_SEGMENTS, Seconds};

/// A record's own columns are followed by two for each word of the extras, and then by the segments.
const FIRST_EXTRA: usize = 11;
pub const FIRST_SEGMENT: usize = FIRST_EXTRA + 2 * EXTRA_COLUMNS;
/// Makes the three highest slots, which stand for no value, neighbours of the lowest.
const SLOT_SHIFT: u8 = 3;
/// Makes a difference of times that may be negative sort as a number.
const SIGN: u32 = 1 << 31;

pub trait Record: Copy {
    /// Whether records are looked up by key. Those of one key then share a block, and have a filter.
    const IS_KEYED: bool;
    /// What a part is sorted by.
    fn key(&self) -> u64;
    fn to_columns(&self) -> Columns;
    fn from_columns(columns: &Columns) -> Self;
    fn add_to(&self, contents: &mut Contents);
}

/// What is known of a run without reading it. Part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Contents {
    /// The lowest and the highest `kept_from`.
    pub kept_from: (Seconds, Seconds),
    /// The earliest and the latest time that thinning goes by.
    pub times: (Seconds, Seconds),
    /// Once the run is forgotten, predictions up to this time may have been.
    pub predicted_until: Option<Seconds>,
    pub references: References,
    /// By stream, the events that still wait for a partner.
    pub pending: [i64; 2],
}

impl Default for Contents {
    fn default() -> Self {
        let none = (Seconds::MAX, 0);
        Self { kept_from: none, times: none, predicted_until: None, references: References::default(), pending: [0; 2] }
    }
}

fn widen((lowest, highest): &mut (Seconds, Seconds), time: Seconds) {
    (*lowest, *highest) = (time.min(*lowest), time.max(*highest));
}

pub fn slot_column(slot: u8) -> u32 {
    slot.wrapping_add(SLOT_SHIFT).into()
}

fn join_columns(own: [u32; FIRST_EXTRA], extras: Extras, segments: [u8; MAX_SEGMENTS]) -> Columns {
    let mut columns = Columns::default();
    columns[..FIRST_EXTRA].copy_from_slice(&own);
    columns[FIRST_EXTRA..FIRST_SEGMENT].copy_from_slice(bytemuck::cast_slice(&extras.to_words()));
    columns[FIRST_SEGMENT..].copy_from_slice(&segments.map(slot_column));
    columns
}

fn extras(columns: &Columns) -> Extras {
    Extras::from_words(bytemuck::pod_read_unaligned(bytemuck::cast_slice(&columns[FIRST_EXTRA..FIRST_SEGMENT])))
}

fn segments(columns: &Columns) -> [u8; MAX_SEGMENTS] {
    std::array::from_fn(|segment| (columns[FIRST_SEGMENT + segment] as u8).wrapping_sub(SLOT_SHIFT))
}

impl Record for WideRow {
    const IS_KEYED: bool = true;

    fn key(&self) -> u64 {
        self.row.id_low
    }

    #[inline]
    fn to_columns(&self) -> Columns {
        let row = &self.row;
        let offset = |time: Option<Seconds>| time.map_or(0, |time| time.wrapping_sub(row.kept_from)) ^ SIGN;
        let own = [
            (row.id_low >> 32) as u32,
            row.id_low as u32,
            row.id_high.into(),
            row.kept_from,
            offset(row.has_prediction().then_some(row.predicted_at)),
            offset(row.outcome().map(|outcome| outcome.at)),
            bytemuck::cast(row.score),
            row.version.into(),
            row.predicted.wrapping_add(1).into(),
            row.actual.wrapping_add(1).into(),
            row.flags.into(),
        ];
        join_columns(own, self.extras, row.segments)
    }

    #[inline]
    fn from_columns(columns: &Columns) -> Self {
        let &[upper, lower, id_high, kept_from, predicted_at, outcome_at, score, version, predicted, actual, flags, ..] =
            columns;
        let row = Row {
            id_low: u64::from(upper) << 32 | u64::from(lower),
            id_high: id_high as u16,
            kept_from,
            predicted_at: kept_from.wrapping_add(predicted_at ^ SIGN),
            outcome_at: kept_from.wrapping_add(outcome_at ^ SIGN),
            score: bytemuck::cast(score),
            version: version as u16,
            predicted: (predicted as u16).wrapping_sub(1),
            actual: (actual as u16).wrapping_sub(1),
            flags: flags as u8,
            segments: segments(columns),
        };
        Self { row, extras: extras(columns) }
    }

    #[inline]
    fn add_to(&self, contents: &mut Contents) {
        let row = &self.row;
        widen(&mut contents.kept_from, row.kept_from);
        widen(&mut contents.times, row.time());
        contents.predicted_until = contents.predicted_until.max(row.repeatable_at());
        contents.references.count(row, 1);
    }
}

impl Record for Change {
    const IS_KEYED: bool = false;

    fn key(&self) -> u64 {
        self.at.into()
    }

    #[inline]
    fn to_columns(&self) -> Columns {
        let (kind, class) = match self.fact {
            Fact::Default(class) => (0, class),
            Fact::Pair(class) => (1, class),
            Fact::Made => (2, 0),
            Fact::Answered => (3, 0),
            Fact::Withheld => (4, 0),
            Fact::Unanswered => (5, 0),
            Fact::Shared(class) => (6, class),
        };
        let detail = match self.detail {
            Detail::None => [0, 0],
            Detail::Found(rank) => [1, rank],
            Detail::NotAmong(classes) => [2, classes],
            Detail::Set { is_right } => [3, is_right.into()],
            Detail::Label => [4, 0],
        };
        let classes = u16::from_be_bytes(detail).into();
        let own = [
            self.at,
            self.at.wrapping_sub(self.predicted_at),
            bytemuck::cast(self.score),
            kind,
            class.into(),
            self.version.into(),
            self.predicted.into(),
            self.rank.into(),
            self.rival.version.into(),
            self.rival.predicted.into(),
            (self.delta < 0).into(),
        ];
        join_columns(
            own,
            Extras { weight: self.weighting.weight, amount: self.weighting.amount, classes, ..Extras::NONE },
            self.segments,
        )
    }

    #[inline]
    fn from_columns(columns: &Columns) -> Self {
        let &[at, age, score, kind, class, version, predicted, rank, rival, rival_predicted, is_retracted, ..] =
            columns;
        let (class, Extras { weight, amount, classes, .. }) = (class as u16, extras(columns));
        let fact = match kind {
            0 => Fact::Default(class),
            1 => Fact::Pair(class),
            2 => Fact::Made,
            3 => Fact::Answered,
            4 => Fact::Withheld,
            5 => Fact::Unanswered,
            _ => Fact::Shared(class),
        };
        let detail = match (classes as u16).to_be_bytes() {
            [0, _] => Detail::None,
            [1, rank] => Detail::Found(rank),
            [2, classes] => Detail::NotAmong(classes),
            [3, is_right] => Detail::Set { is_right: is_right == 1 },
            _ => Detail::Label,
        };
        Self {
            at,
            detail,
            predicted_at: at.wrapping_sub(age),
            score: bytemuck::cast(score),
            fact,
            rival: Rival { version: rival as u16, predicted: rival_predicted as u16 },
            weighting: Weighting { weight, amount },
            version: version as u16,
            predicted: predicted as u16,
            rank: rank as u8,
            delta: if is_retracted == 1 { -1 } else { 1 },
            segments: segments(columns),
        }
    }

    fn add_to(&self, contents: &mut Contents) {
        widen(&mut contents.times, self.predicted_at);
        contents.references.count_change(self);
        contents.pending[0] += self.ends_waits();
    }
}
