//! Each shipped example, on records like those that its comments describe.

use streameval::config::Config;
use streameval::engine::Stream::{Outcomes, Predictions};

use crate::harness::{Kafka, NOW, Pipeline};
use crate::support::project;

fn read(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

fn example(name: &str) -> Pipeline {
    Pipeline::from_config(&read(&format!("config/examples/{name}.toml")), NOW)
}

/// Each example gets one hit, and one false alarm or miss.
#[track_caller]
fn assert_one_of_two_right(pipeline: &mut Pipeline, model: &str, filtered: f64) {
    let metrics = pipeline.metrics();
    let figures = ["pairs", "accuracy"].map(|name| metrics.get(&format!(r#"{name}{{model="{model}",window="24h"}}"#)));
    assert_eq!(figures, [Some(2.0), Some(0.5)]);
    assert_eq!((metrics.sum("rejected_total"), metrics.sum(r#"events_total{result="filtered"}"#)), (0.0, filtered));
}

#[test]
fn the_commented_example_holds_the_defaults() {
    let parsed = |toml: &str| format!("{:?}", Config::parse(toml, &[]).unwrap());
    assert_eq!(parsed(&read("config/streameval.toml")), parsed("tasks.default.co_partitioned = false"));
}

#[test]
fn kserve() {
    let mut pipeline = example("kserve");
    for (kind, value) in [("request", r#"{"instances":[[1],[2]]}"#), ("response", r#"{"predictions":[1,0]}"#)] {
        let kind = format!("org.kubeflow.serving.inference.{kind}");
        let headers = [
            ("ce_type", kind.as_bytes()),
            ("ce_id", b"5f0c"),
            ("ce_inferenceservicename", b"iris"),
            ("ce_time", b"2026-03-01T11:58:00.123456789Z"),
        ];
        pipeline.send(Predictions, value, &Kafka { headers: &headers, ..Kafka::default() });
    }
    pipeline
        .resolve(r#"{"request_id":"5f0c","row":0,"label":1}"#)
        .resolve(r#"{"request_id":"5f0c","row":1,"label":1}"#);
    assert_one_of_two_right(&mut pipeline, "iris", 1.0);
}

#[test]
fn open_inference() {
    let mut pipeline = example("open-inference");
    pipeline.predict(r#"{"id":"r1","model_name":"churn","model_version":"3","outputs":[{"name":"label","shape":[2],"data":[1,0]},{"name":"probabilities","shape":[2,2],"data":[0.25,0.75,0.75,0.25]}]}"#);
    pipeline.resolve(r#"{"request_id":"r1","row":0,"label":1}"#).resolve(r#"{"request_id":"r1","row":1,"label":1}"#);
    assert_one_of_two_right(&mut pipeline, "churn", 0.0);
    assert_eq!(pipeline.metrics().get(r#"brier{window="5m",version="3"}"#), Some(0.3125));
}

#[test]
fn debezium() {
    let mut pipeline = example("debezium");
    pipeline.predict(r#"{"loan_id":1,"prediction":1}"#).predict(r#"{"loan_id":2,"prediction":1}"#);
    for (age, (op, id, status, defaulted)) in (0..4).rev().zip([
        ("c", 1, "open", false),
        ("u", 1, "closed", false),
        ("u", 1, "closed", true),
        ("r", 2, "closed", false),
    ]) {
        let (after, ms) =
            (format!(r#"{{"id":{id},"status":"{status}","defaulted":{defaulted}}}"#), u64::from(NOW - age) * 1000);
        pipeline.resolve(format!(
            r#"{{"schema":{{}},"payload":{{"op":"{op}","after":{after},"source":{{"ts_ms":{ms}}}}}}}"#
        ));
    }
    pipeline
        .resolve(r#"{"schema":{},"payload":{"op":"d","before":{"id":2},"after":null}}"#)
        .try_send(Outcomes, None, &Kafka::default())
        .unwrap();
    assert_one_of_two_right(&mut pipeline, "default", 3.0);
}

#[test]
fn chargebacks() {
    let mut pipeline = example("chargebacks");
    let (allowed, let_through) = (r#""risk":0.1,"action":"allow""#, r#""risk":0.9,"action":"allow","weight":50"#);
    for (id, fields) in
        [allowed, allowed, r#""risk":0.9,"action":"block""#, let_through, let_through].iter().enumerate()
    {
        pipeline.predict(format!(r#"{{"payment_id":{id},"model":"gbm","amount":10,"country":"DE",{fields}}}"#));
    }
    for (id, status) in [(3, "opened"), (4, "opened"), (4, "reversed")] {
        pipeline.resolve(format!(r#"{{"payment_id":{id},"status":"{status}"}}"#));
    }
    pipeline.send_to(2, r#"{"payment_id":0,"verdict":"fraud"}"#).engine.advance(NOW + 30 * 86_400);
    let metrics = pipeline.metrics();
    let figures =
        ["pairs", "recall", "precision", "cost"].map(|name| metrics.sum(&format!(r#"{name}{{window="24h"}}"#)));
    assert_eq!(figures, [4.0, 50.0 / 51.0, 0.5, 50.0 * 5.0 + 10.0]);
}

#[test]
fn moderation() {
    let mut pipeline = example("moderation");
    for id in 0..101 {
        pipeline
            .predict(format!(r#"{{"post_id":{id},"p_abuse":{},"language":"de"}}"#, if id == 0 { 0.9 } else { 0.1 }));
    }
    for (id, queue, decision) in
        [(0, "flagged", "abuse"), (1, "audit", "abuse"), (2, "audit", "fine"), (3, "reported", "abuse")]
    {
        pipeline.resolve(format!(r#"{{"post_id":{id},"queue":"{queue}","decision":"{decision}"}}"#));
    }
    pipeline.engine.advance(NOW + 2 * 86_400);
    assert_eq!(pipeline.metrics().get(r#"recall{window="24h"}"#), Some(1.0 / 51.0));
}

#[test]
fn clicks() {
    let mut pipeline = example("clicks");
    for slot in [1, 2] {
        pipeline.predict(format!(
            r#"{{"type":"impression","page_view":"v1","slot":{slot},"ranker":"ctr","p_click":0.14}}"#
        ));
    }
    pipeline
        .predict(r#"{"type":"scroll","page_view":"v1","slot":1}"#)
        .predict(r#"{"type":"click","page_view":"v1","slot":2}"#)
        .engine
        .advance(NOW + 600);
    assert_one_of_two_right(&mut pipeline, "ctr", 1.0);
}

#[test]
fn router() {
    let mut pipeline = example("router");
    for (ticket, queue) in [("t1", "billing"), ("t2", "returns")] {
        let key = Kafka { key: Some(ticket), ..Kafka::default() };
        pipeline.send(
            Predictions,
            r#"{"model":"router","top":[{"queue":"billing"},{"queue":"returns"}],"ticket":{"language":"de"}}"#,
            &key,
        );
        pipeline.send(Outcomes, r#"{"status":"open","queue":"triage"}"#, &key).send(
            Outcomes,
            format!(r#"{{"status":"resolved","queue":"{queue}"}}"#),
            &key,
        );
    }
    assert_one_of_two_right(&mut pipeline, "router", 2.0);
}

#[test]
fn hugging_face() {
    let mut pipeline = example("hugging-face");
    for (id, outcome) in [(1, "spam"), (2, "ham"), (3, "pending")] {
        let result = r#"[{"label":"LABEL_1","score":0.9},{"label":"LABEL_0","score":0.1}]"#;
        pipeline.predict(format!(r#"{{"id":{id},"model":"bert","result":{result}}}"#));
        pipeline.resolve(format!(r#"{{"id":{id},"outcome":"{outcome}"}}"#));
    }
    assert_one_of_two_right(&mut pipeline, "bert", 1.0);
}

#[test]
fn sagemaker() {
    let mut pipeline = example("sagemaker");
    for id in 0..2 {
        let output = r#"{"endpointOutput":{"data":"{\"predictions\": [{\"score\": 0.93}]}"}}"#;
        let metadata = format!(r#"{{"inferenceId":"i{id}","inferenceTime":"2026-03-01T11:58:00Z"}}"#);
        pipeline.predict(format!(r#"{{"captureData":{output},"eventMetadata":{metadata}}}"#));
        pipeline.resolve(format!(r#"{{"groundTruthData":{{"data":"{id}"}},"eventMetadata":{{"eventId":"i{id}"}}}}"#));
    }
    assert_one_of_two_right(&mut pipeline, "default", 0.0);
}

#[test]
fn log_shipper() {
    let mut pipeline = example("log-shipper");
    for id in 0..2 {
        let line = format!(r#"{{"event":"scored","id":{id},"score":0.97,"at":"01/03/2026 12:58:00"}}"#);
        pipeline
            .predict(serde_json::json!({ "log": line }).to_string())
            .resolve(format!(r#"{{"id":{id},"outcome":{id}}}"#));
    }
    assert_one_of_two_right(pipeline.predict(r#"{"log":"[INFO] ready"}"#), "default", 1.0);
}
