//! Everything that can be tested without installing a server.

mod configuration;
mod counting;
mod demo;
mod detection;
mod eval;
mod examples;
mod fairness;
mod feeds;
mod formats;
mod harness;
mod import;
mod limits;
mod mapping;
mod migration;
mod recovery;
mod registry;
mod repeats;
mod replay;
mod scores;
mod shards;
mod spilling;
mod store;
#[path = "../support/mod.rs"]
mod support;
