//! Shares memory among the shards of the process.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const MIN_WINDOW_BYTES: usize = 150_000_000;
const MIN_MINUTE_BYTES: usize = 32_000_000;

#[derive(Clone)]
pub struct Budgets {
    pub ids: Arc<Budget>,
    /// Past this, score bins get coarser.
    pub windows: Arc<Budget>,
    /// For the counts that wait for the detector. Past this, the oldest are dropped.
    pub minutes: Arc<Budget>,
}

pub struct Budget {
    max_bytes: usize,
    used_bytes: AtomicUsize,
    claims: AtomicUsize,
}

/// One shard's part of the budget.
pub struct Claim {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Budget {
    fn new(max_bytes: usize) -> Arc<Self> {
        Arc::new(Self { max_bytes, used_bytes: AtomicUsize::new(0), claims: AtomicUsize::new(0) })
    }

    pub fn is_exceeded(&self) -> bool {
        self.used_bytes.load(Relaxed) > self.max_bytes
    }

    pub fn claim(self: &Arc<Self>) -> Claim {
        self.claims.fetch_add(1, Relaxed);
        Claim { budget: self.clone(), bytes: 0 }
    }
}

impl Claim {
    /// Reports what the shard uses and returns what it may use: all that the others leave, and
    /// never less than an equal share, so that a large task cannot starve a small one.
    pub fn allowance(&mut self, bytes: usize) -> usize {
        let Budget { max_bytes, used_bytes, claims } = &*self.budget;
        let others = used_bytes.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed) - self.bytes;
        self.bytes = bytes;
        max_bytes.saturating_sub(others).max(max_bytes / claims.load(Relaxed))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.allowance(0);
        self.budget.claims.fetch_sub(1, Relaxed);
    }
}

impl Budgets {
    pub fn new(max_memory_bytes: usize) -> Self {
        Self {
            ids: Budget::new(max_memory_bytes),
            windows: Budget::new(MIN_WINDOW_BYTES.max(max_memory_bytes / 8)),
            minutes: Budget::new(MIN_MINUTE_BYTES.max(max_memory_bytes / 8)),
        }
    }
}
