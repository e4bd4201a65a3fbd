//! A split-block Bloom filter, which spares nearly every read for an id that a run does not hold.

use prefetch_index::prefetch_index;
use wide::u32x8;

/// That is 10.7 bits an id, and about one needless read in a hundred lookups.
const IDS_PER_LINE: usize = 24;

/// Where an id's eight bits lie. They are taken from its hash as it is.
#[derive(Clone, Copy)]
pub struct Probe {
    line_hash: u64,
    bits: u32x8,
}

impl Probe {
    pub fn new(hash: u64) -> Self {
        Self {
            line_hash: hash >> 40,
            bits: u32x8::from_array(std::array::from_fn(|word| 1 << (hash >> (5 * word) & 31))),
        }
    }
}

pub struct Filter {
    pub lines: Vec<u32x8>,
    pub unfolded_lines: u32,
    /// How often neighbouring lines have been merged, which halves the memory and costs more reads.
    pub folds: u32,
}

impl Filter {
    pub fn new(unfolded_lines: u32, folds: u32) -> Self {
        Self { lines: vec![u32x8::splat(0); unfolded_lines.div_ceil(1 << folds) as usize], unfolded_lines, folds }
    }

    pub fn for_ids(ids: usize, folds: u32) -> Self {
        Self::new(ids.div_ceil(IDS_PER_LINE) as u32, folds)
    }

    fn line(&self, probe: &Probe) -> usize {
        ((probe.line_hash * u64::from(self.unfolded_lines)) >> (24 + self.folds)) as usize
    }

    pub fn insert(&mut self, probe: &Probe) {
        let line = self.line(probe);
        self.lines[line] |= probe.bits;
    }

    #[inline]
    pub fn prefetch(&self, probe: &Probe) {
        prefetch_index(&self.lines, self.line(probe));
    }

    #[inline]
    pub fn may_hold(&self, probe: &Probe) -> bool {
        self.lines[self.line(probe)] & probe.bits == probe.bits
    }

    pub fn folded(&self) -> Self {
        let lines = self.lines.chunks(2).map(|pair| pair[0] | pair[pair.len() - 1]).collect();
        Self { lines, unfolded_lines: self.unfolded_lines, folds: self.folds + 1 }
    }
}
