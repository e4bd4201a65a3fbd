//! A decoder and an engine, fed and read as the service does.

use std::sync::Arc;

use proptest::test_runner::{Config as Cases, RngSeed};
use streameval::checkpoint::Scratch;
use streameval::config::{Config, Task};
use streameval::decode::{Decoder, Envelope, Feed};
use streameval::diagnosis::{self, Diagnosis};
use streameval::engine::{Arrival, Engine, Report, Rules, Seconds, Stream};
use streameval::export::prometheus;

use crate::support::metrics::Metrics;
use crate::support::model::Event;

pub const NOW: Seconds = 1_772_366_400;

pub fn seeded(cases: u32) -> Cases {
    Cases { cases, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Cases::default() }
}

#[derive(Default)]
pub struct Kafka<'a> {
    pub key: Option<&'a str>,
    pub headers: &'a [(&'a str, &'a [u8])],
    pub timestamp: Option<Seconds>,
    pub fresh: bool,
}

impl Envelope for Kafka<'_> {
    fn key(&self) -> Option<&[u8]> {
        self.key.map(str::as_bytes)
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().find(|(found, _)| *found == name).map(|&(_, value)| value)
    }

    fn timestamp(&self) -> Option<Seconds> {
        self.timestamp.or(Some(NOW))
    }

    fn is_fresh(&self) -> bool {
        self.fresh
    }
}

pub struct Pipeline {
    pub task: Task,
    pub engine: Engine,
    pub decoders: Vec<Decoder>,
}

impl Pipeline {
    /// `settings` are the keys of one task. The clock starts at `NOW`.
    pub fn new(settings: &str) -> Self {
        Self::from_config(&format!("[tasks.default]\n{settings}"), NOW)
    }

    pub fn from_config(toml: &str, clock: Seconds) -> Self {
        let config = Config::parse(&format!("max_memory = '1GB'\n{toml}"), &[]).unwrap();
        let task = config.task(None).unwrap().clone();
        let decoders = task
            .topics()
            .iter()
            .map(|(_, sources)| Decoder::for_topic(&task, sources, config.registry.as_ref()).unwrap())
            .collect();
        Self { engine: Engine::new(task.rules.clone(), clock), task, decoders }
    }

    /// Ids beyond this much memory go to disk.
    pub fn spilling(mut self, memory_bytes: usize) -> Self {
        self.engine.spill_to(Arc::new(Scratch));
        self.engine.allow_memory(memory_bytes);
        self
    }

    pub fn try_send(&mut self, stream: Stream, payload: Option<&[u8]>, envelope: &Kafka) -> anyhow::Result<()> {
        self.decode((stream as usize).min(self.decoders.len() - 1), payload, envelope)
    }

    /// By the topic's position, for a task with several sources.
    pub fn send_to(&mut self, topic: usize, payload: &str) -> &mut Self {
        self.decode(topic, Some(payload.as_bytes()), &Kafka::default()).unwrap();
        self
    }

    pub fn decode(&mut self, topic: usize, payload: Option<&[u8]>, envelope: &impl Envelope) -> anyhow::Result<()> {
        let arrival = Arrival::at(NOW.max(self.engine.clock()));
        let mut feed =
            Feed { engine: &mut self.engine, arrival, on_used: |_, _| (), on_rejected: |_, _, _: Option<&_>| () };
        self.decoders[topic].decode(payload, envelope, &mut feed)
    }

    pub fn send(&mut self, stream: Stream, payload: impl AsRef<[u8]>, envelope: &Kafka) -> &mut Self {
        self.try_send(stream, Some(payload.as_ref()), envelope).unwrap();
        self
    }

    pub fn predict(&mut self, payload: impl AsRef<[u8]>) -> &mut Self {
        self.send(Stream::Predictions, payload, &Kafka::default())
    }

    pub fn resolve(&mut self, payload: impl AsRef<[u8]>) -> &mut Self {
        self.send(Stream::Outcomes, payload, &Kafka::default())
    }

    pub fn feed(&mut self, event: &Event) {
        if event.model.is_some() {
            self.predict(event.json())
        } else {
            self.resolve(event.json())
        };
    }

    /// Moves the clock, with both streams read up to it.
    pub fn advance(&mut self, clock: Seconds) -> &mut Self {
        self.engine.advance(clock);
        self.engine.expire_some(clock);
        self
    }

    pub fn diagnoses(&mut self) -> Vec<Diagnosis> {
        self.engine.publish();
        diagnosis::of_models(&Report::of(&self.task.rules, &[self.engine.window_store()]))
    }

    pub fn metrics(&mut self) -> Metrics {
        scrape(std::slice::from_mut(self))
    }
}

pub fn scrape(shards: &mut [Pipeline]) -> Metrics {
    metrics_of(&shards[0].task.rules.clone(), shards.iter_mut().map(|shard| &mut shard.engine))
}

pub fn metrics_of<'a>(rules: &Arc<Rules>, engines: impl IntoIterator<Item = &'a mut Engine>) -> Metrics {
    let published = |engine: &'a mut Engine| {
        engine.publish();
        Engine::window_store(engine)
    };
    let window_stores = Vec::from_iter(engines.into_iter().map(published));
    Metrics::parse(&prometheus::of_report("default", &Report::of(rules, &window_stores), None))
}

#[track_caller]
pub fn assert_close(found: Option<f64>, wanted: f64, tolerance: f64) {
    assert!(
        found.is_some_and(|found| (found - wanted).abs() <= tolerance),
        "found {found:?}, wanted {wanted} within {tolerance}"
    );
}
