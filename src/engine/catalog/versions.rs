//! The model versions of a task.

use std::fmt;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use serde::{Deserialize, Serialize};

use super::{Name, OTHER_NAME, checked_name};
use crate::engine::{Part, Rejection};

pub const MAX_VERSIONS: usize = 200;
/// Further slots, which only a model with few versions can take. So one model's flood of versions
/// leaves room for the next release of every other.
const SPARE_VERSIONS: usize = 200;
const FEW_VERSIONS: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModelVersion {
    pub model: Name,
    pub version: Name,
}

impl ModelVersion {
    pub fn new(model: &[u8], version: &[u8]) -> Result<Self, Rejection> {
        Ok(Self {
            model: checked_name(model, Part::Model)?.into(),
            version: checked_name(version, Part::Version)?.into(),
        })
    }

    /// Whether it stands for all the versions past the limit.
    pub fn is_other(&self) -> bool {
        *self.version == *OTHER_NAME
    }
}

impl fmt::Display for ModelVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(format!("{} {}", self.model, self.version).trim_end())
    }
}

/// Part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct NumberedVersion {
    pub name: ModelVersion,
    pub number: u16,
}

#[derive(Default)]
pub struct Versions {
    entries: HashTable<NumberedVersion>,
    hasher: DefaultHashBuilder,
    per_model: HashMap<Name, usize>,
}

impl Versions {
    pub fn all(&self) -> impl Iterator<Item = &NumberedVersion> {
        self.entries.iter()
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() >= MAX_VERSIONS
    }

    #[inline(always)]
    pub fn find(&self, model: &[u8], version: &[u8]) -> Option<u16> {
        // Names are too short for a call to `memcmp` to pay.
        let is =
            |own: &str, name: &[u8]| own.len() == name.len() && own.bytes().zip(name).all(|(one, &other)| one == other);
        let same = |entry: &NumberedVersion| is(&entry.name.version, version) && is(&entry.name.model, model);
        if self.entries.len() == 1 {
            return self.entries.iter().find(|entry| same(entry)).map(|entry| entry.number);
        }
        Some(self.entries.find(self.hasher.hash_one((model, version)), same)?.number)
    }

    /// The name that a new version counts under: its own while there is room.
    pub fn admit(&self, name: ModelVersion) -> ModelVersion {
        let siblings = self.per_model.get(&name.model).copied().unwrap_or(0);
        let has_spare = self.entries.len() < MAX_VERSIONS + SPARE_VERSIONS
            && if siblings == 0 { self.per_model.len() < MAX_VERSIONS } else { siblings < FEW_VERSIONS };
        if !self.is_full() || has_spare {
            return name;
        }
        ModelVersion { model: if siblings == 0 { OTHER_NAME.into() } else { name.model }, version: OTHER_NAME.into() }
    }

    /// Gives a name the lowest number that no version has and that is not `held`.
    pub fn add(&mut self, name: ModelVersion, held: impl Fn(u16) -> bool) -> Option<u16> {
        let taken: hashbrown::HashSet<u16> = self.all().map(|entry| entry.number).collect();
        let number = (0..u16::MAX).find(|number| !taken.contains(number) && !held(*number))?;
        self.insert(NumberedVersion { name, number });
        Some(number)
    }

    pub fn insert(&mut self, entry: NumberedVersion) {
        let hash = |entry: &NumberedVersion| {
            self.hasher.hash_one((entry.name.model.as_bytes(), entry.name.version.as_bytes()))
        };
        *self.per_model.entry(entry.name.model.clone()).or_default() += 1;
        self.entries.insert_unique(hash(&entry), entry, hash);
    }

    /// Returns how many versions gave up their slot.
    pub fn retain(&mut self, needed: impl Fn(u16) -> bool) -> usize {
        let all = std::mem::take(self).entries;
        let before = all.len();
        all.into_iter().filter(|entry| needed(entry.number)).for_each(|entry| self.insert(entry));
        before - self.entries.len()
    }
}
