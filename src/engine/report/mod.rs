//! The counts of a task by name, summed over its shards.

mod counts;
mod fairness;
mod model;
mod multiclass;
mod rankings;
mod sampling;
mod scores;
mod selection;
mod summary;
mod totals;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use counts::Key;
pub use counts::{Counts, Shared};
pub use fairness::{MissingLabels, Unfair, is_unfair_share};
use hashbrown::HashMap;
use hdrhistogram::Histogram;
use model::Parts;
pub use model::{Mistake, Model};
pub use rankings::Rankings;
pub use selection::Selective;
pub use summary::Summary;
use totals::Totals;

use super::catalog::{ModelVersion, Name};
use super::windows::{IdUsage, SharedWindowStore, WindowStore, delay_histogram};
use super::{EventCounts, Rules, Seconds};

pub struct Report {
    pub rules: Arc<Rules>,
    pub classes: Vec<Name>,
    pub models: BTreeMap<ModelVersion, Model>,
    /// The usable and the rejected outcomes in each window.
    pub outcomes: Vec<Counts>,
    /// This and the delays and pressure are of this replica's shards alone.
    pub event_counts: EventCounts,
    pub delays: Histogram<u64>,
    /// That of the shard furthest behind.
    pub clock: Seconds,
    pub id_usage: IdUsage,
}

impl Report {
    pub fn of(rules: &Arc<Rules>, window_stores: &[SharedWindowStore]) -> Self {
        Self::of_versions(rules, window_stores, &[], &|_| true)
    }

    /// What became of the events, without any model.
    pub fn of_event_counts(rules: &Arc<Rules>, window_stores: &[SharedWindowStore]) -> Self {
        let mut report = Self {
            rules: rules.clone(),
            classes: rules.classes.iter().flatten().map(|class| class.as_str().into()).collect(),
            models: BTreeMap::new(),
            outcomes: Vec::new(),
            event_counts: EventCounts::default(),
            delays: delay_histogram(),
            clock: Seconds::MAX,
            id_usage: IdUsage::NONE,
        };
        window_stores.iter().for_each(|window_store| report.add_event_counts(&window_store.read()));
        report
    }

    /// With the versions that are `wanted`, and with the shards of `others` replicas. Those of this one are
    /// copied one at a time, so a report of many takes no more memory than that of one.
    pub fn of_versions(
        rules: &Arc<Rules>,
        window_stores: &[SharedWindowStore],
        others: &[Arc<Summary>],
        wanted: &dyn Fn(&ModelVersion) -> bool,
    ) -> Self {
        let mut report = Self::of_event_counts(rules, &[]);
        if rules.classes.is_none() {
            let own = window_stores.iter().flat_map(|window_store| window_store.read().classes.clone());
            let discovered = BTreeSet::from_iter(own.chain(others.iter().flat_map(|other| other.classes.clone())));
            report.classes = discovered.into_iter().filter(|class| !class.is_empty()).collect();
            // Numbers come first, by their value. The sort is stable, so names stay in the order of their text.
            let number =
                |class: &Name| class.parse().ok().filter(|number: &f64| number.is_finite()).unwrap_or(f64::INFINITY);
            report.classes.sort_by(|one, other| number(one).total_cmp(&number(other)));
        }
        let mut positions: HashMap<Name, usize> = report.classes.iter().cloned().zip(0..).collect();
        let (mut outcomes, mut sums) = (Totals::default(), BTreeMap::<ModelVersion, Parts>::new());
        let mut add = |report: &mut Self, summary: Summary| {
            report.clock = report.clock.min(summary.clock);
            let classes = report.positions(&summary.classes, &mut positions);
            let versions = summary.series.iter().map(|series| (series.number, series.name.clone())).collect();
            let key = Key { classes, versions, segment_values: summary.segment_values };
            outcomes.add(summary.outcomes, None, &key, rules);
            summary
                .series
                .into_iter()
                .for_each(|series| sums.entry(series.name.clone()).or_default().add(series, &key, report));
        };
        for window_store in window_stores {
            let window_store = window_store.read();
            report.add_event_counts(&window_store);
            let summary = Summary::of(&window_store, rules, wanted);
            drop(window_store);
            add(&mut report, summary);
        }
        others.iter().for_each(|other| add(&mut report, other.only(wanted)));
        report.outcomes = outcomes.windows();
        report.models = sums.into_iter().map(|(name, sum)| (name, sum.into_model(&report))).collect();
        report
    }

    fn add_event_counts(&mut self, window_store: &WindowStore) {
        self.event_counts.merge(&window_store.event_counts);
        self.delays += &window_store.delays;
        self.clock = self.clock.min(window_store.clock);
        self.id_usage.memory_bytes += window_store.id_usage.memory_bytes;
        self.id_usage.disk_bytes += window_store.id_usage.disk_bytes;
        self.id_usage.kept_share = self.id_usage.kept_share.min(window_store.id_usage.kept_share);
    }

    /// Where each of a shard's classes is among the report's.
    fn positions(&mut self, classes: &[Name], positions: &mut HashMap<Name, usize>) -> Vec<usize> {
        let position = |class: &Name| match positions.get(class) {
            Some(&position) => position,
            // No cell refers to a number that is free.
            None if class.is_empty() => usize::MAX,
            // It has been discovered since the classes were listed.
            None => {
                self.classes.push(class.clone());
                *positions.entry(class.clone()).or_insert(self.classes.len() - 1)
            }
        };
        classes.iter().map(position).collect()
    }

    /// The versions that have figures. One whose events have all been rejected has none.
    pub fn versions(&self) -> impl Iterator<Item = (&ModelVersion, &Model)> {
        self.models.iter().filter(|(_, model)| !model.has_only_rejections())
    }

    pub fn class(&self, name: &Option<String>) -> Option<usize> {
        position(&self.classes, name)
    }

    pub fn positive(&self) -> Option<usize> {
        self.class(&self.rules.positive)
    }
}

fn position(classes: &[Name], name: &Option<String>) -> Option<usize> {
    let name = name.as_deref()?;
    classes.iter().position(|class| **class == *name)
}
