//! Holds changes until the clock reaches their time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Seconds;
use super::change::Change;

/// About what a second takes beside its changes.
const SECOND_BYTES: usize = 128;

/// Changes dated after the clock, by second. While a shard catches up nearly all are, briefly,
/// since its clock is that of its slowest partition.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FutureChanges {
    seconds: BTreeMap<Seconds, Vec<Change>>,
    changes: usize,
    /// The predictions whose wait ends with one of them.
    waiting: i64,
}

impl FutureChanges {
    pub fn bytes(&self) -> usize {
        self.changes * size_of::<Change>() + self.seconds.len() * SECOND_BYTES
    }

    pub fn waiting(&self) -> i64 {
        self.waiting
    }

    /// Takes those of `changes` that are dated after the clock.
    pub fn hold(&mut self, changes: &mut Vec<Change>, clock: Seconds) {
        let mut early = changes.extract_if(.., |change| change.at > clock).peekable();
        while let Some(first) = early.next() {
            let second = self.seconds.entry(first.at).or_default();
            let held = second.len();
            second.push(first);
            second.extend(std::iter::from_fn(|| early.next_if(|change| change.at == first.at)));
            self.changes += second.len() - held;
            self.waiting += second[held..].iter().map(Change::ends_waits).sum::<i64>();
        }
    }

    pub fn release(&mut self, clock: Seconds) -> Option<Vec<Change>> {
        let changes = self.seconds.first_entry().filter(|second| *second.key() <= clock)?.remove();
        self.changes -= changes.len();
        self.waiting -= changes.iter().map(Change::ends_waits).sum::<i64>();
        Some(changes)
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.seconds.values().flatten()
    }

    pub fn sort(&mut self) {
        self.seconds.values_mut().for_each(|changes| changes.sort_unstable_by_key(Change::order));
    }

    pub fn changes_mut(&mut self) -> impl Iterator<Item = &mut Change> {
        self.seconds.values_mut().flatten()
    }
}
