//! What does not fit in memory: old ids, and changes that wait for the clock.
//!
//! Both lie in sorted runs, which are merged as they pile up and deleted whole. `docs/architecture.md`
//! says how, and `docs/benchmarks.md` why no general store does this job.

mod block;
mod disk;
mod filter;
mod ids;
mod merge;
mod merging;
mod plan;
mod record;
mod run;
mod thinning;
mod timers;

use std::sync::Arc;

pub use disk::{Disk, DiskError, DiskFile};
pub use filter::Probe;
pub use merge::{Merge, Merged};
use merging::Merging;
pub use plan::Limits;
pub use record::Contents;
pub use run::{Run, RunEntry, SegmentColumns};
use serde::{Deserialize, Serialize};
pub use thinning::Thinning;
use timers::{TimerWriter, Timers};

use super::change::Change;
use super::future::FutureChanges;
use super::references::References;
use super::row::{Row, WideRow};
use super::{EventCounts, Seconds};

/// Sealing writes a run's whole index in one pause, which this bounds.
const MAX_SPILLED_IDS: u64 = 16_000_000;
/// So many timers fire at a time.
const TIMER_BATCH: usize = 2048;

/// The runs that a checkpoint vouches for, oldest first. Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    ids: Vec<RunEntry>,
    timers: Vec<RunEntry>,
}

impl Manifest {
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().chain(&self.timers).map(|run| run.name.as_str())
    }

    /// `old_columns` gives for each segment the position that it had so far.
    pub fn move_segments(&mut self, old_columns: SegmentColumns) {
        for RunEntry { segment_columns, .. } in self.ids.iter_mut().chain(&mut self.timers) {
            let in_file = |old: u8| segment_columns.map_or(Some(old), |stored| stored[usize::from(old)]);
            *segment_columns = Some(old_columns.map(|old| in_file(old?)));
        }
    }
}

#[derive(Default)]
pub struct Spill {
    /// Without one, everything stays in memory.
    disk: Option<Arc<dyn Disk>>,
    /// Oldest first. Only the last may be unsealed.
    pub ids: Vec<Run>,
    timers: Vec<Timers>,
    merging: Merging,
    /// The sum of the runs' `index_bytes`.
    index_bytes: usize,
    buffer: Vec<u8>,
}

impl Spill {
    pub fn on(disk: Arc<dyn Disk>) -> Self {
        Self { disk: Some(disk), ..Self::default() }
    }

    pub fn has_disk(&self) -> bool {
        self.disk.is_some()
    }

    fn disk(&self) -> &dyn Disk {
        self.disk.as_deref().expect("nothing is spilled without a disk")
    }

    fn entries(&self) -> impl Iterator<Item = &RunEntry> {
        self.ids.iter().chain(self.timers.iter().map(|timers| &timers.run)).map(|run| &run.entry)
    }

    pub fn disk_bytes(&self) -> u64 {
        self.entries().map(|run| run.bytes).sum()
    }

    /// Of the indexes, and of the merge that is under way.
    pub fn memory_bytes(&self) -> usize {
        self.index_bytes + self.merging.memory_bytes
    }

    pub fn references(&self) -> impl Iterator<Item = &References> {
        self.entries().map(|run| &run.contents.references)
    }

    /// By stream. A run's share may be negative, where it takes back the timers of another.
    pub fn pending(&self) -> [i64; 2] {
        [0, 1].map(|stream| self.entries().map(|run| run.contents.pending[stream]).sum())
    }

    fn note_change(&mut self) {
        self.index_bytes = self.ids.iter().map(|run| run.index_bytes).sum();
        self.merging.has_news = true;
    }

    /// Folds the largest filters until the indexes fit. Lookups then read more blocks in vain.
    pub fn fit_filters(&mut self, bytes: usize) {
        while self.index_bytes > bytes
            && self
                .ids
                .iter_mut()
                .filter(|run| run.can_fold())
                .max_by_key(|run| run.index_bytes)
                .map(Run::fold_filters)
                .is_some()
        {
            self.note_change();
        }
    }

    pub fn new_run(&self, folds: u32) -> Result<Run, DiskError> {
        Run::create(self.disk(), ids::EXTENSION, folds)
    }

    /// Writes whole ids of one table, sorted. `pending` are those of their events that have no partner.
    pub fn write_ids(&mut self, table: usize, rows: &[WideRow], pending: [i64; 2]) -> Result<(), DiskError> {
        if self.ids.last().is_some_and(|run| run.part(table).is_some() || run.entry.held > MAX_SPILLED_IDS) {
            self.seal()?;
        }
        if self.ids.last().is_none_or(Run::is_sealed) {
            self.ids.push(self.new_run(0)?);
        }
        let run = self.ids.last_mut().expect("one has just been added");
        let before = run.index_bytes;
        run.append_ids(table, rows, pending)?;
        self.index_bytes += run.index_bytes - before;
        Ok(())
    }

    pub fn seal(&mut self) -> Result<(), DiskError> {
        self.ids.pop_if(|run| run.entry.held == 0);
        if let Some(run) = self.ids.last_mut().filter(|run| !run.is_sealed()) {
            run.seal()?;
            self.note_change();
        }
        Ok(())
    }

    #[inline]
    pub fn prefetch(&self, table: usize, probe: &Probe) {
        self.ids.iter().filter_map(|run| run.part(table)).for_each(|part| part.filter.prefetch(probe));
    }

    /// Replaces `rows` with those of an id. Returns the position of the run that had them.
    #[inline]
    pub fn find(&mut self, id: (usize, &Row, &Probe), rows: &mut Vec<WideRow>) -> Result<Option<usize>, DiskError> {
        rows.clear();
        for (position, run) in self.ids.iter().enumerate().rev() {
            run.find(id, &mut self.buffer, rows)?;
            if !rows.is_empty() {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// Notes that an id of a run has gone back to memory, with these pending events.
    pub fn note_recalled(&mut self, run: usize, pending: [i64; 2]) {
        let entry = &mut self.ids[run].entry;
        entry.dead += 1;
        entry.contents.pending.iter_mut().zip(pending).for_each(|(sum, events)| *sum -= events);
        self.merging.has_news |= entry.dead == entry.held / 2 + 1;
    }

    /// A run's rows of a table, but for the ids that a newer run holds.
    pub fn unshadowed_rows(&self, run: usize, table: usize) -> Result<Vec<WideRow>, DiskError> {
        let mut rows = Vec::new();
        self.ids[run].read_table(table, &mut rows)?;
        ids::drop_shadowed(&mut rows, table, &self.ids[run + 1..]).map(|_| rows)
    }

    pub fn replace(&mut self, position: usize, run: Run) {
        self.ids[position] = run;
        self.note_change();
    }

    /// Deletes the runs whose ids are all kept from before this time. Returns their latest prediction.
    pub fn expire(&mut self, before: Seconds, event_counts: &mut EventCounts) -> Option<Seconds> {
        let expired: Vec<_> = self.ids.extract_if(.., |run| run.entry.contents.kept_from.1 < before).collect();
        for contents in expired.iter().map(|run| &run.entry.contents) {
            event_counts.count_unmatched(contents.pending);
            self.note_change();
        }
        expired.iter().filter_map(|run| run.entry.contents.predicted_until).max()
    }

    /// Moves all that waits in `ahead` to a new run.
    pub fn write_timers(&mut self, ahead: &mut FutureChanges) -> Result<(), DiskError> {
        let mut writer = TimerWriter::new(self.disk())?;
        ahead.sort();
        ahead.changes().try_for_each(|&change| writer.push(change))?;
        self.timers.push(Timers::new(writer.finish()?));
        *ahead = FutureChanges::default();
        self.note_change();
        Ok(())
    }

    /// Adds some of the timers that are due to `due`, which stays empty once all have fired.
    pub fn fire_timers(&mut self, clock: Seconds, due: &mut Vec<Change>) -> Result<(), DiskError> {
        self.merging.fired_until = self.merging.fired_until.max(clock);
        for timers in &mut self.timers {
            while due.len() < TIMER_BATCH
                && let Some(change) = timers.pop_due(clock)?
            {
                due.push(change);
            }
        }
        self.timers.retain(|timers| !timers.is_spent());
        Ok(())
    }

    /// Seals the open run, so that a checkpoint can name them all.
    pub fn manifest(&mut self) -> Result<Manifest, DiskError> {
        self.seal()?;
        Ok(Manifest {
            ids: self.ids.iter().map(|run| run.entry.clone()).collect(),
            timers: self.timers.iter().map(|timers| timers.run.entry.clone()).collect(),
        })
    }

    pub fn open(&mut self, manifest: Manifest, index_bytes: usize) -> Result<(), DiskError> {
        for entry in manifest.ids {
            self.ids.push(Run::open(self.disk(), entry)?);
            self.note_change();
            self.fit_filters(index_bytes);
        }
        for entry in manifest.timers {
            self.timers.push(Timers::new(Run::open(self.disk(), entry)?));
        }
        Ok(())
    }
}
