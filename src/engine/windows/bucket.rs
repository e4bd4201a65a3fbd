//! What was counted in one stretch of time, and sums of that.

use serde::{Deserialize, Serialize};

use super::cell::{COMMON_CELLS, Cell};
use super::slots::{SLOT_BITS, SLOT_MASK};
use super::sum::Sum;

/// The low 24 bits are a cell's slot, and the rest its amount.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry<S>(S);

impl<S: Sum> Entry<S> {
    fn new(slot: usize, amount: S) -> Self {
        Self(amount << SLOT_BITS | S::from(slot as i64))
    }

    fn slot(self) -> usize {
        self.0.low_bits() & SLOT_MASK
    }

    fn amount(self) -> S {
        self.0 >> SLOT_BITS
    }
}

/// Amounts are appended, and those of one slot are merged whenever the list has doubled.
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
    pub fn add(&mut self, slot: usize, amount: S) {
        self.entries.push(Entry::new(slot, amount));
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
            self.entries.iter().for_each(|entry| add_at(sums, entry.slot(), entry.amount()));
            let mut kept = 0;
            for index in 0..self.entries.len() {
                let slot = self.entries[index].slot();
                let sum = std::mem::take(&mut sums[slot]);
                self.entries[kept] = Entry::new(slot, sum);
                kept += usize::from(!sum.is_zero());
            }
            self.entries.truncate(kept);
        });
        self.merged_len = self.entries.len();
    }

    /// Drops the amounts of the slots that get no new one, and of the common cells that are not `kept`.
    pub fn renumber(&mut self, slots: &[Option<usize>], kept: &[bool; COMMON_CELLS]) {
        self.common.iter_mut().zip(kept).for_each(|(amount, &kept)| *amount = *amount * S::from(kept.into()));
        self.entries
            .retain_mut(|entry| slots[entry.slot()].map(|slot| *entry = Entry::new(slot, entry.amount())).is_some());
        self.close();
    }

    /// A cell may come more than once. `cells` are those of the slots.
    pub fn amounts(&self, cells: &[Cell]) -> impl Iterator<Item = (Cell, S)> {
        common_amounts(&self.common).chain(self.entries.iter().map(|entry| (cells[entry.slot()], entry.amount())))
    }
}

/// The sum of some buckets.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Total<S = i64> {
    pub common: [S; COMMON_CELLS],
    /// By slot. Those past the end are zero.
    pub by_slot: Vec<S>,
}

impl<S: Sum> Total<S> {
    #[inline(always)]
    pub fn add(&mut self, slot: usize, amount: S) {
        add_at(&mut self.by_slot, slot, amount);
    }

    pub fn add_bucket(&mut self, bucket: &Bucket<S>, sign: i64) {
        let sign = S::from(sign);
        self.common.iter_mut().zip(bucket.common).for_each(|(sum, amount)| *sum += amount * sign);
        bucket.entries.iter().for_each(|entry| self.add(entry.slot(), entry.amount() * sign));
    }

    /// Each cell that is not zero. `cells` are those of the slots.
    pub fn amounts(&self, cells: &[Cell]) -> impl Iterator<Item = (Cell, S)> {
        let by_slot = cells.iter().copied().zip(self.by_slot.iter().copied());
        common_amounts(&self.common).chain(by_slot.filter(|&(_, amount)| !amount.is_zero()))
    }

    pub fn get(&self, slot: usize) -> S {
        self.by_slot.get(slot).copied().unwrap_or_default()
    }
}

fn common_amounts<S: Sum>(common: &[S; COMMON_CELLS]) -> impl Iterator<Item = (Cell, S)> {
    let held = common.iter().enumerate().filter(|&(_, &amount)| !amount.is_zero());
    held.map(|(slot, &amount)| (Cell::common(slot), amount))
}

#[inline(always)]
fn add_at<S: Sum>(sums: &mut Vec<S>, slot: usize, amount: S) {
    if slot >= sums.len() {
        // Not by doubling, since each version in each shard has a total for each window.
        let length = (slot + 1 + slot / 16).next_multiple_of(64);
        sums.reserve_exact(length - sums.len());
        sums.resize(length, S::default());
    }
    sums[slot] += amount;
}
