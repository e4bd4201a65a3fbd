//! How much a reader fetches at a time.
//!
//! librdkafka decompresses a whole fetch at once, to as much as a thousand times its size. Yet it sends
//! a broker one fetch at a time, so small ones are slow. They begin small, and grow only when the reader
//! waits for a backlog and has seen how much memory a fetch takes.

use std::time::{Duration, Instant};

const SMALLEST: usize = 16 << 10;
/// Enough for a broker close by, and the records stay in the cache.
const LARGEST_NEAR: usize = 768 << 10;
const LARGEST_FAR: usize = 4 << 20;
/// A broker that takes this long to answer is far.
const FAR: Duration = Duration::from_millis(5);
/// What a grown fetch should take in memory.
const BUDGET: usize = 32 << 20;
/// A change takes a new client, so it must be worth one.
const MIN_GROWTH: usize = 4;
const MIN_FETCHES_BEHIND: u64 = 16;
const MIN_WAITS: u32 = 3;
const OBSERVE: Duration = Duration::from_millis(100);
const SHRINK_AFTER: Duration = Duration::from_secs(30);

/// The records that the client had ready when the reader came for more.
#[derive(Clone, Copy, Default)]
pub struct Ready {
    pub records: usize,
    /// In memory, so decompressed.
    pub bytes: usize,
}

/// From one arrival of records to a later one.
struct Observation {
    began: Instant,
    most: Ready,
    waits: u32,
    waited: Duration,
}

pub struct FetchSize {
    bytes: usize,
    /// What the smallest fetch took in memory.
    smallest_held: usize,
    /// When more than that last came at once.
    needed_at: Instant,
    waiting_since: Option<Instant>,
    observation: Option<Observation>,
}

impl FetchSize {
    pub fn new(now: Instant) -> Self {
        Self { bytes: SMALLEST, smallest_held: 0, needed_at: now, waiting_since: None, observation: None }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes note of each visit to the client's queue. `lag` gives the records that are left to fetch.
    pub fn observe(&mut self, now: Instant, ready: Ready, lag: impl FnOnce() -> u64) {
        if ready.bytes > self.smallest_held / 2 {
            self.needed_at = now;
        }
        // The second holds when records begin to compress far better than they did.
        if self.bytes > SMALLEST && (now - self.needed_at > SHRINK_AFTER || ready.bytes > 4 * BUDGET) {
            *self = Self::new(now);
        } else if ready.records == 0 {
            self.waiting_since.get_or_insert(now);
        } else if let Some(seen) = self.arrival(now, ready)
            && seen.waited > (now - seen.began) / 10
            && let Some(larger) = self.larger(&seen)
            && lag() > MIN_FETCHES_BEHIND * seen.most.records as u64
        {
            let smallest_held = if self.bytes == SMALLEST { seen.most.bytes } else { self.smallest_held };
            *self = Self { bytes: larger, smallest_held, ..Self::new(now) };
        }
    }

    /// The observation that this arrival completes.
    fn arrival(&mut self, now: Instant, ready: Ready) -> Option<Observation> {
        let waiting_since = self.waiting_since.take();
        let Some(seen) = &mut self.observation else {
            self.observation = Some(Observation { began: now, most: ready, waits: 0, waited: Duration::ZERO });
            return None;
        };
        seen.most = std::cmp::max_by_key(seen.most, ready, |ready| ready.bytes);
        if let Some(since) = waiting_since {
            seen.waits += 1;
            seen.waited += now - since;
        }
        self.observation.take_if(|seen| now - seen.began >= OBSERVE && seen.waits >= MIN_WAITS)
    }

    fn larger(&self, seen: &Observation) -> Option<usize> {
        let largest = if seen.waited / seen.waits < FAR { LARGEST_NEAR } else { LARGEST_FAR };
        let growth = BUDGET / seen.most.bytes.max(1);
        Some(self.bytes.saturating_mul(growth).min(largest))
            .filter(|&larger| growth >= MIN_GROWTH && larger > self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BACKLOG: u64 = 100_000_000;

    struct Link {
        size: FetchSize,
        now: Instant,
    }

    impl Link {
        fn new() -> Self {
            let now = Instant::now();
            Self { size: FetchSize::new(now), now }
        }

        /// Fetches 2000 times, and gives the size that it ends with. `held` is the memory that a size takes.
        fn run(&mut self, wait_ms: u64, work_ms: u64, lag: u64, held: impl Fn(usize) -> usize) -> usize {
            for _ in 0..2000 {
                if wait_ms > 0 {
                    self.size.observe(self.now, Ready::default(), || lag);
                    self.now += Duration::from_millis(wait_ms);
                }
                let bytes = held(self.size.bytes());
                self.size.observe(self.now, Ready { records: bytes / 500, bytes }, || lag);
                self.now += Duration::from_millis(work_ms);
            }
            self.size.bytes()
        }
    }

    #[test]
    fn fetches_grow_as_far_as_the_distance_needs() {
        assert_eq!(Link::new().run(50, 1, BACKLOG, |size| size * 2), LARGEST_FAR);
        assert_eq!(Link::new().run(1, 1, BACKLOG, |size| size * 2), LARGEST_NEAR);
    }

    #[test]
    fn fetches_grow_past_a_batch_that_comes_whole_at_any_size() {
        assert_eq!(Link::new().run(50, 1, BACKLOG, |size| size.max(1 << 20) * 2), LARGEST_FAR);
    }

    #[test]
    fn fetches_stay_within_the_budget_however_well_they_compress() {
        for ratio in [10, 30, 100, 300, 1000] {
            assert!(Link::new().run(50, 1, BACKLOG, |size| size * ratio) * ratio <= BUDGET, "{ratio}");
        }
    }

    #[test]
    fn fetches_stay_small_without_a_backlog_or_much_waiting() {
        assert_eq!(Link::new().run(100, 1, 50, |_| 10_000), SMALLEST);
        assert_eq!(Link::new().run(0, 5, BACKLOG, |size| size), SMALLEST);
        assert_eq!(Link::new().run(1, 50, BACKLOG, |size| size), SMALLEST);
    }

    #[test]
    fn fetches_shrink_when_small_ones_would_do_or_large_ones_swell() {
        for (held, wanted) in [(1000, SMALLEST), (500_000, LARGEST_FAR), (10 * BUDGET, SMALLEST)] {
            let mut link = Link::new();
            link.run(50, 1, BACKLOG, |size| size);
            assert_eq!(link.run(100, 1, 0, |_| held), wanted, "{held}");
        }
    }
}
