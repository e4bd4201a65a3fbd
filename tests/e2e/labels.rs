//! Selective labels, several sources, repairs, comparisons and examples, through Kafka.

use serde_json::Value;

use crate::support::service::{Service, command};
use crate::support::{eventually, expect, http, now};
use crate::{WEEK, World};

/// The exit code, and all that was printed.
fn run(subcommand: &str, config: &str, arguments: &[&str]) -> (Option<i32>, String) {
    let (mut command, _file) = command(subcommand, config);
    let done = command.args(arguments).output().unwrap();
    (done.status.code(), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
}

fn ids_of_examples(service: &Service, config: &str, kind: &str) -> Vec<String> {
    let url = format!("http://127.0.0.1:{}", service.port);
    let (code, said) = run("examples", config, &["--url", &url, "--kind", kind, "--format", "json"]);
    assert_eq!(code, Some(0), "{said}");
    let answer: Value = serde_json::from_str(&said).unwrap();
    let mut ids: Vec<_> = answer["examples"].as_array().unwrap().iter().map(|found| found["id"].to_string()).collect();
    ids.sort();
    ids
}

#[test]
fn two_sources_a_retraction_and_a_later_ignore_give_exact_counts_and_examples() {
    let world = World::new(2, 1);
    world.broker.create_topics(&[("chargebacks", 3)]);
    let (producer, start) = (world.broker.producer(&[]), now() - 5000);
    let send =
        |topic, id, fields: &str, at| producer.send(topic, Some(&format!("secret-{id}")), format!("{{{fields}}}"), at);
    for id in 0..100 {
        let flagged = u8::from(id < 40);
        send("predictions", id, &format!(r#""prediction":{flagged},"w":{},"eur":10"#, 1 + flagged), start);
        send("outcomes", id, &format!(r#""outcome":{flagged}"#), start + 100);
    }
    // Three misses, of which one is reversed, and a bad job that calls ten hits honest.
    (40..43).for_each(|id| send("chargebacks", id, r#""status":"opened""#, start + 200));
    send("chargebacks", 42, r#""status":"reversed""#, start + 300);
    (0..10).for_each(|id| send("outcomes", id, r#""outcome":0"#, start + 1000));
    producer.flush();

    let config = |ignore: &str| {
        world.config(&format!(
            "predictions = {{ weight = 'w', amount = 'eur' }}
            [[tasks.default.outcomes]]
            topic = 'outcomes'
            {ignore}
            [[tasks.default.outcomes]]
            topic = 'chargebacks'
            outcome = {{ value = 1 }}
            retract = {{ status = 'reversed' }}"
        ))
    };
    let assert_cells = |service: &Service, wanted: [f64; 4]| {
        eventually("the cells", || {
            let (metrics, cells) = (service.scrape(), [(1, 1), (0, 1), (1, 0), (0, 0)]);
            let cell =
                |(actual, predicted)| format!(r#"confusion{{{WEEK},actual="{actual}",predicted="{predicted}"}}"#);
            expect(cells.map(|at| metrics.sum(&cell(at))), wanted)
        });
    };
    let service = Service::start(&config(""));
    assert_cells(&service, [60.0, 20.0, 2.0, 57.0]);
    assert_eq!(service.scrape().sum(&format!("amount_recall{{{WEEK}}}")), 600.0 / 620.0);
    assert_eq!(ids_of_examples(&service, &config(""), "miss"), [r#""secret-40""#, r#""secret-41""#]);
    assert_eq!(ids_of_examples(&service, &config(""), "false-alarm").len(), 10);
    for path in ["/examples", "/status.json", "/metrics"] {
        let body = http::get_ok(service.port, path).unwrap();
        assert!(body.contains("default") && !body.contains("secret-"), "{path}: {body}");
    }
    service.stop();

    world.delete_records();
    let [from, to] = [900, 1100].map(|after| jiff::Timestamp::from_second((start + after).into()).unwrap());
    let repaired = config(&format!("ignore = [{{ from = '{from}', to = '{to}' }}]"));
    let service = Service::start(&repaired);
    assert_cells(&service, [80.0, 0.0, 2.0, 57.0]);
    assert_eq!(ids_of_examples(&service, &repaired, "false-alarm"), [""; 0]);
    world.broker.delete_records("chargebacks");
    assert_eq!(ids_of_examples(&service, &repaired, "miss"), ["null"; 2]);
}

#[test]
fn an_example_names_its_element_of_a_record_that_holds_many() {
    let world = World::new(1, 1);
    let producer = world.broker.producer(&[]);
    producer.send("predictions", None, r#"{"id":"r1","rows":[1,0,1]}"#, now());
    producer.send("outcomes", None, r#"{"id":"r1","rows":[1,1,1]}"#, now());
    producer.flush();
    let fields = "each = 'rows', id = ['id', '$index']";
    let config = world.config(&format!(
        "predictions = {{ {fields}, prediction = '$item' }}\noutcomes = {{ {fields}, outcome = '$item' }}"
    ));
    let service = Service::start(&config);
    service.wait_for(&format!("pairs{{{WEEK}}}"), 3.0);
    assert_eq!(ids_of_examples(&service, &config, "miss"), [r#"["r1","1"]"#]);
}

#[test]
fn a_running_service_passes_fails_and_withholds_its_verdict() {
    let world = World::new(2, 2);
    let (producer, at) = (world.broker.producer(&[]), now() - 600);
    for id in 0..3000 {
        for (version, misses) in [("old", 20), ("worse", 26), ("better", 17)] {
            let flagged = u8::from(id % 100 >= misses);
            let prediction = format!(r#"{{"id":{id},"model":"gbm","version":"{version}","prediction":{flagged}}}"#);
            producer.send("predictions", None, prediction, at);
        }
        producer.send("outcomes", None, format!(r#"{{"id":{id},"outcome":1}}"#), at + 60);
    }
    producer.flush();
    let service = Service::start(&world.config(""));
    service.wait_for(&format!("pairs{{{WEEK}}}"), 9000.0);

    let url = format!("http://127.0.0.1:{}", service.port);
    for (candidate, verdict, code) in [("better", "pass", 0), ("worse", "fail", 3), ("absent", "inconclusive", 4)] {
        let body = http::get_ok(service.port, &format!("/compare?baseline=gbm/old&candidate=gbm/{candidate}")).unwrap();
        let answer: Value = serde_json::from_str(&body).unwrap();
        assert!(answer["verdict"] == verdict && (answer["paired"] == true || code == 4), "{body}");
        let mut compare = std::process::Command::new(crate::support::BINARY);
        let done = compare.args(["compare", "gbm/old", &format!("gbm/{candidate}"), "--url", &url]).output().unwrap();
        assert_eq!(done.status.code(), Some(code), "{done:?}");
    }
    let (status, body) = http::get(service.port, "/compare?baseline=gbm/old&candidate=gbm/worse&window=3h").unwrap();
    assert!(status == 400 && body.contains("its windows are"), "{status} {body}");
}

#[test]
fn check_the_page_and_the_metric_name_selective_reviews_until_the_setting_is_made() {
    let world = World::new(1, 1);
    let (producer, at) = (world.broker.producer(&[]), now() - 7200);
    for id in 0..8000 {
        let (flagged, at) = (id % 20 == 0, at + id / 2);
        producer.send("predictions", None, format!(r#"{{"id":{id},"prediction":{flagged}}}"#), at);
        if flagged || id % 40 == 1 {
            let outcome = if flagged { id % 100 > 0 } else { id % 400 == 1 };
            producer.send("outcomes", None, format!(r#"{{"id":{id},"outcome":{outcome}}}"#), at + 60);
        }
    }
    producer.flush();
    const ADVICE: &str = "tasks.default.sampled_outcomes = true";
    for (setting, is_selective, recall) in
        [("", true, 320.0 / 340.0), ("sampled_outcomes = true", false, 320.0 / 1080.0)]
    {
        let (_, said) = run("check", &world.config(setting), &[]);
        assert_eq!(said.contains(ADVICE), is_selective, "{said}");
        let service = Service::start(&world.config(setting));
        service.wait_for(&format!("pairs{{{WEEK}}}"), 600.0);
        let metrics = service.scrape();
        assert_eq!(metrics.sum("outcomes_selective") == 1.0, is_selective);
        assert!((metrics.sum(&format!("recall{{{WEEK}}}")) - recall).abs() < 1e-9);
        eventually("the page", || expect(http::get_ok(service.port, "/status.json")?.contains(ADVICE), is_selective));
        service.stop();
    }
}
