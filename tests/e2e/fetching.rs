//! Batches and brokers that are hard on a reader.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use rdkafka::producer::BaseRecord;
use streameval::config::Config;
use streameval::decode::Envelope;
use streameval::kafka::{Item, Reader, records};

use crate::World;
use crate::support::broker::{Broker, Extras, TIMEOUT};
use crate::support::now;
use crate::support::process::free_port;
use crate::support::service::{Service, config};

fn reader(brokers: &str, properties: &str, topic: &str, partitions: i32) -> Reader {
    let config = Config::parse(&format!("kafka.brokers = '{brokers}'\n{properties}"), &[]).unwrap();
    let mut reader = Reader::new(&config.kafka, "reader", topic, partitions as u32).unwrap();
    (0..partitions).for_each(|partition| reader.start(partition, 0).unwrap());
    reader
}

/// Consumes the next item, and gives what `look` makes of it.
fn next<T>(reader: &mut Reader, look: impl FnOnce(i32, &Item) -> T) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some((partition, item)) = reader.peek() {
            let (seen, length) = (look(partition, &item), item.messages());
            reader.consumed(length);
            return seen;
        }
        assert!(Instant::now() < deadline, "nothing more came");
        std::thread::park_timeout(Duration::from_millis(100));
    }
}

/// Passes connections on to a port, and holds back each request. Returns its own port.
fn slow_link(target: u16, delay: Duration) -> u16 {
    let pass = |mut from: TcpStream, mut to: TcpStream, delay| {
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 20];
            to.set_nodelay(true).unwrap();
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                std::thread::sleep(delay);
                to.write_all(&buffer[..length]).ok();
            }
            to.shutdown(Shutdown::Both).ok();
        })
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(broker) = TcpStream::connect(("127.0.0.1", target)) else { continue };
            pass(client.try_clone().unwrap(), broker.try_clone().unwrap(), delay);
            pass(broker, client, Duration::ZERO);
        }
    });
    port
}

/// A broker, and an address at which it takes 50 ms to answer.
fn far_broker() -> (Broker, String) {
    let port = free_port();
    let proxy = slow_link(port, Duration::from_millis(50));
    let extras = Extras { listeners: &[("FAR", "PLAINTEXT", port)], proxy: Some((port, proxy)), ..Extras::default() };
    (Broker::with(&extras), format!("127.0.0.1:{proxy}"))
}

#[test]
fn batches_that_swell_a_thousandfold_take_little_memory() {
    const RECORDS: i32 = 10_000;
    let ((broker, far), state) = (far_broker(), tempfile::tempdir().unwrap());
    broker.create_topics(&[("predictions", 4), ("outcomes", 4)]);
    let (producer, padding) =
        (broker.producer(&[("compression.type", "zstd"), ("linger.ms", "500")]), "0".repeat(40_000));
    for (topic, field) in [("predictions", "prediction"), ("outcomes", "outcome")] {
        for id in 0..RECORDS {
            let record = format!(r#"{{"id":{id},"{field}":1,"padding":"{padding}"}}"#);
            producer.send_record(BaseRecord::to(topic).payload(record.as_bytes()).partition(id * 4 / RECORDS));
        }
    }
    producer.flush();
    for (address, folder) in [(&broker.address, "near"), (&far, "far")] {
        let service = Service::start(&config(address, state.path().join(folder), "max_memory = '100MB'"));
        service.wait_for(r#"pairs{window="1h"}"#, RECORDS.into());
        let peak = service.process.usage().memory_bytes("VmHWM");
        assert!(peak < 300e6, "{folder}: {peak}");
        service.stop();
    }
}

#[test]
fn fetches_from_a_far_broker_grow_and_each_record_still_comes_once() {
    const EACH: i64 = 10_000;
    let (broker, far) = far_broker();
    broker.create_topics(&[("wide", 3)]);
    let producer = broker.producer(&[("batch.size", "16000")]);
    for number in 0..3 * EACH {
        producer.send_record(BaseRecord::to("wide").payload(&[b'x'; 500][..]).partition(number as i32 % 3));
    }
    producer.flush();

    let (mut reader, mut read, mut longest) = (reader(&far, "", "wide", 3), [0; 3], 0);
    let mut read_until = |reader: &mut Reader, done: &dyn Fn([i64; 3]) -> bool| {
        while !done(read) {
            next(reader, |partition, item| {
                let Item::Records(messages) = item else { return };
                longest = longest.max(messages.len());
                for message in *messages {
                    assert_eq!(message.offset(), read[partition as usize]);
                    read[partition as usize] += 1;
                }
            });
        }
        read
    };
    read_until(&mut reader, &|read| read[0] > 0);
    reader.pause(0).unwrap();
    assert!(read_until(&mut reader, &|read| read[1..] == [EACH; 2])[0] < EACH / 2);
    assert_eq!(reader.known_end(0), Some(EACH));
    reader.resume(0).unwrap();
    read_until(&mut reader, &|read| read == [EACH; 3]);
    assert!(longest > 500, "no fetch brought more than {longest} records");
}

#[test]
fn a_batch_over_the_users_limit_is_named_and_otherwise_read() {
    let world = World::new(1, 1);
    for (topic, compression) in [("predictions", "none"), ("outcomes", "zstd")] {
        let producer = world.broker.producer(&[("compression.type", compression)]);
        producer.send(topic, None, vec![b'x'; 900_000], now());
        producer.flush();
        let limits =
            "[kafka.properties]\nmessage.max.bytes = 1000\nfetch.max.bytes = 1000\nreceive.message.max.bytes = 200000";
        let why = next(&mut reader(&world.broker.address, limits, topic, 1), |_, item| match item {
            Item::Error(why) => why.clone(),
            _ => panic!("{topic}: expected trouble"),
        });
        assert!(why.contains("raise kafka.properties.\"receive.message.max.bytes\""), "{why}");
        for properties in ["", "kafka.properties.message.max.bytes = 10000000"] {
            let mut reader = reader(&world.broker.address, properties, topic, 1);
            assert!(next(&mut reader, |_, item| matches!(item, Item::Records([_]))));
        }
    }
}

#[test]
fn kafka_timestamps_are_understood_in_any_unit() {
    let broker = Broker::with(&Extras {
        properties: &format!("log.message.timestamp.after.max.ms={}", i64::MAX),
        ..Extras::default()
    });
    broker.create_topics(&[("stamped", 1)]);
    let (producer, time) = (broker.producer(&[]), now());
    for per_second in [1, 1_000, 1_000_000, 1_000_000_000] {
        producer.send_record(BaseRecord::to("stamped").payload(&b"{}"[..]).timestamp(i64::from(time) * per_second));
    }
    producer.flush();
    let (mut reader, mut times) = (reader(&broker.address, "", "stamped", 1), Vec::new());
    while times.len() < 4 {
        next(&mut reader, |_, item| {
            let Item::Records(messages) = item else { panic!("expected records") };
            times.extend(records(messages, time).map(|record| record.timestamp()));
        });
    }
    assert_eq!(times, [Some(time); 4]);
}
