//! The counting rules, held against the naive model.

use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use proptest::prelude::*;
use streameval::engine::Report;

use crate::harness::{NOW, Pipeline, assert_close, scrape, seeded};
use crate::support::metrics::Metrics;
use crate::support::model::{Event, Setting, traffic};

const WINDOWS: [u32; 4] = [20, 100, 700, 4000];
const START: u32 = NOW - 5000;

/// Holds the rows of a few ids.
const LITTLE_MEMORY: usize = 1000;

fn pipeline(setting: Setting, classes: &str, spills: bool) -> Pipeline {
    let windows = WINDOWS.map(|length| format!("{length}s"));
    Pipeline::from_config(
        &format!("[tasks.default]\nclasses = {classes}\nwindows = {windows:?}\n{}", setting.toml()),
        START,
    )
    .spilling(if spills { LITTLE_MEMORY } else { usize::MAX })
}

/// Each window must equal the model's pairs from some moment within its allowed edge.
fn assert_windows(metrics: &Metrics, setting: Setting, events: &[Event], clock: u32) {
    for length in WINDOWS {
        let found = metrics.cells(&format!(r#"window="{length}s""#));
        let mut starts = (0..=length / 60).map(|slack| clock - length - slack);
        assert!(
            starts.any(|start| found == setting.cells(events, start..=clock)),
            "window {length} at {clock} under {setting:?}: {found:?}"
        );
    }
}

fn settings() -> impl Strategy<Value = Setting> {
    (50..900_u32, prop::option::of((0..600_u32, prop::option::of(0..2_u8)))).prop_map(|(horizon, waiting)| Setting {
        horizon,
        wait: waiting.map(|(wait, _)| wait),
        default_outcome: waiting.and_then(|(_, default)| default),
    })
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn counts_ignore_order_repeats_partitioning_and_the_pace_of_the_clock(seed: u64, setting in settings(), shards in 1..4_usize, multiclass: bool, spills: bool) {
        let mut rng = Rng::with_seed(seed);
        let events = traffic(&mut rng, 0..120, START..=NOW + 200, 700, if multiclass { 4 } else { 2 });
        let mut shards: Vec<_> = (0..shards).map(|_| pipeline(setting, if multiclass { "'auto'" } else { "[0, 1]" }, spills)).collect();
        let mut delivered: Vec<_> = events.iter().chain(events.iter().filter(|_| rng.u8(..3) == 0)).collect();
        rng.shuffle(&mut delivered);
        let count = shards.len();
        for event in &delivered {
            let shard = &mut shards[event.id as usize % count];
            shard.feed(event);
            if rng.u8(..10) == 0 {
                shard.engine.advance(NOW.min(shard.engine.clock() + rng.u32(..300)));
                shard.engine.publish();
                shard.engine.merge_all(u64::MAX).unwrap();
            }
        }
        prop_assert!(shards.iter().all(|shard| (shard.engine.disk_bytes() > 0) == spills));
        for clock in [NOW, NOW + 1, NOW + 90, NOW + 800, NOW + 5000] {
            shards.iter_mut().for_each(|shard| shard.engine.advance(clock));
            let metrics = scrape(&mut shards);
            assert_windows(&metrics, setting, &events, clock);
            prop_assert_eq!(metrics.sum("events_total"), delivered.len() as f64);
        }
    }

    #[test]
    fn expiry_changes_no_count_and_leaves_nothing_behind(seed: u64, setting in settings(), spills: bool) {
        let mut events = traffic(&mut Rng::with_seed(seed), 0..200, START..=NOW, setting.horizon, 2);
        events.sort_by_key(|event| event.at);
        let mut pipeline = pipeline(setting, "[0, 1]", spills);
        for event in &events {
            pipeline.advance(event.at).feed(event);
            pipeline.engine.merge_all(u64::MAX).unwrap();
        }
        pipeline.engine.advance(NOW);
        assert_windows(&pipeline.metrics(), setting, &events, NOW);

        pipeline.engine.advance(NOW + 2000);
        pipeline.engine.expire_all();
        let metrics = pipeline.metrics();
        prop_assert_eq!((metrics.sum("pending"), pipeline.engine.memory_bytes(), pipeline.engine.disk_bytes()), (0.0, 0, 0));
        let predictions = metrics.sum(r#"events_total{stream="predictions",result="accepted"}"#);
        let pairs = setting.cells(&events, 0..=u32::MAX).values().sum::<u64>() as f64;
        prop_assert_eq!(metrics.sum(r#"unmatched_total{stream="predictions"}"#), predictions - pairs);
    }
}

#[test]
fn the_first_of_conflicting_predictions_stands_and_the_last_of_conflicting_outcomes() {
    let mut pipeline = Pipeline::new("");
    pipeline.predict(r#"{"id":1,"prediction":1}"#).predict(r#"{"id":1,"prediction":0}"#);
    let metrics = pipeline.resolve(r#"{"id":1,"outcome":1}"#).resolve(r#"{"id":1,"outcome":0}"#).metrics();
    assert_eq!(metrics.cells(r#"window="5m""#), [(("default".into(), 0, 1), 1)].into());
    assert_eq!(metrics.sum(r#"events_total{result="duplicate"}"#), 1.0);
}

#[test]
fn an_id_with_endless_outcomes_keeps_its_earliest_time_and_latest_class() {
    let mut pipeline = Pipeline::new("");
    pipeline.predict(format!(r#"{{"id":1,"prediction":1,"timestamp":{}}}"#, NOW - 9000));
    let mut ages: Vec<u32> = (0..2000).collect();
    Rng::with_seed(1).shuffle(&mut ages);
    for age in ages {
        pipeline.resolve(format!(r#"{{"id":1,"outcome":{},"timestamp":{}}}"#, u8::from(age == 0), NOW - age * 5 / 2));
    }
    let metrics = pipeline.metrics();
    assert_eq!((metrics.get(r#"pairs{window="1h"}"#), metrics.get(r#"recall{window="6h"}"#)), (Some(0.0), Some(1.0)));
    assert!(pipeline.engine.memory_bytes() < 401 * 50);
}

#[test]
fn a_complete_pair_without_an_id_waits_for_the_clock() {
    let mut pipeline = Pipeline::new("wait = '1m'");
    assert_eq!(pipeline.predict(r#"{"prediction":1,"outcome":1}"#).metrics().get(r#"pairs{window="5m"}"#), Some(0.0));
    pipeline.engine.advance(NOW + 60);
    assert_eq!(pipeline.metrics().get(r#"pairs{window="5m"}"#), Some(1.0));
}

#[test]
fn lost_outcomes_do_not_become_defaults_nor_flatter_precision() {
    let mut pipeline = Pipeline::new("wait = '1m'\ndefault_outcome = 0");
    for id in 0..10 {
        pipeline.predict(format!(r#"{{"id":{id},"prediction":1}}"#));
    }
    pipeline.engine.lose_outcomes_until(NOW + 10);
    pipeline.resolve(r#"{"id":3,"outcome":1}"#).engine.advance(NOW + 100);
    let metrics = pipeline.metrics();
    let figures = ["pairs", "withheld_defaults", "recall", "precision"]
        .map(|name| metrics.get(&format!(r#"{name}{{window="5m"}}"#)));
    assert_eq!(figures, [Some(1.0), Some(9.0), Some(1.0), None]);
}

#[test]
fn label_delay_and_lateness_are_exported() {
    let mut pipeline = Pipeline::new("wait = '1m'\nhorizon = '1h'");
    for (id, delay) in [10, 50, 200, 4000].into_iter().enumerate() {
        pipeline
            .predict(format!(r#"{{"id":{id},"prediction":1,"timestamp":{}}}"#, NOW - delay))
            .resolve(format!(r#"{{"id":{id},"outcome":1}}"#));
    }
    let metrics = pipeline.metrics();
    assert_eq!(
        [15, 60, 300].map(|bound| metrics.sum(&format!(r#"label_delay_seconds_bucket{{le="{bound}"}}"#))),
        [1.0, 2.0, 3.0]
    );
    assert_close(metrics.get("late_outcome_ratio"), 1.0 / 3.0, 1e-9);
    assert_eq!(metrics.get(r#"late_outcomes_total{after="horizon"}"#), Some(1.0));
}

#[test]
fn a_reader_never_sees_half_a_correction() {
    let mut pipeline = Pipeline::new("");
    for id in 0..100 {
        pipeline.predict(format!(r#"{{"id":{id},"prediction":1,"outcome":1}}"#));
    }
    pipeline.engine.publish();
    let (rules, window_stores, done) =
        (pipeline.task.rules.clone(), [pipeline.engine.window_store()], AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for turn in (0..).take_while(|_| !done.load(Ordering::Relaxed)) {
                pipeline
                    .resolve(format!(r#"{{"id":{},"outcome":{}}}"#, turn % 100, turn / 100 % 2))
                    .engine
                    .try_publish();
            }
        });
        let pairs = |_| Report::of(&rules, &window_stores).models.values().next().unwrap().windows[0].confusion.pairs();
        let seen: Vec<f64> = (0..300).map(pairs).collect();
        done.store(true, Ordering::Relaxed);
        assert_eq!(seen, [100.0; 300]);
    });
}

#[test]
fn ingestion_goes_on_while_a_reader_holds_the_counts() {
    let mut pipeline = Pipeline::new("");
    let window_store = pipeline.engine.window_store();
    let reading = window_store.read();
    assert!(!pipeline.predict(r#"{"prediction":1,"outcome":1}"#).engine.try_publish());
    drop(reading);
    assert_eq!(pipeline.metrics().get(r#"pairs{window="5m"}"#), Some(1.0));
}

#[test]
fn a_replay_of_forgotten_ids_is_rejected_and_one_of_held_ids_is_a_duplicate() {
    let mut pipeline =
        Pipeline::from_config("[tasks.default]\nhorizon = '100s'\nwait = '10s'\ndefault_outcome = 0", START);
    let prediction = |id: u32| format!(r#"{{"id":{id},"prediction":1,"timestamp":{}}}"#, START + id);
    for id in 0..1000 {
        pipeline.advance(START + id).predict(prediction(id));
    }
    pipeline.advance(START + 1010);
    (0..1000).for_each(|id| _ = pipeline.predict(prediction(id)));
    let metrics = pipeline.metrics();
    let [too_old, duplicate] =
        [r#"rejected_total{reason="too_old"}"#, r#"events_total{result="duplicate"}"#].map(|name| metrics.sum(name));
    assert_eq!((metrics.get(r#"pairs{window="1h"}"#), too_old + duplicate), (Some(1000.0), 1000.0));
    assert!(too_old > 800.0 && duplicate >= 100.0);
}

#[test]
fn a_date_that_no_window_can_hold_is_rejected() {
    let mut pipeline = Pipeline::new("");
    pipeline
        .predict(r#"{"prediction":1,"outcome":1,"timestamp":20513}"#)
        .resolve(r#"{"id":1,"outcome":1,"timestamp":20513}"#);
    assert_eq!(pipeline.metrics().sum(r#"rejected_total{reason="too_old"}"#), 2.0);
}
