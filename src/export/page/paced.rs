//! A cache that keeps each value for longer the more it cost to build, which bounds the CPU that pages take.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Building a value takes at most one part in this many of the time.
const TIME_SHARE: u32 = 150;
const SHORTEST_LIFE: Duration = Duration::from_secs(1);
/// Building also takes long on a machine that is starved, and that must not freeze the page.
const LONGEST_LIFE: Duration = Duration::from_secs(120);
const MAX_ENTRIES: usize = 256;

pub struct Paced<K, V>(Mutex<Vec<Entry<K, V>>>);

struct Entry<K, V> {
    key: K,
    value: Arc<V>,
    built_at: Instant,
    life: Duration,
}

impl<K, V> Default for Paced<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V> Paced<K, V> {
    /// The value and its age.
    pub fn get(&self, key: K, build: impl FnOnce() -> V) -> (Arc<V>, Duration) {
        let mut entries = self.0.lock();
        entries.retain(|entry| entry.built_at.elapsed() < entry.life);
        if let Some(entry) = entries.iter().find(|entry| entry.key == key) {
            return (entry.value.clone(), entry.built_at.elapsed());
        }
        let (built_at, value) = (Instant::now(), Arc::new(build()));
        let life = (built_at.elapsed() * TIME_SHARE).clamp(SHORTEST_LIFE, LONGEST_LIFE);
        entries.insert(0, Entry { key, value: value.clone(), built_at, life });
        entries.truncate(MAX_ENTRIES);
        (value, built_at.elapsed())
    }
}
