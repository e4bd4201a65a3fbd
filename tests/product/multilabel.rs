//! Sets of labels, against counts made one label at a time.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::eval::{metrics, run};
use crate::harness::{NOW, Pipeline};

fn names(set: u64) -> Vec<String> {
    (0..64).filter(|bit| set >> bit & 1 == 1).map(|bit| format!("l{bit}")).collect()
}

#[test]
fn sets_count_the_same_in_any_order_on_disk_and_with_defaults_and_corrections() {
    let mut rng = Rng::with_seed(3);
    let (mut events, mut truth) = (Vec::new(), Vec::new());
    for id in 0..3000 {
        let mut set = || (0..5).fold(u64::MAX, |set, _| set & rng.u64(..));
        let (predicted, wrong, other) = (set(), set(), set());
        let actual = [0, predicted, predicted & wrong | other][id % 3];
        events.push(json!({ "id": id, "prediction": names(predicted), "timestamp": NOW - 100 }));
        if id % 3 > 0 {
            events.extend(
                [(wrong, 90), (actual, 80)]
                    .map(|(set, age)| json!({ "id": id, "outcome": names(set), "timestamp": NOW - age })),
            );
        }
        truth.push((actual, predicted));
    }
    rng.shuffle(&mut events);
    let settings = format!("multilabel = true\nclasses = {:?}\nwait = '1h'\ndefault_outcome = []", names(u64::MAX));
    for mut pipeline in [Pipeline::new(&settings), Pipeline::new(&settings).spilling(100_000)] {
        for event in &events {
            if event["outcome"].is_null() {
                pipeline.predict(event.to_string())
            } else {
                pipeline.resolve(event.to_string())
            };
        }
        let found = pipeline.advance(NOW + 3600).metrics();
        let count = |test: &dyn Fn(u64, u64) -> bool| {
            truth.iter().filter(|&&(actual, predicted)| test(actual, predicted)).count() as f64
        };
        for (bit, (cell, sides)) in
            (0..64).flat_map(|bit| [("tp", (1, 1)), ("fp", (0, 1)), ("fn", (1, 0))].map(|cell| (bit, cell)))
        {
            let wanted = count(&|actual, predicted| (actual >> bit & 1, predicted >> bit & 1) == sides);
            assert_eq!(
                found.get(&format!(r#"class_pairs{{window="24h",class="l{bit}",cell="{cell}"}}"#)),
                Some(wanted)
            );
        }
        let figures = [r#"pairs{window="24h"}"#, r#"accuracy{window="24h"}"#, "pending"].map(|name| found.sum(name));
        assert_eq!(figures, [3000.0, count(&|actual, predicted| actual == predicted) / 3000.0, 0.0]);
    }
}

#[test]
fn a_set_may_be_written_in_many_ways_and_an_unknown_label_costs_its_row() {
    let cells = [
        "a|c",
        r#""['a', 'c']""#,
        r#""[""c"",""A""]""#,
        r#""[1,0,1]""#,
        r#""{""a"":true,""b"":false,""c"":1}""#,
        "a|d",
    ];
    let file = format!("prediction,outcome\n{}", cells.map(|cell| format!("{cell},c;a\n")).concat());
    let found = metrics(&[file.as_bytes()], "--multilabel --classes a,b,c 0");
    assert_eq!(["pairs", "accuracy", "rejected_total"].map(|name| found.sum(name)), [5.0, 1.0, 1.0]);
}

#[test]
fn an_alert_names_the_label_that_is_missed() {
    let (mut rng, mut file) = (Rng::with_seed(5), String::from("timestamp,prediction,outcome\n"));
    for step in 0..30_000 {
        let actual = rng.u64(..8);
        let recall = |bit| if bit == 2 && step > 27_000 { 0.3 } else { 0.9 };
        let predicted = (0..3).filter(|&bit| rng.f64() < recall(bit)).fold(0, |set, bit| set | actual & 1 << bit);
        file += &format!("{},{},{}\n", NOW - 300_000 + step * 10, names(predicted).join("|"), names(actual).join("|"));
    }
    let (_, out, errors) = run("replay", &[file.as_bytes()], "--multilabel --classes l0,l1,l2 --format json 0");
    let alerts = serde_json::from_str::<Value>(&out).expect(&errors)["alerts"].as_array().unwrap().clone();
    assert!(alerts.iter().all(|alert| alert["opened"].as_u64() > Some((NOW - 30_000).into())), "{alerts:?}");
    let drop = alerts.iter().find(|alert| alert["alert"] == "RecallDrop").unwrap();
    assert_eq!(drop["slices"][0]["class"], "l2");
}
