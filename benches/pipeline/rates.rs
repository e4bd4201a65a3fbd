//! Events per CPU-second while catching up on full topics.

use std::process::Command;

use crate::contest::{Contestant, NO_CHECKPOINTS, Run, bare, compare, jvm, run_peer, streameval};
use crate::rounds;
use crate::support::broker::Broker;
use crate::support::{fetched, project};
use crate::workload::{Format, Workload, registry};

const IDS: u64 = 10_000_000;
const LARGE_HEAP: [&str; 2] = ["-Xms6g", "-Xmx6g"];

pub fn features(broker: &Broker) {
    let workload = Workload::new("main", IDS);
    let totals = workload.produce(broker);
    let with = |top: &str, task: &str| {
        let settings = format!("{top}\n{}", workload.task("default", task));
        Box::new(move || streameval(broker, &settings, totals))
    };
    let contestants: [Contestant; 5] = [
        ("Default settings, scores included", with("", "")),
        ("Bare consume loop", Box::new(|| bare(broker, &workload, totals))),
        ("Plain counting", with("", "predictions.score = 'unused'")),
        ("Scores and two segments", with("", "segments = ['country', 'channel']")),
        ("`co_partitioned`", with("", "co_partitioned = true")),
    ];
    compare("Features", rounds(), &contestants);
}

/// Both read the same records, so the difference is the work that the settings cause.
pub fn weights(broker: &Broker) {
    let (workload, plain) = (Workload { stakes: true, ..Workload::new("stakes", IDS / 2) }, "segments = ['country']\n");
    let totals = workload.produce(broker);
    broker.create_topics(&[("appeals", 1)]);
    let all = format!(
        "[tasks.default]\n{plain}sampled_outcomes = true
        costs = {{ false_positive = 5, false_negative = 'amount' }}
        predictions = {{ topic = 'stakes-predictions', weight = 'weight', amount = 'eur', unobservable = {{ action = 'block' }} }}
        [[tasks.default.outcomes]]
        topic = 'stakes-outcomes'
        weight = 'weight'
        retract = {{ source = 'void' }}
        ignore = [{{ from = '2020-01-01T00:00:00Z', to = '2020-01-02T00:00:00Z' }}]
        [[tasks.default.outcomes]]
        topic = 'appeals'"
    );
    let with = |settings: String| Box::new(move || streameval(broker, &settings, totals));
    let contestants: [Contestant; 3] = [
        ("None of these settings", with(workload.task("default", plain))),
        (
            "Weights and amounts of predictions",
            with(
                workload.task("default", &format!("{plain}predictions.weight = 'weight'\npredictions.amount = 'eur'")),
            ),
        ),
        ("All of them, with a weight on every pair", with(all)),
    ];
    compare("Weights and money", rounds(), &contestants);
}

pub fn vectors(broker: &Broker) {
    let usual = |name| Workload::new(name, IDS / 5);
    let vector = Workload { classes: 100, vector: true, batch: 500, ..usual("vector") };
    let shapes = [
        ("The usual shape", usual("plain"), 1, ""),
        ("100 scores in each prediction", vector, 1, "predictions.scores = 'scores'"),
    ];
    each_shape("Vectors of scores", broker, "", &shapes);
}

/// Long enough for checkpoints to come at their own pace, with ten million ids under steady expiry.
pub fn checkpoints(broker: &Broker) {
    let workload = Workload { seconds: 7500, ..Workload::new("long", IDS * 5 / 2) };
    let totals = workload.produce(broker);
    let with = |top: &str| {
        let settings =
            format!("{top}\n{}", workload.task("default", "horizon = '2400s'\nsegments = ['country', 'channel']"));
        Box::new(move || streameval(broker, &settings, totals))
    };
    let contestants: [Contestant; 3] = [
        ("Default settings", with("")),
        ("No checkpoints", with(NO_CHECKPOINTS)),
        ("Bare consume loop", Box::new(|| bare(broker, &workload, totals))),
    ];
    compare("Checkpoints under steady expiry", rounds(), &contestants);
}

pub fn peers(broker: &Broker) {
    // Without duplicates a peer can drop an id as soon as it is matched, and need remember nothing.
    let (workload, clean) = (Workload::new("main", IDS), Workload { duplicates: false, ..Workload::new("clean", IDS) });
    let warm_up = Workload { duplicates: false, ..Workload::new("warm-up", IDS / 20) };
    let [totals, clean_totals, _] = [&workload, &clean, &warm_up].map(|workload| workload.produce(broker));
    println!("\nMean bytes of a prediction and an outcome: {:?}", clean_totals.bytes.map(|bytes| bytes / IDS));

    let (clean, warm_up) = (&clean, &warm_up);
    let java = |peer: &'static str, arguments: &'static [&'static str]| {
        Box::new(move || jvm(broker, peer, &[&LARGE_HEAP, arguments].concat(), [warm_up, clean], clean_totals))
    };
    let python = |kind: &'static str| {
        Box::new(move || {
            let mut command = Command::new(fetched("python/bin/python"));
            command.arg(project("benches/peers/python/consume.py")).args([
                kind,
                &broker.address,
                &clean.partitions.to_string(),
            ]);
            run_peer(command.args(clean.topics()), clean_totals)
        })
    };
    let ours = || Box::new(|| streameval(broker, &workload.task("default", ""), totals));
    let contestants: [Contestant; 6] = [
        ("streameval", ours()),
        ("Bare consume loop", Box::new(|| bare(broker, &workload, totals))),
        ("Python, dict and counters", python("counters")),
        ("Python, River", python("river")),
        ("Flink, heap state", java("flink", &["FlinkJob", "heap"])),
        ("Kafka Streams, in-memory store", java("streams", &["StreamsJob", "memory"])),
    ];
    compare("Peers", rounds(), &contestants);
    let others: [Contestant; 3] = [
        ("streameval", ours()),
        ("Kafka Streams, RocksDB", java("streams", &["StreamsJob", "rocksdb"])),
        ("Kafka Streams, in memory, no changelog", java("streams", &["StreamsJob", "unlogged"])),
    ];
    compare("Other stores of Kafka Streams", 1, &others);
}

/// A name, the traffic, how many tasks read it, and further keys of those.
type Shape = (&'static str, Workload, u64, &'static str);

fn each_shape(title: &str, broker: &Broker, settings: &str, shapes: &[Shape]) {
    let contestants = shapes.iter().map(|(name, workload, tasks, keys)| -> Contestant {
        let totals = workload.produce(broker);
        let settings =
            settings.to_owned() + &(0..*tasks).map(|task| workload.task(&format!("t{task}"), keys)).collect::<String>();
        (name, Box::new(move || Run::spawn(broker, &settings).finish(totals, *tasks, |_, _| ())))
    });
    compare(title, rounds(), &contestants.collect::<Vec<_>>());
}

pub fn formats(broker: &Broker) {
    let usual = |name| Workload::new(name, IDS / 5);
    let shapes = [
        ("JSON", usual("json"), 1, ""),
        ("Avro", Workload { format: Format::Avro, ..usual("avro") }, 1, ""),
        ("Protobuf", Workload { format: Format::Protobuf, ..usual("protobuf") }, 1, ""),
        // No layout fits these, so the parser reads them all.
        ("JSON, keys in random order", Workload { shuffled: true, ..usual("shuffled") }, 1, ""),
    ];
    each_shape("Formats", broker, &registry(), &shapes);
}

pub fn shapes(broker: &Broker) {
    for ids in [IDS / 10, IDS] {
        let usual = |name| Workload::new(&format!("{name}-{ids}"), ids);
        let shapes = [
            ("The usual shape", usual("usual"), 1, ""),
            ("ISO 8601 times", Workload { dates: true, ..usual("dates") }, 1, ""),
            ("2 KB predictions", Workload { features: 92, ids: ids / 5, batch: 200, ..usual("wide") }, 1, ""),
            ("Producer batches of 10", Workload { batch: 10, ..usual("small") }, 1, ""),
            ("1,000 classes", Workload { classes: 1000, ..usual("classes") }, 1, ""),
            ("128 partitions", Workload { partitions: 128, ..usual("partitions") }, 1, ""),
            ("Ten tasks", Workload { ids: ids / 10, ..usual("tasks") }, 10, ""),
        ];
        each_shape(&format!("Shapes, {ids} ids"), broker, "", &shapes);
    }
}

/// The two shapes whose windows do not fit the processor's cache.
pub fn crowds(broker: &Broker) {
    let usual = |name| Workload::new(name, IDS / 2);
    let shapes = [
        ("The usual shape", usual("usual"), 1, ""),
        ("200 model versions", Workload { versions: 200, ..usual("versions") }, 1, ""),
        ("128 shards", Workload { partitions: 128, ..usual("shards") }, 1, "co_partitioned = true"),
    ];
    each_shape("Crowds", broker, "", &shapes);
}
