//! Holds recall against `min_recall`.

use serde::{Deserialize, Serialize};

use super::Trials;
use super::incident::Incident;
use crate::engine::Minute;

/// One CUSUM for each of these shifts past the floor.
const SHIFTS: [f64; 3] = [0.1, 0.4, 1.2];
const LIMIT: f64 = 10.0;
/// The worst minute is left out, up to what this many misses weigh.
const MAX_BURST: f64 = 50.0;

/// The trials since a CUSUM was last at zero.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Run {
    began: Minute,
    seen: Trials,
    evidence: f64,
    worst_step: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Floor {
    runs: [Run; SHIFTS.len()],
    pub incident: Option<Incident>,
}

impl Floor {
    pub fn rescale(&mut self, factors: Trials) {
        self.runs.iter_mut().for_each(|run| run.seen = run.seen.times(factors));
        self.incident.iter_mut().for_each(|incident| incident.rescale(factors));
    }

    /// `odds` are those of a miss at the floor.
    pub fn add(&mut self, minute: Minute, trials: Trials, odds: f64, dispersion: f64, margin: f64) {
        if let Some(incident) = &mut self.incident {
            // The floor itself is then where recovery begins.
            let healthy_odds = odds * (-incident.shift() / 2.0).exp();
            if incident.recovers(trials, odds, trials.evidence(healthy_odds, incident.shift()) / dispersion) {
                *self = Self::default();
            }
            return;
        }
        for (run, shift) in self.runs.iter_mut().zip(SHIFTS) {
            if run.evidence <= 0.0 {
                *run = Run { began: minute, ..Run::default() };
            }
            let step = trials.evidence(odds, shift) / dispersion;
            (run.evidence, run.worst_step) = (run.evidence + step, run.worst_step.max(step));
            run.seen += trials;
            let burst = run.worst_step.min(Trials { hits: 0.0, misses: MAX_BURST }.evidence(odds, shift));
            if run.evidence - burst > LIMIT + margin / 2.0 {
                self.incident = Some(Incident::new(run.began, run.seen, run.seen.at_odds(odds)));
            }
        }
    }
}
