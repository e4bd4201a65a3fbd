//! What time it is now, on a host whose wall clock may step.
//!
//! A step forward would empty the windows for good. So time passes by the monotonic clock, and
//! follows a step of the wall clock only when events bear it out or it has lasted.

use crate::engine::{FUTURE_SLACK, Seconds};

/// Both clocks are read in whole seconds, and one may be slewed.
const DRIFT: Seconds = 2;
/// A step that has lasted this long is taken for a correction.
const STEP_LASTS: Seconds = 600;
/// A start later than this after the stored clock is a step too.
const USUAL_DOWNTIME: Seconds = 86_400;

/// One reading of the host's clocks.
#[derive(Clone, Copy, Debug)]
pub struct HostTime {
    pub wall: Seconds,
    /// Seconds on a clock that never steps.
    pub uptime: Seconds,
}

#[derive(Debug)]
pub struct Present {
    now: Seconds,
    uptime: Seconds,
    newest_event: Seconds,
    /// The uptime since which the wall clock has differed with nothing to speak against it.
    step_since: Option<Seconds>,
}

impl Present {
    /// `stored` is the present as a checkpoint last knew it, or 0.
    pub fn new(host: HostTime, stored: Seconds) -> Self {
        let is_plausible = stored == 0 || (stored..=stored.saturating_add(USUAL_DOWNTIME)).contains(&host.wall);
        Self {
            now: if is_plausible { host.wall } else { stored },
            uptime: host.uptime,
            newest_event: 0,
            step_since: None,
        }
    }

    pub fn now(&self) -> Seconds {
        self.now
    }

    /// How far the wall clock is ahead of the present, if that is more than events may be.
    pub fn step(&self, host: HostTime) -> Option<i64> {
        (host.wall.abs_diff(self.now) > FUTURE_SLACK).then(|| i64::from(host.wall) - i64::from(self.now))
    }

    /// `newest_event` is the latest time, Kafka's or its own, of an event read so far.
    pub fn update(&mut self, host: HostTime, newest_event: Seconds) {
        let steady = self.now + host.uptime.saturating_sub(self.uptime);
        let steady = steady.max(newest_event.min(host.wall));
        let has_news = newest_event > std::mem::replace(&mut self.newest_event, newest_event);
        let (off_wall, off_steady) = (newest_event.abs_diff(host.wall), newest_event.abs_diff(steady));
        let is_refuted = newest_event > host.wall.saturating_add(FUTURE_SLACK)
            || (has_news && self.now.abs_diff(newest_event) <= FUTURE_SLACK && off_steady < off_wall);
        let since = self.step_since.filter(|_| !is_refuted).unwrap_or(host.uptime);
        let follows = host.wall.abs_diff(steady) <= DRIFT
            || (off_wall <= FUTURE_SLACK && off_wall < off_steady && off_steady > FUTURE_SLACK)
            || host.uptime - since >= STEP_LASTS;
        (self.now, self.step_since) = if follows { (host.wall, None) } else { (steady, Some(since)) };
        self.uptime = host.uptime;
    }
}
