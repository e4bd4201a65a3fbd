//! Takes what the join has journalled to the windows and the minutes, each change when its time has come.

use super::catalog::Segment;
use super::change::Change;
use super::examples::ExampleUpdate;
use super::windows::{IdUsage, WindowStore};
use super::{DiskFault, Engine, Skew, Stream};

impl Engine {
    /// Applies everything offered so far to the window store, unless a reader holds its lock.
    pub fn try_publish(&mut self) -> bool {
        let window_store = self.window_store.clone();
        window_store.try_write().map(|mut window_store| self.update(&mut window_store)).is_some()
    }

    pub fn publish(&mut self) {
        self.update(&mut self.window_store.clone().write());
    }

    /// Counts a pair again for each of these scores. It must be all that was offered since the last `publish`, and
    /// have no id, time or weight.
    pub fn repeat_pair(&mut self, scores: &[f64]) {
        self.resolve_segment_slots();
        let (changes, pairs) = (self.journal.changes.clone(), scores.len() as u64);
        self.journal.event_counts.of(Stream::Predictions).accepted += pairs;
        self.journal.delays.iter_mut().for_each(|(_, weight)| *weight += pairs as u32);
        self.publish();
        self.window_store.write().repeat(&changes, scores, self.positive);
    }

    pub(super) fn update(&mut self, window_store: &mut WindowStore) {
        self.join.flush(&mut self.journal);
        self.resolve_segment_slots();
        self.resolved = 0;
        self.journal.shrink();
        if std::mem::take(&mut self.classes.discovered) || self.renamed {
            window_store.classes = self.classes.names().to_vec();
        }
        if std::mem::take(&mut self.renamed) {
            window_store.segment_values = self.segments.iter().map(Segment::values).collect();
            window_store.set_versions(&self.versions);
        }
        for (version, at) in self.journal.conflicts.drain(..) {
            // The versions past the limit share one name, so theirs are no conflicts.
            if window_store.series.get(&version).is_some_and(|series| !series.name.is_other()) {
                self.journal.event_counts.conflicts += 1;
                self.tallies.add_skew(&self.rules, at, version, Skew::Conflict);
            }
        }
        if self.journal.keeps_labels {
            self.count_minutes();
        }
        self.update_examples(window_store);
        window_store.advance(self.clock(), self.positive);
        self.count_due(window_store);
        for run in self.journal.delays.chunk_by(|one, next| one.0 == next.0) {
            let weight = run.iter().map(|&(_, weight)| u64::from(weight)).sum();
            window_store.delays.record_n(run[0].0.into(), weight).expect("the histogram grows as needed");
        }
        self.journal.delays.clear();
        self.tallies.release(window_store.clock, |at, tally, amount| window_store.tally(at, tally, amount));
        window_store.id_usage = IdUsage {
            memory_bytes: self.memory_bytes(),
            disk_bytes: self.disk_bytes(),
            kept_share: self.journal.thinning.lowest_share(),
        };
        self.retire_unneeded(window_store);
        window_store.event_counts = self.journal.event_counts;
        let [predictions, outcomes] = self.join.spill.pending();
        for (stream, pending) in
            window_store.event_counts.streams.iter_mut().zip([predictions + self.future.waiting(), outcomes])
        {
            stream.pending = stream.pending.saturating_add_signed(pending);
        }
    }

    fn update_examples(&mut self, window_store: &mut WindowStore) {
        let (wait, positive, clock) = (self.rules.wait.unwrap_or(0), self.positive, window_store.clock);
        for mistake in self.journal.mistakes.drain(..) {
            match mistake {
                ExampleUpdate::Withdrawn(row) => {
                    window_store
                        .series
                        .get_mut(&row.version)
                        .into_iter()
                        .for_each(|series| series.examples.remove(&row, wait, positive));
                }
                ExampleUpdate::Found(mut example) => {
                    for (segment, slot) in self.segments.iter_mut().zip(&mut example.segments) {
                        *slot = segment.count(*slot, example.predicted_at, example.known_at);
                    }
                    if let Some(series) = window_store.series.get_mut(&example.version) {
                        series.examples.add(example, wait, positive, clock);
                    }
                }
            }
        }
    }

    /// Applies the changes that the window store's clock has reached, and keeps the others for later.
    fn count_due(&mut self, window_store: &mut WindowStore) {
        while let Some(mut changes) = self.future.release(window_store.clock) {
            self.apply(&mut changes, window_store);
        }
        let mut changes = std::mem::take(&mut self.journal.changes);
        self.future.hold(&mut changes, window_store.clock);
        loop {
            if !self.disk_fault().is_some_and(DiskFault::blocks_events)
                && let Err(error) = self.join.spill.fire_timers(window_store.clock, &mut changes)
            {
                self.join.disk_fault = Some(DiskFault::passing(error));
            }
            if changes.is_empty() {
                break;
            }
            self.apply(&mut changes, window_store);
        }
        self.journal.changes = changes;

        let join = &mut self.join;
        join.memory.future_bytes = self.future.bytes();
        if join.memory.has_too_many_changes(join.spill.memory_bytes(), !join.spill.ids.is_empty())
            && join.spill.has_disk()
            && join.disk_fault.is_none()
        {
            join.disk_fault = join.spill.write_timers(&mut self.future).err().map(DiskFault::passing);
            join.memory.future_bytes = self.future.bytes();
        }
    }

    /// Leaves `changes` empty.
    fn apply(&mut self, changes: &mut Vec<Change>, window_store: &mut WindowStore) {
        if self.is_thinned() {
            let thinning = &self.journal.thinning;
            changes.iter_mut().for_each(|change| change.delta *= thinning.weight(change.predicted_at, change.rank));
        }
        if self.journal.keeps_labels && self.rules.default_outcome.is_some() {
            self.journal.labels.extend(changes.iter().filter_map(Change::default_label));
            self.count_labels();
        }
        window_store.apply(changes, self.positive);
        changes.clear();
    }

    /// A slot may have changed hands since a prediction was filed under it.
    pub(super) fn resolve_segment_slots(&mut self) {
        for (index, segment) in self.segments.iter_mut().enumerate() {
            for change in &mut self.journal.changes[self.resolved..] {
                if change.fact.class().is_some() {
                    change.segments[index] = segment.count(change.segments[index], change.predicted_at, change.at);
                }
            }
        }
        self.resolved = self.journal.changes.len();
    }
}
