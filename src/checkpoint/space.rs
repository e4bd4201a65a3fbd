//! How much disk the ids may take where `max_disk` is not set.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::store::group_folder;

const MAX_DEFAULT_BYTES: u64 = 16 << 30;
/// A disk that is full for now is no reason to thin.
const MIN_DEFAULT_BYTES: u64 = 256 << 20;

/// Where a service with this `state` spills.
pub fn spill_folder(state: &str, group: &str) -> PathBuf {
    if state.contains("://") { std::env::temp_dir() } else { group_folder(state, group) }
}

/// Half of the space that is free or holds the ids already, and never so little that those are thinned.
pub fn default_max_disk(folder: &Path) -> Result<u64> {
    let existing = folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
    let volume = rustix::fs::statvfs(existing)
        .with_context(|| format!("max_disk: cannot find the free space in {existing:?}; set it"))?;
    let (free, used) = (volume.f_bavail * volume.f_frsize, spilled_bytes(folder));
    Ok(((free + used) / 2).max(used + used / 6).clamp(MIN_DEFAULT_BYTES, MAX_DEFAULT_BYTES))
}

/// In the folders of a group's tasks.
fn spilled_bytes(folder: &Path) -> u64 {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries(folder.into()).flat_map(|task| entries(task.path()));
    let runs = files.filter(|file| file.path().extension().is_some_and(|kind| kind == "ids" || kind == "timers"));
    runs.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}
