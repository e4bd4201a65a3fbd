//! The detector's state in the store, under the name of its position.

use anyhow::Result;

use crate::checkpoint::Store;
use crate::engine::Minute;

const SUFFIX: &str = ".detector";

pub fn name([predictions, labels]: [Minute; 2]) -> String {
    format!("{predictions}-{labels}{SUFFIX}")
}

/// The stored detectors with their positions, the one furthest along first.
pub fn stored_positions(store: &dyn Store) -> Result<Vec<([Minute; 2], String)>> {
    let position = |name: String| {
        let (predictions, labels) = name.strip_suffix(SUFFIX)?.split_once('-')?;
        Some(([predictions.parse().ok()?, labels.parse().ok()?], name))
    };
    let mut stored: Vec<_> = store.list()?.into_iter().filter_map(position).collect();
    stored.sort_by(|one, other| other.cmp(one));
    Ok(stored)
}
