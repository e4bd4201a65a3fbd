//! `streameval replay`, and the detector in `eval --at`.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::eval::run;
use crate::harness::assert_close;
use crate::support::metrics::Metrics;
use crate::support::traffic::normal;

const DAY: u32 = 86_400;
const START: u32 = 20_300 * DAY;

/// Two files in no order, with a case every `step` seconds. `case` gives its class, its outcome and that one's delay.
fn files(days: u32, step: usize, mut case: impl FnMut(&mut Rng, u32, &str) -> (u8, u8, u32)) -> [Vec<u8>; 2] {
    let (mut rng, mut rows) = (Rng::with_seed(9), [Vec::new(), Vec::new()]);
    for (id, at) in (START..START + days * DAY).step_by(step).enumerate() {
        let country = ["DE", "US", "US", "US"][id % 4];
        let (predicted, actual, delay) = case(&mut rng, at - START, country);
        rows[0].push(format!("{id},gbm,v3,{country},{predicted},{at}\n"));
        rows[1].extend((at + delay < START + days * DAY).then(|| format!("{id},{actual},{}\n", at + delay)));
    }
    rows.iter_mut().for_each(|rows| rng.shuffle(rows));
    let headers = ["id,model,version,country,prediction,timestamp\n", "id,outcome,timestamp\n"];
    [0, 1].map(|file| (headers[file].to_owned() + &rows[file].concat()).into())
}

#[track_caller]
fn replay([predictions, outcomes]: &[Vec<u8>; 2], flags: &str) -> Value {
    let (code, out, errors) = run("replay", &[predictions, outcomes], &format!("{flags}--format json 0 1"));
    assert_eq!(code, 0, "{errors}");
    serde_json::from_str(&out).unwrap()
}

#[test]
fn a_replay_gives_each_alert_and_each_day_and_uses_nothing_before_it_was_known() {
    let fault = START + 3 * DAY..START + 3 * DAY + DAY / 2;
    let files = files(5, 10, |rng, at, country| {
        let recall = if fault.contains(&(START + at)) && country == "DE" { 0.4 } else { 0.8 };
        ((rng.f64() < recall).into(), 1, rng.u32(..120))
    });
    let whole = replay(&files, "--segments country ");
    let drops = |replay: &Value| {
        Vec::from_iter(
            replay["alerts"].as_array().unwrap().iter().filter(|alert| alert["alert"] == "RecallDrop").cloned(),
        )
    };
    let [alert] = &drops(&whole)[..] else { panic!("{whole}") };
    let [began, opened, closed] = ["began", "opened", "closed"].map(|time| alert[time].as_u64().unwrap() as u32);
    assert!(began.abs_diff(fault.start) < 3600 && fault.contains(&opened) && closed > fault.end, "{alert}");
    assert_eq!(["task", "model", "version"].map(|name| &alert[name]), ["default", "gbm", "v3"]);
    assert_eq!(["class", "segment", "value"].map(|name| &alert["slices"][0][name]), ["", "country", "DE"]);
    for (period, (day, recall)) in
        whole["periods"].as_array().unwrap().iter().zip([(0, 0.8), (1, 0.8), (2, 0.8), (3, 0.75)])
    {
        assert_eq!((&period["start"], &period["pairs"]), (&json!(START + day * DAY), &json!(8640)));
        assert_close(period["recall"].as_f64(), recall, 0.015);
        assert_eq!(period["projected_recall"], period["recall"]);
    }

    assert_eq!(drops(&replay(&files, &format!("--segments country --until {} ", opened - 60))), [] as [Value; 0]);
    let mut so_far = alert.clone();
    so_far["closed"] = Value::Null;
    assert_eq!(drops(&replay(&files, &format!("--segments country --until {opened} "))), [so_far]);
    let flags = format!("--segments country --at {opened} --format prometheus 0 1");
    let metrics = Metrics::parse(&run("eval", &[&files[0], &files[1]], &flags).1);
    assert_eq!(metrics.get(r#"alert_open{alert="RecallDrop"}"#), Some(1.0));
    assert_eq!(metrics.get(r#"alert_began_timestamp_seconds{alert="RecallDrop",value="DE"}"#), Some(began.into()));
    let table = run("replay", &[&files[0], &files[1]], "--segments country 0 1").1;
    assert!(
        ["RecallDrop for gbm v3 opened at", "country = DE: 0.", "8,640"].iter().all(|text| table.contains(text)),
        "{table}"
    );
}

#[test]
fn late_misses_are_projected_and_a_short_horizon_is_pointed_out() {
    let files = files(50, 60, |rng, _, _| match rng.f64() < 0.8 {
        true => (1, 1, rng.u32(..1200)),
        false => (0, 1, (f64::from(7 * DAY) * (0.9 * normal(rng)).exp()) as u32),
    });
    let found = replay(&files, "");
    assert_eq!(found["alerts"], json!([]));
    let (old, young) = (&found["periods"][5], &found["periods"][44]);
    assert!(young["recall"].as_f64() > Some(0.88), "{young}");
    assert_close(young["projected_recall"].as_f64(), 0.8, 0.04);
    assert_close(young["label_maturity"].as_f64(), 0.39, 0.05);
    assert_close(old["label_maturity"].as_f64(), 0.98, 0.02);
    let warnings = |config: &str| run("replay", &[&files[0], &files[1], config.as_bytes()], "--config 2 0 1").2;
    assert!(warnings("tasks.default.horizon = '7d'").contains("set tasks.default.horizon") && warnings("").is_empty());
}

#[test]
fn precision_waits_for_the_defaults_and_does_not_page_when_they_begin() {
    let files = files(6, 20, |rng, _, _| (1, 1, if rng.f64() < 0.5 { 600 } else { 9 * DAY }));
    let config = b"[tasks.t]\nwait = '3d'\ndefault_outcome = 0";
    let found = run("replay", &[&files[0], &files[1], config], "--config 2 --format json 0 1").1;
    let found: Value = serde_json::from_str(&found).unwrap();
    assert!(found["alerts"].as_array().unwrap().iter().all(|alert| alert["alert"] != "PrecisionDrop"), "{found}");
    assert_close(found["periods"][1]["precision"].as_f64(), 0.5, 0.03);
    assert_eq!(found["periods"][4]["precision"], Value::Null);
}

#[test]
fn a_correction_counts_from_its_own_time() {
    let predictions = format!("id,prediction,timestamp\n1,1,{START}\n");
    let outcomes = format!("id,outcome,timestamp\n1,0,{}\n1,1,{}\n", START + 3 * DAY, START + 60);
    let files = [predictions.into(), outcomes.into()];
    let precision = |flags: &str| replay(&files, flags)["periods"][0]["precision"].as_f64();
    assert_eq!((precision(&format!("--until {} ", START + DAY)), precision("")), (Some(1.0), Some(0.0)));
}

#[test]
fn a_replay_needs_times_and_whole_hours() {
    let (code, _, errors) = run("replay", &[b"prediction,outcome\n1,1\n"], "0");
    assert!(code == 1 && errors.contains("timestamp"), "{errors}");
    assert!(run("replay", &[b""], "--every 90m 0").2.contains("whole hours"));
}
