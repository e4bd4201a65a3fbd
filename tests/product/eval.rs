//! `streameval eval`, on files as people save them.

use std::io::Write;
use std::process::Command;

use serde_json::Value;

use crate::harness::assert_close;
use crate::support::BINARY;
use crate::support::metrics::Metrics;

/// The exit code and both outputs. The files are named `0`, `1` and so on; the first is also standard input.
pub fn run(command: &str, files: &[&[u8]], arguments: &str) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    files
        .iter()
        .enumerate()
        .for_each(|(index, content)| std::fs::write(folder.path().join(index.to_string()), content).unwrap());
    let stdin = std::fs::File::open(folder.path().join("0")).unwrap();
    let done = Command::new(BINARY)
        .current_dir(&folder)
        .arg(command)
        .args(arguments.split(' '))
        .stdin(stdin)
        .output()
        .unwrap();
    (done.status.code().unwrap(), String::from_utf8(done.stdout).unwrap(), String::from_utf8(done.stderr).unwrap())
}

fn eval(files: &[&[u8]], arguments: &str) -> (i32, String, String) {
    run("eval", files, arguments)
}

#[track_caller]
pub fn metrics(files: &[&[u8]], arguments: &str) -> Metrics {
    let (code, out, errors) = eval(files, &format!("--format prometheus {arguments}"));
    assert_eq!(code, 0, "{errors}");
    Metrics::parse(&out)
}

#[test]
fn accuracy_flatters_a_fraud_model_and_balanced_accuracy_does_not() {
    let rows = [("0,0\n", 101_668), ("1,0\n", 3), ("0,1\n", 36), ("1,1\n", 95)].map(|(row, times)| row.repeat(times));
    let file = format!("prediction,outcome\n{}", rows.concat());
    let found = metrics(&[file.as_bytes()], "0");
    for (name, wanted) in
        [("accuracy", 0.9996), ("balanced_accuracy", 0.8626), ("precision", 0.9694), ("recall", 0.7252), ("f1", 0.8297)]
    {
        assert_close(found.get(name), wanted, 0.00005);
    }
    let table = eval(&[file.as_bytes()], "0").1;
    assert!(["101,668", "0.7252", "actual \\ predicted", "support"].iter().all(|text| table.contains(text)), "{table}");
    let json: Value = serde_json::from_str(&eval(&[file.as_bytes()], "--format json 0").1).unwrap();
    assert_eq!(json["models"][0]["windows"][0]["confusion"], serde_json::json!([[101_668, 3], [36, 95]]));
}

#[test]
fn undefined_values_are_left_out() {
    let flags_nothing = metrics(&[b"prediction,outcome\n0,0\n0,1\n"], "0");
    assert_eq!(
        ["recall", "f1", "precision", "mcc"].map(|name| flags_nothing.get(name)),
        [Some(0.0), Some(0.0), None, None]
    );
    let no_positives = metrics(&[b"prediction,outcome\n0,0\n"], "0");
    assert_eq!(
        ["specificity", "recall", "balanced_accuracy"].map(|name| no_positives.get(name)),
        [Some(1.0), None, None]
    );
}

#[test]
fn a_file_gives_one_result_however_it_was_saved() {
    const CLEAN: &str = "id,score,outcome\na,0.91,1\nb,0.12,1\nc,0.4,0\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let wanted = eval(&[CLEAN.as_bytes()], "0");
    for file in [
        &utf16[..],
        &gzip.finish().unwrap(),
        "\u{feff}ID; Score ;Outcome\r\na;0,91;TRUE\r\n\r\nb;0,12;Yes\r\nc;0,40;FALSE\r\n;;\r\n".as_bytes(),
        b"Model scores, March\n\nid|score|outcome\ra|91%|1.0\rb|12%|1.0\rc|40%|0.0",
        b"sep=;\nid;score;outcome;note\na;0.91;1;\"two\nlines\"\nid;score;outcome;note\nb;0.12;1;caf\xe9\nc;0.4;0\n",
        b"\"id\", \"score\", \"outcome\"\n\"a\", \"0.91\", \"1\"\nb,\"0,12\",1\nc,4e-1,0,\n",
        b"{\"score\":0.91,\"outcome\":1,\"x\":NaN}\r\n\r\n{\"score\":\"0.12\",\"outcome\":true}\n{\"score\":0.4,\"outcome\":0}",
        b"{\"score\":0.91,\"outcome\":1}\r{\"score\":0.12,\"outcome\":1}\r{\"score\":0.4,\"outcome\":0}\r",
    ] {
        assert_eq!(eval(&[file], "-"), wanted, "{}", String::from_utf8_lossy(file));
    }
}

#[test]
fn flags_name_the_columns_of_two_files() {
    let files: [&[u8]; 2] = [b"Tx,P(spam)[%],Lang\n1,90,de\n2,20,en\n", b"mail,truth\n2.0,Spam\n1.0,spam\n"];
    let found = metrics(
        &files,
        "--id tx --outcome-id mail --score P(spam)[%] --threshold 50 --outcome truth --classes ham,spam --positive spam --segments lang 0 1",
    );
    assert_eq!(["recall", r#"segment_recall{value="de"}"#].map(|name| found.get(name)), [Some(0.5), Some(1.0)]);
}

#[test]
fn rejected_rows_are_summed_up_with_their_first_line() {
    let (code, _, errors) = eval(&[b"prediction,outcome\n1,1\n\nmaybe,1\nmaybe,0\n1,0,5\n"], "0");
    assert_eq!(code, 0);
    assert!(
        errors.contains("rejected 2 as unknown_class, first at line 4: field `prediction`")
            && errors.contains("more cells than the header"),
        "{errors}"
    );
}

#[test]
fn an_unusable_or_ambiguous_file_is_refused_with_the_cause() {
    for (file, arguments, words) in [
        (&b"y_hat,y_true\n1,1\n"[..], "0", "the columns are y_hat, y_true. Name it with --prediction"),
        (b"{\"y\":{\"hat\":1}}\n", "0", "its fields are y.hat"),
        (b"prediction,outcome\ncat,dog\n", "0", "--classes auto"),
        (b"prediction,outcome,Outcome\n1,1,0\n", "0", "two columns are named"),
        (b"prediction,outcome,note\n1,1,\"open\n0,1,x\n1,0,y\n", "0", "line 2 runs on"),
        (b"prediction,outcome,timestamp\n1,1,03/01/2026\n", "--at 2026-03-02 0", "the day or the month"),
        (b"id,prediction,outcome\n1.23457E+17,1,1\n", "0", "save the column as text"),
        (b"PAR1 and no more", "0", "damaged Parquet file"),
        (b"PK\x03\x04", "0", "save it as CSV"),
        (b"", "0", "is empty"),
    ] {
        let (code, _, errors) = eval(&[file], arguments);
        assert!(code == 1 && errors.contains(words), "{words}: {errors}");
    }
}

#[test]
fn names_cannot_steer_the_terminal() {
    let table =
        eval(&[br#"{"model":"\u001b[2J","prediction":"\u001b]0;x\u0007","outcome":"a"}"#], "--classes auto 0").1;
    assert!(table.contains("\\u{1b}[2J") && !table.contains(['\x1b', '\x07']), "{table}");
}

#[test]
fn a_file_of_which_only_a_part_fits_gives_no_figures_and_names_the_flag() {
    let rows = |header: &str, row: &dyn Fn(u32) -> String| {
        format!("{header}\n{}", (0..60).map(|n| row(n) + "\n").collect::<String>())
    };
    for (file, arguments, words) in [
        (
            rows("prediction,outcome", &|n| format!("{},{}", n % 5, n % 5)),
            "0",
            "60% of the predictions are rejected for a class",
        ),
        (rows("score,outcome", &|n| format!("{},1", f64::from(n) / 10.0 - 3.0)), "0", "set --threshold"),
        (rows("id,score,outcome", &|n| format!("{},0.{},1", n % 20, n / 20)), "0", "Set --id"),
        (rows("prediction,outcome", &|n| format!("P{0},p{0}", n % 3)), "--classes auto 0", "no class in common"),
    ] {
        let (code, out, errors) = eval(&[file.as_bytes()], arguments);
        assert!(code == 1 && out.is_empty() && errors.contains(words), "{words}: {errors}");
    }
    let files = [rows("id,prediction", &|n| format!("{n},1")), rows("id,outcome", &|n| format!("{n},{}", n % 3))];
    let (code, _, errors) = eval(&files.each_ref().map(String::as_bytes), "0 1");
    assert!(code == 1 && errors.contains("33.3% of the outcomes are rejected"), "{errors}");
}

#[test]
fn a_column_has_only_the_meaning_that_it_is_named_for() {
    let scored = metrics(&[b"Prediction,outcome\n0.8,1\n1.0,0\n0.1,1\n0.0,0\n"], "--score Prediction 0");
    assert_eq!(["pairs", "accuracy"].map(|name| scored.get(name)), [Some(4.0), Some(0.5)]);
    let classed = metrics(&[b"score,outcome\n1,1\n0,1\n"], "--prediction score 0");
    assert_eq!(["recall", "scored_pairs"].map(|name| classed.get(name)), [Some(0.5), None]);
}

#[test]
fn ids_beyond_memory_go_to_a_temporary_folder_up_to_max_disk() {
    let rows = |row: fn(u32) -> String| (0..100_000).map(row).collect::<String>();
    let predictions = "id,prediction\n".to_owned() + &rows(|id| format!("{id},{}\n", u8::from(id % 4 > 0)));
    let outcomes = "id,outcome\n".to_owned() + &rows(|id| format!("{id},1\n"));
    let files = |config: &'static str| [predictions.as_bytes(), outcomes.as_bytes(), config.as_bytes()];
    let found = metrics(&files("max_memory = '1MB'"), "--config 2 0 1");
    assert_eq!(["pairs", "recall", "pending"].map(|name| found.sum(name)), [100_000.0, 0.75, 0.0]);
    let (code, _, errors) = eval(&files("max_memory = '1MB'\nmax_disk = '1MB'"), "--config 2 0 1");
    assert!(code == 1 && errors.contains("max_disk"), "{errors}");
}

#[test]
fn an_id_past_its_limit_of_predictions_is_pointed_out() {
    let rows: String = (0..1001).map(|turn| format!("c,1,{}\n", 1_700_000_000 + turn * 400)).collect();
    let predictions = "id,prediction,timestamp\n".to_owned() + &rows;
    let (code, _, errors) = eval(&[predictions.as_bytes(), b"id,outcome,timestamp\nc,1,1700500000\n"], "0 1");
    assert!(code == 0 && errors.contains("an id has over 1,000 predictions"), "{errors}");
}
