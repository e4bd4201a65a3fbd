//! The counts of a task by name, summed over its shards.

mod counts;
mod fairness;
mod scores;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use counts::Counts;
use counts::Key;
pub use fairness::{Unfair, is_unfair_share};
use hashbrown::HashMap;
use hdrhistogram::Histogram;
pub use scores::Rankings;
use scores::Scores;

use super::catalog::{ModelVersion, Name};
use super::score::Score;
use super::windows::{
    Board, Bucket, Cell, MATRIX_CLASSES, Pressure, Scope, SharedBoard, Timeline, Total, delay_histogram,
};
use super::{Ledger, Rules, SPANS, Seconds};
use crate::quality::ClassCounts;

/// One model version.
pub struct Model {
    /// One for each window of the rules.
    pub windows: Vec<Counts>,
    /// One for each of `SPANS`, with its start.
    pub spans: Vec<(Seconds, Counts)>,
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
    pub ledger: Ledger,
    pub delays: Histogram<u64>,
    /// That of the shard furthest behind.
    pub clock: Seconds,
    pub pressure: Pressure,
}

/// What is copied from a timeline while its board is locked.
struct Snapshot {
    coarseness: u8,
    cells: Vec<Cell>,
    tiers: Vec<(Seconds, Total)>,
    history: Vec<(Seconds, ClassCounts)>,
}

/// The snapshots of one timeline from the shards seen so far.
#[derive(Default)]
struct Sum {
    /// Each with its earliest start.
    tiers: Vec<(Seconds, Counts)>,
    history: BTreeMap<Seconds, ClassCounts>,
    scores: Scores,
}

impl Report {
    /// Shards are copied one at a time, so a report of many takes no more memory than that of one.
    pub fn of(rules: &Arc<Rules>, boards: &[SharedBoard]) -> Self {
        let discovered = || BTreeSet::from_iter(boards.iter().flat_map(|board| board.read().classes.clone()));
        let mut report = Self {
            rules: rules.clone(),
            classes: match &rules.classes {
                Some(declared) => declared.iter().map(|class| class.as_str().into()).collect(),
                None => discovered().into_iter().filter(|class| !class.is_empty()).collect(),
            },
            models: BTreeMap::new(),
            outcomes: Vec::new(),
            ledger: Ledger::default(),
            delays: delay_histogram(),
            clock: Seconds::MAX,
            pressure: Pressure { bytes: 0, horizon: rules.horizon, admitted_share: 1.0 },
        };
        let mut positions: HashMap<Name, usize> = report.classes.iter().cloned().zip(0..).collect();
        let (mut outcomes, mut sums) = (Sum::default(), BTreeMap::<ModelVersion, Sum>::new());
        for board in boards {
            let board = board.read();
            let key = report.add_totals(&board, &mut positions);
            let positive = position(&board.classes, &rules.positive);
            let snapshot = |timeline, coarseness| Snapshot::of(timeline, coarseness, board.clock, positive);
            outcomes.add(snapshot(&board.outcomes, 0), &key, rules);
            let snapshots: Vec<_> = board
                .series
                .values()
                .map(|series| (series.name.clone(), snapshot(&series.timeline, series.coarseness)))
                .collect();
            drop(board);
            snapshots.into_iter().for_each(|(name, snapshot)| sums.entry(name).or_default().add(snapshot, &key, rules));
        }
        report.outcomes = outcomes.into_model(&report).windows;
        report.models = sums.into_iter().map(|(name, sum)| (name, sum.into_model(&report))).collect();
        report
    }

    /// Returns what the board's numbers stand for.
    fn add_totals(&mut self, board: &Board, positions: &mut HashMap<Name, usize>) -> Key {
        self.ledger.merge(&board.ledger);
        self.delays += &board.delays;
        self.clock = self.clock.min(board.clock);
        self.pressure.bytes += board.pressure.bytes;
        self.pressure.horizon = self.pressure.horizon.min(board.pressure.horizon);
        self.pressure.admitted_share = self.pressure.admitted_share.min(board.pressure.admitted_share);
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
        Key { classes: board.classes.iter().map(position).collect(), segment_values: board.segment_values.clone() }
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

/// As `Confusion::overall`, without visiting every cell.
fn overall(bucket: &Bucket, positive: Option<usize>) -> ClassCounts {
    let count = |cell: Cell| cell.common_place().map_or(0, |place| bucket.common[place]).max(0) as f64;
    let Some(positive) = positive.map(|class| class as u16) else {
        let wrong = count(Cell::Verdicts { right: false });
        return ClassCounts { hits: count(Cell::Verdicts { right: true }), false_alarms: wrong, misses: wrong };
    };
    let pairs = |actual, predicted| count(Cell::Pairs { scope: Scope::WHOLE, actual, predicted });
    let negative = 1 - positive;
    ClassCounts {
        hits: pairs(positive, positive),
        false_alarms: pairs(negative, positive),
        misses: pairs(positive, negative),
    }
}

impl Snapshot {
    fn of(timeline: &Timeline, coarseness: u8, clock: Seconds, positive: Option<usize>) -> Self {
        let history = timeline.buckets(clock).map(|(times, bucket)| (*times.start(), overall(bucket, positive)));
        Self {
            coarseness,
            cells: timeline.places.cells().to_vec(),
            tiers: timeline.totals().map(|(start, total)| (start, total.clone())).collect(),
            history: history.filter(|(_, counts)| *counts != ClassCounts::default()).collect(),
        }
    }
}

impl Sum {
    fn add(&mut self, snapshot: Snapshot, key: &Key, rules: &Rules) {
        let Snapshot { coarseness, cells, tiers, history } = snapshot;
        let unbinned: Vec<usize> = (0..cells.len()).filter(|&place| !cells[place].is_binned()).collect();
        self.tiers.resize(tiers.len(), (Seconds::MAX, Counts::default()));
        for ((earliest, counts), (start, total)) in self.tiers.iter_mut().zip(&tiers) {
            *earliest = (*start).min(*earliest);
            let placed = unbinned.iter().map(|&place| (cells[place], total.get(place)));
            for (cell, amount) in total.amounts(&[]).chain(placed.filter(|&(_, amount)| amount != 0)) {
                counts.add(cell, amount, *start, key);
            }
        }
        for (start, counts) in history {
            let sum = self.history.entry(start).or_default();
            *sum = [*sum, counts].into_iter().sum();
        }
        self.scores.add(rules, coarseness, cells, tiers.into_iter().map(|(_, total)| total).collect());
    }

    fn into_model(self, report: &Report) -> Model {
        let (mut windows, mut spans, mut sum) = (Vec::new(), Vec::new(), Counts::default());
        for (length, (start, counts)) in report.rules.tiers().into_iter().zip(&self.tiers) {
            sum.absorb(counts);
            if report.rules.windows.iter().any(|window| window.length == length) {
                windows.push(sum.clone());
            }
            if SPANS.iter().any(|&(_, span)| span == length) {
                spans.push((*start, sum.clone()));
            }
        }
        let week_start = spans.last().map_or(0, |&(start, _)| start);
        // Where many classes are discovered a model has its own, so that junk from another costs it nothing.
        let classes =
            match windows.last().filter(|_| report.rules.classes.is_none() && report.classes.len() > MATRIX_CLASSES) {
                Some(Counts { confusion, predictions, .. }) => {
                    let own = confusion.classes().map(|(class, _)| class).chain(predictions.keys().copied());
                    BTreeSet::from_iter(own).into_iter().collect()
                }
                None => (0..report.classes.len()).collect(),
            };
        let history = self.history.into_iter().filter(|&(start, _)| start >= week_start).collect();
        Model { windows, spans, history, classes, scores: self.scores }
    }
}

impl Model {
    pub fn has_matrix(&self) -> bool {
        self.classes.len() <= MATRIX_CLASSES && self.windows.iter().all(|counts| counts.confusion.has_cells())
    }

    fn has_only_rejections(&self) -> bool {
        let all = || self.windows.iter().chain(self.spans.iter().map(|(_, counts)| counts));
        all().all(|counts| counts.predictions_made() + counts.confusion.pairs() == 0.0)
            && all().any(|counts| counts.skewed != [0.0; _])
    }

    /// They are large, so only one model's are built at a time.
    pub fn rankings(&self, rules: &Rules) -> Rankings {
        self.scores.rankings(rules)
    }
}
