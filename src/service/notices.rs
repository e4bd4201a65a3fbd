//! Keeps what recurs from flooding the log.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::config::Field;
use crate::decode::explain;
use crate::diagnosis::RejectionNote;
use crate::engine::{Rejection, Stream};
use crate::status::TaskStatus;

const REPEAT_FAULT_AFTER: Duration = Duration::from_secs(60);
const REPEAT_REJECTION_AFTER: Duration = Duration::from_secs(10);

/// Something that keeps failing until it fixes.
#[derive(Default)]
pub struct RecurringFault {
    said: Option<(String, Instant)>,
}

impl RecurringFault {
    pub fn report(&mut self, task: &str, message: String) {
        // Details that differ at each attempt, such as timings, come late in a message.
        let gist = |message: &str| message.chars().take(40).collect::<String>();
        let repeat = self
            .said
            .as_ref()
            .is_some_and(|(said, at)| gist(said) == gist(&message) && at.elapsed() < REPEAT_FAULT_AFTER);
        if !repeat {
            tracing::warn!(task, "{}; retrying", crate::export::terminal::printable(&message));
            self.said = Some((message, Instant::now()));
        }
    }

    pub fn clear(&mut self, task: &str, recovery: &str) {
        if self.said.take().is_some() {
            tracing::info!(task, "{recovery}");
        }
    }

    /// For an attempt, if one was made.
    pub fn note(&mut self, task: &str, attempt: Option<anyhow::Result<()>>, recovery: &str) {
        match attempt {
            Some(Ok(())) => self.clear(task, recovery),
            Some(Err(error)) => self.report(task, format!("{error:#}")),
            None => {}
        }
    }

    pub fn message(&self) -> Option<String> {
        self.said.as_ref().map(|(message, _)| message.clone())
    }
}

/// Where a record lies.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
}

/// Logs each kind of rejection now and then, and keeps the tally for the status page.
#[derive(Default)]
pub struct Rejections {
    kinds: BTreeMap<(Stream, Rejection), Kind>,
}

struct Kind {
    note: RejectionNote,
    logged_at: Option<Instant>,
    unlogged: u64,
}

impl Rejections {
    pub fn note(&mut self, task: &str, address: Address, stream: Stream, rejection: Rejection, field: Option<&Field>) {
        let kind = self.kinds.entry((stream, rejection)).or_insert_with(|| Kind {
            note: RejectionNote { explanation: explain(rejection, field), example: String::new(), count: 0 },
            logged_at: None,
            unlogged: 0,
        });
        kind.note.count += 1;
        if kind.logged_at.is_some_and(|at| at.elapsed() < REPEAT_REJECTION_AFTER) {
            kind.unlogged += 1;
            return;
        }
        let Address { topic, partition, offset } = address;
        let (reason, unlogged_since_last) = (rejection.reason.name(), std::mem::take(&mut kind.unlogged));
        tracing::warn!(
            task,
            topic,
            partition,
            offset,
            reason,
            field = field.map(ToString::to_string),
            unlogged_since_last,
            "rejected: {}",
            kind.note.explanation
        );
        kind.note.example = format!("{topic}, partition {partition}, offset {offset}");
        kind.logged_at = Some(Instant::now());
    }

    pub fn move_to(&mut self, status: &mut TaskStatus) {
        for (&key, kind) in self.kinds.iter_mut().filter(|(_, kind)| kind.note.count > 0) {
            let earlier = status.rejections.get(&key).map_or(0, |note| note.count);
            let count = earlier + std::mem::take(&mut kind.note.count);
            status.rejections.insert(key, RejectionNote { count, ..kind.note.clone() });
        }
    }
}
