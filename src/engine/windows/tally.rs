use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::cell::{COMMON_CELLS, Cell};

/// Amounts by cell. The cells that nearly every event touches have fixed places; the rest are
/// hashed in their packed form, and dropped when they reach zero.
#[derive(Default)]
pub struct Tally {
    common: Option<Box<[i64; COMMON_CELLS]>>,
    others: HashMap<u64, i64>,
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, cell: Cell, amount: i64) {
        if let Some(place) = cell.common_place() {
            self.common.get_or_insert_default()[place] += amount;
            return;
        }
        match self.others.get_mut(&cell.pack()) {
            Some(sum) if *sum != -amount => *sum += amount,
            _ => self.insert_or_remove(cell.pack(), amount),
        }
    }

    #[inline(never)]
    fn insert_or_remove(&mut self, cell: u64, amount: i64) {
        match self.others.entry(cell) {
            Entry::Occupied(sum) => drop(sum.remove()),
            Entry::Vacant(_) if amount == 0 => {}
            Entry::Vacant(place) => {
                place.insert(amount);
            }
        }
    }

    pub fn get(&self, cell: Cell) -> i64 {
        match cell.common_place() {
            Some(place) => self.common.as_ref().map_or(0, |common| common[place]),
            None => self.others.get(&cell.pack()).copied().unwrap_or(0),
        }
    }

    pub fn hashed_cells(&self) -> usize {
        self.others.len()
    }

    pub fn is_empty(&self) -> bool {
        self.others.is_empty() && self.common.as_ref().is_none_or(|common| **common == [0; COMMON_CELLS])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cell, i64)> {
        let common = self.common.iter().flat_map(|common| common.iter().enumerate());
        let common = common.filter(|&(_, &amount)| amount != 0).map(|(place, &amount)| (Cell::common(place), amount));
        common.chain(self.others.iter().map(|(&cell, &amount)| (Cell::unpack(cell), amount)))
    }

    pub fn remap(&mut self, map: impl Fn(Cell) -> Cell) {
        for (cell, amount) in std::mem::take(self).iter() {
            self.add(map(cell), amount);
        }
    }
}
