//! `streameval compare` on files, and its error rates. `benches/alerts` measures them on more runs.

use fastrand::Rng;
use serde_json::Value;
use streameval::compare::{Criterion, Decision, Question};
use streameval::engine::Report;

use crate::eval::run;
use crate::harness::{NOW, Pipeline, assert_close};
use crate::support::metrics::Metrics;
use crate::support::selective::Contest;

/// Each group is a number of cases, their class, and what the models `old` and `new` predict.
fn shadowed(groups: &[(u32, u8, [u8; 2])]) -> String {
    let cases = groups.iter().flat_map(|&(cases, actual, predicted)| (0..cases).map(move |_| (actual, predicted)));
    let rows = cases.enumerate().map(|(id, (actual, [old, new]))| {
        format!("{id},old,{old},{actual},{0}\n{id},new,{new},{actual},{0}\n", 10 + id % 90)
    });
    format!("id,model,prediction,outcome,eur\n{}", rows.collect::<String>())
}

#[track_caller]
fn compare(config: &str, file: &str, arguments: &str) -> (i32, Value) {
    let (code, out, errors) =
        run("compare", &[config.as_bytes(), file.as_bytes()], &format!("{arguments} --format json --config 0 1"));
    (code, serde_json::from_str(&out).unwrap_or(errors.into()))
}

#[test]
fn a_small_paired_loss_fails_a_gain_passes_and_a_few_cases_never_do() {
    let file = shadowed(&[(760, 1, [1, 1]), (40, 1, [1, 0]), (200, 1, [0, 0])]);
    let (code, answer) = compare("", &file, "old new");
    assert_eq!((code, &answer["verdict"], &answer["paired"]), (3, &"fail".into(), &true.into()));
    assert_close(answer["difference"].as_f64(), -0.04, 1e-12);
    assert_eq!([compare("", &file, "new old").0, compare("", &file, "old new --margin 0.04").0], [0, 4]);
    assert_eq!([20, 300, 3000].map(|cases| compare("", &shadowed(&[(cases, 1, [1, 1])]), "old new").0), [4, 4, 0]);
    let (_, table, _) = run("compare", &[file.as_bytes()], "old new 0");
    assert!(table.contains("-0.0400  (95%: -0.0") && table.contains("Fail: the recall of new"), "{table}");
}

#[test]
fn every_metric_differs_as_the_figures_of_eval_do_paired_or_not() {
    let mut rng = Rng::with_seed(2);
    for (classes, config) in [
        (2, "costs = { false_positive = 5, false_negative = 'amount' }\npredictions.amount = 'eur'"),
        (4, "classes = 'auto'"),
        (30, "classes = 'auto'"),
    ] {
        let case = |_| {
            let actual = rng.u8(..classes);
            (1, actual, [0.8, 0.6].map(|right| if rng.f64() < right { actual } else { rng.u8(..classes) }))
        };
        let (paired, config) = (shadowed(&Vec::from_iter((0..3000).map(case))), format!("[tasks.t]\n{config}"));
        let metrics =
            Metrics::parse(&run("eval", &[config.as_bytes(), paired.as_bytes()], "--format prometheus --config 0 1").1);
        for metric in ["recall", "precision", "f1", "balanced_accuracy", "cost"].into_iter().take(if classes == 2 {
            5
        } else {
            4
        }) {
            let [old, new] = ["old", "new"].map(|model| metrics.sum(&format!(r#"{metric}{{model="{model}"}}"#)));
            for file in [&paired, &paired.replacen("id,", "row,", 1)] {
                let (code, answer) = compare(&config, file, &format!("old new --metric {metric}"));
                assert_eq!(code, 3, "{classes} {metric} {answer}");
                assert_close(
                    answer["difference"].as_f64(),
                    if metric == "cost" { new / old - 1.0 } else { new - old },
                    1e-9,
                );
            }
        }
    }
}

#[test]
fn questions_that_have_no_answer_are_refused_by_their_cause() {
    let file = shadowed(&[(10, 1, [1, 1])]);
    for (arguments, words) in [
        ("old neu", "they have new, old"),
        ("old old", "are the same"),
        ("old new --metric cost", "`costs`"),
        ("old new --margin -1", "0 or more"),
        ("old new --window 1h", "--at"),
    ] {
        let (code, errors) = compare("", &file, arguments);
        assert!(code == 1 && errors.as_str().unwrap().contains(words), "{errors}");
    }
}

/// `v1` has run for two days, and `v2` beside it for two hours. `case` gives, for a version and an
/// age, whether a positive is caught and how long its label takes.
fn canary(settings: &str, mut case: impl FnMut(&mut Rng, u32, u32) -> (bool, u32)) -> streameval::compare::Comparison {
    let (mut pipeline, mut rng) = (Pipeline::new(settings), Rng::with_seed(5));
    let ages = (0..7200).flat_map(|age| [(1, age), (2, age)]).chain((7200..172_800).step_by(4).map(|age| (1, age)));
    for (id, (version, age)) in ages.enumerate() {
        let (is_caught, delay) = case(&mut rng, version, age);
        pipeline.predict(format!(
            r#"{{"id":{id},"model":"m","version":"v{version}","prediction":{is_caught},"timestamp":{}}}"#,
            NOW - age
        ));
        if delay <= age {
            pipeline.resolve(format!(r#"{{"id":{id},"outcome":1,"timestamp":{}}}"#, NOW - age + delay));
        }
    }
    pipeline.engine.publish();
    let question = Question { names: ["m".into(), "m/v2".into()], metric: Criterion::Recall, margin: 0.03 };
    question.answer(&Report::of(&pipeline.task.rules, &[pipeline.engine.window_store()]), 3, NOW)
}

#[test]
fn a_canary_is_held_against_the_same_hours_and_gains_nothing_from_its_misses_being_late() {
    let by_night = canary("", |rng, _, age| (rng.f64() < if age < 10_000 { 0.7 } else { 0.85 }, 0));
    assert_eq!((by_night.verdict, by_night.paired), (Decision::Pass, false), "{by_night:?}");
    let worse = canary("", |rng, version, _| {
        let is_caught = rng.f64() < if version == 2 { 0.7 } else { 0.8 };
        (is_caught, if is_caught { 10 } else { rng.u32(..20_000) })
    });
    assert!(worse.difference > Some(0.0) && worse.verdict == Decision::Inconclusive, "{worse:?}");
}

#[test]
fn polling_errs_under_one_time_in_twenty_and_a_loss_of_four_points_is_found() {
    let count = |contest: Contest, runs: u64| {
        (0..runs)
            .map(|seed| contest.run(seed))
            .fold([0; 2], |sums, seen| [0, 1].map(|verdict| sums[verdict] + u32::from(seen[verdict])))
    };
    for canary in [None, Some(0.3)] {
        let [passed, failed] =
            count(Contest { lost: 0.04, gained: 0.03, canary, positives: 1200, looks: 20, ..Contest::PAIRED }, 60);
        assert!(passed + failed <= 3, "{passed} passed and {failed} failed at the margin");
    }
    let [passed, failed] = count(Contest { lost: 0.04, ..Contest::PAIRED }, 40);
    assert!(passed == 0 && failed >= 38, "{failed}");
}
