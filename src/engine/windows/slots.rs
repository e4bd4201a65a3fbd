//! Small numbers for the cells that one model version uses, so that its totals are plain arrays.

use prefetch_index::prefetch_index;

use super::cell::Cell;

/// Enough for every class in every value of every segment.
pub const SLOT_BITS: u32 = 24;
pub const SLOT_MASK: usize = (1 << SLOT_BITS) - 1;

/// No cell has this key.
const FREE: u64 = u64::MAX;

/// The common cells have none: each bucket and total keeps them apart.
pub struct CellSlots {
    cells: Vec<Cell>,
    /// A hash table with linear probing, at most half full. The high 40 bits of an entry are a cell's key, and the
    /// low 24 its slot. A lookup reads one cache line, where a general table reads two.
    entries: Vec<u64>,
    /// Random and odd, so that no choice of scores makes keys collide.
    multiplier: u64,
    binned: usize,
    confusions: usize,
}

impl Default for CellSlots {
    fn default() -> Self {
        Self { cells: Vec::new(), entries: vec![FREE], multiplier: fastrand::u64(..) | 1, binned: 0, confusions: 0 }
    }
}

impl CellSlots {
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub fn bytes(&self) -> usize {
        self.cells.capacity() * size_of::<Cell>() + size_of_val(&self.entries[..])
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
        match self.entries[self.position_of(cell.key())] {
            FREE => self.add(cell),
            entry => entry as usize & SLOT_MASK,
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, key: u64) {
        prefetch_index(&self.entries, self.home_of(key));
    }

    /// Past every slot if the key has none.
    #[inline(always)]
    pub fn peek(&self, key: u64) -> usize {
        self.entries[self.position_of(key)] as usize & SLOT_MASK
    }

    #[inline(always)]
    fn home_of(&self, key: u64) -> usize {
        let mixed = key.wrapping_mul(self.multiplier);
        ((mixed ^ mixed >> 32).wrapping_mul(self.multiplier) >> 32) as usize & (self.entries.len() - 1)
    }

    /// Where the key's entry is, or would go.
    #[inline(always)]
    fn position_of(&self, key: u64) -> usize {
        let (mask, mut position) = (self.entries.len() - 1, self.home_of(key));
        while self.entries[position] >> SLOT_BITS != key && self.entries[position] != FREE {
            position = (position + 1) & mask;
        }
        position
    }

    fn insert(&mut self, entry: u64) {
        let position = self.position_of(entry >> SLOT_BITS);
        self.entries[position] = entry;
    }

    #[inline(never)]
    fn add(&mut self, cell: Cell) -> usize {
        if 2 * (self.cells.len() + 1) > self.entries.len() {
            let larger = vec![FREE; 2 * self.entries.len()];
            let entries = std::mem::replace(&mut self.entries, larger);
            entries.into_iter().filter(|&entry| entry != FREE).for_each(|entry| self.insert(entry));
        }
        self.insert(cell.key() << SLOT_BITS | self.cells.len() as u64);
        self.binned += usize::from(cell.is_binned());
        self.confusions += usize::from(cell.is_confusion());
        if self.cells.len() == self.cells.capacity() {
            self.cells.reserve_exact(16 + self.cells.len() / 8);
        }
        self.cells.push(cell);
        self.cells.len() - 1
    }
}
