use rdkafka::producer::Producer as _;

use crate::World;
use crate::support::broker::TIMEOUT;
use crate::support::service::{Service, command};
use crate::support::{http, now};

#[test]
fn check_names_each_likely_mistake_with_its_fix_and_touches_nothing() {
    let world = World::new(2, 1);
    let (producer, start) = (world.broker.producer(&[]), now());
    for id in 0..3000 {
        producer.send(
            "predictions",
            None,
            format!(r#"{{"id":"tx-{id}","model":"gbm","response":{{"prediction":{}}}}}"#, id % 2),
            start - 7200,
        );
    }
    for id in 0..100 {
        producer.send("outcomes", None, format!(r#"{{"id":{id},"payment":"tx-{id}","outcome":1}}"#), start);
    }
    producer.flush();

    const PATH: &str = "predictions.prediction = 'response.prediction'\n";
    const IDS: &str = "outcomes.id = 'payment'\n";
    for (settings, counts, words) in [
        (
            &[""][..],
            false,
            &[
                "No record has `prediction`",
                "perhaps to \"response.prediction\"",
                "The fields are: id, model, response.prediction",
            ][..],
        ),
        (&[PATH], false, &["No outcomes find a prediction", "outcomes.id must give the same text"]),
        (
            &[PATH, IDS],
            true,
            &[
                "100 of 100 outcomes find a prediction",
                "label delay  median 2h",
                "gbm",
                "set tasks.default.default_outcome = \"0\"",
            ],
        ),
        (
            &[PATH, IDS, "horizon = '1h'"],
            false,
            &["100% of outcomes come after the horizon", "Set tasks.default.horizon to"],
        ),
        (&[PATH, IDS, "classes = ['a', 'b', 'c']"], false, &["The records have: 0, 1. Set tasks.default.classes"]),
        (&[PATH, IDS, "wait = '1d'\ndefault_outcome = 0"], true, &["No mistakes found"]),
        (&["outcomes.topic = 'labels'"], false, &["the topic \"labels\" does not exist"]),
    ] {
        let (mut check, _file) = command("check", &world.config(&settings.concat()));
        let done = check.args(["--records", "200"]).output().unwrap();
        let said = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
        assert!(
            done.status.success() == counts && words.iter().all(|words| said.contains(words)),
            "{settings:?}:\n{said}"
        );
    }
    assert_eq!(
        (std::fs::read_dir(&world.state).unwrap().count(), world.broker.committed("streameval", "predictions")),
        (0, 0)
    );
}

#[test]
fn check_the_log_and_the_page_give_one_diagnosis() {
    let world = World::new(1, 1);
    let (producer, start) = (world.broker.producer(&[]), now());
    for id in 0..400 {
        let (chance, at) = (f64::from(id % 100) / 100.0, start - 4000 + id * 10);
        let (logit, confidence) = (chance * 10.0 - 5.0, chance.max(1.0 - chance));
        let fields =
            format!(r#""logit":{logit},"confidence":{confidence},"class":{},"days":20513,"pod":{id}"#, chance >= 0.5);
        producer.send("predictions", None, format!(r#"{{"id":{id},{fields}}}"#), at);
        producer.send("outcomes", None, format!(r#"{{"id":{id},"other":"x{id}","outcome":{}}}"#, id % 2), at);
    }
    producer.flush();

    const CLASS: &str = "predictions.prediction = 'class'\n";
    for (settings, counts, words) in [
        (&["predictions.score = 'logit'"][..], false, "set tasks.default.threshold"),
        (&[CLASS, "predictions.score = 'confidence'"], true, "set tasks.default.predictions.score_of"),
        (&[CLASS, "predictions.version = 'pod'"], true, "count together as default __other__"),
        (&[CLASS, "predictions.timestamp = 'days'"], false, "is too old for any window"),
        (&[CLASS, "outcomes.id = 'other'"], false, "No outcomes find a prediction"),
        (&[CLASS, "classes = 'auto'"], false, "no class in common"),
    ] {
        let config = world.config(&settings.concat());
        let (mut check, _file) = command("check", &config);
        let done = check.output().unwrap();
        let said = String::from_utf8(done.stdout).unwrap();
        assert!(
            done.status.success() == counts && said.contains(words) && !said.contains("No mistakes"),
            "{settings:?}:\n{said}"
        );
        assert_eq!(said.contains("must give the same text"), words.contains("No outcomes"), "{said}");

        let service = Service::start(&config);
        service.process.wait_for_log(words);
        assert!(http::get_ok(service.port, "/status.json").unwrap().contains(words));
        service.stop();
        std::fs::remove_dir_all(world.state.path().join("streameval")).unwrap();
    }
}

#[test]
fn check_sees_an_open_transaction_a_feed_that_began_late_and_state_that_would_be_refused() {
    let world = World::new(1, 1);
    let (producer, start) = (world.broker.producer(&[]), now());
    for id in 0..100 {
        let at = start - 100_000 + id * 1000;
        producer.send("predictions", None, format!(r#"{{"id":{id},"prediction":1}}"#), at);
        if id >= 90 {
            producer.send("outcomes", None, format!(r#"{{"id":{id},"outcome":1}}"#), at + 60);
        }
    }
    producer.flush();
    let stuck = world.broker.producer(&[("transactional.id", "stuck")]);
    stuck.0.init_transactions(TIMEOUT).and_then(|()| stuck.0.begin_transaction()).unwrap();
    stuck.send("outcomes", None, r#"{"id":1,"outcome":1}"#, start);
    stuck.flush();
    let said = |settings: &str| {
        let (mut check, _file) = command("check", &world.config(settings));
        let done = check.output().unwrap();
        String::from_utf8([done.stdout, done.stderr].concat()).unwrap()
    };
    let found = said("wait = '1h'\ndefault_outcome = 0");
    assert!(found.contains("behind a transaction") && found.contains("begin 26h after the predictions"), "{found}");

    Service::start(&world.config("")).stop();
    assert!(said("positive = 0").contains("the task was binary with the positive class \"1\""));
}

#[test]
fn check_projects_memory_and_disk_from_the_rate() {
    let (world, start) = (World::new(2, 1), now() - 1000);
    let producer = world.broker.producer(&[]);
    for id in 0..=10_000 {
        producer.send("predictions", None, format!(r#"{{"id":{id},"prediction":1,"outcome":1}}"#), start + id / 10);
    }
    producer.flush();
    for (limits, words) in [
        ("max_memory = '10GB'", "864,086 predictions a day, kept for 150d, take 6.4 GB of memory"),
        ("max_memory = '1GB'\nmax_disk = '10GB'", "take all 1.0 GB of max_memory, and 4.1 GB of disk"),
        ("max_memory = '1GB'\nmax_disk = '1GB'", "set max_disk = \"4.4 GB\""),
    ] {
        let (mut check, _file) = command("check", &format!("{limits}\n{}", world.config("")));
        let said = String::from_utf8(check.args(["--records", "200"]).output().unwrap().stdout).unwrap();
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn check_proposes_a_task_that_counts_for_two_unknown_topics() {
    let world = World::new(1, 1);
    let (producer, at) = (world.broker.producer(&[]), now() - 600);
    for id in 0..400 {
        let (risk, verdict) = (f64::from(id % 100) / 100.0, if id % 100 > 80 { "fraud" } else { "legit" });
        let record = format!(r#"{{"payment":"p{id}","model_name":"gbm","out":{{"risk":{risk}}},"scored_at":{at}}}"#);
        producer.send("predictions", None, record, at);
        producer.send("outcomes", Some(&format!("p{id}")), format!(r#"{{"verdict":"{verdict}"}}"#), at + 60);
    }
    producer.flush();
    let (mut check, _file) = command("check", &format!("kafka.brokers = '{}'", world.broker.address));
    let proposal = crate::support::process::output(check.args(["predictions", "outcomes"]));
    assert!(proposal.contains(r#"positive = "fraud""#) && proposal.contains(r#"id = "$key""#), "{proposal}");
    let (mut check, _file) = command("check", &proposal);
    let said = crate::support::process::output(&mut check);
    assert!(said.contains("400 of 400 outcomes find a prediction") && said.contains("gbm"), "{proposal}{said}");
}
