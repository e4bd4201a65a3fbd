//! Which minutes a shard has read to their end, so that the detector may have them.

use super::Counter;
use crate::detect::ShardMinutes;
use crate::engine::{Measure, Minute, Seconds, Stream};
use crate::progress::SETTLE;

/// How long a minute of a live feed stays open for stragglers.
const LIVE_GRACE: Seconds = 10;
/// With more minutes open than this, a shard is still working through the past.
const CURRENT_MINUTES: Minute = 3;
/// A source whose normal silence is longer comes in loads, which the detector allows for by itself.
const LIVE_SILENCE: Seconds = 3600;

/// The minute before which a source has been read, and whether it has no later event.
type Reach = (Minute, bool);

impl Counter {
    /// Seals the minutes that have been read, and returns by stream all that the detector may need.
    pub fn seal(&mut self) -> [ShardMinutes; 2] {
        let predictions @ (predictions_until, predictions_idle) = self.reach_of(0);
        let labels = match self.reach_of_outcomes() {
            // A label also needs its prediction to have been read.
            Some(outcomes @ (until, _)) if predictions_idle || predictions_until >= until => outcomes,
            _ => predictions,
        };
        self.mark_gaps(labels.0);
        [(Stream::Predictions, predictions), (Stream::Outcomes, labels)].map(|(stream, (until, is_idle))| {
            self.engine.seal(stream, until);
            let (predictions, outcomes) = self.progress.sources.split_at(1);
            let newest =
                [predictions, outcomes][stream as usize].iter().filter_map(|source| source.watermark.newest()).max();
            let is_current = until > 0 && newest.unwrap_or(0) / 60 <= until + CURRENT_MINUTES;
            ShardMinutes { sealed: self.engine.sealed(stream).clone(), is_idle, is_current: is_idle || is_current }
        })
    }

    /// The labels lack a quiet source's outcomes and the defaults, and on its return they have its
    /// backlog without the rest.
    fn mark_gaps(&mut self, until: Minute) {
        let is_whole = self.is_caught_up() && self.engine.heard_until() == Seconds::MAX;
        for number in 1..self.quiet.len() {
            let (now, is_major) = (self.now(), self.progress.is_major(number));
            let recovered_at = &mut self.progress.sources[number].recovered_at;
            if self.quiet[number] {
                *recovered_at = Seconds::MAX;
            } else if is_whole {
                *recovered_at = now.min(*recovered_at);
            }
            // The first open minute, which takes the backlog, may be the next one.
            let until = until.min(*recovered_at / 60 + 2);
            if is_major {
                self.engine.mark_incomplete(until, Measure::Recall);
            }
            if is_major || self.task.rules.default_outcome.is_some() {
                self.engine.mark_incomplete(until, Measure::Precision);
            }
        }
    }

    /// `None` if no source of outcomes is expected.
    fn reach_of_outcomes(&self) -> Option<Reach> {
        let expected = (1..self.quiet.len()).filter(|&source| self.expects(source) && !self.quiet[source]);
        let reaches: Vec<_> = expected.map(|source| (source, self.reach_of(source))).collect();
        if reaches.iter().all(|&(_, (_, is_idle))| is_idle) {
            let untils = reaches.iter().map(|&(_, (until, _))| until);
            return (if self.task.counts_silence() { untils.min() } else { untils.max() }).map(|until| (until, true));
        }
        // The others' labels alone would look like a fault of the model, until the source counts as quiet.
        let may_be_stopping =
            |source| self.progress.is_major(source) && self.progress.normal_silence(source) <= LIVE_SILENCE;
        let awaited = reaches
            .into_iter()
            .filter(|&(source, (_, is_idle))| !is_idle || self.task.counts_silence() || may_be_stopping(source));
        awaited.map(|(_, (until, _))| (until, false)).min()
    }

    fn reach_of(&self, source: usize) -> Reach {
        let watermark = &self.progress.sources[source].watermark;
        let (time, newest) = (watermark.time(), watermark.newest());
        match newest {
            _ if !self.is_caught_up() => (time / 60, false),
            None => (0, true),
            Some(newest) if time >= newest => (newest / 60 + 1, true),
            // A watermark that keeps pace shows that no backlog is draining. Only silence has to wait for it.
            Some(newest) if time + SETTLE * 4 / 3 >= self.now() && !self.task.counts_silence() => {
                (newest.min(self.now() - LIVE_GRACE).max(time) / 60, false)
            }
            Some(_) => (time / 60, false),
        }
    }
}
