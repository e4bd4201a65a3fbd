//! The ways in which counts leave the process.

mod answers;
pub mod evidence;
pub mod figures;
pub mod http;
pub mod json;
mod page;
pub mod prometheus;
mod status;
pub mod table;
pub mod terminal;

pub use status::{Monitor, ShardStatus, TaskMonitor, TaskStatus};
