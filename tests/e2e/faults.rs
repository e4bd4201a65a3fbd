//! Faults that must stay small.

use std::io::Write;
use std::net::TcpStream;

use rdkafka::producer::BaseRecord;

use crate::support::broker::Broker;
use crate::support::service::{Service, config};
use crate::support::{eventually, expect, http, now};
use crate::{WEEK, World};

#[test]
fn a_task_that_cannot_go_on_stops_alone_and_says_why() {
    let mut world = World::new(2, 1);
    world.broker.create_topics(&[("labels", 1)]);
    let config = world.config("[tasks.recreated]\noutcomes.topic = 'labels'\n[tasks.uneven]\nco_partitioned = true");
    world.send_new(200);
    let service = Service::start(&config);
    world.broker.delete_topic("labels");
    service.process.wait_for_log("does not exist");
    world.broker.create_topics(&[("labels", 1)]);

    let assert_only_one_runs = |service: &Service, world: &mut World| {
        service.wait_for("task_stopped", 2.0);
        world.send_new(200);
        world.assert_exact(&[service]);
        let said = [http::get_ok(service.port, "/status.json").unwrap(), service.process.log()];
        let causes = ["deleted and created again", "has 2 partitions"];
        assert!(said.iter().all(|text| causes.iter().all(|cause| text.contains(cause))), "{said:?}");
        eventually("readiness", || http::get_ok(service.port, "/readyz"));
    };
    assert_only_one_runs(&service, &mut world);
    service.stop();
    assert_only_one_runs(&Service::start(&config), &mut world);
}

#[test]
fn a_few_outcomes_in_the_wrong_partition_withhold_nothing() {
    let world = World::new(16, 16);
    let producer = world.broker.producer(&[]);
    for id in 0..400 {
        let [prediction, outcome] = ["prediction", "outcome"].map(|field| format!(r#"{{"id":{id},"{field}":1}}"#));
        producer.send_record(BaseRecord::to("predictions").payload(prediction.as_bytes()).partition(id % 16));
        producer.send_record(
            BaseRecord::to("outcomes").payload(outcome.as_bytes()).partition((id + i32::from(id < 2)) % 16),
        );
    }
    producer.flush();
    let metrics = Service::start(&world.config("co_partitioned = true")).scrape();
    assert_eq!((metrics.sum("misplaced_ids"), metrics.sum(&format!("pairs{{{WEEK}}}"))), (0.0, 398.0));
}

#[test]
fn scrapers_that_never_read_hold_little_memory_and_keep_no_other_from_its_answer() {
    let (broker, state) = (Broker::start(), tempfile::tempdir().unwrap());
    broker.create_topics(&[("predictions", 1)]);
    let producer = broker.producer(&[]);
    for case in 0..4000 {
        let pair = format!(
            r#"{{"version":"{}{}","prediction":1,"outcome":1,"shop":{}}}"#,
            "v".repeat(200),
            case % 40,
            case / 40
        );
        producer.send("predictions", None, pair, now());
    }
    producer.flush();
    let task = "[tasks.default]\noutcomes.topic = ''\nwindows = ['1h']\nsegments = ['shop']";
    let service = Service::start(&config(&broker.address, &state, task));
    let answer_bytes = http::get_ok(service.port, "/metrics").unwrap().len() as f64;
    let before = service.process.usage().memory_bytes("VmHWM");

    let connect = |_| {
        let mut client = TcpStream::connect(("127.0.0.1", service.port)).unwrap();
        client.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        client
    };
    let clients: Vec<_> = (0..40).map(connect).collect();
    clients.iter().for_each(|client| assert_eq!(client.peek(&mut [0]).unwrap(), 1));
    eventually("a scrape", || expect(service.scrape().sum("pairs"), 4000.0));
    let grown = service.process.usage().memory_bytes("VmHWM") - before;
    assert!(answer_bytes > 8e6 && grown < answer_bytes * 15.0, "{grown} bytes, for answers of {answer_bytes}");
}
