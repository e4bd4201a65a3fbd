//! What only some tasks know of an id: weights, amounts and further classes.

use super::Row;
use crate::engine::TOP_CLASSES;

pub const EXTRA_COLUMNS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extras {
    /// Of the row's prediction.
    pub weight: f64,
    pub amount: f64,
    /// A `TopClasses`, or for a multilabel task the set of labels.
    pub classes: u64,
    pub outcome: OutcomeExtras,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutcomeExtras {
    pub weight: f64,
    pub labels: u64,
}

impl OutcomeExtras {
    pub const NONE: Self = Self { weight: 1.0, labels: 0 };
}

/// The numbers of the likeliest classes, each plus one, from the low bits up. Part of the stored format.
pub struct TopClasses(pub u64);

impl TopClasses {
    const BITS: usize = 12;

    pub fn of(classes: impl Iterator<Item = u16>) -> Self {
        Self(
            classes
                .zip(0..TOP_CLASSES)
                .fold(0, |word, (class, rank)| word | u64::from(class + 1) << (Self::BITS * rank)),
        )
    }

    /// The class's rank from 0, or else how many classes are ranked.
    pub fn rank_of(&self, class: u16) -> Result<u8, u8> {
        let ranked = (0..TOP_CLASSES).map(|rank| (self.0 >> (Self::BITS * rank)) as u16 % (1 << Self::BITS));
        let rank = ranked.clone().position(|ranked| ranked == class + 1);
        rank.map(|rank| rank as u8).ok_or_else(|| ranked.filter(|&ranked| ranked > 0).count() as u8)
    }
}

/// A row outside a table.
#[derive(Clone, Copy)]
pub struct WideRow {
    pub row: Row,
    pub extras: Extras,
}

impl WideRow {
    #[inline(always)]
    pub fn id(&self) -> (u64, u16) {
        self.row.id()
    }
}

const ONE: u64 = 1.0_f64.to_bits();

impl Extras {
    pub const NONE: Self = Self { weight: 1.0, amount: 0.0, classes: 0, outcome: OutcomeExtras::NONE };

    /// A word for each column, which is 0 where the record said nothing.
    #[inline(always)]
    pub fn to_words(self) -> [u64; EXTRA_COLUMNS] {
        let Self { weight, amount, classes, outcome } = self;
        [weight.to_bits() ^ ONE, amount.to_bits(), outcome.weight.to_bits() ^ ONE, classes, outcome.labels]
    }

    #[inline(always)]
    pub fn from_words([weight, amount, outcome_weight, classes, labels]: [u64; EXTRA_COLUMNS]) -> Self {
        Self {
            weight: f64::from_bits(weight ^ ONE),
            amount: f64::from_bits(amount),
            classes,
            outcome: OutcomeExtras { weight: f64::from_bits(outcome_weight ^ ONE), labels },
        }
    }
}
