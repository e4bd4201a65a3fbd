//! Small numbers for the cells that one model version uses, so that its totals are plain arrays.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::cell::Cell;

/// Enough for every class in every value of every segment.
pub const SLOT_BITS: u32 = 24;
pub const SLOT_MASK: usize = (1 << SLOT_BITS) - 1;

/// The common cells have none: each bucket and total keeps them apart.
#[derive(Default)]
pub struct CellSlots {
    cells: Vec<Cell>,
    /// Each cell's key above its slot.
    numbers: HashTable<u64>,
    hasher: DefaultHashBuilder,
    binned: usize,
    confusions: usize,
}

impl CellSlots {
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub fn bytes(&self) -> usize {
        self.cells.capacity() * size_of::<Cell>() + self.numbers.allocation_size()
    }

    /// How many of the cells are score bins.
    pub fn binned(&self) -> usize {
        self.binned
    }

    pub fn confusions(&self) -> usize {
        self.confusions
    }

    #[inline(always)]
    pub fn of(&mut self, cell: Cell) -> usize {
        let key = cell.key();
        match self.numbers.find(self.hasher.hash_one(key), |word| word >> SLOT_BITS == key) {
            Some(&word) => word as usize & SLOT_MASK,
            None => self.add(cell),
        }
    }

    #[inline(never)]
    fn add(&mut self, cell: Cell) -> usize {
        let (word, hash) =
            (cell.key() << SLOT_BITS | self.cells.len() as u64, |word: &u64| self.hasher.hash_one(word >> SLOT_BITS));
        self.numbers.insert_unique(hash(&word), word, hash);
        self.binned += usize::from(cell.is_binned());
        self.confusions += usize::from(cell.is_confusion());
        if self.cells.len() == self.cells.capacity() {
            self.cells.reserve_exact(16 + self.cells.len() / 8);
        }
        self.cells.push(cell);
        self.cells.len() - 1
    }
}
