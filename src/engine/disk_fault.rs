//! What the engine does while its disk fails. It drops nothing: ids stay in memory, and events wait.

use super::Engine;
use super::spill::DiskError;

pub struct DiskFault {
    pub error: DiskError,
    /// The state in memory cannot go on, and has to be restored from a checkpoint.
    pub is_lasting: bool,
}

impl DiskFault {
    /// For work that has changed nothing, and can be tried again unless a file is lost.
    pub(super) fn passing(error: DiskError) -> Self {
        Self { is_lasting: matches!(error, DiskError::Lost { .. }), error }
    }

    /// Whether events that have been offered may be missing from the counts.
    pub fn blocks_events(&self) -> bool {
        self.is_lasting || !matches!(self.error, DiskError::Unwritable(_))
    }
}

impl Engine {
    pub fn disk_fault(&self) -> Option<&DiskFault> {
        self.join.disk_fault.as_ref()
    }

    /// Whether the caller has to stop offering events and moving the clock.
    pub fn is_stalled(&self) -> bool {
        self.disk_fault().is_some_and(|disk_fault| {
            disk_fault.blocks_events() || self.join.memory.is_full(self.join.spill.memory_bytes())
        })
    }

    /// For a fault after which the engine has to be restored from a checkpoint.
    pub fn give_up(&mut self, error: DiskError) {
        self.join.disk_fault = Some(DiskFault { error, is_lasting: true });
    }

    /// Tries again what has failed.
    pub fn retry(&mut self) {
        if self.join.disk_fault.take_if(|disk_fault| !disk_fault.is_lasting).is_some() {
            self.publish();
            self.join.make_room(&mut self.journal);
        }
    }
}
