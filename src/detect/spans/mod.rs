//! Watches a share by the minute in which its trials became known.

mod habits;
mod history;
mod noise;
mod season;
mod span;

use std::ops::Range;

use habits::Habits;
pub use history::History;
use noise::Dispersion;
pub use noise::Wander;
use season::Season;
use serde::{Deserialize, Serialize};
use span::{Baseline, LENGTHS, LOCAL_SPANS, MIN_BASELINE_CASES, Span};

use super::incident::Incident;
use super::trials::Sample;
use super::{DAY, HOUR, Trials, WEEK};
use crate::engine::Minute;

const HISTORY: Minute = 5 * WEEK;
/// Until then the hours of the week are not known, so a second incident may be no more than a schedule.
const LEARNING_DAYS: u32 = 14;

/// How strict a watch is.
#[derive(Clone, Copy)]
pub struct Strictness {
    /// Added to each test's limit, for a slice that is one of many.
    pub margin: f64,
    /// A smaller shift opens nothing, however sure it is.
    pub min_shift: f64,
    /// Shorter spans are not tested.
    pub shortest: Minute,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SpanWatch {
    history: History,
    /// All of the history.
    total: Sample,
    season: Season,
    dispersion: Dispersion,
    habits: Habits,
    opened_at: Minute,
    spans: [Span; LENGTHS.len()],
    fitted_at: Minute,
    /// The days that have had trials, before this one.
    days: u32,
    /// With the level of its baseline.
    incident: Option<(Incident, f64)>,
    last_closed_at: Option<Minute>,
    /// For a week, the minute before which the history is that of an earlier version.
    inherited_until: Option<Minute>,
}

impl SpanWatch {
    pub fn incident(&self) -> Option<&Incident> {
        self.incident.as_ref().map(|(incident, _)| incident)
    }

    pub fn dispersion(&self) -> f64 {
        self.dispersion.factor()
    }

    /// The trials that give the usual share of hits.
    pub fn baseline(&self) -> Option<Trials> {
        let until = self.incident().map_or(Minute::MAX, |incident| incident.began);
        let usual = (self.total - self.history.sample(until..Minute::MAX, &self.season)).seen.clamped();
        (usual.cases() >= MIN_BASELINE_CASES).then_some(usual)
    }

    /// The watch that a new version starts with. A drop of over a week is taken as its normal.
    pub fn inherited(&self, now: Minute) -> Self {
        if self.incident().is_some_and(|incident| incident.began + WEEK < now) {
            return Self::default();
        }
        let mut heir = Self { inherited_until: Some(now), ..self.clone() };
        heir.abandon_incident();
        heir
    }

    pub fn abandon_incident(&mut self) {
        if let Some((incident, _)) = self.incident.take() {
            self.forget(incident.began..Minute::MAX);
        }
    }

    /// Cuts a fault out of the history, unless one is open here.
    pub fn forget(&mut self, minutes: Range<Minute>) {
        if self.incident.is_none() {
            self.history.cut(minutes);
            self.total = self.history.sample(0..Minute::MAX, &self.season);
        }
    }

    /// Multiplies all hits and misses so far, which leaves the shifts between them as they are.
    pub fn rescale(&mut self, factors: Trials) {
        self.history.rescale_before(Minute::MAX, factors);
        self.season.multiply_odds(factors.misses / factors.hits);
        self.total = self.history.sample(0..Minute::MAX, &self.season);
        self.dispersion.restart_groups();
        self.incident.iter_mut().for_each(|(incident, _)| incident.rescale(factors));
    }

    pub fn add(&mut self, minute: Minute, trials: Trials, strictness: Strictness) {
        let period = if self.days < 2 { HOUR } else { DAY };
        if self.incident.is_none() && minute / period != self.fitted_at / period {
            self.refit(minute, trials);
        }
        let (sample, dispersion) = (self.season.sample(minute, trials), self.dispersion());
        self.history.add(minute, trials);
        self.total = self.total + sample;
        let Some((incident, level)) = &mut self.incident else {
            self.dispersion.add(sample);
            return self.look_back(minute + 1, strictness);
        };
        let odds = self.season.odds(minute) * *level;
        let evidence = trials.evidence(odds, incident.testable_shift(minute, dispersion)) / dispersion;
        if incident.recovers(trials, odds, evidence) {
            if minute < self.opened_at + habits::LONGEST {
                self.habits.note(self.opened_at);
            }
            if self.last_closed_at.replace(minute).is_none() || self.days >= LEARNING_DAYS {
                self.abandon_incident();
            }
            self.incident = None;
        }
    }

    fn refit(&mut self, now: Minute, first_trials: Trials) {
        let is_new_day = !self.history.stretches.is_empty() && now / DAY != self.fitted_at / DAY;
        (self.fitted_at, self.days) = (now, self.days + u32::from(is_new_day));
        // A long incident has left a hole, and the history before it is all that there is.
        if self.last_closed_at.is_none_or(|closed| closed + 2 * WEEK < now) {
            self.history.cut(0..now.saturating_sub(HISTORY));
        }
        self.adopt_a_better_level(now);
        self.season = match self.days {
            0 => Season::flat(self.total.seen + first_trials),
            _ => Season::fit(&self.history.stretches, self.dispersion()),
        };
        self.total = self.history.sample(0..Minute::MAX, &self.season);
        let (days, daily) = (f64::from(self.days), self.spans[LENGTHS.partition_point(|&length| length < DAY)]);
        self.spans.iter_mut().zip(LENGTHS).for_each(|(span, length)| span.settle(length, days, daily.local_wander()));
        if is_new_day {
            // Early lessons come from a season that is not yet learned, so they fade sooner.
            let keep = 1.0 - 1.0 / (days / 3.0).clamp(2.0, 28.0);
            self.spans.iter_mut().for_each(|span| span.fade(keep));
            self.dispersion.fade(keep);
        }
    }

    /// A version that is clearly better than the one it inherited from is held to its own level.
    fn adopt_a_better_level(&mut self, now: Minute) {
        const CLEARLY: f64 = 0.2;
        self.inherited_until.take_if(|until| *until + WEEK < now);
        let Some(until) = self.inherited_until.filter(|until| until + DAY / 2 < now) else { return };
        let [inherited, own] = [0..until, until..now].map(|minutes| self.history.sample(minutes, &self.season));
        let difference = own.against(inherited);
        if difference.shift + 3.0 * difference.variance.sqrt() < -CLEARLY {
            self.history.rescale_before(until, Trials { hits: 1.0, misses: own.level() / inherited.level() });
        }
    }

    /// Tests the spans that end at `end` and are due, and learns from them.
    fn look_back(&mut self, end: Minute, strictness: Strictness) {
        let (dispersion, mut recent, mut first) = (self.dispersion(), Sample::default(), self.history.stretches.len());
        let has_miss = self.history.stretches[first - 1].trials().misses > 0.0;
        // A history begins with too few of whichever labels are slower.
        let earliest = self.history.stretches[0].start.saturating_add(strictness.shortest);
        let mut strongest: Option<(f64, Minute)> = None;
        for (index, length) in LENGTHS.into_iter().enumerate() {
            let span = &mut self.spans[index];
            let (tests, learns) = (has_miss && span.test_at <= end, span.learn_at <= end);
            if !(tests || learns) || length < strictness.shortest {
                continue;
            }
            let from = end.saturating_sub(length);
            while first > 0 && self.history.stretches[first - 1].start >= from {
                first -= 1;
                recent = recent + self.history.stretches[first].sample(&self.season);
            }
            let long = self.total - recent;
            if long.seen.cases() < MIN_BASELINE_CASES || from < earliest {
                break;
            }
            let local = || self.history.sample(from.saturating_sub(LOCAL_SPANS * length)..from, &self.season);
            if learns {
                span.learn_at = next_multiple(end, span::learning_interval(length));
                span.learn(length, Baseline::Long, recent, long, dispersion);
                if length <= DAY {
                    span.learn(length, Baseline::Local, recent, local(), dispersion);
                }
            }
            if tests {
                span.test_at = next_multiple(end, span::test_interval(length));
                let strength = self.test(index, from, recent, strictness, local);
                if strength > strongest.map_or(1.0, |(strongest, _)| strongest) {
                    strongest = Some((strength, length));
                }
            }
        }
        if let Some((_, length)) = strongest {
            if self.habits.include(end - 1) {
                self.habits.note(end - 1);
            } else {
                self.open(self.onset(end.saturating_sub(2 * length).max(earliest)..end.saturating_sub(length)));
            }
        }
    }

    /// How far past its limit the span is, as a ratio.
    fn test(&self, index: usize, from: Minute, recent: Sample, rules: Strictness, local: impl Fn() -> Sample) -> f64 {
        let (span, length, long) = (&self.spans[index], LENGTHS[index], self.total - recent);
        let expected = recent.at_level(long.level());
        let excess = recent.seen.misses - expected.misses;
        // Nearly every span is settled here, without a logarithm.
        if excess <= rules.min_shift / 2.0 * expected.information() || excess * excess < 6.0 * expected.information() {
            return 0.0;
        }
        let limit = span::limit(length) + span::youth_margin(self.days) + rules.margin;
        let strength = |of: Baseline, recent: Sample, baseline: Sample| {
            let difference = recent.against(baseline);
            let counts = difference.shift > rules.min_shift && baseline.seen.cases() >= MIN_BASELINE_CASES;
            f64::from(counts) * span.squared_z(of, difference, self.dispersion()) / limit
        };
        let best = |recent: Sample| match span.is_unusual(recent.against(long).shift) {
            false => 0.0,
            true if length > DAY => strength(Baseline::Long, recent, long),
            true => strength(Baseline::Long, recent, long).max(strength(Baseline::Local, recent, local())),
        };
        if best(recent) <= 1.0 {
            return 0.0;
        }
        let burst = Trials { hits: 0.0, misses: self.history.burst(from, recent.seen, expected.odds()) };
        let seen = recent.seen - burst;
        best(Sample { seen, usual_misses: recent.usual_misses * seen.cases() / recent.seen.cases() })
    }

    /// The start that makes a drop likeliest. `minutes` lead up to the span that has shown it.
    fn onset(&self, minutes: Range<Minute>) -> Minute {
        let candidates = self.history.within(minutes.start.max(self.inherited_until.unwrap_or(0))..Minute::MAX);
        let (mut recent, mut best) = (Sample::default(), (0.0, minutes.end));
        for stretch in candidates.iter().rev() {
            recent = recent + stretch.sample(&self.season);
            let difference = recent.against(self.total - recent);
            let z = difference.shift / difference.variance.sqrt();
            if z > best.0 && (self.total - recent).seen.cases() >= MIN_BASELINE_CASES {
                best = (z, stretch.start);
            }
        }
        best.1
    }

    /// Opens an incident, which holds the trials since `began` against the history before.
    pub fn open(&mut self, began: Minute) {
        let recent = self.history.sample(began..Minute::MAX, &self.season);
        let level = (self.total - recent).level();
        self.opened_at = self.history.stretches.last().map_or(began, |last| last.start);
        self.incident.get_or_insert((Incident::new(began, recent.seen, recent.at_level(level)), level));
    }
}

fn next_multiple(minute: Minute, interval: Minute) -> Minute {
    (minute / interval + 1) * interval
}
