//! The service while it is caught up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rdkafka::producer::BaseRecord;

use crate::contest::{Contestant, LOG_CHECKPOINTS, Run, compare, spread};
use crate::rounds;
use crate::support::broker::Broker;
use crate::support::service::Service;
use crate::support::{http, now};
use crate::workload::Workload;

/// Sends this many events a second, in a steady trickle, for as long as `meanwhile` takes.
pub fn under_load<T>(broker: &Broker, workload: &Workload, per_second: u64, meanwhile: impl FnOnce() -> T) -> T {
    let (done, topics) = (AtomicBool::new(false), workload.topics());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (producer, began, first) =
                (broker.producer(&[("compression.type", "lz4")]), Instant::now(), fastrand::u64(1 << 40..1 << 60));
            let mut sent = 0;
            while !done.load(Ordering::Relaxed) {
                let ms = u64::from(now()) * 1000;
                while sent * 2 < began.elapsed().as_millis() as u64 * per_second / 1000 {
                    let case = workload.case(first + sent);
                    for (topic, payload) in
                        topics.iter().zip([workload.prediction(&case, ms), workload.outcome(&case, ms)])
                    {
                        producer.send_record(BaseRecord::to(topic).key(&sent.to_le_bytes()[..]).payload(&payload[..]));
                    }
                    sent += 1;
                }
                producer.0.poll(Duration::ZERO);
                sleep(Duration::from_millis(1));
            }
        });
        let found = meanwhile();
        done.store(true, Ordering::Relaxed);
        found
    })
}

/// From the broker's acknowledgement of a pair to the end of the first scrape that holds it.
fn probe(broker: &Broker, workload: &Workload, service: &Service, length: Duration) -> Vec<f64> {
    let (producer, began, version) = (broker.producer(&[("linger.ms", "0")]), Instant::now(), fastrand::u32(..));
    let mut delays = Vec::new();
    while began.elapsed() < length {
        producer.send(
            &workload.topics()[0],
            None,
            format!(r#"{{"model":"probe","version":{version},"prediction":1,"outcome":1}}"#),
            now(),
        );
        while rdkafka::producer::Producer::in_flight_count(&producer.0) > 0 {
            producer.0.poll(Duration::ZERO);
            sleep(Duration::from_micros(200));
        }
        let (arrived, line) =
            (Instant::now(), format!("model=\"probe\",version=\"{version}\",window=\"1h\"}} {}\n", delays.len() + 1));
        while !http::get_ok(service.port, "/metrics")
            .unwrap()
            .contains(&format!("streameval_pairs{{task=\"default\",{line}"))
        {
            sleep(Duration::from_millis(2));
        }
        delays.push(arrived.elapsed().as_secs_f64() * 1000.0);
        sleep(Duration::from_millis(10));
    }
    delays.sort_by(f64::total_cmp);
    delays
}

pub fn latency(broker: &Broker) {
    println!();
    for ids in [2_000_000, 20_000_000] {
        let workload = Workload { delay_seconds: 10, ..Workload::new(&format!("live-{ids}"), ids) };
        let totals = workload.produce(broker);
        let mut run = Run::spawn(broker, &workload.task("default", "horizon = '1d'"));
        run.finish(totals, 1, |_, _| ());
        run.service.process.signal("TERM");
        run.service.process.wait();
        let log = run.service.process.log();
        let [write, pause] = ["write_ms=", "pause_ms="].map(|key| {
            log.split(key).skip(1).map(|rest| rest.split(' ').next().unwrap().parse::<u32>().unwrap()).max().unwrap()
        });

        run.service = Service::spawn(&run.config);
        let restart = run.catch_up(|_, _| ());
        let held = run.service.scrape().sum("join_memory_bytes") / 49e6;
        println!(
            "{held:.1}M ids: a checkpoint takes {write} ms to write, and pauses reading for {pause} ms at most; a restart is ready {restart:.1} s after its assignment"
        );

        // A shorter horizon makes a fifth of the ids overdue, so every table expires while the probes run.
        run.service.process.signal("TERM");
        run.service.process.wait();
        run.service =
            Service::with("run", &run.config.replace("horizon = '1d'", "horizon = '2000s'"), &LOG_CHECKPOINTS);
        run.catch_up(|_, _| ());
        let delays =
            under_load(broker, &workload, 100_000, || probe(broker, &workload, &run.service, Duration::from_secs(45)));
        let [median, most, longest] = [500, 990, 1000].map(|thousandth| delays[(delays.len() - 1) * thousandth / 1000]);
        println!(
            "  at 100,000 events a second, {} probes show after: median {median:.0} ms, 99% {most:.0} ms, longest {longest:.0} ms",
            delays.len()
        );
        assert!(run.service.process.log().contains("wrote a checkpoint"), "no checkpoint fell among the probes");
    }
}

pub fn scrape(broker: &Broker) {
    println!();
    let shapes = [
        ("versions-13", 13, 2),
        ("versions-125", 125, 2),
        ("classes-1000", 2, 1000),
        ("classes-1000-versions-16", 16, 1000),
    ];
    for (name, versions, classes) in shapes {
        let workload = Workload { versions, classes, delay_seconds: 10, ..Workload::new(name, 1_000_000) };
        let totals = workload.produce(broker);
        let mut run = Run::spawn(broker, &workload.task("default", ""));
        run.finish(totals, 1, |_, _| ());
        let mut series = 0;
        let timed = |_| {
            let began = Instant::now();
            let text = http::get_ok(run.service.port, "/metrics").unwrap();
            let ms = began.elapsed().as_secs_f64() * 1000.0;
            series = text.lines().filter(|line| !line.starts_with('#')).count();
            ms
        };
        let [median, lowest, highest] = spread((0..11).map(timed));
        println!(
            "{versions} versions of {classes} classes: {series} series in {median:.0} ms ({lowest:.0} to {highest:.0})"
        );
    }

    let workload = Workload { versions: 125, ..Workload::new("scraped", 5_000_000) };
    let (totals, settings) = (workload.produce(broker), workload.task("default", ""));
    let scraped = |scrape_every| {
        let settings = &settings;
        Box::new(move || {
            let mut run = Run::spawn(broker, settings);
            run.scrape_every = scrape_every;
            run.finish(totals, 1, |_, _| ())
        })
    };
    let contestants: [Contestant; 2] =
        [("Never scraped", scraped(Duration::MAX)), ("Scraped every second", scraped(Duration::from_secs(1)))];
    compare("Catching up with 125 versions", rounds(), &contestants);
}

/// A page asks every two seconds while it is open.
pub fn page(broker: &Broker) {
    println!();
    for (name, versions, classes) in [("page-classes", 200, 1000), ("page-scores", 200, 2)] {
        let workload = Workload { versions, classes, delay_seconds: 10, ..Workload::new(name, 2_000_000) };
        let totals = workload.produce(broker);
        let mut run = Run::spawn(broker, &workload.task("default", ""));
        run.finish(totals, 1, |_, _| ());
        // The detector first learns the history, which would count against the page.
        sleep(Duration::from_secs(150));
        let (usage, ask) = (run.service.process.usage(), |path: &str| http::get_ok(run.service.port, path).unwrap());
        let timed = |path: &str| {
            let began = Instant::now();
            (ask(path), began.elapsed().as_secs_f64() * 1000.0)
        };
        let (overview, overview_ms) = timed("/status.json");
        let row = &serde_json::from_str::<serde_json::Value>(&overview).unwrap()["tasks"][0]["rows"][0];
        let [model, version] = ["model", "version"].map(|name| row[name].as_str().unwrap());
        let of_model = format!("/status.json?task=default&model={model}&version={version}");
        let model_ms = timed(&of_model).1;
        let [closed, overview, model] = ["/healthz", "/status.json", &of_model].map(|path| {
            let (before, began) = (usage.cpu_seconds(), Instant::now());
            // Whole minutes, since the detector works once in each.
            while began.elapsed() < Duration::from_secs(120) {
                sleep(Duration::from_secs(2));
                ask(path);
            }
            (usage.cpu_seconds() - before) / began.elapsed().as_secs_f64() * 100.0
        });
        println!(
            "{versions} versions of {classes} classes: the overview in {overview_ms:.0} ms and a model in {model_ms:.0} ms; \
             {closed:.1}% of a core with no page, {overview:.1}% with the overview, {model:.1}% with a model"
        );
    }
}

pub fn idle(broker: &Broker) {
    println!();
    let workload = Workload::new("quiet", 1000);
    let totals = workload.produce(broker);
    let mut run = Run::spawn(broker, &workload.task("default", ""));
    run.finish(totals, 1, |_, _| ());
    let usage = run.service.process.usage();
    let watch = |what: &str| {
        let before = usage.cpu_seconds();
        for _ in 0..2 {
            sleep(Duration::from_secs(15));
            run.service.scrape();
        }
        println!(
            "{what}: {:.1}% of a core, {:.0} MB",
            (usage.cpu_seconds() - before) / 0.3,
            usage.memory_bytes("VmRSS") / 1e6
        );
    };
    watch("Idle");
    under_load(broker, &workload, 1000, || watch("1,000 events a second"));
    under_load(broker, &workload, 10_000, || watch("10,000 events a second"));
}
