//! Reads chosen partitions of one topic.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use super::client::{self, Context};
use super::fetch::{FetchSize, Ready};
use super::native::{BatchConsumer, Message};
use crate::config::Kafka;
use crate::engine::Seconds;

const TIMEOUT: Duration = Duration::from_secs(5);
/// What librdkafka allocates for a record, beside its content.
const RECORD_OVERHEAD: usize = 320;
/// The batches of most producers fit. A partition whose share is less gives nothing unless it comes first.
const MIN_PARTITION_FETCH_BYTES: usize = 1 << 20;
/// The client no longer counts a batch as queued, and fetches more.
const BATCH_BYTES: usize = 2 << 20;
const NO_PARTITION: i32 = -1;

/// The next thing that a partition has to give.
pub enum Item<'a> {
    Records(&'a [Message]),
    /// Nothing is committed from this offset on.
    End(i64),
    /// The offset to read next no longer exists, and the partition has stopped.
    OutOfRange,
    /// Comes again for as long as it lasts. Its partition may be -1.
    Error(String),
}

impl Item<'_> {
    pub fn messages(&self) -> usize {
        if let Self::Records(messages) = self { messages.len() } else { 1 }
    }
}

/// What a new client needs to carry on with a partition.
struct Position {
    next: i64,
    at_end: bool,
    paused: Cell<bool>,
    /// As an earlier client knew it.
    end: Option<i64>,
}

pub struct Reader {
    pub topic: String,
    c_topic: CString,
    kafka: Kafka,
    group: String,
    partitions: u32,
    native: BatchConsumer<Context>,
    /// `None` if the user has chosen one.
    fetch_size: Option<FetchSize>,
    positions: BTreeMap<i32, Position>,
    /// The memory that each of the latest records took.
    record_bytes: usize,
    /// How much of the batch has been dealt with.
    done: usize,
    /// Partitions that were stopped while the batch still held their messages.
    stale: Vec<i32>,
    /// Why the client dropped a broker's answer. It comes before the batch.
    dropped_answer: Option<String>,
}

fn connect(kafka: &Kafka, group: &str, partitions: u32, fetch_bytes: Option<usize>) -> Result<BatchConsumer<Context>> {
    let size = fetch_bytes.unwrap_or_default();
    let [whole, share, queued] =
        [size, (size / partitions.max(1) as usize).max(MIN_PARTITION_FETCH_BYTES), (size / 96).max(8000)]
            .map(|number| number.to_string());
    let mut fixed = vec![
        ("group.id", group),
        ("enable.auto.commit", "false"),
        ("enable.auto.offset.store", "false"),
        ("isolation.level", "read_committed"),
        ("auto.offset.reset", "error"),
        ("enable.partition.eof", "true"),
    ];
    if fetch_bytes.is_some() {
        // To a consumer the second is only a floor for the first. Larger records still come.
        fixed.extend([("fetch.max.bytes", whole.as_str()), ("message.max.bytes", whole.as_str())]);
    }
    let mut tuning = vec![
        ("queued.min.messages", queued.as_str()),
        ("queued.max.messages.kbytes", "16384"),
        ("fetch.queue.backoff.ms", "2"),
        // A trickle of records is gathered for a moment, since each fetch costs more than a hundred of them.
        ("fetch.min.bytes", "8192"),
        ("fetch.wait.max.ms", "100"),
    ];
    // The property has two names.
    if !kafka.properties.contains_key("fetch.message.max.bytes") {
        tuning.push(("max.partition.fetch.bytes", &share));
    }
    // The group's client logs the same troubles.
    let mut consumer: BaseConsumer<Context> = client::create(kafka, &tuning, &fixed, RDKafkaLogLevel::Emerg)?;
    let thread = std::thread::current();
    consumer.set_nonempty_callback(move || thread.unpark());
    Ok(BatchConsumer::new(consumer))
}

impl Reader {
    /// Unparks the calling thread when there is something to read. Never joins `group`.
    pub fn new(kafka: &Kafka, group: &str, topic: &str, partitions: u32) -> Result<Self> {
        let fetch_size = (!kafka.properties.contains_key("fetch.max.bytes")).then(|| FetchSize::new(Instant::now()));
        Ok(Self {
            topic: topic.into(),
            c_topic: CString::new(topic)?,
            kafka: kafka.clone(),
            group: group.into(),
            partitions,
            native: connect(kafka, group, partitions, fetch_size.as_ref().map(FetchSize::bytes))?,
            fetch_size,
            positions: BTreeMap::new(),
            record_bytes: BATCH_BYTES,
            done: 0,
            stale: Vec::new(),
            dropped_answer: None,
        })
    }

    fn list(&self, offsets: impl IntoIterator<Item = (i32, Offset)>) -> Result<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(&self.topic, partition, offset)?;
        }
        Ok(list)
    }

    pub fn start(&mut self, partition: i32, offset: i64) -> Result<()> {
        self.native.consumer().incremental_assign(&self.list([(partition, Offset::Offset(offset))])?)?;
        self.positions.insert(partition, Position { next: offset, at_end: false, paused: false.into(), end: None });
        Ok(())
    }

    pub fn stop(&mut self, partition: i32) -> Result<()> {
        self.stale.push(partition);
        self.positions.remove(&partition);
        // A pause would outlast the assignment.
        self.resume(partition)?;
        Ok(self.native.consumer().incremental_unassign(&self.list([(partition, Offset::Invalid)])?)?)
    }

    /// What the batch already holds of the partition is still handed over.
    pub fn pause(&self, partition: i32) -> Result<()> {
        self.positions.get(&partition).inspect(|position| position.paused.set(true));
        Ok(self.native.consumer().pause(&self.list([(partition, Offset::Invalid)])?)?)
    }

    pub fn resume(&self, partition: i32) -> Result<()> {
        self.positions.get(&partition).inspect(|position| position.paused.set(false));
        Ok(self.native.consumer().resume(&self.list([(partition, Offset::Invalid)])?)?)
    }

    /// The next item and its partition, which stay next until they are `consumed`.
    pub fn peek(&mut self) -> Option<(i32, Item<'_>)> {
        self.done += self.native.batch()[self.done..]
            .iter()
            .take_while(|message| self.stale.contains(&message.partition()))
            .count();
        if self.done == self.native.batch().len() && self.dropped_answer.is_none() {
            self.next_batch();
        }
        if let Some(why) = &self.dropped_answer {
            return Some((NO_PARTITION, Item::Error(why.clone())));
        }
        let rest = &self.native.batch()[self.done..];
        let first = rest.first()?;
        let text =
            || self.native.consumer().context().redact(&String::from_utf8_lossy(first.payload().unwrap_or_default()));
        let item = match first.notice() {
            None => Item::Records(
                rest.chunk_by(|one, next| one.partition() == next.partition() && next.notice().is_none()).next()?,
            ),
            Some(RDKafkaErrorCode::PartitionEOF) => Item::End(first.offset()),
            Some(RDKafkaErrorCode::AutoOffsetReset) => Item::OutOfRange,
            Some(RDKafkaErrorCode::BadCompression) => Item::Error(format!(
                "partition {} waits at offset {}, where a batch is damaged or too large to decompress; raise kafka.properties.\"receive.message.max.bytes\", or delete the records up to there",
                first.partition(),
                first.offset()
            )),
            Some(_) => Item::Error(text()),
        };
        Some((first.partition(), item))
    }

    pub fn consumed(&mut self, messages: usize) {
        if messages == 0 || self.dropped_answer.take().is_some() {
            return;
        }
        self.done += messages;
        let last = &self.native.batch()[self.done - 1];
        if let Some(position) = self.positions.get_mut(&last.partition()) {
            match last.notice() {
                None => (position.next, position.at_end) = (last.offset() + 1, false),
                Some(RDKafkaErrorCode::PartitionEOF) => position.at_end = true,
                Some(_) => {}
            }
        }
    }

    fn next_batch(&mut self) {
        client::stay_logged_in(self.native.consumer().client());
        // The client would ask again and again, and no other client meets this error.
        if self.native.errors().any(|code| code == RDKafkaErrorCode::BadMessage) {
            self.dropped_answer =
                Some("a batch is too large to receive; raise kafka.properties.\"receive.message.max.bytes\"".into());
        }
        self.native.next_batch(BATCH_BYTES / self.record_bytes);
        self.done = 0;
        self.stale.clear();

        let ready = self.measure();
        let Some(mut size) = self.fetch_size.take() else { return };
        let before = size.bytes();
        size.observe(Instant::now(), ready, || self.lag());
        if size.bytes() != before {
            tracing::debug!(topic = self.topic, bytes = size.bytes(), "changing the size of fetches");
            if let Err(error) = self.reconnect(size.bytes()) {
                tracing::warn!(topic = self.topic, %error, "cannot change the size of fetches");
            }
        }
        self.fetch_size = Some(size);
    }

    /// The queue's records are taken to be like the batch's.
    fn measure(&mut self) -> Ready {
        let batch = self.native.batch();
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let content: usize = batch.iter().map(|message| length(message.key()) + length(message.payload())).sum();
        let Some(each) = content.checked_div(batch.len()) else { return Ready::default() };
        self.record_bytes = each + RECORD_OVERHEAD;
        let records = batch.len() + self.native.queued();
        Ready { records, bytes: records * self.record_bytes }
    }

    /// The records that could be fetched now, so not those behind an open transaction.
    fn lag(&self) -> u64 {
        let fetching = self.positions.iter().filter(|(_, position)| !position.at_end && !position.paused.get());
        fetching
            .filter_map(|(&partition, position)| u64::try_from(self.known_end(partition)? - position.next).ok())
            .sum()
    }

    /// Hands every partition to a new client, which fetches again whatever has not been consumed.
    fn reconnect(&mut self, fetch_bytes: usize) -> Result<()> {
        let new = connect(&self.kafka, &self.group, self.partitions, Some(fetch_bytes))?;
        client::stay_logged_in(new.consumer().client());
        let offset = |(&partition, position): (&i32, &Position)| (partition, Offset::Offset(position.next));
        new.consumer().incremental_assign(&self.list(self.positions.iter().map(offset))?)?;
        new.consumer()
            .pause(&self.list(self.positions.iter().filter(|(_, position)| position.paused.get()).map(offset))?)?;
        for (&partition, position) in &mut self.positions {
            position.end = self.native.known_end(&self.c_topic, partition).or(position.end);
        }
        // Closing waits for the brokers.
        let old = std::mem::replace(&mut self.native, new).into_consumer();
        std::thread::spawn(|| drop(old));
        Ok(())
    }

    /// The high watermark of the latest fetch.
    pub fn known_end(&self, partition: i32) -> Option<i64> {
        self.native.known_end(&self.c_topic, partition).or_else(|| self.positions.get(&partition)?.end)
    }

    /// The first and the next offset of each partition, counting committed records only.
    pub fn bounds(&self, partitions: &[i32]) -> Result<BTreeMap<i32, (i64, i64)>> {
        client::stay_logged_in(self.native.consumer().client());
        // The client would not hear of a new partition for minutes. A failure shows in the look-ups.
        self.native.consumer().fetch_metadata(Some(&self.topic), TIMEOUT).ok();
        let (starts, ends) = (self.look_up(partitions, Offset::Beginning)?, self.look_up(partitions, Offset::End)?);
        let bounds =
            partitions.iter().map(|partition| Some((*partition, (*starts.get(partition)?, *ends.get(partition)?))));
        bounds.collect::<Option<_>>().with_context(|| format!("Kafka gave no offsets for the topic {:?}", self.topic))
    }

    /// The first offset from `time` on, for the partitions that have one.
    pub fn offsets_since(&self, partitions: &[i32], time: Seconds) -> Result<BTreeMap<i32, i64>> {
        self.look_up(partitions, Offset::Offset(i64::from(time) * 1000))
    }

    /// The group's offsets, for the partitions that have one.
    pub fn committed(&self, partitions: &[i32]) -> Result<BTreeMap<i32, i64>> {
        let list = self.list(partitions.iter().map(|&partition| (partition, Offset::Invalid)))?;
        self.offsets(self.native.consumer().committed_offsets(list, TIMEOUT))
    }

    /// Other failures, such as a coordinator that is still loading, pass by themselves.
    pub fn is_group_denied(&self) -> bool {
        let error = self.committed(&[0]).err();
        let code = error.and_then(|error| error.downcast_ref::<rdkafka::error::KafkaError>()?.rdkafka_error_code());
        code == Some(rdkafka::error::RDKafkaErrorCode::GroupAuthorizationFailed)
    }

    fn look_up(&self, partitions: &[i32], time: Offset) -> Result<BTreeMap<i32, i64>> {
        let list = self.list(partitions.iter().map(|&partition| (partition, time)))?;
        self.offsets(self.native.consumer().offsets_for_times(list, TIMEOUT))
    }

    fn offsets(&self, answer: rdkafka::error::KafkaResult<TopicPartitionList>) -> Result<BTreeMap<i32, i64>> {
        let context = || format!("cannot look up offsets of the topic {:?}", self.topic);
        let mut offsets = BTreeMap::new();
        for element in answer.with_context(context)?.elements() {
            element.error().with_context(context)?;
            if let Offset::Offset(offset) = element.offset() {
                offsets.insert(element.partition(), offset);
            }
        }
        Ok(offsets)
    }
}
