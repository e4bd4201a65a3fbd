//! What time it is for a shard, and which of its topics may be read. Pure decisions.

use crate::checkpoint::{Cursor, Progress, TopicProgress};
use crate::engine::{Seconds, Stream};

/// How far one topic may run ahead of the other.
const MAX_LEAD: Seconds = 10;
/// Under steady traffic a partition may never be seen at its very end.
const AS_GOOD_AS_NOW: Seconds = 5;

/// The lowest Kafka time reached among the partitions with unread records.
pub fn backlog_time(topic: &TopicProgress) -> Option<Seconds> {
    topic.cursors.values().filter(|cursor| !cursor.at_end).map(|cursor| cursor.reached).min()
}

/// `now` is the wall clock, or the last moment at which Kafka was known to answer.
pub fn clock(progress: &Progress, now: Seconds, silence_is_an_outcome: bool) -> Seconds {
    let newest_outcome = silence_is_an_outcome.then(|| progress.feeds[Stream::Outcomes as usize].newest.unwrap_or(0));
    progress.topics.iter().filter_map(backlog_time).chain(newest_outcome).fold(now, Seconds::min)
}

pub fn may_read(own_backlog: Option<Seconds>, other_backlog: Option<Seconds>) -> bool {
    own_backlog.zip(other_backlog).is_none_or(|(own, other)| own <= other.saturating_add(MAX_LEAD))
}

pub fn is_caught_up(cursor: &Cursor, now: Seconds) -> bool {
    cursor.at_end || (cursor.next >= cursor.first_end && cursor.reached.saturating_add(AS_GOOD_AS_NOW) >= now)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn progress(partitions: [&[(Seconds, bool)]; 2], newest_outcome: Option<Seconds>) -> Progress {
        let topic = |cursors: &[(Seconds, bool)]| TopicProgress {
            cursors: (0..)
                .zip(cursors)
                .map(|(partition, &(reached, at_end))| (partition, Cursor { reached, at_end, ..Cursor::default() }))
                .collect(),
            ..TopicProgress::default()
        };
        let mut progress = Progress { topics: partitions.map(topic).into(), ..Progress::default() };
        progress.feeds[Stream::Outcomes as usize].newest = newest_outcome;
        progress
    }

    #[test]
    fn caught_up_topics_follow_the_wall_clock() {
        assert_eq!(clock(&progress([&[(10, true)], &[(20, true)]], Some(20)), 1000, false), 1000);
    }

    #[test]
    fn the_slowest_partition_with_unread_records_holds_the_clock() {
        assert_eq!(clock(&progress([&[(10, true), (700, false)], &[(500, false)]], None), 1000, false), 500);
    }

    #[test]
    fn a_silent_outcomes_feed_holds_the_clock_if_silence_would_count() {
        assert_eq!(clock(&progress([&[(990, true)], &[(400, true)]], Some(400)), 1000, true), 400);
        assert_eq!(clock(&progress([&[(990, true)], &[(0, true)]], None), 1000, true), 0);
    }

    #[test]
    fn a_topic_waits_only_for_one_that_is_further_behind() {
        assert!(!may_read(Some(600), Some(500)));
        assert!(may_read(Some(500), Some(600)));
        assert!(may_read(Some(600), None));
        assert!(may_read(None, Some(500)));
    }
}
