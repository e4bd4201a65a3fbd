//! The hours in which a model stumbles again and again.
//!
//! A pattern that is finer than the hour, such as a backlog that is cleared on Monday mornings,
//! looks like a short fault each time. So no incident opens in an hour that has had one lately. A
//! real fault is then seen when that hour is over.

use serde::{Deserialize, Serialize};

use crate::detect::{DAY, HOUR, WEEK};
use crate::engine::Minute;

const MEMORY: Minute = 5 * WEEK + DAY;
/// A longer incident is no stumble.
pub const LONGEST: Minute = 6 * HOUR;

/// Hours since 1970, oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Habits(Vec<u32>);

impl Habits {
    pub fn note(&mut self, minute: Minute) {
        self.0.retain(|&hour| hour * HOUR + MEMORY > minute && hour != minute / HOUR);
        self.0.push(minute / HOUR);
    }

    /// Whether this hour of the week has had a stumble, or this hour of the day has had two.
    pub fn include(&self, minute: Minute) -> bool {
        let earlier = self.0.iter().filter(|&&hour| hour < minute / HOUR && hour * HOUR + MEMORY > minute);
        let at_this_time =
            |hours: u32| earlier.clone().filter(|&&hour| (minute / HOUR - hour).is_multiple_of(hours)).count();
        at_this_time(WEEK / HOUR) > 0 || at_this_time(DAY / HOUR) > 1
    }
}
