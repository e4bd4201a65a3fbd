//! What happens at each stated limit.

use streameval::diagnosis::Diagnosis;
use streameval::engine::{Batch, Sealed, Stream};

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
fn a_flood_of_versions_costs_no_model_a_pair_or_its_next_release_and_wears_off() {
    let mut pipeline = Pipeline::new("windows = ['5m']\nhorizon = '1h'");
    let pair = |model: &str, version: &str, at: u32| {
        format!(r#"{{"model":"{model}","version":"{version}","prediction":1,"outcome":1,"timestamp":{at}}}"#)
    };
    pipeline
        .predict(pair("batch", "v1", NOW))
        .predict(r#"{"id":"slow","model":"web","version":"held","prediction":1}"#);
    (0..5000).for_each(|pod| _ = pipeline.predict(pair("web", &pod.to_string(), NOW)));
    let metrics = pipeline.predict(pair("batch", "v2", NOW)).metrics();
    let selectors =
        [r#"pairs{model="web"}"#, r#"pairs{version="__other__"}"#, r#"pairs{version="v1"}"#, r#"pairs{version="v2"}"#];
    assert_eq!(selectors.map(|selector| metrics.sum(selector)), [5000.0, 4802.0, 1.0, 1.0]);
    assert_eq!(pipeline.diagnoses(), [Diagnosis::TooManyVersions("web".into())]);

    // The windows have let go of them all, but a held id still needs its version.
    pipeline.advance(NOW + 400).engine.publish();
    pipeline.predict(pair("web", "next", NOW + 400));
    let metrics = pipeline.resolve(format!(r#"{{"id":"slow","outcome":1,"timestamp":{}}}"#, NOW + 400)).metrics();
    let versions: Vec<_> =
        metrics.select("pairs").iter().map(|(labels, pairs)| (labels["version"].clone(), *pairs)).collect();
    assert_eq!(versions, [("held".into(), 1.0), ("next".into(), 1.0)]);
}

#[test]
fn a_flood_of_models_is_bounded_too() {
    let mut pipeline = Pipeline::new("windows = ['5m']");
    (0..5000).for_each(|model| _ = pipeline.predict(format!(r#"{{"model":{model},"prediction":1,"outcome":1}}"#)));
    let metrics = pipeline.predict(r#"{"model":0,"version":"v2","prediction":1,"outcome":1}"#).metrics();
    assert_eq!((metrics.select("pairs").len(), metrics.sum("pairs")), (202, 5001.0));
    assert_eq!([r#"pairs{model="__other__"}"#, r#"pairs{version="v2"}"#].map(|name| metrics.sum(name)), [4800.0, 1.0]);
}

#[test]
fn one_id_with_endless_versions_holds_a_bounded_number_of_rows() {
    let mut pipeline = Pipeline::new("");
    (0..5000).for_each(|version| {
        _ = pipeline.predict(format!(r#"{{"id":"x","version":{version},"prediction":{}}}"#, version % 2))
    });
    assert_eq!(pipeline.metrics().sum("unfair_sample"), 0.0);
    assert!(pipeline.engine.memory_bytes() < 201 * 50);
}

#[test]
fn junk_classes_leave_another_model_its_matrix_and_wear_off() {
    let mut pipeline = Pipeline::new("classes = 'auto'\nwindows = ['5m']\nhorizon = '1h'");
    let pair = |model: &str, predicted: &str, actual: &str, at: u32| {
        format!(r#"{{"model":"{model}","prediction":"{predicted}","outcome":"{actual}","timestamp":{at}}}"#)
    };
    pipeline.predict(pair("good", "cat", "dog", NOW)).predict(r#"{"id":"slow","model":"good","prediction":"owl"}"#);
    (0..3000).for_each(|junk| _ = pipeline.predict(pair("bad", &format!("j{junk}"), &format!("j{junk}"), NOW)));
    let metrics = pipeline.metrics();
    assert_eq!((metrics.select(r#"confusion{model="good"}"#).len(), metrics.sum("confusion")), (9, 1.0));
    assert_eq!(
        [r#"accuracy{model="good"}"#, r#"accuracy{model="bad"}"#].map(|name| metrics.get(name)),
        [Some(0.0), None]
    );

    pipeline.advance(NOW + 400).engine.publish();
    pipeline.predict(pair("bad", "fox", "fox", NOW + 400));
    let metrics = pipeline.resolve(format!(r#"{{"id":"slow","outcome":"fox","timestamp":{}}}"#, NOW + 400)).metrics();
    let cells =
        [r#"confusion{predicted="fox",actual="fox"}"#, r#"confusion{predicted="owl",actual="fox"}"#, "confusion"];
    assert_eq!(cells.map(|name| metrics.sum(name)), [1.0, 1.0, 2.0]);
}

#[test]
fn windows_that_are_short_of_memory_keep_their_counts_in_coarser_bins() {
    let (mut pipeline, mut rng) = (Pipeline::new("windows = ['1h']"), fastrand::Rng::with_seed(1));
    for case in 0..20_000 {
        let (score, at) = (rng.f64(), NOW - case % 3000);
        pipeline.predict(format!(r#"{{"score":{score},"outcome":{},"timestamp":{at}}}"#, rng.f64() < score));
    }
    let (before, mut sizes) = (pipeline.metrics(), Vec::new());
    pipeline.engine.fit_windows(|bytes| {
        sizes.push(bytes);
        0
    });
    let after = pipeline.metrics();
    assert!(sizes[sizes.len() - 1] < sizes[0] * 2 / 3, "{sizes:?}");
    assert_eq!(after.select("threshold_pairs"), before.select("threshold_pairs"));
    assert_close(after.get("roc_auc"), before.sum("roc_auc"), 0.001);
    assert_close(after.get("average_precision"), before.sum("average_precision"), 0.005);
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
    assert_eq!(metrics.sum(r#"segment_pairs{value="new0"}"#), 1.0);
}

#[test]
fn minutes_that_the_detector_does_not_read_are_packed_and_then_dropped_from_the_oldest() {
    let mut pipeline = Pipeline::new("segments = ['user']");
    pipeline.engine.keep_minutes();
    for number in 0..20_000 {
        let at = NOW - 200_000 + number * 10;
        pipeline.predict(format!(r#"{{"prediction":0,"outcome":1,"user":{},"timestamp":{at}}}"#, number % 50));
        if number % 500 == 0 {
            pipeline.engine.publish();
            pipeline.engine.pack_minutes();
        }
    }
    pipeline.engine.seal(Stream::Outcomes, NOW / 60);
    let misses_from = |sealed: &Sealed| {
        let batches: Vec<_> = sealed.chunks.iter().map(|chunk| chunk.unpack()).collect();
        Batch::merge(&batches, sealed.from..sealed.until).counts.iter().map(|count| count.amounts[1]).sum::<i32>()
    };
    // Each pair is a miss of the whole and of its segment, and has a real outcome.
    assert_eq!(misses_from(pipeline.engine.sealed(Stream::Outcomes)), 3 * 20_000);

    pipeline.engine.fit_minutes(NOW / 60, |_| 100_000);
    let sealed = pipeline.engine.sealed(Stream::Outcomes);
    assert!(sealed.from > 0 && sealed.chunks.iter().map(|chunk| chunk.bytes()).sum::<usize>() <= 100_000);
    assert_eq!(misses_from(sealed), 3 * 6 * (sealed.until - sealed.from) as i32);
}
