//! How far one partition has been read.

use serde::{Deserialize, Serialize};

use crate::engine::Seconds;

/// Under steady traffic a partition may never be seen at its very end.
const AS_GOOD_AS_NOW: Seconds = 5;

/// Part of the stored format. Uptimes are seconds on the process's monotonic clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub next: i64,
    /// The Kafka time up to which the partition has been read.
    pub reached: Seconds,
    /// Records just before `next` were deleted unread, and nothing has been read since.
    pub after_gap: bool,
    /// Whether all that can be read has been. Records behind an open transaction cannot.
    #[serde(skip)]
    pub at_end: bool,
    /// The end of the partition when reading began.
    #[serde(skip)]
    pub first_end: i64,
    /// The high watermark, as last seen.
    #[serde(skip)]
    end: i64,
    /// An end that has not been reached yet, with the uptime at which it was seen.
    #[serde(skip)]
    goal: Option<(i64, Seconds)>,
    /// Every record that the partition held at this uptime has been read.
    #[serde(skip)]
    read_as_of: Option<Seconds>,
}

impl Cursor {
    /// Begins or takes up reading at `next`.
    pub fn start(self, next: i64, after_gap: bool, end: i64) -> Self {
        Self { next, reached: self.reached, after_gap, first_end: end, end, ..Self::default() }
    }

    /// Takes note of the high watermark as it was at `uptime`.
    pub fn observe_end(&mut self, end: i64, uptime: Seconds) {
        if let Some((_, seen_at)) = self.goal.take_if(|&mut (goal, _)| self.next >= goal) {
            self.read_as_of = Some(seen_at);
        }
        self.end = end;
        if self.next >= end {
            (self.goal, self.read_as_of) = (None, Some(uptime));
        } else {
            self.goal.get_or_insert((end, uptime));
        }
    }

    pub fn read_as_of(&self) -> Option<Seconds> {
        self.read_as_of
    }

    pub fn unread_records(&self) -> u64 {
        (self.end - self.next).max(0) as u64
    }

    /// How long the oldest unread record has waited. Kafka's times may be event times, and then
    /// overstate that, so they count only until the partition has once been read to its end.
    pub fn lag_seconds(&self, now: Seconds, uptime: Seconds) -> Seconds {
        match (self.read_as_of, self.goal) {
            _ if self.unread_records() == 0 => 0,
            (Some(since), _) => uptime.saturating_sub(since),
            (None, Some((_, since))) if self.at_end => uptime.saturating_sub(since),
            (None, _) if self.reached > 0 => now.saturating_sub(self.reached),
            (None, _) => 0,
        }
    }

    pub fn is_caught_up(&self, now: Seconds, uptime: Seconds) -> bool {
        self.at_end || (self.next > self.first_end && self.lag_seconds(now, uptime) <= AS_GOOD_AS_NOW)
    }
}
