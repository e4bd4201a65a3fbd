//! Deletes old checkpoints, and then the files that no checkpoint needs.

use std::collections::HashSet;

use anyhow::Result;

use super::Archive;
use super::format::{self, Needs, ReadError};
use super::name::Name;
use super::store::UNFINISHED;

impl Archive {
    /// Keeps the newest two that are known to be whole, and whatever is further along.
    pub(super) fn prune(&self, newest: &Name, needs: &Needs) -> Result<()> {
        let listed = self.store.list()?;
        let (previous, previous_needs) = self.trusted.as_ref().map(|(name, needs)| (name, needs)).unzip();
        let mut needed: HashSet<String> =
            previous_needs.into_iter().chain([needs]).flat_map(Needs::files).cloned().collect();
        for stored in &listed {
            let unfinished = stored.strip_suffix(UNFINISHED);
            let keep_from = if unfinished.is_some() { Some(newest) } else { previous };
            let Some(name) = Name::parse(unfinished.unwrap_or(stored)).filter(|name| name.partition == self.partition)
            else {
                continue;
            };
            if Some(&name) < keep_from {
                self.store.delete(&name.to_string())?;
            } else if unfinished.is_none() && name != *newest && Some(&name) != previous {
                match format::open(self.store.open(stored)?) {
                    Ok(rivals) => needed.extend(rivals.needs.files().cloned()),
                    Err(ReadError::Damaged) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        let files = listed.iter().map(|stored| stored.strip_suffix(UNFINISHED).unwrap_or(stored));
        files
            .filter(|&name| !needed.contains(name) && self.files.may_delete(name))
            .try_for_each(|name| self.store.delete(name))
    }
}
