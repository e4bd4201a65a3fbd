//! The examples of mistakes that a version keeps.

use std::sync::Arc;

use streameval::decode::Feed;
use streameval::engine::{Arrival, MAX_EXAMPLES, Report};
use streameval::export::examples::{Example, Examples, Kind};

use crate::harness::{Kafka, NOW, Pipeline};
use crate::store::{Memory, Owner};

fn send(pipeline: &mut Pipeline, topic: usize, offset: i64, payload: &str) {
    let arrival = Arrival { position: Some((3, offset)), ..Arrival::at(pipeline.engine.clock()) };
    let mut feed =
        Feed { engine: &mut pipeline.engine, arrival, on_used: |_, _| (), on_rejected: |_, _, _: Option<&_>| () };
    pipeline.decoders[topic].decode(Some(payload.as_bytes()), &Kafka::default(), &mut feed).unwrap();
}

fn examples(pipeline: &mut Pipeline) -> Vec<Example> {
    pipeline.engine.publish();
    Examples::of(&pipeline.task, &Report::of(&pipeline.task.rules, &[pipeline.engine.window_store()])).examples
}

#[test]
fn the_newest_of_each_kind_are_kept_until_they_are_corrected_or_old() {
    let mut pipeline = Pipeline::new("segments = ['country']\noutcomes.retract.void = true");
    for id in (0..400).map(|step| step * 7 % 400) {
        send(
            &mut pipeline,
            0,
            id,
            &format!(
                r#"{{"id":{id},"score":{},"country":"DE","timestamp":{}}}"#,
                [0.3, 0.9][id as usize % 2],
                NOW - 500
            ),
        );
        send(
            &mut pipeline,
            1,
            1000 + id,
            &format!(r#"{{"id":{id},"outcome":{},"timestamp":{}}}"#, id % 4 / 2, i64::from(NOW) - 400 + id),
        );
    }
    let found = examples(&mut pipeline);
    let mistakes = (0..400).rev().filter(|id| [1, 2].contains(&(id % 4))).take(2 * MAX_EXAMPLES);
    assert_eq!(Vec::from_iter(found.iter().map(|example| example.offset - 1000)), Vec::from_iter(mistakes));
    let newest = &found[0];
    assert!(newest.kind == Kind::Miss && found[1].kind == Kind::FalseAlarm);
    assert_eq!(
        (newest.time, newest.score, &*newest.segments["country"], &*newest.topic, newest.partition),
        (NOW - 500, Some(0.3), "DE", "outcomes", 3)
    );

    send(&mut pipeline, 1, 2000, r#"{"id":398,"outcome":0}"#);
    send(&mut pipeline, 1, 2001, r#"{"id":397,"void":true}"#);
    assert_eq!(examples(&mut pipeline)[0].offset, 1394);
    assert!(examples(pipeline.advance(NOW + 8 * 86_400)).is_empty());
}

#[test]
fn a_false_alarm_by_silence_points_at_its_prediction_once_the_wait_is_over_even_after_a_restart() {
    let (store, settings) =
        (Arc::<Memory>::default(), "wait = '30d'\ndefault_outcome = 0\npredictions.unobservable.blocked = true");
    let mut owner = Owner::restore(&store, settings, NOW, 1000).unwrap();
    for id in 0..100 {
        send(&mut owner.pipeline, 0, id, &format!(r#"{{"id":{id},"prediction":{},"blocked":{}}}"#, id < 4, id == 3));
    }
    send(&mut owner.pipeline, 1, 0, r#"{"id":1,"outcome":1}"#);
    assert!(examples(&mut owner.pipeline).is_empty());
    owner.save();
    let mut pipeline = Owner::restore(&store, settings, NOW, 1000).unwrap().pipeline;
    let found = examples(pipeline.advance(NOW + 30 * 86_400));
    assert_eq!(
        Vec::from_iter(found.iter().map(|example| (&*example.topic, example.offset, example.by_default))),
        [("predictions", 2, true), ("predictions", 0, true)]
    );
    send(&mut pipeline, 1, 1, r#"{"id":2,"outcome":1}"#);
    assert_eq!(examples(&mut pipeline).len(), 1);
}
