//! How much to spend on ids that may name no schema. Any bytes that begin with 0 or 1 look like an id.

use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::SchemaId;

const REMEMBER: Duration = Duration::from_secs(60);
/// For a fresh record, whose schema may have been registered since.
const REMEMBER_BRIEFLY: Duration = Duration::from_secs(1);
const MAX_REMEMBERED: usize = 10_000;
/// So many unknown ids within `REMEMBER` are a flood.
const FLOOD: usize = 100;
/// Registries count ids up, so the next lies no further than this above the highest that was found.
const LIKELY_STEP: u32 = 1 << 22;

#[derive(Default)]
pub struct UnknownIds {
    given_up: HashMap<SchemaId, Instant>,
    /// When the count began, and how many ids have been given up since.
    recent: Option<(Instant, usize)>,
    highest_found: u32,
    has_found_guid: bool,
    lacked_guids: Option<Instant>,
    awaited: Option<SchemaId>,
    waited_in_vain: Option<Instant>,
}

fn is_recent(time: Option<Instant>, now: Instant) -> bool {
    time.is_some_and(|time| now - time < REMEMBER)
}

impl UnknownIds {
    pub fn is_worth_asking(&self, id: SchemaId, fresh: bool, now: Instant) -> bool {
        let remember = if fresh { REMEMBER_BRIEFLY } else { REMEMBER };
        let is_flooded = self.recent.is_some_and(|(since, count)| now - since < REMEMBER && count >= FLOOD);
        let may_exist = match id {
            SchemaId::Number(number) => i32::try_from(number).is_ok() && (!is_flooded || self.is_likely(id, now)),
            SchemaId::Guid(_) => self.is_likely(id, now),
        };
        may_exist && self.given_up.get(&id).is_none_or(|&asked| now - asked >= remember)
    }

    /// Whether a fresh record should wait for the registry to learn its id. Junk gets one wait a minute.
    pub fn waits_for(&mut self, id: SchemaId, now: Instant) -> bool {
        let waits = self.is_likely(id, now) && !self.given_up.contains_key(&id) && !is_recent(self.waited_in_vain, now);
        self.awaited = waits.then_some(id);
        waits
    }

    pub fn give_up(&mut self, id: SchemaId, now: Instant) {
        if self.awaited.take() == Some(id) {
            self.waited_in_vain = Some(now);
        }
        let (since, count) = self.recent.filter(|&(since, _)| now - since < REMEMBER).unwrap_or((now, 0));
        self.recent = Some((since, count + 1));
        if self.given_up.len() >= MAX_REMEMBERED {
            self.given_up.clear();
        }
        self.given_up.insert(id, now);
    }

    pub fn found(&mut self, id: SchemaId) {
        match id {
            SchemaId::Number(number) => self.highest_found = self.highest_found.max(number),
            SchemaId::Guid(_) => self.has_found_guid = true,
        }
    }

    /// The registry has no route for GUIDs, as before Confluent 8.
    pub fn lacks_guids(&mut self, now: Instant) {
        self.lacked_guids = Some(now);
    }

    fn is_likely(&self, id: SchemaId, now: Instant) -> bool {
        match id {
            SchemaId::Number(number) => number.saturating_sub(self.highest_found) <= LIKELY_STEP,
            SchemaId::Guid(_) => self.has_found_guid || !is_recent(self.lacked_guids, now),
        }
    }
}
