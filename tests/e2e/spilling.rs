//! Ids beyond memory, on a disk that fills up or loses files.

use std::os::unix::fs::FileExt;
use std::process::Command;

use crate::support::process::{Process, free_port, output};
use crate::support::service::{Service, command};
use crate::support::{BINARY, eventually, expect, http};
use crate::{LITTLE_MEMORY, World};

#[test]
fn a_lost_file_is_rebuilt_while_kafka_holds_everything_and_otherwise_stops_the_task() {
    let mut world = World::new(2, 1);
    let (config, events) = (LITTLE_MEMORY.to_owned() + &world.config(""), world.invent(40_000));
    let (first, rest) = events.split_at(events.len() / 2);
    world.send(first);
    Service::start(&config).stop();

    // The indexes are whole, so only a lookup finds the damage.
    for run in world.stored("ids") {
        std::fs::File::options().write(true).open(run).unwrap().write_all_at(&[0xff; 4000], 0).unwrap();
    }
    let service = Service::start(&config);
    world.send(rest);
    world.assert_exact(&[&service]);
    assert!(service.scrape().sum("damaged_checkpoints_total") > 0.0);
    assert!(service.stop().contains(".ids is damaged"));

    world.delete_records();
    let runs = world.stored("ids");
    runs.iter().for_each(|run| std::fs::rename(run, run.with_extension("aside")).unwrap());
    let refusal = Service::spawn(&config).refusal();
    assert!(refusal.contains(".ids is missing. Put that file back"), "{refusal}");
    runs.iter().for_each(|run| std::fs::rename(run.with_extension("aside"), run).unwrap());
    world.assert_exact(&[&Service::start(&config)]);
}

#[test]
fn a_really_full_disk_stops_the_reading_and_costs_no_count() {
    let mut world = World::new(2, 1);
    world.send_new(40_000);
    let ((_, config), port) = (command("run", &(LITTLE_MEMORY.to_owned() + &world.config(""))), free_port());
    let script = r#"mount -t tmpfs -o size=40m none "$1" && head -c 41000000 /dev/zero >"$1/ballast" && exec "$2" run --config "$3""#;
    let mut unshare = Command::new("unshare");
    unshare.args(["-rm", "sh", "-c", script, "sh"]).args([world.state.path(), BINARY.as_ref(), config.path()]);
    let process = Process::spawn(unshare.env("STREAMEVAL_LISTEN", format!("127.0.0.1:{port}")));
    let service = Service::adopt(port, process, config);
    service.process.wait_for_log("reading waits for the disk");
    service.wait_for("disk_failing", 1.0);
    assert!(service.process.log().contains("No space left") && http::get_ok(port, "/readyz").is_err());

    output(Command::new("rm").arg(format!(
        "/proc/{}/root{}/ballast",
        service.process.id(),
        world.state.path().display()
    )));
    world.assert_exact(&[&service]);
    eventually("the alert to clear", || expect(service.scrape().sum("disk_failing"), 0.0));
}

#[test]
fn past_max_disk_the_service_thins_and_says_so() {
    let mut world = World::new(2, 1);
    world.send_new(100_000);
    let service = Service::start(&format!("{LITTLE_MEMORY}max_disk = '2MB'\n{}", world.config("")));
    service.process.wait_for_log("only a sample of the oldest is kept");
    eventually("the ids to fit", || expect(service.scrape().sum("disk_used_ratio") < 1.0, true));
    let (metrics, truth) = (service.scrape(), crate::Setting::WEEK.cells(&world.sent, 0..=u32::MAX));
    assert!(metrics.sum("admitted_ratio") < 1.0 && metrics.sum("forgotten_early_total") > 0.0);
    let share = metrics.cells(crate::WEEK).values().sum::<u64>() as f64 / truth.values().sum::<u64>() as f64;
    assert!((0.93..1.07).contains(&share), "{share}");
}
