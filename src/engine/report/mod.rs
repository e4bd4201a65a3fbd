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
pub use fairness::{Blind, Unfair, is_unfair_share};
use hashbrown::HashMap;
use hdrhistogram::Histogram;
use model::Parts;
pub use model::{Mistake, Model};
pub use rankings::Rankings;
pub use selection::Selective;
pub use summary::Summary;
use totals::Totals;

use super::catalog::{ModelVersion, Name};
use super::windows::{Board, Pressure, SharedBoard, delay_histogram};
use super::{Ledger, Rules, Seconds};

pub struct Report {
    pub rules: Arc<Rules>,
    pub classes: Vec<Name>,
    pub models: BTreeMap<ModelVersion, Model>,
    /// The usable and the rejected outcomes in each window.
    pub outcomes: Vec<Counts>,
    /// This and the delays and pressure are of this replica's shards alone.
    pub ledger: Ledger,
    pub delays: Histogram<u64>,
    /// That of the shard furthest behind.
    pub clock: Seconds,
    pub pressure: Pressure,
}

impl Report {
    pub fn of(rules: &Arc<Rules>, boards: &[SharedBoard]) -> Self {
        Self::of_versions(rules, boards, &[], &|_| true)
    }

    /// What became of the events, without any model.
    pub fn of_accounts(rules: &Arc<Rules>, boards: &[SharedBoard]) -> Self {
        let mut report = Self {
            rules: rules.clone(),
            classes: rules.classes.iter().flatten().map(|class| class.as_str().into()).collect(),
            models: BTreeMap::new(),
            outcomes: Vec::new(),
            ledger: Ledger::default(),
            delays: delay_histogram(),
            clock: Seconds::MAX,
            pressure: Pressure::NONE,
        };
        boards.iter().for_each(|board| report.add_accounts(&board.read()));
        report
    }

    /// With the versions that are `wanted`, and with the shards of `others` replicas. Those of this one are
    /// copied one at a time, so a report of many takes no more memory than that of one.
    pub fn of_versions(
        rules: &Arc<Rules>,
        boards: &[SharedBoard],
        others: &[Arc<Summary>],
        wanted: &dyn Fn(&ModelVersion) -> bool,
    ) -> Self {
        let mut report = Self::of_accounts(rules, &[]);
        if rules.classes.is_none() {
            let own = boards.iter().flat_map(|board| board.read().classes.clone());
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
        for board in boards {
            let board = board.read();
            report.add_accounts(&board);
            let summary = Summary::of(&board, rules, wanted);
            drop(board);
            add(&mut report, summary);
        }
        others.iter().for_each(|other| add(&mut report, other.only(wanted)));
        report.outcomes = outcomes.windows();
        report.models = sums.into_iter().map(|(name, sum)| (name, sum.into_model(&report))).collect();
        report
    }

    fn add_accounts(&mut self, board: &Board) {
        self.ledger.merge(&board.ledger);
        self.delays += &board.delays;
        self.clock = self.clock.min(board.clock);
        self.pressure.memory_bytes += board.pressure.memory_bytes;
        self.pressure.disk_bytes += board.pressure.disk_bytes;
        self.pressure.kept_share = self.pressure.kept_share.min(board.pressure.kept_share);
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
