//! Seeded cases whose truth is hidden, labelled as fraud and moderation teams label theirs.

use fastrand::Rng;
use streameval::compare::{Criterion, Decision, Question};
use streameval::engine::{Arrival, Engine, Event, Id, Prediction, Report};
use streameval::export::figures::Figures;

use super::traffic::{normal, poisson, task};

const NOW: u32 = 1_772_366_400;

/// How cases come to have an outcome.
#[derive(Clone, Copy, Debug)]
pub enum Design {
    /// Flagged cases are blocked, but for this share. Positives that go through are reported.
    LetThrough(f64),
    /// Flagged cases are reviewed, and this share of the rest.
    Review(f64),
}

/// The hidden model, and how many positives a window has on average.
#[derive(Clone, Copy)]
pub struct World {
    pub design: Design,
    pub recall: f64,
    pub precision: f64,
    pub prevalence: f64,
    pub positives: f64,
}

/// An engine that is fed by hand, with one window over everything.
pub struct Counter {
    engine: Engine,
    rules: std::sync::Arc<streameval::engine::Rules>,
    next_id: u64,
}

impl Counter {
    pub fn new(settings: &str) -> Self {
        let rules = std::sync::Arc::new((*task(settings).rules).clone().timeless());
        Self { engine: Engine::new(rules.clone(), u32::MAX), rules, next_id: 0 }
    }

    /// One case, with what each of some models predicts for it.
    pub fn add(&mut self, predictions: &[(&str, u8)], actual: Option<u8>, weight: f64, amount: f64) {
        const CLASSES: [&[u8]; 4] = [b"0", b"1", b"2", b"3"];
        self.next_id += 1;
        let id = (predictions.len() > 1).then(|| Id::default().with(&self.next_id.to_le_bytes()));
        for &(model, class) in predictions {
            let prediction = Prediction {
                model: model.as_bytes(),
                version: b"",
                class: CLASSES[usize::from(class)],
                score: None,
                ranking: &[],
                labels: 0,
                amount: Some(amount),
                is_unobservable: false,
                segments: &[],
            };
            let outcome = actual.map(|class| CLASSES[usize::from(class)]);
            let (prediction, weight) = (Some(prediction), Some(weight));
            let event = Event {
                id,
                at: NOW,
                has_own_time: true,
                prediction,
                outcome,
                outcome_labels: 0,
                is_retraction: false,
                weight,
                source: 0,
                item: 0,
            };
            self.engine.offer(&event, Arrival::at(NOW)).unwrap();
        }
        if self.next_id.is_multiple_of(2048) {
            self.engine.publish();
        }
    }

    pub fn report(&mut self) -> Report {
        self.engine.publish();
        Report::of(&self.rules, &[self.engine.window_store()])
    }
}

/// Over many windows: the mean error of a figure, and how often its bounds hold the truth.
#[derive(Debug)]
pub struct Accuracy {
    pub bias: f64,
    pub coverage: f64,
}

impl World {
    /// For recall and for precision.
    pub fn accuracy(self, windows: u64, seed: u64) -> [Accuracy; 2] {
        let (mut rng, mut sums) = (Rng::with_seed(seed), [[0.0; 3]; 2]);
        for _ in 0..windows {
            let report = self.window(&mut rng);
            let figures = Figures::of_windows(&report, report.models.values().next().unwrap(), None)[0].all();
            let figure =
                |name: String| figures.iter().find(|(found, _)| found.name() == name).and_then(|&(_, value)| value);
            for (sums, (name, truth)) in sums.iter_mut().zip([("recall", self.recall), ("precision", self.precision)]) {
                if let [Some(value), Some(lower), Some(upper)] =
                    ["", "_lower", "_upper"].map(|end| figure(format!("{name}{end}")))
                {
                    *sums =
                        [sums[0] + 1.0, sums[1] + value - truth, sums[2] + f64::from((lower..=upper).contains(&truth))];
                }
            }
        }
        sums.map(|[windows, error, covered]| Accuracy { bias: error / windows, coverage: covered / windows })
    }

    fn window(self, rng: &mut Rng) -> Report {
        let (hits, misses) = (self.positives * self.recall, self.positives * (1.0 - self.recall));
        let false_alarms = hits / self.precision - hits;
        let true_negatives = self.positives / self.prevalence - self.positives - false_alarms;
        let mut counter =
            Counter::new(if let Design::Review(_) = self.design { "sampled_outcomes = true" } else { "" });
        for (predicted, actual, mean) in [(1, 1, hits), (1, 0, false_alarms), (0, 1, misses), (0, 0, true_negatives)] {
            for _ in 0..poisson(rng, mean) {
                match (self.design, predicted) {
                    (Design::LetThrough(share), 1) if rng.f64() < share => {
                        counter.add(&[("m", 1)], Some(actual), 1.0 / share, 0.0)
                    }
                    // Neither blocked cases nor true negatives are in recall or precision.
                    (Design::LetThrough(_), _) if predicted == 1 || actual == 0 => {}
                    (Design::Review(share), 0) if rng.f64() >= share => counter.add(&[("m", 0)], None, 1.0, 0.0),
                    _ => counter.add(&[("m", predicted)], Some(actual), 1.0, 0.0),
                }
            }
        }
        counter.report()
    }
}

/// A baseline with a recall of 0.8 and a candidate, looked at again and again while cases come in.
#[derive(Clone, Copy)]
pub struct Contest {
    pub metric: Criterion,
    /// The shares of all positives that only the baseline catches, and only the candidate.
    pub lost: f64,
    pub gained: f64,
    /// The candidate's share of the traffic, or `None` if both score every case.
    pub canary: Option<f64>,
    /// The share of the baseline's flagged cases that is seen, and weighted.
    pub let_through: f64,
    pub margin: f64,
    pub positives: u32,
    pub looks: u32,
}

impl Contest {
    pub const PAIRED: Self = Self {
        metric: Criterion::Recall,
        lost: 0.0,
        gained: 0.0,
        canary: None,
        let_through: 1.0,
        margin: 0.01,
        positives: 1000,
        looks: 1,
    };

    /// Whether any look passes, and whether any fails.
    pub fn run(self, seed: u64) -> [bool; 2] {
        let mut counter =
            Counter::new("costs = { false_positive = 0, false_negative = 'amount' }\npredictions.amount = 'eur'");
        let question = Question { names: ["old".into(), "new".into()], metric: self.metric, margin: self.margin };
        let (mut rng, mut seen) = (Rng::with_seed(seed), [false; 2]);
        for _ in 0..self.looks {
            for _ in 0..self.positives / self.looks {
                // Beside each positive comes a negative, of which both models flag a tenth.
                let [draw, alarm] = [rng.f64(), rng.f64()];
                let caught = [draw < 0.8, (self.lost..0.8 + self.gained).contains(&draw)];
                for (flagged, actual) in [(caught, 1), ([alarm < 0.1, (0.02..0.12).contains(&alarm)], 0)] {
                    let both = [("old", u8::from(flagged[0])), ("new", u8::from(flagged[1]))];
                    let side = self.canary.map(|share| usize::from(rng.f64() < share));
                    let share = if flagged[side.unwrap_or(0)] { self.let_through } else { 1.0 };
                    if rng.f64() < share {
                        let amount = (4.0 + normal(&mut rng)).exp();
                        counter.add(
                            side.map_or(&both[..], |side| &both[side..=side]),
                            Some(actual),
                            1.0 / share,
                            amount,
                        );
                    }
                }
            }
            let verdict = question.answer(&counter.report(), 0, NOW).verdict;
            seen = [seen[0] || verdict == Decision::Pass, seen[1] || verdict == Decision::Fail];
        }
        seen
    }
}
