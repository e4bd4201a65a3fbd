//! The sliding windows of one model version.
//!
//! A count is added once, however many windows there are. Tier 0 is the shortest window, and each
//! further tier holds what its window has beyond the one before. A bucket that leaves one tier is
//! merged into a wider bucket of the next.

use std::ops::RangeInclusive;

use super::cell::Cell;
use super::tally::Tally;
use crate::engine::Seconds;

struct Tier {
    length: Seconds,
    width: Seconds,
    /// The start of the oldest bucket.
    start: Seconds,
    ring: Vec<Tally>,
    total: Tally,
}

impl Tier {
    fn start_at(&self, clock: Seconds) -> Seconds {
        clock.saturating_sub(self.length) / self.width * self.width
    }

    fn slot(&self, time: Seconds) -> usize {
        (time / self.width) as usize & (self.ring.len() - 1)
    }

    fn bucket_starts(&self) -> impl Iterator<Item = Seconds> + use<> {
        (self.start..Seconds::MAX).step_by(self.width as usize).take(self.ring.len())
    }
}

/// A bucket, with the total that it is part of.
pub struct Bucket<'a>(&'a mut Tally, &'a mut Tally);

impl Bucket<'_> {
    pub fn cells_in_tier(&self) -> usize {
        self.1.hashed_cells()
    }

    #[inline(always)]
    pub fn add(&mut self, cell: Cell, amount: i64) {
        self.0.add(cell, amount);
        self.1.add(cell, amount);
    }
}

pub struct Timeline {
    tiers: Vec<Tier>,
}

impl Timeline {
    pub fn new(lengths: &[Seconds], clock: Seconds) -> Self {
        let mut width = 1;
        let tier = |&length: &Seconds| {
            // At most a sixtieth of the window, and a multiple of the last, so that buckets nest.
            width *= (length / 60 / width).max(1);
            let slots = ((length / width) as usize + 2).next_power_of_two();
            let ring = (0..slots).map(|_| Tally::default()).collect();
            let mut tier = Tier { length, width, start: 0, ring, total: Tally::default() };
            tier.start = tier.start_at(clock);
            tier
        };
        Self { tiers: lengths.iter().map(tier).collect() }
    }

    /// The bucket for a time up to the clock, if a window still holds it.
    #[inline]
    pub fn bucket(&mut self, time: Seconds) -> Option<Bucket<'_>> {
        let tier = self.tiers.iter_mut().find(|tier| time >= tier.start)?;
        let slot = tier.slot(time);
        Some(Bucket(&mut tier.ring[slot], &mut tier.total))
    }

    pub fn advance(&mut self, clock: Seconds) {
        let mut leaving = Vec::new();
        for tier in &mut self.tiers {
            let start = tier.start_at(clock);
            for time in tier.bucket_starts().take_while(|&time| time < start) {
                let slot = tier.slot(time);
                let bucket = std::mem::take(&mut tier.ring[slot]);
                if !bucket.is_empty() {
                    bucket.iter().for_each(|(cell, amount)| tier.total.add(cell, -amount));
                    leaving.push((time, bucket));
                }
            }
            if tier.total.is_empty() {
                tier.total = Tally::default();
            }
            tier.start = start;
        }
        for (time, tally) in leaving {
            if let Some(mut bucket) = self.bucket(time) {
                tally.iter().for_each(|(cell, amount)| bucket.add(cell, amount));
            }
        }
    }

    /// The start and the total of each tier. A window is the sum of its own and those before it.
    pub fn totals(&self) -> impl Iterator<Item = (Seconds, &Tally)> {
        self.tiers.iter().map(|tier| (tier.start, &tier.total))
    }

    pub fn largest_tier(&self) -> usize {
        self.tiers.iter().map(|tier| tier.total.hashed_cells()).max().unwrap_or(0)
    }

    /// Every bucket that holds something, with the seconds that it covers.
    pub fn buckets(&self, clock: Seconds) -> impl Iterator<Item = (RangeInclusive<Seconds>, &Tally)> {
        let ends = std::iter::once(clock).chain(self.tiers.iter().map(|tier| tier.start.saturating_sub(1)));
        let all = self.tiers.iter().zip(ends).flat_map(|(tier, end)| {
            tier.bucket_starts()
                .map(move |time| (time..=time.saturating_add(tier.width - 1).min(end), &tier.ring[tier.slot(time)]))
        });
        all.filter(|(_, tally)| !tally.is_empty())
    }

    pub fn remap(&mut self, map: impl Fn(Cell) -> Cell) {
        for tier in &mut self.tiers {
            tier.ring.iter_mut().chain([&mut tier.total]).for_each(|tally| tally.remap(&map));
        }
    }
}
