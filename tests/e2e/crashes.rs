use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use crate::support::service::Service;
use crate::{LITTLE_MEMORY, World};

#[test]
fn twenty_kills_under_load_change_no_count() {
    let mut world = World::new(3, 2);
    let (events, config, done) = (world.invent(150_000), world.config(""), AtomicBool::new(false));
    let producer = world.broker.producer(&[("compression.type", "lz4")]);
    let (sent, resumed) = std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            let parts = events.chunks(100).take_while(|_| !done.load(Ordering::Relaxed));
            parts
                .inspect(|part| producer.send_events(part))
                .inspect(|_| sleep(Duration::from_millis(20)))
                .map(<[_]>::len)
                .sum::<usize>()
        });
        let kill = |_| {
            // Most runs have nearly every id on disk, and are killed among spills and merges.
            let memory = if world.rng.u8(..4) > 0 { LITTLE_MEMORY } else { "" };
            let service = Service::spawn(&(memory.to_owned() + &config.replace("4000", "2000")));
            service.process.wait_for_log("assigned");
            sleep(Duration::from_millis(world.rng.u64(..2500)));
            usize::from(service.process.log().contains("resuming from a checkpoint"))
        };
        let resumed: usize = (0..20).map(kill).sum();
        done.store(true, Ordering::Relaxed);
        (load.join().unwrap(), resumed)
    });
    assert!(resumed >= 5, "only {resumed} runs began from a checkpoint");
    world.sent = events[..sent].to_vec();
    let service = Service::start(&config);
    world.assert_exact(&[&service]);
    assert!(service.scrape().sum("join_disk_bytes") > 0.0);
    assert_eq!(service.scrape().sum("damaged_checkpoints_total"), 0.0);
}

#[test]
fn a_broker_restart_is_ridden_out_with_the_counts_on_show() {
    let mut world = World::new(2, 3);
    let events = world.invent(4000);
    let (before, after) = events.split_at(events.len() / 2);
    world.send(before);
    let service = Service::start(&world.config(""));

    world.broker.stop();
    service.process.wait_for_log("lost touch with the consumer group");
    service.wait_for("kafka_up", 0.0);
    world.assert_exact(&[&service]);

    world.broker.resume();
    world.send(after);
    world.assert_exact(&[&service]);
    service.wait_for("kafka_up", 1.0);
    let service = service.ready();

    world.broker.stop();
    service.stop();
}
