//! Samples the outcomes of every partition, for a task whose shards each read only one.
//!
//! The shards learn from it how far the whole topic has got, and whether `co_partitioned` is true.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::TaskContext;
use crate::config::Task;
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
    task.co_partitioned && !task.outcomes.topic.is_empty()
}

pub struct Outcome {
    pub partition: i32,
    pub offset: i64,
    pub at: Seconds,
    id: Id,
}

pub struct Audit {
    /// The newest of each partition.
    pub outcomes: Vec<Outcome>,
    /// The earliest outcome that a first start reads back to.
    pub began_at: Option<Seconds>,
}

impl Audit {
    /// `previous` spares looking for the earliest outcome again.
    pub fn take(context: &TaskContext, topology: &Topology, previous: Option<&Self>) -> Result<Self> {
        let outcomes = read(context, topology, Extent::Newest(RECORDS))?;
        let mut began_at = previous.and_then(|previous| previous.began_at);
        if began_at.is_none() && !outcomes.is_empty() {
            let since = wall_clock().saturating_sub(context.task().rules.history());
            let oldest = read(context, topology, Extent::Oldest { records: RECORDS, since })?;
            began_at = oldest.iter().map(|outcome| outcome.at).min();
        }
        Ok(Self { outcomes, began_at })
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
        self.outcomes.extend(id.map(|id| Outcome { partition, offset, at: event.at, id }));
        Ok(())
    }
}

fn read(context: &TaskContext, topology: &Topology, extent: Extent) -> Result<Vec<Outcome>> {
    let (config, task) = (&context.config, context.task());
    let (last, group) = (task.topics().len() - 1, config.kafka.group_of(&task.name));
    let mut decoder = Decoder::for_topic(task, task.topics()[last].1, config.registry.as_ref())?;
    let mut found = Gatherer { rules: &task.rules, now: wall_clock(), record: (0, 0), outcomes: Vec::new() };
    sample(&config.kafka, &group, &topology.topics[last], extent, Instant::now() + TIME_LIMIT, |partition, record| {
        found.record = (partition, record.offset());
        decoder.decode(record.payload(), &record, &mut found)
    })?;
    Ok(found.outcomes)
}
