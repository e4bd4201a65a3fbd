//! What ids cost to hold.

use crate::contest::{Run, check_totals};
use crate::support::broker::Broker;
use crate::support::metrics::Metrics;
use crate::workload::Workload;

/// The accounted bytes of an id with one prediction and one outcome.
const ACCOUNTED_BYTES: f64 = 49.0;

pub fn expiry(broker: &Broker) {
    // Twelve and a half horizons.
    let workload = Workload { seconds: 30_000, ..Workload::new("steady", 25_000_000) };
    let (totals, mut samples) = (workload.produce(broker), Vec::new());
    let steady = workload.task("default", "horizon = '2400s'\nsegments = ['country', 'channel']");
    let pass = Run::spawn(broker, &steady).finish(totals, 1, |service, scrape| {
        let metrics = Metrics::parse(scrape);
        samples.push((
            metrics.sum("events_total") / totals.events as f64,
            service.process.usage().memory_bytes("VmRSS"),
            metrics.sum("join_memory_bytes"),
        ));
    });
    println!("\nSteady expiry, with scores and two segments");
    for tenth in 2..=10 {
        let Some(&(_, resident, accounted)) = samples.iter().rfind(|(share, ..)| *share <= f64::from(tenth) / 10.0)
        else {
            continue;
        };
        let ids = accounted / ACCOUNTED_BYTES;
        println!(
            "  {:>3}% read: {:.1}M ids, {:.0} MB resident, {:.1} bytes an id",
            tenth * 10,
            ids / 1e6,
            resident / 1e6,
            resident / ids
        );
    }
    println!("  peak: {:.0} MB", pass.peak_bytes / 1e6);
}

pub fn memory(broker: &Broker) {
    let workload = Workload { seconds: 30_000, ..Workload::new("long", 100_000_000) };
    let totals = workload.produce(broker);
    let pass = Run::spawn(broker, &workload.task("default", "")).finish(totals, 1, |_, _| ());
    println!("100M ids held: peak {:.2} GB", pass.peak_bytes / 1e9);
}

/// The same ids spread over 200 versions and over 2.
pub fn versions(broker: &Broker) {
    println!();
    for (name, ids, seconds) in [("idle", 2000, 600), ("busy", 4_000_000, 6 * 86_400)] {
        let [few, many] = [2, 200].map(|versions| {
            let workload = Workload { versions, seconds, ..Workload::new(&format!("{name}-{versions}"), ids) };
            let totals = workload.produce(broker);
            let mut run = Run::spawn(broker, &workload.task("default", "segments = ['country', 'channel']"));
            run.catch_up(|_, _| ());
            let resident = run.service.process.usage().memory_bytes("VmRSS");
            check_totals(&run.service.scrape(), totals, 1);
            resident
        });
        println!("{name}, {} scored pairs each: {:.0} KB a version", ids / 200, (many - few) / 198.0 / 1e3);
    }
}
