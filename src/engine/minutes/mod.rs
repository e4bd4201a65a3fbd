//! Counts by the minute in which they became known, for the detector.
//!
//! A minute is sealed once its stream has been read past it, and never changes again. So the sealed
//! minutes of any number of shards add up to the same counts. What comes later for a sealed minute
//! counts in the first open one, which is about when it became known.

mod batch;
mod open;

use std::collections::VecDeque;
use std::sync::Arc;

pub use batch::{Batch, Count, Measure, Slice, Subject};
pub use open::Label;
use open::{Key, Numbered, NumberedSlice, Open};
use serde::{Deserialize, Serialize};

use super::catalog::ModelVersion;
use super::{Engine, Seconds, Stream};

/// Minutes since 1970.
pub type Minute = u32;

/// Past this, the oldest batches that the detector has not confirmed are dropped.
const MAX_SEALED_BYTES: usize = 64_000_000;

/// Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sealed {
    pub batches: VecDeque<Arc<Batch>>,
    /// The minutes before this one have been dropped.
    pub from: Minute,
    /// The first open minute.
    pub until: Minute,
}

/// By stream: the predictions, and the labels. Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Minutes {
    open: [Open; 2],
    sealed: [Sealed; 2],
    sealed_bytes: [usize; 2],
}

impl Minutes {
    pub fn bytes(&self) -> usize {
        self.open.iter().map(Open::bytes).chain(self.sealed_bytes).sum()
    }

    /// The versions that open minutes refer to by number.
    pub fn versions(&self) -> impl Iterator<Item = u16> {
        self.open.iter().flat_map(Open::keys).map(|key| key.version)
    }

    /// Moves the segments to their new positions, and drops those that have none.
    pub fn move_segments(&mut self, position: impl Fn(u8) -> Option<u8>) {
        self.open[Stream::Outcomes as usize].move_segments(position);
    }

    fn drop_oldest_while(&mut self, stream: Stream, goes: impl Fn(&Batch, usize) -> bool) {
        let (sealed, bytes) = (&mut self.sealed[stream as usize], &mut self.sealed_bytes[stream as usize]);
        while let Some(batch) = sealed.batches.pop_front_if(|batch| goes(batch, *bytes)) {
            (sealed.from, *bytes) = (batch.until(), *bytes - batch.bytes());
        }
    }
}

impl Engine {
    /// Starts counting by the minute, which only the detector needs.
    pub fn keep_minutes(&mut self) {
        self.publish();
        self.journal.keeps_labels = true;
    }

    pub fn sealed(&self, stream: Stream) -> &Sealed {
        &self.minutes.sealed[stream as usize]
    }

    /// Seals a stream's minutes before `until`.
    pub fn seal(&mut self, stream: Stream, until: Minute) {
        if until <= self.sealed(stream).until {
            return;
        }
        self.publish();
        let counts = self.minutes.open[stream as usize].take_before(until);
        let batch = self.name(counts);
        self.minutes.sealed_bytes[stream as usize] += batch.bytes();
        let sealed = &mut self.minutes.sealed[stream as usize];
        sealed.batches.extend((!batch.counts.is_empty()).then(|| Arc::new(batch)));
        sealed.until = until;
        self.minutes.drop_oldest_while(stream, |batch, bytes| bytes - batch.bytes() > MAX_SEALED_BYTES);
    }

    /// Drops the minutes that the detector no longer needs.
    pub fn release_minutes(&mut self, stream: Stream, before: Minute) {
        self.minutes.drop_oldest_while(stream, |batch, _| batch.until() <= before);
    }

    /// For when the journal is about to be cleared.
    pub(super) fn count_minutes(&mut self) {
        let [predictions, labels] = &mut self.minutes.open;
        predictions.add_predictions(&self.journal.changes);
        labels.add_outcomes(self.tallies.fresh());
        // Only then are a class's false alarms known, so its hits are counted for precision then too.
        let defaults_after = self.rules.wait.filter(|_| self.rules.default_outcome.is_some());
        for label in &mut self.journal.labels {
            for (segment, place) in self.segments.iter().zip(&mut label.segments) {
                *place = segment.holder(*place, label.predicted_at);
            }
        }
        labels.add_labels(&self.journal.labels, self.positive, defaults_after);
        self.journal.labels.clear();
    }

    pub(super) fn count_skewed_minute(&mut self, version: u16, at: Seconds) {
        if self.journal.keeps_labels {
            self.minutes.open[Stream::Predictions as usize].add_skewed(version, at);
        }
    }

    fn name(&self, counts: impl Iterator<Item = (Minute, Key, [i32; 2])>) -> Batch {
        let class = |number: u16| self.classes.names().get(usize::from(number)).cloned().unwrap_or_default();
        let subject = |subject| match subject {
            Numbered::Outcomes => Subject::Outcomes,
            Numbered::Skewed => Subject::Skewed,
            Numbered::Predictions(number) => Subject::Predictions(class(number)),
            Numbered::Pairs => Subject::Pairs,
            Numbered::Trials(measure, slice) => Subject::Trials(
                measure,
                match slice {
                    NumberedSlice::Whole => Slice::Whole,
                    NumberedSlice::Class(number) => Slice::Class(class(number)),
                    NumberedSlice::Segment(position, place) => {
                        let segment = &self.segments[usize::from(position)];
                        Slice::Segment(segment.field.as_str().into(), segment.value(place))
                    }
                },
            ),
        };
        let version = |number| {
            let entry = self.versions.all().find(|entry| entry.number == number);
            entry.map_or_else(ModelVersion::default, |entry| entry.name.clone())
        };
        let counts = counts.map(|(minute, Key { version, subject, cohort, delay }, amounts)| Count {
            minute,
            version,
            subject,
            cohort,
            delay,
            amounts,
        });
        Batch::of(counts, version, subject)
    }
}
