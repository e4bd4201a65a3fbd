//! SIGHUP.

use crate::page::assert_banner;
use crate::support::service::Service;
use crate::support::{eventually, expect};
use crate::{WEEK, World};

#[test]
fn only_changed_tasks_restart_and_a_bad_file_changes_nothing() {
    let mut world = World::new(2, 1);
    world.send_new(200);
    let service = Service::start(&world.config("[tasks.changed]\n[tasks.removed]"));
    let pairs = |task: &str| service.scrape().sum(&format!(r#"pairs{{task="{task}",{WEEK}}}"#));
    let starts = |task: &str| service.process.log().matches(&format!(r#"assigned task="{task}""#)).count();
    let counted = pairs("default");
    assert!(counted > 0.0);

    let good = "[tasks.changed]\nmin_recall = 0.5\n[tasks.added]\n[tasks.lost]\noutcomes.topic = 'absent'";
    service.reload(&world.config(good));
    service.wait_for(r#"min_recall{task="changed"}"#, 0.5);
    service.wait_for(r#"topic_missing{task="lost",topic="absent"}"#, 1.0);
    eventually("the counts", || {
        expect(["default", "changed", "added", "removed"].map(pairs), [counted, counted, counted, 0.0])
    });
    assert_eq!(["default", "changed", "added"].map(starts), [1, 2, 1]);

    eventually("a checkpoint", || expect(world.stored("checkpoint").is_empty(), false));
    for (bad, words) in [
        (world.config("horizion = '1d'"), "did you mean `horizon`?"),
        (world.config("classes = ['0', '1']\npositive = '0'"), r#"binary with the positive class "1""#),
        (format!("max_memory = '77MB'\n{}", world.config("")), "max_memory: a change takes a restart"),
        ("[tasks".into(), "line 1"),
    ] {
        service.reload(&bad);
        service.process.wait_for_log(words);
    }
    service.wait_for("config_reload_failing", 1.0);
    assert_banner(&service, "lost", "cannot read", "The configuration was not reloaded");
    assert_eq!((["default", "changed"].map(starts), pairs("added")), ([1, 2], counted));

    service.reload(&world.config(""));
    service.wait_for("config_reload_failing", 0.0);
    world.send_new(100);
    world.assert_exact(&[&service]);
    assert_eq!(starts("default"), 1);
    service.stop();
}
