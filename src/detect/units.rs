//! Turns weighted labels into effective cases, so that every test allows for the variance that weights add.
//!
//! A hit that stands for 50 is one piece of evidence, not 50. Hits and misses are each divided by their
//! unit. That multiplies all odds by one factor, which no test minds as long as the history has it too.

use serde::{Deserialize, Serialize};

use super::{DAY, Trials};
use crate::engine::{Count, Minute};

/// The recent weights are those of about this many effective cases.
const RECENT_CASES: f64 = 30.0;
/// The lasting weights fade by this much a day, so they are those of the history.
const DAILY_FADE: f64 = 0.95;
/// A unit is changed when it is this far off.
const TOLERANCE: f64 = 1.15;

/// For hits and for misses: the sum of weights, and of squared weights.
type Sums = [[f64; 2]; 2];

#[derive(Clone, Serialize, Deserialize)]
struct Weights {
    units: [f64; 2],
    recent: Sums,
    lasting: Sums,
    day: Minute,
}

/// Takes no room until a label has a weight.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Units(Option<Box<Weights>>);

impl Units {
    /// What one effective hit and one effective miss weigh.
    pub fn get(&self) -> Trials {
        let [hits, misses] = self.0.as_ref().map_or([1.0; 2], |weights| weights.units);
        Trials { hits, misses }
    }

    /// Takes a minute's labels. If that changes the units, returns the factors for what was counted before.
    pub fn learn(&mut self, counts: &[Count]) -> Option<Trials> {
        if self.0.is_none() && counts.iter().all(|count| count.excess == [[0.0; 2]; 2]) {
            return None;
        }
        let (before, day) = (self.get(), counts[0].minute / DAY);
        let weights = self.0.get_or_insert_with(|| {
            Box::new(Weights { units: [1.0; 2], recent: Sums::default(), lasting: Sums::default(), day })
        });
        let fade = DAILY_FADE.powi(day.saturating_sub(std::mem::replace(&mut weights.day, day)).min(30) as i32);
        for side in 0..2 {
            // A correction is as uncertain as the label that it takes back.
            let new = [0, 1].map(|power| {
                counts
                    .iter()
                    .map(|count| (f64::from(count.amounts[side]) + f64::from(count.excess[power][side])).abs())
                    .sum::<f64>()
            });
            let (unit, recent, lasting) =
                (&mut weights.units[side], &mut weights.recent[side], &mut weights.lasting[side]);
            let keep = (-new[0] / (RECENT_CASES * *unit)).exp();
            (*recent, *lasting) = (
                [0, 1].map(|power| recent[power] * keep + new[power]),
                [0, 1].map(|power| lasting[power] * fade + new[power]),
            );
            // The larger, since a test holds recent labels against lasting ones.
            let wanted = (recent[1] / recent[0]).max(lasting[1] / lasting[0]);
            if wanted > 0.0 && !(*unit / TOLERANCE.powi(2)..=*unit * TOLERANCE).contains(&wanted) {
                *unit = wanted;
            }
        }
        (self.get() != before).then(|| before.per(self.get()))
    }

    pub fn effective(&self, counts: &[Count]) -> Trials {
        Trials::weighted(counts).per(self.get())
    }
}
