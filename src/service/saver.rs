//! When a shard writes its checkpoints.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::Offsets;
use crate::checkpoint::{Archive, Draft};
use crate::engine::{DiskError, Engine};
use crate::progress::Progress;

/// Writing may take this fraction of the time when a restart would otherwise reread more than the
/// checkpoint holds. When it would not, writing the windows may take only the second fraction.
const BUSY_SHARE: u32 = 40;
const QUIET_SHARE: u32 = 400;
const LONGEST_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// About what a record's worth of state weighs.
const BYTES_PER_RECORD: u64 = 50;
/// Reading waits for about this long at a time while a checkpoint is written.
const WRITE_SLICE: Duration = Duration::from_millis(15);

enum Stage {
    Writing(Box<Draft>),
    Uploading(JoinHandle<Result<Archive>>),
}

/// A checkpoint that is under way.
struct Attempt {
    stage: Stage,
    offsets: Offsets,
    offsets_passed: u64,
    began: Instant,
}

pub struct Saver {
    archive: Archive,
    interval: Duration,
    attempt: Option<Attempt>,
    pub tried_at: Instant,
    /// Of the last checkpoint, and of its part that does not depend on what is new.
    write_time: Duration,
    header_time: Duration,
    longest_pause: Duration,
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
            attempt: None,
            tried_at: now,
            write_time: Duration::ZERO,
            header_time: Duration::ZERO,
            longest_pause: Duration::ZERO,
            saved_offsets_passed,
            saved_at: now,
            failing: false,
        }
    }

    pub fn is_saved(&self, progress: &Progress) -> bool {
        self.saved_offsets_passed == Some(progress.offsets_passed)
    }

    /// A shard that has nothing stored yet saves as soon as it has `caught_up`. It shares its
    /// thread's time for writing with the other `shards`.
    pub fn is_due(&mut self, progress: &Progress, engine: &Engine, caught_up: bool, shards: u32) -> bool {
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
        let spacing = (self.header_time * share).max(self.write_time * BUSY_SHARE) * shards;
        let is_first = caught_up && self.saved_offsets_passed.is_none() && !self.failing;
        self.attempt.is_none()
            && (is_first || self.tried_at.elapsed() >= spacing.min(LONGEST_INTERVAL).max(self.interval))
    }

    pub fn begin(&mut self, progress: &Progress, engine: &mut Engine) -> Result<()> {
        let began = Instant::now();
        let draft = self.archive.draft(progress, engine);
        (self.tried_at, self.write_time, self.longest_pause) = (Instant::now(), began.elapsed(), began.elapsed());
        self.header_time = self.write_time;
        let stage = Stage::Writing(Box::new(draft.inspect_err(|_| self.failing = true)?));
        let offsets = progress.topics.iter().flat_map(|topic| {
            topic.cursors.iter().map(|(&partition, cursor)| (topic.name.clone(), partition, cursor.next))
        });
        self.attempt =
            Some(Attempt { stage, offsets: offsets.collect(), offsets_passed: progress.offsets_passed, began });
        Ok(())
    }

    pub fn is_busy(&self) -> bool {
        self.attempt.is_some()
    }

    /// Whether `proceed` has work to do at once.
    pub fn is_writing(&self) -> bool {
        matches!(self.attempt, Some(Attempt { stage: Stage::Writing(_), .. }))
    }

    /// The offsets of a checkpoint that has just become durable, or why it has not.
    pub fn proceed(&mut self, engine: &mut Engine) -> Option<Result<Offsets>> {
        let attempt = self.attempt.take()?;
        let next = match attempt.stage {
            Stage::Writing(draft) => self.write(draft, engine),
            Stage::Uploading(thread) if !thread.is_finished() => Ok(Stage::Uploading(thread)),
            Stage::Uploading(thread) => {
                match thread.join().unwrap_or_else(|_| Err(anyhow!("writing a checkpoint crashed"))) {
                    Ok(archive) => {
                        (self.archive, self.failing) = (archive, false);
                        (self.saved_offsets_passed, self.saved_at) = (Some(attempt.offsets_passed), attempt.began);
                        return Some(Ok(attempt.offsets));
                    }
                    Err(error) => Err(error).inspect_err(|error| {
                        if let Some(DiskError::Lost { file, how }) = error.downcast_ref() {
                            engine.give_up(DiskError::Lost { file: file.clone(), how });
                        }
                    }),
                }
            }
        };
        self.failing |= next.is_err();
        next.map(|stage| self.attempt = Some(Attempt { stage, ..attempt })).err().map(Err)
    }

    fn write(&mut self, mut draft: Box<Draft>, engine: &mut Engine) -> Result<Stage> {
        let (began, mut written) = (Instant::now(), false);
        while !written && began.elapsed() < WRITE_SLICE {
            written = draft.proceed(engine)?;
        }
        (self.tried_at, self.write_time) = (Instant::now(), self.write_time + began.elapsed());
        self.longest_pause = self.longest_pause.max(began.elapsed());
        if !written {
            return Ok(Stage::Writing(draft));
        }
        let (write_ms, pause_ms) = (self.write_time.as_millis(), self.longest_pause.as_millis());
        tracing::debug!(write_ms, pause_ms, bytes = engine.memory_bytes(), "wrote a checkpoint");
        Ok(Stage::Uploading(thread::Builder::new().name("checkpoint".into()).spawn(|| draft.commit())?))
    }
}
