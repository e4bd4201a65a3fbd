//! Renders what the service knows: metrics, JSON, tables, the page, rules and dashboards.

pub mod alerts;
pub mod comparison;
pub mod deploy;
pub mod examples;
pub mod figures;
pub mod json;
mod metric;
pub mod page;
pub mod prometheus;
pub mod table;
pub mod terminal;

pub use metric::Metric;
