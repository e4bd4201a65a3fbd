//! Keeps the engine within its memory and its disk.

use std::sync::Arc;

use super::Engine;
use super::disk_fault::DiskFault;
use super::spill::{Disk, DiskError, Limits, Merge, Merged, Spill};

impl Engine {
    /// For a new engine, which would otherwise hold all its ids in memory.
    pub fn spill_to(&mut self, disk: Arc<dyn Disk>) {
        self.join.spill = Spill::on(disk);
    }

    pub fn memory_bytes(&self) -> usize {
        self.join.memory.bytes() + self.join.spill.memory_bytes()
    }

    pub fn disk_bytes(&self) -> u64 {
        self.join.spill.disk_bytes()
    }

    pub fn allow_memory(&mut self, bytes: usize) {
        self.join.memory.allowance_bytes = bytes;
        self.join.spill.fit_filters(self.join.memory.index_allowance());
    }

    /// Coarsens score bins while the windows take more than `allowed` gives for their bytes.
    pub fn fit_windows(&mut self, allowed: impl FnMut(usize) -> usize) {
        if let Some(mut window_store) = self.window_store.try_write() {
            window_store.fit(allowed);
        }
    }

    /// Work on the runs, if any is due, which thins them if they take over `disk_bytes`. The engine
    /// can be used meanwhile, and hands out no more until it has the result.
    pub fn next_merge(&mut self, disk_bytes: u64) -> Option<Merge> {
        if self.disk_fault().is_some_and(DiskFault::blocks_events) {
            return None;
        }
        let limits = Limits { disk_bytes, memory_bytes: self.join.memory.allowance_bytes, keep: self.rules.keep() };
        self.join.spill.next_merge(&limits, &mut self.journal.thinning)
    }

    /// After a failure the runs are as they were. A lost file becomes the engine's trouble.
    pub fn finish_merge(&mut self, merged: Merged) -> Result<(), DiskError> {
        self.publish();
        let merged = (!self.disk_fault().is_some_and(DiskFault::blocks_events)).then_some(merged);
        match self.join.spill.finish_merge(merged) {
            Ok(thinned) => self.journal.event_counts.forgotten_early += thinned,
            Err(lost @ DiskError::Lost { .. }) => self.give_up(lost),
            Err(error) => return Err(error),
        }
        self.join.spill.fit_filters(self.join.memory.index_allowance());
        Ok(())
    }

    /// Does all such work on this thread.
    pub fn merge_all(&mut self, disk_bytes: u64) -> Result<(), DiskError> {
        while let Some(merge) = self.next_merge(disk_bytes) {
            self.finish_merge(merge.run())?;
        }
        Ok(())
    }

    pub fn is_thinned(&self) -> bool {
        !self.journal.thinning.is_none()
    }
}
