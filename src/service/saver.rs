//! When a shard writes its checkpoints.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::Offsets;
use crate::checkpoint::{Archive, Progress};
use crate::engine::Engine;

/// Writing may take this fraction of the time when a restart would otherwise reread more than the
/// checkpoint holds, and the second fraction when it would not.
const BUSY_SHARE: u32 = 40;
const QUIET_SHARE: u32 = 400;
const LONGEST_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// About what a record's worth of state weighs.
const BYTES_PER_RECORD: u64 = 50;

struct Upload {
    thread: JoinHandle<Result<Archive>>,
    offsets: Offsets,
    offsets_passed: u64,
    began: Instant,
}

pub struct Saver {
    archive: Archive,
    interval: Duration,
    upload: Option<Upload>,
    tried_at: Instant,
    write_time: Duration,
    /// `None` until the state in memory is known to descend from a stored one.
    saved_offsets_passed: Option<u64>,
    /// When the stored state was last known to be the current one.
    pub saved_at: Instant,
    pub failing: bool,
}

impl Saver {
    pub fn new(archive: Archive, interval: Duration, saved_offsets_passed: Option<u64>) -> Self {
        let now = Instant::now();
        Self {
            archive,
            interval,
            upload: None,
            tried_at: now,
            write_time: Duration::ZERO,
            saved_offsets_passed,
            saved_at: now,
            failing: false,
        }
    }

    pub fn is_saved(&self, progress: &Progress) -> bool {
        self.saved_offsets_passed == Some(progress.offsets_passed)
    }

    /// A shard that has nothing stored yet saves as soon as it has `caught_up`.
    pub fn is_due(&mut self, progress: &Progress, engine: &Engine, caught_up: bool) -> bool {
        if self.is_saved(progress) {
            self.saved_at = Instant::now();
            return false;
        }
        let unsaved_records = progress.offsets_passed - self.saved_offsets_passed.unwrap_or(0);
        let share = if unsaved_records * BYTES_PER_RECORD >= engine.memory_bytes() as u64 || self.failing {
            BUSY_SHARE
        } else {
            QUIET_SHARE
        };
        let is_first = caught_up && self.saved_offsets_passed.is_none() && !self.failing;
        self.upload.is_none()
            && (is_first
                || self.tried_at.elapsed() >= (self.write_time * share).min(LONGEST_INTERVAL).max(self.interval))
    }

    /// Holds the shard up only while its state is copied to local disk.
    pub fn begin(&mut self, progress: &Progress, engine: &mut Engine) -> Result<()> {
        let began = Instant::now();
        let spooled = self.archive.spool(progress, engine);
        (self.tried_at, self.write_time) = (Instant::now(), began.elapsed());
        let spooled = spooled.inspect_err(|_| self.failing = true)?;
        tracing::debug!(pause_ms = self.write_time.as_millis(), bytes = engine.memory_bytes(), "wrote a checkpoint");
        let offsets = progress.topics.iter().flat_map(|topic| {
            topic.cursors.iter().map(|(&partition, cursor)| (topic.name.clone(), partition, cursor.next))
        });
        let thread = thread::Builder::new().name("checkpoint".into()).spawn(|| spooled.commit())?;
        self.upload =
            Some(Upload { thread, offsets: offsets.collect(), offsets_passed: progress.offsets_passed, began });
        Ok(())
    }

    pub fn is_busy(&self) -> bool {
        self.upload.is_some()
    }

    /// The offsets of a checkpoint that has just become durable, or why it has not.
    pub fn finished(&mut self) -> Option<Result<Offsets>> {
        let upload = self.upload.take_if(|upload| upload.thread.is_finished())?;
        let stored = upload.thread.join().unwrap_or_else(|_| Err(anyhow!("writing a checkpoint crashed")));
        self.failing = stored.is_err();
        Some(stored.map(|archive| {
            (self.archive, self.saved_offsets_passed, self.saved_at) =
                (archive, Some(upload.offsets_passed), upload.began);
            upload.offsets
        }))
    }
}
