//! From an id to the positions of its rows, in one cache line.

use prefetch_index::prefetch_index;
use wide::u8x16;

const SLOTS: usize = 16;
const FREE: u8 = 0;

/// Positions have 24 bits. The rest is room for the ids that one batch brings back from disk.
pub const MAX_ROWS: usize = (1 << 24) - (1 << 19);

/// Slots fill in order and are never freed. A full group overflows into the next.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Group {
    tags: [u8; SLOTS],
    low: [u16; SLOTS],
    high: [u8; SLOTS],
}

impl Group {
    const EMPTY: Self = Self { tags: [FREE; SLOTS], low: [0; SLOTS], high: [0; SLOTS] };

    /// One bit for each slot that has the tag.
    fn slots_with(&self, tag: u8) -> u32 {
        u8x16::from_array(self.tags).simd_eq(u8x16::splat(tag)).to_bitmask()
    }

    fn first_position(&self, slots: u32) -> usize {
        let slot = slots.trailing_zeros() as usize % SLOTS;
        usize::from(self.high[slot]) << 16 | usize::from(self.low[slot])
    }

    fn is_full(&self) -> bool {
        self.tags[SLOTS - 1] != FREE
    }
}

fn tag(hash: u64) -> u8 {
    (hash as u8).max(FREE + 1)
}

pub struct Index {
    groups: Vec<Group>,
}

impl Index {
    pub fn new() -> Self {
        Self { groups: vec![Group::EMPTY] }
    }

    pub fn has_room_for(&self, rows: usize) -> bool {
        rows <= self.groups.len() * 13
    }

    /// An index of about the right size is reused, so that steady expiry allocates nothing.
    pub fn clear_for(&mut self, rows: usize) {
        if (rows / 11 + 1..=rows / 6 + 1).contains(&self.groups.len()) {
            self.groups.fill(Group::EMPTY);
        } else {
            self.groups = vec![Group::EMPTY; rows / 7 + 1];
        }
    }

    fn home(&self, hash: u64) -> usize {
        (((hash >> 32) * self.groups.len() as u64) >> 32) as usize
    }

    fn after(&self, group: usize) -> usize {
        if group + 1 == self.groups.len() { 0 } else { group + 1 }
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, position: usize) {
        let mut number = self.home(hash);
        while self.groups[number].is_full() {
            number = self.after(number);
        }
        let group = &mut self.groups[number];
        let slot = group.slots_with(FREE).trailing_zeros() as usize % SLOTS;
        (group.tags[slot], group.low[slot], group.high[slot]) = (tag(hash), position as u16, (position >> 16) as u8);
    }

    /// Visits every position that was inserted under this hash, and a few others.
    #[inline(always)]
    pub fn visit_candidates(&self, hash: u64, mut visit: impl FnMut(usize)) {
        let mut number = self.home(hash);
        loop {
            let group = &self.groups[number];
            let mut slots = group.slots_with(tag(hash));
            while slots != 0 {
                visit(group.first_position(slots));
                slots &= slots - 1;
            }
            if !group.is_full() {
                return;
            }
            number = self.after(number);
        }
    }

    /// Starts loading the id's group, and the one that it overflows into.
    pub fn prefetch(&self, hash: u64) {
        prefetch_index(&self.groups, self.home(hash));
        prefetch_index(&self.groups, self.home(hash) + 1);
    }
}
