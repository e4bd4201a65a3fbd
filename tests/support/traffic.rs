//! Seeded traffic with nights, weekends and late labels, as the minutes that the detector reads.
//!
//! Minute 0 is a Monday at 00:00 UTC. A fault shifts the log-odds of a miss, so the healthy swings go on under it.

use std::f64::consts::TAU;

use fastrand::Rng;
use streameval::config::{Config, Task};
use streameval::detect::{Alert, Detector, Transition};
use streameval::engine::{Batch, Count, Measure, ModelVersion, Slice, Subject};

pub const HOUR: u32 = 60;
pub const DAY: u32 = 24 * HOUR;
pub const WEEK: u32 = 7 * DAY;
pub const MONTH: u32 = 30 * DAY;
/// Minute 0, counted from 1970.
pub const EPOCH: u32 = 2900 * WEEK + 4 * DAY;

/// Which labels come only from Monday to Friday, 09:00 to 17:00.
#[derive(Clone, Copy, PartialEq)]
pub enum Office {
    None,
    Hits,
    All,
}

/// Swings of recall are as large as they would be at 0.80.
#[derive(Clone, Copy)]
pub struct Shape {
    pub recall: f64,
    /// Lowest at 03:00.
    pub daily: f64,
    pub weekend: f64,
    /// The standard deviation and the memory of a random walk, and that of a new level each day.
    pub wander: f64,
    pub memory: u32,
    pub steps: f64,
    pub volume_swing: f64,
    /// Misses come this many at a time, or in clumps of random size with this mean.
    pub cluster: u32,
    pub clump: f64,
    /// Bursts of 10 to 40 misses in one minute.
    pub bursts_a_week: f64,
    pub office: Office,
}

pub const FLAT: Shape = Shape {
    recall: 0.8,
    daily: 0.0,
    weekend: 0.0,
    wander: 0.0,
    memory: DAY,
    steps: 0.0,
    volume_swing: 0.5,
    cluster: 1,
    clump: 1.0,
    bursts_a_week: 0.0,
    office: Office::None,
};
const STEADY: Shape = Shape { daily: 0.01, volume_swing: 0.0, ..FLAT };
pub const SEASON3: Shape = Shape { daily: 0.03, weekend: 0.03, ..FLAT };
pub const MIXED: Shape = Shape { wander: 0.01, ..SEASON3 };
pub const BURSTY: Shape = Shape { clump: 2.0, bursts_a_week: 1.0, ..MIXED };
pub const R999: Shape = Shape { recall: 0.999, ..MIXED };
pub const SHAPES: [(&str, Shape); 15] = [
    ("steady", STEADY),
    ("clustered", Shape { cluster: 5, ..STEADY }),
    ("season3", SEASON3),
    ("season5", Shape { daily: 0.05, weekend: 0.05, ..FLAT }),
    ("wander1", Shape { wander: 0.01, ..FLAT }),
    ("wander2", Shape { wander: 0.02, ..FLAT }),
    ("wander2_week", Shape { wander: 0.02, memory: WEEK, ..FLAT }),
    ("steps2", Shape { steps: 0.02, ..FLAT }),
    ("mixed", MIXED),
    ("bursty", BURSTY),
    ("office_all", Shape { office: Office::All, ..SEASON3 }),
    ("office_flagged", Shape { office: Office::Hits, ..SEASON3 }),
    ("r99", Shape { recall: 0.99, ..MIXED }),
    ("r999", R999),
    ("r20", Shape { recall: 0.2, ..MIXED }),
];

/// Recall goes to `to`, in a straight line over `slide` minutes, and comes back at `until`.
#[derive(Clone, Copy)]
pub struct Fault {
    pub at: u32,
    pub to: f64,
    pub slide: u32,
    pub until: u32,
}

impl Fault {
    pub const NONE: Self = Self::drop(u32::MAX, 0.5);

    pub const fn drop(at: u32, to: f64) -> Self {
        Self { at, to, slide: 1, until: u32::MAX }
    }

    fn factor(self, minute: u32, recall: f64) -> f64 {
        if !(self.at..self.until).contains(&minute) {
            return 1.0;
        }
        odds(recall + (self.to - recall) * (f64::from(minute - self.at + 1) / f64::from(self.slide)).min(1.0))
            / odds(recall)
    }
}

fn odds(recall: f64) -> f64 {
    (1.0 - recall) / recall
}

pub fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}

pub fn poisson(rng: &mut Rng, mean: f64) -> i32 {
    if mean > 60.0 {
        // The square term gives the normal approximation Poisson's skew.
        let z = normal(rng);
        return (mean + mean.sqrt() * z + (z * z - 1.0) / 6.0).round() as i32;
    }
    let (mut left, mut term, mut count) = (rng.f64(), (-mean).exp(), 0);
    while left > term && count < 200 {
        (left, count) = (left - term, count + 1);
        term *= mean / f64::from(count);
    }
    count
}

/// 1 at 03:00, and -1 at 15:00.
pub fn night(minute: u32) -> f64 {
    (TAU * (f64::from(minute % DAY) - 180.0) / f64::from(DAY)).cos()
}

/// A random walk with a standard deviation of 1 that forgets in `memory` minutes.
pub fn wander(rng: &mut Rng, minutes: u32, memory: u32) -> impl Fn(u32) -> f64 + use<> {
    let keep = (-f64::from(HOUR) / f64::from(memory)).exp();
    let first = normal(rng);
    let hours = std::iter::successors(Some(first), |last| Some(keep * last + (1.0 - keep * keep).sqrt() * normal(rng)));
    let hours: Vec<f64> = hours.take((minutes / HOUR + 2) as usize).collect();
    move |minute| {
        let (hour, part) = ((minute / HOUR) as usize, f64::from(minute % HOUR) / 60.0);
        hours[hour] * (1.0 - part) + hours[hour + 1] * part
    }
}

impl Shape {
    /// The healthy odds of a miss in each minute.
    pub fn odds(self, rng: &mut Rng, minutes: u32) -> impl Fn(u32) -> f64 + use<> {
        let walk = wander(rng, minutes, self.memory);
        let levels: Vec<f64> = (0..=minutes / DAY).map(|_| normal(rng)).collect();
        move |minute| {
            let ramp = |from: u32| (f64::from((minute % WEEK).saturating_sub(from)) / 180.0).min(1.0);
            let weekend = 1.0 - ramp(0) + ramp(5 * DAY) - 2.0 / 7.0;
            let lower = self.daily * night(minute) + self.weekend * weekend + self.wander * walk(minute);
            odds(self.recall) * ((lower + self.steps * levels[(minute / DAY) as usize]) / 0.16).exp()
        }
    }

    pub fn volume(self, minute: u32) -> f64 {
        1.0 - self.volume_swing * night(minute)
    }

    /// The hits and misses among this many positives on average.
    pub fn draw(self, rng: &mut Rng, positives: f64, odds: f64) -> [i32; 2] {
        let hits = positives / (1.0 + odds);
        let clumps = poisson(rng, hits * odds / f64::from(self.cluster) / self.clump);
        let extra = if self.clump > 1.0 {
            (0..clumps).map(|_| ((1.0 - rng.f64()).ln() / (1.0 - 1.0 / self.clump).ln()) as i32).sum()
        } else {
            0
        };
        let burst = if rng.f64() < self.bursts_a_week / f64::from(WEEK) { rng.i32(10..=40) } else { 0 };
        [poisson(rng, hits), clumps * self.cluster as i32 + extra + burst]
    }
}

/// When a minute's cases are reviewed. The backlog is cleared oldest first, from 09:00 to 11:00.
fn reviewed_at(minute: u32) -> u32 {
    let is_workday = |day: u32| day % 7 < 5;
    let (day, time) = (minute / DAY + 7, minute % DAY);
    if is_workday(day) && (9 * HOUR..17 * HOUR).contains(&time) {
        return minute;
    }
    let opens = (day + u32::from(time >= 9 * HOUR)..).find(|&day| is_workday(day)).unwrap();
    let closed = (0..opens).rfind(|&day| is_workday(day)).unwrap() * DAY + 17 * HOUR;
    let opens = opens * DAY + 9 * HOUR;
    opens + 2 * HOUR * (minute + WEEK - closed) / (opens - closed) - WEEK
}

/// What a number in a count's `subject` stands for. Higher ones are the recall of segment values.
pub const RECALL: u32 = 0;
pub const PRECISION: u32 = 1;
pub const FLAGGED: u32 = 2;
pub const PASSED: u32 = 3;
/// With `sampled_outcomes`: the pairs of each predicted class, and their trials of recall.
const SAMPLED_PAIRS: [u32; 2] = [4, 5];
const SAMPLED_RECALL: [u32; 2] = [6, 7];
pub const FIRST_VALUE: u32 = 8;

/// Counts of the model `m`, whose versions are `v0`, `v1` and so on.
#[derive(Default)]
pub struct Traffic {
    streams: [Vec<Count>; 2],
    pub minutes: u32,
    /// The keys that its task needs.
    pub settings: &'static str,
}

/// How late labels come. Hits take a median of 10 minutes, and misses of 7 days.
#[derive(Clone, Copy, Default)]
pub struct Late {
    /// Misses are loaded only from Monday to Friday, at 06:00.
    pub weekday_loads: bool,
    /// A new version takes over at each multiple of this.
    pub deploy_every: Option<u32>,
    /// Three times the traffic for three days from then.
    pub sale_at: Option<u32>,
}

/// Which cases get a label. The share changes by a factor every `HALF_CYCLE`, and back.
#[derive(Clone, Copy)]
pub struct Selection {
    pub share: f64,
    pub change: f64,
    pub delay: Delay,
}

/// How long the labels of a selection take.
#[derive(Clone, Copy, PartialEq)]
pub enum Delay {
    None,
    /// A median of 7 days.
    Weeks,
    /// Each day's come between 02:00 and 02:10 of the next.
    Nightly,
    OfficeHours,
}

impl Selection {
    const HALF_CYCLE: u32 = 23 * DAY + 7 * HOUR;

    fn share(self, minute: u32) -> f64 {
        self.share * if (minute / Self::HALF_CYCLE).is_multiple_of(2) { 1.0 } else { self.change }
    }

    fn known_at(self, rng: &mut Rng, minute: u32) -> u32 {
        match self.delay {
            Delay::None => minute,
            Delay::Weeks => minute + (f64::from(WEEK) * (0.9 * normal(rng)).exp()) as u32,
            Delay::Nightly => (minute / DAY + 1) * DAY + 2 * HOUR + rng.u32(..10),
            Delay::OfficeHours => reviewed_at(minute),
        }
    }
}

impl Traffic {
    pub fn new(minutes: u32) -> Self {
        Self { minutes, ..Self::default() }
    }

    pub fn predict(&mut self, minute: u32, version: u32, subject: u32, predictions: i32) {
        let count = Count {
            minute: EPOCH + minute,
            version,
            subject,
            cohort: 0,
            delay: 0,
            amounts: [predictions, 0],
            excess: Default::default(),
        };
        self.streams[0].extend((predictions > 0).then_some(count));
    }

    pub fn label(&mut self, made: u32, known: u32, version: u32, subject: u32, amounts: [i32; 2]) {
        let (cohort, delay) = ((EPOCH + made) / HOUR, (u32::BITS - (known - made).leading_zeros()) as u8);
        let count =
            Count { minute: EPOCH + known, version, subject, cohort, delay, amounts, excess: Default::default() };
        self.streams[1].extend((amounts != [0; 2] && known < self.minutes).then_some(count));
    }

    /// A minute of positives whose labels come at once.
    pub fn add(&mut self, minute: u32, version: u32, amounts: [i32; 2]) {
        self.predict(minute, version, FLAGGED, 1);
        self.label(minute, minute, version, RECALL, amounts);
    }

    /// Labels in office hours are dated when they are made, so the detector is not told of their delay.
    pub fn prompt(shape: Shape, rate: f64, minutes: u32, seed: u64, fault: Fault) -> Self {
        let (mut traffic, mut rng) = (Self::new(minutes), Rng::with_seed(seed));
        let healthy = shape.odds(&mut rng, minutes);
        for minute in 0..minutes {
            let odds = healthy(minute) * fault.factor(minute, shape.recall);
            let [hits, misses] = shape.draw(&mut rng, rate * shape.volume(minute), odds);
            let reviewed = if shape.office == Office::None { minute } else { reviewed_at(minute) };
            let (now, later) =
                if shape.office == Office::Hits { ([0, misses], [hits, 0]) } else { ([0; 2], [hits, misses]) };
            traffic.add(minute, 0, now);
            traffic.label(reviewed, reviewed, 0, RECALL, later);
        }
        traffic
    }

    /// Also returns the final hits and misses of each day's predictions.
    pub fn late(late: Late, rate: f64, minutes: u32, seed: u64, fault: Fault) -> (Self, Vec<[i32; 2]>) {
        let (shape, mut traffic, mut rng) = (Shape { wander: 0.01, ..FLAT }, Self::new(minutes), Rng::with_seed(seed));
        let (healthy, mut days) = (shape.odds(&mut rng, minutes), vec![[0; 2]; minutes.div_ceil(DAY) as usize]);
        for minute in 0..minutes {
            let sale = if late.sale_at.is_some_and(|at| (at..at + 3 * DAY).contains(&minute)) { 3.0 } else { 1.0 };
            let (version, positives) =
                (late.deploy_every.map_or(0, |every| minute / every), rate * shape.volume(minute) * sale);
            let [hits, misses] = shape.draw(&mut rng, positives, healthy(minute) * fault.factor(minute, shape.recall));
            traffic.predict(minute, version, FLAGGED, (positives * 100.0) as i32);
            let mut after =
                |median: u32, spread: f64| minute + (f64::from(median) * (spread * normal(&mut rng)).exp()) as u32;
            (0..hits).for_each(|_| traffic.label(minute, after(10, 1.0), version, RECALL, [1, 0]));
            for _ in 0..misses {
                let known = after(WEEK, 0.9);
                let load =
                    (known.saturating_sub(6 * HOUR).div_ceil(DAY)..).find(|day| day % 7 < 5).unwrap() * DAY + 6 * HOUR;
                traffic.label(minute, if late.weekday_loads { load } else { known }, version, RECALL, [0, 1]);
            }
            let day = &mut days[(minute / DAY) as usize];
            *day = [day[0] + hits, day[1] + misses];
        }
        (traffic, days)
    }

    /// Flagged cases are blocked, but for a share that is let through and weighted.
    pub fn let_through(selection: Selection, rate: f64, minutes: u32, seed: u64, fault: Fault) -> Self {
        let (mut traffic, mut rng) = (Self::new(minutes), Rng::with_seed(seed));
        let healthy = MIXED.odds(&mut rng, minutes);
        for minute in 0..minutes {
            let (odds, share) = (healthy(minute) * fault.factor(minute, 0.8), selection.share(minute));
            let hits = rate * MIXED.volume(minute) / (1.0 + odds);
            traffic.predict(minute, 0, FLAGGED, (100.0 * rate * MIXED.volume(minute)) as i32);
            for (side, mean, weight) in [(0, hits * share, 1.0 / share), (1, hits * odds, 1.0)] {
                let cases = poisson(&mut rng, mean);
                let (labels, each) = if selection.delay == Delay::None { (cases.min(1), cases) } else { (cases, 1) };
                for _ in 0..labels {
                    let (known, held) = (selection.known_at(&mut rng, minute), traffic.streams[1].len());
                    traffic.label(minute, known, 0, RECALL, [each * (1 - side as i32), each * side as i32]);
                    for count in &mut traffic.streams[1][held..] {
                        [count.excess[0][side], count.excess[1][side]] =
                            [weight, weight * weight].map(|sum| each as f32 * (sum - 1.0) as f32);
                    }
                }
            }
        }
        traffic
    }

    /// One case in 50 is positive. The flagged ones are reviewed at once, and a share of the rest.
    pub fn reviewed(selection: Selection, rate: f64, minutes: u32, seed: u64, fault: Fault) -> Self {
        let (mut traffic, mut rng) =
            (Self { settings: "sampled_outcomes = true\n", ..Self::new(minutes) }, Rng::with_seed(seed));
        let healthy = MIXED.odds(&mut rng, minutes);
        for minute in 0..minutes {
            let (positives, odds) = (rate * MIXED.volume(minute), healthy(minute) * fault.factor(minute, 0.8));
            let (hits, share) = (positives / (1.0 + odds), selection.share(minute));
            let means = [
                hits,
                positives / 2.0,
                hits * odds * share,
                48.5 * positives * share,
                (hits * odds + 48.5 * positives) * (1.0 - share),
            ];
            let [hits, false_alarms, misses, rejections, unseen] = means.map(|mean| poisson(&mut rng, mean));
            traffic.predict(minute, 0, FLAGGED, hits + false_alarms);
            traffic.predict(minute, 0, PASSED, misses + rejections + unseen);
            let known = selection.known_at(&mut rng, minute);
            for (class, known, pairs, trials) in
                [(1, minute, hits + false_alarms, [hits, 0]), (0, known, misses + rejections, [0, misses])]
            {
                traffic.label(minute, known, 0, SAMPLED_PAIRS[class], [pairs; 2]);
                traffic.label(minute, known, 0, SAMPLED_RECALL[class], trials);
            }
        }
        traffic
    }

    /// From `start` on, `v1` has a twentieth of the traffic, and this recall.
    pub fn canary(rate: f64, minutes: u32, seed: u64, start: u32, recall: f64) -> Self {
        let (mut traffic, mut rng) = (Self::new(minutes), Rng::with_seed(seed));
        let healthy = MIXED.odds(&mut rng, minutes);
        for minute in 0..minutes {
            let (positives, share) = (rate * MIXED.volume(minute), if minute >= start { 0.05 } else { 0.0 });
            traffic.add(minute, 0, MIXED.draw(&mut rng, positives * (1.0 - share), healthy(minute)));
            if minute >= start {
                traffic.add(
                    minute,
                    1,
                    MIXED.draw(&mut rng, positives * share, healthy(minute) * odds(recall) / odds(0.8)),
                );
            }
        }
        traffic
    }

    /// Segment values of sizes by Zipf's law, each with a level and a wander of its own. The fault is in the tenth.
    pub fn segments(values: u32, rate: f64, minutes: u32, seed: u64, fault: Fault) -> Self {
        let (mut traffic, mut rng) = (Self::new(minutes), Rng::with_seed(seed));
        let (healthy, all) =
            (MIXED.odds(&mut rng, minutes), (1..=values).map(|rank| 1.0 / f64::from(rank)).sum::<f64>());
        let own: Vec<_> = (0..values).map(|_| (0.5 * normal(&mut rng), wander(&mut rng, minutes, DAY))).collect();
        for minute in 0..minutes {
            let (mut whole, odds, positives) = ([0; 2], healthy(minute), rate * MIXED.volume(minute) / all);
            for ((level, walk), value) in own.iter().zip(0..) {
                let odds = odds
                    * (level + 0.02 / 0.16 * walk(minute)).exp()
                    * if value == 9 { fault.factor(minute, 0.8) } else { 1.0 };
                let [hits, misses] = MIXED.draw(&mut rng, positives / f64::from(value + 1), odds);
                traffic.label(minute, minute, 0, FIRST_VALUE + value, [hits, misses]);
                whole = [whole[0] + hits, whole[1] + misses];
            }
            traffic.add(minute, 0, whole);
        }
        traffic
    }

    /// A model that flags about 1% of all cases, where positives are twice as common by night as by
    /// day. From `fault.0` on, its true and its false positive rate are multiplied by the other two.
    pub fn prevalence(rate: f64, minutes: u32, seed: u64, fault: (u32, f64, f64)) -> Self {
        let (mut traffic, mut rng) = (Self::new(minutes), Rng::with_seed(seed));
        for minute in 0..minutes {
            let (volume, (_, caught, alarmed)) =
                (rate * FLAT.volume(minute), if minute >= fault.0 { fault } else { (0, 1.0, 1.0) });
            let means = [(night(minute) / 2.0).exp2() * 0.8 * caught, 99.0 * 0.002 * alarmed, 99.0 * 0.998];
            let [hits, false_alarms, passed] = means.map(|mean| poisson(&mut rng, volume * mean));
            traffic.predict(minute, 0, FLAGGED, hits + false_alarms);
            traffic.predict(minute, 0, PASSED, passed);
            traffic.label(minute, minute, 0, PRECISION, [hits, false_alarms]);
        }
        traffic
    }

    pub fn batches(&self) -> [Batch; 2] {
        let version = |number: u32| ModelVersion { model: "m".into(), version: format!("v{number}").into() };
        let subject = |number| match number {
            RECALL => Subject::Trials(Measure::Recall, Slice::Whole),
            PRECISION => Subject::Trials(Measure::Precision, Slice::Whole),
            FLAGGED => Subject::Predictions("1".into()),
            PASSED => Subject::Predictions("0".into()),
            sampled @ ..FIRST_VALUE => {
                let subject = if SAMPLED_PAIRS.contains(&sampled) {
                    Subject::Pairs
                } else {
                    Subject::Trials(Measure::Recall, Slice::Whole)
                };
                Subject::Sampled((sampled % 2).to_string().into(), Box::new(subject))
            }
            value => Subject::Trials(
                Measure::Recall,
                Slice::Segment("shop".into(), (value - FIRST_VALUE).to_string().into()),
            ),
        };
        self.streams.each_ref().map(|counts| Batch::of(counts.iter().copied(), version, subject))
    }

    /// `settings` are the keys of one task.
    pub fn transitions(&self, settings: &str) -> Vec<Transition> {
        Detector::default().read(
            &task(&[self.settings, settings].concat()),
            self.batches().each_ref(),
            [EPOCH + self.minutes; 2],
        )
    }

    /// The minutes in which the alert opens, with default settings.
    pub fn pages(&self, alert: Alert) -> Vec<u32> {
        let opened =
            self.transitions("").into_iter().filter(|found| found.alert == alert && !found.findings.is_empty());
        opened.map(|found| found.at / 60 - EPOCH).collect()
    }

    /// How many minutes after `at` the alert opens, or `u32::MAX`. `None` if a false page is open by then.
    pub fn time_to_page(&self, alert: Alert, at: u32) -> Option<u32> {
        let transitions = self.transitions("").into_iter().filter(|found| found.alert == alert);
        let (before, after): (Vec<_>, Vec<_>) = transitions.partition(|found| found.at / 60 - EPOCH <= at);
        let is_open = before.last().is_some_and(|last| !last.findings.is_empty());
        (!is_open).then(|| after.first().map_or(u32::MAX, |found| found.at / 60 - EPOCH - at))
    }
}

pub fn task(settings: &str) -> Task {
    Config::parse(&format!("max_memory = '1GB'\n[tasks.t]\n{settings}"), &[]).unwrap().tasks.remove(0)
}
