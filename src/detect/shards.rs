//! Reads the minutes that every shard of a task has sealed.

use serde::{Deserialize, Serialize};

use super::{Detector, Transition};
use crate::config::Task;
use crate::engine::{Batch, Minute, Sealed};

/// One stream's minutes in one shard.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ShardMinutes {
    pub sealed: Sealed,
    /// Whether all its events are in sealed minutes, so that other shards need not wait for it.
    pub is_idle: bool,
    /// Whether only its last few minutes are open.
    pub is_current: bool,
}

impl Detector {
    /// Each shard's minutes are by stream. With `skip_labels` they are passed over unread.
    pub fn read_shards(&mut self, task: &Task, shards: &[&[ShardMinutes; 2]], skip_labels: bool) -> Vec<Transition> {
        let unread = [0, 1].map(|stream| {
            let all = || shards.iter().map(|shard| &shard[stream]);
            let busy = all().filter(|shard| !shard.is_idle).map(|shard| shard.sealed.until).min();
            let until = busy.or(all().map(|shard| shard.sealed.until).max()).unwrap_or(0);
            // A minute that one shard has had to drop is of no use from the others.
            let from = all().map(|shard| shard.sealed.from).fold(self.position[stream], Minute::max);
            let wanted = |batch: &&Batch| batch.until() > from && !(stream == 1 && skip_labels);
            let batches: Vec<&Batch> =
                all().flat_map(|shard| &shard.sealed.batches).map(|batch| &**batch).filter(wanted).collect();
            (Batch::merge(&batches, from..until), until)
        });
        self.read(task, [&unread[0].0, &unread[1].0], [unread[0].1, unread[1].1])
    }
}
