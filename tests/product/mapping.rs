//! How fields are found and read.

use streameval::decode::parse_time;
use streameval::engine::Stream::{Outcomes, Predictions};

use crate::harness::{Kafka, NOW, Pipeline};

const PAIRS: &str = r#"pairs{window="5m"}"#;

#[test]
fn times_in_many_spellings_are_one_time() {
    for spelling in [
        "1772366280",
        "1772366280.9",
        "1772366280000",
        "1772366280000000",
        "1772366280000000000",
        "1.77236628e12",
        "2026-03-01T11:58:00Z",
        "2026-03-01t11:58:00z",
        "2026-03-01 11:58",
        "2026-03-01T06:58:00.5-05:00",
        "2026-03-01 06:58:00 -0500",
        "2026-03-01 12:58:00+01",
        "2026-03-01 11:58:00 UTC",
        "2026-03-01 11:58:00 +0000 UTC",
        "2026-03-01T12:58:00+01:00[Europe/Paris]",
        "20260301T115800Z",
        "2026/03/01 11:58:00",
        "2026-3-1 11:58:00",
        "01.03.2026 11:58",
        "1 Mar 2026 11:58",
        "March 1, 2026 11:58 AM",
        "Sun, 01 Mar 2026 11:58:00 GMT",
    ] {
        assert_eq!(parse_time(spelling.as_bytes()), Ok(1_772_366_280), "{spelling}");
    }
    for unclear in [
        "03/01/2026 11:58",
        "2026-03-01 11:58:00 EST",
        "2026-03-01T11:58:00[Europe/Paris]",
        "2026-02-30",
        "-5",
        "NaN",
        "soon",
    ] {
        assert!(parse_time(unclear.as_bytes()).is_err(), "{unclear}");
    }
}

#[test]
fn large_integer_ids_stay_apart_and_spellings_of_one_meet() {
    let mut pipeline = Pipeline::new("");
    for (predicted, resolved) in [
        ("9007199254740993", "9007199254740992"),
        (r#""007""#, "7"),
        ("18446744073709551615", r#""18446744073709551615""#),
        ("4.2e1", "42.0"),
        (r#""\u00e9""#, r#""é""#),
    ] {
        pipeline
            .predict(format!(r#"{{"id":{predicted},"prediction":1}}"#))
            .resolve(format!(r#"{{"id":{resolved},"outcome":1}}"#));
    }
    assert_eq!(pipeline.metrics().get(PAIRS), Some(3.0));
}

#[test]
fn the_key_stands_in_for_an_id_but_never_for_a_complete_pair() {
    let key = |key| Kafka { key: Some(key), ..Kafka::default() };
    let mut pipeline = Pipeline::new("");
    pipeline.send(Predictions, r#"{"prediction":1}"#, &key("a")).send(Outcomes, r#"{"outcome":1}"#, &key("\"a\""));
    let pair = r#"{"prediction":1,"outcome":1}"#;
    assert_eq!(
        pipeline.send(Predictions, pair, &key("b")).send(Predictions, pair, &key("b")).metrics().get(PAIRS),
        Some(3.0)
    );

    let mut keyed = Pipeline::new("predictions.id = '$key'");
    assert_eq!(
        keyed.send(Predictions, pair, &key("b")).send(Predictions, pair, &key("b")).metrics().get(PAIRS),
        Some(1.0)
    );
}

#[test]
fn a_mixed_topic_is_sorted_by_content_and_tombstones_are_filtered() {
    let mut pipeline = Pipeline::new("outcomes.topic = 'predictions'");
    pipeline
        .predict(r#"{"id":1,"prediction":null,"outcome":1}"#)
        .predict(r#"{"id":1,"prediction":1,"outcome":null}"#)
        .predict(r#"{"id":2}"#);
    pipeline.try_send(Predictions, None, &Kafka::default()).unwrap();
    let metrics = pipeline.metrics();
    let results = [r#"stream="outcomes""#, r#"result="accepted""#, r#"result="filtered""#, r#"result="rejected""#];
    assert_eq!(results.map(|labels| metrics.sum(&format!("events_total{{{labels}}}"))), [1.0, 2.0, 1.0, 1.0]);
    assert_eq!(metrics.get(PAIRS), Some(1.0));
}

#[test]
fn each_makes_one_event_of_every_element_and_a_bad_one_costs_only_itself() {
    let mut pipeline = Pipeline::new(
        r#"[tasks.default.predictions]
        each = "rows"
        where = { "$item.live" = true }
        prediction = "$item.y"
        outcome = "truth[$index]"
        model = "rows[0][\"a.b\"]""#,
    );
    let record =
        r#"{"truth":[1,1,1,0],"rows":[{"a.b":"m","y":1,"live":true},{"y":7,"live":true},{"y":1},{"y":1,"live":true}]}"#;
    let metrics = pipeline.predict(record).predict(r#"{"rows":5}"#).metrics();
    assert_eq!(metrics.cells(r#"window="5m""#), [(("m".into(), 0, 1), 1), (("m".into(), 1, 1), 1)].into());
    assert_eq!(
        ["filtered", "rejected"].map(|result| metrics.sum(&format!(r#"events_total{{result="{result}"}}"#))),
        [1.0, 2.0]
    );
}

#[test]
fn a_date_is_not_taken_for_the_one_before_it() {
    let mut pipeline = Pipeline::new("windows = ['5m']");
    let times = [
        "11:58:00.120Z",
        "11:58:00.999Z",
        "11:58:00.9x9Z",
        "11:48:00.999Z",
        "11:58:00.5+00:00",
        "11:58:00.5+01:00",
        "11:58:00",
    ];
    let pairs = times.map(|time| {
        pipeline.predict(format!(r#"{{"prediction":1,"outcome":1,"timestamp":"2026-03-01T{time}"}}"#));
        pipeline.metrics().sum("pairs")
    });
    assert_eq!(pairs, [1.0, 2.0, 2.0, 2.0, 3.0, 3.0, 4.0]);
}

#[test]
fn the_records_own_timestamp_stands_in() {
    let old = Kafka { timestamp: Some(NOW - 1000), ..Kafka::default() };
    let metrics = Pipeline::new("").send(Predictions, r#"{"prediction":1,"outcome":1}"#, &old).metrics();
    assert_eq!((metrics.get(PAIRS), metrics.get(r#"pairs{window="1h"}"#)), (Some(0.0), Some(1.0)));
}

#[test]
fn hostile_names_stay_label_values() {
    let model = "a\"} 1\nstreameval_recall{x=\"\\";
    let metrics = Pipeline::new("")
        .predict(serde_json::json!({ "model": model, "prediction": 1, "outcome": 1 }).to_string())
        .metrics();
    assert_eq!(
        metrics.select(r#"recall{window="5m"}"#).iter().map(|(labels, _)| &labels["model"]).collect::<Vec<_>>(),
        [model]
    );
}
