//! The extras of one table, in columns that take no room until they are used.

use std::io::{self, Read};

use super::rows::{Rows, read_stored};
use crate::engine::row::{EXTRA_COLUMNS, Extras};

/// By the position of the row. A column may be shorter than the table, and the rest is then 0.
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
