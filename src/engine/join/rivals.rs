//! The predictions that two versions made for one id, which a paired comparison needs side by side.
//!
//! Two such predictions count together once, when that of the higher version number counts.

use super::contribution::{Contribution, JoinContext};
use super::key_state::KeyState;
use super::table::Table;
use crate::engine::Seconds;
use crate::engine::change::{Fact, Rival, Weighting};
use crate::engine::journal::Journal;
use crate::engine::row::UNOBSERVABLE;

/// Bounds the work per event, which grows with the square of this.
const MAX_VERSIONS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub struct Link {
    /// Of the prediction that the two count with.
    position: usize,
    rival: Rival,
    /// Often only the model that acts logs these, so the rival's hold for both.
    is_unobservable: bool,
    weighting: Weighting,
}

/// Reused from id to id.
#[derive(Default)]
pub struct Rivals {
    /// Sorted by position and the rival's version.
    links: Vec<Link>,
    earlier: Vec<Link>,
    /// The version, time and position of each prediction, sorted.
    predictions: Vec<(u16, Seconds, usize)>,
}

fn nearest(predictions: &[(u16, Seconds, usize)], time: Seconds) -> (u16, Seconds, usize) {
    let next = predictions.partition_point(|&(_, at, _)| at < time).min(predictions.len() - 1);
    std::cmp::min_by_key(predictions[next.saturating_sub(1)], predictions[next], |&(_, at, _)| at.abs_diff(time))
}

impl Link {
    fn key(&self) -> (usize, u16) {
        (self.position, self.rival.version)
    }

    fn record(&self, table: &Table, contribution: &Contribution, delta: i32, journal: &mut Journal) {
        if let Some((at, fact, outcome)) = contribution.counted()
            && let Some(actual) = fact.class().filter(|_| contribution.answer.is_some() || !self.is_unobservable)
        {
            let own = table.extras.get(self.position);
            let weight = if own.weight == 1.0 { self.weighting.weight } else { own.weight };
            let weighting = Weighting::new(weight * outcome.weight, own.amount.max(self.weighting.amount));
            journal.record(&table.rows[self.position], at, Fact::Shared(actual), delta, weighting).rival = self.rival;
        }
    }
}

impl Rivals {
    #[inline(always)]
    pub fn load(&mut self, table: &Table, positions: &[usize]) {
        self.links.clear();
        if positions.len() > 1 {
            self.link(table, positions);
        }
    }

    /// Where an id was scored again, two predictions are linked if each is the other's nearest in time.
    #[inline(never)]
    fn link(&mut self, table: &Table, positions: &[usize]) {
        let rows = positions.iter().map(|&position| (position, &table.rows[position]));
        let predictions = rows.filter(|(_, row)| row.has_prediction());
        self.predictions.clear();
        self.predictions.extend(predictions.map(|(position, row)| (row.version, row.predicted_at, position)));
        if self.predictions.iter().all(|other| other.0 == self.predictions[0].0) {
            return;
        }
        self.predictions.sort();
        let versions = || self.predictions.chunk_by(|one, next| one.0 == next.0);
        for (lower, own) in versions().take(MAX_VERSIONS).enumerate().skip(1) {
            for (&(_, at, position), others) in
                own.iter().flat_map(|one| versions().take(lower).map(move |others| (one, others)))
            {
                let (version, rival_at, rival_position) = nearest(others, at);
                if nearest(own, rival_at).2 == position {
                    let (row, extras) = (&table.rows[rival_position], table.extras.get(rival_position));
                    self.links.push(Link {
                        position,
                        rival: Rival { version, predicted: row.predicted },
                        is_unobservable: row.flags & UNOBSERVABLE != 0,
                        weighting: Weighting::new(extras.weight, extras.amount),
                    });
                }
            }
        }
        self.links.sort_by_key(Link::key);
    }

    /// Moves the links of the prediction at `position` along with its contribution.
    #[inline(always)]
    pub fn follow(&self, table: &Table, position: usize, contributions: [&Contribution; 2], journal: &mut Journal) {
        if !self.links.is_empty() {
            self.follow_links(table, position, contributions, journal);
        }
    }

    #[inline(never)]
    fn follow_links(&self, table: &Table, position: usize, [before, after]: [&Contribution; 2], journal: &mut Journal) {
        let first = self.links.partition_point(|link| link.position < position);
        for link in self.links[first..].iter().take_while(|link| link.position == position) {
            if before.counted() != after.counted() || link.is_unobservable {
                link.record(table, before, -1, journal);
                link.record(table, after, 1, journal);
            }
        }
    }
}

impl KeyState {
    /// Journals the links that a new prediction has made and broken. Until then, the old ones hold.
    #[inline(always)]
    pub fn relink(&mut self, table: &Table, context: &JoinContext, journal: &mut Journal) {
        if self.positions.len() > 1 {
            self.journal_links(table, context, journal);
        }
    }

    #[inline(never)]
    fn journal_links(&mut self, table: &Table, context: &JoinContext, journal: &mut Journal) {
        std::mem::swap(&mut self.rivals.links, &mut self.rivals.earlier);
        self.rivals.load(table, &self.positions);
        let Rivals { links, earlier, .. } = &self.rivals;
        for (these, others, delta) in [(earlier, links, -1), (links, earlier, 1)] {
            let is_in_both =
                |link: &Link| others.binary_search_by_key(&link.key(), Link::key).is_ok_and(|at| others[at] == *link);
            for link in these.iter().filter(|link| !is_in_both(link)) {
                link.record(table, &self.contribution(&table.rows[link.position], context), delta, journal);
            }
        }
    }
}
