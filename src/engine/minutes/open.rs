//! The minutes of one stream that can still change.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::{Measure, Minute};
use crate::engine::catalog::UNRECORDED;
use crate::engine::journal::{Change, Fact};
use crate::engine::spill::Thinning;
use crate::engine::tally::Tally;
use crate::engine::{MAX_SEGMENTS, Seconds};

/// With a wait this long, what is due at its end is held by the hour, which bounds its memory.
const LONG_WAIT: Seconds = 86_400;

/// A prediction gains a class as its label, or loses it.
#[derive(Clone, Copy)]
pub struct Label {
    pub at: Seconds,
    pub predicted_at: Seconds,
    pub version: u16,
    pub predicted: u16,
    pub actual: u16,
    pub delta: i32,
    /// False for the default outcome.
    pub is_real: bool,
    pub segments: [u8; MAX_SEGMENTS],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum NumberedSlice {
    Whole,
    Class(u16),
    Segment(u8, u8),
}

/// A `Subject` in the shard's own numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum Numbered {
    Outcomes,
    Skewed,
    Predictions(u16),
    Pairs,
    Trials(Measure, NumberedSlice),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub version: u16,
    pub subject: Numbered,
    pub cohort: u32,
    pub delay: u8,
}

type Counts = HashMap<Key, [i32; 2]>;

/// Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Open {
    minutes: BTreeMap<Minute, Counts>,
    first: Minute,
    keys: usize,
}

impl Key {
    fn of(version: u16, subject: Numbered) -> Self {
        Self { version, subject, cohort: 0, delay: 0 }
    }
}

impl Open {
    pub fn len(&self) -> usize {
        self.keys
    }

    pub fn minutes(&self) -> usize {
        self.minutes.len()
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.minutes.values().flat_map(HashMap::keys)
    }

    /// What comes for those minutes from now on counts in `until`.
    pub fn seal(&mut self, until: Minute) -> impl Iterator<Item = (Minute, Key, [i32; 2])> + use<> {
        self.first = until;
        self.take_before(until)
    }

    pub fn take_before(&mut self, until: Minute) -> impl Iterator<Item = (Minute, Key, [i32; 2])> + use<> {
        let later = self.minutes.split_off(&until);
        let taken = std::mem::replace(&mut self.minutes, later);
        self.keys -= taken.values().map(HashMap::len).sum::<usize>();
        let counts = taken
            .into_iter()
            .flat_map(|(minute, counts)| counts.into_iter().map(move |(key, sums)| (minute, key, sums)));
        counts.filter(|&(_, _, amounts)| amounts != [0; 2])
    }

    pub fn move_segments(&mut self, position: impl Fn(u8) -> Option<u8>) {
        let moved = |(mut key, amounts): (Key, _)| {
            if let Numbered::Trials(_, NumberedSlice::Segment(segment, _)) = &mut key.subject {
                *segment = position(*segment)?;
            }
            Some((key, amounts))
        };
        self.minutes.values_mut().for_each(|counts| *counts = counts.drain().filter_map(moved).collect());
        self.keys = self.keys().count();
    }

    /// Events come mostly in order of time, so a minute is looked up once for each run of them.
    fn add<T>(&mut self, events: &[T], time: impl Fn(&T) -> Seconds, count: impl Fn(&T, Minute, &mut Counts)) {
        for run in events.chunk_by(|one, next| time(one) / 60 == time(next) / 60) {
            let minute = self.first.max(time(&run[0]) / 60);
            let counts = self.minutes.entry(minute).or_default();
            let known = counts.len();
            run.iter().for_each(|event| count(event, minute, counts));
            self.keys += counts.len() - known;
        }
    }

    pub fn add_predictions(&mut self, changes: &[Change], thinning: &Thinning) {
        let made = changes.iter().filter(|change| change.fact == Fact::Made);
        let weight = |change: &Change| change.delta * thinning.weight(change.at, change.rank);
        let made: Vec<_> = made.map(|change| (change.at, change.version, change.predicted, weight(change))).collect();
        self.add(
            &made,
            |&(at, ..)| at,
            |&(_, version, class, weight), _, counts| {
                add(counts, Key::of(version, Numbered::Predictions(class)), [weight, 0]);
            },
        );
    }

    pub fn add_skewed(&mut self, version: u16, at: Seconds) {
        self.add(&[at], |&at| at, |_, _, counts| add(counts, Key::of(version, Numbered::Skewed), [1, 0]));
    }

    pub fn add_outcomes(&mut self, tallies: &[(Seconds, Tally, i64)]) {
        self.add(
            tallies,
            |&(at, ..)| at,
            |&(_, tally, events), _, counts| {
                let amounts =
                    [Tally::Outcome, Tally::RejectedOutcome].map(|kind| i32::from(tally == kind) * events as i32);
                add(counts, Key::of(u16::MAX, Numbered::Outcomes), amounts);
            },
        );
    }

    /// `precision_after` puts off the counts of precision until that long after the prediction.
    pub fn add_labels(&mut self, labels: &[Label], positive: Option<u16>, precision_after: Option<Seconds>) {
        self.add(
            labels,
            |label| label.at,
            |label, minute, counts| {
                let (cohort, delta) = (label.predicted_at / 3600, label.delta);
                let pairs = Key { cohort, ..Key::of(label.version, Numbered::Pairs) };
                add(counts, pairs, [delta, delta * i32::from(label.is_real)]);
                let waited = label.at.max(minute * 60).saturating_sub(label.predicted_at) / 60;
                let age = (cohort, (u32::BITS - waited.leading_zeros()) as u8);
                label.add_trials(Measure::Recall, positive, age, counts);
                if precision_after.is_none() {
                    label.add_trials(Measure::Precision, positive, age, counts);
                }
            },
        );
        if let Some(wait) = precision_after {
            let step = if wait >= LONG_WAIT { 3600 } else { 1 };
            let due = |label: &Label| {
                label.at.max(label.predicted_at.saturating_add(wait)).div_ceil(step).saturating_mul(step)
            };
            self.add(labels, due, |label, _, counts| {
                label.add_trials(Measure::Precision, positive, (label.predicted_at / 3600, 0), counts);
            });
        }
    }
}

impl Label {
    #[inline(always)]
    fn add_trials(&self, measure: Measure, positive: Option<u16>, (cohort, delay): (u32, u8), counts: &mut Counts) {
        let class = if measure == Measure::Recall { self.actual } else { self.predicted };
        if positive.is_some_and(|positive| class != positive) {
            return;
        }
        let amounts = if self.actual == self.predicted { [self.delta, 0] } else { [0, self.delta] };
        let key = |slice| Key { cohort, ..Key::of(self.version, Numbered::Trials(measure, slice)) };
        if positive.is_none() {
            add(counts, key(NumberedSlice::Class(class)), amounts);
            // Over all classes together, precision is the same number as recall.
            if measure == Measure::Precision {
                return;
            }
        }
        add(counts, Key { delay, ..key(NumberedSlice::Whole) }, amounts);
        if self.segments != [UNRECORDED; MAX_SEGMENTS] {
            for (&place, segment) in self.segments.iter().zip(0..).filter(|&(&place, _)| place != UNRECORDED) {
                add(counts, key(NumberedSlice::Segment(segment, place)), amounts);
            }
        }
    }
}

#[inline(always)]
fn add(counts: &mut Counts, key: Key, amounts: [i32; 2]) {
    let sums = counts.entry(key).or_default();
    *sums = [sums[0] + amounts[0], sums[1] + amounts[1]];
}
