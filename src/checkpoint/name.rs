//! The names of a shard's objects in the store.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

/// Sorts by how far along the input a checkpoint is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    /// `None` for a task's only shard.
    pub partition: Option<u32>,
    pub offsets_passed: u64,
    pub written_micros: u64,
}

/// Of a file that checkpoints share, without its extension.
pub struct FileName {
    pub partition: Option<u32>,
    pub owner: u64,
    pub serial: u64,
}

pub fn now_micros() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

fn shard(partition: Option<u32>) -> String {
    partition.map_or("all".into(), |partition| partition.to_string())
}

fn parse(stem: &str) -> Option<(Option<u32>, u64, u64)> {
    let [shard, first, second] = stem.split('-').collect::<Vec<_>>()[..] else { return None };
    let partition = if shard == "all" { None } else { Some(shard.parse().ok()?) };
    Some((partition, first.parse().ok()?, second.parse().ok()?))
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{:020}-{}.checkpoint", shard(self.partition), self.offsets_passed, self.written_micros)
    }
}

impl Name {
    pub fn parse(name: &str) -> Option<Self> {
        let (partition, offsets_passed, written_micros) = parse(name.strip_suffix(".checkpoint")?)?;
        Some(Self { partition, offsets_passed, written_micros })
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{}-{}", shard(self.partition), self.owner, self.serial)
    }
}

impl FileName {
    pub fn parse(name: &str) -> Option<Self> {
        let (stem, "ids" | "timers" | "rows") = name.split_once('.')? else { return None };
        parse(stem).map(|(partition, owner, serial)| Self { partition, owner, serial })
    }
}
