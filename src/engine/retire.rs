//! Takes back the slots of versions and discovered classes that no window and no held id needs.

use hashbrown::HashSet;

use super::Engine;
use super::references::References;
use super::windows::{Cell, WindowStore};

impl Engine {
    /// For when the window store has taken in the whole journal. It looks as often as the longest window moves.
    pub(super) fn retire_unneeded(&mut self, window_store: &mut WindowStore) {
        if self.retired_at.abs_diff(window_store.clock) <= self.rules.reach() / 60 || self.rules.is_timeless() {
            return;
        }
        self.retired_at = window_store.clock;
        let mut versions: HashSet<_> = self.tallies.versions().chain(self.minutes.versions()).collect();
        let (mut classes, mut waiting) = (HashSet::new(), References::default());
        self.future.changes().for_each(|change| waiting.count_change(change));
        let references: Vec<_> = self.join.spill.references().chain([&self.journal.references, &waiting]).collect();
        let is_full = self.versions.is_full();
        for (&number, series) in &window_store.series {
            let is_needed = series.timeline.cells().next().is_some() || series.examples.known().next().is_some();
            versions
                .extend(is_needed.then_some(number).into_iter().chain(series.timeline.cells().filter_map(Cell::rival)));
        }
        let retired = self
            .versions
            .retain(|number| versions.contains(&number) || references.iter().any(|held| held.has_version(number)));
        self.journal.event_counts.retired_versions += if is_full { retired as u64 } else { 0 };
        window_store.set_versions(&self.versions);

        // Nothing counts which classes the rankings of the ids held refer to.
        if self.rules.classes.is_none() && !self.rules.has_rankings {
            let cells = window_store.series.values().flat_map(|series| series.timeline.cells());
            classes.extend(cells.flat_map(|cell| cell.classes()));
            let examples = window_store.series.values().flat_map(|series| series.examples.all());
            classes.extend(examples.flat_map(|example| [example.actual, example.predicted]));
            let configured = self.rules.default_outcome.iter().chain(&self.rules.only_outcome);
            classes.extend(configured.filter_map(|name| self.classes.find(name)));
            let needed = |number| classes.contains(&number) || references.iter().any(|held| held.has_class(number));
            self.classes.retain(needed);
            if window_store.classes != self.classes.names() {
                window_store.classes = self.classes.names().to_vec();
                for series in window_store.series.values_mut() {
                    series.remap(|cell| cell.classes().all(needed).then_some(cell));
                }
            }
        }
    }
}
