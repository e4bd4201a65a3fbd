//! Runs the detector for the replica that leads, and stores its state.
//!
//! Shards keep their minutes until a stored detector has read them. So the next one to lead reads
//! the same minutes again, and comes to the same alerts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::stored::{self, stored_positions};
use crate::checkpoint::object;
use crate::detect::{Detector, ShardMinutes, Transition};
use crate::engine::Minute;
use crate::export::alerts;
use crate::export::terminal::printable;
use crate::service::TaskContext;
use crate::status::{RemoteShard, TaskStatus};

/// The state is stored once this many minutes have been read, and whenever an alert changes.
const STORE_EVERY: Minute = 10;
/// The pause after a failure, and between stores while history is read.
const PAUSE: Duration = Duration::from_secs(10);
/// A feed that never catches up holds back new alerts no longer than this.
const LONGEST_CATCHING_UP: Duration = Duration::from_secs(600);
const KEPT_TRANSITIONS: usize = 1000;

pub struct Detection {
    detector: Detector,
    has_news: bool,
    tried_at: Instant,
    has_failed: bool,
    /// While history is read back, its alerts open and close in the past, and are not shown.
    is_current: bool,
    ready_since: Option<Instant>,
    transitions: Vec<Transition>,
}

impl Detection {
    pub fn restore(context: &TaskContext) -> Result<Self> {
        let store = &*context.store;
        let read = || {
            for (_, name) in stored_positions(store)? {
                match object::get(store, &name)? {
                    Some(detector) => return Ok(detector),
                    None => {
                        tracing::error!(task = context.task().name, name, "a detector's state is damaged; falling back")
                    }
                }
            }
            anyhow::Ok(Detector::default())
        };
        let detector = read().with_context(|| format!("cannot read the detector's state in {}", store.location()))?;
        *context.detector_stored.lock() = detector.position();
        let detection = Self {
            detector,
            has_news: false,
            tried_at: Instant::now(),
            has_failed: false,
            is_current: false,
            ready_since: None,
            transitions: Vec::new(),
        };
        detection.show(context);
        Ok(detection)
    }

    /// `None` if nothing was to be stored.
    pub fn step(
        &mut self,
        context: &TaskContext,
        status: &TaskStatus,
        others: &BTreeMap<u32, Arc<RemoteShard>>,
    ) -> Option<Result<()>> {
        let own = status.restored().map(|shard| (&shard.minutes, shard.ready, shard.misplaced_ids));
        let all: Vec<_> =
            own.chain(others.values().map(|shard| (&shard.minutes, shard.ready, shard.misplaced_ids))).collect();
        if Some(all.len() as u32) != status.shard_count {
            return None;
        }
        let minutes: Vec<&[ShardMinutes; 2]> = all.iter().map(|&(minutes, ..)| minutes).collect();
        let (before, was_current) = (self.detector.position(), self.is_current);
        let transitions =
            self.detector.read_shards(context.task(), &minutes, all.iter().any(|&(.., misplaced)| misplaced));
        self.has_news |= !transitions.is_empty();
        if all.iter().all(|&(_, ready, _)| ready) {
            self.is_current |= minutes.iter().copied().flatten().all(|minutes| minutes.is_current)
                || self.ready_since.get_or_insert_with(Instant::now).elapsed() > LONGEST_CATCHING_UP;
        }
        transitions.iter().for_each(|transition| log(context, transition));
        self.transitions.extend_from_slice(&transitions);
        self.transitions.drain(..self.transitions.len().saturating_sub(KEPT_TRANSITIONS));
        let position = self.detector.position();
        if self.is_current && (!was_current || position != before || !transitions.is_empty()) {
            self.show(context);
        }
        let stored = *context.detector_stored.lock();
        let is_due = self.has_news || (0..2).any(|stream| position[stream] >= stored[stream] + STORE_EVERY);
        let is_urgent = self.has_news && self.is_current && !self.has_failed;
        (is_urgent || (is_due && self.tried_at.elapsed() > PAUSE)).then(|| {
            let outcome = self.store(context);
            (self.tried_at, self.has_failed) = (Instant::now(), outcome.is_err());
            outcome.with_context(|| format!("cannot store the detector's state in {}", context.store.location()))
        })
    }

    fn show(&self, context: &TaskContext) {
        let verdicts = Arc::new(self.detector.verdicts(&context.task().rules));
        let mut status = context.monitor.status.lock();
        (status.lead.verdicts, status.lead.position) = (Some(verdicts), self.detector.position());
        status.lead.transitions = Arc::new(self.transitions.clone());
    }

    /// Keeps the newest two.
    fn store(&mut self, context: &TaskContext) -> Result<()> {
        let (store, position) = (&*context.store, self.detector.position());
        object::put(store, &stored::name(position), &self.detector)?;
        (self.has_news, *context.detector_stored.lock()) = (false, position);
        stored_positions(store)?.iter().skip(2).try_for_each(|(_, name)| store.delete(name))
    }
}

fn log(context: &TaskContext, transition: &Transition) {
    tracing::info!(task = context.task().name, "{}", printable(&alerts::of_transition(transition)));
}
