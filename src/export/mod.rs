//! The ways in which counts leave the process.

pub mod alerts;
mod answers;
pub mod comparison;
pub mod examples;
pub mod figures;
pub mod http;
pub mod json;
mod page;
pub mod prometheus;
mod status;
pub mod table;
pub mod terminal;

pub use status::{LeadStatus, Monitor, RemoteShard, ShardStatus, SourceStatus, TaskMonitor, TaskStatus};
