//! The counts that scrapes read.
//!
//! The engine applies whole batches of changes to the board atomically, under a lock that it only
//! ever tries. While a reader holds it the changes pile up in the journal, so a scrape neither
//! stops ingestion nor sees half of an update.

mod bucket;
mod cell;
mod places;
mod series;
mod spread;
mod timeline;

use std::sync::Arc;

pub use bucket::{Bucket, Total, common_amounts};
pub use cell::{Cell, FIXED_POINT, MATRIX_CLASSES, Scope};
use hashbrown::HashMap;
use hdrhistogram::Histogram;
use parking_lot::RwLock;
use series::Series;
use spread::{Target, spread};

use super::catalog::{Name, Versions};
use super::journal::Change;
use super::score::Bins;
use super::{Ledger, Rules, Seconds};

pub type SharedBoard = Arc<RwLock<Board>>;

/// How full the join is, and what that has cost.
#[derive(Clone, Copy, Debug)]
pub struct Pressure {
    pub bytes: usize,
    pub horizon: Seconds,
    pub admitted_share: f64,
}

pub struct Board {
    pub clock: Seconds,
    pub classes: Vec<Name>,
    pub segment_values: Vec<Vec<(Name, Seconds)>>,
    pub series: HashMap<u16, Series>,
    pub ledger: Ledger,
    pub delays: Histogram<u64>,
    pub pressure: Pressure,
    rules: Arc<Rules>,
    bins: Bins,
}

pub fn delay_histogram() -> Histogram<u64> {
    Histogram::new(2).expect("two significant digits are allowed")
}

impl Board {
    pub fn new(rules: Arc<Rules>, clock: Seconds) -> Self {
        Self {
            clock,
            classes: Vec::new(),
            segment_values: Vec::new(),
            series: HashMap::new(),
            ledger: Ledger::default(),
            delays: delay_histogram(),
            pressure: Pressure { bytes: 0, horizon: rules.horizon, admitted_share: 1.0 },
            bins: Bins::new(&rules.thresholds),
            rules,
        }
    }

    pub fn set_versions(&mut self, versions: &Versions) {
        let mut known = std::mem::take(&mut self.series);
        for entry in versions.live() {
            let series = known.remove(&entry.number).filter(|series| series.name == entry.name);
            let series = series.unwrap_or_else(|| Series::new(entry.name.clone(), &self.rules, self.clock));
            self.series.insert(entry.number, series);
        }
    }

    pub fn advance(&mut self, clock: Seconds) {
        if clock > self.clock {
            self.clock = clock;
            self.series.values_mut().for_each(|series| series.timeline.advance(clock));
        }
    }

    /// None of the changes may be dated after the clock.
    pub fn apply(&mut self, changes: &[Change], positive: Option<u16>) {
        for change in changes {
            let Some(series) = self.series.get_mut(&change.version) else { continue };
            let Some(moment) = series.timeline.at(change.at) else { continue };
            let mut target =
                Target { moment, bins: &self.bins, coarseness: series.coarseness, delta: change.delta.into() };
            spread(change, positive, &mut target);
            series.bound(&self.bins);
        }
    }
}
