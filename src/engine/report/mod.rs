//! The counts of a task by name, summed over its shards.

mod counts;
mod scores;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use counts::Counts;
use counts::Key;
use hashbrown::HashMap;
use hdrhistogram::Histogram;
pub use scores::Rankings;

use super::catalog::{ModelVersion, Name};
use super::score::Score;
use super::windows::{Bucket, Cell, Pressure, Scope, SharedBoard, Total, common_amounts, delay_histogram};
use super::{Ledger, Rules, SPANS, Seconds};
use crate::quality::ClassCounts;

/// One model version.
#[derive(Default)]
pub struct Model {
    /// One for each window of the rules.
    pub windows: Vec<Counts>,
    /// One for each of `SPANS`, with its start.
    pub spans: Vec<(Seconds, Counts)>,
    /// The overall counts of each bucket that holds pairs, by its start, oldest first.
    pub history: Vec<(Seconds, ClassCounts)>,
    /// One from each shard that has it.
    parts: Vec<Series>,
}

pub struct Report {
    pub rules: Arc<Rules>,
    pub classes: Vec<Name>,
    pub models: BTreeMap<ModelVersion, Model>,
    pub ledger: Ledger,
    pub delays: Histogram<u64>,
    /// That of the shard furthest behind.
    pub clock: Seconds,
    pub pressure: Pressure,
}

/// What is copied from a board while its lock is held.
struct Shard {
    classes: Vec<Name>,
    key: Key,
    series: Vec<(ModelVersion, Series)>,
}

struct Series {
    coarseness: u8,
    cells: Vec<Cell>,
    tiers: Vec<(Seconds, Total)>,
    history: Vec<(Seconds, ClassCounts)>,
}

impl Report {
    pub fn of(rules: &Arc<Rules>, boards: &[SharedBoard]) -> Self {
        let mut report = Self {
            rules: rules.clone(),
            classes: Vec::new(),
            models: BTreeMap::new(),
            ledger: Ledger::default(),
            delays: delay_histogram(),
            clock: Seconds::MAX,
            pressure: Pressure { bytes: 0, horizon: rules.horizon, admitted_share: 1.0 },
        };
        let mut shards: Vec<Shard> = boards.iter().map(|board| report.copy(board)).collect();
        report.classes = match &rules.classes {
            Some(declared) => declared.iter().map(|class| class.as_str().into()).collect(),
            None => BTreeSet::from_iter(shards.iter().flat_map(|shard| shard.classes.clone())).into_iter().collect(),
        };
        let positions: HashMap<Name, usize> = report.classes.iter().cloned().zip(0..).collect();
        let mut parts = BTreeMap::<ModelVersion, Vec<_>>::new();
        for Shard { classes, key, series } in &mut shards {
            key.classes = classes.iter().map(|class| positions[class]).collect();
            let key = &*key;
            series.drain(..).for_each(|(name, series)| parts.entry(name).or_default().push((series, key)));
        }
        report.models = parts.into_iter().map(|(name, parts)| (name, Model::sum(rules, parts))).collect();
        report
    }

    fn copy(&mut self, board: &SharedBoard) -> Shard {
        let board = board.read();
        self.ledger.merge(&board.ledger);
        self.delays += &board.delays;
        self.clock = self.clock.min(board.clock);
        self.pressure.bytes += board.pressure.bytes;
        self.pressure.horizon = self.pressure.horizon.min(board.pressure.horizon);
        self.pressure.admitted_share = self.pressure.admitted_share.min(board.pressure.admitted_share);
        let positive = position(&board.classes, &self.rules.positive);
        let series = board.series.values().map(|series| {
            let history =
                series.timeline.buckets(board.clock).map(|(times, bucket)| (*times.start(), overall(bucket, positive)));
            let copy = Series {
                coarseness: series.coarseness,
                cells: series.timeline.places.cells().to_vec(),
                tiers: series.timeline.totals().map(|(start, total)| (start, total.clone())).collect(),
                history: history.filter(|(_, counts)| *counts != ClassCounts::default()).collect(),
            };
            (series.name.clone(), copy)
        });
        let key = Key { classes: Vec::new(), segment_values: board.segment_values.clone() };
        Shard { classes: board.classes.clone(), key, series: series.collect() }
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

impl Model {
    fn sum(rules: &Rules, parts: Vec<(Series, &Key)>) -> Self {
        let unbinned: Vec<Vec<usize>> = parts
            .iter()
            .map(|(series, _)| (0..series.cells.len()).filter(|&place| !series.cells[place].is_binned()).collect())
            .collect();
        let (mut model, mut sum) = (Self::default(), Counts::default());
        for (tier, length) in rules.tiers().into_iter().enumerate() {
            let mut earliest = Seconds::MAX;
            for ((series, key), places) in parts.iter().zip(&unbinned) {
                let (start, total) = &series.tiers[tier];
                earliest = earliest.min(*start);
                let placed = places.iter().map(|&place| (series.cells[place], total.get(place)));
                for (cell, amount) in common_amounts(&total.common).chain(placed.filter(|&(_, amount)| amount != 0)) {
                    sum.add(cell, amount, *start, key);
                }
            }
            if rules.windows.iter().any(|window| window.length == length) {
                model.windows.push(sum.clone());
            }
            if SPANS.iter().any(|&(_, span)| span == length) {
                model.spans.push((earliest, sum.clone()));
            }
        }
        model.parts = parts.into_iter().map(|(series, _)| series).collect();
        let week_start = model.spans.last().map_or(0, |&(start, _)| start);
        let history = model.parts.iter().flat_map(|series| &series.history);
        model.history = history.filter(|&&(start, _)| start >= week_start).copied().collect();
        model.history.sort_by_key(|&(start, _)| start);
        let stretches = model.history.chunk_by(|one, next| one.0 == next.0);
        model.history = stretches.map(|same| (same[0].0, same.iter().map(|&(_, counts)| counts).sum())).collect();
        model
    }

    /// One for each window. They are large, so only one model's are built at a time.
    pub fn rankings(&self, rules: &Rules) -> Vec<Rankings> {
        scores::rankings(rules, &self.parts)
    }
}
