//! One Apache Kafka node on loopback.

use std::process::Command;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tempfile::TempDir;

use super::model::Event;
use super::process::{Process, free_port, output};
use super::{eventually, expect, fetched};

pub const TIMEOUT: Duration = Duration::from_secs(120);

/// For tests, which are over before the optimising compiler would pay off.
const QUICK_START: [&str; 3] = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

pub struct Broker {
    pub address: String,
    process: Option<Process>,
    java_options: Vec<String>,
    folder: TempDir,
}

#[derive(Default)]
pub struct Extras<'a> {
    /// Each with its name, protocol and port.
    pub listeners: &'a [(&'a str, &'a str, u16)],
    /// A listener's port, and the one that clients are sent to in its place.
    pub proxy: Option<(u16, u16)>,
    pub properties: &'a str,
    pub format_options: &'a [&'a str],
    pub java_options: Option<&'a [&'a str]>,
}

impl Broker {
    pub fn start() -> Self {
        Self::with(&Extras::default())
    }

    pub fn with(extras: &Extras) -> Self {
        let (folder, port, controller) = (TempDir::new().unwrap(), free_port(), free_port());
        let listeners = [&[("PLAINTEXT", "PLAINTEXT", port)], extras.listeners].concat();
        let addresses: Vec<_> = listeners.iter().map(|(name, _, port)| format!("{name}://127.0.0.1:{port}")).collect();
        let protocols: Vec<_> = listeners.iter().map(|(name, protocol, _)| format!("{name}:{protocol}")).collect();
        let (addresses, protocols, data) = (addresses.join(","), protocols.join(","), folder.path().join("data"));
        let advertised = match extras.proxy {
            Some((port, proxy)) => addresses.replace(&format!(":{port}"), &format!(":{proxy}")),
            None => addresses.clone(),
        };
        let properties = format!(
            "process.roles=broker,controller
            node.id=1
            controller.quorum.voters=1@127.0.0.1:{controller}
            controller.listener.names=CONTROLLER
            inter.broker.listener.name=PLAINTEXT
            listeners={addresses},CONTROLLER://127.0.0.1:{controller}
            advertised.listeners={advertised}
            listener.security.protocol.map={protocols},CONTROLLER:PLAINTEXT
            log.dirs={}
            log.retention.ms=-1
            log.cleaner.dedupe.buffer.size=4000000
            auto.create.topics.enable=false
            group.initial.rebalance.delay.ms=0
            group.min.session.timeout.ms=1000
            offsets.topic.num.partitions=1
            offsets.topic.replication.factor=1
            transaction.state.log.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            {}",
            data.display(),
            extras.properties
        );
        std::fs::write(folder.path().join("server.properties"), properties).unwrap();
        let java_options = extras.java_options.unwrap_or(&QUICK_START).iter().map(ToString::to_string).collect();
        let mut broker = Self { address: format!("127.0.0.1:{port}"), process: None, java_options, folder };
        let cluster_id: String = std::iter::repeat_with(fastrand::alphabetic).take(21).chain(['A']).collect();
        output(
            broker
                .java("kafka.tools.StorageTool")
                .args(["format", "-t", &cluster_id, "-c", "server.properties"])
                .args(extras.format_options),
        );
        broker.resume();
        broker
    }

    fn java(&self, class: &str) -> Command {
        let mut command = Command::new("java");
        command
            .current_dir(&self.folder)
            .args(&self.java_options)
            .arg("-cp")
            .arg(fetched("kafka").join("*"))
            .arg(class);
        command
    }

    pub fn stop(&mut self) {
        let mut process = self.process.take().unwrap();
        process.signal("TERM");
        process.wait();
    }

    pub fn resume(&mut self) {
        let process = Process::spawn(self.java("kafka.Kafka").arg("server.properties"));
        self.process.insert(process).wait_for_log("Kafka Server started");
    }

    pub fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.address);
        config
    }

    fn administer<T>(&self, request: impl AsyncFnOnce(&AdminClient<DefaultClientContext>, &AdminOptions) -> T) -> T {
        let options = AdminOptions::new().operation_timeout(Some(TIMEOUT / 4));
        tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(request(&self.client().create().unwrap(), &options))
    }

    pub fn create_topics(&self, topics: &[(&str, i32)]) {
        let new: Vec<_> = topics
            .iter()
            .map(|&(name, partitions)| NewTopic::new(name, partitions, TopicReplication::Fixed(1)))
            .collect();
        for result in self.administer(async |admin, options| admin.create_topics(&new, options).await.unwrap()) {
            result.unwrap();
        }
        topics.iter().for_each(|&(name, partitions)| self.wait_for_partitions(name, partitions));
    }

    pub fn add_partitions(&self, topic: &str, total: i32) {
        let new = NewPartitions::new(topic, total as usize);
        self.administer(async |admin, options| admin.create_partitions([&new], options).await.unwrap())
            .remove(0)
            .unwrap();
        self.wait_for_partitions(topic, total);
    }

    pub fn delete_topic(&self, topic: &str) {
        self.administer(async |admin, options| admin.delete_topics(&[topic], options).await.unwrap())
            .remove(0)
            .unwrap();
    }

    /// Does what retention would do to everything in the topic.
    pub fn delete_records(&self, topic: &str) {
        let everything = self.partitions(topic, Offset::End);
        self.administer(async |admin, options| admin.delete_records(&everything, options).await.unwrap());
    }

    fn wait_for_partitions(&self, topic: &str, partitions: i32) {
        let consumer: BaseConsumer = self.client().create().unwrap();
        let serves = |partition| consumer.fetch_watermarks(topic, partition, Duration::from_secs(1)).is_ok();
        eventually("the topic's leaders", || expect((0..partitions).all(serves), true));
    }

    fn partitions(&self, topic: &str, offset: Offset) -> TopicPartitionList {
        let consumer: BaseConsumer = self.client().create().unwrap();
        let mut list = TopicPartitionList::new();
        for partition in consumer.fetch_metadata(Some(topic), TIMEOUT).unwrap().topics()[0].partitions() {
            list.add_partition_offset(topic, partition.id(), offset).unwrap();
        }
        list
    }

    /// The sum of a group's offsets in a topic.
    pub fn committed(&self, group: &str, topic: &str) -> i64 {
        let consumer: BaseConsumer = self.client().set("group.id", group).create().unwrap();
        let offsets = consumer.committed_offsets(self.partitions(topic, Offset::Invalid), TIMEOUT).unwrap();
        offsets.elements().iter().map(|element| element.offset().to_raw().unwrap().max(0)).sum()
    }

    pub fn producer(&self, properties: &[(&str, &str)]) -> Producer {
        Producer::new(&self.address, properties)
    }
}

pub struct Producer(pub BaseProducer);

impl Producer {
    pub fn new(address: &str, properties: &[(&str, &str)]) -> Self {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", address).set("enable.idempotence", "true");
        config.extend(properties.iter().map(|&(name, value)| (name.into(), value.into())));
        Self(config.create().unwrap())
    }

    pub fn send_record(&self, mut record: BaseRecord<[u8], [u8]>) {
        while let Err((error, unsent)) = self.0.send(record) {
            assert_eq!(error.rdkafka_error_code(), Some(rdkafka::error::RDKafkaErrorCode::QueueFull));
            self.0.poll(Duration::from_millis(2));
            record = unsent;
        }
    }

    pub fn send(&self, topic: &str, key: Option<&str>, payload: impl AsRef<[u8]>, kafka_time: u32) {
        let mut record = BaseRecord::to(topic).payload(payload.as_ref()).timestamp(i64::from(kafka_time) * 1000);
        record.key = key.map(str::as_bytes);
        self.send_record(record);
    }

    /// To the topics `predictions` and `outcomes`, keyed by id and stamped now.
    pub fn send_events(&self, events: &[Event]) {
        for event in events {
            let topic = if event.model.is_some() { "predictions" } else { "outcomes" };
            self.send(topic, Some(&event.id.to_string()), event.json(), super::now());
        }
        self.flush();
    }

    pub fn flush(&self) {
        self.0.flush(TIMEOUT).unwrap();
    }
}
