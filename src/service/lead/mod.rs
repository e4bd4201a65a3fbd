//! The thread that gives a task one set of figures and alerts, however many replicas share it.
//!
//! The owner of shard 0 leads: it adds up all shards, runs the detector and exports the result. Any
//! other owner puts its shards' counts into the store for it.

mod address;
mod detection;
mod exchange;
pub mod stored;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::Duration;

use address::LeaderAddress;
use anyhow::Result;
use detection::Detection;
use exchange::Exchange;

use super::notices::RecurringFault;
use super::worker::WorkerEvent;
use super::{TaskContext, contain_panic};
use crate::status::TaskStatus;

const ROUND: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(1);

struct Lead {
    context: Arc<TaskContext>,
    exchange: Exchange,
    address: LeaderAddress,
    /// `None` while another replica leads, or the stored detector cannot be read.
    detection: Option<Detection>,
    exchanging: RecurringFault,
    detecting: RecurringFault,
}

/// The thread runs until the result is dropped.
pub fn start(context: Arc<TaskContext>, events: Sender<WorkerEvent>) -> Result<Sender<()>> {
    let (running, stop) = channel();
    let exchange = Exchange::new(context.clone());
    let mut lead = Lead {
        context,
        exchange,
        address: LeaderAddress::default(),
        detection: None,
        exchanging: RecurringFault::default(),
        detecting: RecurringFault::default(),
    };
    thread::Builder::new().name("lead".into()).spawn(move || {
        contain_panic(|| lead.run(&stop)).err().map(|error| events.send(WorkerEvent::Fatal(error)));
    })?;
    Ok(running)
}

impl Lead {
    fn run(&mut self, stop: &Receiver<()>) -> Result<()> {
        while stop.recv_timeout(ROUND) == Err(RecvTimeoutError::Timeout) {
            let status = self.context.monitor.leased_status();
            if status.leads() {
                self.lead(&status);
            } else {
                self.follow(&status);
            }
        }
        Ok(())
    }

    fn follow(&mut self, status: &TaskStatus) {
        self.detection = None;
        if status.joined {
            self.address.look_up(&self.context);
        }
        self.context.monitor.status.lock().lead = Default::default();
        let outcome = self.exchange.publish(status);
        self.exchanging.note(&self.context.task().name, outcome, "summaries are being stored again");
    }

    fn lead(&mut self, status: &TaskStatus) {
        let (context, name) = (&self.context, &self.context.task().name);
        self.address.announce(context);
        let outcome = self.exchange.collect(status);
        self.exchanging.note(name, outcome, "the other replicas' summaries can be read again");
        let others = self.exchange.others(status);
        context.monitor.status.lock().lead.others.clone_from(&others);
        let outcome = match &mut self.detection {
            Some(detection) => detection.step(context, status, &others),
            none => Some(Detection::restore(context).map(|detection| *none = Some(detection))),
        };
        self.detecting.note(name, outcome, "the detector's state can be read and stored again");
        if self.detection.is_none() {
            thread::sleep(RETRY);
        }
    }
}
