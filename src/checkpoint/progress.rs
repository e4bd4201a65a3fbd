//! How far a shard has read, and what it has noticed on the way. Part of the stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::engine::Seconds;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub cluster: String,
    /// The predictions' topic comes first.
    pub topics: Vec<TopicProgress>,
    /// The fields that the ids held were made from.
    pub id_fields: Vec<String>,
    /// Offsets passed since the state was begun, which orders checkpoints.
    pub offsets_passed: u64,
    pub feeds: [Activity; 2],
    pub lost_at: Option<Seconds>,
    pub misplaced_at: Option<Seconds>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TopicProgress {
    pub name: String,
    pub id: u128,
    /// A hash of the settings that its records were decoded by.
    pub settings: u64,
    pub cursors: BTreeMap<i32, Cursor>,
    pub lost_records: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub next: i64,
    /// The Kafka time up to which the partition has been read.
    pub reached: Seconds,
    /// Records just before `next` were deleted unread, and nothing has been read since.
    pub after_gap: bool,
    #[serde(skip)]
    pub at_end: bool,
    /// The end of the partition when reading began.
    #[serde(skip)]
    pub first_end: i64,
}

/// When a stream has had usable events, by Kafka time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    pub newest: Option<Seconds>,
    minutes: BTreeSet<u32>,
    #[serde(skip)]
    last_noted: Option<Seconds>,
}

const HOUR: Seconds = 3600;
const DAY: Seconds = 24 * HOUR;

impl Activity {
    /// Long enough to hold a weekend.
    const MEMORY_MINUTES: u32 = 8 * 24 * 60;
    const MIN_SILENCE: Seconds = 600;

    #[inline]
    pub fn note(&mut self, time: Seconds) {
        if self.last_noted.replace(time) == Some(time) {
            return;
        }
        self.newest = self.newest.max(Some(time));
        self.minutes.insert(time / 60);
        let horizon = self.newest.unwrap_or(0) / 60;
        while self.minutes.len() > 3
            && self.minutes.first().is_some_and(|&minute| minute + Self::MEMORY_MINUTES < horizon)
        {
            self.minutes.pop_first();
        }
    }

    pub fn began(&self) -> Option<Seconds> {
        self.minutes.first().map(|minute| minute * 60)
    }

    /// The longest silence that is no cause for alarm, in a task with events since `task_began`.
    pub fn normal_silence(&self, task_began: Seconds) -> Seconds {
        let starts = std::iter::once(task_began / 60).chain(self.minutes.iter().copied());
        let longest = starts.zip(&self.minutes).map(|(from, to)| to.saturating_sub(from) * 60).max();
        let history = self.newest.unwrap_or(0).saturating_sub(task_began);
        match longest {
            Some(longest) if longest <= HOUR || history >= 2 * DAY => {
                (longest + longest.min(6 * HOUR)).max(Self::MIN_SILENCE)
            }
            // It is too early to tell this feed from one that is loaded nightly.
            _ => DAY + 6 * HOUR,
        }
    }
}
