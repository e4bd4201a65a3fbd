//! Weights, amounts, unobservable predictions, retractions and `ignore`, held against the naive model.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use fastrand::Rng;
use proptest::prelude::*;
use streameval::diagnosis::{Advice, Diagnosis};
use streameval::engine::{Report, Selective};

use crate::eval::run;
use crate::harness::{NOW, Pipeline, assert_close, seeded};
use crate::store::{Memory, Owner};
use crate::support::metrics::Metrics;
use crate::support::model::{Event, Setting, traffic};
use crate::support::selective::{Design, World};

const START: u32 = NOW - 5000;
const END: u32 = NOW + 1000;
const BAD_JOB: RangeInclusive<u32> = NOW - 3000..=NOW - 2000;
/// An outcome of this class is a retraction.
const VOID: u8 = 9;
const FIELDS: &str = "windows = ['10m', '1d']
    predictions = { weight = 'w', amount = 'eur', unobservable = { action = 'block' } }
    outcomes.weight = 'w'
    outcomes.retract = { outcome = 9 }";

fn weight(id: u32) -> f64 {
    [1.0, 1.0, 0.37, 50.0, 0.0][id as usize % 5]
}

fn outcome_weight(id: u32, class: u8) -> f64 {
    [1.0, 2.5, 1.0][(id as usize + usize::from(class)) % 3]
}

fn amount(id: u32) -> f64 {
    f64::from(id * 1237 % 100_000) / 100.0
}

fn is_blocked(id: u32) -> bool {
    id.is_multiple_of(7)
}

fn send(pipeline: &mut Pipeline, event: &Event) {
    let (id, action) = (event.id, if is_blocked(event.id) { "block" } else { "allow" });
    let with = |members: String| event.json().replacen('{', &format!("{{{members},"), 1);
    match event.model {
        Some(_) => pipeline.predict(with(format!(r#""w":{},"eur":{},"action":"{action}""#, weight(id), amount(id)))),
        None => pipeline.resolve(with(format!(r#""w":{}"#, outcome_weight(id, event.class)))),
    };
}

fn ignoring(times: &RangeInclusive<u32>) -> String {
    let [from, to] = [times.start(), times.end()].map(|&time| jiff::Timestamp::from_second(time.into()).unwrap());
    format!("outcomes.ignore = [{{ from = '{from}', to = '{to}' }}]")
}

fn events(rng: &mut Rng) -> Vec<Event> {
    let mut events = traffic(rng, 0..150, START..=NOW, 700, 2);
    let outcomes: Vec<_> = events.iter().filter(|event| event.model.is_none() && rng.u8(..6) == 0).cloned().collect();
    events.extend(outcomes.into_iter().map(|event| Event {
        at: NOW.min(event.at + rng.u32(..2) * 40),
        class: VOID,
        ..event
    }));
    rng.shuffle(&mut events);
    events
}

/// By model, actual and predicted class: the pairs, their weights and their weighted amounts.
fn expected(setting: Setting, events: &[Event], is_ignored: bool) -> BTreeMap<(String, u8, u8), [f64; 3]> {
    let mut sums = BTreeMap::<_, [f64; 3]>::new();
    for id in 0..150 {
        let own = events.iter().filter(|event| event.id == id);
        let mut own: Vec<_> = own
            .filter(|event| !(is_ignored && event.model.is_none() && BAD_JOB.contains(&event.at)))
            .cloned()
            .collect();
        let withdrawn_until = own.iter().filter(|event| event.class == VOID).map(|event| event.at).max();
        own.retain(|event| event.model.is_some() || Some(event.at) > withdrawn_until);
        let real = Setting { default_outcome: None, ..setting }.cells(&own, 0..=END);
        for (cell, pairs) in if is_blocked(id) { real.clone() } else { setting.cells(&own, 0..=END) } {
            let real = real.get(&cell).copied().unwrap_or(0) as f64;
            let weights = weight(id) * (real * outcome_weight(id, cell.1) + pairs as f64 - real);
            let sum = sums.entry(cell).or_default();
            *sum = [sum[0] + pairs as f64, sum[1] + weights, sum[2] + weights * amount(id)];
        }
    }
    sums
}

#[track_caller]
fn assert_matches(metrics: &Metrics, expected: &BTreeMap<(String, u8, u8), [f64; 3]>) {
    assert_eq!(metrics.sum(r#"pairs{window="1d"}"#), expected.values().map(|sums| sums[0]).sum::<f64>());
    for (name, column) in [("confusion", 1), ("amount_confusion", 2)] {
        for (labels, found) in metrics.select(&format!(r#"{name}{{window="1d"}}"#)) {
            let cell =
                (labels["model"].clone(), labels["actual"].parse().unwrap(), labels["predicted"].parse().unwrap());
            assert_close(Some(found), expected.get(&cell).map_or(0.0, |sums| sums[column]), 1e-6);
        }
    }
}

/// The two models in order of their names, the actual class, and their predictions.
type SharedCell = ([String; 2], usize, [Option<usize>; 2]);

/// The pairs and their weights.
fn shared(pipeline: &mut Pipeline) -> BTreeMap<SharedCell, [i64; 2]> {
    pipeline.engine.publish();
    let (report, mut cells) = (Report::of(&pipeline.task.rules, &[pipeline.engine.window_store()]), BTreeMap::new());
    for (name, model) in &report.models {
        for (cell, &pairs) in model.windows[1].shared.iter().filter(|(_, pairs)| **pairs > 0.0) {
            let mut sides = [(name.model.to_string(), cell.own), (cell.rival.model.to_string(), cell.theirs)];
            sides.sort();
            let sums = [pairs, model.weighted(1).shared[cell]].map(|sum| (sum * 1e4).round() as i64);
            cells.insert((sides.clone().map(|side| side.0), cell.actual, sides.map(|side| side.1)), sums);
        }
    }
    cells
}

fn settings() -> impl Strategy<Value = Setting> {
    prop::option::of((0..600_u32, prop::option::of(0..2_u8))).prop_map(|waiting| Setting {
        horizon: 800,
        wait: waiting.map(|(wait, _)| wait),
        default_outcome: waiting.and_then(|(_, default)| default),
    })
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn weighted_counts_ignore_order_the_disk_restarts_and_when_ignore_was_set(seed: u64, setting in settings(), spills: bool, ignored: [bool; 3]) {
        let (mut rng, store) = (Rng::with_seed(seed), Arc::<Memory>::default());
        let events = events(&mut rng);
        let keys = |is_ignored: bool| format!("{FIELDS}\n{}\n{}", if is_ignored { ignoring(&BAD_JOB) } else { String::new() }, setting.toml());
        let mut last = None;
        for (part, is_ignored) in events.chunks(events.len().div_ceil(3)).zip(ignored) {
            let mut owner = Owner::restore(&store, &keys(is_ignored), START, if spills { 2000 } else { usize::MAX }).unwrap();
            owner.archive.inline_bytes = 0;
            for event in part {
                send(&mut owner.pipeline, event);
                owner.progress.offsets_passed += 1;
                match rng.u8(..30) {
                    0..3 => owner.pipeline.engine.advance(NOW.min(owner.pipeline.engine.clock() + rng.u32(..300))),
                    3 if owner.draft.is_none() => owner.begin().unwrap(),
                    4 => owner.merge(),
                    _ => owner.write(20),
                }
            }
            owner.write(usize::MAX);
            owner.save();
            last = Some(owner);
        }
        let mut pipeline = last.unwrap().pipeline;
        pipeline.engine.advance(END);
        assert_matches(&pipeline.metrics(), &expected(setting, &events, ignored[2]));

        // The pairs that models share must be those of one pass in order of time, which numbers the models alike.
        let mut orderly = Pipeline::from_config(&format!("[tasks.default]\n{}", keys(ignored[2])), END);
        let (mut sorted, mut models) = (events.clone(), Vec::new());
        sorted.sort_by_key(|event| event.at);
        let firsts = events.iter().filter(|event| event.model.is_some() && !models.contains(&event.model) && { models.push(event.model); true });
        firsts.chain(&sorted).for_each(|event| send(&mut orderly, event));
        prop_assert!(!shared(&mut orderly).is_empty());
        prop_assert_eq!(shared(&mut pipeline), shared(&mut orderly));
    }
}

#[track_caller]
fn eval(config: &str, predictions: &str, outcomes: &[&str], flags: &str) -> (Metrics, String) {
    let config = format!("[tasks.t]\n{config}");
    let files: Vec<&[u8]> = [&config, predictions].iter().chain(outcomes).map(|file| file.as_bytes()).collect();
    let names = Vec::from_iter((1..files.len()).map(|file| file.to_string())).join(" ");
    let (code, out, errors) = run("eval", &files, &format!("{flags}--format prometheus --config 0 {names}"));
    assert_eq!(code, 0, "{errors}");
    (Metrics::parse(&out), errors)
}

fn rows(header: &str, groups: &[(u32, &str)]) -> String {
    let rows = groups
        .iter()
        .flat_map(|&(copies, row)| (0..copies).map(move |number| row.replace('#', &number.to_string()) + "\n"));
    format!("{header}\n{}", rows.collect::<String>())
}

const CHARGEBACKS: &str = "wait = '30d'\ndefault_outcome = 0\noutcomes.outcome = { value = 1 }\n";

#[test]
fn payments_that_are_let_through_stand_for_the_blocked_and_each_missing_setting_is_named() {
    let payments = rows(
        "id,prediction,action,w",
        &[(490, "b#,1,block,"), (10, "h#,1,allow,50"), (100, "m#,0,allow,"), (9000, "n#,0,allow,")],
    );
    let chargebacks = rows("id", &[(8, "h#"), (100, "m#")]);
    let (metrics, errors) = eval(
        &format!("{CHARGEBACKS}predictions.unobservable.action = 'block'"),
        &payments,
        &[&chargebacks],
        "--weight w ",
    );
    let figures = ["pairs", "recall", "precision", r#"predictions{class="1"}"#, "outcomes_selective"]
        .map(|name| metrics.get(name));
    assert_eq!((figures, &*errors), ([9110.0, 0.8, 0.8, 500.0, 0.0].map(Some), ""));
    assert!(metrics.get("recall_lower") < Some(0.7), "eight hits are little evidence, whatever they weigh");

    let (metrics, errors) =
        eval(&format!("{CHARGEBACKS}predictions.unobservable.action = 'block'"), &payments, &[&chargebacks], "");
    assert!(metrics.get("outcomes_selective") == Some(1.0) && errors.contains("predictions.weight"), "{errors}");
    let (metrics, errors) = eval(CHARGEBACKS, &payments, &[&rows("id", &[(100, "m#")])], "");
    assert!(metrics.get("outcomes_selective") == Some(1.0) && errors.contains("predictions.unobservable"), "{errors}");
}

#[test]
fn blocking_only_the_highest_scores_shows_in_the_scores_and_blocking_nothing_does_not() {
    for (highest_are_blocked, wanted) in [(true, Some(Selective::Blocked)), (false, None)] {
        let (mut pipeline, mut rng) = (Pipeline::new(CHARGEBACKS), Rng::with_seed(4));
        for id in 0..20_000 {
            let score = rng.f64().powi(6);
            pipeline.predict(format!(r#"{{"id":{id},"score":{score}}}"#));
            if rng.f64() < score && !(highest_are_blocked && score > 0.7) {
                pipeline.resolve(format!(r#"{{"id":{id}}}"#));
            }
        }
        let found = pipeline.advance(NOW + 30 * 86_400).diagnoses();
        assert_eq!(
            found,
            Vec::from_iter(
                wanted.map(|how| Diagnosis::Selective(
                    streameval::engine::ModelVersion::new(b"default", b"").unwrap(),
                    how
                ))
            )
        );
    }
}

/// 300 posts are flagged and reviewed, and 100 of 10,000 others.
fn moderation(settings: &str, review_after: u32) -> Pipeline {
    let mut pipeline = Pipeline::new(&format!("segments = ['forum']\n{settings}"));
    for id in 0..10_300 {
        let (score, forum) = (if id < 300 { 0.9 } else { 0.1 }, id % 2);
        pipeline.predict(format!(r#"{{"id":{id},"score":{score},"forum":{forum},"timestamp":{}}}"#, NOW - 8000));
        if id < 400 {
            let (is_spam, at) = (!(200..398).contains(&id), NOW - 8000 + if id < 300 { 60 } else { review_after });
            pipeline.resolve(format!(r#"{{"id":{id},"outcome":{is_spam},"timestamp":{at}}}"#));
        }
    }
    pipeline
}

#[test]
fn a_review_sample_is_weighted_in_every_figure_and_is_named_where_it_is_not() {
    for wait in ["", "wait = '1h'"] {
        let metrics = moderation(&format!("sampled_outcomes = true\n{wait}"), 120).metrics();
        let figure = |name: &str, labels: &str| metrics.get(&format!(r#"{name}{{window="6h"{labels}}}"#));
        assert_eq!(
            [figure("pairs", ""), figure("recall", ""), figure("segment_recall", r#",value="0""#)],
            [400.0, 0.5, 0.5].map(Some)
        );
        assert_eq!(
            (figure("confusion", r#",actual="0",predicted="0""#), figure("segment_pairs", r#",value="0""#)),
            (Some(9800.0), Some(200.0))
        );
        assert_close(figure("roc_auc", ""), 0.5 * (0.5 + 9800.0 / 9900.0), 1e-9);
        assert_close(figure("brier", ""), (300.0 * 0.81 + 10_000.0 * 0.01) / 10_300.0, 1e-6);
        assert_close(figure("estimated_recall", ""), 0.5, 1e-9);
        assert!(figure("recall_lower", "") < Some(0.3) && metrics.get("outcomes_selective") == Some(0.0));
    }
    let mut unweighted = moderation("", 120);
    let [found] = &unweighted.diagnoses()[..] else { panic!("one diagnosis is due") };
    assert!(found.explain(&unweighted.task, Advice::Keys).contains("tasks.default.sampled_outcomes = true"));
}

#[test]
fn a_window_that_holds_only_one_classs_reviews_gives_no_recall() {
    let metrics = moderation("sampled_outcomes = true", 7990).metrics();
    let recall = |window: &str| metrics.get(&format!(r#"recall{{window="{window}"}}"#));
    assert_eq!([recall("1h"), recall("6h")], [None, Some(0.5)]);
    let mut unreviewed = moderation("sampled_outcomes = true", 8200);
    let metrics = unreviewed.metrics();
    assert_eq!(
        [r#"recall{window="6h"}"#, r#"precision{window="6h"}"#].map(|name| metrics.get(name)),
        [None, Some(2.0 / 3.0)]
    );
}

#[test]
fn estimates_count_the_predictions_that_were_not_logged() {
    let logged = rows("score,outcome,w", &[(80, "0.9,1,1"), (20, "0.9,0,1"), (2, "0.1,1,10"), (200, "0.1,0,10")]);
    let (metrics, _) = eval("", &logged, &[], "--weight w ");
    assert_close(metrics.get("estimated_recall"), 0.8, 1e-9);
}

#[test]
fn the_cheapest_threshold_goes_by_the_amounts() {
    let payments = rows(
        "score,outcome,eur",
        &[(9, "0.9,1,20"), (1, "0.3,1,4820.13"), (30, "0.4,0,10"), (50, "0.2,0,10"), (1, "0.1,1,3")],
    );
    let (metrics, _) = eval(
        "costs = { false_positive = 5, false_negative = 'amount' }\npredictions.amount = 'eur'",
        &payments,
        &[],
        "",
    );
    assert_eq!(
        ["cost", "cheapest_threshold", "cheapest_cost"].map(|name| metrics.get(name)),
        [4823.13, 0.3, 153.0].map(Some)
    );
    assert_close(metrics.get("amount_recall"), 180.0 / 5003.13, 1e-12);
}

#[test]
fn a_bad_weight_costs_its_event_and_a_bad_amount_only_itself() {
    let bad = ["-1", "inf", "NaN", "much", "1e300", "1,234", "1.2.3"];
    let good = ["1234,5", "1.234,50", "€1,234.50", "1 234,50 €", "1.2345e3", "1234.500"];
    let file: String = bad.iter().chain(&good).chain(&[""]).map(|cell| format!("1;1;{cell}\n")).collect();
    let file = format!("prediction;outcome;x\n{file}");
    let (metrics, errors) = eval("", &file, &[], "--amount x ");
    let figures = [
        "pairs",
        r#"amount_confusion{actual="1",predicted="1"}"#,
        r#"rejected_total{reason="bad_amount"}"#,
        "events_total",
    ];
    assert_eq!(figures.map(|name| metrics.sum(name)), [14.0, 6.0 * 1234.5, 7.0, 14.0]);
    assert!(errors.contains("is negative") && errors.contains("thousands comma"), "{errors}");
    let (metrics, _) = eval("", &file, &[], "--weight x ");
    let figures =
        ["pairs", "confusion", r#"rejected_total{reason="bad_weight"}"#, r#"events_total{result="rejected"}"#];
    assert_eq!(figures.map(|name| metrics.sum(name)), [7.0, 6.0 * 1234.5 + 1.0, 7.0, 7.0]);
    assert!(eval("", &file, &[], "--weight y ").1.contains("no row has a weight in `y`"));
}

#[test]
fn a_retraction_needs_no_class_passes_where_and_yields_to_an_untimed_outcome_after_it() {
    let outcomes = rows("id,status,outcome", &[(3, "#,final,1"), (2, "#,void,"), (1, "#,final,1"), (3, "#,draft,0")]);
    let config = "outcomes = { where = { status = 'final' }, retract = { status = 'void' } }";
    let (metrics, _) = eval(config, &rows("id,prediction", &[(3, "#,1")]), &[&outcomes], "");
    assert_eq!(["pairs", "precision", "pending", "rejected_total"].map(|name| metrics.sum(name)), [2.0, 1.0, 1.0, 0.0]);
}

#[test]
fn several_sources_come_in_a_file_each_or_in_one_and_each_has_its_own_ignore() {
    let config = "[[tasks.t.outcomes]]\ntopic = 'reviews'\noutcome = 'verdict'\nignore = [{ from = '2026-03-02T00:00:00Z', to = '2026-03-03T00:00:00Z' }]
        [[tasks.t.outcomes]]\ntopic = 'chargebacks'\nid = 'payment'\noutcome = { value = 1 }";
    let reviews = rows(
        "",
        &[
            (4, r#"{"id":#,"verdict":0,"timestamp":"2026-03-01"}"#),
            (5, r#"{"id":#,"verdict":0,"timestamp":"2026-03-02T18:00Z"}"#),
        ],
    );
    let chargebacks = rows("", &[(1, r#"{"payment":#,"timestamp":"2026-03-02T12:00Z"}"#)]);
    for outcomes in [&[&*reviews, &chargebacks][..], &[&(reviews.clone() + &chargebacks)]] {
        let (metrics, _) = eval(config, &rows("id,prediction", &[(5, "#,1")]), outcomes, "");
        assert_eq!(["pairs", "precision", "rejected_total"].map(|name| metrics.sum(name)), [4.0, 0.25, 0.0]);
    }
}

#[test]
fn weighted_figures_have_no_bias_and_their_bounds_hold_the_hidden_truth() {
    let fraud =
        World { design: Design::LetThrough(0.02), recall: 0.8, precision: 0.52, prevalence: 0.5, positives: 2000.0 };
    let moderation =
        World { design: Design::Review(0.02), recall: 0.56, precision: 0.7, prevalence: 0.25, positives: 1000.0 };
    for found in [fraud.accuracy(500, 1), moderation.accuracy(300, 1)].iter().flatten() {
        assert!(found.bias.abs() < 0.02 && (0.93..=0.98).contains(&found.coverage), "{found:?}");
    }
}
