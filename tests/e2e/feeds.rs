//! Feeds of outcomes as real producers write them.

use std::ops::Range;
use std::process::Command;

use fastrand::Rng;
use rdkafka::producer::{BaseRecord, Producer as _};

use crate::support::broker::{Broker, Producer, TIMEOUT};
use crate::support::model::{Event, Setting};
use crate::support::process::output;
use crate::support::service::{Service, config};
use crate::support::{eventually, expect, http, now};
use crate::{WEEK, World};

const HOUR: u32 = 3600;
const CLICKS: Setting = Setting { horizon: HOUR, wait: Some(600), default_outcome: Some(0) };

/// A flagged prediction every ten seconds, and its outcome half a minute later. So any default is a false alarm.
fn hits(times: Range<u32>) -> [Vec<Event>; 2] {
    let ids = times.step_by(10);
    [(0, Some(0)), (30, None)]
        .map(|(delay, model)| ids.clone().map(|id| Event { id, at: id + delay, class: 1, model }).collect())
}

fn send(producer: &Producer, topic: &str, partition: i32, event: &Event, kafka_time: i64) {
    producer
        .send_record(BaseRecord::to(topic).payload(event.json().as_bytes()).partition(partition).timestamp(kafka_time));
}

fn millis(seconds: u32) -> i64 {
    i64::from(seconds) * 1000
}

/// The tasks share one service, since each has to wait for its outcomes to settle.
#[test]
fn no_late_blocked_or_oddly_stamped_feed_turns_a_prediction_into_a_false_alarm() {
    let (broker, state, start) = (Broker::start(), tempfile::tempdir().unwrap(), now());
    let names = ["nightly", "blocked", "seconds", "newcomer", "sharded"];
    broker.create_topics(&[("predictions", 2)]);
    broker.create_topics(&names.map(|name| (name, 2)));
    let [predictions, outcomes] = hits(start - 10 * HOUR..start - HOUR);
    let (producer, stuck) =
        (broker.producer(&[]), broker.producer(&[("transactional.id", "stuck"), ("transaction.timeout.ms", "600000")]));
    stuck.0.init_transactions(TIMEOUT).and_then(|()| stuck.0.begin_transaction()).unwrap();
    send(&stuck, "blocked", 0, &outcomes[0], millis(outcomes[0].at));
    stuck.flush();

    let live = Event { id: 1, at: start, class: 1, model: None };
    predictions.iter().for_each(|event| send(&producer, "predictions", 1, event, millis(event.at)));
    for (number, event) in outcomes.iter().chain([&live]).enumerate() {
        send(&producer, "blocked", number as i32 % 2, event, millis(event.at));
        send(&producer, "seconds", 0, event, event.at.into());
        if event.at > start - 4 * HOUR {
            send(&producer, "newcomer", 0, event, millis(event.at));
        }
    }
    let (loaded, backlog) = outcomes.split_at(300);
    loaded.iter().for_each(|event| send(&producer, "nightly", 0, event, millis(start - 9 * HOUR)));
    // The shard that has the predictions never sees an outcome.
    [&outcomes[0], &live].into_iter().for_each(|event| send(&producer, "sharded", 0, event, millis(event.at)));
    producer.flush();

    let task = |name: &str| {
        format!("[tasks.{name}]\noutcomes.topic = '{name}'\nco_partitioned = {}\n{}", name == "sharded", CLICKS.toml())
    };
    let service = Service::start(&config(&broker.address, &state, &names.map(task).concat()));
    let get = |name: &str, task: &str, window: &str| {
        service.scrape().get(&format!(r#"{name}{{task="{task}",window="{window}"}}"#))
    };
    let assert_no_false_alarm = || {
        let metrics = service.scrape();
        let wrong = |task| metrics.sum(&format!(r#"confusion{{task="{task}",actual="0"}}"#));
        assert_eq!(["nightly", "blocked", "seconds", "newcomer"].map(wrong), [0.0; 4]);
    };
    service.wait_for(r#"consumer_lag_records{task="blocked"}"#, 1.0 + (outcomes.len() + 1).div_ceil(2) as f64);

    let mut backlog = backlog.to_vec();
    Rng::with_seed(1).shuffle(&mut backlog);
    for part in [live].iter().chain(&backlog).collect::<Vec<_>>().chunks(100) {
        part.iter().for_each(|event| send(&producer, "nightly", event.id as i32 / 10 % 2, event, millis(now())));
        producer.flush();
        std::thread::sleep(std::time::Duration::from_millis(300));
        assert_no_false_alarm();
    }
    let all = Some(predictions.len() as f64);
    eventually("the feeds that are whole", || {
        assert_no_false_alarm();
        expect(["nightly", "seconds", "sharded"].map(|task| get("pairs", task, "7d")), [all; 3])
    });
    assert_eq!(get("pairs", "blocked", "7d"), Some(0.0));
    assert_eq!(["7d", "6h"].map(|window| get("precision", "newcomer", window)), [None; 2]);
    assert_eq!(get("recall", "newcomer", "7d"), Some(1.0));
    service.process.wait_for_log("get no default outcome");
    service.process.wait_for_log("behind a transaction that is still open");

    stuck.0.abort_transaction(TIMEOUT).unwrap();
    eventually("the feed that was blocked", || expect(get("pairs", "blocked", "7d"), all));
    assert_no_false_alarm();
}

#[test]
fn a_feed_that_is_stamped_with_old_event_times_has_not_stopped() {
    let world = World::new(1, 1);
    let (service, producer, before) = (Service::start(&world.config("")), world.broker.producer(&[]), now());
    producer.send("outcomes", None, r#"{"id":1,"outcome":1}"#, before - 5 * HOUR);
    producer.flush();
    eventually("the time of reading", || {
        expect(
            service.scrape().sum(r#"last_event_timestamp_seconds{stream="outcomes"}"#) >= f64::from(before - 2),
            true,
        )
    });
}

/// Puts the wall clock of one process a month ahead while a file exists.
const WRONG_CLOCK: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
static int (*real)(clockid_t, struct timespec *);
int clock_gettime(clockid_t id, struct timespec *out) {
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    int failed = real(id, out);
    out->tv_sec += id == CLOCK_REALTIME && access(getenv("WRONG_WHILE"), F_OK) == 0 ? 30 * 86400 : 0;
    return failed;
}"#;

#[test]
fn a_step_of_the_hosts_clock_is_said_and_costs_no_count_even_at_a_restart() {
    let (mut world, folder) = (World::new(1, 1), tempfile::tempdir().unwrap());
    let [source, library, flag] =
        ["clock.c", "clock.so", "wrong"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&source, WRONG_CLOCK).unwrap();
    output(Command::new("cc").args(["-shared", "-fPIC", "-o", &library, &source, "-ldl"]));
    let config = world.config("");
    let start = || Service::with("run", &config, &[("LD_PRELOAD", &library), ("WRONG_WHILE", &flag)]).ready();
    world.send_new(300);
    let service = start();

    std::fs::write(&flag, "").unwrap();
    service.process.wait_for_log("clock has stepped 3");
    assert!(http::get_ok(service.port, "/status.json").unwrap().contains("clock has stepped"));
    world.send_new(300);
    world.assert_exact(&[&service]);
    service.stop();
    let service = start();
    world.assert_exact(&[&service]);

    std::fs::remove_file(&flag).unwrap();
    world.send_new(300);
    world.assert_exact(&[&service]);
    assert!(service.scrape().sum(&format!("pairs{{{WEEK}}}")) > 1000.0);
}
