//! One topic of a worker: what is read next, and which shard it goes to.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::TaskContext;
use super::notices::{RecurringFault, Rejections};
use super::pacer::{Pacer, may_read};
use super::shard::Shard;
use crate::decode::Decoder;
use crate::engine::Seconds;
use crate::kafka::{Item, Reader, Topology};

const RETRY: Duration = Duration::from_secs(1);
/// A partition that cannot be read says so again sooner than this.
const FAULT_LASTS: Duration = Duration::from_secs(40);
/// Working out the backlog visits every partition, which is too much for every few records.
const BACKLOG_EVERY: usize = 512;

pub struct Input {
    context: Arc<TaskContext>,
    /// Its position among the task's topics.
    topic: usize,
    name: String,
    pub reader: Reader,
    decoder: Decoder,
    pacer: Pacer,
    /// Set while a record waits for the schema registry or the disk.
    held_until: Option<Instant>,
    failed_at: Option<Instant>,
    fault: RecurringFault,
}

impl Input {
    pub fn new(context: &Arc<TaskContext>, topology: &Topology, topic: usize) -> Result<Self> {
        let (config, task) = (&context.config, context.task());
        let (name, sources) = task.topics().swap_remove(topic);
        Ok(Self {
            context: context.clone(),
            topic,
            name: name.into(),
            reader: Reader::new(
                &config.kafka,
                &config.kafka.group_of(&task.name),
                name,
                topology.topics[topic].partitions,
            )?,
            decoder: Decoder::for_topic(task, &sources, config.registry.as_ref())?,
            pacer: Pacer::default(),
            held_until: None,
            failed_at: None,
            fault: RecurringFault::default(),
        })
    }

    pub fn obstacle(&self) -> Option<String> {
        self.fault
            .message()
            .filter(|_| self.held_until.is_some() || self.failed_at.is_some_and(|at| at.elapsed() < FAULT_LASTS))
    }

    /// Reads a little, unless this topic is ahead of the others. False if there was nothing to do.
    pub fn read(&mut self, shards: &mut BTreeMap<u32, Shard>, rejections: &mut Rejections) -> bool {
        let backlog = |topic: usize| {
            shards.values().filter_map(|shard| shard.counter.progress.topics.get(topic)?.backlog_time()).min()
        };
        let others = (0..=self.context.task().outcomes.len()).filter(|&topic| topic != self.topic);
        let (own, other) = (backlog(self.topic), others.filter_map(backlog).min());
        let slowest = own.into_iter().chain(other).min();
        let mut read = || {
            while let Some(partition) = self.pacer.next_to_resume(slowest) {
                self.reader.resume(partition)?;
            }
            let mut messages = 0;
            if may_read(own, other) && self.held_until.is_none_or(|until| until <= Instant::now()) {
                while messages < BACKLOG_EVERY
                    && let Some(taken) = self.take_next(shards, rejections, slowest)?
                {
                    messages += taken;
                }
            }
            anyhow::Ok(messages > 0)
        };
        read().unwrap_or_else(|error| {
            self.fault.report(&self.context.task().name, format!("{error:#}"));
            true
        })
    }

    fn take_next(
        &mut self,
        shards: &mut BTreeMap<u32, Shard>,
        rejections: &mut Rejections,
        slowest: Option<Seconds>,
    ) -> Result<Option<usize>> {
        let name = &self.name;
        let Some((partition, item)) = self.reader.peek() else { return Ok(None) };
        let (topic, length) = (self.topic, item.messages());
        let shard = shards.get_mut(&if self.context.task().co_partitioned { partition as u32 } else { 0 });
        match (item, shard) {
            (Item::Records(messages), Some(shard)) => {
                let (taken, outcome) = shard.ingest((topic, name), messages, &mut self.decoder, rejections);
                self.reader.consumed(taken);
                if std::mem::replace(&mut self.held_until, outcome.is_err().then(|| Instant::now() + RETRY)).is_some()
                    && outcome.is_ok()
                {
                    self.fault.clear(&self.context.task().name, "reading goes on");
                }
                outcome?;
                let cursor = *shard.counter.cursor(topic, partition);
                if self.reader.known_end(partition).is_some_and(|end| cursor.next >= end) {
                    shard.counter.reach((topic, partition), cursor.next, cursor.next);
                } else if self.pacer.has_run_ahead(partition, taken, cursor.reached, slowest) {
                    self.reader.pause(partition)?;
                }
            }
            (Item::End(offset), Some(shard)) => {
                self.reader.consumed(length);
                shard.counter.reach((topic, partition), offset, self.reader.known_end(partition).unwrap_or(offset));
            }
            (Item::OutOfRange, Some(shard)) => {
                self.reader.consumed(length);
                shard.out_of_range(topic, &mut self.reader, partition)?;
            }
            (Item::Error(why), _) => {
                self.reader.consumed(length);
                self.failed_at = Some(Instant::now());
                bail!("cannot read the topic {:?}: {why}", self.reader.topic);
            }
            (_, None) => self.reader.consumed(length),
        }
        Ok(Some(length))
    }
}
