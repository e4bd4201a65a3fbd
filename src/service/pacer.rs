//! Keeps the partitions of a topic abreast while it catches up.
//!
//! Kafka serves light partitions faster than heavy ones, and a full prefetch queue can starve some
//! outright. The clock waits for the slowest, and until then nothing read ahead can leave memory.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::Seconds;

/// How far one partition or topic may run ahead of the slowest.
const MAX_LEAD: Seconds = 10;
/// Pausing a partition discards what was prefetched for it, so it pays only after this many.
const MAX_RECORDS_AHEAD: usize = 400_000;
const MIN_RECORDS_AHEAD_EACH: usize = 10_000;

pub fn may_read(own_backlog: Option<Seconds>, other_backlog: Option<Seconds>) -> bool {
    own_backlog.zip(other_backlog).is_none_or(|(own, other)| own <= other.saturating_add(MAX_LEAD))
}

#[derive(Default)]
pub struct Pacer {
    records_ahead: BTreeMap<i32, usize>,
    /// By the time that each has reached.
    paused: BTreeSet<(Seconds, i32)>,
}

impl Pacer {
    /// Takes note of records read up to the time `reached`. True if the partition should pause.
    pub fn has_run_ahead(
        &mut self,
        partition: i32,
        records: usize,
        reached: Seconds,
        backlog: Option<Seconds>,
    ) -> bool {
        let allowed = (MAX_RECORDS_AHEAD / self.records_ahead.len().max(1)).max(MIN_RECORDS_AHEAD_EACH);
        let ahead = self.records_ahead.entry(partition).or_default();
        *ahead = if may_read(Some(reached), backlog) { 0 } else { *ahead + records };
        let pause = *ahead > allowed;
        if pause {
            *ahead = 0;
            self.paused.insert((reached, partition));
        }
        pause
    }

    /// A paused partition that the others have caught up with.
    pub fn next_to_resume(&mut self, backlog: Option<Seconds>) -> Option<i32> {
        self.paused.first().filter(|&&(reached, _)| may_read(Some(reached), backlog))?;
        self.paused.pop_first().map(|(_, partition)| partition)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_waits_only_for_one_that_is_further_behind() {
        assert!(!may_read(Some(600), Some(500)));
        assert!(may_read(Some(500), Some(600)));
        assert!(may_read(Some(600), None));
        assert!(may_read(None, Some(500)));
    }
}
