//! The model versions of a task.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use serde::{Deserialize, Serialize};

use super::{Name, checked_name};
use crate::engine::{Part, Rejection};

const MAX_VERSIONS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModelVersion {
    pub model: Name,
    pub version: Name,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub name: ModelVersion,
    pub number: u16,
    last_seen: u64,
}

/// The live model versions. Rows may outlast a retired one, so its number is not reused until
/// the numbers run out and the caller has purged those rows.
#[derive(Default)]
pub struct Versions {
    entries: HashTable<Entry>,
    hasher: DefaultHashBuilder,
    sightings: u64,
    next_number: u16,
    pub retired: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SavedVersions {
    entries: Vec<Entry>,
    next_number: u16,
    retired: u64,
}

impl Versions {
    pub fn live(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    pub fn find(&mut self, model: &[u8], version: &[u8]) -> Option<u16> {
        let same = |entry: &Entry| entry.name.model.as_bytes() == model && entry.name.version.as_bytes() == version;
        let entry = self.entries.find_mut(self.hasher.hash_one((model, version)), same)?;
        self.sightings += 1;
        entry.last_seen = self.sightings;
        Some(entry.number)
    }

    pub fn check(model: &[u8], version: &[u8]) -> Result<ModelVersion, Rejection> {
        Ok(ModelVersion {
            model: checked_name(model, Part::Model)?.into(),
            version: checked_name(version, Part::Version)?.into(),
        })
    }

    /// Returns `None`, once, when the numbers have run out.
    pub fn add(&mut self, name: &ModelVersion) -> Option<u16> {
        let Some(number) = (self.next_number..u16::MAX).find(|&number| self.live().all(|entry| entry.number != number))
        else {
            self.next_number = 0;
            return None;
        };
        self.next_number = number + 1;
        if self.entries.len() >= MAX_VERSIONS {
            let stalest = self.live().map(|entry| entry.last_seen).min();
            self.entries.retain(|entry| Some(entry.last_seen) != stalest);
            self.retired += 1;
        }
        self.sightings += 1;
        self.insert(Entry { name: name.clone(), number, last_seen: self.sightings });
        Some(number)
    }

    fn insert(&mut self, entry: Entry) {
        let hash = |entry: &Entry| self.hasher.hash_one((entry.name.model.as_bytes(), entry.name.version.as_bytes()));
        self.entries.insert_unique(hash(&entry), entry, hash);
    }

    pub fn save(&self) -> SavedVersions {
        SavedVersions { entries: self.live().cloned().collect(), next_number: self.next_number, retired: self.retired }
    }

    pub fn restore(saved: SavedVersions) -> Self {
        let mut versions = Self { next_number: saved.next_number, retired: saved.retired, ..Self::default() };
        for entry in saved.entries {
            versions.sightings = versions.sightings.max(entry.last_seen);
            versions.insert(entry);
        }
        versions
    }
}
