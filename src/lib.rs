//! Live precision, recall and F1 of production classifiers, from Kafka to Prometheus.
//!
//! Each module imports only from those listed after it.

pub mod cli;
pub mod service;
pub mod kafka;
pub mod checkpoint;
pub mod export;
pub mod status;
pub mod diagnosis;
pub mod compare;
pub mod detect;
pub mod progress;
pub mod decode;
pub mod config;
pub mod engine;
pub mod quality;
