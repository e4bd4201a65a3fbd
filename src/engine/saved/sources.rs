//! Fits stored outcomes to sources that have been reordered, or whose `ignore` has changed.

use crate::engine::row::{NO_SOURCE, Outcome, Row};
use crate::engine::{OutcomeSource, Rules, follow_source};

pub struct SourceChange<'a> {
    rules: &'a Rules,
    /// By the position that a source had, the one that it has now.
    positions: Vec<u8>,
    pub changes_rows: bool,
}

impl<'a> SourceChange<'a> {
    pub fn new(stored: &[OutcomeSource], rules: &'a Rules) -> Self {
        let [before, now] =
            [stored, &rules.sources].map(|sources| Vec::from_iter(sources.iter().map(|source| &*source.topic)));
        let position = |stored| follow_source(stored, &before, &now).map_or(NO_SOURCE, |now| now as u8);
        let positions: Vec<u8> = (0..stored.len()).map(position).collect();
        let is_same = |(before, old): (usize, &OutcomeSource)| {
            usize::from(positions[before]) == before && rules.sources[before].ignore == old.ignore
        };
        Self { changes_rows: !stored.iter().enumerate().all(is_same), rules, positions }
    }

    pub fn position(&self, stored: u8) -> u8 {
        self.positions.get(usize::from(stored)).copied().unwrap_or(NO_SOURCE)
    }

    /// What a source had ignored stays so when the source is removed.
    pub fn apply(&self, mut row: Row) -> Row {
        if let Some(outcome) = row.outcome().filter(|_| self.changes_rows) {
            let source = self.position(outcome.source);
            let is_ignored =
                if source == NO_SOURCE { outcome.is_ignored } else { self.rules.ignores(source, outcome.at) };
            row.set_outcome(Outcome { source, is_ignored, ..outcome });
        }
        row
    }
}
