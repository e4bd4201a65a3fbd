//! Samples the outcomes of every partition, for a task whose shards each read only one.
//!
//! The shards learn from it how far the whole topic has got, and whether `co_partitioned` is true.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::TaskContext;
use crate::config::{Source, Task};
use crate::decode::{Decoder, Sink};
use crate::diagnosis::are_misplaced;
use crate::engine::{Arrival, Engine, Event, Id, Rejection, Rules, Seconds};
use crate::kafka::{Extent, Topology, sample, wall_clock};

pub const INTERVAL: Duration = Duration::from_secs(15);
const RECORDS: u64 = 5000;
/// How many of them each shard looks for on disk too.
const DISK_LOOKUPS: usize = 100;
const TIME_LIMIT: Duration = Duration::from_secs(10);

pub fn is_needed(task: &Task) -> bool {
    task.co_partitioned && task.has_outcomes_topic()
}

pub struct Outcome {
    pub source: u8,
    pub partition: i32,
    pub offset: i64,
    pub at: Seconds,
    id: Id,
}

pub struct Audit {
    /// The newest of each partition.
    pub outcomes: Vec<Outcome>,
    /// By the number of a source, its earliest outcome that a first start reads back to.
    pub began_at: BTreeMap<u8, Seconds>,
}

impl Audit {
    /// `previous` spares looking for the earliest outcome again.
    pub fn take(context: &TaskContext, topology: &Topology, previous: Option<&Self>) -> Result<Self> {
        let mut audit = Self {
            outcomes: Vec::new(),
            began_at: previous.map(|previous| previous.began_at.clone()).unwrap_or_default(),
        };
        for source in &context.task().outcomes {
            let newest = read(context, topology, source, Extent::Newest(RECORDS))?;
            if !audit.began_at.contains_key(&source.number) && !newest.is_empty() {
                let since = wall_clock().saturating_sub(context.task().rules.history());
                let oldest = read(context, topology, source, Extent::Oldest { records: RECORDS, since })?;
                audit.began_at.extend(oldest.iter().map(|outcome| (source.number, outcome.at)).min());
            }
            audit.outcomes.extend(newest);
        }
        Ok(audit)
    }

    /// Whether more than a few outcomes have their predictions in the shard of another partition.
    pub fn finds_misplaced<'a>(&self, shards: impl Iterator<Item = (i32, &'a mut Engine)>) -> bool {
        let (mut held, mut misplaced) = (0.0, 0.0);
        for (partition, engine) in shards {
            let (outcomes, step) = (self.outcomes.iter().enumerate(), self.outcomes.len() / DISK_LOOKUPS + 1);
            for (_, outcome) in
                outcomes.filter(|(index, outcome)| engine.holds_prediction(outcome.id, index % step == 0))
            {
                (held, misplaced) = (held + 1.0, misplaced + f64::from(outcome.partition != partition));
            }
        }
        are_misplaced(misplaced, held)
    }
}

struct Gatherer<'a> {
    rules: &'a Rules,
    now: Seconds,
    record: (i32, i64),
    outcomes: Vec<Outcome>,
}

impl Sink for Gatherer<'_> {
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        self.rules.check_time(event.at, Arrival::at(self.now), 0)?;
        let ((partition, offset), room) = (self.record, self.outcomes.len() < 10 * RECORDS as usize);
        let id = event.id.filter(|_| room && event.prediction.is_none());
        self.outcomes.extend(id.map(|id| Outcome { source: event.source, partition, offset, at: event.at, id }));
        Ok(())
    }
}

fn read(context: &TaskContext, topology: &Topology, source: &Source, extent: Extent) -> Result<Vec<Outcome>> {
    let (config, task) = (&context.config, context.task());
    let (topics, group) = (task.topics(), config.kafka.group_of(&task.name));
    let topic = topics.iter().position(|&(topic, _)| topic == source.topic).unwrap_or(0);
    let mut decoder = Decoder::for_topic(task, &topics[topic].1, config.registry.as_ref())?;
    let mut found = Gatherer { rules: &task.rules, now: wall_clock(), record: (0, 0), outcomes: Vec::new() };
    sample(
        &config.kafka,
        &group,
        &topology.topics[topic],
        extent,
        Instant::now() + TIME_LIMIT,
        |partition, record| {
            found.record = (partition, record.offset());
            decoder.decode(record.payload(), &record, &mut found)
        },
    )?;
    Ok(found.outcomes)
}
