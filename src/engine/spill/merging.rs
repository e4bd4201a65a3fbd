//! Hands out one merge at a time, and takes its result in while the runs have gone on being used.

use std::sync::Arc;

use super::merge::{Dropped, Merge, Merged};
use super::plan::{Kind, Limits, plan};
use super::timers::Timers;
use super::{DiskError, Run, Spill, Thinning};
use crate::engine::Seconds;

#[derive(Default)]
pub struct Merging {
    /// Whether another plan might come out than last time.
    pub has_news: bool,
    disk_bytes: u64,
    /// Shared with the merge that is under way.
    under_way: Option<Arc<()>>,
    /// About what it takes.
    pub memory_bytes: usize,
    /// The latest clock at which timers have fired since it began.
    pub fired_until: Seconds,
}

/// Where the runs with these names are, if they are all still there.
fn positions(names: &[String], runs: &[Run]) -> Option<std::ops::Range<usize>> {
    let start = runs.iter().position(|run| run.entry.name == names[0])?;
    runs[start..].iter().take(names.len()).map(|run| &run.entry.name).eq(names).then_some(start..start + names.len())
}

impl Spill {
    /// Thins further if the runs do not fit on the disk.
    pub fn next_merge(&mut self, limits: &Limits, thinning: &mut Thinning) -> Option<Merge> {
        let (merging, disk_bytes) = (&mut self.merging, limits.disk_bytes);
        if merging.under_way.is_some() || !(merging.has_news || disk_bytes < merging.disk_bytes) {
            return None;
        }
        (merging.has_news, merging.disk_bytes) = (false, disk_bytes);
        let runs: [Vec<&Run>; 2] = [self.ids.iter().collect(), self.timers.iter().map(|timers| &timers.run).collect()];
        let plan = plan([&runs[0], &runs[1]], limits)?;
        plan.thin.into_iter().for_each(|(until, halvings)| thinning.deepen(until, halvings));
        let (runs, under_way) = (&runs[plan.kind as usize], Arc::new(()));
        let merge = Merge {
            kind: plan.kind,
            inputs: runs[plan.runs.clone()].iter().copied().cloned().collect(),
            newer: runs[plan.runs.end..].iter().copied().cloned().collect(),
            thinning: thinning.clone(),
            disk: self.disk.clone()?,
            wanted: Arc::downgrade(&under_way),
        };
        merging.memory_bytes = merge.inputs.iter().map(Run::merge_bytes).sum();
        (merging.under_way, merging.fired_until) = (Some(under_way), 0);
        Some(merge)
    }

    /// Puts the merged run instead of its inputs, and returns how many ids were thinned out.
    /// No timer that is due may be left unfired, and `None` gives the merge up.
    pub fn finish_merge(&mut self, merged: Option<Merged>) -> Result<u64, DiskError> {
        (self.merging.under_way, self.merging.has_news, self.merging.memory_bytes) = (None, true, 0);
        let Some(Merged { kind, inputs, output, dropped }) = merged else { return Ok(0) };
        match kind {
            Kind::Ids => Ok(self.replace_ids(&inputs, output?, &dropped)),
            Kind::Timers => self.replace_timers(&inputs, output?).map(|()| 0),
        }
    }

    fn replace_ids(&mut self, inputs: &[String], mut run: Run, dropped: &Dropped) -> u64 {
        let Some(positions) = positions(inputs, &self.ids) else { return 0 };
        let (entry, inputs) = (&mut run.entry, || self.ids[positions.clone()].iter().map(|input| &input.entry));
        // Thinning takes ids at random, so the counts of the rest shrink in step.
        let left = if dropped.thinned == 0 { 1.0 } else { entry.held as f64 / (entry.held + dropped.thinned) as f64 };
        let dead = inputs().map(|input| input.dead).sum::<u64>().saturating_sub(dropped.shadowed);
        // Most dead ids that are still here are shadowed only in memory. Counting them would call for this merge again.
        entry.dead = ((dead as f64 * left) as u64).min(entry.held / 16);
        entry.contents.pending = [0, 1]
            .map(|stream| (inputs().map(|input| input.contents.pending[stream]).sum::<i64>() as f64 * left) as i64);
        self.ids.splice(positions, Some(run).filter(|run| run.entry.held > 0));
        self.note_change();
        dropped.thinned
    }

    fn replace_timers(&mut self, inputs: &[String], run: Run) -> Result<(), DiskError> {
        let mut merged = Timers::new(run);
        while merged.pop_due(self.merging.fired_until)?.is_some() {}
        // An input that is gone has been spent meanwhile.
        self.timers.retain(|timers| !inputs.contains(&timers.run.entry.name));
        let later = self.timers.partition_point(|timers| timers.run.entry.bytes >= merged.run.entry.bytes);
        self.timers.insert(later, merged);
        self.timers.retain(|timers| !timers.is_spent());
        Ok(())
    }
}
