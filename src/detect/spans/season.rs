//! The usual share of misses in each hour of the week.

use serde::{Deserialize, Serialize};

use super::history::Stretch;
use crate::detect::trials::Sample;
use crate::detect::{HOUR, Trials};
use crate::engine::Minute;

const HOURS: usize = 168;
/// Fewer misses, or hits, show no pattern.
const MIN_TRIALS: f64 = 50.0;
/// For each effect, the group that an hour of the week is in: its hour of the day, its day, and itself.
const EFFECTS: [fn(usize) -> usize; 3] = [|hour| hour % 24, |hour| hour / 24, |hour| hour];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Season {
    overall: f32,
    /// Empty if all hours are alike.
    hours: Vec<f32>,
}

fn hour_of_week(minute: Minute) -> usize {
    (minute / HOUR) as usize % HOURS
}

impl Season {
    pub fn sample(&self, minute: Minute, seen: Trials) -> Sample {
        Sample { seen, usual_misses: seen.cases() * self.share(minute) }
    }

    pub fn odds(&self, minute: Minute) -> f64 {
        self.share(minute) / (1.0 - self.share(minute))
    }

    fn share(&self, minute: Minute) -> f64 {
        (*self.hours.get(hour_of_week(minute)).unwrap_or(&self.overall)).into()
    }

    pub fn multiply_odds(&mut self, factor: f64) {
        for usual in self.hours.iter_mut().chain([&mut self.overall]) {
            *usual = share(factor * f64::from(*usual) / (1.0 - f64::from(*usual)));
        }
    }

    pub fn flat(all: Trials) -> Self {
        Self { overall: share(all.odds()), hours: Vec::new() }
    }

    /// Each effect is shrunk towards none, by how much of it chance explains.
    pub fn fit(history: &[Stretch], dispersion: f64) -> Self {
        let mut hours = [Trials::default(); HOURS];
        history.iter().for_each(|stretch| hours[hour_of_week(stretch.start)] += stretch.trials());
        let all: Trials = hours.into_iter().sum();
        if all.hits.min(all.misses) < MIN_TRIALS {
            return Self::flat(all);
        }
        let mut odds = [all.odds(); HOURS];
        for group_of in [EFFECTS, EFFECTS].concat() {
            let mut groups = vec![Sample::default(); group_of(HOURS - 1) + 1];
            for (hour, seen) in hours.into_iter().map(Trials::clamped).enumerate() {
                let group = &mut groups[group_of(hour)];
                *group = *group + Sample { seen, usual_misses: seen.at_odds(odds[hour]).misses };
            }
            let factors = shrunk_factors(&groups, dispersion);
            odds.iter_mut().enumerate().for_each(|(hour, odds)| *odds *= factors[group_of(hour)]);
        }
        Self { hours: odds.map(share).into(), ..Self::flat(all) }
    }
}

fn share(odds: f64) -> f32 {
    (odds / (1.0 + odds)).clamp(1e-9, 1.0 - 1e-6) as f32
}

/// The spread of the true effects is DerSimonian and Laird's estimate, less one standard error.
fn shrunk_factors(groups: &[Sample], dispersion: f64) -> Vec<f64> {
    let effect = |group: &Sample| {
        let middle = (group.seen + group.usual()) * 0.5 + Trials { hits: 0.5, misses: 0.5 };
        (group.seen.cases() > 0.0).then(|| (group.level().ln(), middle.information() / dispersion))
    };
    let effects: Vec<_> = groups.iter().map(effect).collect();
    let (mut scatter, mut weights, mut terms) = (0.0, 0.0, 0.0_f64);
    for (effect, weight) in effects.iter().flatten() {
        (scatter, weights, terms) = (scatter + effect * effect * weight, weights + weight, terms + 1.0);
    }
    let spread = ((scatter - terms - (2.0 * terms).sqrt()) / weights).max(0.0);
    let shrunk = |(effect, weight): (f64, f64)| (effect * spread / (spread + 1.0 / weight)).exp();
    effects.into_iter().map(|effect| effect.filter(|_| spread > 0.0).map_or(1.0, shrunk)).collect()
}
