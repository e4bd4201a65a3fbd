//! From Kafka to a scrape.

use rdkafka::producer::{BaseRecord, Producer as _};

use crate::support::broker::{Broker, TIMEOUT};
use crate::support::model::{Event, Setting};
use crate::support::service::{Service, config};
use crate::support::{eventually, expect, http, now};
use crate::{WEEK, World};

#[test]
fn counts_are_exact_whatever_the_codec_partitioner_or_transaction() {
    let mut world = World::new(3, 5);
    let events = world.invent(3000);
    let producers =
        [("gzip", "murmur2"), ("snappy", "consistent"), ("lz4", "random"), ("zstd", "fnv1a"), ("none", "random")];
    for (part, (codec, partitioner)) in events.chunks(events.len().div_ceil(5)).zip(producers) {
        world.broker.producer(&[("compression.type", codec), ("partitioner", partitioner)]).send_events(part);
    }
    world.sent = events;
    let transactional = world.broker.producer(&[("transactional.id", "writer")]);
    transactional.0.init_transactions(TIMEOUT).unwrap();
    let transact = |world: &mut World| {
        let events = world.invent(200);
        transactional.0.begin_transaction().unwrap();
        transactional.send_events(&events);
        events
    };
    let committed = transact(&mut world);
    transactional.0.commit_transaction(TIMEOUT).unwrap();
    world.sent.extend(committed);
    transact(&mut world);
    transactional.0.abort_transaction(TIMEOUT).unwrap();
    let open = transact(&mut world);

    let service = Service::start(&world.config(""));
    assert_eq!(service.scrape().cells(WEEK), Setting::WEEK.cells(&world.sent, 0..=u32::MAX), "ready means caught up");
    transactional.0.commit_transaction(TIMEOUT).unwrap();
    world.sent.extend(open);
    world.assert_exact(&[&service]);

    world.broker.add_partitions("outcomes", 8);
    world.send_new(500);
    world.assert_exact(&[&service]);
    service.wait_for("consumer_lag_records", 0.0);
    service.stop();
    assert!(
        world.broker.committed("streameval", "predictions")
            >= world.sent.iter().filter(|event| event.model.is_some()).count() as i64
    );
}

#[test]
fn several_tasks_wait_for_their_topics_and_ride_out_bad_records() {
    let (broker, state) = (Broker::start(), tempfile::tempdir().unwrap());
    let tasks = "[tasks.mixed]\npredictions.topic = 'events'\noutcomes.topic = 'events'
        [tasks.pairs]\nclasses = 'auto'\npredictions = { topic = 'events', model = '$header.model' }\noutcomes.topic = ''";
    let service = Service::spawn(&config(&broker.address, &state, tasks));
    service.process.wait_for_log("the topic \"events\" does not exist");
    assert_eq!(http::get(service.port, "/readyz").unwrap().0, 503);

    broker.create_topics(&[("events", 1)]);
    let producer = broker.producer(&[]);
    for (key, payload) in [
        ("a", r#"{"prediction":1}"#),
        ("x", "hunter2 {"),
        ("a", r#"{"outcome":0}"#),
        ("y", r#"{"prediction":"hunter2"}"#),
        ("z", r#"{"prediction":"hunter2"}"#),
    ] {
        producer.send("events", Some(key), payload, now());
    }
    let headers =
        rdkafka::message::OwnedHeaders::new().insert(rdkafka::message::Header { key: "model", value: Some("net") });
    producer.send_record(BaseRecord::to("events").payload(&br#"{"prediction":1,"outcome":1}"#[..]).headers(headers));
    producer.send_record(BaseRecord::to("events").key(&b"tombstone"[..]));
    producer.flush();

    let service = service.ready();
    service.wait_for_cells(
        r#"task="mixed",window="5m""#,
        &[(("default".into(), 0, 1), 1), (("default".into(), 1, 1), 1)].into(),
    );
    service.wait_for_cells(r#"task="pairs",window="5m""#, &[(("net".into(), 1, 1), 1)].into());
    service.wait_for(r#"events_total{task="mixed"}"#, 7.0);
    let log = service.stop();
    let unknown: Vec<_> = log.lines().filter(|line| line.contains("unknown_class")).collect();
    assert!(
        unknown.len() == 1
            && ["topic=\"events\"", "partition=0", "offset=3", "field=\"prediction\""]
                .iter()
                .all(|part| unknown[0].contains(part)),
        "{log}"
    );
    assert!(!log.contains("hunter2"));
}

#[test]
fn a_first_start_reads_back_and_neither_lag_nor_silence_becomes_a_default() {
    let world = World::new(4, 1);
    let (setting, end) = (Setting { horizon: 600, wait: Some(60), default_outcome: Some(0) }, now());
    let producer = world.broker.producer(&[("compression.type", "lz4")]);
    producer.send("predictions", Some("old"), "too old to be read", end - 86_400);
    // Every prediction gets a positive outcome within its wait, until the feed dies ten minutes ago.
    let (mut events, silent_from) = (Vec::new(), end - 600);
    for id in 0..150_000 {
        let at = end - 3000 + id / 50;
        events.push(Event { id, at, class: 1, model: Some(0) });
        events.extend((at + 30 <= silent_from).then_some(Event { id, at: at + 30, class: 1, model: None }));
    }
    events.sort_by_key(|event| event.at);
    for event in &events {
        // One partition holds most of the predictions.
        let key = if event.id % 10 > 0 { "heavy".into() } else { event.id.to_string() };
        producer.send(
            if event.model.is_some() { "predictions" } else { "outcomes" },
            Some(&key),
            event.json(),
            event.at,
        );
    }
    producer.flush();

    let service = Service::spawn(&world.config(&format!("windows = ['1h']\n{}", setting.toml())));
    eventually("readiness", || {
        assert_eq!(service.scrape().sum(r#"confusion{actual="0"}"#), 0.0);
        http::get_ok(service.port, "/readyz")
    });
    service.wait_for("clock_timestamp_seconds", silent_from.into());
    let metrics = service.scrape();
    assert_eq!(metrics.sum("events_total"), events.len() as f64);
    assert_eq!(metrics.cells(r#"window="1h""#), setting.cells(&events, 0..=silent_from));
    // 750 seconds of ids are kept and 600 are ahead of the clock, of 3,000.
    eventually("expiry", || expect(service.scrape().sum("join_memory_bytes") < 150_000.0 * 49.0 * 0.7, true));

    producer.send("outcomes", None, Event { id: 999_999, at: end, class: 1, model: None }.json(), end);
    producer.flush();
    service.wait_for_cells(r#"window="1h""#, &setting.cells(&events, 0..=end));
}

#[test]
fn windows_drain_when_traffic_stops() {
    let world = World::new(1, 1);
    let service = Service::start(&world.config("windows = ['4s', '1h']"));
    let producer = world.broker.producer(&[]);
    producer.send("predictions", None, r#"{"prediction":1,"outcome":1}"#, now());
    producer.flush();
    eventually("an empty short window", || {
        let metrics = service.scrape();
        expect(
            [r#"pairs{window="4s"}"#, r#"recall{window="4s"}"#, r#"pairs{window="1h"}"#].map(|name| metrics.get(name)),
            [Some(0.0), None, Some(1.0)],
        )
    });
    eventually("a task of complete pairs to expect no outcomes feed", || {
        expect(service.scrape().select("normal_silence_seconds").len(), 1)
    });
}
