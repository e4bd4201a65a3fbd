//! What the demo needs: a broker of its own, topics, and a way to write to them.

use std::time::Duration;

use anyhow::{Context as _, Result};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, DeliveryResult, Producer, ProducerContext};

use super::client::{self, Context};
use crate::config::Kafka;

const TIMEOUT: Duration = Duration::from_secs(30);

/// librdkafka's own broker. It keeps 5 MiB of each partition.
pub struct EmbeddedBroker(MockCluster<'static, DefaultProducerContext>);

impl EmbeddedBroker {
    pub fn start(topics: &[&str], partitions: i32) -> Result<Self> {
        let cluster = MockCluster::new(1)?;
        topics.iter().try_for_each(|topic| cluster.create_topic(topic, partitions, 1))?;
        Ok(Self(cluster))
    }

    pub fn address(&self) -> String {
        self.0.bootstrap_servers()
    }
}

/// Leaves topics that exist as they are.
pub fn create_topics(kafka: &Kafka, topics: &[&str], partitions: i32) -> Result<()> {
    let admin: AdminClient<Context> = client::create(kafka, &[], &[], RDKafkaLogLevel::Debug)?;
    client::stay_logged_in(admin.inner());
    let topics: Vec<_> =
        topics.iter().map(|topic| NewTopic::new(topic, partitions, TopicReplication::Fixed(-1))).collect();
    let creating = admin.create_topics(&topics, &AdminOptions::new().request_timeout(Some(Duration::from_secs(5))));
    let results = tokio::runtime::Builder::new_current_thread().build()?.block_on(creating);
    for result in results.with_context(|| format!("cannot reach Kafka at {}", kafka.brokers))? {
        match result {
            Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
            Err((topic, code)) => anyhow::bail!("cannot create the topic {topic:?}: {code}"),
        }
    }
    Ok(())
}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    fn delivery(&self, _: &DeliveryResult, (): ()) {}
}

pub struct Writer(BaseProducer<Context>);

impl Writer {
    pub fn new(kafka: &Kafka) -> Result<Self> {
        client::create(kafka, &[("compression.type", "zstd"), ("linger.ms", "50")], &[], RDKafkaLogLevel::Debug)
            .map(Self)
    }

    pub fn send(&self, topic: &str, key: &str, payload: &str, time_ms: i64) -> Result<()> {
        client::stay_logged_in(self.0.client());
        let mut record = BaseRecord::to(topic).key(key).payload(payload).timestamp(time_ms);
        loop {
            match self.0.send(record) {
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => record = unsent,
                sent => return Ok(sent.map_err(|(error, _)| error)?),
            }
            self.0.poll(Duration::from_millis(10));
        }
    }

    pub fn flush(&self) -> Result<()> {
        self.0.flush(TIMEOUT).context("Kafka does not take the demo's records")
    }
}
