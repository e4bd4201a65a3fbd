//! The thread that keeps a task in its consumer group, and hands shards to the workers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::TaskContext;
use super::audit::{self, Audit};
use super::lead;
use super::notices::RecurringFault;
use super::pool::WorkerPool;
use super::worker::{Command, WorkerEvent};
use crate::kafka::{Group, MissingTopics, Rebalance, Topology};

const POLL: Duration = Duration::from_millis(250);
const POLL_WHILE_WAITING: Duration = Duration::from_millis(10);
const PROBE_INTERVAL: Duration = Duration::from_secs(3);
const PROBE_RETRY: Duration = Duration::from_secs(1);
/// After this a shard goes to its next owner even though its last checkpoint is not stored yet.
const HANDOVER_LIMIT: Duration = Duration::from_secs(120);
/// Long enough for the client to notice, after the process was frozen, that its session is over.
const DOUBT_AFTER_FREEZE: Duration = Duration::from_secs(4);

pub struct Supervisor {
    context: Arc<TaskContext>,
    group: Group,
    pool: WorkerPool,
    topology: Option<Topology>,
    probe_at: Instant,
    kafka: RecurringFault,
    owned: BTreeSet<u32>,
    releasing: BTreeSet<u32>,
    /// Since when the group has been waiting for `releasing`.
    handover: Option<Instant>,
    /// Set while the session is lost: the last time at which Kafka did not answer.
    lost: Option<Instant>,
    polled_at: Instant,
    thawed_at: Option<Instant>,
    audit: Option<JoinHandle<Result<Audit>>>,
    last_audit: Option<Arc<Audit>>,
    auditing: RecurringFault,
    audit_at: Instant,
}

impl Supervisor {
    pub fn new(context: Arc<TaskContext>) -> Result<Self> {
        let (kafka, now) = (&context.config.kafka, Instant::now());
        Ok(Self {
            group: Group::new(kafka, &kafka.group_of(&context.task().name))?,
            pool: WorkerPool::new(context.clone()),
            context,
            topology: None,
            probe_at: now,
            kafka: RecurringFault::default(),
            owned: BTreeSet::new(),
            releasing: BTreeSet::new(),
            handover: None,
            lost: None,
            polled_at: now,
            thawed_at: None,
            audit: None,
            last_audit: None,
            auditing: RecurringFault::default(),
            audit_at: now,
        })
    }

    /// Returns once the service is stopping and every shard has been saved.
    pub fn run(&mut self) -> Result<()> {
        let _lead = lead::start(self.context.clone(), self.pool.event_sender.clone())?;
        loop {
            let stopping = self.context.is_stopping();
            if stopping {
                self.release(self.owned.clone());
            } else if self.probe_at <= Instant::now() {
                self.probe()?;
            }
            let waiting = !self.releasing.is_empty() || self.audit.is_some();
            if stopping && self.releasing.is_empty() {
                self.confirm_handover();
                return Ok(());
            }
            if let Some(rebalance) = self.group.poll(if waiting { POLL_WHILE_WAITING } else { POLL }) {
                self.rebalance(rebalance)?;
            }
            while let Ok(events) = self.pool.events.try_recv() {
                match events {
                    WorkerEvent::Saved(offsets) => self.group.commit(&offsets),
                    WorkerEvent::Released(shard) => drop(self.releasing.remove(&shard)),
                    WorkerEvent::Fatal(error) => return Err(error),
                }
            }
            if self.releasing.is_empty() || self.handover.is_some_and(|since| since.elapsed() > HANDOVER_LIMIT) {
                self.confirm_handover();
            }
            self.renew_lease();
            self.audit();
        }
    }

    fn probe(&mut self) -> Result<()> {
        let context = self.context.clone();
        let task = context.task();
        let probed = self.group.cluster.topology(&task.topics().iter().map(|&(name, _)| name).collect::<Vec<_>>());
        self.probe_at = Instant::now() + if probed.is_ok() { PROBE_INTERVAL } else { PROBE_RETRY };
        let missing = probed.as_ref().err().and_then(anyhow::Error::downcast_ref::<MissingTopics>);
        let mut status = context.monitor.status.lock();
        status.kafka_up = probed.is_ok();
        status.missing_topics = missing.map(|missing| missing.topics.clone()).unwrap_or_default();
        drop(status);
        match probed {
            Ok(topology) => {
                context.kafka_answered();
                self.adopt(topology)?;
                if self.group.is_denied() && !context.monitor.status.lock().joined {
                    self.kafka.report(
                        &task.name,
                        format!(
                            "Kafka denies access to the group {:?}; grant Read on it",
                            context.config.kafka.group_of(&task.name)
                        ),
                    );
                } else {
                    self.kafka.clear(&task.name, "Kafka answers and has the topics");
                }
            }
            Err(error) => {
                self.lost = self.lost.map(|_| Instant::now());
                self.kafka.report(&task.name, error.to_string());
            }
        }
        context.monitor.status.lock().kafka_obstacle = self.kafka.message().or(self.auditing.message());
        Ok(())
    }

    fn adopt(&mut self, topology: Topology) -> Result<()> {
        let task = self.context.task();
        let first = &topology.topics[0];
        match (topology.check_co_partitioning(task), &self.topology) {
            (Err(fault), None) => return Err(fault),
            // Partitions are added to one topic at a time, which must not end a running service.
            (Err(fault), Some(known)) if *known != topology => tracing::error!("{fault}"),
            _ => {}
        }
        if self.topology.is_none() {
            self.group.join(&first.name)?;
        }
        if self.topology.as_ref() != Some(&topology) {
            self.context.monitor.status.lock().shard_count =
                Some(if task.co_partitioned { first.partitions } else { 1 });
            self.pool.tell_all(|| Command::Topology(topology.clone()));
            self.topology = Some(topology);
        }
        Ok(())
    }

    fn rebalance(&mut self, rebalance: Rebalance) -> Result<()> {
        let context = self.context.clone();
        let task = context.task();
        // Whoever holds partition 0 owns a task that is one shard.
        let shards = |partitions: Vec<u32>| {
            partitions.into_iter().filter(|&partition| task.co_partitioned || partition == 0).collect::<BTreeSet<_>>()
        };
        match rebalance {
            Rebalance::Gained(partitions) => {
                let gained = shards(partitions);
                if self.lost.take().is_some() {
                    self.release(&self.owned - &gained);
                }
                let new = if context.is_stopping() { BTreeSet::new() } else { &gained - &self.owned };
                let mut status = context.monitor.status.lock();
                status.shards.extend(new.iter().map(|&shard| (shard, None)));
                if !new.is_empty() {
                    tracing::info!(task = task.name, shards = ?new, "assigned");
                } else if self.owned.is_empty() && !status.joined {
                    tracing::info!(task = task.name, "standing by");
                }
                status.joined = true;
                for &shard in &new {
                    self.topology.iter().try_for_each(|topology| self.pool.own(shard, topology))?;
                }
                self.owned.extend(new);
                self.share_audit();
                self.thawed_at = None;
            }
            Rebalance::Revoked(partitions) => {
                self.release(&shards(partitions) & &self.owned);
                self.handover = Some(Instant::now());
            }
            // Usually the broker is down and the same shards come back, so they are kept for now.
            Rebalance::Lost => {
                tracing::warn!(task = task.name, "lost touch with the consumer group; rejoining");
                self.lost = Some(Instant::now());
            }
        }
        Ok(())
    }

    fn release(&mut self, shards: BTreeSet<u32>) {
        if !shards.is_empty() {
            tracing::info!(task = self.context.task().name, ?shards, "handing over");
        }
        for shard in shards {
            self.context.monitor.status.lock().shards.remove(&shard);
            self.owned.remove(&shard);
            self.releasing.insert(shard);
            self.pool.release(shard);
        }
    }

    fn confirm_handover(&mut self) {
        if self.handover.take().is_some() {
            self.group.confirm_release();
        }
    }

    /// Shards are exported only while no other replica is likely to have been given them.
    fn renew_lease(&mut self) {
        let (session, now) = (self.group.session_timeout, Instant::now());
        let term = session * 4 / 5;
        if now - std::mem::replace(&mut self.polled_at, now) > term {
            self.thawed_at = Some(now);
        }
        self.thawed_at.take_if(|thawed_at| self.lost.is_none() && thawed_at.elapsed() > DOUBT_AFTER_FREEZE);
        let shut_out = self.lost.is_some_and(|kafka_down_at| kafka_down_at.elapsed() > session * 2);
        self.context.monitor.status.lock().lease_until = (self.thawed_at.is_none() && !shut_out).then(|| now + term);
    }

    fn share_audit(&self) {
        self.last_audit.iter().for_each(|audit| self.pool.tell_all(|| Command::Audit(audit.clone())));
    }

    fn audit(&mut self) {
        if let Some(finished) = self.audit.take_if(|audit| audit.is_finished()) {
            let name = &self.context.task().name;
            match finished.join().unwrap_or_else(|_| Err(anyhow!("sampling the outcomes crashed"))) {
                Ok(audit) => {
                    self.auditing.clear(name, "the outcomes can be sampled again");
                    self.last_audit = Some(Arc::new(audit));
                    self.share_audit();
                }
                Err(error) => {
                    self.auditing.report(name, format!("{error:#}"));
                    self.audit_at = Instant::now() + PROBE_INTERVAL;
                }
            }
        }
        let due = audit::is_needed(self.context.task())
            && !self.owned.is_empty()
            && self.audit.is_none()
            && self.audit_at <= Instant::now();
        if let Some(topology) = self.topology.clone().filter(|_| due) {
            let (context, last) = (self.context.clone(), self.last_audit.clone());
            self.audit = Some(thread::spawn(move || Audit::take(&context, &topology, last.as_deref())));
            self.audit_at = Instant::now() + audit::INTERVAL;
        }
    }
}
