//! The predictions of an id that was scored again, and which outcomes each of them takes.

use super::row::{ECHO, FOLLOWS, Outcome, Row};
use crate::engine::Seconds;

#[derive(Default)]
pub struct Series {
    /// By version and time.
    rows: Vec<Row>,
    /// The version and time of those that count.
    counting: Vec<(u16, Seconds)>,
}

pub fn says_the_same(one: &Row, other: &Row) -> bool {
    (one.version, one.predicted, one.score) == (other.version, other.predicted, other.score)
}

impl Series {
    #[cold]
    pub fn load<'a>(&mut self, predictions: impl Iterator<Item = &'a Row>, outcomes: &[Outcome]) {
        self.rows.clear();
        self.rows.extend(predictions);
        self.rows.sort_unstable_by_key(|row| (row.version, row.predicted_at));
        self.counting.clear();
        for (index, row) in self.rows.iter().enumerate() {
            if row.flags & ECHO == 0 || !is_repeated_without_outcome(row, &self.rows[..index], outcomes) {
                self.counting.push((row.version, row.predicted_at));
            }
        }
    }

    /// `None` for a duplicate.
    pub fn taken<'a>(&self, row: &Row, outcomes: &'a [Outcome], horizon: Seconds) -> Option<&'a [Outcome]> {
        let index = self.counting.binary_search(&(row.version, row.predicted_at)).ok()?;
        let is_first = row.flags & FOLLOWS == 0 && (index == 0 || self.counting[index - 1].0 != row.version);
        let from = if is_first { row.predicted_at.saturating_sub(horizon) } else { row.predicted_at };
        let later = &outcomes[outcomes.partition_point(|outcome| outcome.at < from)..];
        // Any predictions before the first of those have no outcomes of their own either.
        let after = later.first().map_or(Seconds::MAX, |first| first.at.max(row.predicted_at));
        let next = self.counting.get(self.counting.partition_point(|&key| key <= (row.version, after)));
        Some(match next.filter(|&&(version, _)| version == row.version) {
            Some(&(_, next_at)) => &later[..later.partition_point(|outcome| outcome.at < next_at)],
            None => later,
        })
    }
}

/// Whether one of the `earlier` predictions says the same, with no outcome between the two.
fn is_repeated_without_outcome(row: &Row, earlier: &[Row], outcomes: &[Outcome]) -> bool {
    let last_outcome = outcomes[..outcomes.partition_point(|outcome| outcome.at < row.predicted_at)].last();
    let is_since =
        |other: &&Row| other.version == row.version && last_outcome.is_none_or(|last| last.at <= other.predicted_at);
    earlier.iter().rev().take_while(is_since).any(|other| says_the_same(other, row))
}
