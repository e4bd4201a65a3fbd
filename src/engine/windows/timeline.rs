//! The sliding windows of one model version.
//!
//! A count is added once, however many windows there are. Tier 0 is the shortest window, and each
//! further tier holds what its window has beyond the one before. A bucket that leaves one tier is
//! merged into a wider bucket of the next.

use std::ops::RangeInclusive;

use prefetch_index::prefetch_index;

use super::bucket::{Bucket, Total};
use super::cell::Cell;
use super::slots::CellSlots;
use super::sum::Sum;
use crate::engine::Seconds;

struct Tier<S> {
    length: Seconds,
    width: Seconds,
    /// The start of the oldest bucket.
    start: Seconds,
    ring: Vec<Option<Box<Bucket<S>>>>,
    total: Total<S>,
}

impl<S: Sum> Tier<S> {
    fn start_at(&self, clock: Seconds) -> Seconds {
        clock.saturating_sub(self.length) / self.width * self.width
    }

    fn position(&self, time: Seconds) -> usize {
        (time / self.width) as usize & (self.ring.len() - 1)
    }

    fn bucket_starts(&self) -> impl Iterator<Item = Seconds> + use<S> {
        (self.start..Seconds::MAX).step_by(self.width as usize).take(self.ring.len())
    }

    #[inline(always)]
    fn bucket(&mut self, time: Seconds) -> (&mut Bucket<S>, &mut Total<S>) {
        let position = self.position(time);
        if self.ring[position].is_none() {
            self.close_before(position);
        }
        (self.ring[position].get_or_insert_default(), &mut self.total)
    }

    /// Buckets fill mostly in order of time, so the start of one is the end of an earlier one.
    #[cold]
    fn close_before(&mut self, position: usize) {
        let before = position.wrapping_sub(1) & (self.ring.len() - 1);
        self.ring[before].iter_mut().for_each(|bucket| bucket.close());
    }
}

/// A bucket, with the total that it is part of.
pub struct OpenBucket<'a, S> {
    bucket: &'a mut Bucket<S>,
    total: &'a mut Total<S>,
    slots: &'a mut CellSlots,
}

impl<S: Sum> OpenBucket<'_, S> {
    #[inline(always)]
    pub fn add(&mut self, cell: Cell, amount: S) {
        if let Some(slot) = cell.common_slot() {
            self.bucket.common[slot] += amount;
            self.total.common[slot] += amount;
        } else {
            let slot = self.slots.of(cell);
            self.bucket.add(slot, amount);
            self.total.add(slot, amount);
        }
    }
}

pub struct Timeline<S = i64> {
    tiers: Vec<Tier<S>>,
    pub slots: CellSlots,
}

impl<S: Sum> Timeline<S> {
    pub fn new(lengths: &[Seconds], clock: Seconds) -> Self {
        let mut width = 1;
        let tier = |&length: &Seconds| {
            // At most a sixtieth of the window, and a multiple of the last, so that buckets nest.
            width *= (length / 60 / width).max(1);
            let ring = (0..((length / width) as usize + 2).next_power_of_two()).map(|_| None).collect();
            let mut tier = Tier { length, width, start: 0, ring, total: Total::default() };
            tier.start = tier.start_at(clock);
            tier
        };
        Self { tiers: lengths.iter().map(tier).collect(), slots: CellSlots::default() }
    }

    /// For a time up to the clock, if a window still holds it.
    #[inline(always)]
    pub fn at(&mut self, time: Seconds) -> Option<OpenBucket<'_, S>> {
        let (bucket, total) = self.tiers.iter_mut().find(|tier| time >= tier.start)?.bucket(time);
        Some(OpenBucket { bucket, total, slots: &mut self.slots })
    }

    /// Starts loading the total that a cell with this key would be added to.
    #[inline(always)]
    pub fn prefetch_total(&self, time: Seconds, key: u64) {
        if let Some(tier) = self.tiers.iter().find(|tier| time >= tier.start) {
            prefetch_index(&tier.total.by_slot, self.slots.peek(key));
        }
    }

    pub fn advance(&mut self, clock: Seconds) {
        let mut has_dropped = false;
        // From the longest, so that a bucket finds the later tiers moved already.
        for number in (0..self.tiers.len()).rev() {
            let Some((tier, later)) = self.tiers[number..].split_first_mut() else { continue };
            let start = tier.start_at(clock);
            for time in tier.bucket_starts().take_while(|&time| time < start) {
                let position = tier.position(time);
                let Some(leaving) = tier.ring[position].take() else { continue };
                tier.total.add_bucket(&leaving, -1);
                if let Some(next) = later.iter_mut().find(|next| time >= next.start) {
                    let (bucket, total) = next.bucket(time);
                    bucket.absorb(&leaving);
                    total.add_bucket(&leaving, 1);
                } else {
                    has_dropped = true;
                }
            }
            tier.start = start;
        }
        if has_dropped && self.buckets(clock).next().is_none() {
            self.remap(Some);
        }
    }

    /// The total of each tier. A window is the sum of its own and those before it.
    pub fn totals(&self) -> impl Iterator<Item = &Total<S>> {
        self.tiers.iter().map(|tier| &tier.total)
    }

    /// Every bucket, with the seconds that it covers.
    pub fn buckets(&self, clock: Seconds) -> impl Iterator<Item = (RangeInclusive<Seconds>, &Bucket<S>)> {
        let ends = std::iter::once(clock).chain(self.tiers.iter().map(|tier| tier.start.saturating_sub(1)));
        self.tiers.iter().zip(ends).flat_map(|(tier, end)| {
            tier.bucket_starts().filter_map(move |time| {
                Some((time..=time.saturating_add(tier.width - 1).min(end), tier.ring[tier.position(time)].as_deref()?))
            })
        })
    }

    /// By slot, each cell that a window still holds.
    pub fn held_cells(&self) -> impl Iterator<Item = Option<Cell>> {
        let is_held = |slot| self.tiers.iter().any(|tier| !tier.total.get(slot).is_zero());
        self.slots.cells().iter().enumerate().map(move |(slot, &cell)| is_held(slot).then_some(cell))
    }

    /// The cells that the windows hold. A cell may come more than once.
    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        self.tiers.iter().flat_map(|tier| tier.total.amounts(self.slots.cells())).map(|(cell, _)| cell)
    }

    pub fn bytes(&self) -> usize {
        let of_tier = |tier: &Tier<S>| {
            let buckets: usize = tier.ring.iter().flatten().map(|bucket| bucket.bytes()).sum();
            buckets + size_of_val(&tier.ring[..]) + tier.total.by_slot.capacity() * size_of::<S>()
        };
        self.slots.bytes() + self.tiers.iter().map(of_tier).sum::<usize>()
    }

    /// Sets the clock back from `ahead`. Each bucket counts at its end, or at the new clock.
    pub fn rewind(&mut self, ahead: Seconds, clock: Seconds) {
        let mut rewound = Self::new(&self.tiers.iter().map(|tier| tier.length).collect::<Vec<_>>(), clock);
        for (times, bucket) in self.buckets(ahead) {
            if let Some(mut open) = rewound.at(clock.min(*times.end())) {
                bucket.amounts(self.slots.cells()).for_each(|(cell, amount)| open.add(cell, amount));
            }
        }
        *self = rewound;
    }

    /// Merges the cells that `map` makes equal, and frees the slots that it drops or no window holds.
    pub fn remap(&mut self, map: impl Fn(Cell) -> Option<Cell>) {
        let kept = std::array::from_fn(|slot| map(Cell::common(slot)).is_some());
        let mut slots = CellSlots::default();
        let numbers: Vec<_> = self.held_cells().map(|cell| Some(slots.of(map(cell?)?))).collect();
        self.slots = slots;
        for tier in &mut self.tiers {
            tier.total = Total::default();
            for bucket in tier.ring.iter_mut().flatten() {
                bucket.renumber(&numbers, &kept);
                tier.total.add_bucket(bucket, 1);
            }
        }
    }
}
