//! Which rows of a table wait for the clock, at a bit each.

use crate::engine::Seconds;

pub const NEVER: Seconds = Seconds::MAX;

const NEIGHBOURS: usize = u64::BITS as usize;

/// Neighbouring rows share a timer, which is set to the earliest time that one of them waits for.
pub struct RowTimers {
    waiting: Vec<u64>,
    due: Vec<Seconds>,
    next_due: Seconds,
}

impl Default for RowTimers {
    fn default() -> Self {
        Self { waiting: Vec::new(), due: Vec::new(), next_due: NEVER }
    }
}

impl RowTimers {
    #[inline]
    pub fn set(&mut self, position: usize, at: Seconds) {
        if at == NEVER {
            return;
        }
        let timer = position / NEIGHBOURS;
        if timer >= self.due.len() {
            self.waiting.resize(timer + 1, 0);
            self.due.resize(timer + 1, NEVER);
        }
        self.waiting[timer] |= 1 << (position % NEIGHBOURS);
        self.due[timer] = self.due[timer].min(at);
        self.next_due = self.next_due.min(at);
    }

    /// No later than the time that the row waits for.
    #[inline]
    pub fn get(&self, position: usize) -> Seconds {
        match self.waiting.get(position / NEIGHBOURS) {
            Some(waiting) if waiting >> (position % NEIGHBOURS) & 1 == 1 => self.due[position / NEIGHBOURS],
            _ => NEVER,
        }
    }

    pub fn are_due(&self, clock: Seconds) -> bool {
        self.next_due <= clock
    }

    /// At most how many rows `fire` would visit.
    pub fn due_by(&self, clock: Seconds) -> usize {
        if !self.are_due(clock) {
            return 0;
        }
        let due = self.due.iter().zip(&self.waiting).filter(|&(&due, _)| due <= clock);
        due.map(|(_, waiting)| waiting.count_ones() as usize).sum()
    }

    /// Visits every row that is due, and some that are not. `visit` says when to come back.
    pub fn fire(&mut self, clock: Seconds, mut visit: impl FnMut(usize) -> Seconds) {
        for timer in 0..self.due.len() {
            if self.due[timer] <= clock {
                self.due[timer] = NEVER;
                let mut waiting = std::mem::take(&mut self.waiting[timer]);
                while waiting != 0 {
                    let position = timer * NEIGHBOURS + waiting.trailing_zeros() as usize;
                    waiting &= waiting - 1;
                    self.set(position, visit(position));
                }
            }
        }
        self.next_due = self.due.iter().copied().min().unwrap_or(NEVER);
    }
}
