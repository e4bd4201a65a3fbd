//! The state that a shard starts from: a checkpoint, the one before, or nothing.

use std::fs::{File, TryLockError};

use anyhow::{Result, bail};

use super::{TaskContext, resume};
use crate::checkpoint::{Archive, Restored};
use crate::engine::{DiskError, Engine};
use crate::kafka::{Reader, Topology};
use crate::progress::Progress;

/// Keeps an import out for as long as it is held. A file system without locks goes unguarded.
pub fn lock(context: &TaskContext) -> Result<Option<File>> {
    let file = context.store.lock_file().and_then(Result::ok);
    if let Some(Err(TryLockError::WouldBlock)) = file.as_ref().map(File::try_lock_shared) {
        bail!("an import is loading history into {}", context.store.location());
    }
    Ok(file)
}

/// `None` where the shard has to be built from what Kafka holds.
pub fn restore(
    context: &TaskContext,
    archive: &mut Archive,
    memory_bytes: usize,
    (topology, readers): (&Topology, &[&Reader]),
) -> Result<Option<(Progress, Engine)>> {
    let task = context.task();
    let on_lost = |error: &DiskError| {
        tracing::error!(
            task = task.name,
            "a checkpoint is damaged, since {error}; falling back to the one before, or to what Kafka holds"
        );
        context.monitor.status.lock().damaged_checkpoints += 1;
    };
    let judge = |header: &_| resume::judge(task, topology, header);
    match archive.restore((&task.rules, memory_bytes), &damaged_files(context), judge, on_lost)? {
        Restored::State(state) => Ok(Some(*state)),
        Restored::Nothing => Ok(None),
        Restored::Incomplete { has_imports: false, .. } if kafka_holds_everything(topology, readers)? => Ok(None),
        Restored::Incomplete { cause, .. } => Err(archive.unusable(cause, Restored::INCOMPLETE_FIX)),
    }
}

/// The first loss of a bucket's file may be that of the local copy, which a restore replaces.
fn damaged_files(context: &TaskContext) -> Vec<String> {
    let lost = context.lost_files.lock().clone();
    let is_damaged = |name: &&String| {
        context.store.open_in_place(name).is_some() || lost.iter().filter(|other| other == name).count() > 1
    };
    lost.iter().filter(is_damaged).cloned().collect()
}

fn kafka_holds_everything(topology: &Topology, readers: &[&Reader]) -> Result<bool> {
    let mut first_offsets = Vec::new();
    for (topic, reader) in topology.topics.iter().zip(readers) {
        let bounds = reader.bounds(&Vec::from_iter(0..topic.partitions as i32))?;
        first_offsets.extend(bounds.into_values().map(|(first, _)| first));
    }
    Ok(first_offsets.iter().all(|&first| first == 0))
}
