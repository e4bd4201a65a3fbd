//! Projects final recall from the labels so far, by the actuaries' chain ladder.
//!
//! A day's maturity is the share of their final labels that the same weekday of the weeks before
//! had at the same age. Their final labels follow from their own maturity, back to the first days,
//! whose growth is extrapolated.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::delays::Delays;
use super::{DAY, Trials};
use crate::engine::Minute;
use crate::quality::weighted_wilson;

const KEPT_DAYS: u32 = 120;
const EARLIER_WEEKS: u32 = 4;
/// With more log-growth than this still to come for the first days, nothing is projected.
const MAX_TAIL: f64 = 0.3;
/// So many misses must have been known at the same age in earlier weeks.
const MIN_REFERENCE: f64 = 10.0;
/// Immature labels give no projection whose bounds are further from it than this, in log-odds.
const MAX_SPREAD: f64 = 0.7;
/// For a level that changes within the period, where the older days weigh most.
const DRIFT_SD: f64 = 0.05;

const PREDICTIONS: usize = 0;
const HITS: usize = 1;
const MISSES: usize = 2;
/// Predictions, hits and misses.
pub type DayCounts = [f64; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Projection {
    /// The share of the misses that is known.
    pub maturity: f64,
    /// With its 95% bounds. `None` while too few misses can be known.
    pub recall: Option<(f64, (f64, f64))>,
}

/// For each day of predictions, what was known of it by each age in hours from the day's start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ladder {
    days: BTreeMap<u32, Vec<(u32, DayCounts)>>,
    pruned_on: u32,
}

/// What is known of one day.
#[derive(Clone, Copy)]
struct Development {
    known: DayCounts,
    maturity: DayCounts,
    /// The effective labels that the maturity was learned from.
    reference: DayCounts,
}

/// How mature each day's labels are at one time.
pub enum Forecast<'a> {
    Prompt(&'a Delays, Minute),
    Late(Option<Maturities>),
}

pub struct Maturities {
    days: BTreeMap<u32, Development>,
    tail: f64,
    units: Trials,
}

fn sum(all: impl Iterator<Item = DayCounts>) -> DayCounts {
    all.fold([0.0; 3], |sum, counts| [0, 1, 2].map(|cell| sum[cell] + counts[cell]))
}

/// The log-growth still to come, from what was known at a quarter, a half and all of an age.
fn tail([quarter, half, whole]: [f64; 3]) -> Option<f64> {
    let (earlier, latest) = ((half / quarter.max(0.5)).ln(), (whole / half.max(0.5)).ln().max(0.0));
    // Growth slows faster with each doubling of age; the power fits log-normal delays.
    let slowing = if latest < 0.02 { 0.5 } else { (latest / earlier).powf(1.5) };
    Some(latest * slowing / (1.0 - slowing)).filter(|tail| whole >= MIN_REFERENCE && (0.0..MAX_TAIL).contains(tail))
}

impl Ladder {
    pub fn add(&mut self, day: u32, minute: Minute, counts: DayCounts) {
        if std::mem::replace(&mut self.pruned_on, minute / DAY) != minute / DAY {
            self.prune(minute / DAY);
        }
        let Some(age) = (minute / 60).checked_sub(day * 24).filter(|&age| age < KEPT_DAYS * 24) else { return };
        // Labels whose predictions were never read would make a day of misses alone.
        if counts[PREDICTIONS] == 0.0 && self.days.first_key_value().is_none_or(|(&first, _)| day < first) {
            return;
        }
        let curve = self.days.entry(day).or_default();
        let known = sum(curve.last().map(|&(_, known)| known).into_iter().chain([counts]));
        curve.pop_if(|&mut (last, _)| last >= age);
        curve.push((age, known));
    }

    /// Past two weeks, one point a day is enough.
    fn prune(&mut self, today: u32) {
        self.days.retain(|&day, _| day + KEPT_DAYS > today);
        for curve in self.days.values_mut() {
            curve.dedup_by(|next, kept| {
                let merges = kept.0 >= 14 * 24 && next.0 / 24 == kept.0 / 24;
                *kept = if merges { (kept.0.max(next.0 / 24 * 24 + 12).min(next.0), next.1) } else { *kept };
                merges
            });
        }
    }

    fn weighted(&self, day: u32, age: u32) -> DayCounts {
        let curve = self.days.get(&day).map_or(&[][..], Vec::as_slice);
        curve[..curve.partition_point(|&(at, _)| at < age)].last().map_or([0.0; 3], |&(_, known)| known)
    }

    /// `units` are what one effective hit and one effective miss weigh.
    pub fn maturities(&self, now: Minute, units: Trials) -> Option<Maturities> {
        let known = |day, age| {
            let [predictions, hits, misses] = self.weighted(day, age);
            [predictions, hits / units.hits, misses / units.misses]
        };
        let (&first, _) = self.days.first_key_value()?;
        let age = |day: u32| now.div_ceil(60).saturating_sub(day * 24);
        let anchors = first..first + (age(first) / 96).clamp(1, 7);
        let pooled = [4, 2, 1].map(|part| sum(anchors.clone().map(|day| known(day, age(anchors.end - 1) / part))));
        let tails = [tail(pooled.map(|known| known[HITS]))?, tail(pooled.map(|known| known[MISSES]))?];
        let mut days = BTreeMap::<u32, Development>::new();
        for &day in self.days.keys() {
            let before = |step: u32| (1..=EARLIER_WEEKS).filter_map(move |times| day.checked_sub(times * step));
            // The first day may have begun late.
            let step = if day > first + 7 { 7 } else { 1 };
            let earlier = before(step).filter_map(|earlier| Some((earlier, *days.get(&earlier)?)));
            let then = sum(earlier.clone().map(|(earlier, _)| known(earlier, age(day))));
            let last = sum(earlier.map(|(_, of)| [0, 1, 2].map(|cell| of.known[cell] / of.maturity[cell].max(1e-9))));
            let (maturity, reference) = match anchors.contains(&day) || last[PREDICTIONS] == 0.0 {
                true if age(day) >= age(anchors.end - 1) => {
                    ([1.0, (-tails[0]).exp(), (-tails[1]).exp()], [f64::INFINITY; 3])
                }
                _ => ([0, 1, 2].map(|cell| then[cell] / last[cell].max(1e-9)), then),
            };
            days.insert(day, Development { known: known(day, u32::MAX), maturity, reference });
        }
        Some(Maturities { days, tail: tails[0].max(tails[1]), units })
    }
}

impl Forecast<'_> {
    /// For the predictions of these minutes, whose labels have these weights.
    pub fn project(&self, minutes: Range<Minute>, seen: Trials) -> Option<Projection> {
        let seen = seen.clamped();
        match self {
            Self::Prompt(delays, now) => Some(Projection {
                maturity: delays.maturity(now.saturating_sub(minutes.end), now.saturating_sub(minutes.start))?,
                recall: {
                    let Trials { hits, misses } = delays.units.get();
                    weighted_wilson([seen.hits, seen.misses], [hits, misses]).map(|bounds| (seen.share(), bounds))
                },
            }),
            Self::Late(maturities) => {
                maturities.as_ref()?.project(minutes.start / DAY..minutes.end.div_ceil(DAY), seen)
            }
        }
    }
}

impl Maturities {
    fn project(&self, days: Range<u32>, seen: Trials) -> Option<Projection> {
        let (mut made, mut known, mut reference) = (0.0, [0.0; 3], [0.0; 3]);
        for day in self.days.range(days.start..days.end.max(days.start)).map(|(_, day)| day) {
            // A day that is under way has had only a part of its predictions.
            let whole_day = day.known[PREDICTIONS] / day.maturity[PREDICTIONS].clamp(1e-3, 1.0);
            known = sum([known, day.maturity.map(|maturity| whole_day * maturity)].into_iter());
            (made, reference) = (made + day.known[PREDICTIONS], sum([reference, day.reference].into_iter()));
        }
        if self.days.first_key_value().is_some_and(|(&first, _)| days.end <= first) {
            (made, known, reference) = (1.0, [1.0; 3], [f64::INFINITY; 3]);
        }
        let [_, hits, misses] = known.map(|known| (known / made).min(1.0));
        let (seen, [_, hit_reference, reference]) = (seen.per(self.units), reference);
        let odds = seen.odds() * self.units.misses / self.units.hits * hits / misses;
        let doubt = (1.0 / reference + DRIFT_SD * DRIFT_SD) * (1.0 - misses.min(hits))
            + (1.0 - hits) / hit_reference.max(1.0)
            + (self.tail / 2.0).powi(2);
        let spread = 1.96 * (1.0 / (seen.hits + 0.5) + 1.0 / (seen.misses + 0.5) + doubt).sqrt();
        let recall = |shift: f64| 1.0 / (1.0 + odds * shift.exp());
        let is_known =
            reference >= MIN_REFERENCE && seen.cases() > 0.0 && hits > 0.0 && (misses > 0.5 || spread < MAX_SPREAD);
        (made > 0.0).then(|| Projection {
            maturity: misses,
            recall: is_known.then(|| (recall(0.0), (recall(spread), recall(-spread)))),
        })
    }
}
