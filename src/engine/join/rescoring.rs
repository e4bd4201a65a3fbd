//! The predictions of an id that was scored again, and which outcomes each of them takes.

use super::table::Table;
use crate::engine::Seconds;
use crate::engine::row::{ECHO, FOLLOWS, Outcome, RESCORED, Row};

/// Sorts by version and time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u64);

impl Key {
    fn new(version: u16, at: Seconds) -> Self {
        Self(u64::from(version) << 32 | u64::from(at))
    }

    fn version(self) -> u16 {
        (self.0 >> 32) as u16
    }

    fn at(self) -> Seconds {
        self.0 as Seconds
    }
}

#[derive(Default)]
pub struct Rescoring {
    /// The rescored predictions that count, sorted, with their positions.
    counting: Vec<(Key, usize)>,
    /// The times of all the id's predictions, sorted. Empty for an id that was not scored again.
    pub times: Vec<Seconds>,
    /// Echoes count or not by the outcomes before them, so an event can then change any prediction.
    pub has_echoes: bool,
}

pub fn says_the_same(one: &Row, other: &Row) -> bool {
    (one.version, one.predicted, one.score) == (other.version, other.predicted, other.score)
}

impl Rescoring {
    #[inline(never)]
    pub fn load(&mut self, table: &Table, positions: &[usize], outcomes: &[Outcome]) {
        self.counting.clear();
        self.has_echoes = false;
        for &position in positions {
            let row = &table.rows[position];
            self.times.extend(row.has_prediction().then_some(row.predicted_at));
            if row.flags & RESCORED != 0 {
                self.counting.push((Key::new(row.version, row.predicted_at), position));
                self.has_echoes |= row.flags & ECHO != 0;
            }
        }
        // Stable sorts, since they are quick on rows that came mostly in order.
        self.times.sort();
        self.counting.sort_by_key(|&(key, _)| key);
        if self.has_echoes {
            let rows: Vec<Row> = self.counting.iter().map(|&(_, position)| table.rows[position]).collect();
            let mut counts = (0..rows.len()).map(|index| {
                rows[index].flags & ECHO == 0 || !is_repeated_without_outcome(&rows[index], &rows[..index], outcomes)
            });
            self.counting.retain(|_| counts.next() == Some(true));
        }
    }

    /// `None` for a duplicate.
    pub fn taken<'a>(&self, row: &Row, outcomes: &'a [Outcome], horizon: Seconds) -> Option<&'a [Outcome]> {
        let index =
            self.counting.binary_search_by_key(&Key::new(row.version, row.predicted_at), |&(key, _)| key).ok()?;
        let is_first = row.flags & FOLLOWS == 0 && (index == 0 || self.counting[index - 1].0.version() != row.version);
        let from = if is_first { row.predicted_at.saturating_sub(horizon) } else { row.predicted_at };
        let later = &outcomes[outcomes.partition_point(|outcome| outcome.at < from)..];
        // Any predictions before the first of those have no outcomes of their own either.
        let after = Key::new(row.version, later.first().map_or(Seconds::MAX, |first| first.at.max(row.predicted_at)));
        let next = self.counting.get(self.counting.partition_point(|&(key, _)| key <= after));
        Some(match next.filter(|(next, _)| next.version() == row.version) {
            Some((next, _)) => &later[..later.partition_point(|outcome| outcome.at < next.at())],
            None => later,
        })
    }

    fn by_version(&self) -> impl Iterator<Item = &[(Key, usize)]> {
        self.counting.chunk_by(|one, next| one.0.version() == next.0.version())
    }

    /// Without echoes, the positions of the rescored predictions that an event at this time can change.
    /// Of each version, they are the last before it with those that take what it takes, or else the first.
    pub fn affected_at(&self, at: Seconds, outcomes: &[Outcome]) -> impl Iterator<Item = usize> {
        let affected = self.by_version().flat_map(move |version| {
            let end = version.partition_point(|(key, _)| key.at() <= at).max(1);
            let answered = outcomes[..outcomes.partition_point(|outcome| outcome.at < version[end - 1].0.at())].last();
            &version[version.partition_point(|(key, _)| answered.is_some_and(|last| key.at() <= last.at))..end]
        });
        affected.map(|&(_, position)| position)
    }

    /// Whether one of the outcomes is further than the horizon from every prediction.
    pub fn misses_an_outcome(&self, outcomes: &[Outcome], horizon: Seconds) -> bool {
        let mut times = self.times.iter().peekable();
        outcomes.iter().any(|outcome| {
            while times.next_if(|time| time.saturating_add(horizon) < outcome.at).is_some() {}
            times.peek().is_none_or(|time| time.abs_diff(outcome.at) > horizon)
        })
    }

    /// The positions of each version's first prediction.
    pub fn firsts(&self) -> impl Iterator<Item = usize> {
        self.by_version().map(|version| version[0].1)
    }
}

/// Whether one of the `earlier` predictions says the same, with no outcome between the two.
fn is_repeated_without_outcome(row: &Row, earlier: &[Row], outcomes: &[Outcome]) -> bool {
    let last_outcome = outcomes[..outcomes.partition_point(|outcome| outcome.at < row.predicted_at)].last();
    let is_since =
        |other: &&Row| other.version == row.version && last_outcome.is_none_or(|last| last.at <= other.predicted_at);
    earlier.iter().rev().take_while(is_since).any(|other| says_the_same(other, row))
}
