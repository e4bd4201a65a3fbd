//! One slice's trials of the last weeks, by the minute at first and by the hour when older.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::season::Season;
use crate::detect::trials::{Packed, Sample};
use crate::detect::{HOUR, Trials};
use crate::engine::Minute;

/// From these ages on, trials are merged into stretches of these widths.
const RESOLUTIONS: [(Minute, Minute); 2] = [(12 * HOUR, HOUR), (2 * HOUR, 10)];
/// More excess misses than this in two minutes are an incident, related or not.
const MAX_BURST: f64 = 50.0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stretch {
    pub start: Minute,
    trials: Packed,
}

impl Stretch {
    pub fn trials(self) -> Trials {
        self.trials.into()
    }

    pub fn sample(self, season: &Season) -> Sample {
        season.sample(self.start, self.trials())
    }
}

/// Oldest first, without the stretches that had no trials.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    pub stretches: Vec<Stretch>,
    merged_in_hour: u32,
}

impl History {
    pub fn add(&mut self, minute: Minute, trials: Trials) {
        if std::mem::replace(&mut self.merged_in_hour, minute / HOUR) != minute / HOUR {
            self.merge_old(minute / HOUR * HOUR);
        }
        match self.stretches.last_mut() {
            Some(last) if last.start >= minute => last.trials += trials,
            _ => {
                // Doubling would nearly double the detector's memory.
                self.stretches.reserve_exact(if self.stretches.len() == self.stretches.capacity() { 32 } else { 0 });
                self.stretches.push(Stretch { start: minute, trials: trials.into() });
            }
        }
    }

    fn merge_old(&mut self, now: Minute) {
        let start = |stretch: &Stretch| {
            let resolution = RESOLUTIONS.into_iter().find(|&(age, _)| stretch.start + age < now);
            resolution.map_or(stretch.start, |(_, width)| stretch.start / width * width)
        };
        // The stretches before the last merge's first were hours already.
        let newest = self.stretches.last().map_or(0, |last| last.start);
        let mut recent = self.stretches.split_off(self.index(newest.saturating_sub(14 * HOUR) / HOUR * HOUR));
        recent.iter_mut().for_each(|stretch| stretch.start = start(stretch));
        recent.dedup_by(|next, kept| {
            kept.trials += if next.start == kept.start { next.trials() } else { Trials::default() };
            next.start == kept.start
        });
        self.stretches.append(&mut recent);
    }

    /// Of the first stretch that starts at or after `minute`.
    pub fn index(&self, minute: Minute) -> usize {
        self.stretches.partition_point(|stretch| stretch.start < minute)
    }

    pub fn within(&self, minutes: Range<Minute>) -> &[Stretch] {
        &self.stretches[self.index(minutes.start)..self.index(minutes.end)]
    }

    pub fn sample(&self, minutes: Range<Minute>, season: &Season) -> Sample {
        self.within(minutes).iter().map(|stretch| stretch.sample(season)).sum()
    }

    pub fn cut(&mut self, minutes: Range<Minute>) {
        self.stretches.drain(self.index(minutes.start)..self.index(minutes.end));
    }

    pub fn rescale_before(&mut self, minute: Minute, factors: Trials) {
        let before = self.stretches.iter_mut().take_while(|stretch| stretch.start < minute);
        before.for_each(|stretch| stretch.trials.rescale(factors));
    }

    /// The misses of the worst two minutes since `from`, beyond what the rest of that time or the
    /// baseline's `odds` explain. Six payments on one stolen card are one event.
    pub fn burst(&self, from: Minute, all: Trials, odds: f64) -> f64 {
        let stretches = &self.stretches[self.index(from)..];
        let excess = |(index, first): (usize, &Stretch)| {
            let second = stretches.get(index + 1).filter(|second| second.start == first.start + 1);
            let run = first.trials() + second.map(|second| second.trials()).unwrap_or_default();
            let rest = (all - run).clamped();
            let expected = run.hits.max(0.0) * odds.max(rest.misses / (rest.hits + 5.0));
            run.misses - expected - 2.0 * (expected + 1.0).sqrt()
        };
        stretches.iter().enumerate().map(excess).fold(0.0, f64::max).min(MAX_BURST)
    }
}
