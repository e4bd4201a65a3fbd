//! `streameval eval` beside pandas with scikit-learn.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::contest::{Contestant, Pass, compare};
use crate::rounds;
use crate::support::broker::Broker;
use crate::support::process::Process;
use crate::support::{BINARY, fetched, project};
use crate::workload::Workload;

/// Times a whole process, and returns the JSON that it printed.
fn timed(command: &mut Command, events: u64) -> (Pass, Value) {
    let (began, mut process, mut peak_bytes) = (Instant::now(), Process::spawn(command), 0.0);
    // A process that has ended keeps its CPU times until it is waited for, but not its memory.
    while let Some(peak) = process.usage().try_memory_bytes("VmHWM") {
        peak_bytes = peak;
        std::thread::sleep(Duration::from_millis(5));
    }
    let pass =
        Pass { events, seconds: began.elapsed().as_secs_f64(), cpu_seconds: process.usage().cpu_seconds(), peak_bytes };
    assert!(process.wait().success());
    (pass, serde_json::from_str(&process.log()).unwrap())
}

pub fn eval(_: &Broker) {
    let (folder, workload) = (tempfile::tempdir().unwrap(), Workload::new("file", 0));
    for (rows, name) in
        [(1_000_000, "pairs.csv"), (10_000_000, "pairs.csv"), (1_000_000, "pairs.jsonl"), (10_000_000, "pairs.jsonl")]
    {
        let (path, csv) = (folder.path().join(name), name.ends_with("csv"));
        let mut file = BufWriter::new(File::create(&path).unwrap());
        file.write_all(if csv { b"prediction,score,outcome\n" } else { b"" }).unwrap();
        for (predicted, score, actual) in
            (0..rows).map(|row| workload.case(row)).map(|case| (case.predicted, case.score, case.actual))
        {
            if csv {
                writeln!(file, "{predicted},{score},{actual}")
            } else {
                writeln!(file, r#"{{"prediction":{predicted},"score":{score},"outcome":{actual}}}"#)
            }
            .unwrap();
        }
        drop(file);

        let ours = || timed(Command::new(BINARY).args(["eval", "--format", "json"]).arg(&path), rows);
        let found = ours().1["models"][0]["windows"][0]["metrics"].take();
        let theirs = || {
            let (pass, wanted) = timed(
                Command::new(fetched("python/bin/python")).arg(project("benches/peers/python/batch.py")).arg(&path),
                rows,
            );
            for (metric, wanted) in wanted.as_object().unwrap() {
                assert!(
                    (found[metric].as_f64().unwrap() - wanted.as_f64().unwrap()).abs() < 1e-3,
                    "{metric}: {} and {wanted}",
                    found[metric]
                );
            }
            pass
        };
        let contestants: [Contestant; 2] =
            [("streameval eval", Box::new(|| ours().0)), ("pandas and scikit-learn", Box::new(theirs))];
        compare(&format!("{rows} rows of {name}"), rounds(), &contestants);
    }
}
