//! How far a shard has read, and what time that makes it. Pure decisions, with no I/O or clock.

mod activity;
mod cursor;
mod format1;
mod present;
mod source;
mod watermark;

use std::collections::BTreeMap;

pub use activity::{Activity, NIGHTLY_SILENCE};
pub use cursor::Cursor;
pub use format1::ProgressFormat1;
pub use present::{HostTime, Present};
use serde::{Deserialize, Serialize};
pub use source::SourceProgress;
pub use watermark::{SETTLE, Watermark};

use crate::engine::Seconds;

/// Part of the stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub cluster: String,
    /// The predictions' topic comes first.
    pub topics: Vec<TopicProgress>,
    /// The fields that the ids held were made from.
    pub id_fields: Vec<String>,
    /// Offsets passed since the state was begun, which orders checkpoints.
    pub offsets_passed: u64,
    /// By the number of the source, so the predictions first.
    pub sources: Vec<SourceProgress>,
    /// An import has brought all outcomes up to this time.
    pub outcomes_imported_until: Option<Seconds>,
    /// The present, as last known.
    pub now: Seconds,
    pub lost_at: Option<Seconds>,
    pub misplaced_at: Option<Seconds>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TopicProgress {
    pub name: String,
    /// Zero where the broker gives topics no id.
    pub id: u128,
    /// A hash of the settings that its records were decoded by.
    pub settings: u64,
    pub cursors: BTreeMap<i32, Cursor>,
    pub lost_records: u64,
}

impl TopicProgress {
    /// The lowest Kafka time reached among the partitions that have more to read now.
    pub fn backlog_time(&self) -> Option<Seconds> {
        self.cursors.values().filter(|cursor| !cursor.at_end).map(|cursor| cursor.reached).min()
    }

    /// Whether nothing is left in it, not even behind an open transaction.
    pub fn is_read(&self) -> bool {
        self.cursors.values().all(|cursor| cursor.at_end && cursor.unread_records() == 0)
    }

    /// Tells the watermark of one of the topic's sources how far reading has got.
    pub fn advance(&self, watermark: &mut Watermark, uptime: Seconds) {
        let Some(read_as_of) = self.cursors.values().map(Cursor::read_as_of).min() else { return };
        let unread = self.cursors.values().filter(|cursor| !cursor.at_end || cursor.unread_records() > 0);
        match (read_as_of, unread.map(|cursor| cursor.reached).min()) {
            (Some(read_as_of), _) if read_as_of + SETTLE >= uptime || self.backlog_time().is_none() => {
                watermark.read_as_of(read_as_of)
            }
            (_, Some(kafka_time)) => watermark.replayed_to(kafka_time),
            _ => {}
        }
    }
}
