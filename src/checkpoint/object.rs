//! Values that are stored whole beside the checkpoints: summaries, and the detector's state.

use std::io::Read;

use anyhow::{Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use super::format::{self, ReadError};

/// Replaces any object of that name.
pub fn put(store: &dyn Store, name: &str, value: &impl Serialize) -> Result<()> {
    store.put(name, format::encode(value)?)
}

/// `None` if it is damaged.
pub fn get<T: DeserializeOwned>(store: &dyn Store, name: &str) -> Result<Option<T>> {
    let mut bytes = Vec::new();
    store.open(name)?.read_to_end(&mut bytes)?;
    match format::decode(&bytes) {
        Ok(value) => Ok(Some(value)),
        Err(ReadError::Damaged) => Ok(None),
        Err(error) => bail!("{name}: {error}"),
    }
}
