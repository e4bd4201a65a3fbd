//! The Prometheus rules and Grafana dashboards that fit this binary, from the sources beside this file.
//!
//! Their copies in `config/` and `grafana/` are this module's output, and a test holds them to it.

mod dashboards;
mod query;
mod rules;

pub use dashboards::dashboards;
pub use rules::{Links, RulesFormat, rules};
