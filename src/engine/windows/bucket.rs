//! What was counted in one stretch of time, and sums of that.

use serde::{Deserialize, Serialize};

use super::cell::{COMMON_CELLS, Cell};
use super::places::{PLACE_BITS, PLACE_MASK};
use super::sum::Sum;

/// The low 24 bits are a cell's place, and the rest its amount.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry<S>(S);

impl<S: Sum> Entry<S> {
    fn new(place: usize, amount: S) -> Self {
        Self(amount << PLACE_BITS | S::from(place as i64))
    }

    fn place(self) -> usize {
        self.0.low_bits() & PLACE_MASK
    }

    fn amount(self) -> S {
        self.0 >> PLACE_BITS
    }
}

/// Amounts are appended, and those of one place are merged whenever the list has doubled.
/// Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bucket<S = i64> {
    pub common: [S; COMMON_CELLS],
    entries: Vec<Entry<S>>,
    #[serde(skip)]
    merged_len: usize,
}

impl<S: Sum> Bucket<S> {
    #[inline(always)]
    pub fn add(&mut self, place: usize, amount: S) {
        self.entries.push(Entry::new(place, amount));
        self.merge_if_doubled();
    }

    pub fn absorb(&mut self, other: &Self) {
        self.common.iter_mut().zip(other.common).for_each(|(sum, amount)| *sum += amount);
        self.entries.extend(&other.entries);
        self.merge_if_doubled();
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.entries.capacity() * size_of::<Entry<S>>()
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
        S::with_scratch(|sums| {
            self.entries.iter().for_each(|entry| add_at(sums, entry.place(), entry.amount()));
            let mut kept = 0;
            for index in 0..self.entries.len() {
                let place = self.entries[index].place();
                let sum = std::mem::take(&mut sums[place]);
                self.entries[kept] = Entry::new(place, sum);
                kept += usize::from(!sum.is_zero());
            }
            self.entries.truncate(kept);
        });
        self.merged_len = self.entries.len();
    }

    /// Drops the amounts of the places that get no new one, and of the common cells that are not `kept`.
    pub fn renumber(&mut self, places: &[Option<usize>], kept: &[bool; COMMON_CELLS]) {
        self.common.iter_mut().zip(kept).for_each(|(amount, &kept)| *amount = *amount * S::from(kept.into()));
        self.entries.retain_mut(|entry| {
            places[entry.place()].map(|place| *entry = Entry::new(place, entry.amount())).is_some()
        });
        self.close();
    }

    /// A cell may come more than once. `cells` are those of the places.
    pub fn amounts(&self, cells: &[Cell]) -> impl Iterator<Item = (Cell, S)> {
        common_amounts(&self.common).chain(self.entries.iter().map(|entry| (cells[entry.place()], entry.amount())))
    }
}

/// The sum of some buckets.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Total<S = i64> {
    pub common: [S; COMMON_CELLS],
    /// By place. Those past the end are zero.
    pub placed: Vec<S>,
}

impl<S: Sum> Total<S> {
    #[inline(always)]
    pub fn add(&mut self, place: usize, amount: S) {
        add_at(&mut self.placed, place, amount);
    }

    pub fn add_bucket(&mut self, bucket: &Bucket<S>, sign: i64) {
        let sign = S::from(sign);
        self.common.iter_mut().zip(bucket.common).for_each(|(sum, amount)| *sum += amount * sign);
        bucket.entries.iter().for_each(|entry| self.add(entry.place(), entry.amount() * sign));
    }

    /// Each cell that is not zero. `cells` are those of the places.
    pub fn amounts(&self, cells: &[Cell]) -> impl Iterator<Item = (Cell, S)> {
        let placed = cells.iter().copied().zip(self.placed.iter().copied());
        common_amounts(&self.common).chain(placed.filter(|&(_, amount)| !amount.is_zero()))
    }

    pub fn get(&self, place: usize) -> S {
        self.placed.get(place).copied().unwrap_or_default()
    }
}

fn common_amounts<S: Sum>(common: &[S; COMMON_CELLS]) -> impl Iterator<Item = (Cell, S)> {
    let held = common.iter().enumerate().filter(|&(_, &amount)| !amount.is_zero());
    held.map(|(place, &amount)| (Cell::common(place), amount))
}

#[inline(always)]
fn add_at<S: Sum>(sums: &mut Vec<S>, place: usize, amount: S) {
    if place >= sums.len() {
        // Not by doubling, since each version in each shard has a total for each window.
        let length = (place + 1 + place / 16).next_multiple_of(64);
        sums.reserve_exact(length - sums.len());
        sums.resize(length, S::default());
    }
    sums[place] += amount;
}
