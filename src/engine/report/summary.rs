//! A copy of one shard's windows. Summaries add up, whichever replica they come from.

use serde::{Deserialize, Serialize};

use super::position;
use crate::engine::catalog::{ModelVersion, Name};
use crate::engine::windows::{Board, Bucket, Cell, Scope, Timeline, Total};
use crate::engine::{Rules, Seconds};
use crate::quality::ClassCounts;

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub(super) clock: Seconds,
    pub(super) classes: Vec<Name>,
    pub(super) segment_values: Vec<Vec<Name>>,
    pub(super) outcomes: Snapshot,
    pub(super) series: Vec<(ModelVersion, Snapshot)>,
}

/// What is copied from one timeline.
#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub coarseness: u8,
    pub cells: Vec<Cell>,
    pub tiers: Vec<Total>,
    pub history: Vec<(Seconds, ClassCounts)>,
}

impl Summary {
    pub fn of(board: &Board, rules: &Rules) -> Self {
        let positive = position(&board.classes, &rules.positive);
        let snapshot = |timeline: &Timeline, coarseness| {
            let buckets = timeline.buckets(board.clock);
            let history = buckets.map(|(times, bucket)| (*times.start(), overall(bucket, positive)));
            Snapshot {
                coarseness,
                cells: timeline.places.cells().to_vec(),
                tiers: timeline.totals().cloned().collect(),
                history: history.filter(|(_, counts)| *counts != ClassCounts::default()).collect(),
            }
        };
        let series = board.series.values();
        Self {
            clock: board.clock,
            classes: board.classes.clone(),
            segment_values: board.segment_values.clone(),
            outcomes: snapshot(&board.outcomes, 0),
            series: series.map(|series| (series.name.clone(), snapshot(&series.timeline, series.coarseness))).collect(),
        }
    }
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
