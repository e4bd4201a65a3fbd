//! How one task counts.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{Arrival, Part, Reason, Rejection, Seconds};
use crate::quality::Costs;

/// How far ahead of the wall clock an event may be dated.
pub const FUTURE_SLACK: Seconds = 300;

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub name: String,
    pub length: Seconds,
}

/// One source of outcomes. Part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutcomeSource {
    pub topic: String,
    /// Its outcomes of these times do not count.
    pub ignore: Vec<RangeInclusive<Seconds>>,
}

/// Where among the topics of `now` the source is that had this position among those `before`. A
/// source is known by its topic, and one whose topic has been replaced keeps its position.
pub fn follow_source(position: usize, before: &[&str], now: &[&str]) -> Option<usize> {
    let is_replaced = now.get(position).is_some_and(|topic| !before.contains(topic));
    now.iter().position(|&topic| topic == before[position]).or(is_replaced.then_some(position))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    /// `None` discovers the classes.
    pub classes: Option<Vec<String>>,
    /// Set for binary tasks alone.
    pub positive: Option<String>,
    /// Predictions and outcomes are sets of the classes.
    pub multilabel: bool,
    /// A multiclass task's predictions come with every class's score.
    pub has_rankings: bool,
    /// From the shortest to the longest.
    pub windows: Vec<Window>,
    pub horizon: Seconds,
    pub wait: Option<Seconds>,
    /// A repeat of a prediction within this time is a duplicate. With `None`, every repeat is.
    pub rescore_after: Option<Seconds>,
    pub default_outcome: Option<String>,
    /// The one class that outcomes can have, if there is no other way to get one.
    pub only_outcome: Option<String>,
    pub segments: Vec<String>,
    /// Rising scores at which counts are exact and exported.
    pub thresholds: Vec<f64>,
    /// False when the task's threshold shows that scores are on another scale.
    pub probabilities: bool,
    pub costs: Option<Costs>,
    pub min_recall: Option<f64>,
    pub sources: Vec<OutcomeSource>,
    /// Outcomes exist for a random sample of each predicted class.
    pub sampled_outcomes: bool,
    pub has_unobservable: bool,
    pub has_amounts: bool,
    /// By stream.
    pub has_weights: [bool; 2],
}

impl Rules {
    /// The same task with one window that holds everything, and no horizon.
    pub fn timeless(self) -> Self {
        let all = Window { name: "all".into(), length: Seconds::MAX };
        Self { windows: vec![all], horizon: Seconds::MAX, ..self }
    }

    pub fn is_timeless(&self) -> bool {
        self.horizon == Seconds::MAX
    }

    /// The same task with one window that holds everything and no horizon, but with times that matter.
    pub fn endless(self) -> Self {
        Self { horizon: Seconds::MAX - 1, ..self.timeless() }
    }

    pub fn window_lengths(&self) -> Vec<Seconds> {
        self.windows.iter().map(|window| window.length).collect()
    }

    /// How long after its prediction a pair counts for precision. False alarms are known only once
    /// the default outcome is given, so hits wait for that too.
    pub fn precision_delay(&self) -> Option<Seconds> {
        self.wait.filter(|_| self.default_outcome.is_some())
    }

    /// `source` is a position in `sources`.
    #[inline]
    pub fn ignores(&self, source: u8, at: Seconds) -> bool {
        self.sources.get(usize::from(source)).is_some_and(|source| source.ignore.iter().any(|span| span.contains(&at)))
    }

    /// How long an id is kept.
    pub fn keep(&self) -> Seconds {
        self.horizon.saturating_add(self.horizon.div_ceil(4)).max(self.wait.unwrap_or(0))
    }

    /// The age past which no window holds a pair.
    pub fn reach(&self) -> Seconds {
        self.longest_window().saturating_add(self.longest_window() / 60 + 1)
    }

    pub fn longest_window(&self) -> Seconds {
        self.windows.last().map_or(0, |window| window.length)
    }

    /// Rejects a time that is in the future, or too old for any window that ends at `clock`. While
    /// the clock is far behind, what counts is the oldest time that a first start reads back to.
    #[inline]
    pub fn check_time(&self, at: Seconds, Arrival { now, wall, .. }: Arrival, clock: Seconds) -> Result<(), Rejection> {
        if at > now.max(wall).saturating_add(FUTURE_SLACK) {
            return Err(Reason::Future.at(Part::Timestamp, "is over 5 minutes ahead of the clock"));
        }
        // The first test spares nearly every event the sums.
        if at.saturating_add(self.horizon) < now
            && at.saturating_add(self.history()) < clock.max(now.saturating_sub(self.history()))
        {
            return Err(
                Reason::TooOld.at(Part::Timestamp, "is too old for any window; is it in another unit, such as days?")
            );
        }
        Ok(())
    }

    /// The age past which no record can change a window.
    pub fn history(&self) -> Seconds {
        [self.reach(), self.keep(), self.wait.unwrap_or(0), FUTURE_SLACK].into_iter().fold(0, Seconds::saturating_add)
    }
}
