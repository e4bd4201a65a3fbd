//! How far each source of events is known, and which sources of outcomes are waited for.

use serde::{Deserialize, Serialize};

use super::{Activity, Progress, Watermark};
use crate::config::Task;
use crate::engine::{Seconds, follow_source};

/// Part of the stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceProgress {
    pub topic: String,
    pub activity: Activity,
    pub watermark: Watermark,
    /// The usable events so far, of which only the order of size matters.
    pub events: u64,
    /// Whether the engine has been told when its outcomes began.
    pub has_begun: bool,
    /// When it had caught up after it was last quiet. Until it has, the latest time.
    pub recovered_at: Seconds,
}

impl Progress {
    /// Fits the stored sources to the task's. One that is added to a running task says nothing of
    /// the time before `clock`.
    pub fn fit_sources(&mut self, task: &Task, clock: Seconds) {
        let stored = std::mem::take(&mut self.sources);
        let (predictions, outcomes) = stored.split_first().unzip();
        let outcomes = outcomes.unwrap_or_default();
        let added = match outcomes.iter().any(|source| source.has_begun) {
            true => SourceProgress { watermark: Watermark::at(clock), has_begun: true, ..SourceProgress::default() },
            false => SourceProgress::default(),
        };
        self.sources = vec![added; 1 + task.outcomes.len()];
        self.sources[0] = predictions.cloned().unwrap_or_default();
        let before = Vec::from_iter(outcomes.iter().map(|source| &*source.topic));
        let now = Vec::from_iter(task.outcomes.iter().map(|source| &*source.topic));
        for (position, source) in outcomes.iter().enumerate() {
            follow_source(position, &before, &now).into_iter().for_each(|now| self.sources[1 + now] = source.clone());
        }
        self.sources
            .iter_mut()
            .zip(task.sources())
            .for_each(|(progress, source)| progress.topic.clone_from(&source.topic));
    }

    /// When the task had its first event, as far as that is remembered.
    pub fn began(&self) -> Option<Seconds> {
        self.sources.iter().filter_map(|source| source.activity.began()).min()
    }

    /// The longest silence that is no cause for alarm in the source of that number.
    pub fn normal_silence(&self, number: usize) -> Seconds {
        self.sources[number].activity.normal_silence(self.began().unwrap_or(self.now))
    }

    /// Whether a source of outcomes, read to its end, has had no event for longer than is normal for
    /// it, while another has gone on. One that has never had an event has no normal silence.
    pub fn is_quiet(&self, number: usize) -> bool {
        let own = &self.sources[number];
        let others =
            self.sources.iter().enumerate().skip(1).filter(|&(other, source)| other != number && source.events > 0);
        let lead = others.map(|(_, source)| source.watermark.time()).max().unwrap_or(0);
        let is_read = self.topics.iter().filter(|topic| topic.name == own.topic).all(|topic| topic.is_read());
        let Some(newest) = own.watermark.newest().filter(|_| own.events > 0) else { return is_read && lead > 0 };
        let unheard_for = lead.saturating_sub(newest).min(self.now.saturating_sub(own.activity.newest.unwrap_or(0)));
        is_read && own.watermark.time() >= newest && unheard_for > 0 && unheard_for > self.normal_silence(number)
    }

    /// Whether the source has given over a tenth of the outcomes.
    pub fn is_major(&self, number: usize) -> bool {
        self.sources[number].events * 10 > self.sources[1..].iter().map(|source| source.events).sum()
    }
}
