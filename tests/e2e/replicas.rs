use crate::support::metrics::Metrics;
use crate::support::service::Service;
use crate::support::{eventually, expect, http};
use crate::{LITTLE_MEMORY, World};

fn shards_owned(service: &Service) -> usize {
    service.scrape().select("shard_caught_up").len()
}

/// Sends another part of the traffic, whose pairs straddle the parts. Most of its ids do not fit in `LITTLE_MEMORY`.
fn in_parts(world: &mut World, parts: usize) -> impl FnMut(&mut World) + use<> {
    let events = world.invent(40_000);
    let mut parts = events.chunks(events.len().div_ceil(parts)).map(<[_]>::to_vec).collect::<Vec<_>>().into_iter();
    move |world| world.send(&parts.next().unwrap())
}

#[test]
fn one_to_three_to_two_replicas_share_the_partitions() {
    let mut world = World::new(6, 6);
    let (config, mut send_more) =
        (LITTLE_MEMORY.to_owned() + &world.config("co_partitioned = true"), in_parts(&mut world, 3));
    send_more(&mut world);
    let first = Service::start(&config);
    world.assert_exact(&[&first]);

    let (second, third) = (Service::spawn(&config), Service::spawn(&config));
    send_more(&mut world);
    eventually("an even spread", || expect([&first, &second, &third].map(shards_owned), [2; 3]));
    world.assert_exact(&[&first, &second, &third]);
    let exporters = [&first, &second, &third].map(|replica| !replica.scrape().select("recall").is_empty());
    assert_eq!(exporters.iter().filter(|&&exports| exports).count(), 1, "one replica exports the figures of all");

    first.stop();
    send_more(&mut world);
    world.assert_exact(&[&second, &third]);
    assert_eq!(Metrics::join([second.scrape(), third.scrape()]).sum("misplaced_ids"), 0.0);
}

#[test]
fn no_figure_is_exported_while_a_shard_is_missing() {
    let mut world = World::new(2, 2);
    let config = world.config("co_partitioned = true").replace("timeout.ms = 4000", "timeout.ms = 60000");
    world.send_new(500);
    let mut replicas = [Service::start(&config), Service::start(&config)];
    eventually("an even spread", || expect(replicas.each_ref().map(shards_owned), [1; 2]));
    world.assert_exact(&replicas.each_ref());
    replicas.sort_by_key(|replica| replica.scrape().select("figures_complete").is_empty());
    let [lead, other] = &replicas;

    other.process.signal("STOP");
    eventually("the figures to go", || expect(lead.scrape().get("figures_complete"), Some(0.0)));
    assert!(lead.scrape().select("pairs").is_empty());
    other.process.signal("CONT");
    world.assert_exact(&[lead, other]);
}

#[test]
fn a_standby_is_ready_and_a_rolling_deploy_loses_nothing() {
    let mut world = World::new(3, 2);
    let (config, mut send_more) = (LITTLE_MEMORY.to_owned() + &world.config(""), in_parts(&mut world, 3));
    let mut replicas = vec![Service::start(&config), Service::start(&config)];
    for _ in 0..2 {
        send_more(&mut world);
        world.assert_exact(&[&replicas[0], &replicas[1]]);
        eventually("one owner", || expect(replicas.iter().map(shards_owned).sum::<usize>(), 1));
        world.delete_records();
        replicas.push(Service::start(&format!("{config}\nwindows = ['10m', '7d']\nsegments = ['country']")));
        replicas.remove(0).stop();
    }
    send_more(&mut world);
    world.assert_exact(&[&replicas[0], &replicas[1]]);
}

#[test]
fn a_frozen_owner_is_replaced_and_exports_nothing_when_it_thaws() {
    let mut world = World::new(1, 2);
    let (config, mut send_more) = (LITTLE_MEMORY.to_owned() + &world.config(""), in_parts(&mut world, 3));
    send_more(&mut world);
    let frozen = Service::start(&config);
    let standby = Service::start(&config);
    assert_eq!((shards_owned(&frozen), shards_owned(&standby)), (1, 0));

    frozen.process.signal("STOP");
    send_more(&mut world);
    world.assert_exact(&[&standby]);
    frozen.process.signal("CONT");
    eventually("the old owner to stand by", || {
        assert!(frozen.scrape().select("pairs").is_empty());
        http::get_ok(frozen.port, "/readyz")
    });
    send_more(&mut world);
    world.assert_exact(&[&frozen, &standby]);

    standby.stop();
    world.assert_exact(&[&frozen]);
}

#[test]
fn a_false_claim_of_co_partitioning_is_caught() {
    let mut world = World::new(4, 3);
    let config = world.config("co_partitioned = true");
    assert!(Service::spawn(&config).refusal().contains("has 4 partitions and \"outcomes\" has 3"));

    world.broker.add_partitions("outcomes", 4);
    let (predictions, outcomes): (Vec<_>, Vec<_>) =
        world.invent(2000).into_iter().partition(|event| event.model.is_some());
    world.broker.producer(&[("partitioner", "murmur2")]).send_events(&predictions);
    world.broker.producer(&[("partitioner", "consistent")]).send_events(&outcomes);
    let service = Service::start(&config);
    let metrics = service.scrape();
    assert_eq!((metrics.sum("misplaced_ids"), metrics.select("recall").len()), (1.0, 0));
    service.stop();

    assert!(Service::spawn(&world.config("")).refusal().contains("it was made with co_partitioned = true"));
}
