//! The counts of a task by name, summed over its shards.

mod counts;
mod fairness;
mod scores;
mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use counts::Counts;
use counts::Key;
pub use fairness::{Unfair, is_unfair_share};
use hashbrown::HashMap;
use hdrhistogram::Histogram;
pub use scores::Rankings;
use scores::Scores;
use summary::Snapshot;
pub use summary::Summary;

use super::catalog::{ModelVersion, Name};
use super::score::Score;
use super::windows::{Board, MATRIX_CLASSES, Pressure, SharedBoard, delay_histogram};
use super::{Ledger, Rules, Seconds};
use crate::quality::ClassCounts;

/// One model version.
pub struct Model {
    /// One for each window of the rules.
    pub windows: Vec<Counts>,
    /// The overall counts of each bucket that holds pairs, by its start, oldest first.
    pub history: Vec<(Seconds, ClassCounts)>,
    /// The classes that it is reported by, as positions in `Report::classes`.
    pub classes: Vec<usize>,
    scores: Scores,
}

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

/// The snapshots of one timeline from the shards seen so far.
#[derive(Default)]
struct Sum {
    tiers: Vec<Counts>,
    history: BTreeMap<Seconds, ClassCounts>,
    scores: Scores,
}

impl Report {
    pub fn of(rules: &Arc<Rules>, boards: &[SharedBoard]) -> Self {
        Self::with_others(rules, boards, &[])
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

    /// Adds the shards of other replicas. Those of this one are copied one at a time, so a report of
    /// many takes no more memory than that of one.
    pub fn with_others(rules: &Arc<Rules>, boards: &[SharedBoard], others: &[Arc<Summary>]) -> Self {
        let mut report = Self::of_accounts(rules, &[]);
        if rules.classes.is_none() {
            let own = boards.iter().flat_map(|board| board.read().classes.clone());
            let discovered = BTreeSet::from_iter(own.chain(others.iter().flat_map(|other| other.classes.clone())));
            report.classes = discovered.into_iter().filter(|class| !class.is_empty()).collect();
        }
        let mut positions: HashMap<Name, usize> = report.classes.iter().cloned().zip(0..).collect();
        let (mut outcomes, mut sums) = (Sum::default(), BTreeMap::<ModelVersion, Sum>::new());
        let mut add = |report: &mut Self, summary: Summary| {
            report.clock = report.clock.min(summary.clock);
            let classes = report.positions(&summary.classes, &mut positions);
            let key = Key { classes, segment_values: summary.segment_values };
            outcomes.add(summary.outcomes, &key, rules);
            summary
                .series
                .into_iter()
                .for_each(|(name, counts)| sums.entry(name).or_default().add(counts, &key, rules));
        };
        for board in boards {
            let board = board.read();
            report.add_accounts(&board);
            let summary = Summary::of(&board, rules);
            drop(board);
            add(&mut report, summary);
        }
        others.iter().for_each(|other| add(&mut report, Summary::clone(other)));
        report.outcomes = outcomes.into_model(&report).windows;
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

    /// The rules' thresholds as scores hold them, so that a score equal to one compares equal.
    pub fn stored_thresholds(&self) -> Vec<f64> {
        self.rules.thresholds.iter().map(|&threshold| Score::new(threshold).value()).collect()
    }
}

fn position(classes: &[Name], name: &Option<String>) -> Option<usize> {
    let name = name.as_deref()?;
    classes.iter().position(|class| **class == *name)
}

impl Sum {
    fn add(&mut self, snapshot: Snapshot, key: &Key, rules: &Rules) {
        let Snapshot { coarseness, cells, tiers, history } = snapshot;
        let unbinned: Vec<usize> = (0..cells.len()).filter(|&place| !cells[place].is_binned()).collect();
        self.tiers.resize(tiers.len(), Counts::default());
        for (counts, total) in self.tiers.iter_mut().zip(&tiers) {
            let placed = unbinned.iter().map(|&place| (cells[place], total.get(place)));
            for (cell, amount) in total.amounts(&[]).chain(placed.filter(|&(_, amount)| amount != 0)) {
                counts.add(cell, amount, key);
            }
        }
        for (start, counts) in history {
            let sum = self.history.entry(start).or_default();
            *sum = [*sum, counts].into_iter().sum();
        }
        self.scores.add(rules, coarseness, cells, tiers);
    }

    fn into_model(self, report: &Report) -> Model {
        let mut sum = Counts::default();
        let accumulate = |counts| {
            sum.absorb(counts);
            sum.clone()
        };
        let windows: Vec<Counts> = self.tiers.iter().map(accumulate).collect();
        // Where many classes are discovered a model has its own, so that junk from another costs it nothing.
        let classes =
            match windows.last().filter(|_| report.rules.classes.is_none() && report.classes.len() > MATRIX_CLASSES) {
                Some(Counts { confusion, predictions, .. }) => {
                    let own = confusion.classes().map(|(class, _)| class).chain(predictions.keys().copied());
                    BTreeSet::from_iter(own).into_iter().collect()
                }
                None => (0..report.classes.len()).collect(),
            };
        Model { windows, history: self.history.into_iter().collect(), classes, scores: self.scores }
    }
}

impl Model {
    pub fn has_matrix(&self) -> bool {
        self.classes.len() <= MATRIX_CLASSES && self.windows.iter().all(|counts| counts.confusion.has_cells())
    }

    fn has_only_rejections(&self) -> bool {
        let all = || self.windows.iter();
        all().all(|counts| counts.predictions_made() + counts.confusion.pairs() == 0.0)
            && all().any(|counts| counts.skewed != [0.0; _])
    }

    /// They are large, so only one model's are built at a time.
    pub fn rankings(&self, rules: &Rules) -> Rankings {
        self.scores.rankings(rules)
    }
}
