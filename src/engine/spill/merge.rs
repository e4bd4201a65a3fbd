//! Rewrites some runs as one, without what is dead or thinned out. It may run on any thread.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Arc, Weak};

use super::disk::{Disk, DiskError};
use super::ids::{self, drop_shadowed};
use super::plan::Kind;
use super::run::Run;
use super::thinning::Thinning;
use super::timers::{TimerWriter, Timers};
use crate::engine::Seconds;
use crate::engine::row::{TABLES, WideRow};

pub struct Merge {
    pub(super) kind: Kind,
    /// Oldest first.
    pub(super) inputs: Vec<Run>,
    /// The later runs, which may shadow ids of the inputs.
    pub(super) newer: Vec<Run>,
    pub(super) thinning: Thinning,
    pub(super) disk: Arc<dyn Disk>,
    /// Gone once nobody waits for the result.
    pub(super) wanted: Weak<()>,
}

pub struct Merged {
    pub(super) kind: Kind,
    pub(super) inputs: Vec<String>,
    pub(super) output: Result<Run, DiskError>,
    pub(super) dropped: Dropped,
}

/// Numbers of ids.
#[derive(Default)]
pub(super) struct Dropped {
    pub shadowed: u64,
    pub thinned: u64,
}

impl Merge {
    pub fn run(self) -> Merged {
        let mut dropped = Dropped::default();
        let mut output = if self.kind == Kind::Ids { self.merge_ids(&mut dropped) } else { self.merge_timers() };
        if let Ok(Run { entry, .. }) = &mut output {
            entry.halvings = self.thinning.halvings(entry.contents.times.1);
        }
        let inputs = self.inputs.iter().map(|run| run.entry.name.clone()).collect();
        Merged { kind: self.kind, inputs, output, dropped }
    }

    fn is_wanted(&self) -> bool {
        self.wanted.strong_count() > 0
    }

    fn merge_ids(&self, dropped: &mut Dropped) -> Result<Run, DiskError> {
        let folds = self.inputs.iter().max_by_key(|run| run.entry.held).map_or(0, |run| run.folds);
        let mut output = Run::create(&*self.disk, ids::EXTENSION, folds)?;
        let has_dead = self.inputs.iter().any(|run| run.entry.dead > 0);
        let (mut rows, mut order, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for table in (0..TABLES).take_while(|_| self.is_wanted()) {
            rows.clear();
            order.clear();
            for (age, run) in self.inputs.iter().rev().enumerate() {
                let first = rows.len();
                run.read_table(table, &mut rows)?;
                let numbered = rows.iter().enumerate().skip(first);
                order.extend(numbered.map(|(position, row)| (row.id(), age as u16, position as u32)));
            }
            // A stable sort finds the sorted stretches, and leaves the newest run's rows of an id first.
            order.sort_by_key(|&(id, ..)| id);
            kept.clear();
            for copies in order.chunk_by(|one, next| one.0 == next.0) {
                let mut copies = copies.chunk_by(|one, next| one.1 == next.1);
                let newest = copies.next().unwrap_or_default().iter();
                kept.extend(newest.map(|&(.., position)| rows[position as usize]));
                dropped.shadowed += copies.count() as u64;
            }
            if has_dead {
                dropped.shadowed += drop_shadowed(&mut kept, table, &self.newer)?;
            }
            if !self.thinning.is_none() {
                dropped.thinned += self.thin(&mut kept);
            }
            output.append(table, &kept)?;
        }
        output.seal().map(|()| output)
    }

    /// Drops the ids of which nothing counts any more, and returns how many.
    fn thin(&self, rows: &mut Vec<WideRow>) -> u64 {
        let counts = |WideRow { row, .. }: &WideRow| self.thinning.weight(row.time(), row.rank()) > 0;
        let (mut kept, mut thinned) = (Vec::new(), 0);
        for id_rows in rows.chunk_by(|one, next| one.id() == next.id()) {
            if id_rows.iter().any(counts) {
                kept.extend_from_slice(id_rows);
            } else {
                thinned += 1;
            }
        }
        *rows = kept;
        thinned
    }

    fn merge_timers(&self) -> Result<Run, DiskError> {
        let mut writer = TimerWriter::new(&*self.disk)?;
        let mut inputs: Vec<_> = self.inputs.iter().cloned().map(Timers::new).collect();
        let mut heads = inputs.iter_mut().map(|input| input.pop_due(Seconds::MAX)).collect::<Result<Vec<_>, _>>()?;
        let waiting =
            heads.iter().enumerate().filter_map(|(input, head)| Some(Reverse((head.as_ref()?.order(), input))));
        let mut waiting: BinaryHeap<_> = waiting.collect();
        while let Some(Reverse((_, input))) = waiting.pop().filter(|_| self.is_wanted()) {
            let change = std::mem::replace(&mut heads[input], inputs[input].pop_due(Seconds::MAX)?);
            waiting.extend(heads[input].map(|head| Reverse((head.order(), input))));
            if let Some(change) = change.filter(|change| self.thinning.weight(change.predicted_at, change.rank) > 0) {
                writer.push(change)?;
            }
        }
        writer.finish()
    }
}
