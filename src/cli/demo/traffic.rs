//! Simulated models. Each second's events follow from that second alone, so feeding a broker twice
//! gives duplicates and not different data.

use std::collections::BTreeMap;

use anyhow::Result;
use fastrand::Rng;
use serde_json::json;

use crate::engine::Seconds;
use crate::kafka::Writer;

pub const TASKS: &str = r#"
[tasks.fraud]
classes = ["legit", "fraud"]
positive = "fraud"
windows = ["30s", "5m", "1h", "6h"]
horizon = "1h"
segments = ["country"]
costs = { false_positive = 5, false_negative = 120 }
predictions.topic = "streameval-demo-payments"
outcomes.topic = "streameval-demo-verdicts"

[tasks.routing]
classes = ["billing", "delivery", "returns", "technical"]
windows = ["30s", "5m", "1h", "6h"]
horizon = "1h"
predictions.topic = "streameval-demo-tickets"
outcomes.topic = "streameval-demo-tickets"
"#;

const PAYMENTS: &str = "streameval-demo-payments";
const VERDICTS: &str = "streameval-demo-verdicts";
const TICKETS: &str = "streameval-demo-tickets";
pub const TOPICS: [&str; 3] = [PAYMENTS, VERDICTS, TICKETS];

pub const HISTORY: Seconds = 2 * 3600;
/// The past is thin, so that it loads at once and fits the embedded broker.
const PAST_PAYMENTS_PER_SECOND: u32 = 12;
const PAYMENTS_PER_SECOND: u32 = 500;
const FRAUD_SHARE: f64 = 0.02;
const COUNTRIES: [&str; 6] = ["US", "US", "DE", "GB", "BR", "JP"];
const QUEUES: [(&str, f64); 4] = [("billing", 0.93), ("delivery", 0.9), ("returns", 0.78), ("technical", 0.86)];

struct Message {
    topic: &'static str,
    id: String,
    payload: String,
}

pub struct Traffic {
    live_from: Seconds,
    /// From then on the champion misses more than half of the fraud.
    pub breaks_at: Seconds,
    /// By the second in which each is to be sent.
    queue: BTreeMap<Seconds, Vec<Message>>,
}

/// A score whose log-odds are normal around `centre`.
fn score(rng: &mut Rng, centre: f64) -> f64 {
    let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
    (1e4 / (1.0 + (-centre - 1.6 * normal).exp())).round() / 1e4
}

impl Traffic {
    pub fn new(live_from: Seconds, breaks_at: Seconds) -> Self {
        Self { live_from, breaks_at, queue: BTreeMap::new() }
    }

    pub fn send_second(&mut self, second: Seconds, writer: &Writer) -> Result<()> {
        let (mut rng, live) = (Rng::with_seed(second.into()), second >= self.live_from);
        for number in 0..if live { PAYMENTS_PER_SECOND } else { PAST_PAYMENTS_PER_SECOND } {
            self.payment(format!("pay-{second}-{number}"), second, rng.fork());
        }
        for number in 0..if live { 20 } else { 1 } {
            self.ticket(format!("ticket-{second}-{number}"), second, Rng::with_seed(u64::from(second) << 8 | number));
        }
        let due = self.queue.remove(&second).unwrap_or_default();
        due.iter()
            .try_for_each(|message| writer.send(message.topic, &message.id, &message.payload, i64::from(second) * 1000))
    }

    fn push(&mut self, second: Seconds, topic: &'static str, id: &str, payload: &serde_json::Value) {
        self.queue.entry(second).or_default().push(Message { topic, id: id.into(), payload: payload.to_string() });
    }

    fn payment(&mut self, id: String, second: Seconds, mut rng: Rng) {
        let (fraud, country) = (rng.f64() < FRAUD_SHARE, COUNTRIES[rng.usize(..COUNTRIES.len())]);
        let champion = if second >= self.breaks_at { -0.5 } else { 1.5 };
        for (model, version, on_fraud, on_legit) in
            [("champion", "v7", champion, -4.8), ("challenger", "v2", 2.0, -4.5)]
        {
            let score = score(&mut rng, if fraud { on_fraud } else { on_legit });
            self.push(
                second,
                PAYMENTS,
                &id,
                &json!({ "model": model, "version": version, "score": score, "country": country }),
            );
        }
        self.push(second + rng.u32(1..=4), VERDICTS, &id, &json!({ "outcome": if fraud { "fraud" } else { "legit" } }));
    }

    fn ticket(&mut self, id: String, second: Seconds, mut rng: Rng) {
        let actual = rng.usize(..QUEUES.len());
        let predicted =
            if rng.f64() < QUEUES[actual].1 { actual } else { (actual + rng.usize(1..QUEUES.len())) % QUEUES.len() };
        self.push(
            second,
            TICKETS,
            &id,
            &json!({ "model": "router", "version": "v3", "prediction": QUEUES[predicted].0 }),
        );
        self.push(second + rng.u32(1..=8), TICKETS, &id, &json!({ "outcome": QUEUES[actual].0 }));
    }
}
