//! Bad settings stop start-up with their key and a fix, and secrets stay secret.

use streameval::config::Config;

use crate::support::service::Service;

fn refusal(toml: &str, environment: &[(&str, &str)]) -> String {
    let state = tempfile::tempdir().unwrap();
    let defaults = [("STREAMEVAL_STATE", state.path().to_str().unwrap()), ("STREAMEVAL_KAFKA__BROKERS", "127.0.0.1:1")];
    Service::with("run", toml, &[&defaults, environment].concat()).refusal()
}

#[test]
fn a_bad_setting_is_named_with_its_fix() {
    for (setting, words) in [
        ("horizion = '3d'", "tasks.t.horizion: unknown key; did you mean `horizon`?"),
        ("horizon = 'soon'", "tasks.t.horizon: \"soon\" is not a duration; write"),
        ("horizon = 7", "tasks.t.horizon: \"7\" is not a duration"),
        ("windows = ['60m', '1h']", "tasks.t.windows: \"60m\" and \"1h\" are the same length"),
        ("windows = []", "tasks.t.windows: list from 1"),
        ("classes = ['ham', 'spam']", "tasks.t.positive: with two classes, say which"),
        ("classes = ['a', 'b', 'c']\npositive = 'a'", "tasks.t.positive: only a task with two"),
        ("classes = ['a', 'A']", "tasks.t.classes: \"A\" is listed twice"),
        ("default_outcome = 0", "tasks.t.default_outcome: it needs `wait`"),
        ("wait = '1h'\ndefault_outcome = 'legit'", "tasks.t.default_outcome: \"legit\" is not among the classes"),
        ("threshold = 'high'", "tasks.t.threshold: expected"),
        ("min_recall = 70", "tasks.t.min_recall: expected a share"),
        ("costs = { false_positive = 1 }", "false_negative"),
        ("predictions.score = 'a[x'", "tasks.t.predictions: \"a[x\" is not a path"),
        ("predictions.id = '$keys'", "tasks.t.predictions.id: \"$keys\" is unknown"),
        ("predictions.prediction = '$item'", "tasks.t.predictions.each: set it"),
        ("predictions.format = 'avro'", "tasks.t.predictions.format: it needs schema_registry.url"),
        ("outcomes.model = 'm'", "tasks.t.outcomes.model: outcomes have no such field"),
        ("outcomes.amount = 'eur'", "tasks.t.outcomes.amount: outcomes have no such"),
        ("predictions.retract = { a = 1 }", "tasks.t.predictions.retract: predictions have no such"),
        ("costs = { false_positive = 1, false_negative = 'amount' }", "needs predictions.amount"),
        ("sampled_outcomes = true\nwait = '1h'\ndefault_outcome = 0", "tasks.t.sampled_outcomes: it needs a real"),
        ("outcomes = [{ topic = 'a' }, { topic = 'a' }]", "tasks.t.outcomes[1].topic: \"a\" is another source's"),
        ("outcomes = [{ topic = 'a' }, { topic = 'b', idd = 'x' }]", "did you mean `id`?"),
        ("outcomes.ignore = [{ from = '2026-03-02', to = '2026-03-01' }]", "tasks.t.outcomes.ignore: "),
        ("outcomes.outcome = { value = 2 }", "tasks.t.outcomes.outcome: \"2\" is not among"),
    ] {
        let error = refusal(&format!("[tasks.t]\n{setting}"), &[]);
        assert!(error.contains(words), "{setting}: {error}");
    }
    for (variable, value, words) in [
        ("STREAMEVAL_MAX_MEMORY", "lots", "max_memory: \"lots\" is not a size"),
        ("STREAMEVAL_KAFKA__BROKER", "x", "kafka.broker: unknown key; did you mean `brokers`?"),
        ("STREAMEVAL_STATE", "ftp://x/y", "state: ftp:// is not supported"),
        ("STREAMEVAL_KAFKA__PROPERTIES__ISOLATION_LEVEL", "read_uncommitted", "only committed records are counted"),
    ] {
        let error = refusal("", &[(variable, value)]);
        assert!(error.contains(words), "{variable}: {error}");
    }
}

#[test]
fn no_error_repeats_a_secret() {
    for toml in [
        "[kafka.properties]\n'sasl.password' = hunter2",
        "[kafka.properties]\n'sasl.pasword' = 'hunter2'",
        "[kafka]\nproperties = 'sasl.password=hunter2'",
        "kafka = 'hunter2'",
        "[schema_registry]\nurl = 'https://me:hunter2@registry'",
        "[kafka.properties]\n'security.protocol' = 'ssl'\n'ssl.key.pem' = 'hunter2'",
    ] {
        let error = refusal(toml, &[]);
        assert!(error.contains("error: ") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn overrides_reach_any_key_and_secrets_arrive_unchanged() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, " 1e3 \n").unwrap();
    let toml = format!(
        "[kafka.properties]\nsasl.password = 'old'\n'ssl.key.password' = {{ file = {:?} }}\n[tasks.Fraud-V2]",
        file.path()
    );
    let set = |keys: &str, value: &str| (keys.split("__").map(Into::into).collect(), value.into());
    let config = Config::parse(
        &toml,
        &[set("kafka__properties__sasl_password", "007"), set("tasks__fraud_v2__windows", "1h, 10m")],
    )
    .unwrap();
    assert_eq!(
        ["sasl.password", "ssl.key.password"].map(|name| config.kafka.properties[name].expose()),
        ["007", " 1e3 "]
    );
    assert_eq!(
        config.task(Some("Fraud-V2")).unwrap().rules.windows.iter().map(|window| window.length).collect::<Vec<_>>(),
        [600, 3600]
    );
    assert!(!format!("{:?}", config.kafka).contains("007"));
}

#[test]
fn an_absent_broker_is_said_plainly_and_waited_for() {
    let state = tempfile::tempdir().unwrap();
    let config = format!("state = {:?}\nkafka.brokers = '127.0.0.1:1'", state.path());
    let service = Service::with("run", &config, &[("STREAMEVAL_PORT", "tcp://set-by-kubernetes")]);
    service.process.wait_for_log("cannot reach Kafka at 127.0.0.1:1");
    let status = |path| crate::support::http::get(service.port, path).unwrap().0;
    assert_eq!((status("/healthz"), status("/readyz"), service.scrape().get("kafka_up")), (200, 503, Some(0.0)));
    service.stop();
}

#[test]
fn the_manual_lists_every_metric() {
    let manual = std::fs::read_to_string(crate::support::project("docs/metrics.md")).unwrap();
    for name in streameval::export::Metric::ALL.iter().map(|metric| metric.name()) {
        assert!(manual.contains(&format!("`{name}`")) || manual.contains(&format!("`{name}{{")), "{name}");
    }
}
