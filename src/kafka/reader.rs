//! Reads chosen partitions of one topic.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::time::Duration;

use anyhow::{Context as _, Result};
use prefetch_index::prefetch_index;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use super::client::{self, Context};
use super::native::{BatchConsumer, Message};
use crate::config::Kafka;
use crate::decode::Envelope;
use crate::engine::Seconds;

const TIMEOUT: Duration = Duration::from_secs(5);
const FRESH_SECONDS: Seconds = 10;
const PREFETCH_RECORDS: usize = 4;

/// Small fetches keep the prefetched records few, and in the cache. Each partition gets its share.
const FETCH_BYTES: u32 = 768 << 10;
const MIN_PARTITION_FETCH_BYTES: u32 = 64 << 10;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    message: &'a Message,
    now: Seconds,
}

impl<'a> Record<'a> {
    pub fn offset(&self) -> i64 {
        self.message.offset()
    }

    pub fn payload(&self) -> Option<&'a [u8]> {
        self.message.payload()
    }
}

impl Envelope for Record<'_> {
    fn key(&self) -> Option<&[u8]> {
        self.message.key()
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.message.header(name)
    }

    fn timestamp(&self) -> Option<Seconds> {
        let ms = self.message.timestamp_ms();
        (ms > 0).then(|| (ms / 1000).try_into().unwrap_or(Seconds::MAX))
    }

    fn is_fresh(&self) -> bool {
        self.timestamp().is_some_and(|time| time.abs_diff(self.now) <= FRESH_SECONDS)
    }
}

/// The next thing that a partition has to give.
pub enum Item<'a> {
    Records(&'a [Message]),
    /// Nothing is committed from this offset on.
    End(i64),
    /// The offset to read next no longer exists, and the partition has stopped.
    OutOfRange,
    Trouble(String),
}

impl Item<'_> {
    pub fn messages(&self) -> usize {
        if let Self::Records(messages) = self { messages.len() } else { 1 }
    }
}

pub fn records(messages: &[Message], now: Seconds) -> impl Iterator<Item = Record<'_>> {
    messages.iter().enumerate().map(move |(index, message)| {
        // Another thread wrote the payloads, so they are not in this core's cache.
        if let Some(coming) = messages.get(index + PREFETCH_RECORDS).and_then(Message::payload) {
            [0, 64, 128].into_iter().for_each(|byte| prefetch_index(coming, byte));
        }
        Record { message, now }
    })
}

pub struct Reader {
    pub topic: String,
    c_topic: CString,
    native: BatchConsumer<Context>,
    /// How much of the batch has been dealt with.
    done: usize,
    /// Partitions that were stopped while the batch still held their messages.
    stale: Vec<i32>,
}

impl Reader {
    /// Unparks the calling thread when there is something to read. Never joins `group`.
    pub fn new(kafka: &Kafka, group: &str, topic: &str, partitions: u32) -> Result<Self> {
        let fixed = [
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("isolation.level", "read_committed"),
            ("auto.offset.reset", "error"),
            ("enable.partition.eof", "true"),
        ];
        let partition_bytes = (FETCH_BYTES / partitions.max(1)).max(MIN_PARTITION_FETCH_BYTES).to_string();
        let tuning = &[
            ("max.partition.fetch.bytes", partition_bytes.as_str()),
            ("queued.min.messages", "8000"),
            ("queued.max.messages.kbytes", "16384"),
            ("fetch.queue.backoff.ms", "2"),
            // A trickle of records is gathered for a moment, since each fetch costs more than a hundred of them.
            ("fetch.min.bytes", "8192"),
            ("fetch.wait.max.ms", "100"),
        ];
        // The batch call would print the log itself. The group's client reports the same troubles.
        let mut consumer: BaseConsumer<Context> = client::create(kafka, tuning, &fixed, RDKafkaLogLevel::Emerg)?;
        let thread = std::thread::current();
        consumer.set_nonempty_callback(move || thread.unpark());
        Ok(Self {
            topic: topic.into(),
            c_topic: CString::new(topic)?,
            native: BatchConsumer::new(consumer),
            done: 0,
            stale: Vec::new(),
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
        Ok(self.native.consumer().incremental_assign(&self.list([(partition, Offset::Offset(offset))])?)?)
    }

    pub fn stop(&mut self, partition: i32) -> Result<()> {
        self.stale.push(partition);
        // A pause would outlast the assignment.
        self.resume(partition)?;
        Ok(self.native.consumer().incremental_unassign(&self.list([(partition, Offset::Invalid)])?)?)
    }

    /// What the batch already holds of the partition is still handed over.
    pub fn pause(&self, partition: i32) -> Result<()> {
        Ok(self.native.consumer().pause(&self.list([(partition, Offset::Invalid)])?)?)
    }

    pub fn resume(&self, partition: i32) -> Result<()> {
        Ok(self.native.consumer().resume(&self.list([(partition, Offset::Invalid)])?)?)
    }

    /// The next item and its partition, which stay next until they are `consumed`.
    pub fn peek(&mut self) -> Option<(i32, Item<'_>)> {
        self.done += self.native.batch()[self.done..]
            .iter()
            .take_while(|message| self.stale.contains(&message.partition()))
            .count();
        if self.done == self.native.batch().len() {
            client::stay_logged_in(self.native.consumer().client());
            self.native.next_batch();
            self.done = 0;
            self.stale.clear();
        }
        let rest = &self.native.batch()[self.done..];
        let first = rest.first()?;
        let item = match first.notice() {
            None => Item::Records(
                rest.chunk_by(|one, next| one.partition() == next.partition() && next.notice().is_none()).next()?,
            ),
            Some(RDKafkaErrorCode::PartitionEOF) => Item::End(first.offset()),
            Some(RDKafkaErrorCode::AutoOffsetReset) => Item::OutOfRange,
            Some(_) => Item::Trouble(
                self.native.consumer().context().redact(&String::from_utf8_lossy(first.payload().unwrap_or_default())),
            ),
        };
        Some((first.partition(), item))
    }

    pub fn consumed(&mut self, messages: usize) {
        self.done += messages;
    }

    pub fn known_end(&self, partition: i32) -> Option<i64> {
        self.native.known_end(&self.c_topic, partition)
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
