//! Seeded positives: when each becomes known, and whether the model caught it.

use std::f64::consts::TAU;

use fastrand::Rng;

pub const DAY_MINUTES: usize = 1440;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Labels {
    Independent,
    /// Misses come five at a time, within a minute.
    Clustered,
    /// A day's labels all come in one minute.
    Nightly,
}

/// For each minute, its cases with their second.
pub type Minutes = Vec<Vec<(u8, bool)>>;

fn arrivals(rng: &mut Rng, per_minute: f64) -> Vec<u8> {
    let times = std::iter::successors(Some(0.0), |time| Some(time - (1.0 - rng.f64()).ln() / per_minute));
    times.skip(1).take_while(|&time| time < 1.0).map(|time| (time * 60.0) as u8).collect()
}

/// Recall is 0.80 with a daily swing, until it falls to `fall.1` at the minute `fall.0`.
pub fn minutes(seed: u64, length: usize, per_minute: f64, labels: Labels, fall: (usize, f64)) -> Minutes {
    let (mut rng, mut unloaded) = (Rng::with_seed(seed), Vec::new());
    let minute = |minute: usize| {
        let recall =
            if minute < fall.0 { 0.8 } else { fall.1 } + 0.01 * (TAU * minute as f64 / DAY_MINUTES as f64).sin();
        let cluster = if labels == Labels::Clustered { 5 } else { 1 };
        let mut cases: Vec<_> =
            arrivals(&mut rng, per_minute * recall).into_iter().map(|second| (second, true)).collect();
        for second in arrivals(&mut rng, per_minute * (1.0 - recall) / f64::from(cluster)) {
            cases.extend((0..cluster).map(|miss| (second + miss * (59 - second).min(8) / 4, false)));
        }
        rng.shuffle(&mut cases);
        cases.sort_by_key(|&(second, _)| second);
        if labels != Labels::Nightly {
            return cases;
        }
        unloaded.extend(cases);
        if minute % DAY_MINUTES == 180 { std::mem::take(&mut unloaded) } else { Vec::new() }
    };
    (0..length).map(minute).collect()
}
