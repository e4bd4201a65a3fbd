//! Membership in a task's consumer group.
//!
//! The partitions of the predictions topic serve as tokens for shards. Records are read by other
//! clients, so that no restore, checkpoint or backlog can cost the membership.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::Cluster;
use super::client::acknowledge;
use crate::config::Kafka;

const SESSION_TIMEOUT_MS: &str = "10000";

pub enum Rebalance {
    Gained(Vec<u32>),
    /// The next owner gets them only after `Group::confirm_release`.
    Revoked(Vec<u32>),
    /// The session ran out, so another member may already own everything.
    Lost,
}

pub struct Group {
    pub cluster: Cluster,
    pub session_timeout: Duration,
}

impl Group {
    pub fn new(kafka: &Kafka, name: &str) -> Result<Self> {
        let tuning = [
            ("session.timeout.ms", SESSION_TIMEOUT_MS),
            ("heartbeat.interval.ms", "1000"),
            ("topic.metadata.refresh.interval.ms", "15000"),
        ];
        let fixed = [
            ("group.id", name),
            ("group.protocol", "classic"),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("enable.auto.commit", "false"),
        ];
        let cluster = Cluster::with(kafka, &tuning, &fixed)?;
        *cluster.consumer.context().rebalances.lock() = Some(VecDeque::new());
        let session_ms = kafka.properties.get("session.timeout.ms").map_or(SESSION_TIMEOUT_MS, |value| value.expose());
        Ok(Self { cluster, session_timeout: Duration::from_millis(session_ms.trim().parse()?) })
    }

    pub fn join(&self, topic: &str) -> Result<()> {
        Ok(self.cluster.consumer.subscribe(&[topic])?)
    }

    pub fn poll(&self, timeout: Duration) -> Option<Rebalance> {
        let consumer = &self.cluster.consumer;
        self.cluster.listen(timeout);
        let (gained, partitions) = consumer.context().rebalances.lock().as_mut()?.pop_front()?;
        if !gained && !consumer.assignment_lost() {
            return Some(Rebalance::Revoked(partitions));
        }
        acknowledge(consumer, gained);
        Some(if gained { Rebalance::Gained(partitions) } else { Rebalance::Lost })
    }

    pub fn confirm_release(&self) {
        acknowledge(&self.cluster.consumer, false);
    }

    pub fn is_denied(&self) -> bool {
        self.cluster.consumer.context().is_group_denied()
    }

    pub fn commit(&self, offsets: &[(String, i32, i64)]) {
        let mut list = TopicPartitionList::new();
        let listed = offsets.iter().try_for_each(|(topic, partition, next)| {
            list.add_partition_offset(topic, *partition, Offset::Offset(*next))
        });
        // Only lag tools miss a commit that fails, and the next checkpoint brings another.
        if let Err(error) = listed.and_then(|()| self.cluster.consumer.commit(&list, CommitMode::Async)) {
            tracing::debug!(%error, "cannot commit offsets");
        }
    }
}

impl Drop for Group {
    /// Leaving the group is one more rebalance, which nobody will poll for.
    fn drop(&mut self) {
        let unanswered = self.cluster.consumer.context().rebalances.lock().take();
        unanswered.into_iter().flatten().for_each(|(gained, _)| acknowledge(&self.cluster.consumer, gained));
    }
}
