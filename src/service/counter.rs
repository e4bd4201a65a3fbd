//! What a shard does with records and with the passing of time. It has no I/O and reads no clock,
//! so a simulation can drive it.

use anyhow::Result;

use crate::config::{Field, Task};
use crate::decode::{Decoder, Envelope, Feed};
use crate::detect::ShardMinutes;
use crate::engine::{Arrival, Engine, FUTURE_SLACK, Minute, Rejection, Seconds, Stream};
use crate::progress::{Cursor, HostTime, Present, Progress, SETTLE, TopicProgress};

/// A clock that is less far ahead of the present waits for it, instead of being set back.
const REWIND_FROM: Seconds = 60;

/// How long a minute of a live feed stays open for stragglers.
const LIVE_GRACE: Seconds = 10;
/// With more minutes open than this, a shard is still working through the past.
const CURRENT_MINUTES: Minute = 3;

/// A Kafka record.
pub trait Logged: Envelope {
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
}

impl Counter {
    pub fn new(task: &Task, mut engine: Engine, progress: Progress, host: HostTime) -> Self {
        engine.keep_minutes();
        Self { task: task.clone(), present: Present::new(host, progress.now), engine, progress, host, newest_record: 0 }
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
        records: impl Iterator<Item = impl Logged>,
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
                arrival: Arrival { now: present, wall, kept_from: time.unwrap_or(0).max(engine.clock()) },
                engine,
                on_used: |stream: Stream, at: Seconds| {
                    own_time = Some(at.min(now));
                    progress.watermarks[stream as usize].note(at.min(now));
                    // Only for what was there before reading began is Kafka's time the better guess.
                    let read_at = if offset < cursor.first_end { time.unwrap_or(at.min(now)) } else { present };
                    progress.activity[stream as usize].note(read_at);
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
        if !is_imported
            && self.task.rules.default_outcome.is_some()
            && self.task.topics()[topic].1.contains(&Stream::Outcomes)
        {
            self.engine.lose_outcomes_until(time);
        }
    }

    /// Takes note of outcomes that other shards read, since the watermark belongs to the whole topic.
    pub fn note_other_outcomes(&mut self, times: impl Iterator<Item = Seconds>) {
        let now = self.now();
        times.for_each(|at| self.progress.watermarks[Stream::Outcomes as usize].note(at.min(now)));
    }

    /// Moves the watermarks and the clock. Kafka has been `silent_for` this long, and nobody knows
    /// what is unread from that time.
    pub fn tick(&mut self, host: HostTime, silent_for: Seconds) {
        self.host = host;
        self.engine.pack_minutes();
        let own_times = self.progress.watermarks.iter().filter_map(|watermark| watermark.newest());
        self.present.update(host, own_times.fold(self.newest_record, Seconds::max));
        self.progress.now = self.now();
        if self.progress.topics.iter().any(|topic| topic.cursors.is_empty()) || self.engine.is_stalled() {
            return;
        }
        self.move_watermarks();

        let known_until = self.task.counts_silence().then(|| self.watermark(Stream::Outcomes));
        let backlogs = self.progress.topics.iter().filter_map(TopicProgress::backlog_time);
        let clock = backlogs.chain(known_until).fold(self.now().saturating_sub(silent_for), Seconds::min);
        let first_outcome_at = self.progress.watermarks[Stream::Outcomes as usize].earliest();
        if let Some(first_outcome_at) = first_outcome_at.filter(|_| self.task.counts_silence() && clock > 0)
            && !std::mem::replace(&mut self.progress.outcomes_begun, true)
        {
            self.engine.begin_outcomes_at(first_outcome_at);
        }
        if self.engine.clock() > self.now() + REWIND_FROM {
            self.engine.rewind(self.now());
        } else if clock > self.engine.clock() {
            // While catching up the clock races, and expiry has to keep pace with it.
            self.engine.advance(clock);
            self.expire_some();
        }
    }

    fn move_watermarks(&mut self) {
        let Progress { topics, watermarks, .. } = &mut self.progress;
        self.engine.take_missed_waits().for_each(|at| watermarks[Stream::Outcomes as usize].note_effect(at));
        for (topic, (_, streams)) in topics.iter().zip(self.task.topics()) {
            streams.iter().for_each(|&stream| topic.advance(&mut watermarks[stream as usize], self.host.uptime));
        }
    }

    pub fn watermark(&self, stream: Stream) -> Seconds {
        self.progress.watermarks[stream as usize].time()
    }

    /// Where predictions bring their own outcomes, a feed of them that never began is not waited for.
    pub fn expects(&self, stream: Stream) -> bool {
        !self.task.source(stream).topic.is_empty()
            && (self.progress.watermarks[stream as usize].newest().is_some() || !self.engine.has_used(Stream::Outcomes))
    }

    pub fn expire_some(&mut self) {
        let expected = Stream::ALL.into_iter().filter(|&stream| self.expects(stream));
        self.engine.expire_some(expected.map(|stream| self.watermark(stream)).min().unwrap_or(0));
    }

    /// Seals the minutes that have been read, and returns by stream all that the detector may need.
    pub fn seal(&mut self) -> [ShardMinutes; 2] {
        let predictions @ (predictions_until, predictions_idle) = self.read_minutes(Stream::Predictions);
        let labels = match self.read_minutes(Stream::Outcomes) {
            _ if !self.expects(Stream::Outcomes) => predictions,
            // A label also needs its prediction to have been read.
            (until, _) if !predictions_idle && predictions_until < until => predictions,
            outcomes => outcomes,
        };
        [(Stream::Predictions, predictions), (Stream::Outcomes, labels)].map(|(stream, (until, is_idle))| {
            self.engine.seal(stream, until);
            let newest = self.progress.watermarks[stream as usize].newest().unwrap_or(0);
            let is_current = until > 0 && newest / 60 <= until + CURRENT_MINUTES;
            ShardMinutes { sealed: self.engine.sealed(stream).clone(), is_idle, is_current: is_idle || is_current }
        })
    }

    /// The minute before which a stream has been read, and whether it has no later event.
    fn read_minutes(&self, stream: Stream) -> (Minute, bool) {
        let watermark = &self.progress.watermarks[stream as usize];
        let (time, newest) = (watermark.time(), watermark.newest());
        match newest {
            _ if !self.is_caught_up() => (time / 60, false),
            None => (0, true),
            Some(newest) if time >= newest => (newest / 60 + 1, true),
            // A watermark that keeps pace shows that no backlog is draining. Only silence has to wait for it.
            Some(newest) if time + SETTLE * 4 / 3 >= self.now() && !self.task.counts_silence() => {
                (newest.min(self.now() - LIVE_GRACE).max(time) / 60, false)
            }
            Some(_) => (time / 60, false),
        }
    }

    pub fn is_caught_up(&self) -> bool {
        let mut cursors = self.progress.topics.iter().flat_map(|topic| topic.cursors.values());
        self.progress.topics.iter().all(|topic| !topic.cursors.is_empty())
            && cursors.all(|cursor| cursor.is_caught_up(self.now(), self.host.uptime))
    }
}
