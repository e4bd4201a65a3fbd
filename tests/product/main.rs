//! Everything that can be tested without installing a server.

mod compare;
mod configuration;
mod counting;
mod demo;
mod detection;
mod eval;
mod examples;
mod export;
mod fairness;
mod feeds;
mod formats;
mod harness;
mod import;
mod limits;
mod logs;
mod manual;
mod mapping;
mod migration;
mod mistakes;
mod multilabel;
mod reading;
mod recovery;
mod registry;
mod repeats;
mod replay;
mod scores;
mod shards;
mod sources;
mod spilling;
mod store;
mod weights;
#[path = "../support/mod.rs"]
mod support;
