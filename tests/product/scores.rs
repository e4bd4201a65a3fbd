//! Metrics from scores, held against their definitions.

use fastrand::Rng;

use crate::harness::{NOW, Pipeline, assert_close, scrape};
use crate::support::metrics::Metrics;

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn window(metrics: &Metrics, name: &str) -> Option<f64> {
    metrics.get(&format!(r#"{name}{{window="1h"}}"#))
}

/// ROC AUC and average precision by sorting.
fn ranked(cases: &[(f64, bool)]) -> (f64, f64) {
    let mut cases = cases.to_vec();
    cases.sort_by(|one, other| other.0.total_cmp(&one.0));
    let (mut hits, mut alarms, mut auc, mut precision) = (0.0, 0.0, 0.0, 0.0);
    for ties in cases.chunk_by(|one, other| one.0 == other.0) {
        let positives = ties.iter().filter(|case| case.1).count() as f64;
        let negatives = ties.len() as f64 - positives;
        auc += negatives * (hits + positives / 2.0);
        (hits, alarms) = (hits + positives, alarms + negatives);
        precision += positives * hits / (hits + alarms);
    }
    (auc / hits / alarms, precision / hits)
}

#[test]
fn binned_scores_give_the_exact_metrics_however_they_crowd() {
    type Shape = fn(f64) -> f64;
    let shapes: [(f64, Shape); 7] = [
        (0.3, logistic),
        (0.001, |x| logistic(2.0 * x - 7.0)),
        (0.1, |x| logistic(x) * 1e-3),
        (0.5, |x| 1.0 - logistic(-x) * 1e-5),
        (0.2, |x| 0.3 + logistic(x) * 1e-3),
        (0.2, |x| (logistic(x) * 10.0).round() / 10.0),
        (0.1, |x| 600.0 * x),
    ];
    for (seed, (share, shape)) in shapes.into_iter().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        let case = |_| {
            let positive = rng.f64() < share;
            (shape(normal(&mut rng) + if positive { 2.0 } else { 0.0 }), positive)
        };
        let cases: Vec<(f64, bool)> = (0..60_000).map(case).collect();
        // Shards of unequal size end up with bins of unequal width.
        let mut shards = [Pipeline::new("windows = ['1h']"), Pipeline::new("windows = ['1h']")];
        for (index, &(score, positive)) in cases.iter().enumerate() {
            let record = format!(
                r#"{{"prediction":0,"score":{score},"outcome":{positive},"timestamp":{}}}"#,
                NOW - index as u32 % 3000
            );
            shards[usize::from(index % 10 == 0)].predict(record);
        }
        let (metrics, (auc, average_precision)) = (scrape(&mut shards), ranked(&cases));
        assert_close(window(&metrics, "roc_auc"), auc, 0.001);
        assert_close(window(&metrics, "average_precision"), average_precision, 0.003);
        let flagged = cases.iter().filter(|&&(score, positive)| score >= 0.3 && positive).count();
        assert_eq!(metrics.get(r#"threshold_pairs{threshold="0.3",cell="tp"}"#), Some(flagged as f64));
        if cases.iter().any(|case| case.0 < 0.0) {
            assert_eq!(window(&metrics, "log_loss"), None);
            continue;
        }
        let mean = |loss: fn(f64) -> f64| {
            cases.iter().map(|&(score, positive)| loss(if positive { score } else { 1.0 - score })).sum::<f64>()
                / 60_000.0
        };
        assert_close(window(&metrics, "log_loss"), mean(|right| -right.max(f64::EPSILON).ln()), 1e-5);
        assert_close(window(&metrics, "brier"), mean(|right| (1.0 - right).powi(2)), 1e-6);
    }
}

#[test]
fn scores_that_drift_slide_through_every_window_and_leave_nothing_behind() {
    const STEP: u32 = 1000;
    let (mut pipeline, mut rng) = (Pipeline::new("windows = ['500s', '2500s', '8500s']"), Rng::with_seed(1));
    let mut steps: Vec<Vec<(f64, bool)>> = Vec::new();
    for step in 0..14 {
        let clock = NOW + step * STEP;
        pipeline.engine.advance(clock);
        let mut cases = Vec::new();
        for id in step * 4000..(step + 1) * 4000 {
            let mut positive = rng.f64() < 0.3;
            let score = logistic(normal(&mut rng) + f64::from(positive) * 2.0 - f64::from(step) / 2.0);
            pipeline.predict(format!(r#"{{"id":{id},"score":{score},"outcome":{positive},"timestamp":{clock}}}"#));
            if id % 10 == 0 {
                positive = !positive;
                pipeline.resolve(format!(r#"{{"id":{id},"outcome":{positive},"timestamp":{clock}}}"#));
            }
            cases.push((score, positive));
        }
        steps.push(cases);
        let metrics = pipeline.metrics();
        for held in [1, 3, 9] {
            let cases = steps[steps.len().saturating_sub(held)..].concat();
            let get =
                |name: &str, rest: &str| metrics.get(&format!(r#"{name}{{window="{}s"{rest}}}"#, held * 1000 - 500));
            let flagged = cases.iter().filter(|&&(score, positive)| score >= 0.05 && !positive).count();
            assert_eq!(get("scored_pairs", ""), Some(cases.len() as f64));
            assert_eq!(get("threshold_pairs", r#",threshold="0.05",cell="fp""#), Some(flagged as f64));
            assert_close(get("roc_auc", ""), ranked(&cases).0, 0.001);
            assert_close(get("average_precision", ""), ranked(&cases).1, 0.003);
        }
    }
    pipeline.engine.advance(NOW + 9 * 86_400);
    assert!(pipeline.metrics().select("scored_pairs").is_empty());
    let later = format!(r#"{{"score":0.7,"outcome":1,"timestamp":{}}}"#, NOW + 9 * 86_400);
    assert_eq!(pipeline.predict(later).metrics().sum("scored_pairs"), 3.0);
}

#[test]
fn a_correction_moves_scores_segments_and_costs_too() {
    let mut pipeline = Pipeline::new("segments = ['country']\ncosts = { false_positive = 1, false_negative = 10 }");
    for (id, (score, outcome)) in [(0.9, 1), (0.6, 0), (0.3, 0), (0.1, 0)].into_iter().enumerate() {
        pipeline.predict(format!(
            r#"{{"id":{id},"score":{score},"outcome":{outcome},"country":"DE","timestamp":{}}}"#,
            NOW - 5
        ));
    }
    let figures = |metrics: Metrics| {
        ["roc_auc", "segment_recall", "cost", "cheapest_threshold", "cheapest_cost"]
            .map(|name| window(&metrics, name).unwrap())
    };
    assert_eq!(figures(pipeline.metrics()), [1.0, 1.0, 1.0, 0.9, 0.0]);
    assert_eq!(figures(pipeline.resolve(r#"{"id":2,"outcome":1}"#).metrics()), [0.75, 0.5, 11.0, 0.3, 1.0]);
    assert_close(window(&pipeline.metrics(), "calibration_error"), (0.1 + 0.6 + 0.7 + 0.1) / 4.0, 1e-6);
}

#[test]
fn recall_is_estimated_through_a_shift_before_any_outcome_comes() {
    let (mut pipeline, mut rng) = (Pipeline::new("windows = ['1h', '7d']"), Rng::with_seed(7));
    // The model overstates its case: it reports 2x + 1 where the true log-odds are x.
    let mut population = |centre: f64, labelled: bool| {
        let (mut hits, mut positives) = (0.0, 0.0);
        for _ in 0..30_000 {
            let odds = centre + 1.5 * normal(&mut rng);
            let (score, positive) = (logistic(2.0 * odds + 1.0), rng.f64() < logistic(odds));
            let rest = if labelled {
                format!(r#""outcome":{positive},"timestamp":{}"#, NOW - 86_400)
            } else {
                format!(r#""id":{}"#, rng.u64(..))
            };
            pipeline.predict(format!(r#"{{"score":{score},{rest}}}"#));
            (hits, positives) = (hits + f64::from(positive && score >= 0.5), positives + f64::from(positive));
        }
        hits / positives
    };
    let (before, after) = (population(-1.0, true), population(-1.9, false));
    assert!(before - after >= 0.15, "{before} to {after}");
    let metrics = pipeline.metrics();
    assert_close(window(&metrics, "estimated_recall"), after, 0.02);
    assert_eq!((window(&metrics, "recall"), window(&metrics, "answered_ratio")), (None, Some(0.0)));
}

#[test]
fn nothing_is_estimated_from_too_few_pairs() {
    let mut pipeline = Pipeline::new("");
    for case in 0..150 {
        pipeline.predict(format!(r#"{{"score":0.{},"outcome":{}}}"#, case % 9 + 1, case % 2));
    }
    let metrics = pipeline.metrics();
    assert_eq!(window(&metrics, "estimated_recall"), None);
    assert_close(metrics.get(r#"predicted_ratio{window="1h",class="1"}"#), 82.0 / 150.0, 1e-9);
}

#[test]
fn estimates_on_the_pairs_that_they_were_learned_from_are_those_pairs() {
    let mut rng = Rng::with_seed(3);
    for distinct in [2, 7, 100, 1_000_000] {
        let mut pipeline = Pipeline::new("");
        for _ in 0..12_000 {
            let score = 0.02 + 0.89 * f64::from(rng.u32(..distinct)) / f64::from(distinct - 1);
            pipeline.predict(format!(r#"{{"score":{score},"outcome":{}}}"#, rng.f64() < score));
        }
        let metrics = pipeline.metrics();
        for name in ["precision", "recall"] {
            assert_close(window(&metrics, &format!("estimated_{name}")), window(&metrics, name).unwrap(), 0.003);
        }
    }
}

#[test]
fn a_probability_that_rounding_pushed_past_its_ends_is_one_but_a_logit_near_zero_is_not() {
    let mut pipeline = Pipeline::new("");
    let metrics =
        pipeline.predict(r#"{"score":1.0004,"outcome":1}"#).predict(r#"{"score":-1e-7,"outcome":0}"#).metrics();
    assert_eq!(["accuracy", "brier"].map(|name| window(&metrics, name)), [Some(1.0), Some(0.0)]);
    let metrics = Pipeline::new("threshold = 0").predict(r#"{"score":-1e-7,"outcome":0}"#).metrics();
    assert_eq!(window(&metrics, "accuracy"), Some(1.0));
}
