//! A configuration to start from, for two topics that no task describes yet.

mod fields;
mod task;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fields::Fields;

use crate::config::{Config, Format, Source};
use crate::decode::{Decoder, Envelope, Surveyed};
use crate::kafka::{Cluster, Extent, sample};

const SAMPLE_TIME: Duration = Duration::from_secs(15);

/// As TOML, with the reasons in comments.
pub fn propose(config: &Config, topics: [&str; 2], records: u64) -> Result<String> {
    let cluster = Cluster::new(&config.kafka)?;
    let [predictions, outcomes] = topics.map(|topic| survey(config, &cluster, topic, records));
    Ok(task::write(config, &predictions?, &outcomes?))
}

fn survey(config: &Config, cluster: &Cluster, name: &str, records: u64) -> Result<Fields> {
    let (task, topology) = (&config.tasks[0], cluster.patient_topology(&[name])?);
    // A record's own schema says which of the registry's formats it has.
    let formats = [Format::Json].into_iter().chain(config.registry.as_ref().map(|_| Format::Avro));
    let decoder =
        |format| Decoder::for_topic(task, &[&Source { format, ..task.predictions.clone() }], config.registry.as_ref());
    let mut readers = formats.map(|format| Ok((decoder(format)?, Surveyed::new()))).collect::<Result<Vec<_>>>()?;
    let (group, mut keys) = (config.kafka.group_of(&task.name), Surveyed::new());
    let deadline = Instant::now() + SAMPLE_TIME;
    let coverage =
        sample(&config.kafka, &group, &topology.topics[0], Extent::Newest(records), deadline, |_, record| {
            for (decoder, paths) in &mut readers {
                record.payload().into_iter().for_each(|payload| decoder.survey(payload, &record, paths));
            }
            record.key().map_or(Ok(()), |key| readers[0].0.survey_key(key, &mut keys))
        })?;
    ensure!(coverage.read > 0, "the topic {name:?} holds no record");
    let found = readers.into_iter().map(|(_, paths)| paths).enumerate().find(|(_, paths)| !paths.is_empty());
    let (reader, mut paths) = found.unwrap_or_default();
    ensure!(
        !paths.is_empty(),
        "the records of {name:?} are not JSON; for Avro or Protobuf, set schema_registry.url in a file given with --config"
    );
    paths.append(&mut keys);
    Ok(Fields { topic: name.into(), has_schema: reader > 0, paths })
}
