//! Samples recent outcomes of every partition, so that shards can test `co_partitioned`.
//!
//! A replica reads only its own partitions, so it would never meet a misplaced outcome otherwise.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::TaskContext;
use crate::config::Task;
use crate::decode::{Decoder, Sink};
use crate::engine::{Engine, Event, Id, Rejection};
use crate::kafka::{Extent, Topology, sample};

pub const INTERVAL: Duration = Duration::from_secs(20);
const RECORDS: u64 = 5000;
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// A few stray ids do not make a claim of co-partitioning false.
const MISPLACED_SHARE: f64 = 0.01;

pub fn is_needed(task: &Task) -> bool {
    task.co_partitioned && !task.outcomes.topic.is_empty()
}

/// Whether outcomes from other partitions have their predictions in the engine of this one.
pub fn finds_misplaced(engine: &Engine, own: Option<i32>, outcomes: &[(i32, Id)]) -> bool {
    let held = outcomes.iter().filter(|(_, id)| engine.holds_prediction(*id));
    let (all, misplaced) = held.fold((0.0, 0.0), |(all, misplaced), &(partition, _)| {
        (all + 1.0, misplaced + f64::from(Some(partition) != own))
    });
    misplaced > all * MISPLACED_SHARE
}

struct Outcomes {
    partition: i32,
    ids: Vec<(i32, Id)>,
}

impl Sink for Outcomes {
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        let room = self.ids.len() < 10 * RECORDS as usize;
        self.ids.extend(event.id.filter(|_| room && event.prediction.is_none()).map(|id| (self.partition, id)));
        Ok(())
    }
}

pub fn recent_outcomes(context: &TaskContext, topology: &Topology) -> Result<Arc<[(i32, Id)]>> {
    let (config, topics) = (&context.config, context.task().topics());
    let last = topics.len() - 1;
    let mut decoder = Decoder::for_topic(context.task(), topics[last].1, config.registry.as_ref())?;
    let mut outcomes = Outcomes { partition: 0, ids: Vec::new() };
    let group = config.kafka.group_of(&context.task().name);
    sample(
        &config.kafka,
        &group,
        &topology.topics[last],
        Extent::Newest(RECORDS),
        Instant::now() + TIME_LIMIT,
        |partition, record| {
            outcomes.partition = partition;
            decoder.decode(record.payload(), &record, &mut outcomes)
        },
    )?;
    Ok(outcomes.ids.into())
}
