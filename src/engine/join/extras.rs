//! What only some tasks know of an id. It lies beside the rows, in columns that take no room until they are used.

use std::io::{self, Read};

use super::row::Row;
use super::rows::{Rows, read_stored};
use crate::engine::TOP_CLASSES;
use crate::engine::journal::Detail;

pub const EXTRA_COLUMNS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extras {
    /// Of the row's prediction.
    pub weight: f64,
    pub amount: f64,
    /// A `Ranking`, or for a multilabel task the set of labels.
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
pub struct Ranking(pub u64);

impl Ranking {
    const BITS: usize = 12;

    pub fn of(classes: impl Iterator<Item = u16>) -> Self {
        Self(
            classes
                .zip(0..TOP_CLASSES)
                .fold(0, |word, (class, place)| word | u64::from(class + 1) << (Self::BITS * place)),
        )
    }

    pub fn place_of(&self, actual: u16) -> Detail {
        let classes = (0..TOP_CLASSES).map(|place| (self.0 >> (Self::BITS * place)) as u16 % (1 << Self::BITS));
        match classes.clone().position(|class| class == actual + 1) {
            Some(place) => Detail::Found(place as u8),
            None => Detail::NotAmong(classes.filter(|&class| class > 0).count() as u8),
        }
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

/// The extras of one table, by position. A column may be shorter than the table, and the rest is then 0.
#[derive(Default)]
pub struct ExtraColumns(Vec<Rows<u64>>);

impl ExtraColumns {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> Extras {
        if self.is_empty() {
            return Extras::NONE;
        }
        let word = |column: &Rows<u64>| if position < column.len() { column[position] } else { 0 };
        Extras::from_words(std::array::from_fn(|column| word(&self.0[column])))
    }

    #[inline(always)]
    pub fn set(&mut self, position: usize, extras: Extras) {
        if !self.is_empty() || extras != Extras::NONE {
            self.set_words(position, extras.to_words());
        }
    }

    #[inline(never)]
    fn set_words(&mut self, position: usize, words: [u64; EXTRA_COLUMNS]) {
        self.0.resize_with(EXTRA_COLUMNS, Rows::default);
        for (column, word) in self.0.iter_mut().zip(words) {
            if position < column.len() && column[position] != word {
                column[position] = word;
            } else if position >= column.len() && word != 0 {
                (column.len()..position).for_each(|_| _ = column.push(0));
                column.push(word);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Rows<u64>> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Rows<u64>> {
        self.0.iter_mut()
    }

    /// Appends the number of columns, and each one's changes.
    pub fn thaw(&mut self, out: &mut Vec<u8>) {
        out.push(self.0.len() as u8);
        self.0.iter_mut().for_each(|column| column.thaw(out));
    }

    /// Applies to `columns` what `thaw` gave.
    pub fn read_stored(input: &mut impl Read, columns: &mut Vec<Vec<u64>>) -> io::Result<()> {
        let mut count = [0];
        input.read_exact(&mut count)?;
        columns.resize(count[0].into(), Vec::new());
        columns.iter_mut().try_for_each(|column| read_stored(input, column))
    }

    pub fn of(columns: &[Vec<u64>]) -> Self {
        Self(columns.iter().map(|words| words.iter().copied().collect()).collect())
    }
}
