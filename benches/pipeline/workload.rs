//! Seeded traffic, and the totals that every contestant must arrive at.

use std::collections::BTreeMap;

use fastrand::Rng;
use rdkafka::producer::BaseRecord;

use crate::support::broker::Broker;
use crate::support::encode::{avro_long, avro_text, frame, proto_bytes, proto_double, proto_number};
use crate::support::{http, now};

const COUNTRIES: [&str; 12] = ["US", "DE", "GB", "FR", "BR", "JP", "IN", "CA", "MX", "ES", "IT", "AU"];
const CHANNELS: [&str; 4] = ["web", "ios", "android", "pos"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Avro,
    Protobuf,
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub name: String,
    pub ids: u64,
    /// Of event time, ending about now.
    pub seconds: u64,
    /// Outcomes come after between half and one and a half times this.
    pub delay_seconds: u64,
    /// Takes the place of `delay_seconds` for every tenth id.
    pub late_seconds: Option<u64>,
    pub partitions: i32,
    pub batch: u32,
    pub features: usize,
    pub versions: u64,
    pub classes: u32,
    pub duplicates: bool,
    pub format: Format,
    /// For JSON: ISO 8601 instead of epoch milliseconds, and keys in another order each time.
    pub dates: bool,
    pub shuffled: bool,
    /// For JSON: an amount and an action in each prediction, and weights for the few that are let through.
    pub stakes: bool,
    /// For JSON: a score for each class in each prediction.
    pub vector: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub events: u64,
    pub bytes: [u64; 2],
    pub pairs: u64,
    pub right: u64,
}

pub struct Case {
    pub id: String,
    version: String,
    pub predicted: u32,
    pub actual: u32,
    pub score: f64,
    country: &'static str,
    channel: &'static str,
    delay_share: f64,
    features: Vec<f64>,
}

impl Workload {
    /// A fifth of the ids wait for their outcome at any time.
    pub fn new(name: &str, ids: u64) -> Self {
        Self {
            name: name.into(),
            ids,
            seconds: 3000,
            delay_seconds: 600,
            late_seconds: None,
            partitions: 6,
            batch: 1000,
            features: 0,
            versions: 2,
            classes: 2,
            duplicates: true,
            format: Format::Json,
            dates: false,
            shuffled: false,
            stakes: false,
            vector: false,
        }
    }

    pub fn topics(&self) -> [String; 2] {
        ["predictions", "outcomes"].map(|stream| format!("{}-{stream}", self.name))
    }

    /// The keys of a task that reads this workload. `rest` may add to its tables.
    pub fn task(&self, name: &str, rest: &str) -> String {
        let ([predictions, outcomes], format) = (self.topics(), format!("{:?}", self.format).to_lowercase());
        let classes = if self.classes > 2 { "classes = 'auto'" } else { "" };
        format!(
            "[tasks.{name}]\n{classes}\npredictions.topic = '{predictions}'\npredictions.format = '{format}'\noutcomes.topic = '{outcomes}'\noutcomes.format = '{format}'\n{rest}\n"
        )
    }

    pub fn case(&self, number: u64) -> Case {
        let mut rng = Rng::with_seed(number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let actual = if self.classes == 2 { u32::from(rng.f64() < 0.05) } else { rng.u32(..self.classes) };
        let noise = (rng.f64() + rng.f64() + rng.f64() - 1.5) * 4.0;
        let score = (1e6 / (1.0 + (-noise - if actual == 1 { 1.7 } else { -4.0 }).exp())).round() / 1e6;
        let predicted = match self.classes {
            2 => u32::from(score >= 0.5),
            _ if rng.f64() < 0.8 => actual,
            classes => rng.u32(..classes),
        };
        Case {
            id: format!("tx-{:016x}", rng.u64(..)),
            version: format!("v{}", rng.u64(..self.versions)),
            country: COUNTRIES[rng.usize(..COUNTRIES.len())],
            channel: CHANNELS[rng.usize(..CHANNELS.len())],
            delay_share: 0.5 + rng.f64(),
            features: (0..self.features).map(|_| (rng.f64() * 1e6).round() / 1e3).collect(),
            predicted,
            actual,
            score,
        }
    }

    fn json(&self, members: &str, ms: u64) -> Vec<u8> {
        let date = || format!("\"{:.3}\"", jiff::Timestamp::from_millisecond(ms as i64).unwrap());
        let mut members = format!(r#"{members},"timestamp":{}"#, if self.dates { date() } else { ms.to_string() });
        if self.shuffled {
            let mut each: Vec<&str> = members.split(',').collect();
            Rng::with_seed(xxhash_rust::xxh3::xxh3_64(members.as_bytes())).shuffle(&mut each);
            members = each.join(",");
        }
        format!("{{{members}}}").into_bytes()
    }

    pub fn prediction(&self, case: &Case, ms: u64) -> Vec<u8> {
        let Case { id, version, predicted, score, country, channel, .. } = case;
        let features = case.features.iter().enumerate().map(|(index, &value)| (format!("feature_{index}"), value));
        match self.format {
            Format::Json => {
                let features = Vec::from_iter(features.map(|(name, value)| format!(r#""{name}":{value}"#)));
                let features = if features.is_empty() {
                    String::new()
                } else {
                    format!(r#""features":{{{}}},"#, features.join(","))
                };
                let (action, weight) = match (*predicted, case.delay_share < 0.52) {
                    (1, true) => ("allow", 50),
                    (1, false) => ("block", 1),
                    _ => ("allow", 1),
                };
                let stakes =
                    format!(r#""action":"{action}","weight":{weight},"eur":{:.2},"#, (4.0 * case.delay_share).exp());
                let mut features = features + if self.stakes { &stakes } else { "" };
                if self.vector {
                    let mut rng = fastrand::Rng::with_seed(ms);
                    let score = |class| if class == u64::from(*predicted) { 0.6 } else { rng.f64() * 0.006 };
                    let scores = (0..u64::from(self.classes)).map(score).map(|score| format!("{score:.6}"));
                    features += &format!(r#""scores":[{}],"#, Vec::from_iter(scores).join(","));
                }
                self.json(&format!(r#""id":"{id}","model":"fraud-gbm","version":"{version}",{features}"prediction":{predicted},"score":{score},"country":"{country}","channel":"{channel}""#), ms)
            }
            Format::Avro => [
                frame(1),
                avro_text(id),
                avro_text("fraud-gbm"),
                avro_text(version),
                avro_long((*predicted).into()),
                score.to_le_bytes().into(),
                avro_text(country),
                avro_text(channel),
                avro_long(ms as i64),
                avro_long(features.len() as i64),
                features.flat_map(|(name, value)| [avro_text(&name), value.to_le_bytes().into()].concat()).collect(),
                // An empty block ends a map.
                if case.features.is_empty() { Vec::new() } else { avro_long(0) },
            ]
            .concat(),
            Format::Protobuf => [
                frame(3),
                vec![0],
                proto_bytes(1, id),
                proto_bytes(2, "fraud-gbm"),
                proto_bytes(3, version),
                proto_number(4, (*predicted).into()),
                proto_double(5, *score),
                proto_bytes(6, country),
                proto_bytes(7, channel),
                proto_number(8, ms),
                features
                    .flat_map(|(name, value)| proto_bytes(9, [proto_bytes(1, name), proto_double(2, value)].concat()))
                    .collect(),
            ]
            .concat(),
        }
    }

    pub fn outcome(&self, Case { id, actual, .. }: &Case, ms: u64) -> Vec<u8> {
        match self.format {
            Format::Json => self.json(
                &format!(
                    r#""id":"{id}","outcome":{actual},"source":"bank"{}"#,
                    if self.stakes { r#","weight":1.5"# } else { "" }
                ),
                ms,
            ),
            Format::Avro => {
                [frame(2), avro_text(id), avro_long((*actual).into()), avro_text("bank"), avro_long(ms as i64)].concat()
            }
            Format::Protobuf => [
                frame(4),
                vec![0],
                proto_bytes(1, id),
                proto_number(2, (*actual).into()),
                proto_bytes(3, "bank"),
                proto_number(4, ms),
            ]
            .concat(),
        }
    }

    /// Creates and fills the topics, each in order of time.
    pub fn produce(&self, broker: &Broker) -> Totals {
        let topics = self.topics();
        broker.create_topics(&topics.each_ref().map(|topic| (topic.as_str(), self.partitions)));
        let batch = self.batch.to_string();
        let producer = broker.producer(&[
            ("compression.type", "lz4"),
            ("linger.ms", "200"),
            ("batch.num.messages", &batch),
            ("batch.size", "4000000"),
            ("message.max.bytes", "4000000"),
            ("queue.buffering.max.messages", "400000"),
            ("partitioner", "murmur2_random"),
        ]);
        let (mut totals, mut rng) = (Totals::default(), Rng::with_seed(1));
        let mut send = |stream: usize, case: &Case, ms: u64| {
            let payload = if stream == 0 { self.prediction(case, ms) } else { self.outcome(case, ms) };
            for _ in 0..1 + u8::from(self.duplicates && rng.u8(..100) == 0) {
                producer.send_record(
                    BaseRecord::to(&topics[stream]).key(case.id.as_bytes()).payload(&payload[..]).timestamp(ms as i64),
                );
                totals.events += 1;
                totals.bytes[stream] += payload.len() as u64;
            }
            totals.pairs += stream as u64;
            totals.right += u64::from(stream == 1 && case.actual == case.predicted);
        };
        let late_seconds = self.late_seconds.unwrap_or(self.delay_seconds);
        let start_ms = (u64::from(now()) - self.seconds - 2 * self.delay_seconds.max(late_seconds)) * 1000;
        let mut waiting = BTreeMap::<u64, Vec<u64>>::new();
        for number in 0..=self.ids {
            let ms = start_ms + number * self.seconds * 1000 / self.ids;
            while let Some(due) = waiting.first_entry().filter(|due| *due.key() <= ms || number == self.ids) {
                let (ms, numbers) = due.remove_entry();
                numbers.into_iter().for_each(|number| send(1, &self.case(number), ms));
            }
            if number < self.ids {
                let case = self.case(number);
                send(0, &case, ms);
                let delay_seconds = if number % 10 == 0 { late_seconds } else { self.delay_seconds };
                waiting
                    .entry((ms + (case.delay_share * delay_seconds as f64 * 1000.0) as u64) / 100 * 100)
                    .or_default()
                    .push(number);
            }
        }
        producer.flush();
        totals
    }
}

/// Of predictions and outcomes in Avro, and then in Protobuf, as a registry gives them.
pub fn schemas() -> [serde_json::Value; 4] {
    let avro = |fields: &[(&str, &str)]| {
        let of = |of: &str| if of == "map" { serde_json::json!({ "type": of, "values": "double" }) } else { of.into() };
        let fields: Vec<_> =
            fields.iter().map(|&(name, kind)| serde_json::json!({ "name": name, "type": of(kind) })).collect();
        serde_json::json!({ "schema": serde_json::json!({ "type": "record", "name": "Event", "fields": fields }).to_string() })
    };
    let proto = |fields: &str| serde_json::json!({ "schemaType": "PROTOBUF", "schema": format!("syntax = \"proto3\"; message Event {{ {fields} }}") });
    [
        avro(&[
            ("id", "string"),
            ("model", "string"),
            ("version", "string"),
            ("prediction", "int"),
            ("score", "double"),
            ("country", "string"),
            ("channel", "string"),
            ("timestamp", "long"),
            ("features", "map"),
        ]),
        avro(&[("id", "string"), ("outcome", "int"), ("source", "string"), ("timestamp", "long")]),
        proto(
            "string id = 1; string model = 2; string version = 3; int32 prediction = 4; double score = 5; string country = 6; string channel = 7; int64 timestamp = 8; map<string, double> features = 9;",
        ),
        proto("string id = 1; int32 outcome = 2; string source = 3; int64 timestamp = 4;"),
    ]
}

/// Serves the schemas, and returns the setting that points at them.
pub fn registry() -> String {
    let schemas = schemas();
    let port = http::serve(move |request, _| {
        (200, schemas[request.uri.path().rsplit('/').next().unwrap().parse::<usize>().unwrap() - 1].to_string())
    });
    format!("schema_registry.url = 'http://127.0.0.1:{port}'\n")
}
