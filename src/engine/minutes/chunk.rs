//! Counts as they wait for the detector, at a quarter of their size.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Batch, Count, Minute, Subject};
use crate::engine::catalog::ModelVersion;

/// Part of the stored format.
#[derive(Serialize, Deserialize)]
pub struct Chunk {
    pub minutes: Range<Minute>,
    packed: Box<[u8]>,
}

/// A count in small numbers: the minutes since the count before, and the cohort's age in hours, or 0 for none.
type Small = (Minute, u32, u32, u32, u8, [i32; 2], Option<[[f32; 2]; 2]>);

impl Chunk {
    /// `None` for an empty batch.
    pub fn pack(Batch { versions, subjects, counts }: Batch) -> Option<Self> {
        let minutes = counts.first()?.minute..counts.last()?.minute + 1;
        let mut last = minutes.start;
        let small = |&Count { minute, version, subject, cohort, delay, amounts, excess }| {
            let age = if cohort == 0 { 0 } else { (minute / 60 + 1).saturating_sub(cohort).max(1) };
            let excess = Some(excess).filter(|&excess| excess != [[0.0; 2]; 2]);
            (minute - std::mem::replace(&mut last, minute), version, subject, age, delay, amounts, excess)
        };
        let counts: Vec<Small> = counts.iter().map(small).collect();
        Some(Self { minutes, packed: postcard::to_vec(&(versions, subjects, counts)).ok()?.into() })
    }

    pub fn unpack(&self) -> Batch {
        let (versions, subjects, counts): (Vec<ModelVersion>, Vec<Subject>, Vec<Small>) =
            postcard::from_bytes(&self.packed).expect("`pack` wrote it, and checksums have guarded it since");
        let mut minute = self.minutes.start;
        let count = |(since, version, subject, age, delay, amounts, excess): Small| {
            minute += since;
            let cohort = if age == 0 { 0 } else { minute / 60 + 1 - age };
            Count { minute, version, subject, cohort, delay, amounts, excess: excess.unwrap_or_default() }
        };
        Batch { versions, subjects, counts: counts.into_iter().map(count).collect() }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.packed.len()
    }
}
