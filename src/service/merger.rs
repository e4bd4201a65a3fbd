//! Looks after a shard's disk: runs its merges on a thread, and tries again what has failed.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::budget::Claim;
use crate::engine::{Engine, Merged};

const RETRY: Duration = Duration::from_secs(1);
/// A merge that fills the disk takes the room that spills need, so it waits longer.
const MERGE_RETRY: Duration = Duration::from_secs(30);

pub struct Merger {
    disk: Claim,
    thread: Option<JoinHandle<Merged>>,
    retried_at: Instant,
    /// Why the last merge failed, and when.
    failure: Option<(String, Instant)>,
}

impl Merger {
    pub fn new(disk: Claim) -> Self {
        Self { disk, thread: None, retried_at: Instant::now(), failure: None }
    }

    pub fn tend(&mut self, engine: &mut Engine) -> Result<()> {
        if engine.disk_fault().is_some() && self.retried_at.elapsed() >= RETRY {
            engine.retry();
            self.retried_at = Instant::now();
        }
        if let Some(thread) = self.thread.take_if(|thread| thread.is_finished()) {
            let merged = thread.join().map_err(|_| anyhow!("merging the ids on disk met a bug in streameval"))?;
            self.failure = engine.finish_merge(merged).err().map(|error| (error.to_string(), Instant::now()));
        }
        let allowance = self.disk.allowance(engine.disk_bytes() as usize) as u64;
        if self.failure.as_ref().is_none_or(|(_, at)| at.elapsed() >= MERGE_RETRY) {
            match engine.next_merge(allowance) {
                Some(merge) => self.thread = Some(thread::Builder::new().name("merge".into()).spawn(|| merge.run())?),
                None if self.thread.is_none() => self.failure = None,
                None => {}
            }
        }
        Ok(())
    }

    /// What is wrong with the disk, if anything.
    pub fn fault(&self, engine: &Engine) -> Option<String> {
        let of_merge = || self.failure.as_ref().map(|(why, _)| why.clone());
        engine.disk_fault().map(|fault| fault.error.to_string()).or_else(of_merge)
    }
}
