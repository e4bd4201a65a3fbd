//! A set of partitions, with the engine that they feed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::budget::Claim;
use super::notices::{Address, Rejections};
use super::saver::Saver;
use super::{TaskContext, audit, clock, resume};
use crate::checkpoint::{Activity, Archive, Cursor, Progress, TopicProgress};
use crate::config::Task;
use crate::decode::{Decoder, Envelope, Feed};
use crate::engine::{Arrival, Engine, FUTURE_SLACK, Id, Seconds, Stream};
use crate::export::ShardStatus;
use crate::kafka::{Message, Reader, Topology, records};

const WARN_OF_MEMORY_EVERY: Duration = Duration::from_secs(600);

pub struct Shard {
    context: Arc<TaskContext>,
    /// The one partition of each topic that it reads, or `None` for all.
    partition: Option<i32>,
    pub engine: Engine,
    pub progress: Progress,
    pub saver: Saver,
    claim: Claim,
    restored: bool,
    /// Per topic, the partitions that are being fetched.
    started: Vec<Vec<i32>>,
    ready: bool,
    warned_of_memory: Option<Instant>,
}

impl Shard {
    pub fn restore(context: &Arc<TaskContext>, number: u32, topology: &Topology) -> Result<Self> {
        let task = context.task();
        let mut archive = Archive::new(context.store.clone(), task.co_partitioned.then_some(number));
        let restored = archive.restore(
            &task.rules,
            |header| resume::judge(task, topology, header),
            |checkpoint| {
                tracing::error!(
                    task = task.name,
                    checkpoint,
                    "a checkpoint is damaged; falling back to the one before, or to what Kafka holds"
                );
                context.monitor.status.lock().damaged_checkpoints += 1;
            },
        )?;
        let saved = restored.as_ref().map(|(progress, _)| progress.offsets_passed);
        let (progress, engine) = restored.unwrap_or_else(|| (Progress::default(), Engine::new(task.rules.clone(), 0)));
        tracing::info!(
            task = task.name,
            shard = number,
            "{}",
            if saved.is_some() { "resuming from a checkpoint" } else { "no checkpoint; reading back from Kafka" }
        );
        Ok(Self {
            context: context.clone(),
            partition: task.co_partitioned.then_some(number as i32),
            progress: resume::adapt(progress, task, topology, |stream| engine.has_used(stream)),
            engine,
            saver: Saver::new(archive, context.config.checkpoint_interval, saved),
            claim: context.budget.claim(),
            restored: saved.is_some(),
            started: vec![Vec::new(); topology.topics.len()],
            ready: false,
            warned_of_memory: None,
        })
    }

    fn task(&self) -> &Task {
        self.context.task()
    }

    /// Starts on those of its partitions of a topic that it is not reading yet.
    pub fn start(&mut self, topic: usize, reader: &mut Reader, partition_count: u32, now: Seconds) -> Result<()> {
        let own = (0..partition_count as i32).filter(|&partition| self.partition.is_none_or(|own| own == partition));
        let partitions: Vec<i32> = own.filter(|partition| !self.started[topic].contains(partition)).collect();
        if partitions.is_empty() {
            return Ok(());
        }
        let since = now.saturating_sub(self.task().rules.history());
        let start = resume::locate(reader, &self.progress.topics[topic], &partitions, since, self.restored)?;
        if start.unaccounted {
            tracing::warn!(
                task = self.task().name,
                topic = reader.topic,
                "the group has progress that no checkpoint accounts for; rebuilding from what Kafka still holds. Replicas need a shared `state`"
            );
        }
        self.count_lost(topic, start.lost_records, now);
        for (partition, cursor) in start.cursors {
            self.progress.topics[topic].cursors.insert(partition, cursor);
            reader.start(partition, cursor.next)?;
            self.started[topic].push(partition);
        }
        Ok(())
    }

    pub fn stop(&mut self, topic: usize, reader: &mut Reader) -> Result<()> {
        self.started[topic].drain(..).try_for_each(|partition| reader.stop(partition))
    }

    /// For a partition whose next offset is gone. `start` takes it up again.
    pub fn out_of_range(&mut self, topic: usize, reader: &mut Reader, partition: i32) -> Result<()> {
        self.started[topic].retain(|&started| started != partition);
        let cursor = self.progress.topics[topic].cursors.entry(partition).or_default();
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

    fn count_lost(&mut self, topic: usize, records: u64, now: Seconds) {
        if records > 0 {
            tracing::error!(
                task = self.task().name,
                topic = self.progress.topics[topic].name,
                records,
                "retention removed records that are not in the counts; carrying on without them"
            );
            self.progress.topics[topic].lost_records += records;
            self.progress.offsets_passed += records;
            self.progress.lost_at = Some(now);
        }
    }

    /// Returns how many of one partition's messages it took, and why if not all.
    pub fn ingest(
        &mut self,
        topic: usize,
        messages: &[Message],
        decoder: &mut Decoder,
        rejections: &mut Rejections,
        now: Seconds,
    ) -> (usize, Result<()>) {
        let partition = messages[0].partition();
        // A record from the future says nothing about how far its partition has been read.
        let time_of = |record: &dyn Envelope| {
            record.timestamp().filter(|&time| time <= now + FUTURE_SLACK).map(|time| time.min(now))
        };
        self.close_gap(topic, partition, records(messages, now).find_map(|record| time_of(&record)).unwrap_or(now));
        self.engine.allow_memory(self.claim.allowance(self.engine.memory_bytes()));

        let Self { context, engine, progress, .. } = self;
        let TopicProgress { name, cursors, .. } = &mut progress.topics[topic];
        let cursor = cursors.entry(partition).or_default();
        let (first, mut taken, mut outcome) = (cursor.next, 0, Ok(()));
        for record in records(messages, now) {
            let (time, address) = (time_of(&record), Address { topic: name, partition, offset: record.offset() });
            let mut feed = Feed {
                arrival: Arrival { now, at: time.unwrap_or(0).max(engine.clock()) },
                engine,
                fed: None,
                on_rejected: |stream, rejection, field: Option<&_>| {
                    rejections.note(&context.task().name, address, stream, rejection, field)
                },
            };
            outcome = decoder.decode(record.payload(), &record, &mut feed);
            if outcome.is_err() {
                break;
            }
            if let Some(stream) = feed.fed {
                progress.feeds[stream as usize].note(time.unwrap_or(cursor.reached));
            }
            (cursor.next, cursor.reached) = (record.offset() + 1, time.unwrap_or(cursor.reached));
            taken += 1;
        }
        cursor.at_end = false;
        progress.offsets_passed += (cursor.next - first).max(0) as u64;
        (taken, outcome)
    }

    /// Everything committed before `offset` has been read.
    pub fn reach(&mut self, topic: usize, partition: i32, offset: i64, now: Seconds) {
        self.close_gap(topic, partition, now);
        let cursor = self.progress.topics[topic].cursors.entry(partition).or_default();
        self.progress.offsets_passed += (offset - cursor.next).max(0) as u64;
        (cursor.next, cursor.reached, cursor.at_end) = (cursor.next.max(offset), now, true);
    }

    pub fn cursor(&self, topic: usize, partition: i32) -> Cursor {
        self.progress.topics[topic].cursors.get(&partition).copied().unwrap_or_default()
    }

    /// What retention removed was older than whatever follows it.
    fn close_gap(&mut self, topic: usize, partition: i32, time: Seconds) {
        let cursor = self.progress.topics[topic].cursors.entry(partition).or_default();
        let task = self.context.task();
        if std::mem::take(&mut cursor.after_gap)
            && task.rules.default_outcome.is_some()
            && task.topics()[topic].1.contains(&Stream::Outcomes)
        {
            self.engine.lose_outcomes_until(time);
        }
    }

    /// Moves the clock and shows the counts. False if a scrape was in the way.
    pub fn tick(&mut self, now: Seconds) -> bool {
        if self.started.iter().all(|partitions| !partitions.is_empty()) {
            let silence_is_an_outcome =
                self.task().rules.default_outcome.is_some() && !self.task().outcomes.topic.is_empty();
            let clock = clock::clock(&self.progress, now, silence_is_an_outcome);
            // While catching up the clock races, and expiry has to keep pace with it.
            if clock > self.engine.clock() {
                self.engine.advance(clock);
                self.engine.expire_some();
            }
        }
        self.engine.try_publish()
    }

    /// True at the moment when it first has read all there was.
    pub fn becomes_ready(&mut self, now: Seconds) -> bool {
        let caught_up = |topic: &TopicProgress| {
            !topic.cursors.is_empty() && topic.cursors.values().all(|cursor| clock::is_caught_up(cursor, now))
        };
        let becomes = !self.ready && self.progress.topics.iter().all(caught_up);
        if becomes {
            self.tick(now);
            self.engine.publish();
            self.ready = true;
        }
        becomes
    }

    pub fn is_ready(&self) -> bool {
        self.ready
    }

    pub fn tidy(&mut self) {
        self.engine.allow_memory(self.claim.allowance(self.engine.memory_bytes()));
        self.engine.expire_some();
        if self.engine.is_short_of_memory()
            && self.warned_of_memory.is_none_or(|at| at.elapsed() > WARN_OF_MEMORY_EVERY)
        {
            tracing::warn!(
                task = self.task().name,
                "ids nearly fill `max_memory`, past which some are forgotten early or rejected; raise it, or shorten `horizon`"
            );
            self.warned_of_memory = Some(Instant::now());
        }
    }

    pub fn audit(&mut self, outcomes: &[(i32, Id)], now: Seconds) {
        if audit::finds_misplaced(&self.engine, self.partition, outcomes) {
            if !self.has_misplaced_ids(now) {
                tracing::error!(
                    task = self.task().name,
                    "co_partitioned = true, but outcomes are in other partitions than their predictions, so the task's scores are withheld. Give both topics the same key and partitioner, or set co_partitioned = false"
                );
            }
            self.progress.misplaced_at = Some(now);
        }
    }

    /// Until the windows that were skewed have slid past.
    fn has_misplaced_ids(&self, now: Seconds) -> bool {
        self.progress.misplaced_at.is_some_and(|at| at.saturating_add(self.task().rules.reach()) > now)
    }

    pub fn status(&self, readers: &[&Reader], now: Seconds) -> ShardStatus {
        let Progress { topics, feeds, lost_at, .. } = &self.progress;
        let lag_records = topics.iter().zip(readers).map(|(topic, reader)| {
            let lagging = topic.cursors.iter().filter(|(_, cursor)| !cursor.at_end);
            lagging
                .map(|(&partition, cursor)| {
                    (reader.known_end(partition).unwrap_or(cursor.first_end) - cursor.next).max(0) as u64
                })
                .sum()
        });
        let began = feeds.iter().filter_map(|feed| feed.began()).min();
        // Where predictions bring their own outcomes, a feed that never began is not missed.
        let is_expected = |feed: &Activity| feed.newest.is_some() || !self.engine.has_used(Stream::Outcomes);
        let oldest_unread = topics.iter().filter_map(clock::backlog_time).min();
        ShardStatus {
            board: self.engine.board(),
            memory_bytes: self.engine.memory_bytes(),
            ready: self.ready,
            lag_seconds: oldest_unread.filter(|&time| time > 0).map_or(0, |time| now.saturating_sub(time)),
            lag_records: lag_records.collect(),
            lost_records: topics.iter().map(|topic| topic.lost_records).collect(),
            lost_at: *lost_at,
            feeds: feeds.each_ref().map(|feed| {
                began
                    .filter(|_| is_expected(feed))
                    .map(|began| (feed.newest.unwrap_or(began), feed.normal_silence(began)))
            }),
            saved_at: self.saver.saved_at,
            saving_fails: self.saver.failing,
            misplaced_ids: self.has_misplaced_ids(now),
        }
    }
}
