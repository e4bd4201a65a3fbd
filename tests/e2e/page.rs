//! The status page in Chromium. Other tests use `assert_banner` for the faults that they cause.

use std::time::Duration;

use serde_json::json;

use crate::support::broker::Broker;
use crate::support::process::output;
use crate::support::service::{Service, config};
use crate::support::{eventually, expect, now, project};
use crate::{World, python};

const MARKUP: &str = r#"<img src=x onerror=alert(1)>"'</script>{{ . }}\&a=#b"#;

/// Plays a scenario of `page.py`.
pub fn browse(scenario: &str, service: &Service, arguments: &[&str]) {
    let (url, screenshots) = (format!("http://127.0.0.1:{}/", service.port), project("target/screenshots"));
    std::fs::create_dir_all(&screenshots).unwrap();
    output(python("page.py").args([scenario, &url]).arg(screenshots).args(arguments));
}

pub fn assert_banner(service: &Service, task: &str, state: &str, words: &str) {
    browse("banner", service, &[task, state, words]);
}

#[test]
fn the_worst_of_200_versions_comes_first_and_updates_disturb_nothing() {
    let (broker, state) = (Broker::start(), tempfile::tempdir().unwrap());
    broker.create_topics(&[("wide", 1), ("shops", 1)]);
    let (producer, class) = (broker.producer(&[]), |number: u32| format!("{MARKUP} {}", number % 1000));
    let send = |topic, record: serde_json::Value, at| producer.send(topic, None, record.to_string(), at);
    for version in 0..200 {
        for case in 0..if version == 137 { 1100 } else { 20 } {
            let actual = if case < 1000 { version * 20 + case } else { 7 };
            let predicted = actual + u32::from(version == 137 && (case >= 1000 || case % 4 > 0));
            let (version, [prediction, outcome]) = (format!("v{version}"), [predicted, actual].map(class));
            send(
                "wide",
                json!({ "model": MARKUP, "version": version, "prediction": prediction, "outcome": outcome }),
                now(),
            );
        }
    }
    let sell = |shop: &str, is_caught: bool, at| {
        send("shops", json!({ "model": "gbm", "shop": shop, "prediction": is_caught, "outcome": 1 }), at);
    };
    (0..13).for_each(|shop| sell(&format!("small {shop} {}", "w".repeat(200)), false, now() - 600));
    (0..200).for_each(|case| sell("large", case < 120, now() - 600));
    (0..1000).for_each(|case| sell("sound", case < 950, now() - 600));
    producer.flush();
    let tasks = "tasks.wide = { classes = 'auto', predictions.topic = 'wide', outcomes.topic = '' }
        tasks.shops = { segments = ['shop'], wait = '1s', predictions.topic = 'shops', outcomes.topic = '' }";
    let service = Service::start(&config(&broker.address, &state, tasks));
    std::thread::scope(|scope| {
        let browser = scope.spawn(|| browse("crowd", &service, &[MARKUP]));
        while !browser.is_finished() {
            sell("sound", true, now());
            producer.flush();
            std::thread::sleep(Duration::from_millis(200));
        }
    });
}

#[test]
fn a_task_that_counts_nothing_says_why() {
    let mut world = World::new(1, 1);
    world.broker.create_topics(&[("empty", 1), ("strangers", 1)]);
    let producer = world.broker.producer(&[]);
    for id in 0..5 {
        producer.send("predictions", None, format!(r#"{{"id":{id},"p":1}}"#), now());
        producer.send("outcomes", None, format!(r#"{{"id":{id},"outcome":1}}"#), now());
        producer.send("strangers", None, format!(r#"{{"id":"x{id}","outcome":1}}"#), now());
    }
    producer.flush();
    let cases = [
        (
            "unanswered",
            "predictions.prediction = 'p'\noutcomes.topic = 'empty'",
            r#"No outcome has come in the topic "empty""#,
        ),
        ("unmatched", "predictions.prediction = 'p'\noutcomes.topic = 'strangers'", "No outcomes find a prediction"),
        (
            "waiting",
            "predictions.prediction = 'p'\nwait = '3d'",
            "once tasks.waiting.wait is over. For the first ones, that is in 3d",
        ),
        (
            "misnamed",
            "predictions.score = 'risk'",
            "field `risk` is missing or empty. Check tasks.misnamed.predictions.score",
        ),
        ("filtered", "predictions.where = { kind = 'a' }", "tasks.filtered.predictions.where keeps none"),
        ("silent", "predictions.topic = 'empty'", r#"No predictions are in the topic "empty""#),
    ];
    let tasks = String::from_iter(cases.map(|(name, settings, _)| format!("\n[tasks.{name}]\n{settings}")));
    let service = Service::start(&world.config(&format!("predictions.prediction = 'p'{tasks}")));
    cases.into_iter().for_each(|(name, _, words)| assert_banner(&service, name, "counting nothing", words));

    world.broker.stop();
    assert_banner(&service, "default", "cannot read", "Kafka at");
}

#[test]
fn a_standby_links_to_the_replica_that_has_the_figures() {
    let mut world = World::new(1, 1);
    world.send_new(50);
    let mut replicas = [(); 2].map(|()| Service::start(&world.config("")));
    let has_figures = |replica: &Service| replica.scrape().sum("figures_complete") == 1.0;
    eventually("one to lead", || expect(replicas.iter().filter(|replica| has_figures(replica)).count(), 1));
    replicas.sort_by_key(has_figures);
    browse("standby", &replicas[0], &[&format!("http://127.0.0.1:{}/", replicas[1].port)]);
}
