//! When a stream has had events, and so how long a silence is normal for it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::engine::Seconds;

/// Part of the stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    pub newest: Option<Seconds>,
    minutes: BTreeSet<u32>,
    #[serde(skip)]
    last_noted: Option<Seconds>,
}

const HOUR: Seconds = 3600;
const DAY: Seconds = 24 * HOUR;

/// The longest silence that is normal for a feed that is loaded each night.
pub const NIGHTLY_SILENCE: Seconds = DAY + 6 * HOUR;

impl Activity {
    /// Long enough to hold a weekend.
    const MEMORY_MINUTES: u32 = 8 * 24 * 60;
    const MIN_SILENCE: Seconds = 600;

    #[inline]
    pub fn note(&mut self, time: Seconds) {
        if self.last_noted.replace(time) == Some(time) {
            return;
        }
        self.newest = self.newest.max(Some(time));
        self.minutes.insert(time / 60);
        let horizon = self.newest.unwrap_or(0) / 60;
        while self.minutes.len() > 3
            && self.minutes.first().is_some_and(|&minute| minute + Self::MEMORY_MINUTES < horizon)
        {
            self.minutes.pop_first();
        }
    }

    pub fn began(&self) -> Option<Seconds> {
        self.minutes.first().map(|minute| minute * 60)
    }

    /// The longest silence that is no cause for alarm, in a task with events since `task_began`.
    pub fn normal_silence(&self, task_began: Seconds) -> Seconds {
        let starts = std::iter::once(task_began / 60).chain(self.minutes.iter().copied());
        let longest = starts.zip(&self.minutes).map(|(from, to)| to.saturating_sub(from) * 60).max();
        let history = self.newest.unwrap_or(0).saturating_sub(task_began);
        match longest {
            Some(longest) if longest <= HOUR || history >= 2 * DAY => {
                (longest + longest.min(6 * HOUR)).max(Self::MIN_SILENCE)
            }
            // It is too early to tell this feed from one that is loaded nightly.
            _ => NIGHTLY_SILENCE,
        }
    }
}
