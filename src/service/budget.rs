//! Shares memory and disk among the shards of the process.

use std::ffi::c_long;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use mimalloc::sys;

const MIN_WINDOW_BYTES: usize = 150_000_000;
const MIN_MINUTE_BYTES: usize = 32_000_000;

#[derive(Clone)]
pub struct Budgets {
    /// Past this, ids go to disk.
    pub ids: Arc<Budget>,
    /// Past this, the oldest ids on disk are thinned.
    pub disk: Arc<Budget>,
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
    /// The allocator keeps freed memory for a while, which is faster. It can come to twice what the
    /// windows hold, so that stops once they fill a quarter of their budget.
    pub fn steer_allocator(&self) {
        const PURGE_DELAY: sys::mi_option_t = sys::mi_option_purge_delay;
        static USUAL_DELAY: LazyLock<c_long> = LazyLock::new(|| mimalloc::option_get(PURGE_DELAY));
        let (usual, is_short) = (*USUAL_DELAY, self.windows.used_bytes.load(Relaxed) > self.windows.max_bytes / 4);
        mimalloc::option_set(PURGE_DELAY, if is_short { 0 } else { usual });
    }

    pub fn new(max_memory_bytes: usize, max_disk_bytes: u64) -> Self {
        Self {
            ids: Budget::new(max_memory_bytes),
            disk: Budget::new(max_disk_bytes as usize),
            windows: Budget::new(MIN_WINDOW_BYTES.max(max_memory_bytes / 8)),
            minutes: Budget::new(MIN_MINUTE_BYTES.max(max_memory_bytes / 8)),
        }
    }
}
