//! A billion ids held. A generator fills the state, and the real service goes on from it.

use std::collections::BTreeMap;
use std::path::Path;
use std::thread::{self, JoinHandle, sleep};
use std::time::{Duration, Instant};

use streameval::checkpoint::{Archive, open_store};
use streameval::config::Config;
use streameval::engine::{Arrival, Engine, Event, Id, Merged, Prediction, Seconds};
use streameval::kafka::{Topic, Topology};
use streameval::progress::Progress;
use streameval::service::resume;

use crate::contest::{LOG_CHECKPOINTS, spread};
use crate::live::under_load;
use crate::support::broker::Broker;
use crate::support::process::Usage;
use crate::support::service::Service;
use crate::support::{http, now};
use crate::workload::Workload;

const PER_SECOND: u64 = 2000;
/// The outcomes follow after 300 to 900 seconds.
const LONGEST_DELAY: u64 = 900;
/// Every so many ids have no outcome, until a probe brings it.
const UNANSWERED_EVERY: u64 = 1000;
const CHECKPOINT_EVERY: u64 = 100_000_000;

pub fn held(broker: &Broker) {
    let ids: u64 = std::env::var("IDS").map_or(1_000_000_000, |ids| ids.parse().unwrap());
    let (workload, state) = (Workload::new("held", 0), tempfile::tempdir().unwrap());
    broker.create_topics(&workload.topics().each_ref().map(|topic| (topic.as_str(), workload.partitions)));
    let settings = format!(
        "state = {:?}\nmax_memory = {}\nmax_disk = {}\nkafka.brokers = '{}'\n{}",
        state.path(),
        (ids * 160 / 100).max(100_000_000),
        ids * 40,
        broker.address,
        workload.task("default", "")
    );
    let folder = state.path().join("streameval/default");

    let usage = Usage(std::process::id());
    generate(&Config::parse(&settings, &[]).unwrap(), ids);
    println!(
        "\n{}M ids generated: {:.0} CPU-ns an id, peak {:.2} GB of memory, {:.1} bytes an id in the state folder",
        ids / 1_000_000,
        usage.cpu_seconds() * 1e9 / ids as f64,
        usage.memory_bytes("VmHWM") / 1e9,
        sizes(&folder).values().sum::<u64>() as f64 / ids as f64
    );

    let began = Instant::now();
    let service = Service::with("run", &settings, &LOG_CHECKPOINTS).ready();
    println!("  ready {:.1} s after the process began", began.elapsed().as_secs_f64());
    let (mut stored, cpu_before) = (sizes(&folder), service.process.usage().cpu_seconds());
    let (before, began, mut delays) = (stored.values().sum::<u64>(), Instant::now(), Vec::new());
    under_load(broker, &workload, PER_SECOND, || {
        while began.elapsed() < Duration::from_secs(120) {
            let id = fastrand::u64(..ids / 2 / UNANSWERED_EVERY) * UNANSWERED_EVERY;
            delays.push(probe(broker, &workload, &service, id));
            stored.extend(sizes(&folder));
        }
    });
    let (log, usage, seconds) = (service.process.log(), service.process.usage(), began.elapsed().as_secs_f64());
    let pauses: Vec<u32> =
        log.split("pause_ms=").skip(1).map(|rest| rest.split(' ').next().unwrap().parse().unwrap()).collect();
    let [median, _, longest] = spread(delays.iter().copied());
    println!(
        "  at {PER_SECOND} events a second: {:.1}% of a core, peak {:.2} GB of memory",
        (usage.cpu_seconds() - cpu_before) / seconds * 100.0,
        usage.memory_bytes("VmHWM") / 1e9
    );
    println!(
        "  {} checkpoints stored {:.1} MB each, and paused reading for {} ms at most",
        pauses.len(),
        (stored.values().sum::<u64>() - before) as f64 / 1e6 / pauses.len() as f64,
        pauses.iter().max().unwrap()
    );
    println!(
        "  {} outcomes for ids on disk showed after: median {median:.0} ms, longest {longest:.0} ms",
        delays.len()
    );
}

/// Of the finished files, by name.
fn sizes(folder: &Path) -> BTreeMap<String, u64> {
    let files = std::fs::read_dir(folder).unwrap().flatten();
    let sized = files.filter_map(|file| Some((file.file_name().into_string().ok()?, file.metadata().ok()?.len())));
    sized.filter(|(name, _)| !name.ends_with(".unfinished")).collect()
}

/// The milliseconds from sending an outcome to the end of the first scrape that holds its pair.
fn probe(broker: &Broker, workload: &Workload, service: &Service, id: u64) -> f64 {
    let pairs = || {
        let scrape = http::get_ok(service.port, "/metrics").unwrap();
        let is_wanted =
            |line: &&str| line.starts_with("streameval_pairs{") && line.contains("\"old\"") && line.contains("\"1h\"");
        scrape
            .lines()
            .filter(is_wanted)
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum::<f64>()
    };
    let (producer, before, began) = (broker.producer(&[("linger.ms", "0")]), pairs(), Instant::now());
    producer.send(&workload.topics()[1], None, format!(r#"{{"id":{id},"outcome":1}}"#), now());
    while pairs() <= before && began.elapsed() < Duration::from_secs(60) {
        sleep(Duration::from_millis(5));
    }
    let delay = began.elapsed().as_secs_f64() * 1000.0;
    sleep(Duration::from_millis(500));
    delay
}

/// Feeds an engine as the service would, with merges on a thread of their own.
fn generate(config: &Config, ids: u64) {
    let task = &config.tasks[0];
    let mut archive = Archive::new(open_store(&config.state, &config.kafka.group, &task.name).unwrap(), None);
    let mut engine = archive.new_engine(&task.rules, config.max_memory_bytes);
    let topics = task.topics().into_iter().map(|(name, _)| Topic { name: name.into(), id: 0, partitions: 0 });
    let topology = Topology { cluster: String::new(), topics: topics.collect() };
    let mut progress = resume::adapt(Progress::default(), task, &topology, &engine);
    let mut save = |engine: &mut Engine| {
        progress.offsets_passed += 1;
        let mut draft = archive.draft(&progress, engine).unwrap();
        while !draft.proceed(engine).unwrap() {}
        archive = draft.commit().unwrap();
    };

    let (seconds, max_disk) = (ids / PER_SECOND, config.max_disk_bytes.unwrap());
    let (start, mut merge) = (u64::from(now()) - seconds - LONGEST_DELAY - 7200, None::<JoinHandle<Merged>>);
    for second in 0..seconds + LONGEST_DELAY {
        let at = (start + second) as Seconds;
        engine.advance(at);
        for slot in 0..PER_SECOND {
            let made_in = |second: u64| (second < seconds).then_some(second * PER_SECOND + slot);
            made_in(second).into_iter().for_each(|id| offer(&mut engine, id, at, true));
            let answered = second.checked_sub(LONGEST_DELAY - slot * 7919 % 600).and_then(made_in);
            answered
                .filter(|id| id % UNANSWERED_EVERY > 0)
                .into_iter()
                .for_each(|id| offer(&mut engine, id, at, false));
        }
        engine.publish();
        if let Some(finished) = merge.take_if(|merge| merge.is_finished()) {
            engine.finish_merge(finished.join().unwrap()).unwrap();
        }
        merge = merge.or_else(|| engine.next_merge(max_disk).map(|merge| thread::spawn(|| merge.run())));
        if (second * PER_SECOND + PER_SECOND).is_multiple_of(CHECKPOINT_EVERY) {
            save(&mut engine);
        }
    }
    merge.into_iter().for_each(|merge| engine.finish_merge(merge.join().unwrap()).unwrap());
    engine.merge_all(max_disk).unwrap();
    assert!(engine.disk_fault().is_none() && !engine.is_thinned());
    // The second lets go of the runs that only earlier checkpoints needed.
    (0..2).for_each(|_| save(&mut engine));
}

fn offer(engine: &mut Engine, number: u64, at: Seconds, is_prediction: bool) {
    let mut rng = fastrand::Rng::with_seed(number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let score = rng.f64().powi(8);
    let class = |is_positive: bool| if is_positive { &b"1"[..] } else { b"0" };
    let prediction = Prediction {
        amount: None,
        ranking: &[],
        labels: 0,
        is_unobservable: false,
        model: b"old",
        version: [b"v0", b"v1"][rng.usize(..2)],
        class: class(score >= 0.5),
        score: Some(score),
        segments: &[],
    };
    let event = Event {
        is_retraction: false,
        outcome_labels: 0,
        weight: None,
        source: (!is_prediction).into(),
        item: 0,
        id: Some(Id::default().with(itoa::Buffer::new().format(number).as_bytes())),
        at,
        has_own_time: true,
        prediction: is_prediction.then_some(prediction),
        outcome: (!is_prediction).then(|| class(rng.f64() < score)),
    };
    engine.offer(&event, Arrival::at(at)).unwrap();
}
