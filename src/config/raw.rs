//! The configuration as it is written, before any of it is checked.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use config::Value;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Settings with more than one shape stay a `Value`, so that their errors can name the shapes.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: Option<String>,
    pub state: Option<String>,
    pub checkpoint_interval: Option<String>,
    pub max_memory: Option<String>,
    pub max_disk: Option<String>,
    pub kafka: Kafka,
    pub schema_registry: Option<Registry>,
    pub tasks: BTreeMap<String, Task>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kafka {
    pub brokers: Option<Value>,
    pub group: Option<String>,
    pub properties: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Registry {
    pub url: String,
    pub username: Option<Value>,
    pub password: Option<Value>,
    pub ca_file: Option<PathBuf>,
    pub client_certificate_file: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Task {
    pub classes: Option<Value>,
    pub positive: Option<Value>,
    pub multilabel: bool,
    pub threshold: Option<f64>,
    pub thresholds: Option<Value>,
    pub windows: Option<Value>,
    pub horizon: Option<String>,
    pub wait: Option<String>,
    pub rescore_after: Option<String>,
    pub default_outcome: Option<Value>,
    pub min_recall: Option<f64>,
    pub accept: Vec<Acceptance>,
    pub costs: Option<Costs>,
    pub segments: Option<Value>,
    pub co_partitioned: bool,
    pub sampled_outcomes: bool,
    pub predictions: Source,
    #[serde(deserialize_with = "one_table_or_several")]
    pub outcomes: Vec<Source>,
}

/// An untagged enum would lose the name of a key that is wrong.
fn one_table_or_several<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Source>, D::Error> {
    struct Tables;

    impl<'de> Visitor<'de> for Tables {
        type Value = Vec<Source>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a table of keys, or a list of them")
        }

        fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
            Ok(vec![Source::deserialize(MapAccessDeserializer::new(table))?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, tables: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(tables))
        }
    }
    deserializer.deserialize_any(Tables)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    pub false_positive: Value,
    pub false_negative: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Span {
    pub from: String,
    pub to: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    pub at: String,
    pub model: Option<String>,
    pub version: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    pub topic: Option<String>,
    pub format: Option<String>,
    pub proto: Option<PathBuf>,
    pub message: Option<String>,
    pub r#where: Option<Value>,
    pub each: Option<Value>,
    pub id: Option<Value>,
    pub model: Option<Value>,
    pub version: Option<Value>,
    pub prediction: Option<Value>,
    pub score: Option<Value>,
    pub scores: Option<Value>,
    pub class_map: Option<Value>,
    pub timezone: Option<String>,
    pub timestamp_format: Option<String>,
    pub score_of: Option<Value>,
    pub outcome: Option<Value>,
    pub timestamp: Option<Value>,
    pub weight: Option<Value>,
    pub amount: Option<Value>,
    pub unobservable: Option<Value>,
    pub retract: Option<Value>,
    pub ignore: Vec<Span>,
}
