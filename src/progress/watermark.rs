//! The time, by the events' own timestamps, up to which a stream is known to have been read.
//!
//! The newest timestamp alone does not show that: a nightly load or a backlog comes in any order. So
//! every few seconds the newest timestamp becomes a candidate. The watermark moves to a candidate
//! once it has stood for `SETTLE`, in which time nearly no event fell between the two, and no
//! backlog was draining.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::engine::Seconds;

/// A load is over when it has paused for this long.
pub const SETTLE: Seconds = 90;
const SLOT: Seconds = 5;
/// The most that one slot counts for, so that no single batch of records settles a candidate.
const LONGEST_SLOT: Seconds = SETTLE / 3;
/// Any feed has stragglers. More than this share of its events is a backlog.
const STRAGGLER_SHARE: f64 = 0.05;
/// A feed that never stops filling in the past holds a candidate no longer than this.
const LONGEST_LOAD: Seconds = 86_400;
/// In old records, a slot needs this many events, since their Kafka times may not be times of arrival.
const MIN_REPLAYED_EVENTS: u64 = 8;

#[derive(Clone, Debug)]
struct Candidate {
    time: Seconds,
    /// On the watermark's own count of seconds.
    since: Seconds,
    /// Whether it is over `SETTLE` after the one before, as it is after a pause in the feed.
    skips: bool,
    /// Events of the open slot that are before this candidate, but not before the last.
    late: u64,
}

#[derive(Clone, Debug)]
struct Slot {
    closed_at: Seconds,
    /// The events that were ahead of the watermark.
    events: u64,
    /// Those of them that fell before a candidate, by that candidate's time.
    late: Vec<(Seconds, u64)>,
    /// Those of them that fell in a stretch that a candidate skips.
    filling_in: u64,
    /// How much further the newest time moved than the slot is long.
    gain: i64,
}

/// Part of the stored format. After a restart, the newest time has to settle again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Watermark {
    time: Seconds,
    /// The earliest and the newest event.
    span: Option<(Seconds, Seconds)>,
    #[serde(skip)]
    settling: Settling,
}

#[derive(Clone, Debug, Default)]
struct Settling {
    /// Oldest first, and all ahead of the watermark.
    candidates: VecDeque<Candidate>,
    slots: VecDeque<Slot>,
    /// A time, and how many events in a row have had it.
    run: (Seconds, u64),
    events: u64,
    elapsed: Seconds,
    read_as_of: Option<Seconds>,
    replayed_to: Seconds,
    newest: Seconds,
}

impl Watermark {
    /// For a stream of which no more is known than that it was read up to `time`.
    pub fn at(time: Seconds) -> Self {
        Self { time, span: Some((0, time)), ..Self::default() }
    }

    /// Zero until the first candidate has settled.
    pub fn time(&self) -> Seconds {
        self.time
    }

    pub fn earliest(&self) -> Option<Seconds> {
        self.span.map(|(earliest, _)| earliest)
    }

    pub fn newest(&self) -> Option<Seconds> {
        self.span.map(|(_, newest)| newest)
    }

    /// For how long the oldest candidate has been held back by events before it.
    pub fn held_for(&self) -> Seconds {
        let Settling { candidates, elapsed, .. } = &self.settling;
        candidates.front().map_or(0, |candidate| (elapsed - candidate.since).saturating_sub(SETTLE))
    }

    #[inline]
    pub fn note(&mut self, at: Seconds) {
        if self.settling.run.0 != at || self.span.is_none() {
            self.end_run();
            self.settling.run.0 = at;
            self.include(at);
        }
        self.settling.run.1 += 1;
    }

    /// Widens the span by an event that is read elsewhere.
    pub fn include(&mut self, at: Seconds) {
        let (earliest, newest) = self.span.unwrap_or((at, at));
        self.span = Some((earliest.min(at), newest.max(at)));
    }

    /// For events that were read elsewhere, and are all there were in these times.
    pub fn cover(&mut self, times: &RangeInclusive<Seconds>) {
        self.include(*times.start());
        self.include(*times.end());
        self.time = self.time.max(*times.end());
    }

    /// An event that has been noted changes something as early as `at`. Outcomes that are dated
    /// by their load show only in this way that they are a backlog.
    pub fn note_effect(&mut self, at: Seconds) {
        self.count_late(at, 1);
    }

    fn end_run(&mut self) {
        let (at, events) = (self.settling.run.0, std::mem::take(&mut self.settling.run.1));
        self.settling.events += if at > self.time { events } else { 0 };
        self.count_late(at, events);
    }

    fn count_late(&mut self, at: Seconds, events: u64) {
        let candidates = &mut self.settling.candidates;
        if at > self.time && candidates.back().is_some_and(|last| at < last.time) {
            let next = candidates.partition_point(|candidate| candidate.time <= at);
            candidates[next].late += events;
        }
    }

    /// Every record that the topic held at `uptime` has been read.
    pub fn read_as_of(&mut self, uptime: Seconds) {
        let elapsed = self.settling.read_as_of.map_or(SLOT, |before| uptime.saturating_sub(before));
        if elapsed >= SLOT {
            self.settling.read_as_of = Some(uptime);
            self.close_slot(elapsed, elapsed.min(LONGEST_SLOT));
        }
    }

    /// Old records are being read, and every partition has got to this Kafka time.
    pub fn replayed_to(&mut self, kafka_time: Seconds) {
        self.end_run();
        if kafka_time >= self.settling.replayed_to.saturating_add(SLOT) && self.settling.events >= MIN_REPLAYED_EVENTS {
            let length = kafka_time - std::mem::replace(&mut self.settling.replayed_to, kafka_time);
            self.close_slot(length, SLOT);
        }
    }

    fn close_slot(&mut self, length: Seconds, counts_for: Seconds) {
        self.end_run();
        let newest = self.newest().unwrap_or(0);
        self.settling.close_slot(length, counts_for, newest);
        while let Some(time) = self.settling.next_settled() {
            self.time = time;
        }
        let Settling { candidates, elapsed, .. } = &mut self.settling;
        let last = candidates.back().map_or(self.time, |last| last.time);
        if newest > last {
            candidates.push_back(Candidate { time: newest, since: *elapsed, skips: newest - last > SETTLE, late: 0 });
        }
    }
}

impl Settling {
    fn close_slot(&mut self, length: Seconds, counts_for: Seconds, newest: Seconds) {
        self.elapsed += counts_for;
        let gain = i64::from(newest - std::mem::replace(&mut self.newest, newest)) - i64::from(length);
        let filling_in =
            self.candidates.iter().filter(|candidate| candidate.skips).map(|candidate| candidate.late).sum();
        let late = self.candidates.iter_mut().filter(|candidate| candidate.late > 0);
        let late = late.map(|candidate| (candidate.time, std::mem::take(&mut candidate.late))).collect();
        let events = std::mem::take(&mut self.events);
        self.slots.push_back(Slot { closed_at: self.elapsed, events, late, filling_in, gain });
        self.slots.retain(|slot| slot.closed_at + SETTLE > self.elapsed);
    }

    fn next_settled(&mut self) -> Option<Seconds> {
        let Candidate { time, since, .. } = *self.candidates.front()?;
        let sum = |of: &dyn Fn(&Slot) -> u64| self.slots.iter().map(of).sum::<u64>() as f64;
        let stragglers = sum(&|slot| slot.events) * STRAGGLER_SHARE;
        let late = sum(&|slot| slot.late.iter().take_while(|&&(of, _)| of <= time).map(|&(_, events)| events).sum());
        // A backlog in order of time may be only one sorted part of a load, so it too holds everything.
        let races = self.slots.iter().map(|slot| slot.gain).sum::<i64>() > i64::from(SETTLE);
        let is_draining = races || late.max(sum(&|slot| slot.filling_in)) > stragglers;
        let age = self.elapsed - since;
        (age >= LONGEST_LOAD || (age >= SETTLE && !is_draining)).then(|| self.candidates.pop_front())?.map(|_| time)
    }
}
