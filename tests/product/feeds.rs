//! A shard under simulated time, on feeds that are late, loaded in batches or blocked, held against
//! the naive model at every step.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use proptest::prelude::*;
use streameval::checkpoint::Archive;
use streameval::config::Task;
use streameval::decode::{Decoder, Envelope};
use streameval::progress::{Cursor, HostTime, Progress, TopicProgress};
use streameval::service::counter::{Counter, KafkaRecord};

use crate::harness::{NOW, Pipeline, metrics_of, seeded};
use crate::store::{Memory, restored};
use crate::support::metrics::Metrics;
use crate::support::model::{Event, Setting};

const HOUR: u32 = 3600;
const START: u32 = NOW - 3 * HOUR;
const PARTITIONS: usize = 3;
const STEP: u32 = 5;
const CLICKS: Setting = Setting { horizon: 900, wait: Some(300), default_outcome: Some(0) };

#[derive(Clone)]
pub struct Record {
    pub offset: i64,
    pub payload: String,
    pub kafka_time: u32,
    pub written_at: u32,
}

impl Envelope for &Record {
    fn timestamp(&self) -> Option<u32> {
        Some(self.kafka_time)
    }
}

impl KafkaRecord for &Record {
    fn offset(&self) -> i64 {
        self.offset
    }

    fn payload(&self) -> Option<&[u8]> {
        Some(self.payload.as_bytes())
    }
}

/// How the outcomes of a stretch of time come, once their job runs.
#[derive(Clone, Copy, Debug)]
enum Order {
    OldestFirst,
    NewestFirst,
    Shuffled,
    ByPartition,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stamps {
    Arrival,
    EventTime,
    /// Outcomes have no time but Kafka's.
    ArrivalOnly,
}

/// A prediction each second from `START`, and an outcome within four minutes for a third of them.
fn events(rng: &mut Rng, seconds: u32) -> Vec<Event> {
    let mut events = Vec::new();
    for id in 0..seconds {
        events.push(Event { id, at: START + id, class: rng.u8(..2), model: Some(0) });
        if rng.u8(..3) == 0 {
            events.push(Event { id, at: START + id + rng.u32(..240), class: 1, model: None });
        }
    }
    events.sort_by_key(|event| event.at);
    events
}

/// When each event is written, if the outcomes of `held` are instead loaded over `length` from its end.
fn with_load(
    rng: &mut Rng,
    events: &[Event],
    held: std::ops::Range<u32>,
    length: u32,
    order: Order,
) -> Vec<(u32, Event)> {
    let (mut load, live): (Vec<_>, Vec<_>) =
        events.iter().cloned().partition(|event| event.model.is_none() && held.contains(&event.at));
    match order {
        Order::OldestFirst => {}
        Order::NewestFirst => load.reverse(),
        Order::Shuffled => rng.shuffle(&mut load),
        Order::ByPartition => load.sort_by_key(|event| event.id as usize % PARTITIONS),
    }
    let records = load.len() as u32;
    let loaded = load.into_iter().zip(0..).map(|(event, number)| (held.end + number * length / records, event));
    live.into_iter().map(|event| (event.at, event)).chain(loaded).collect()
}

struct Simulation {
    task: Task,
    decoders: Vec<Decoder>,
    counter: Counter,
    archive: Archive,
    /// By topic and partition.
    log: [[Vec<Record>; PARTITIONS]; 2],
    now: u32,
    /// What is added to the host's wall clock.
    clock_error: i32,
    /// Since when a transaction has been open in the first partition of the outcomes.
    open_since: Option<u32>,
}

impl Simulation {
    fn new(setting: Setting, mut written: Vec<(u32, Event)>, stamps: Stamps, now: u32) -> Self {
        let mut log: [[Vec<Record>; PARTITIONS]; 2] = Default::default();
        written.sort_by_key(|&(written_at, _)| written_at);
        for (written_at, event) in written {
            let partition = &mut log[usize::from(event.model.is_none())][event.id as usize % PARTITIONS];
            let undated = stamps == Stamps::ArrivalOnly && event.model.is_none();
            partition.push(Record {
                offset: partition.len() as i64,
                payload: if undated { event.json().replace("timestamp", "unread") } else { event.json() },
                kafka_time: if stamps == Stamps::EventTime { event.at } else { written_at },
                written_at,
            });
        }
        let Pipeline { task, decoders, .. } =
            Pipeline::from_config(&format!("[tasks.default]\nwindows = ['5m', '6h']\n{}", setting.toml()), 0);
        let progress = Progress { topics: vec![TopicProgress::default(); 2], ..Progress::default() };
        let archive = Archive::new(Arc::<Memory>::default(), None);
        let counter = Counter::new(
            &task,
            archive.new_engine(&task.rules, usize::MAX),
            progress,
            HostTime { wall: now, uptime: now - START },
        );
        let mut simulation = Self { task, decoders, counter, archive, log, now, clock_error: 0, open_since: None };
        simulation.start_cursors();
        simulation
    }

    fn host(&self) -> HostTime {
        HostTime { wall: self.now.saturating_add_signed(self.clock_error), uptime: self.now - START }
    }

    fn written_by(&self, (topic, partition): (usize, i32), time: u32) -> i64 {
        self.log[topic][partition as usize].partition_point(|record| record.written_at <= time) as i64
    }

    fn partitions() -> impl Iterator<Item = (usize, i32)> {
        (0..2).flat_map(|topic| (0..PARTITIONS as i32).map(move |partition| (topic, partition)))
    }

    fn start_cursors(&mut self) {
        for place in Self::partitions() {
            let end = self.written_by(place, self.now);
            let cursor: &mut Cursor = self.counter.cursor(place.0, place.1);
            *cursor = cursor.start(cursor.next, false, end);
        }
    }

    fn restart(&mut self) {
        let mut draft = self.archive.draft(&self.counter.progress, &mut self.counter.engine).unwrap();
        while !draft.proceed(&mut self.counter.engine).unwrap() {}
        self.archive = draft.commit().unwrap();
        let (progress, engine) = restored(&mut self.archive, &self.task.rules, usize::MAX);
        self.counter = Counter::new(&self.task, engine, progress, self.host());
        self.start_cursors();
    }

    /// Reads all there is, in fetches of a few records from whichever partition is furthest behind.
    fn step(&mut self) {
        self.now += STEP;
        let (host, mut ends) = (self.host(), BTreeMap::new());
        for place in Self::partitions() {
            let blocked_from = self.open_since.filter(|_| place == (1, 0));
            let (readable, end) =
                (self.written_by(place, blocked_from.unwrap_or(self.now)), self.written_by(place, self.now));
            self.counter.cursor(place.0, place.1).observe_end(end, host.uptime);
            ends.insert(place, (readable, end));
        }
        while let Some(&place) = ends.keys().min_by_key(|place| self.counter.cursor(place.0, place.1).reached) {
            let (next, (readable, end)) = (self.counter.cursor(place.0, place.1).next, ends[&place]);
            let fetched = self.log[place.0][place.1 as usize][next as usize..readable as usize].iter().take(20);
            self.counter.ingest(place, fetched, &mut self.decoders[place.0], host.wall, |_, _, _, _| ()).1.unwrap();
            if next + 20 >= readable {
                self.counter.reach(place, readable, end);
                ends.remove(&place);
            } else {
                self.counter.tick(host, 0);
            }
        }
        self.counter.tick(host, 0);
        self.counter.expire_some();
    }

    fn run_until(&mut self, time: u32) {
        while self.now < time {
            self.step();
        }
    }

    fn clock(&self) -> u32 {
        self.counter.engine.clock()
    }

    fn metrics(&mut self) -> Metrics {
        metrics_of(&self.task.rules, [&mut self.counter.engine])
    }

    /// The counts must be those of all the events, including any that have yet to be written.
    #[track_caller]
    fn assert_final(&mut self, setting: Setting, events: &[Event]) {
        let wanted = setting.cells(events, 0..=self.clock());
        assert_eq!(self.metrics().cells(r#"window="6h""#), wanted, "{} s after the start", self.now - START);
    }
}

fn orders() -> impl Strategy<Value = Order> {
    prop::sample::select(&[Order::OldestFirst, Order::NewestFirst, Order::Shuffled, Order::ByPartition])
}

fn stamps() -> impl Strategy<Value = Stamps> {
    prop::sample::select(&[Stamps::Arrival, Stamps::EventTime, Stamps::ArrivalOnly])
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn no_figure_swings_while_a_backlog_drains_and_the_clock_moves_on_after_it(
        seed: u64, order in orders(), stamps in stamps(), length in 1..600_u32, goes_on: bool, restarts: bool, first_start in 0..5000_u32,
    ) {
        let mut rng = Rng::with_seed(seed);
        let held = START + 1200..START + 4500;
        let mut events = events(&mut rng, 5400);
        // A nightly feed has nothing after its load, where one that recovers goes on beside it.
        events.retain(|event| goes_on || event.model.is_some() || event.at < held.end);
        let written = with_load(&mut rng, &events, held.clone(), length, order);
        let setting = Setting { horizon: if stamps == Stamps::ArrivalOnly { 2 * HOUR } else { CLICKS.horizon }, ..CLICKS };
        let mut simulation = Simulation::new(setting, written, stamps, START + first_start);
        while simulation.now < (held.end + length).max(START + first_start) + 120 - STEP {
            let before = simulation.clock();
            simulation.step();
            if simulation.clock() > before + 60 || rng.u8(..50) == 0 {
                simulation.assert_final(setting, &events);
            }
            if restarts && simulation.now < held.end + length && rng.u8(..60) == 0 {
                simulation.restart();
            }
        }
        simulation.assert_final(setting, &events);
        prop_assert!(simulation.clock() >= held.end - 30, "the clock is {} s short", held.end - simulation.clock());
    }

    #[test]
    fn ids_wait_for_a_late_load_even_where_silence_means_nothing(seed: u64, order in orders()) {
        let (mut rng, setting) = (Rng::with_seed(seed), Setting { horizon: 300, wait: None, default_outcome: None });
        let events = events(&mut rng, 2400);
        let written = with_load(&mut rng, &events, START + 300..START + 2000, 200, order);
        let mut simulation = Simulation::new(setting, written, Stamps::Arrival, START + 1000);
        simulation.run_until(START + 2800);
        simulation.assert_final(setting, &events);
        prop_assert!(simulation.counter.engine.memory_bytes() < 700 * 49, "ids must still be forgotten");
    }
}

fn live(events: &[Event]) -> Vec<(u32, Event)> {
    events.iter().map(|event| (event.at, event.clone())).collect()
}

#[test]
fn an_open_transaction_holds_the_clock_and_shows_as_lag() {
    let events = events(&mut Rng::with_seed(1), 3000);
    let mut simulation = Simulation::new(CLICKS, live(&events), Stamps::Arrival, START);
    simulation.run_until(START + 1000);
    simulation.open_since = Some(simulation.now);
    simulation.run_until(START + 2000);
    simulation.assert_final(CLICKS, &events);
    let (uptime, cursor) = (simulation.host().uptime, *simulation.counter.cursor(1, 0));
    assert!(simulation.clock() <= START + 1000 && cursor.unread_records() > 50 && cursor.lag_seconds(0, uptime) > 950);

    simulation.open_since = None;
    simulation.run_until(START + 2120);
    simulation.assert_final(CLICKS, &events);
    assert!(simulation.clock() >= START + 2000);
}

#[test]
fn a_producer_that_always_has_a_transaction_open_does_not_stall_the_clock() {
    let events = events(&mut Rng::with_seed(2), 3000);
    let mut simulation = Simulation::new(CLICKS, live(&events), Stamps::EventTime, START);
    for minute in 1..=45 {
        simulation.open_since = Some(simulation.now - 10);
        simulation.run_until(START + minute * 60);
    }
    simulation.assert_final(CLICKS, &events);
    assert!(simulation.clock() > simulation.now - 420);
}

#[test]
fn stragglers_do_not_hold_the_clock_after_an_outage() {
    let mut rng = Rng::with_seed(3);
    let events = events(&mut rng, 6000);
    let mut written = with_load(&mut rng, &events, START + 600..START + 4000, 30, Order::Shuffled);
    let straggler =
        |id: u32| (START + 4000 + id * 100, Event { id: 1_000_000 + id, at: START + 2000, class: 1, model: None });
    written.extend((0..20).map(straggler));
    let mut simulation = Simulation::new(CLICKS, written, Stamps::Arrival, START);
    simulation.run_until(START + 4150);
    assert!(simulation.clock() >= START + 4000);
}

#[test]
fn predictions_from_before_the_feed_began_get_no_default() {
    let mut events = events(&mut Rng::with_seed(4), 6000);
    events.retain(|event| event.model.is_some() || event.at >= START + 3000);
    for first_start in [START, START + 5000] {
        let mut simulation = Simulation::new(CLICKS, live(&events), Stamps::Arrival, first_start);
        simulation.run_until(START + 5500);
        let metrics = simulation.metrics();
        let get = |name: &str, window: &str| metrics.get(&format!(r#"{name}{{window="{window}"}}"#));
        assert!(get("precision", "6h").is_none() && get("precision", "5m").is_some());
        assert!((2900.0..3010.0).contains(&get("withheld_defaults", "6h").unwrap()));
    }
}

#[test]
fn a_step_of_the_wall_clock_costs_no_count_with_or_without_a_restart() {
    let events = events(&mut Rng::with_seed(5), 4000);
    let waiting = Setting { default_outcome: None, ..CLICKS };
    for error in [30 * 86_400, 7200, 200, -200, -7200, -30 * 86_400] {
        for (seconds, restarts) in [(10, false), (1200, false), (10, true)] {
            let mut simulation = Simulation::new(waiting, live(&events), Stamps::Arrival, START + 1000);
            simulation.run_until(START + 1500);
            simulation.clock_error = error;
            if restarts {
                simulation.restart();
            }
            simulation.run_until(START + 1500 + seconds);
            simulation.clock_error = 0;
            simulation.run_until(START + 3000);
            simulation.restart();
            simulation.run_until(START + 3100);
            assert_eq!(simulation.clock(), simulation.now, "{error} s for {seconds} s");
            simulation.assert_final(waiting, &events);
            let recent = waiting.cells(&events, simulation.now - 300..=simulation.now);
            assert_eq!(simulation.metrics().cells(r#"window="5m""#), recent, "{error} s for {seconds} s");
        }
    }
}

#[test]
fn a_wall_clock_that_is_put_right_is_followed() {
    let events = events(&mut Rng::with_seed(6), 3000);
    for error in [30 * 86_400, 200, -200] {
        let mut simulation = Simulation::new(Setting::WEEK, live(&events), Stamps::Arrival, START + 500);
        simulation.counter.present = streameval::progress::Present::new(
            HostTime { wall: simulation.now.saturating_add_signed(error), uptime: 500 },
            0,
        );
        simulation.clock_error = error;
        simulation.run_until(START + 600);
        simulation.clock_error = 0;
        simulation.run_until(START + 1500);
        assert_eq!(simulation.clock(), simulation.now, "{error} s");
        assert!(simulation.metrics().sum(r#"pairs{window="5m"}"#) > 70.0);
    }
}
