//! Counts that would mislead give no figures, and say why.

use streameval::diagnosis::Diagnosis;
use streameval::engine::{Skew, Unfair};

use crate::harness::{NOW, Pipeline, assert_close};

fn send(pipeline: &mut Pipeline, times: u32, record: impl Fn(u32) -> String) {
    (0..times).for_each(|number| _ = pipeline.predict(record(number)));
}

fn causes(pipeline: &mut Pipeline) -> Vec<Unfair> {
    let cause = |diagnosis| if let Diagnosis::Unfair { cause, .. } = diagnosis { Some(cause) } else { None };
    pipeline.diagnoses().into_iter().filter_map(cause).collect()
}

#[test]
fn a_version_that_logs_logits_has_no_ratios_and_costs_no_other_its_own() {
    let mut pipeline = Pipeline::new("windows = ['5m', '1h']");
    let pair = |version, score, age| {
        format!(r#"{{"version":"{version}","score":{score},"outcome":1,"timestamp":{}}}"#, NOW - age)
    };
    send(&mut pipeline, 30, |_| pair("new", 3.5, 0));
    assert!(pipeline.metrics().select("pairs").is_empty());
    send(&mut pipeline, 10, |_| pair("new", 0.7, 0));
    send(&mut pipeline, 900, |_| pair("new", 0.7, 2000));
    send(&mut pipeline, 10, |_| pair("old", 0.7, 0));

    let metrics = pipeline.metrics();
    let get = |name: &str, version: &str, window: &str| {
        metrics.get(&format!(r#"{name}{{version="{version}",window="{window}"}}"#))
    };
    assert_eq!(
        [get("recall", "new", "5m"), get("recall", "new", "1h"), get("recall", "old", "5m")],
        [None, Some(1.0), Some(1.0)]
    );
    let withheld = ["precision", "accuracy", "recall_upper", "average_precision", "brier"];
    assert_eq!(withheld.map(|name| get(name, "new", "5m")), [None; 5]);
    assert_eq!([get("pairs", "new", "5m"), get("unfair_sample", "new", "5m")], [Some(10.0), Some(1.0)]);
    assert_eq!(causes(&mut pipeline), [Unfair::Predictions(Skew::Score, 0.75)]);
}

#[test]
fn with_a_wait_the_window_that_lacks_the_pairs_is_the_one_withheld() {
    let mut pipeline = Pipeline::new("windows = ['5m']\nwait = '1d'\ndefault_outcome = 0");
    send(&mut pipeline, 100, |id| format!(r#"{{"id":{id},"prediction":{}}}"#, id % 4));
    assert_eq!(causes(&mut pipeline), []);
    assert_eq!(causes(pipeline.advance(NOW + 86_400)), [Unfair::Predictions(Skew::Class, 0.5)]);
    assert_eq!(causes(pipeline.advance(NOW + 87_000)), []);
}

#[test]
fn rejected_outcomes_and_conflicting_repeats_withhold_but_a_few_do_not() {
    for (rejected, wanted) in [(9, vec![]), (20, vec![Unfair::Outcomes(0.5)])] {
        let mut pipeline = Pipeline::new("");
        send(&mut pipeline, 40, |id| format!(r#"{{"id":{id},"prediction":1}}"#));
        for id in 0..40 {
            pipeline.resolve(format!(r#"{{"id":{id},"outcome":"{}"}}"#, if id < rejected { "fraud" } else { "0" }));
        }
        assert_eq!(causes(&mut pipeline), wanted);
    }
    for (second_score, wanted) in [(0.9, vec![]), (0.8, vec![Unfair::Predictions(Skew::Conflict, 0.5)])] {
        let mut pipeline = Pipeline::new("");
        send(&mut pipeline, 40, |row| {
            format!(r#"{{"id":{},"score":{}}}"#, row % 20, if row < 20 { 0.9 } else { second_score })
        });
        assert_eq!(causes(&mut pipeline), wanted);
    }
}

#[test]
fn classes_that_are_spelt_apart_are_not_an_accuracy_of_zero() {
    let mut pipeline = Pipeline::new("classes = 'auto'");
    send(&mut pipeline, 10, |_| r#"{"prediction":"Cat","outcome":"cat"}"#.into());
    assert_eq!(
        (pipeline.metrics().select("accuracy").len(), causes(&mut pipeline)),
        (0, vec![Unfair::NoClassInCommon])
    );
}

#[test]
fn scores_of_another_class_give_no_score_metrics_until_score_of_says_so() {
    // The positive class's chances, with their outcomes.
    let cases = [(0.9, 1), (0.8, 1), (0.6, 0), (0.4, 1), (0.3, 0), (0.05, 0)];
    type KafkaRecord = fn(f64) -> f64;
    let kinds: [(&str, KafkaRecord); 3] =
        [("1", |chance| chance), ("0", |chance| 1.0 - chance), ("prediction", |chance| chance.max(1.0 - chance))];
    for (score_of, logged) in kinds {
        for is_set in [true, false] {
            let mut pipeline =
                Pipeline::new(&if is_set { format!("predictions.score_of = '{score_of}'") } else { String::new() });
            send(&mut pipeline, 600, |case| {
                let (chance, outcome) = cases[case as usize % 6];
                format!(r#"{{"prediction":{},"score":{},"outcome":{outcome}}}"#, chance >= 0.5, logged(chance))
            });
            let metrics = pipeline.metrics();
            let get = |name: &str| metrics.get(&format!(r#"{name}{{window="5m"}}"#));
            assert_close(get("recall"), 2.0 / 3.0, 1e-9);
            if is_set || score_of == "1" {
                assert_close(get("roc_auc"), 8.0 / 9.0, 1e-9);
                assert_eq!(pipeline.diagnoses(), []);
            } else {
                assert_eq!(["roc_auc", "log_loss", "estimated_recall", "threshold_pairs"].map(get), [None; 4]);
                assert!(matches!(pipeline.diagnoses()[..], [Diagnosis::ScoresContradict(_)]));
            }
        }
    }
}
