//! Everything that can be tested without installing a server.

mod configuration;
mod counting;
mod demo;
mod eval;
mod examples;
mod fairness;
mod feeds;
mod formats;
mod harness;
mod limits;
mod mapping;
mod recovery;
mod registry;
mod scores;
#[path = "../support/mod.rs"]
mod support;
