//! Benchmarks on a real broker. `docs/benchmarks.md` has the method and the figures.

mod contest;
mod disk;
mod files;
mod held;
mod live;
mod rates;
mod readers;
mod state;
#[path = "../../tests/support/mod.rs"]
mod support;
mod workload;

use support::broker::{Broker, Extras};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Benchmark = (&'static str, fn(&Broker));

const BENCHMARKS: [Benchmark; 19] = [
    ("features", rates::features),
    ("weights", rates::weights),
    ("vectors", rates::vectors),
    ("checkpoints", rates::checkpoints),
    ("peers", rates::peers),
    ("disk", disk::disk),
    ("formats", rates::formats),
    ("readers", readers::readers),
    ("shapes", rates::shapes),
    ("crowds", rates::crowds),
    ("expiry", state::expiry),
    ("memory", state::memory),
    ("held", held::held),
    ("versions", state::versions),
    ("latency", live::latency),
    ("scrape", live::scrape),
    ("page", live::page),
    ("idle", live::idle),
    ("eval", files::eval),
];

/// How often each contestant runs.
fn rounds() -> usize {
    std::env::var("ROUNDS").map_or(3, |rounds| rounds.parse().unwrap())
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [first, brokers, partitions, topics @ ..] = &arguments[..]
        && first == "bare-loop"
    {
        return contest::bare_loop(brokers, partitions.parse().unwrap(), topics);
    }
    for (_, benchmark) in
        BENCHMARKS.iter().filter(|(name, _)| arguments.is_empty() || arguments.iter().any(|argument| argument == name))
    {
        benchmark(&Broker::with(&Extras {
            java_options: Some(&["-Xmx1g"]),
            properties: "message.max.bytes=8000000",
            ..Extras::default()
        }));
    }
}
