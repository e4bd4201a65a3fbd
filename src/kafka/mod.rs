//! The only user of rdkafka.

mod client;
mod cluster;
mod fetch;
mod group;
mod lookup;
mod msk;
mod native;
mod oauth;
mod reader;
mod record;
mod sample;
mod writer;

use std::time::{SystemTime, UNIX_EPOCH};

pub use cluster::{Cluster, MissingTopics, Topic, Topology};
pub use group::{Group, Rebalance};
pub use lookup::look_up;
pub use native::Message;
pub use reader::{Item, Reader};
pub use record::{Record, records};
pub use sample::{Coverage, Extent, behind_transactions, sample};
pub use writer::{EmbeddedBroker, Writer, create_topics};

use crate::engine::Seconds;

/// The time that records' timestamps are held against.
pub fn wall_clock() -> Seconds {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs() as Seconds)
}
