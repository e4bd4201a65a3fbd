//! Benchmarks on a real broker. `docs/benchmarks.md` has the method and the figures.

mod contest;
mod rates;
#[path = "../../tests/support/mod.rs"]
mod support;
mod workload;

use support::broker::{Broker, Extras};
use workload::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [first, brokers, partitions, topics @ ..] = &arguments[..]
        && first == "bare-loop"
    {
        return contest::bare_loop(brokers, partitions.parse().unwrap(), topics);
    }
    let broker = Broker::with(&Extras {
        java_options: Some(&["-Xmx1g"]),
        properties: "message.max.bytes=8000000",
        ..Extras::default()
    });
    let workload = Workload::new("main", 10_000_000);
    let totals = workload.produce(&broker);
    let wide = Workload { features: 100, ..Workload::new("wide", 500_000) };
    let small = Workload { batch: 10, ..Workload::new("small", 2_000_000) };
    let many = Workload { partitions: 128, ..Workload::new("many", 3_000_000) };
    let classes = Workload { classes: 1000, ..Workload::new("classes", 3_000_000) };
    let versions = Workload { versions: 200, ..Workload::new("versions", 3_000_000) };
    for w in [wide, small, many, classes, versions] {
        w.produce(&broker);
    }
    println!("{} {totals:?}", broker.address);
    contest::compare(
        "x",
        1,
        &[
            ("bare", Box::new(|| contest::bare(&broker, &workload, totals))),
            ("se", Box::new(|| contest::streameval(&broker, &workload.task("default", ""), totals))),
        ],
    );
    std::thread::sleep(std::time::Duration::from_secs(7200));
}
