//! How to reach Kafka and the schema registry.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::load::OVERRIDDEN;
use super::value::{Secret, dotted, list};
use super::{Keyed, raw};

/// Properties that exact counts depend on, with what to do instead.
const RESERVED: [(&str, &str); 11] = [
    ("bootstrap.servers", "set kafka.brokers instead"),
    ("metadata.broker.list", "set kafka.brokers instead"),
    ("group.id", "set kafka.group instead"),
    ("group.protocol", "remove it: replicas share work through the classic protocol"),
    ("partition.assignment.strategy", "remove it: replicas share work through their own assignor"),
    ("isolation.level", "remove it: only committed records are counted"),
    ("auto.offset.reset", "remove it: reading starts as far back as the windows need"),
    ("enable.auto.commit", "remove it: offsets are committed with each checkpoint"),
    ("enable.auto.offset.store", "remove it: offsets are committed with each checkpoint"),
    ("enable.partition.eof", "remove it: the clock needs to see the end of each partition"),
    ("allow.auto.create.topics", "remove it: a monitor never creates topics"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Kafka {
    pub brokers: String,
    pub group: String,
    pub properties: BTreeMap<String, Secret>,
}

impl Kafka {
    pub(super) fn new(raw: raw::Kafka) -> Result<Self> {
        let brokers = raw
            .brokers
            .map(list)
            .transpose()
            .key("brokers")?
            .map_or("localhost:9092".into(), |brokers| brokers.join(","));
        ensure!(
            !brokers.is_empty() && !brokers.contains('@'),
            "brokers: write addresses alone, like \"kafka-1:9092,kafka-2:9092\"; credentials go in kafka.properties"
        );
        let group = raw.group.unwrap_or_else(|| "streameval".into());
        ensure!(!group.is_empty(), "group: it must not be empty");

        let mut written = raw.properties.map(dotted).transpose().key("properties")?.unwrap_or_default();
        for (name, value) in written.split_off(&OVERRIDDEN.to_string()) {
            let name = name.trim_start_matches(OVERRIDDEN);
            written.remove(&format!("{name}.file"));
            written.insert(name.into(), value);
        }
        let mut properties = BTreeMap::new();
        for (name, value) in written {
            if let Some((_, fix)) = RESERVED.iter().find(|(reserved, _)| *reserved == name) {
                let harmless = [
                    ("isolation.level", "read_committed"),
                    ("auto.offset.reset", "earliest"),
                    ("enable.auto.commit", "false"),
                ];
                if harmless.contains(&(&name, &value.to_string())) {
                    continue;
                }
                bail!("properties.{name:?}: {fix}");
            }
            let secret = match name.strip_suffix(".file") {
                // Both `{ file = PATH }` and a variable that ends in `_FILE` arrive like this.
                Some(_) => Secret::from_file(&value.to_string()),
                None => Secret::read(value),
            };
            let name = name.strip_suffix(".file").unwrap_or(&name);
            properties.insert(name.into(), secret.key(&format!("properties.{name:?}"))?);
        }
        Ok(Self { brokers, group, properties })
    }

    /// Each task has a consumer group of its own, so that two tasks can read one topic.
    pub fn group_of(&self, task: &str) -> String {
        if task == super::DEFAULT_TASK { self.group.clone() } else { format!("{}.{task}", self.group) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Registry {
    pub url: String,
    pub credentials: Option<(Secret, Secret)>,
    pub ca_file: Option<PathBuf>,
    pub client_certificate_file: Option<PathBuf>,
}

impl Registry {
    pub(super) fn new(raw: raw::Registry) -> Result<Self> {
        ensure!(
            raw.url.starts_with("http://") || raw.url.starts_with("https://"),
            "url: expected an address like \"https://registry:8081\""
        );
        ensure!(
            !raw.url.contains('@'),
            "url: move the credentials to `username` and `password`, where they are kept out of logs"
        );
        let credentials = match (raw.username, raw.password) {
            (Some(username), Some(password)) => {
                Some((Secret::read(username).key("username")?, Secret::read(password).key("password")?))
            }
            (None, None) => None,
            _ => bail!("password: set both `username` and `password`, or neither"),
        };
        Ok(Self {
            url: raw.url,
            credentials,
            ca_file: raw.ca_file,
            client_certificate_file: raw.client_certificate_file,
        })
    }
}
