//! Reads the minutes that every shard of a task has sealed.

use std::cmp::Reverse;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Detector, Transition};
use crate::config::Task;
use crate::engine::{Batch, Chunk, Minute, Sealed, Stream};
/// So many chunks are unpacked at a time, beside those that reach into the same minutes.
const CHUNKS_A_STEP: usize = 16;

/// One stream's minutes in one shard.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ShardMinutes {
    pub sealed: Sealed,
    /// Whether all its events are in sealed minutes, so that other shards need not wait for it.
    pub is_idle: bool,
    /// Whether only its last few minutes are open.
    pub is_current: bool,
}

/// One stream's minutes that all shards have sealed, and the detector has not read.
struct Unread<'a> {
    minutes: Range<Minute>,
    /// The latest first.
    packed: Vec<&'a Chunk>,
    unpacked: Vec<Batch>,
}

impl<'a> Unread<'a> {
    fn of(shards: impl Iterator<Item = &'a ShardMinutes> + Clone, position: Minute) -> Self {
        let busy = shards.clone().filter(|shard| !shard.is_idle).map(|shard| shard.sealed.until).min();
        let until = busy.or(shards.clone().map(|shard| shard.sealed.until).max()).unwrap_or(0);
        // A minute that one shard has had to drop is of no use from the others.
        let from = shards.clone().map(|shard| shard.sealed.from).fold(position, Minute::max);
        let chunks = shards.flat_map(|shard| &shard.sealed.chunks).map(|chunk| &**chunk);
        let mut packed: Vec<_> =
            chunks.filter(|chunk| chunk.minutes.start.max(from) < chunk.minutes.end.min(until)).collect();
        packed.sort_by_key(|chunk| Reverse(chunk.minutes.start));
        Self { minutes: from..until, packed, unpacked: Vec::new() }
    }

    fn next_cut(&self) -> Minute {
        self.packed.iter().rev().nth(CHUNKS_A_STEP).map_or(Minute::MAX, |chunk| chunk.minutes.start + 1)
    }

    /// The counts before `cut`, and the minute up to which they are complete.
    fn take(&mut self, cut: Minute) -> (Batch, Minute) {
        let until = cut.min(self.minutes.end);
        while let Some(chunk) = self.packed.pop_if(|chunk| chunk.minutes.start < until) {
            self.unpacked.push(chunk.unpack());
        }
        let batch = Batch::merge(&self.unpacked, self.minutes.start..until);
        self.unpacked.retain(|batch| batch.until() > until);
        self.minutes.start = self.minutes.start.max(until);
        (batch, until)
    }
}

impl Detector {
    /// Each shard's minutes are by stream. With `skip_labels` they are passed over unread.
    pub fn read_shards(&mut self, task: &Task, shards: &[&[ShardMinutes; 2]], skip_labels: bool) -> Vec<Transition> {
        let mut unread =
            [0, 1].map(|stream| Unread::of(shards.iter().map(move |shard| &shard[stream]), self.position[stream]));
        unread[Stream::Outcomes as usize].packed.retain(|_| !skip_labels);
        let (mut transitions, mut cut) = (Vec::new(), 0);
        while cut < Minute::MAX {
            cut = unread[0].next_cut().min(unread[1].next_cut());
            let [(predictions, predictions_until), (labels, labels_until)] =
                unread.each_mut().map(|unread| unread.take(cut));
            transitions.extend(self.read(task, [&predictions, &labels], [predictions_until, labels_until]));
        }
        transitions
    }
}
