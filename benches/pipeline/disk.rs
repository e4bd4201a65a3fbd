//! Far more ids than fit in memory, beside Flink with RocksDB.

use std::path::Path;
use std::time::Instant;

use crate::contest::{Contestant, Run, compare, jvm};
use crate::rounds;
use crate::support::broker::Broker;
use crate::workload::Workload;

const IDS_A_SECOND: u64 = 2000;
const CAP_BYTES: f64 = 512e6;
/// RocksDB has the rest of the cap, as `Rocks.java` sets out.
const FLINK: [&str; 4] = ["-Xms224m", "-Xmx224m", "FlinkJob", "rocksdb"];

/// Nine in ten outcomes come within 900,000 ids of their prediction, and the rest after 20 to 60% of all the ids.
/// There are no duplicates, so that Flink can drop an id once it is matched. streameval keeps every one.
fn traffic(name: &str, ids: u64) -> Workload {
    let seconds = ids / IDS_A_SECOND;
    let late_seconds = Some(seconds * 2 / 5);
    Workload { seconds, delay_seconds: 300, late_seconds, duplicates: false, ..Workload::new(name, ids) }
}

/// A running service may delete a file at any moment.
fn bytes_in(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

/// `IDS` sets the size, and `ONLY=streameval` or `ONLY=flink` runs one contestant alone.
pub fn disk(broker: &Broker) {
    let ids = std::env::var("IDS").map_or(100_000_000, |ids| ids.parse().unwrap());
    let only = std::env::var("ONLY").unwrap_or_default().to_lowercase();
    assert!(["", "streameval", "flink"].contains(&only.as_str()), "ONLY must be streameval or flink");

    let (workload, warm_up, began) = (traffic("disk", ids), traffic("warm-up", 500_000), Instant::now());
    let [totals, _] = [&workload, &warm_up].map(|workload| workload.produce(broker));
    println!("\nProducing took {:.0} s", began.elapsed().as_secs_f64());

    let ours = || {
        let mut run = Run::spawn(broker, &format!("max_memory = '240MB'\n{}", workload.task("default", "")));
        let pass = run.finish(totals, 1, |_, _| ());
        let bytes = bytes_in(run.state.path()) as f64;
        println!("streameval's state folder: {:.0} MB, {:.1} bytes an id", bytes / 1e6, bytes / ids as f64);
        if pass.peak_bytes > CAP_BYTES {
            println!("streameval went OVER THE CAP of {:.0} MB", CAP_BYTES / 1e6);
        }
        pass
    };
    let flink = || jvm(broker, "flink", &FLINK, [&warm_up, &workload], totals);
    let mut contestants: Vec<Contestant> = vec![("streameval", Box::new(ours)), ("Flink, RocksDB", Box::new(flink))];
    contestants.retain(|(name, _)| name.to_lowercase().starts_with(&only));
    compare(&format!("Beyond memory, {ids} ids"), rounds(), &contestants);
}
