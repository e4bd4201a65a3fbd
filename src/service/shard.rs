//! A set of partitions, with the engine that they feed.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::audit::{Audit, Outcome};
use super::budget::Claim;
use super::counter::{Counter, KafkaRecord};
use super::merger::Merger;
use super::notices::{Address, Rejections};
use super::saver::Saver;
use super::{TaskContext, host_time, recovery, resume};
use crate::checkpoint::Archive;
use crate::config::Task;
use crate::decode::Decoder;
use crate::engine::{Seconds, Stream};
use crate::kafka::{Message, Reader, Record, Topology, records, wall_clock};
use crate::progress::{Cursor, Progress, SourceProgress};
use crate::status::{ShardStatus, SourceStatus};

pub struct Shard {
    context: Arc<TaskContext>,
    /// The one partition of each topic that it reads, or `None` for all.
    partition: Option<i32>,
    pub counter: Counter,
    pub saver: Saver,
    merger: Merger,
    _lock: Option<File>,
    ids: Claim,
    windows: Claim,
    minutes: Claim,
    restored: bool,
    /// Per topic, the partitions that are being fetched.
    started: Vec<Vec<i32>>,
    ready: bool,
    /// Per source of outcomes and partition, the last offset that an audit has shown.
    audited: BTreeMap<(u8, i32), i64>,
}

impl KafkaRecord for Record<'_> {
    fn offset(&self) -> i64 {
        self.offset()
    }

    fn payload(&self) -> Option<&[u8]> {
        self.payload()
    }
}

impl Shard {
    pub fn restore(context: &Arc<TaskContext>, number: u32, topology: &Topology, readers: &[&Reader]) -> Result<Self> {
        let (task, lock, mut ids) = (context.task(), recovery::lock(context)?, context.budgets.ids.claim());
        let mut archive = Archive::new(context.store.clone(), task.co_partitioned.then_some(number));
        let restored = recovery::restore(context, &mut archive, ids.allowance(0), (topology, readers))?;
        let saved = restored.as_ref().map(|(progress, _)| progress.offsets_passed);
        let (progress, engine) =
            restored.unwrap_or_else(|| (Progress::default(), archive.new_engine(&task.rules, ids.allowance(0))));
        tracing::info!(
            task = task.name,
            shard = number,
            "{}",
            if saved.is_some() { "resuming from a checkpoint" } else { "no checkpoint; reading back from Kafka" }
        );
        let progress = resume::adapt(progress, task, topology, &engine);
        Ok(Self {
            context: context.clone(),
            partition: task.co_partitioned.then_some(number as i32),
            counter: Counter::new(task, engine, progress, host_time()),
            saver: Saver::new(archive, context.config.checkpoint_interval, saved),
            merger: Merger::new(context.budgets.disk.claim()),
            _lock: lock,
            ids,
            windows: context.budgets.windows.claim(),
            minutes: context.budgets.minutes.claim(),
            restored: saved.is_some(),
            started: vec![Vec::new(); topology.topics.len()],
            ready: false,
            audited: BTreeMap::new(),
        })
    }

    fn task(&self) -> &Task {
        self.context.task()
    }

    /// Finds where to read those of its partitions of a topic that it is not reading yet.
    pub fn locate(&mut self, topic: usize, reader: &Reader, partition_count: u32) -> Result<Vec<i32>> {
        let own = (0..partition_count as i32).filter(|&partition| self.partition.is_none_or(|own| own == partition));
        let partitions: Vec<i32> = own.filter(|partition| !self.started[topic].contains(partition)).collect();
        if partitions.is_empty() {
            return Ok(partitions);
        }
        let since = self.counter.now().saturating_sub(self.task().rules.history());
        let start = resume::locate(reader, &self.counter.progress.topics[topic], &partitions, since, self.restored)?;
        if start.unaccounted {
            tracing::warn!(
                task = self.task().name,
                topic = reader.topic,
                "the group has progress that no checkpoint accounts for; rebuilding from what Kafka still holds. Replicas need a shared `state`"
            );
        }
        self.count_lost(topic, start.lost_records);
        start.cursors.into_iter().for_each(|(partition, cursor)| *self.counter.cursor(topic, partition) = cursor);
        Ok(partitions)
    }

    /// For partitions that have been located.
    pub fn start(&mut self, topic: usize, reader: &mut Reader, partitions: &[i32]) -> Result<()> {
        for &partition in partitions {
            reader.start(partition, self.counter.cursor(topic, partition).next)?;
            self.started[topic].push(partition);
        }
        Ok(())
    }

    pub fn stop(&mut self, topic: usize, reader: &mut Reader) -> Result<()> {
        self.started[topic].drain(..).try_for_each(|partition| reader.stop(partition))
    }

    /// For a partition whose next offset is gone. `locate` takes it up again.
    pub fn out_of_range(&mut self, topic: usize, reader: &mut Reader, partition: i32) -> Result<()> {
        self.started[topic].retain(|&started| started != partition);
        let cursor = self.counter.cursor(topic, partition);
        cursor.at_end = false;
        reader.stop(partition)?;
        let end = reader.bounds(&[partition])?[&partition].1;
        if cursor.next > end {
            tracing::warn!(
                topic = reader.topic,
                partition,
                "the partition has been cut back to offset {end}; reading on from there"
            );
            cursor.next = end;
        }
        Ok(())
    }

    fn count_lost(&mut self, topic: usize, records: u64) {
        let (now, progress) = (self.counter.now(), &mut self.counter.progress);
        if records > 0 {
            tracing::error!(
                task = self.context.task().name,
                topic = progress.topics[topic].name,
                records,
                "retention removed records that are not in the counts; carrying on without them"
            );
            progress.topics[topic].lost_records += records;
            progress.offsets_passed += records;
            progress.lost_at = Some(now);
        }
    }

    /// Returns how many of one partition's messages it took, and why if not all.
    pub fn ingest(
        &mut self,
        (topic, name): (usize, &str),
        messages: &[Message],
        decoder: &mut Decoder,
        rejections: &mut Rejections,
    ) -> (usize, Result<()>) {
        self.share_memory();
        if let Some(fault) = self.disk_fault().filter(|_| self.counter.engine.is_stalled()) {
            self.counter.cursor(topic, messages[0].partition()).at_end = false;
            return (0, Err(anyhow!("reading waits for the disk: {fault}")));
        }
        let (task, partition, wall) = (self.context.task(), messages[0].partition(), wall_clock());
        self.counter.ingest(
            (topic, partition),
            records(messages, wall),
            decoder,
            wall,
            |offset, stream, rejection, field| {
                rejections.note(&task.name, Address { topic: name, partition, offset }, stream, rejection, field)
            },
        )
    }

    fn share_memory(&mut self) {
        let engine = &mut self.counter.engine;
        engine.allow_memory(self.ids.allowance(engine.memory_bytes()));
    }

    pub fn tend_disk(&mut self) -> Result<()> {
        self.merger.tend(&mut self.counter.engine)
    }

    pub fn disk_fault(&self) -> Option<String> {
        self.merger.fault(&self.counter.engine)
    }

    /// Takes note of where the partitions ended at `uptime`.
    pub fn observe_ends(&mut self, readers: &[&Reader], uptime: Seconds) {
        for (topic, reader) in self.counter.progress.topics.iter_mut().zip(readers) {
            for (&partition, cursor) in &mut topic.cursors {
                reader.known_end(partition).into_iter().for_each(|end| cursor.observe_end(end, uptime));
            }
        }
    }

    /// Moves the clock and shows the counts. False if a scrape was in the way.
    pub fn tick(&mut self, kafka_silent_for: Seconds) -> bool {
        self.counter.tick(host_time(), kafka_silent_for);
        self.counter.engine.try_publish()
    }

    /// True at the moment when it first has read all there was.
    pub fn becomes_ready(&mut self) -> bool {
        let becomes = !self.ready
            && self.started.iter().all(|started| !started.is_empty())
            && self.counter.is_caught_up()
            && !self.counter.engine.is_stalled();
        if becomes {
            self.counter.engine.publish();
            self.ready = true;
        }
        becomes
    }

    pub fn is_ready(&self) -> bool {
        self.ready
    }

    pub fn tidy(&mut self) {
        self.share_memory();
        self.counter.expire_some();
        for (stream, stored) in Stream::ALL.into_iter().zip(*self.context.detector_stored.lock()) {
            self.counter.engine.release_minutes(stream, stored);
        }
        let now = self.counter.now() / 60;
        self.counter.engine.fit_minutes(now, |bytes| self.minutes.allowance(bytes));
        self.counter.engine.fit_windows(|bytes| self.windows.allowance(bytes));
    }

    /// The newest outcomes of other partitions say nothing about a shard that is still behind.
    pub fn learn_from(&mut self, audit: &Audit) {
        for (&source, &began_at) in &audit.began_at {
            let source = &mut self.counter.progress.sources[usize::from(source)];
            source.watermark.include(began_at);
            source.events = source.events.max(1);
        }
        let is_news = |outcome: &&Outcome| {
            let known = self.audited.get(&(outcome.source, outcome.partition));
            self.ready && Some(outcome.partition) != self.partition && known < Some(&outcome.offset)
        };
        for outcome in Vec::from_iter(audit.outcomes.iter().filter(is_news)) {
            self.audited.insert((outcome.source, outcome.partition), outcome.offset);
            self.counter.note_other_outcome(outcome.source, outcome.at);
        }
    }

    pub fn status(&mut self) -> ShardStatus {
        let minutes = self.counter.seal();
        let (counter, host) = (&self.counter, host_time());
        let Progress { topics, sources, lost_at, misplaced_at, .. } = &counter.progress;
        let longest_lag = |at_end: bool| {
            let cursors =
                topics.iter().flat_map(|topic| topic.cursors.values()).filter(|cursor| cursor.at_end == at_end);
            cursors.map(|cursor| cursor.lag_seconds(counter.now(), host.uptime)).max().unwrap_or(0)
        };
        let source_status = |(number, source): (usize, &SourceProgress)| {
            let began = counter.progress.began().filter(|_| counter.expects(number) || sources.len() > 2);
            SourceStatus {
                silence: began
                    .map(|began| (source.activity.newest.unwrap_or(began), source.activity.normal_silence(began))),
                watermark: source.watermark.time(),
                is_quiet: counter.is_quiet(number),
            }
        };
        let held_for = sources[1..].iter().map(|source| source.watermark.held_for()).max();
        ShardStatus {
            window_store: counter.engine.window_store(),
            minutes,
            memory_bytes: counter.engine.memory_bytes(),
            disk_bytes: counter.engine.disk_bytes(),
            is_thinned: counter.engine.is_thinned(),
            disk_fault: self.disk_fault(),
            ready: self.ready,
            lag_seconds: longest_lag(false),
            blocked_seconds: longest_lag(true),
            lag_records: topics.iter().map(|topic| topic.cursors.values().map(Cursor::unread_records).sum()).collect(),
            lost_records: topics.iter().map(|topic| topic.lost_records).collect(),
            lost_at: *lost_at,
            sources: sources.iter().enumerate().map(source_status).collect(),
            backlog_seconds: held_for.filter(|_| self.task().counts_silence()).unwrap_or(0),
            now: counter.now(),
            clock_step: counter.present.step(host),
            first_prediction_at: counter.engine.first_prediction_at(),
            saved_at: self.saver.saved_at,
            saving_fails: self.saver.failing,
            // Until the windows that were skewed have slid past.
            misplaced_ids: misplaced_at.is_some_and(|at| at.saturating_add(self.task().rules.reach()) > counter.now()),
        }
    }
}
