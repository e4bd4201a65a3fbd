//! Counts by the minute in which they became known, for the detector.
//!
//! A minute is sealed once its stream has been read past it, and never changes again. So the sealed
//! minutes of any number of shards add up to the same counts. What comes later for a sealed minute
//! counts in the first open one, which is about when it became known.

mod batch;
mod chunk;
mod open;

use std::sync::Arc;

pub use batch::{Batch, Count, Measure, REPAIR, Slice, Subject};
pub use chunk::Chunk;
pub use open::Label;
use open::{Key, LabelRules, Numbered, NumberedSlice, Open, Sums};
use serde::{Deserialize, Serialize};

use super::catalog::ModelVersion;
use super::row::NO_CLASS;
use super::{Engine, Seconds, Stream};

/// Minutes since 1970.
pub type Minute = u32;

/// About this many counts are packed together.
const CHUNK_COUNTS: usize = 4096;
/// While no more minutes than this are open, counts still add up in them.
const FEW_MINUTES: usize = 8;

/// Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sealed {
    /// They hold all counts of the sealed minutes, and may hold some of later ones.
    pub chunks: Vec<Arc<Chunk>>,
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
    #[serde(skip)]
    is_repairing: bool,
}

impl Minutes {
    /// The versions that open minutes refer to by number.
    pub fn versions(&self) -> impl Iterator<Item = u16> {
        self.open.iter().flat_map(Open::keys).map(|key| key.version)
    }

    /// Moves the segments to their new positions, and drops those that have none.
    pub fn move_segments(&mut self, position: impl Fn(u8) -> Option<u8>) {
        self.open[Stream::Outcomes as usize].move_segments(position);
    }
}

impl Engine {
    /// Starts counting by the minute, which only the detector needs.
    pub fn keep_minutes(&mut self) {
        self.publish();
        self.journal.keeps_labels = true;
    }

    /// Begins or ends a recount of the outcomes, whose changes the detector is told of as repairs.
    pub(super) fn repair_minutes(&mut self, is_repairing: bool) {
        self.publish();
        (self.minutes.is_repairing, self.journal.keeps_labels) = (is_repairing, is_repairing);
    }

    /// Tells the detector that a measure lacks labels in the open minutes before `until`.
    pub fn mark_incomplete(&mut self, until: Minute, measure: Measure) {
        if until > self.sealed(Stream::Outcomes).until {
            self.publish();
            self.minutes.open[Stream::Outcomes as usize].mark_incomplete(until, measure);
        }
    }

    pub fn sealed(&self, stream: Stream) -> &Sealed {
        &self.minutes.sealed[stream as usize]
    }

    /// Seals a stream's minutes before `until`.
    pub fn seal(&mut self, stream: Stream, until: Minute) {
        if until > self.sealed(stream).until {
            self.publish();
            let counts = self.minutes.open[stream as usize].seal(until);
            self.pack(stream, counts);
            self.minutes.sealed[stream as usize].until = until;
        }
    }

    /// Seals them too, for a reader that takes them at once.
    pub fn take_minutes(&mut self, stream: Stream, until: Minute) -> Batch {
        self.publish();
        let counts = self.minutes.open[stream as usize].seal(until);
        self.name(counts)
    }

    /// Packs the open minutes once they are many, as they are while history is read.
    pub fn pack_minutes(&mut self) {
        for stream in Stream::ALL {
            let open = &mut self.minutes.open[stream as usize];
            if open.len() > CHUNK_COUNTS && open.minutes() > FEW_MINUTES {
                let counts = open.take_before(Minute::MAX);
                self.pack(stream, counts);
            }
        }
    }

    fn pack(&mut self, stream: Stream, mut counts: impl Iterator<Item = (Minute, Key, Sums)>) {
        while let Some(chunk) = Chunk::pack(self.name(counts.by_ref().take(CHUNK_COUNTS * 5 / 4))) {
            self.minutes.sealed[stream as usize].chunks.push(Arc::new(chunk));
        }
    }

    /// Drops the minutes that the detector no longer needs.
    pub fn release_minutes(&mut self, stream: Stream, before: Minute) {
        let sealed = &mut self.minutes.sealed[stream as usize];
        let dropped = sealed.chunks.extract_if(.., |chunk| chunk.minutes.end <= before);
        sealed.from = dropped.map(|chunk| chunk.minutes.end).fold(sealed.from, Minute::max);
    }

    /// Drops the oldest minutes before `now` until the rest fit what `allowed` gives for their bytes.
    /// The detector then has less history to learn from.
    pub fn fit_minutes(&mut self, now: Minute, mut allowed: impl FnMut(usize) -> usize) {
        loop {
            let chunks = || self.minutes.sealed.iter().flat_map(|sealed| &sealed.chunks);
            let bytes = chunks().map(|chunk| chunk.bytes()).sum();
            let oldest = chunks().map(|chunk| chunk.minutes.end).min().filter(|&end| end <= now);
            let fits = bytes <= allowed(bytes);
            let Some(oldest) = oldest.filter(|_| !fits) else { return };
            Stream::ALL.into_iter().for_each(|stream| self.release_minutes(stream, oldest));
        }
    }

    /// For when the journal is about to be cleared.
    pub(super) fn count_minutes(&mut self) {
        let [predictions, labels] = &mut self.minutes.open;
        predictions.add_predictions(&self.journal.changes, &self.journal.thinning);
        labels.add_outcomes(self.tallies.fresh());
        self.count_labels();
    }

    pub(super) fn count_labels(&mut self) {
        for label in &mut self.journal.labels {
            for (segment, slot) in self.segments.iter().zip(&mut label.segments) {
                *slot = segment.holder(*slot, label.predicted_at);
            }
        }
        let rules = LabelRules {
            positive: self.positive,
            precision_after: self.rules.precision_delay(),
            sampled_outcomes: self.rules.sampled_outcomes,
            has_label_sets: self.rules.multilabel,
            is_repair: self.minutes.is_repairing,
        };
        self.minutes.open[Stream::Outcomes as usize].add_labels(&self.journal.labels, rules);
        self.journal.labels.clear();
    }

    pub(super) fn count_skewed_minute(&mut self, version: u16, at: Seconds) {
        if self.journal.keeps_labels {
            self.minutes.open[Stream::Predictions as usize].add_skewed(version, at);
        }
    }

    fn name(&self, counts: impl Iterator<Item = (Minute, Key, Sums)>) -> Batch {
        let class = |number: u16| self.classes.names().get(usize::from(number)).cloned().unwrap_or_default();
        let subject = |subject| match subject {
            Numbered::Outcomes => Subject::Outcomes,
            Numbered::Skewed => Subject::Skewed,
            Numbered::Predictions(number) => Subject::Predictions(class(number)),
            Numbered::Pairs => Subject::Pairs,
            Numbered::Incomplete(measure) => Subject::Incomplete(measure),
            Numbered::Trials(measure, slice) => Subject::Trials(
                measure,
                match slice {
                    NumberedSlice::Whole => Slice::Whole,
                    NumberedSlice::Class(number) => Slice::Class(class(number)),
                    NumberedSlice::Segment(position, slot) => {
                        let segment = &self.segments[usize::from(position)];
                        Slice::Segment(segment.field.as_str().into(), segment.value(slot))
                    }
                },
            ),
        };
        let version = |number| {
            let entry = self.versions.all().find(|entry| entry.number == number);
            entry.map_or_else(ModelVersion::default, |entry| entry.name.clone())
        };
        let counts =
            counts.map(|(minute, Key { version, subject, cohort, delay, predicted }, Sums { amounts, excess })| {
                let excess = excess.map(|sums| sums.map(|sum| sum as f32));
                Count { minute, version, subject: (predicted, subject), cohort, delay, amounts, excess }
            });
        Batch::of(counts, version, |(predicted, numbered)| match predicted {
            NO_CLASS => subject(numbered),
            _ => Subject::Sampled(class(predicted), Box::new(subject(numbered))),
        })
    }
}
