//! Whatever a release has stored must open in every later one. Version 0.1.0 wrote these fixtures.

use std::sync::Arc;

use streameval::checkpoint::Store;
use streameval::engine::{Arrival, Event, Id, Prediction};

use crate::harness::NOW;
use crate::store::{Memory, Owner};
use crate::support::metrics::Metrics;
use crate::support::project;

/// The fixture as it opens, and again from a checkpoint of today's format that has its ids on disk.
fn owners(fixture: &str, settings: &str) -> [Owner; 2] {
    let (store, bytes) = (Arc::<Memory>::default(), std::fs::read(project("tests/fixtures").join(fixture)).unwrap());
    store.put("all-00000000000000000001-1.checkpoint", bytes).unwrap();
    let restore = |memory| Owner::restore(&store, settings, NOW, memory).unwrap();
    let (as_stored, mut spilling) = (restore(usize::MAX), restore(0));
    spilling.pipeline.engine.expire_some(0);
    spilling.progress.offsets_passed += 1;
    spilling.save();
    let saved_again = restore(usize::MAX);
    assert!(saved_again.pipeline.engine.disk_bytes() > 0);
    [as_stored, saved_again]
}

#[test]
fn a_checkpoint_of_format_1_opens_whole() {
    for mut restored in owners("format-1.checkpoint", "wait = '100s'\ndefault_outcome = 0\nsegments = ['country']") {
        assert_eq!(restored.progress.topics[0].cursors[&3].next, 77);
        restored.pipeline.resolve(r#"{"id":"waiting","outcome":1}"#).engine.advance(NOW + 100);
        let metrics = restored.pipeline.metrics();
        assert_eq!(metrics.cells(r#"window="1h""#), [(("gbm".into(), 0, 0), 1), (("gbm".into(), 1, 1), 2)].into());
        let figures =
            [r#"roc_auc{window="1h"}"#, r#"segment_confusion{window="1h",value="DE"}"#, "label_delay_seconds_count"];
        assert_eq!(figures.map(|selector| metrics.sum(selector)), [1.0, 3.0, 2.0]);
    }
}

/// It has corrections, duplicates, rejections, early outcomes, 100 waiting ids of `v3` of which some
/// are dated ahead, and 20 waiting pairs of `v4` without an id. The `.metrics` are its last scrape.
#[test]
fn a_busy_checkpoint_of_format_1_keeps_every_pair_waiting_id_and_counter() {
    let scrape = std::fs::read_to_string(project("tests/fixtures/format-1-busy.metrics")).unwrap();
    let settings = "wait = '1h'\ndefault_outcome = 0\nsegments = ['country']\nwindows = ['7d']";
    for Owner { mut pipeline, .. } in owners("format-1-busy.checkpoint", settings) {
        let (metrics, clock) = (pipeline.metrics(), pipeline.engine.clock());
        for (series, value) in scrape.lines().map(|line| line["streameval_".len()..].rsplit_once(' ').unwrap()) {
            assert_eq!(metrics.sum(series), value.parse::<f64>().unwrap(), "{series}");
        }
        for id in 0..100 {
            pipeline.resolve(format!(r#"{{"id":"waiting{id}","outcome":1,"timestamp":{clock}}}"#));
        }
        let metrics = pipeline.advance(clock + 7200).metrics();
        let selectors =
            [r#"confusion{version="v3",actual="1"}"#, r#"predictions{version="v3"}"#, r#"pairs{version="v4"}"#];
        assert_eq!(selectors.map(|selector| metrics.sum(selector)), [100.0, 100.0, 20.0]);
        assert_eq!(metrics.sum("pairs"), Metrics::parse(&scrape).sum("confusion") + 120.0);
    }
}

/// Format 1 hashed an id as it was written, so the test offers such a hash to a state of that format.
#[test]
fn an_id_that_format_1_knows_by_another_spelling_finds_its_outcome() {
    const UUID: &str = "3F2504E0-4F89-11D3-9A0C-0305E82C3301";
    for Owner { mut pipeline, .. } in owners("format-1.checkpoint", "segments = ['country']") {
        for (stored, written) in [(UUID, &*UUID.to_lowercase()), ("1e+05", "1e+05"), ("e\u{301}", "e\u{301}")] {
            let prediction = Prediction {
                model: b"old",
                version: b"",
                class: b"1",
                score: None,
                ranking: &[],
                labels: 0,
                amount: None,
                is_unobservable: false,
                segments: Default::default(),
            };
            let event = Event {
                id: Some(Id::default().with(stored.as_bytes())),
                at: NOW,
                has_own_time: true,
                prediction: Some(prediction),
                outcome: None,
                outcome_labels: 0,
                is_retraction: false,
                weight: None,
                source: 0,
                item: 0,
            };
            pipeline.engine.offer(&event, Arrival::at(NOW)).unwrap();
            pipeline.engine.publish();
            pipeline.resolve(format!(r#"{{"id":"{written}","outcome":1}}"#));
        }
        assert_eq!(pipeline.advance(NOW).metrics().sum(r#"pairs{model="old",window="1h"}"#), 3.0);
    }
}
