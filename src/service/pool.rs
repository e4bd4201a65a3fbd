//! The worker threads of one task, started as they are needed.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, Thread};

use anyhow::Result;

use super::worker::{Command, Worker, WorkerEvent};
use super::{TaskContext, contain_panic};
use crate::kafka::Topology;

pub struct WorkerPool {
    context: Arc<TaskContext>,
    workers: Vec<(Sender<Command>, Thread)>,
    max_workers: usize,
    /// A shard stays with its worker, so that it is never restored while it is still being saved.
    placement: BTreeMap<u32, usize>,
    pub event_sender: Sender<WorkerEvent>,
    pub events: Receiver<WorkerEvent>,
}

impl WorkerPool {
    pub fn new(context: Arc<TaskContext>) -> Self {
        let (event_sender, events) = channel();
        let max_workers = thread::available_parallelism().map_or(1, NonZero::get);
        Self { context, workers: Vec::new(), max_workers, placement: BTreeMap::new(), event_sender, events }
    }

    pub fn own(&mut self, shard: u32, topology: &Topology) -> Result<()> {
        let next = self.placement.len() % self.max_workers;
        let worker = *self.placement.entry(shard).or_insert(next);
        if worker == self.workers.len() {
            let (commands, inbox) = channel();
            let (context, topology, events) = (self.context.clone(), topology.clone(), self.event_sender.clone());
            let thread = thread::Builder::new().name("worker".into()).spawn(move || {
                if let Err(error) = contain_panic(|| Worker::new(context, topology, events.clone())?.run(&inbox)) {
                    events.send(WorkerEvent::Fatal(error)).ok();
                }
            })?;
            self.workers.push((commands, thread.thread().clone()));
        }
        self.tell(worker, Command::Own(shard));
        Ok(())
    }

    pub fn release(&self, shard: u32) {
        self.tell(self.placement[&shard], Command::Release(shard));
    }

    pub fn tell_all(&self, command: impl Fn() -> Command) {
        (0..self.workers.len()).for_each(|worker| self.tell(worker, command()));
    }

    fn tell(&self, worker: usize, command: Command) {
        let (commands, thread) = &self.workers[worker];
        // A worker that has ended has sent its reason.
        commands.send(command).ok();
        thread.unpark();
    }
}
