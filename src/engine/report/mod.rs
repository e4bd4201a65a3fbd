//! The counts of a task by name, summed over its shards.

mod counts;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use counts::Counts;
use counts::{Key, Sum};
use hashbrown::HashMap;
use hdrhistogram::Histogram;

use super::catalog::{ModelVersion, Name};
use super::score::{Bins, Score};
use super::windows::{Cell, Pressure, Scope, SharedBoard, Tally, delay_histogram};
use super::{Ledger, Rules, SPANS, Seconds};
use crate::quality::ClassCounts;

/// One model version.
#[derive(Default)]
pub struct Model {
    /// One for each window of the rules.
    pub windows: Vec<Counts>,
    /// One for each of `SPANS`, with its start and without rankings.
    pub spans: Vec<(Seconds, Counts)>,
    /// The overall counts of each bucket that holds pairs, by its start, oldest first.
    pub history: Vec<(Seconds, ClassCounts)>,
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
    series: Vec<Series>,
}

struct Series {
    name: ModelVersion,
    coarseness: u8,
    tiers: Vec<(Seconds, Vec<(Cell, i64)>)>,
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
        for shard in &mut shards {
            shard.key.classes = shard.classes.iter().map(|class| positions[class]).collect();
        }

        let mut parts = BTreeMap::<&ModelVersion, Vec<_>>::new();
        for shard in &shards {
            shard.series.iter().for_each(|series| parts.entry(&series.name).or_default().push((series, &shard.key)));
        }
        report.models = parts.into_iter().map(|(name, parts)| (name.clone(), Model::sum(rules, &parts))).collect();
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
                series.timeline.buckets(board.clock).map(|(times, tally)| (*times.start(), overall(tally, positive)));
            Series {
                name: series.name.clone(),
                coarseness: series.coarseness,
                tiers: series.timeline.totals().map(|(start, total)| (start, total.iter().collect())).collect(),
                history: history.filter(|(_, counts)| *counts != ClassCounts::default()).collect(),
            }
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
fn overall(tally: &Tally, positive: Option<usize>) -> ClassCounts {
    let count = |cell| tally.get(cell).max(0) as f64;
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
    fn sum(rules: &Rules, parts: &[(&Series, &Key)]) -> Self {
        let bins = Bins::new(&rules.thresholds);
        let coarseness = parts.iter().map(|(series, _)| series.coarseness).max().unwrap_or(0);
        let (mut model, mut sum) = (Self::default(), Sum::default());
        for (tier, length) in rules.tiers().into_iter().enumerate() {
            let mut earliest = Seconds::MAX;
            for (series, key) in parts {
                let (start, cells) = &series.tiers[tier];
                earliest = earliest.min(*start);
                for &(cell, amount) in cells {
                    let cell = if series.coarseness < coarseness { cell.coarsened(&bins, coarseness) } else { cell };
                    sum.add(cell, amount, *start, key);
                }
            }
            if rules.windows.iter().any(|window| window.length == length) {
                model.windows.push(sum.with_rankings());
            }
            if SPANS.iter().any(|&(_, span)| span == length) {
                model.spans.push((earliest, sum.counts.clone()));
            }
        }
        let week_start = model.spans.last().map_or(0, |&(start, _)| start);
        model.history = parts
            .iter()
            .flat_map(|(series, _)| &series.history)
            .filter(|&&(start, _)| start >= week_start)
            .copied()
            .collect();
        model.history.sort_by_key(|&(start, _)| start);
        model
    }
}
