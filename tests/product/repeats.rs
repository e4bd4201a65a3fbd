//! Ids that are scored more than once.

use fastrand::Rng;
use proptest::prelude::*;
use streameval::engine::Stream;

use crate::harness::{Kafka, NOW, Pipeline, seeded};
use crate::support::model::{Event, Setting};

const DAY: u32 = 86_400;

fn prediction(class: u8, at: u32) -> String {
    format!(r#"{{"id":"c","prediction":{class},"timestamp":{at}}}"#)
}

fn outcome(class: u8, at: u32) -> String {
    format!(r#"{{"id":"c","outcome":{class},"timestamp":{at}}}"#)
}

fn figures<const N: usize>(pipeline: &mut Pipeline, selectors: [&str; N]) -> [f64; N] {
    let metrics = pipeline.metrics();
    selectors.map(|selector| metrics.sum(selector))
}

const PAIRS: &str = r#"pairs{window="7d"}"#;
const DUPLICATES: &str = r#"events_total{stream="predictions",result="duplicate"}"#;
const PENDING: &str = r#"pending{stream="predictions"}"#;

#[test]
fn a_model_that_is_right_on_400_days_is_right_in_any_order_of_reading() {
    let class = |day: u32| u8::from(day.is_multiple_of(3));
    let at = |day: u32| NOW - (400 - day) * DAY;
    let mut events: Vec<_> = (0..400).flat_map(|day| [(true, day), (false, day)]).collect();
    for memory in [usize::MAX, 0] {
        Rng::with_seed(memory as u64).shuffle(&mut events);
        let mut pipeline = Pipeline::new("windows = ['500d']").spilling(memory);
        for &(is_prediction, day) in &events {
            if is_prediction {
                pipeline.predict(prediction(class(day), at(day)));
            } else {
                pipeline.resolve(outcome(class(day), at(day) + 3600));
            }
        }
        assert_eq!(figures(&mut pipeline, ["pairs", "accuracy", "pending"]), [400.0, 1.0, 0.0]);
    }
}

#[test]
fn one_final_outcome_scores_every_prediction_and_a_retry_counts_once() {
    let mut pipeline = Pipeline::new("");
    for (class, age) in [(0, 3 * DAY), (0, 3 * DAY - 40), (1, 2 * DAY), (1, DAY), (1, 2 * DAY)] {
        pipeline.predict(prediction(class, NOW - age));
    }
    pipeline.resolve(outcome(1, NOW - 60)).predict(prediction(1, NOW));
    assert_eq!(
        figures(&mut pipeline, [PAIRS, r#"recall{window="7d"}"#, DUPLICATES, PENDING]),
        [3.0, 2.0 / 3.0, 2.0, 1.0]
    );
}

#[test]
fn never_keeps_the_earliest_prediction_whichever_is_read_first() {
    for order in [[0, 1], [1, 0]] {
        let mut pipeline = Pipeline::new("rescore_after = 'never'");
        pipeline.resolve(outcome(1, NOW));
        order.iter().for_each(|&day| _ = pipeline.predict(prediction(day, NOW - (2 - u32::from(day)) * DAY)));
        let selectors = [PAIRS, r#"recall{window="7d"}"#, DUPLICATES, r#"predictions{window="7d"}"#];
        assert_eq!(figures(&mut pipeline, selectors), [1.0, 0.0, 1.0, 1.0]);
    }
}

fn untimed(pipeline: &mut Pipeline, class: u8, age: u32) {
    let payload = format!(r#"{{"id":"c","prediction":{class}}}"#);
    pipeline.send(Stream::Predictions, payload, &Kafka { timestamp: Some(NOW - age), ..Kafka::default() });
}

#[test]
fn a_log_without_times_that_is_sent_again_counts_once() {
    let mut pipeline = Pipeline::new("wait = '1h'\ndefault_outcome = 0");
    for (class, days) in [(0, 6), (1, 5), (0, 2), (1, 1)] {
        untimed(&mut pipeline, class, days * DAY);
    }
    assert_eq!(figures(&mut pipeline, [PAIRS, DUPLICATES, PENDING]), [2.0, 2.0, 0.0]);
}

#[test]
fn an_outcome_between_two_such_predictions_makes_the_second_count_but_never_by_default() {
    let events: [fn(&mut Pipeline); 3] = [
        |pipeline| untimed(pipeline, 1, 3 * DAY),
        |pipeline| _ = pipeline.resolve(outcome(1, NOW - 2 * DAY)),
        |pipeline| untimed(pipeline, 1, DAY),
    ];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut pipeline = Pipeline::new("wait = '1h'\ndefault_outcome = 0");
        order.iter().for_each(|&event| events[event](&mut pipeline));
        assert_eq!(figures(&mut pipeline, [PAIRS, PENDING]), [1.0, 1.0], "{order:?}");
        pipeline.resolve(outcome(0, NOW));
        assert_eq!(figures(&mut pipeline, [PAIRS, r#"precision{window="7d"}"#]), [2.0, 0.5], "{order:?}");
    }
}

#[test]
fn an_id_that_is_scored_for_ever_holds_only_what_a_window_can_use() {
    let mut pipeline = Pipeline::new("windows = ['7d']\nhorizon = '8d'");
    for day in 0..300 {
        let at = NOW + day * DAY;
        pipeline.advance(at).predict(prediction(u8::from(day % 2 == 0), at));
        pipeline.advance(at + 60).resolve(outcome(u8::from(day % 2 == 0), at + 60));
    }
    assert_eq!(figures(&mut pipeline, [PAIRS, "accuracy", "pending"]), [8.0, 1.0, 0.0]);
    assert!(pipeline.engine.memory_bytes() < 25 * 49);
}

#[test]
fn past_its_limit_an_id_gives_up_its_oldest_prediction_unless_that_still_waits() {
    let limited = r#"rejected_total{reason="limit"}"#;
    for (settings, expected) in
        [("", [1000.0, 100.0, 0.0]), ("wait = '30d'\ndefault_outcome = 0", [1000.0, 0.0, 100.0])]
    {
        let mut pipeline = Pipeline::new(settings);
        (0..1100).for_each(|turn| _ = pipeline.predict(prediction(1, NOW - (1100 - turn) * 400)));
        assert_eq!(figures(&mut pipeline, [PENDING, "forgotten_early_total", limited]), expected);
        assert_eq!(figures(pipeline.predict(prediction(1, NOW - 1100 * 400)), [DUPLICATES]), [1.0]);
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    /// One id, two models that score it up to twelve times each, and some predictions without a time.
    #[test]
    fn any_history_of_one_id_counts_as_in_the_naive_model(seed: u64, horizon in 50..2000_u32, untimed_share in 0..3_u8) {
        let (mut rng, setting) = (Rng::with_seed(seed), Setting { horizon, ..Setting::WEEK });
        let mut events = Vec::new();
        for (step, model) in (0..12).flat_map(|step| [None, Some(0), Some(1)].map(|model| (step, model))) {
            let event = Event { id: 1, at: NOW - 2000 + step * 100 + rng.u32(..3) * 25, class: rng.u8(..2), model };
            let is_untimed = model.is_some() && rng.u8(..2) < untimed_share;
            events.extend(rng.bool().then_some((event, is_untimed)));
        }
        let is_sent_again = |(event, is_untimed): &(Event, bool)| {
            let has_outcome_since = |at| events.iter().any(|(other, _)| other.model.is_none() && at < other.at && other.at < event.at);
            let is_same = |other: &Event| (other.model, other.class) == (event.model, event.class);
            *is_untimed && events.iter().any(|(other, _)| is_same(other) && other.at < event.at && !has_outcome_since(other.at))
        };
        let counting: Vec<_> = events.iter().filter(|event| !is_sent_again(event)).map(|(event, _)| event.clone()).collect();

        rng.shuffle(&mut events);
        let mut pipeline = Pipeline::new(&setting.toml());
        for (event, is_untimed) in &events {
            let stream = if event.model.is_some() { Stream::Predictions } else { Stream::Outcomes };
            let payload = if *is_untimed { event.json().replace("timestamp", "unread") } else { event.json() };
            pipeline.send(stream, payload, &Kafka { timestamp: Some(event.at), ..Kafka::default() });
        }
        let metrics = pipeline.metrics();
        prop_assert_eq!(metrics.cells(r#"window="1h""#), setting.cells(&counting, 0..=NOW));
        let made = counting.iter().filter(|event| event.model.is_some()).count() as f64;
        prop_assert_eq!(metrics.sum(r#"predictions{window="1h"}"#), made);
        prop_assert_eq!(metrics.sum(PENDING) + metrics.sum(PAIRS), made);
    }
}
