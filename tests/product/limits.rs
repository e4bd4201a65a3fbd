//! What happens at each stated limit.

use crate::harness::{NOW, Pipeline, assert_close};

#[test]
fn oversized_and_overdeep_records_are_rejected() {
    let mut pipeline = Pipeline::new("classes = 'auto'\nsegments = ['country']");
    let nested = |depth: usize| {
        format!(r#"{{"prediction":1,"outcome":1,"x":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1))
    };
    pipeline
        .predict(nested(64))
        .predict(nested(65))
        .predict(format!(r#"{{"prediction":1,"outcome":1,"x":"{}"}}"#, "x".repeat(16 << 20)));
    for field in ["model", "version", "prediction", "country"] {
        pipeline.predict(format!(r#"{{"prediction":1,"outcome":1,"{field}":"{}"}}"#, "x".repeat(257)));
    }
    let metrics = pipeline.metrics();
    assert_eq!(
        ["malformed", "too_large"].map(|reason| metrics.sum(&format!(r#"rejected_total{{reason="{reason}"}}"#))),
        [1.0, 5.0]
    );
    assert_eq!(metrics.get(r#"pairs{window="5m"}"#), Some(1.0));
}

#[test]
fn class_2001_is_rejected_and_the_rest_are_scored_without_a_matrix() {
    let mut pipeline = Pipeline::new("classes = 'auto'\nwindows = ['5m']");
    for class in 0..2005 {
        pipeline.predict(format!(r#"{{"prediction":{},"outcome":{class}}}"#, class / 2 * 2));
    }
    let metrics = pipeline.metrics();
    assert_eq!(
        [r#"rejected_total{reason="limit"}"#, "pairs", "accuracy", r#"class_pairs{cell="fn"}"#]
            .map(|name| metrics.sum(name)),
        [5.0, 2000.0, 0.5, 1000.0]
    );
    assert!(metrics.select("confusion").is_empty());
}

#[test]
fn the_least_recently_seen_version_is_retired_even_when_numbers_run_out() {
    let mut pipeline = Pipeline::new("windows = ['5m']");
    pipeline.predict(r#"{"id":"early","version":"gone","prediction":1}"#);
    for version in 0..66_000 {
        pipeline.predict(format!(r#"{{"id":{version},"version":{version},"prediction":1}}"#));
        if version % 100 == 0 {
            pipeline.predict(r#"{"version":"steady","prediction":1,"outcome":1}"#);
        }
    }
    for id in 0..600 {
        pipeline.resolve(format!(r#"{{"id":{id},"outcome":1}}"#));
    }
    let metrics = pipeline.resolve(r#"{"id":"early","outcome":1}"#).metrics();
    assert_eq!((metrics.select("pairs").len(), metrics.sum("retired_versions_total")), (200, 66_002.0 - 200.0));
    assert_eq!((metrics.sum("pairs"), metrics.get(r#"pairs{version="steady"}"#)), (660.0, Some(660.0)));
}

#[test]
fn a_segment_value_that_has_left_every_window_frees_its_place() {
    let mut pipeline = Pipeline::new("windows = ['5m']\nsegments = ['user']");
    let pair = |user: &str, at| format!(r#"{{"prediction":1,"outcome":1,"user":"{user}","timestamp":{at}}}"#);
    pipeline.predict(r#"{"id":1,"prediction":1,"user":"old0"}"#);
    for user in 0..150 {
        pipeline.predict(pair(&format!("old{user}"), NOW));
    }
    assert_eq!(pipeline.metrics().sum(r#"segment_confusion{value="__other__"}"#), 50.0);

    pipeline.engine.advance(NOW + 400);
    for user in 0..100 {
        pipeline.predict(pair(&format!("new{user}"), NOW + 400));
    }
    let metrics = pipeline.resolve(format!(r#"{{"id":1,"outcome":0,"timestamp":{}}}"#, NOW + 400)).metrics();
    assert_eq!(metrics.select("segment_recall").len(), 100);
    assert_eq!(
        (metrics.sum("segment_confusion"), metrics.sum(r#"segment_confusion{value="__other__",actual="0"}"#)),
        (101.0, 1.0)
    );
    assert_eq!(metrics.sum(r#"evidence_pairs{value="new0",span="1h",cell="tp"}"#), 1.0);
}

const ALLOWANCE: usize = 1_000_000;

/// 200 predictions a second for 1,000 seconds, each resolved after `delay`, with a recall of 0.75.
fn overload(settings: &str, delay: u32) -> Pipeline {
    let mut pipeline = Pipeline::new(settings);
    pipeline.engine.allow_memory(ALLOWANCE);
    for second in 0..1000 {
        pipeline.engine.advance(NOW + second);
        for id in second * 200..(second + 1) * 200 {
            pipeline.predict(format!(
                r#"{{"id":{id},"prediction":{},"timestamp":{}}}"#,
                u8::from(id % 4 > 0),
                NOW + second
            ));
            if let Some(id) = id.checked_sub(delay * 200) {
                pipeline.resolve(format!(r#"{{"id":{id},"outcome":1,"timestamp":{}}}"#, NOW + second));
            }
        }
        pipeline.engine.expire_some();
        pipeline.engine.publish();
        assert!(pipeline.engine.memory_bytes() <= ALLOWANCE);
    }
    pipeline
}

#[test]
fn short_of_memory_ids_past_their_wait_go_first() {
    let metrics = overload("wait = '20s'", 10).metrics();
    assert_eq!((metrics.sum("rejected_total"), metrics.get(r#"pairs{window="1h"}"#)), (0.0, Some(980.0 * 200.0)));
    assert!((20.0..120.0).contains(&metrics.sum("horizon_seconds")));
    assert_eq!(metrics.get("admitted_ratio"), Some(1.0));
}

#[test]
fn if_that_is_not_enough_a_share_of_ids_is_still_watched() {
    let metrics = overload("wait = '400s'", 300).metrics();
    assert!(metrics.sum(r#"rejected_total{reason="limit"}"#) > 0.0);
    assert!(metrics.sum(r#"pairs{window="5m"}"#) > 500.0);
    assert_close(metrics.get(r#"recall{window="1h"}"#), 0.75, 0.02);
}

#[test]
fn without_a_wait_slow_outcomes_are_still_seen() {
    let metrics = overload("", 300).metrics();
    assert!(metrics.sum(r#"pairs{window="5m"}"#) > 500.0);
    assert_close(metrics.get(r#"recall{window="1h"}"#), 0.75, 0.02);
}
