//! Simulated models. Each second's events follow from that second alone, so feeding a broker twice
//! gives duplicates and not different data.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use fastrand::Rng;

use crate::engine::Seconds;

pub const TASKS: &str = r#"
[tasks.fraud]
classes = ["legit", "fraud"]
positive = "fraud"
windows = ["1h", "24h", "7d", "30d"]
segments = ["country"]
costs = { false_positive = 25, false_negative = "amount" }
predictions = { topic = "streameval-demo-payments", amount = "amount" }
outcomes.topic = "streameval-demo-verdicts"

[tasks.routing]
classes = ["billing", "delivery", "returns", "technical"]
windows = ["5m", "1h", "24h", "7d"]
predictions.topic = "streameval-demo-tickets"
outcomes.topic = "streameval-demo-tickets"
"#;

pub const PAYMENTS: &str = "streameval-demo-payments";
pub const VERDICTS: &str = "streameval-demo-verdicts";
const TICKETS: &str = "streameval-demo-tickets";
pub const TOPICS: [&str; 3] = [PAYMENTS, VERDICTS, TICKETS];

const HOUR: Seconds = 3600;
pub const DAY: Seconds = 24 * HOUR;
pub const HISTORY: Seconds = 35 * DAY;
pub const BROKEN_FOR: Seconds = 5 * DAY;
/// On average, by the second.
const PAYMENT_RATE: f64 = 0.05;
const TICKET_RATE: f64 = 0.1;
/// High, since the model sees only the payments that rules have found risky.
const FRAUD_SHARE: f64 = 0.15;
const COUNTRIES: [&str; 8] = ["US", "US", "DE", "DE", "DE", "GB", "BR", "JP"];
const QUEUES: [(&str, f64); 4] = [("billing", 0.93), ("delivery", 0.9), ("returns", 0.78), ("technical", 0.86)];

pub struct Message {
    pub topic: &'static str,
    pub id: String,
    pub json: String,
}

pub struct Traffic {
    /// From then on the champion's scores are far too low in Germany.
    pub breaks_at: Seconds,
    /// By the second in which each is to be sent.
    queue: BTreeMap<Seconds, Vec<Message>>,
}

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}

/// A score whose log-odds are normal around `centre`.
fn score(rng: &mut Rng, centre: f64) -> f64 {
    (1e3 / (1.0 + (-centre - 1.6 * normal(rng)).exp())).round() / 1e3
}

/// A log-normal delay.
fn delay(rng: &mut Rng, median: Seconds) -> Seconds {
    1 + (f64::from(median) * (0.7 * normal(rng)).exp()) as Seconds
}

/// The traffic's level, which is lowest at night.
fn busyness(second: Seconds) -> f64 {
    1.0 - 0.5 * (TAU * f64::from(second % DAY) / f64::from(DAY)).cos()
}

impl Traffic {
    pub fn new(breaks_at: Seconds) -> Self {
        Self { breaks_at, queue: BTreeMap::new() }
    }

    /// Seconds must be asked for in their order.
    pub fn of_second(&mut self, second: Seconds) -> Vec<Message> {
        let mut rng = Rng::with_seed(second.into());
        if rng.f64() < PAYMENT_RATE * busyness(second) {
            self.payment(&format!("pay-{second}"), second, rng.fork());
        }
        if rng.f64() < TICKET_RATE * busyness(second) && second + DAY >= self.breaks_at + BROKEN_FOR {
            self.ticket(&format!("ticket-{second}"), second, rng.fork());
        }
        self.queue.remove(&second).unwrap_or_default()
    }

    fn push(&mut self, second: Seconds, topic: &'static str, id: &str, fields: &str) {
        let json = format!(r#"{{"id":"{id}","timestamp":{second},{fields}}}"#);
        self.queue.entry(second).or_default().push(Message { topic, id: id.into(), json });
    }

    /// What the champion flags is reviewed within minutes. The rest is settled days later: by a
    /// chargeback, or by the lack of one.
    fn payment(&mut self, id: &str, second: Seconds, mut rng: Rng) {
        let (is_fraud, country) = (rng.f64() < FRAUD_SHARE, COUNTRIES[rng.usize(..COUNTRIES.len())]);
        let (amount, is_broken) = ((60.0 * normal(&mut rng).exp()).ceil(), second >= self.breaks_at && country == "DE");
        let shift = if is_broken { -3.7 } else { 0.0 };
        let champion = score(&mut rng, shift + if is_fraud { 1.5 } else { -3.6 });
        let challenger = score(&mut rng, if is_fraud { 1.8 } else { -3.4 });
        for (model, version, score) in [("champion", "v7", champion), ("challenger", "v2", challenger)] {
            let fields = format!(
                r#""model":"{model}","version":"{version}","score":{score},"country":"{country}","amount":{amount}"#
            );
            self.push(second, PAYMENTS, id, &fields);
        }
        let known_after = delay(&mut rng, if champion >= 0.5 { HOUR / 12 } else { 3 * DAY });
        let outcome = if is_fraud { r#""outcome":"fraud""# } else { r#""outcome":"legit""# };
        self.push(second + known_after, VERDICTS, id, outcome);
    }

    fn ticket(&mut self, id: &str, second: Seconds, mut rng: Rng) {
        let actual = rng.usize(..QUEUES.len());
        let predicted =
            if rng.f64() < QUEUES[actual].1 { actual } else { (actual + rng.usize(1..QUEUES.len())) % QUEUES.len() };
        let [predicted, actual] = [predicted, actual].map(|queue| QUEUES[queue].0);
        self.push(second, TICKETS, id, &format!(r#""model":"router","version":"v3","prediction":"{predicted}""#));
        self.push(second + delay(&mut rng, 5), TICKETS, id, &format!(r#""outcome":"{actual}""#));
    }
}
