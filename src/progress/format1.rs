//! A shard's progress in stored format 1. Types that this shares with the current format are unchanged.

use serde::Deserialize;

use super::{Activity, Progress, SourceProgress, TopicProgress, Watermark};
use crate::engine::Seconds;

#[derive(Deserialize)]
pub struct ProgressFormat1 {
    cluster: String,
    topics: Vec<TopicProgress>,
    id_fields: Vec<String>,
    offsets_passed: u64,
    activity: [Activity; 2],
    lost_at: Option<Seconds>,
    misplaced_at: Option<Seconds>,
}

impl ProgressFormat1 {
    /// Format 1 took a stream to be known up to its newest event, as far as the `clock` had got.
    pub fn migrate(self, clock: Seconds) -> Progress {
        let Self { cluster, topics, id_fields, offsets_passed, activity, lost_at, misplaced_at } = self;
        let newest = activity.each_ref().map(|stream| stream.newest);
        let source = |activity: Activity| SourceProgress {
            recovered_at: 0,
            topic: String::new(),
            watermark: activity.newest.map(|newest| Watermark::at(newest.min(clock))).unwrap_or_default(),
            events: activity.newest.is_some().into(),
            has_begun: activity.newest.is_some(),
            activity,
        };
        Progress {
            sources: activity.map(source).into(),
            now: newest.into_iter().flatten().fold(clock, Seconds::max),
            outcomes_imported_until: None,
            cluster,
            topics,
            id_fields,
            offsets_passed,
            lost_at,
            misplaced_at,
        }
    }
}
