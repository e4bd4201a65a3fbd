//! What a shard does with records and with the passing of time. It has no I/O and reads no clock,
//! so a simulation can drive it.

mod sealing;

use anyhow::Result;

use crate::config::{Field, Task};
use crate::decode::{Decoder, Envelope, Feed};
use crate::engine::{Arrival, Engine, FUTURE_SLACK, Rejection, Seconds, Stream};
use crate::progress::{Cursor, HostTime, Present, Progress, TopicProgress};

/// A clock that is less far ahead of the present waits for it, instead of being set back.
const REWIND_FROM: Seconds = 60;

/// A Kafka record.
pub trait KafkaRecord: Envelope {
    fn offset(&self) -> i64;
    fn payload(&self) -> Option<&[u8]>;
}

pub struct Counter {
    task: Task,
    pub engine: Engine,
    pub progress: Progress,
    pub present: Present,
    host: HostTime,
    /// The latest Kafka time of a record that was not in the future.
    newest_record: Seconds,
    /// By the number of a source: its topic's position, if it has one.
    topics: Vec<Option<usize>>,
    /// Likewise, whether it is a source of outcomes that is no longer waited for.
    quiet: Vec<bool>,
}

impl Counter {
    pub fn new(task: &Task, mut engine: Engine, mut progress: Progress, host: HostTime) -> Self {
        engine.keep_minutes();
        progress.fit_sources(task, engine.clock());
        let topics =
            task.sources().map(|source| task.topics().iter().position(|&(topic, _)| topic == source.topic)).collect();
        let (present, quiet) = (Present::new(host, progress.now), vec![false; progress.sources.len()]);
        Self { task: task.clone(), present, engine, progress, host, newest_record: 0, topics, quiet }
    }

    pub fn now(&self) -> Seconds {
        self.present.now()
    }

    pub fn cursor(&mut self, topic: usize, partition: i32) -> &mut Cursor {
        self.progress.topics[topic].cursors.entry(partition).or_default()
    }

    /// Returns how many of one partition's records it took, and why if not all. `on_rejected` gets
    /// the offset first.
    pub fn ingest(
        &mut self,
        (topic, partition): (usize, i32),
        records: impl Iterator<Item = impl KafkaRecord>,
        decoder: &mut Decoder,
        wall: Seconds,
        mut on_rejected: impl FnMut(i64, Stream, Rejection, Option<&Field>),
    ) -> (usize, Result<()>) {
        let (present, now) = (self.now(), self.now().max(wall));
        let mut cursor = *self.cursor(topic, partition);
        let (first, mut taken, mut outcome) = (cursor.next, 0, Ok(()));
        for record in records {
            // A record from the future says nothing about how far its partition has been read.
            let time = record.timestamp().filter(|&time| time <= now + FUTURE_SLACK).map(|time| time.min(now));
            let (Self { engine, progress, .. }, offset) = (&mut *self, record.offset());
            let mut own_time = None;
            let mut feed = Feed {
                arrival: Arrival {
                    now: present,
                    wall,
                    kept_from: time.unwrap_or(0).max(engine.clock()),
                    position: Some((partition, offset)),
                },
                engine,
                on_used: |source: u8, at: Seconds| {
                    let source = &mut progress.sources[usize::from(source)];
                    (own_time, source.events) = (Some(at.min(now)), source.events + 1);
                    source.watermark.note(at.min(now));
                    // Only for what was there before reading began is Kafka's time the better guess.
                    let read_at = if offset < cursor.first_end { time.unwrap_or(at.min(now)) } else { present };
                    source.activity.note(read_at);
                },
                on_rejected: |stream, rejection, field: Option<&_>| on_rejected(offset, stream, rejection, field),
            };
            outcome = decoder.decode(record.payload(), &record, &mut feed);
            if outcome.is_err() {
                break;
            }
            if std::mem::take(&mut cursor.after_gap) {
                self.close_gap(topic, time.unwrap_or(now), own_time);
            }
            (cursor.next, cursor.reached) = (offset + 1, time.or(own_time).unwrap_or(cursor.reached));
            self.newest_record = self.newest_record.max(time.unwrap_or(0));
            taken += 1;
        }
        *self.cursor(topic, partition) = cursor;
        self.cursor(topic, partition).at_end = false;
        self.progress.offsets_passed += (cursor.next - first).max(0) as u64;
        (taken, outcome)
    }

    /// Everything committed before `offset` has been read. If the high watermark `end` lies further,
    /// an open transaction holds back the rest.
    pub fn reach(&mut self, (topic, partition): (usize, i32), offset: i64, end: i64) {
        let (now, uptime) = (self.now(), self.host.uptime);
        let cursor = self.cursor(topic, partition);
        let (passed, after_gap) = ((offset - cursor.next).max(0), std::mem::take(&mut cursor.after_gap));
        (cursor.next, cursor.at_end) = (cursor.next + passed, true);
        cursor.reached = if cursor.next >= end { now } else { cursor.reached };
        cursor.observe_end(end, uptime);
        self.progress.offsets_passed += passed as u64;
        if after_gap {
            self.close_gap(topic, now, None);
        }
    }

    /// What retention removed was older than whatever follows it. If an import reaches that far, by
    /// Kafka's time or the event's own, nothing is missing.
    fn close_gap(&mut self, topic: usize, time: Seconds, own_time: Option<Seconds>) {
        let is_imported = Some(time.min(own_time.unwrap_or(time))) <= self.progress.outcomes_imported_until;
        if !is_imported && self.task.rules.default_outcome.is_some() && self.topics[1..].contains(&Some(topic)) {
            self.engine.lose_outcomes_until(time);
        }
    }

    /// Takes note of outcomes that other shards read, since the watermark belongs to the whole topic.
    pub fn note_other_outcome(&mut self, source: u8, at: Seconds) {
        let (now, source) = (self.now(), &mut self.progress.sources[usize::from(source)]);
        source.watermark.note(at.min(now));
        source.events = source.events.max(1);
    }

    /// Moves the watermarks and the clock. Kafka has been `silent_for` this long, and nobody knows
    /// what is unread from that time.
    pub fn tick(&mut self, host: HostTime, silent_for: Seconds) {
        let is_new_second = std::mem::replace(&mut self.host, host).uptime != host.uptime;
        self.engine.pack_minutes();
        let own_times = self.progress.sources.iter().filter_map(|source| source.watermark.newest());
        self.present.update(host, own_times.fold(self.newest_record, Seconds::max));
        self.progress.now = self.now();
        if self.progress.topics.iter().any(|topic| topic.cursors.is_empty()) || self.engine.is_stalled() {
            return;
        }
        self.move_watermarks();
        if is_new_second && self.task.outcomes.len() > 1 {
            (1..self.quiet.len()).for_each(|number| self.quiet[number] = self.progress.is_quiet(number));
        }

        let known_until = self.task.counts_silence().then(|| self.lowest_watermark(false).unwrap_or(0));
        let backlogs = self.progress.topics.iter().filter_map(TopicProgress::backlog_time);
        let clock = backlogs.chain(known_until).fold(self.now().saturating_sub(silent_for), Seconds::min);
        if let Some(known_until) = known_until.filter(|_| clock > 0) {
            self.bound_defaults(known_until);
        }
        if self.engine.clock() > self.now() + REWIND_FROM {
            self.engine.rewind(self.now());
        } else if clock > self.engine.clock() {
            // While catching up the clock races, and expiry has to keep pace with it.
            self.engine.advance(clock);
            self.expire_some();
        }
    }

    /// Of the sources of outcomes that are quiet, or of the others.
    fn lowest_watermark(&self, of_quiet: bool) -> Option<Seconds> {
        let sources = self.progress.sources.iter().zip(&self.quiet).skip(1);
        sources.filter(|&(_, &is_quiet)| is_quiet == of_quiet).map(|(source, _)| source.watermark.time()).min()
    }

    /// Silence is no outcome before a source began, nor after it has gone quiet. The sources that are
    /// not quiet are `known_until` this time.
    fn bound_defaults(&mut self, known_until: Seconds) {
        for source in &mut self.progress.sources[1..] {
            if let Some(first_outcome_at) = source.watermark.earliest().filter(|_| source.watermark.time() > 0)
                && !std::mem::replace(&mut source.has_begun, true)
            {
                self.engine.begin_outcomes_at(first_outcome_at);
            }
        }
        let (heard_until, before) = (self.lowest_watermark(true).unwrap_or(Seconds::MAX), self.engine.heard_until());
        // A source that is back has first to catch up with the clock.
        if heard_until < before || (heard_until > before && known_until >= self.engine.clock()) {
            self.engine.hear_until(heard_until);
        }
    }

    fn move_watermarks(&mut self) {
        let Progress { topics, sources, .. } = &mut self.progress;
        for (position, at) in self.engine.take_missed_waits() {
            sources.get_mut(1 + usize::from(position)).into_iter().for_each(|source| source.watermark.note_effect(at));
        }
        for (source, topic) in sources.iter_mut().zip(&self.topics) {
            topic.iter().for_each(|&topic| topics[topic].advance(&mut source.watermark, self.host.uptime));
        }
    }

    pub fn is_quiet(&self, source: usize) -> bool {
        self.quiet[source]
    }

    /// Where outcomes come in another way, a source of them that never began is not waited for.
    pub fn expects(&self, source: usize) -> bool {
        self.topics[source].is_some()
            && (self.progress.sources[source].events > 0 || !self.engine.has_used(Stream::Outcomes))
    }

    pub fn expire_some(&mut self) {
        let expected = (0..self.topics.len()).filter(|&source| self.expects(source));
        self.engine
            .expire_some(expected.map(|source| self.progress.sources[source].watermark.time()).min().unwrap_or(0));
    }

    pub fn is_caught_up(&self) -> bool {
        let mut cursors = self.progress.topics.iter().flat_map(|topic| topic.cursors.values());
        self.progress.topics.iter().all(|topic| !topic.cursors.is_empty())
            && cursors.all(|cursor| cursor.is_caught_up(self.now(), self.host.uptime))
    }
}
