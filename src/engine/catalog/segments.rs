//! The values that a segment is broken down by.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::{Name, OTHER_NAME};
use crate::engine::Seconds;

const MAX_VALUES: usize = 100;
pub const MISSING_NAME: &str = "__missing__";

/// The prediction was read before this segment was configured.
pub const UNRECORDED: u8 = u8::MAX;
pub const OTHER: u8 = u8::MAX - 1;
pub const MISSING: u8 = u8::MAX - 2;

#[derive(Clone, Serialize, Deserialize)]
struct Slot {
    value: Name,
    /// Predictions from before this time belong to a value that held the slot earlier.
    since: Seconds,
    last_used: Seconds,
}

/// The values of one segment that are counted by name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Segment {
    pub field: String,
    slots: Vec<Slot>,
    #[serde(skip)]
    numbers: HashMap<Box<[u8]>, u8>,
    /// No slot was last used before this, which spares most searches for a stale one.
    #[serde(skip)]
    stalest: Seconds,
}

impl Segment {
    pub fn new(field: &str, known: Option<&Self>) -> Self {
        let slots = known.map(|known| known.slots.clone()).unwrap_or_default();
        let numbers = slots.iter().zip(0..).map(|(slot, number)| (slot.value.as_bytes().into(), number)).collect();
        Self { field: field.into(), slots, numbers, stalest: 0 }
    }

    /// By slot.
    pub fn values(&self) -> Vec<Name> {
        self.slots.iter().map(|slot| slot.value.clone()).collect()
    }

    pub fn value(&self, number: u8) -> Name {
        let unnamed = || if number == MISSING { MISSING_NAME } else { OTHER_NAME }.into();
        self.slots.get(usize::from(number)).map_or_else(unnamed, |slot| slot.value.clone())
    }

    /// The slot that a prediction was filed under, unless it has changed hands since.
    pub fn holder(&self, number: u8, predicted_at: Seconds) -> u8 {
        let has_changed = self.slots.get(usize::from(number)).is_some_and(|slot| predicted_at < slot.since);
        if has_changed { OTHER } else { number }
    }

    /// The slot of a known value, held at least until the time `counts_at`.
    pub fn find(&mut self, value: &[u8], counts_at: Seconds) -> Option<u8> {
        let number = match value {
            b"" | b"__missing__" => return Some(MISSING),
            b"__other__" => return Some(OTHER),
            _ => *self.numbers.get(value)?,
        };
        let slot = &mut self.slots[usize::from(number)];
        slot.last_used = slot.last_used.max(counts_at);
        Some(number)
    }

    /// Gives a new value a free slot, or one last used before `stale_before`.
    pub fn add(&mut self, value: &[u8], counts_at: Seconds, stale_before: Seconds) -> Option<u8> {
        let slot =
            |since| Slot { value: String::from_utf8_lossy(value).into(), since, last_used: counts_at.max(since) };
        let number = if self.slots.len() < MAX_VALUES {
            self.slots.push(slot(0));
            self.slots.len() - 1
        } else {
            let number = self.stale_place(stale_before)?;
            let since = self.slots[number].last_used + 1;
            let previous = std::mem::replace(&mut self.slots[number], slot(since));
            self.numbers.remove(previous.value.as_bytes());
            number
        };
        self.numbers.insert(value.into(), number as u8);
        Some(number as u8)
    }

    fn stale_place(&mut self, stale_before: Seconds) -> Option<usize> {
        if self.stalest >= stale_before {
            return None;
        }
        let (number, slot) = self.slots.iter().enumerate().min_by_key(|(_, slot)| slot.last_used)?;
        self.stalest = slot.last_used;
        (self.stalest < stale_before).then_some(number)
    }

    /// The slot under which a pair counts, given the one that its prediction was filed under.
    pub fn count(&mut self, number: u8, predicted_at: Seconds, counts_at: Seconds) -> u8 {
        let number = self.holder(number, predicted_at);
        if let Some(slot) = self.slots.get_mut(usize::from(number)) {
            slot.last_used = slot.last_used.max(counts_at);
        }
        number
    }
}
