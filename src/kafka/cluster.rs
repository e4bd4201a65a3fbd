//! Whether the brokers answer, and what they say of a task's topics.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::client::{self, Context};
use super::native::topic_id;
use crate::config::{Kafka, Task};

const TIMEOUT: Duration = Duration::from_secs(2);
const CONNECT_ATTEMPTS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    pub name: String,
    /// Changes when the topic is deleted and created again.
    pub id: u128,
    pub partitions: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    pub cluster: String,
    pub topics: Vec<Topic>,
}

impl Topology {
    pub fn check_co_partitioning(&self, task: &Task) -> Result<()> {
        let one = &self.topics[0];
        match self.topics.iter().find(|other| other.partitions != one.partitions) {
            Some(other) if task.co_partitioned => bail!(
                "tasks.{}.co_partitioned: the topic {:?} has {} partitions and {:?} has {}; give them the same number, or set co_partitioned = false",
                task.name,
                one.name,
                one.partitions,
                other.name,
                other.partitions
            ),
            _ => Ok(()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the topic {:?} does not exist on {brokers}; create it, or correct the task's `topic` (\"\" means no outcomes topic)",
    topics[0]
)]
pub struct MissingTopics {
    /// At least one.
    pub topics: Vec<String>,
    brokers: String,
}

pub struct Cluster {
    pub(super) consumer: BaseConsumer<Context>,
    brokers: String,
}

impl Cluster {
    pub fn new(kafka: &Kafka) -> Result<Self> {
        Self::with(kafka, &[], &[])
    }

    pub(super) fn with(kafka: &Kafka, tuning: &[(&str, &str)], fixed: &[(&str, &str)]) -> Result<Self> {
        Ok(Self {
            consumer: client::create(kafka, tuning, fixed, RDKafkaLogLevel::Debug)?,
            brokers: kafka.brokers.clone(),
        })
    }

    /// Takes in what the client has to say for this long, or until the group has news.
    pub(super) fn listen(&self, length: Duration) {
        let deadline = Instant::now() + length;
        while Instant::now() < deadline && self.consumer.poll(deadline - Instant::now()).is_some() {}
    }

    /// An error says in plain words what stands in the way.
    pub fn topology(&self, topics: &[&str]) -> Result<Topology> {
        client::stay_logged_in(self.consumer.client());
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for &name in topics {
            match self.topic(name) {
                Ok(topic) => found.push(topic),
                Err(Code::UnknownTopicOrPartition | Code::UnknownTopic) => missing.push(name.to_owned()),
                Err(code) => return Err(self.explain(name, code)),
            }
        }
        ensure!(missing.is_empty(), MissingTopics { topics: missing, brokers: self.brokers.clone() });
        self.consumer.context().forget_trouble();
        Ok(Topology { cluster: self.consumer.client().fetch_cluster_id(TIMEOUT).unwrap_or_default(), topics: found })
    }

    /// For a command that has just connected, where the first attempts may time out.
    pub fn patient_topology(&self, topics: &[&str]) -> Result<Topology> {
        (1..CONNECT_ATTEMPTS).fold(self.topology(topics), |found, _| found.or_else(|_| self.topology(topics)))
    }

    pub fn has_members(&self, group: &str) -> Result<bool> {
        client::stay_logged_in(self.consumer.client());
        let listed = self.consumer.fetch_group_list(Some(group), TIMEOUT * 5);
        let listed = listed.map_err(|error| self.explain("", error.rdkafka_error_code().unwrap_or(Code::Unknown)))?;
        Ok(listed.groups().iter().any(|group| !matches!(group.state(), "Empty" | "Dead")))
    }

    fn topic(&self, name: &str) -> Result<Topic, Code> {
        let metadata = self
            .consumer
            .fetch_metadata(Some(name), TIMEOUT)
            .map_err(|error| error.rdkafka_error_code().unwrap_or(Code::Unknown))?;
        let topic = metadata.topics().first().ok_or(Code::UnknownTopicOrPartition)?;
        topic.error().map_or(Ok(()), |code| Err(Code::from(code)))?;
        // Left to itself the client asks the controller, which the embedded broker does not have.
        let leader = topic
            .partitions()
            .iter()
            .map(|partition| partition.leader())
            .find(|&leader| leader >= 0)
            .ok_or(Code::LeaderNotAvailable)?;
        Ok(Topic {
            name: name.into(),
            id: topic_id(&self.consumer, leader, name, TIMEOUT)?,
            partitions: topic.partitions().len() as u32,
        })
    }

    fn explain(&self, topic: &str, code: Code) -> anyhow::Error {
        self.listen(TIMEOUT / 10);
        let brokers = &self.brokers;
        match (code, self.consumer.context().trouble()) {
            (Code::TopicAuthorizationFailed, _) => {
                anyhow!("Kafka denies access to the topic {topic:?}; grant Read on it")
            }
            (_, Some((Code::Authentication, why))) => {
                anyhow!("Kafka at {brokers} refused the login; check the sasl settings in kafka.properties ({why})")
            }
            (_, Some((Code::SSL, why))) => {
                anyhow!("TLS with Kafka at {brokers} failed; check the ssl settings in kafka.properties ({why})")
            }
            (_, Some((_, why))) => anyhow!("cannot reach Kafka at {brokers} ({why})"),
            (code, None) => anyhow!("Kafka at {brokers} does not answer ({code})"),
        }
    }
}
