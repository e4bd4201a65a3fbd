//! Runs of timers: changes that wait for the clock, sorted by their time.
//!
//! A timer needs no id. If the outcome comes first, a second timer of the opposite sign takes it back.

use std::collections::VecDeque;

use super::disk::{Disk, DiskError};
use super::run::{BLOCK_RECORDS, Run};
use crate::engine::Seconds;
use crate::engine::change::Change;

pub const EXTENSION: &str = "timers";

/// Every part and block but the last is full, so a count of timers gives a position.
const PART_BLOCKS: usize = 512;

/// A run, and how far it has been read: its `dead` timers have fired.
#[derive(Clone)]
pub struct Timers {
    pub run: Run,
    /// The rest of the block that is being read.
    next: VecDeque<Change>,
}

impl Timers {
    pub fn new(run: Run) -> Self {
        Self { run, next: VecDeque::new() }
    }

    pub fn is_spent(&self) -> bool {
        self.run.entry.dead == self.run.entry.held
    }

    /// The next timer, if it is due at `clock`.
    pub fn pop_due(&mut self, clock: Seconds) -> Result<Option<Change>, DiskError> {
        if self.next.is_empty() && !self.is_spent() {
            let (block, fired) =
                (self.run.entry.dead as usize / BLOCK_RECORDS, self.run.entry.dead as usize % BLOCK_RECORDS);
            let (part, block) =
                (self.run.part(block / PART_BLOCKS).expect("it has further timers"), block % PART_BLOCKS);
            if part.fences[block].first_key <= clock.into() {
                let mut changes = Vec::new();
                self.run.read(part, block..block + 1, &mut changes)?;
                self.next.extend(&changes[fired..]);
            }
        }
        Ok(self.next.pop_front_if(|change| change.at <= clock).inspect(|change| {
            self.run.entry.dead += 1;
            self.run.entry.contents.pending[0] -= change.ends_waits();
        }))
    }
}

/// Writes changes that come in the order of `Change::order`. A change and its retraction cancel out.
pub struct TimerWriter {
    run: Run,
    part: Vec<Change>,
}

impl TimerWriter {
    pub fn new(disk: &dyn Disk) -> Result<Self, DiskError> {
        Ok(Self { run: Run::create(disk, EXTENSION, 0)?, part: Vec::new() })
    }

    pub fn push(&mut self, change: Change) -> Result<(), DiskError> {
        if self.part.pop_if(|last| last.delta != change.delta && last.order() == change.order()).is_some() {
            return Ok(());
        }
        if self.part.len() == PART_BLOCKS * BLOCK_RECORDS {
            self.run.append(self.run.parts.len(), &self.part)?;
            self.part.clear();
        }
        self.part.push(change);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Run, DiskError> {
        self.run.append(self.run.parts.len(), &self.part)?;
        self.run.seal().map(|()| self.run)
    }
}
