//! What models really log: vectors of scores, JSON in strings, keys, and other spellings.

use crate::eval::{metrics, run};
use crate::harness::{Kafka, NOW, Pipeline, assert_close};
use crate::support::BINARY;
use streameval::engine::Stream::{Outcomes, Predictions};

const ABC: &str = "classes = ['a', 'b', 'c']\n";

#[test]
fn every_form_of_scores_gives_the_same_figures_and_a_misfit_costs_only_its_event() {
    for (setting, scores) in [
        ("'p'", "[0.2,0.7,0.1]"),
        ("'p'", "[[0.2,0.7,0.1]]"),
        ("'p'", r#"{"c":0.1,"A":0.2,"b":0.7}"#),
        ("'p'", r#"[{"score":0.7,"label":"b"},{"label":"a","score":0.2},{"label":"c","score":0.1}]"#),
        ("'p'", r#""[0.2, 0.7, 0.1]""#),
        ("'p'", r#""[0.2 0.7 0.1]""#),
        ("'p'", r#""{'a': 0.2, 'b': 0.7, 'c': 0.1}""#),
        ("'p[*].x'", r#"[{"x":0.2},{"x":0.7,"y":1},{"x":0.1}]"#),
        ("['p.x', 'p.y', 'p.z']", r#"{"z":0.1,"y":0.7,"x":0.2}"#),
    ] {
        let mut pipeline = Pipeline::new(&format!("{ABC}predictions.scores = {setting}"));
        // The later ones of each are read by a learned layout.
        for outcome in ["b", "b", "a", "c"] {
            pipeline.predict(format!(r#"{{"p":{scores},"outcome":"{outcome}"}}"#));
        }
        for misfit in ["[0.5,0.5]", r#"{"d":1}"#, "[0.2,null,0.1]"] {
            pipeline.predict(format!(r#"{{"p":{misfit},"outcome":"a"}}"#));
        }
        let found = pipeline.metrics();
        let figures = [r#"accuracy{window="5m"}"#, r#"top_k_accuracy{window="5m",k="2"}"#, "rejected_total"];
        assert_eq!(figures.map(|name| found.sum(name)), [0.5, 0.75, 3.0], "{scores}");
        assert_close(found.get(r#"calibration_error{window="5m"}"#), 0.2, 1e-6);
    }
}

#[test]
fn a_list_of_the_two_best_gives_no_top_three_and_logits_no_calibration() {
    let mut pipeline = Pipeline::new("classes = 'auto'\npredictions.scores = 'p'");
    let found = pipeline
        .predict(r#"{"p":{"a":3.5,"b":0.5},"outcome":"b"}"#)
        .predict(r#"{"p":{"a":0.9,"b":-1},"outcome":"c"}"#)
        .metrics();
    let top = |k| found.get(&format!(r#"top_k_accuracy{{window="5m",k="{k}"}}"#));
    assert_eq!([top(2), top(3), found.get(r#"calibration_error{window="5m"}"#)], [Some(0.5), None, None]);
}

#[test]
fn a_tensor_is_read_by_its_rows_and_never_by_the_wrong_cell() {
    for (field, shape, auc, rejected) in [
        ("scores = 't.data[$row]'", "[2,2]", Some(1.0), 0.0),
        ("score = 't.data[$row][1]'", "[2,2]", Some(1.0), 0.0),
        ("score = 't.data[$index]'", "[2,2]", None, 0.0),
        ("scores = 't.data[$row]'", "[1,4]", None, 2.0),
    ] {
        let settings = format!("predictions = {{ each = 'y', prediction = '$item', outcome = '$item', {field} }}");
        let record = format!(r#"{{"y":[1,0],"t":{{"shape":{shape},"data":[0.1,0.9,0.8,0.2]}}}}"#);
        let found = Pipeline::new(&settings).predict(record).metrics();
        assert_eq!((found.get(r#"roc_auc{window="5m"}"#), found.sum("rejected_total")), (auc, rejected), "{field}");
    }
}

#[test]
fn json_in_a_string_that_is_too_deep_is_rejected_by_its_fields_name() {
    let line = |log: &str| serde_json::json!({ "log": log, "outcome": 1 }).to_string() + "\n";
    let file =
        line(r#"{"score":0.9}"#) + &line(&format!(r#"{{"score":0.9,"x":{}{}}}"#, "[".repeat(99), "]".repeat(99)));
    let (code, _, errors) = run("eval", &[file.as_bytes()], "--score log.score 0");
    assert!(code == 0 && errors.contains("rejected 1 as malformed, first at line 2: field `log.score`"), "{errors}");
}

#[test]
fn an_id_matches_in_every_spelling_and_from_every_kind_of_key() {
    const UUID: &str = "3f2504e0-4f89-11d3-9a0c-0305e82c3301";
    for (setting, key, id) in [
        ("", "\0\0\0\0\0\0\x01\x2a", "298"),
        ("", "\0\0\0\x2a", "42"),
        ("", "{3F2504E0-4F89-11D3-9A0C-0305E82C3301}", UUID),
        ("", "1e+05", "100000"),
        ("", "np.int64(7)", "7"),
        ("", "Jose\u{301}", "Jos\u{e9}"),
        ("predictions.id = '$key.payload.id'", r#"{"schema":{},"payload":{"id":7}}"#, "7"),
    ] {
        let mut pipeline = Pipeline::new(setting);
        pipeline.send(Predictions, r#"{"prediction":[1]}"#, &Kafka { key: Some(key), ..Kafka::default() });
        pipeline.send(Outcomes, format!(r#"{{"id":"{id}","outcome":"+1"}}"#), &Kafka::default());
        assert_eq!(pipeline.metrics().get(r#"recall{window="5m"}"#), Some(1.0), "{key:?}");
    }
}

#[test]
fn a_time_is_read_by_its_streams_zone_and_format() {
    for (setting, time) in [
        ("timezone = 'America/New_York'", r#""2026-03-01 06:58:00""#),
        ("timezone = 'America/New_York'", r#""2026-03-01T11:58:00Z""#),
        ("timezone = 'America/New_York'", &(NOW - 120).to_string()),
        ("timestamp_format = '%m/%d/%Y %I:%M %p'", r#""03/01/2026 11:58 AM""#),
        ("timestamp_format = '%d/%b/%Y:%H:%M:%S %z'", r#""01/Mar/2026:12:58:00 +0100""#),
        ("timestamp_format = 'excel', timezone = '+01:00'", "46082.540277777778"),
    ] {
        let mut pipeline = Pipeline::new(&format!("predictions = {{ {setting} }}"));
        pipeline.predict(format!(r#"{{"prediction":1,"outcome":1,"timestamp":{time}}}"#));
        let pairs = [170, 190].map(|later| pipeline.advance(NOW + later).metrics().sum(r#"pairs{window="5m"}"#));
        assert_eq!(pairs, [1.0, 0.0], "{setting}");
    }
}

#[test]
fn an_unreadable_time_matters_only_where_an_id_has_a_correction() {
    let (predictions, outcomes) = (b"id,prediction\n1,1\n", "id,outcome,timestamp\n1,1,02/03/2026\n");
    assert_eq!(metrics(&[predictions, outcomes.as_bytes()], "0 1").sum("pairs"), 1.0);
    let corrected = format!("{outcomes}1,0,01/03/2026\n");
    let (code, _, errors) = run("eval", &[predictions, corrected.as_bytes()], "0 1");
    assert!(code == 1 && errors.contains("timestamp_format"), "{errors}");
    assert_eq!(metrics(&[predictions, corrected.as_bytes()], "--timestamp-format %d/%m/%Y 0 1").sum("recall"), 1.0);
}

#[test]
fn ids_that_nearly_match_are_shown() {
    for (ours, theirs) in [("00123", "123"), ("123456", "AeJA")] {
        let files = [format!("id,prediction\n1,1\n{ours},1\n"), format!("id,outcome\n1,1\n{theirs},1\n")];
        let (_, _, errors) = run("eval", &files.each_ref().map(String::as_bytes), "0 1");
        assert!(errors.contains(&format!("{ours:?} in predictions and {theirs:?} in outcomes")), "{errors}");
    }
}

#[test]
fn the_commonest_mistakes_outlast_a_flood_of_rare_ones() {
    let (mut pipeline, mut rng) = (Pipeline::new("classes = 'auto'"), fastrand::Rng::with_seed(1));
    for round in 0..30_000 {
        let (actual, predicted) = if round % 100 == 99 { (1001, 1000) } else { (rng.u32(..1000), rng.u32(..1000)) };
        pipeline.predict(format!(r#"{{"prediction":{predicted},"outcome":{actual}}}"#));
    }
    let found = pipeline.metrics();
    assert_eq!(found.get(r#"top_confusion{window="5m",actual="1001",predicted="1000"}"#), Some(300.0));
    assert_eq!(found.sum(r#"pairs{window="5m"}"#), 30_000.0);
}

#[test]
fn documents_several_files_and_a_partitioned_folder_count_as_one_file_does() {
    let (hit, miss) =
        (r#"{"prediction": 1, "outcome": 1, "note": "]}\""}"#, "{\n \"prediction\": 0,\n \"outcome\": 1\n}");
    for document in [format!("[{hit},{miss}]"), format!("[\n{hit},\n{miss}\n]\n"), format!("{miss}\n{hit}")] {
        assert_eq!(metrics(&[document.as_bytes()], "0").sum("recall"), 0.5, "{document}");
    }
    for above in ["```json", "// Saved by hand"] {
        assert_eq!(metrics(&[format!("{above}\n[{hit},{miss}]").as_bytes()], "0").sum("recall"), 0.5, "{above}");
    }
    assert!(run("eval", &[format!("[{hit},").as_bytes()], "0").2.contains("cut off"));
    let days: [&[u8]; 3] = [b"id,prediction\n1,1\n", b"id,prediction\n2,0\n", b"id,outcome\n1,1\n2,1\n"];
    assert_eq!(metrics(&days, "0 1 2").sum("recall"), 0.5);

    let folder = tempfile::tempdir().unwrap();
    for (path, content) in
        [("model=a/0.csv", "prediction,outcome\n1,1\n"), ("model=b/0.jsonl", hit), ("model=b/_SUCCESS", "x")]
    {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let done = std::process::Command::new(BINARY).arg("eval").arg(folder.path()).output().unwrap();
    let said = String::from_utf8(done.stdout).unwrap();
    assert!(said.contains("Model a") && said.contains("Model b") && done.stderr.is_empty(), "{said}");
}
