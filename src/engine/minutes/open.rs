//! The minutes of one stream that can still change.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::{Measure, Minute, REPAIR};
use crate::engine::catalog::UNRECORDED;
use crate::engine::change::{Change, Fact};
use crate::engine::label_sets::NONE;
use crate::engine::row::NO_CLASS;
use crate::engine::spill::Thinning;
use crate::engine::tally::Tally;
use crate::engine::{MAX_SEGMENTS, MAX_WEIGHT, Seconds};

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
    pub weight: f64,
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
    Incomplete(Measure),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub version: u16,
    pub subject: Numbered,
    pub cohort: u32,
    pub delay: u8,
    /// The predicted class with `sampled_outcomes`, and otherwise none.
    pub predicted: u16,
}

impl Hash for Key {
    /// In one piece, which is quicker than field by field.
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.subject.hash(hasher);
        hasher.write_u64(
            u64::from(self.cohort) << 40
                | u64::from(self.delay) << 32
                | u64::from(self.version) << 16
                | u64::from(self.predicted),
        );
    }
}

/// As in `Count`.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Sums {
    pub amounts: [i32; 2],
    pub excess: [[f64; 2]; 2],
}

type Counts = HashMap<Key, Sums>;

/// What decides the keys of labels.
#[derive(Clone, Copy)]
pub struct LabelRules {
    pub positive: Option<u16>,
    /// Puts off the counts of precision until that long after the prediction.
    pub precision_after: Option<Seconds>,
    pub sampled_outcomes: bool,
    pub has_label_sets: bool,
    /// Whether labels for sealed minutes are repairs, and not news.
    pub is_repair: bool,
}

/// Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Open {
    minutes: BTreeMap<Minute, Counts>,
    first: Minute,
    keys: usize,
}

impl Key {
    fn of(version: u16, subject: Numbered) -> Self {
        Self { version, subject, cohort: 0, delay: 0, predicted: NO_CLASS }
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
    pub fn seal(&mut self, until: Minute) -> impl Iterator<Item = (Minute, Key, Sums)> + use<> {
        self.first = until;
        self.take_before(until)
    }

    pub fn take_before(&mut self, until: Minute) -> impl Iterator<Item = (Minute, Key, Sums)> + use<> {
        let later = self.minutes.split_off(&until);
        let taken = std::mem::replace(&mut self.minutes, later);
        self.keys -= taken.values().map(HashMap::len).sum::<usize>();
        let counts = taken
            .into_iter()
            .flat_map(|(minute, counts)| counts.into_iter().map(move |(key, sums)| (minute, key, sums)));
        counts.filter(|&(_, _, sums)| sums != Sums::default())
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

    /// Marks the open minutes before `until` that have labels.
    pub fn mark_incomplete(&mut self, until: Minute, measure: Measure) {
        for counts in self.minutes.range_mut(..until).map(|(_, counts)| counts) {
            let known = counts.len();
            add(counts, Key::of(u16::MAX, Numbered::Incomplete(measure)), [1, 0]);
            self.keys += counts.len() - known;
        }
    }

    pub fn add_labels(&mut self, labels: &[Label], rules: LabelRules) {
        let key = |label: &Label| {
            let predicted = if rules.sampled_outcomes { label.predicted } else { NO_CLASS };
            Key { cohort: label.predicted_at / 3600, predicted, ..Key::of(label.version, Numbered::Pairs) }
        };
        // Only the whole keeps its delay, but every slice has to tell a repair.
        let delays = |at: Seconds, minute: Minute, delay: u8| {
            if rules.is_repair && at / 60 < minute { [REPAIR; 2] } else { [delay, 0] }
        };
        self.add(
            labels,
            |label| label.at,
            |label, minute, counts| {
                let waited = label.at.max(minute * 60).saturating_sub(label.predicted_at) / 60;
                let delays = delays(label.at, minute, (u32::BITS - waited.leading_zeros()) as u8);
                if !rules.has_label_sets || [label.actual, label.predicted] == [NONE; 2] {
                    add(
                        counts,
                        Key { delay: delays[1], ..key(label) },
                        [label.delta, label.delta * i32::from(label.is_real)],
                    );
                }
                label.add_trials(Measure::Recall, rules, key(label), delays, counts);
                if rules.precision_after.is_none() {
                    label.add_trials(Measure::Precision, rules, key(label), delays, counts);
                }
            },
        );
        if let Some(wait) = rules.precision_after {
            let step = if wait >= LONG_WAIT { 3600 } else { 1 };
            let due = |label: &Label| {
                label.at.max(label.predicted_at.saturating_add(wait)).div_ceil(step).saturating_mul(step)
            };
            self.add(labels, due, |label, minute, counts| {
                label.add_trials(Measure::Precision, rules, key(label), delays(due(label), minute, 0), counts);
            });
        }
    }
}

impl Label {
    /// `delays` are those of the whole and of the other slices.
    #[inline(always)]
    fn add_trials(&self, measure: Measure, rules: LabelRules, key: Key, delays: [u8; 2], counts: &mut Counts) {
        let class = if measure == Measure::Recall { self.actual } else { self.predicted };
        if rules.positive.map_or(rules.has_label_sets && class == NONE, |positive| class != positive) {
            return;
        }
        let key = |slice, delay| Key { subject: Numbered::Trials(measure, slice), delay, ..key };
        if rules.positive.is_none() {
            self.add_trial(key(NumberedSlice::Class(class), delays[1]), counts);
            // Over all classes together, precision is the same number as recall.
            if measure == Measure::Precision {
                return;
            }
        }
        self.add_trial(key(NumberedSlice::Whole, delays[0]), counts);
        if self.segments != [UNRECORDED; MAX_SEGMENTS] {
            for (&slot, segment) in self.segments.iter().zip(0..).filter(|&(&slot, _)| slot != UNRECORDED) {
                self.add_trial(key(NumberedSlice::Segment(segment, slot), delays[1]), counts);
            }
        }
    }

    #[inline(always)]
    fn add_trial(&self, key: Key, counts: &mut Counts) {
        let (sums, side) = (counts.entry(key).or_default(), usize::from(self.actual != self.predicted));
        sums.amounts[side] += self.delta;
        if self.weight != 1.0 || self.delta.abs() > 1 {
            let (cases, weight) = (f64::from(self.delta), self.weight.min(MAX_WEIGHT));
            sums.excess[0][side] += cases * (weight - 1.0);
            sums.excess[1][side] += cases * (cases.abs() * weight * weight - 1.0);
        }
    }
}

#[inline(always)]
fn add(counts: &mut Counts, key: Key, amounts: [i32; 2]) {
    let sums = &mut counts.entry(key).or_default().amounts;
    *sums = [sums[0] + amounts[0], sums[1] + amounts[1]];
}
