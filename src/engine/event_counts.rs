//! What became of every event.

use serde::{Deserialize, Serialize};

use super::{Reason, Stream};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StreamCounts {
    pub accepted: u64,
    pub duplicate: u64,
    pub filtered: u64,
    pub rejected: [u64; Reason::ALL.len()],
    pub pending: u64,
    pub unmatched: u64,
}

impl StreamCounts {
    fn rejected_events(&self) -> u64 {
        Reason::ALL
            .iter()
            .zip(self.rejected)
            .filter(|(reason, _)| reason.costs_the_event())
            .map(|(_, events)| events)
            .sum()
    }

    /// The events that were not filtered.
    pub fn offered(&self) -> u64 {
        self.accepted + self.duplicate + self.rejected_events()
    }

    pub fn results(&self) -> [(&'static str, u64); 4] {
        [
            ("accepted", self.accepted),
            ("duplicate", self.duplicate),
            ("filtered", self.filtered),
            ("rejected", self.rejected_events()),
        ]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventCounts {
    pub streams: [StreamCounts; 2],
    /// Predictions whose first outcome came after `wait`.
    pub after_wait: u64,
    /// Outcomes that found their id, but too far away in time.
    pub after_horizon: u64,
    /// Versions that gave up their slot while all slots were taken.
    pub retired_versions: u64,
    /// Duplicates that repeat an id at the same time, with another prediction or score.
    pub conflicts: u64,
    /// Ids that were thinned out, and predictions that an id had no room for.
    pub forgotten_early: u64,
}

impl EventCounts {
    pub fn of(&mut self, stream: Stream) -> &mut StreamCounts {
        &mut self.streams[stream as usize]
    }

    /// By stream, for ids on disk that are forgotten. After thinning, their counts are estimates.
    pub(super) fn count_unmatched(&mut self, events: [i64; 2]) {
        self.streams.iter_mut().zip(events).for_each(|(stream, events)| stream.unmatched += events.max(0) as u64);
    }

    pub fn merge(&mut self, other: &Self) {
        for (sum, other) in self.streams.iter_mut().zip(&other.streams) {
            sum.accepted += other.accepted;
            sum.duplicate += other.duplicate;
            sum.filtered += other.filtered;
            sum.pending += other.pending;
            sum.unmatched += other.unmatched;
            for (sum, other) in sum.rejected.iter_mut().zip(other.rejected) {
                *sum += other;
            }
        }
        self.after_wait += other.after_wait;
        self.after_horizon += other.after_horizon;
        self.retired_versions += other.retired_versions;
        self.conflicts += other.conflicts;
        self.forgotten_early += other.forgotten_early;
    }
}
