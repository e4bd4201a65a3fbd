//! State and Kafka disagreeing, and stores that fail.

use std::process::Command;

use crate::page::assert_banner;
use crate::support::model::Event;
use crate::support::process::{Process, free_port, output};
use crate::support::service::{Service, command, config};
use crate::support::{eventually, expect, fetched, now};
use crate::{LITTLE_MEMORY, WEEK, World};

fn at_least_one(service: &Service, selector: &str) {
    eventually(selector, || expect(service.scrape().sum(selector) >= 1.0, true));
}

#[test]
fn checkpoints_go_to_s3_and_its_outage_is_ridden_out() {
    let (mut world, data) = (World::new(2, 2), tempfile::tempdir().unwrap());
    let identity = r#"{"identities": [{"name": "test", "credentials": [{"accessKey": "test", "secretKey": "hunter2"}], "actions": ["Admin", "Read", "Write", "List"]}]}"#;
    std::fs::write(data.path().join("s3.json"), identity).unwrap();
    let ports = [
        "master.port",
        "master.port.grpc",
        "volume.port",
        "volume.port.grpc",
        "filer.port",
        "filer.port.grpc",
        "s3.port",
        "s3.port.grpc",
    ]
    .map(|name| (name, free_port()));
    let endpoint = format!("http://127.0.0.1:{}", ports[6].1);
    let start_store = || {
        let mut weed = Command::new(fetched("seaweedfs/bin/weed"));
        weed.current_dir(&data).args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=20",
        ]);
        Process::spawn(weed.args(ports.map(|(name, port)| format!("-{name}={port}"))))
    };
    let environment = [
        ("AWS_ENDPOINT", &*endpoint),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "hunter2"),
        ("AWS_REGION", "us-east-1"),
    ];
    let config = config(&world.broker.address, "s3://state/some/prefix", "");

    // Enough ids for a checkpoint of several parts.
    let events = world.invent(220_000);
    let (first, rest) = events.split_at(events.len() - 60_000);
    world.send(first);
    let service = Service::with("run", &config, &environment);
    service.process.wait_for_log("cannot read the state in s3://state");
    assert!(service.scrape().select("pairs").is_empty(), "an unreachable store is no reason to start empty");
    let store = start_store();
    let mut create_bucket = Command::new("curl");
    create_bucket.args([
        "--silent",
        "--fail",
        "--noproxy",
        "*",
        "--retry",
        "60",
        "--retry-delay",
        "1",
        "--retry-all-errors",
        "-X",
        "PUT",
    ]);
    output(create_bucket.args([
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "--user",
        "test:hunter2",
        &format!("{endpoint}/state"),
    ]));
    let service = service.ready();
    eventually("a commit", || expect(world.broker.committed("streameval", "outcomes") > 0, true));

    drop(store);
    world.send(&rest[..1000]);
    at_least_one(&service, "checkpoint_failing");
    world.assert_exact(&[&service]);
    let _store = start_store();
    service.wait_for("checkpoint_failing", 0.0);
    assert!(!service.stop().contains("hunter2"));

    world.delete_records();
    let (config, (before_kill, after_kill)) = (LITTLE_MEMORY.to_owned() + &config, rest[1000..].split_at(40_000));
    let owner = Service::with("run", &config, &environment).ready();
    let standby = Service::with("run", &config, &environment).ready();
    world.send(before_kill);
    world.assert_exact(&[&owner, &standby]);
    let outcomes = world.sent.iter().filter(|event| event.model.is_none()).count() as i64;
    eventually("a commit of all", || expect(world.broker.committed("streameval", "outcomes"), outcomes));
    let (mut import, _file) = command("import", &config);
    let refusal = import.arg("-").envs(environment).output().unwrap().stderr;
    assert!(String::from_utf8(refusal).unwrap().contains("stop every replica first"));

    // The standby has none of the files, and nearly every event needs an id from them.
    let [owner, standby] =
        if owner.scrape().sum("join_disk_bytes") > 0.0 { [owner, standby] } else { [standby, owner] };
    owner.process.signal("KILL");
    world.send(after_kill);
    world.assert_exact(&[&standby]);
    assert!(
        standby.scrape().sum("join_disk_bytes") > 5e6 && standby.process.log().contains("resuming from a checkpoint")
    );
}

#[test]
fn a_folder_that_cannot_be_written_and_a_damaged_checkpoint_cost_no_count() {
    let mut world = World::new(1, 1);
    let (config, folder, aside) =
        (world.config(""), world.state.path().join("streameval/default"), world.state.path().join("aside"));
    world.send_new(300);
    let service = Service::start(&config);
    eventually("a commit", || expect(world.broker.committed("streameval", "outcomes") > 0, true));

    std::fs::rename(&folder, &aside).and_then(|()| std::fs::write(&folder, "in the way")).unwrap();
    world.send_new(300);
    at_least_one(&service, "checkpoint_failing");
    assert_banner(&service, "default", "needs attention", "Checkpoints are failing");
    world.assert_exact(&[&service]);
    std::fs::remove_file(&folder).and_then(|()| std::fs::rename(&aside, &folder)).unwrap();
    service.wait_for("checkpoint_failing", 0.0);
    assert!(service.stop().contains("checkpoints are being written again"));

    let newest = world.stored("checkpoint").pop().unwrap();
    std::fs::File::options().write(true).open(newest).unwrap().set_len(5000).unwrap();
    let service = Service::start(&config);
    world.assert_exact(&[&service]);
    assert_eq!(service.scrape().sum("damaged_checkpoints_total"), 1.0);
}

#[test]
fn outcomes_lost_to_retention_are_reported_and_never_defaulted() {
    let mut world = World::new(1, 1);
    let config = world.config("wait = '1s'\ndefault_outcome = 0");
    let events =
        |ids: std::ops::Range<u32>, model, at| ids.map(|id| Event { id, at, class: 1, model }).collect::<Vec<_>>();
    world.send(&events(0..100, Some(0), now()));
    Service::start(&config).stop();

    world.send(&events(0..60, None, now()));
    world.broker.delete_records("outcomes");
    world.send(&events(60..70, None, now()));
    let service = Service::start(&config);
    assert_eq!(service.scrape().sum(r#"lost_records_total{topic="outcomes"}"#), 60.0);

    // Silence after the gap is silence again.
    world.send(&events(100..105, Some(0), now() + 2));
    eventually("the defaults", || {
        world.send(&events(69..70, None, now()));
        expect(service.scrape().cells(WEEK), [(("m0".into(), 1, 1), 10), (("m0".into(), 0, 1), 5)].into())
    });
    assert_eq!(service.scrape().sum(&format!("withheld_defaults{{{WEEK}}}")), 90.0);
}

#[test]
fn missing_state_is_rebuilt_aloud_and_foreign_state_is_refused() {
    let mut world = World::new(2, 1);
    let config = world.config("");
    world.send_new(200);
    Service::start(&config).stop();
    world.delete_records();
    let lost = std::mem::take(&mut world.sent).len();
    world.send_new(200);

    std::fs::remove_dir_all(world.state.path().join("streameval")).unwrap();
    let service = Service::start(&config);
    world.assert_exact(&[&service]);
    assert_eq!(service.scrape().sum("lost_records_total"), lost as f64);
    assert!(service.stop().contains("progress that no checkpoint accounts for"));

    assert!(
        Service::spawn(&world.config("predictions.id = 'other'")).refusal().contains("its ids were made from `id`")
    );
    let elsewhere = World::new(2, 1);
    assert!(
        Service::spawn(&config.replace(&world.broker.address, &elsewhere.broker.address))
            .refusal()
            .contains("another Kafka cluster")
    );

    let service = Service::start(&config);
    world.broker.delete_topic("outcomes");
    service.process.wait_for_log("does not exist");
    world.broker.create_topics(&[("outcomes", 1)]);
    for service in [service, Service::spawn(&config)] {
        assert!(service.refusal().contains("deleted and created again"));
    }
}

#[test]
fn fixing_a_wrong_path_reads_the_topic_again() {
    let mut world = World::new(1, 1);
    world.send_new(200);
    let service = Service::start(&world.config("outcomes.outcome = 'label'"));
    assert_eq!(service.scrape().sum("pairs"), 0.0);
    service.stop();
    Service::start(&world.config(""))
        .wait_for_cells(WEEK, &crate::support::model::Setting::WEEK.cells(&world.sent, 0..=u32::MAX));
}

#[test]
fn records_deleted_under_a_running_service_are_counted_as_lost() {
    let mut world = World::new(1, 1);
    let service = Service::start(&world.config(""));
    service.process.signal("STOP");
    // Far more than one fetch, which may already be on its way.
    world.send_new(10_000);
    world.delete_records();
    world.send_new(100);
    service.process.signal("CONT");
    eventually("every record to be accounted for", || {
        let metrics = service.scrape();
        expect(metrics.sum("events_total") + metrics.sum("lost_records_total"), world.sent.len() as f64)
    });
    assert!(service.scrape().sum("lost_records_total") > 0.0);
    assert_banner(&service, "default", "needs attention", "Retention removed records");
}
