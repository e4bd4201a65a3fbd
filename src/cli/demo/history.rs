//! Gives the demo its past: weeks through `import`, and the last hours through Kafka.

use std::fs;

use anyhow::Result;

use super::traffic::{HISTORY, PAYMENTS, Traffic, VERDICTS};
use crate::checkpoint::open_store;
use crate::cli::files::Files;
use crate::cli::import::import;
use crate::config::Config;
use crate::detect::Transition;
use crate::engine::Seconds;
use crate::kafka::Writer;
use crate::service::stored_detector::stored_positions;

/// Examples of mistakes come only from records in Kafka.
const IN_KAFKA: Seconds = 2 * 3600;

/// Plays the traffic up to `now`, and returns the alerts of the weeks that were imported. A demo that
/// has run on this state before imports nothing.
pub fn load(config: &Config, traffic: &mut Traffic, now: Seconds, writer: &Writer) -> Result<Option<Vec<Transition>>> {
    let mut logs = [String::new(), String::new()];
    for second in now - HISTORY..now {
        for message in traffic.of_second(second) {
            match [PAYMENTS, VERDICTS].iter().position(|&topic| topic == message.topic) {
                Some(stream) if second < now - IN_KAFKA => logs[stream].extend([&message.json, "\n"]),
                _ => writer.send(message.topic, &message.id, &message.json, i64::from(second) * 1000)?,
            }
        }
    }
    writer.flush()?;
    let task = config.task(Some("fraud"))?;
    if !stored_positions(&*open_store(&config.state, &config.kafka.group, &task.name)?)?.is_empty() {
        return Ok(None);
    }
    let folder = tempfile::tempdir()?;
    let [payments, verdicts] = ["payments.jsonl", "verdicts.jsonl"].map(|name| folder.path().join(name));
    fs::write(&payments, &logs[0]).and_then(|()| fs::write(&verdicts, &logs[1]))?;
    Ok(Some(import(&Files::new(payments, verdicts), config, task, task)?.transitions))
}
