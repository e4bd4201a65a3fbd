//! What was counted in one stretch of time, and sums of that.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::cell::{COMMON_CELLS, Cell};
use super::places::{PLACE_BITS, PLACE_MASK};

/// An amount above a place.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry(i64);

impl Entry {
    fn new(place: usize, amount: i64) -> Self {
        Self(amount << PLACE_BITS | place as i64)
    }

    fn place(self) -> usize {
        self.0 as usize & PLACE_MASK
    }

    fn amount(self) -> i64 {
        self.0 >> PLACE_BITS
    }
}

/// Amounts are appended, and those of one place are merged whenever the list has doubled.
/// Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bucket {
    pub common: [i64; COMMON_CELLS],
    entries: Vec<Entry>,
    #[serde(skip)]
    merged_len: usize,
}

impl Bucket {
    #[inline(always)]
    pub fn add(&mut self, place: usize, amount: i64) {
        self.entries.push(Entry::new(place, amount));
        self.merge_if_doubled();
    }

    pub fn absorb(&mut self, other: &Self) {
        self.common.iter_mut().zip(other.common).for_each(|(sum, amount)| *sum += amount);
        self.entries.extend(&other.entries);
        self.merge_if_doubled();
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.entries.capacity() * size_of::<Entry>()
    }

    /// For when little more is expected.
    pub fn close(&mut self) {
        self.merge();
        self.entries.shrink_to_fit();
    }

    #[inline(always)]
    fn merge_if_doubled(&mut self) {
        if self.entries.len() >= 2 * self.merged_len + 64 {
            self.merge();
        }
    }

    #[inline(never)]
    fn merge(&mut self) {
        thread_local! {
            /// By place, and all zero between merges.
            static SUMS: RefCell<Vec<i64>> = RefCell::default();
        }
        SUMS.with_borrow_mut(|sums| {
            self.entries.iter().for_each(|entry| add_at(sums, entry.place(), entry.amount()));
            let mut kept = 0;
            for index in 0..self.entries.len() {
                let place = self.entries[index].place();
                let sum = std::mem::take(&mut sums[place]);
                self.entries[kept] = Entry::new(place, sum);
                kept += usize::from(sum != 0);
            }
            self.entries.truncate(kept);
        });
        self.merged_len = self.entries.len();
    }

    /// Drops the amounts of the places that get no new one, and of the common cells that are not `kept`.
    pub fn renumber(&mut self, places: &[Option<usize>], kept: &[bool; COMMON_CELLS]) {
        self.common.iter_mut().zip(kept).for_each(|(amount, &kept)| *amount *= i64::from(kept));
        self.entries.retain_mut(|entry| {
            places[entry.place()].map(|place| *entry = Entry::new(place, entry.amount())).is_some()
        });
        self.close();
    }

    /// A cell may come more than once. `cells` are those of the places.
    pub fn amounts(&self, cells: &[Cell]) -> impl Iterator<Item = (Cell, i64)> {
        common_amounts(&self.common).chain(self.entries.iter().map(|entry| (cells[entry.place()], entry.amount())))
    }
}

/// The sum of some buckets.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Total {
    pub common: [i64; COMMON_CELLS],
    /// By place. Those past the end are zero.
    pub placed: Vec<i64>,
}

impl Total {
    #[inline(always)]
    pub fn add(&mut self, place: usize, amount: i64) {
        add_at(&mut self.placed, place, amount);
    }

    pub fn add_bucket(&mut self, bucket: &Bucket, sign: i64) {
        self.common.iter_mut().zip(bucket.common).for_each(|(sum, amount)| *sum += amount * sign);
        bucket.entries.iter().for_each(|entry| self.add(entry.place(), entry.amount() * sign));
    }

    /// Each cell that is not zero. `cells` are those of the places.
    pub fn amounts(&self, cells: &[Cell]) -> impl Iterator<Item = (Cell, i64)> {
        let placed = cells.iter().copied().zip(self.placed.iter().copied());
        common_amounts(&self.common).chain(placed.filter(|&(_, amount)| amount != 0))
    }

    pub fn get(&self, place: usize) -> i64 {
        self.placed.get(place).copied().unwrap_or(0)
    }
}

fn common_amounts(common: &[i64; COMMON_CELLS]) -> impl Iterator<Item = (Cell, i64)> {
    let held = common.iter().enumerate().filter(|&(_, &amount)| amount != 0);
    held.map(|(place, &amount)| (Cell::common(place), amount))
}

#[inline(always)]
fn add_at(sums: &mut Vec<i64>, place: usize, amount: i64) {
    if place >= sums.len() {
        // Not by doubling, since each version in each shard has a total for each window.
        let length = (place + 1 + place / 16).next_multiple_of(64);
        sums.reserve_exact(length - sums.len());
        sums.resize(length, 0);
    }
    sums[place] += amount;
}
