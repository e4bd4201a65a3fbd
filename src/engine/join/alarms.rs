//! Which rows of a table wait for the clock, at a bit each.

use crate::engine::Seconds;

pub const NEVER: Seconds = Seconds::MAX;

const NEIGHBOURS: usize = u64::BITS as usize;

/// Neighbouring rows share an alarm, which is set to the earliest time that one of them waits for.
pub struct Alarms {
    waiting: Vec<u64>,
    due: Vec<Seconds>,
    next_due: Seconds,
}

impl Default for Alarms {
    fn default() -> Self {
        Self { waiting: Vec::new(), due: Vec::new(), next_due: NEVER }
    }
}

impl Alarms {
    #[inline]
    pub fn set(&mut self, position: usize, at: Seconds) {
        if at == NEVER {
            return;
        }
        let alarm = position / NEIGHBOURS;
        if alarm >= self.due.len() {
            self.waiting.resize(alarm + 1, 0);
            self.due.resize(alarm + 1, NEVER);
        }
        self.waiting[alarm] |= 1 << (position % NEIGHBOURS);
        self.due[alarm] = self.due[alarm].min(at);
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

    /// At most how many rows `ring` would visit.
    pub fn due_by(&self, clock: Seconds) -> usize {
        if !self.are_due(clock) {
            return 0;
        }
        let due = self.due.iter().zip(&self.waiting).filter(|&(&due, _)| due <= clock);
        due.map(|(_, waiting)| waiting.count_ones() as usize).sum()
    }

    /// Visits every row that is due, and some that are not. `visit` says when to come back.
    pub fn ring(&mut self, clock: Seconds, mut visit: impl FnMut(usize) -> Seconds) {
        for alarm in 0..self.due.len() {
            if self.due[alarm] <= clock {
                self.due[alarm] = NEVER;
                let mut waiting = std::mem::take(&mut self.waiting[alarm]);
                while waiting != 0 {
                    let position = alarm * NEIGHBOURS + waiting.trailing_zeros() as usize;
                    waiting &= waiting - 1;
                    self.set(position, visit(position));
                }
            }
        }
        self.next_due = self.due.iter().copied().min().unwrap_or(NEVER);
    }
}
