//! `streameval eval` beside Polars and DuckDB.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::contest::{Contestant, Pass, compare};
use crate::rounds;
use crate::support::broker::Broker;
use crate::support::process::{Process, output};
use crate::support::{BINARY, fetched, project};
use crate::workload::{Case, Workload};

const CONVERT: &str = "import sys, polars; pairs = polars.read_csv(sys.argv[1]); \
    pairs.write_ndjson(sys.argv[2]); pairs.write_parquet(sys.argv[3])";

/// Times a whole process on these cores, and returns the JSON that it printed.
fn timed(cores: &str, program: &Path, arguments: &[&Path], rows: u64) -> (Pass, Value) {
    let (began, mut peak_bytes) = (Instant::now(), 0.0);
    let mut process = Process::spawn(Command::new("taskset").args(["-c", cores]).arg(program).args(arguments));
    // A process that has ended keeps its CPU times until it is waited for, but not its memory.
    while let Some(peak) = process.usage().try_memory_bytes("VmHWM") {
        peak_bytes = peak;
        std::thread::sleep(Duration::from_millis(5));
    }
    let (seconds, cpu_seconds) = (began.elapsed().as_secs_f64(), process.usage().cpu_seconds());
    assert!(process.wait().success());
    (Pass { events: rows, seconds, cpu_seconds, peak_bytes }, serde_json::from_str(&process.log()).unwrap())
}

fn contest(title: &str, files: &[&Path], rows: u64) {
    let arguments = [&["eval", "--format", "json"].map(Path::new), files].concat();
    let ours = |cores| timed(cores, Path::new(BINARY), &arguments, rows);
    let found = ours("0,1").1["models"][0]["windows"][0]["metrics"].take();
    let peer = |script: &str| {
        let script = project("benches/peers/python").join(script);
        let (pass, wanted) = timed("0", &fetched("python/bin/python"), &[&[&*script], files].concat(), rows);
        for (metric, wanted) in wanted.as_object().unwrap() {
            let difference = found[metric].as_f64().unwrap() - wanted.as_f64().unwrap();
            assert!(difference.abs() < 1e-3, "{metric}: {} and {wanted}", found[metric]);
        }
        pass
    };
    let contestants: [Contestant; 4] = [
        ("streameval eval", Box::new(|| ours("0").0)),
        ("The same on two cores", Box::new(|| ours("0,1").0)),
        ("Polars", Box::new(|| peer("with_polars.py"))),
        ("DuckDB", Box::new(|| peer("with_duckdb.py"))),
    ];
    compare(&format!("{rows} rows: {title}"), rounds(), &contestants);
}

fn write(path: PathBuf, header: &str, numbers: impl Iterator<Item = u64>, row: impl Fn(Case) -> String) -> PathBuf {
    let (mut file, workload) = (BufWriter::new(File::create(&path).unwrap()), Workload::new("file", 0));
    writeln!(file, "{header}").unwrap();
    numbers.for_each(|number| writeln!(file, "{}", row(workload.case(number))).unwrap());
    path
}

pub fn eval(_: &Broker) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    for rows in [1_000_000, 10_000_000] {
        let pair = |case: Case| format!("{},{},{}", case.predicted, case.score, case.actual);
        let csv = write(path("pairs.csv"), "prediction,score,outcome", 0..rows, pair);
        let (json, parquet) = (path("pairs.jsonl"), path("pairs.parquet"));
        output(Command::new(fetched("python/bin/python")).args(["-c", CONVERT]).args([&csv, &json, &parquet]));
        for (title, file) in [("CSV", csv), ("JSON Lines", json), ("Parquet", parquet)] {
            contest(title, &[&file], rows);
        }

        let prediction = |case: Case| format!("{},{},{}", case.id, case.predicted, case.score);
        let predictions = write(path("predictions.csv"), "id,prediction,score", 0..rows, prediction);
        // A step that shares no factor with the number of rows visits them all, in another order.
        let shuffled = (0..rows).map(|row| row * 7_654_321 % rows);
        let outcomes =
            write(path("outcomes.csv"), "id,outcome", shuffled, |case| format!("{},{}", case.id, case.actual));
        contest("two CSV files, joined by id", &[&predictions, &outcomes], rows);
    }
}
