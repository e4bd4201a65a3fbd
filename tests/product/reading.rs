//! The quick ways of reading a file give what the plain way gives: on a second thread, by groups, and without a parser.

use fastrand::Rng;

use crate::eval::run;

const HEADER: &str = "model,prediction,score,outcome,shop,weight,amount,timestamp";

/// Mostly plain pairs, and some of everything else.
fn rows(rng: &mut Rng, count: usize) -> Vec<[String; 7]> {
    let row = |_| {
        let score = f64::from(rng.u32(..=1000)) / 1000.0;
        let (predicted, score) = (u8::from(score >= 0.5).to_string(), score.to_string());
        let (shop, actual) = (["a", "b, c", "d \"e\"", "f\ng"][rng.usize(..4)], u8::from(rng.f64() < 0.3).to_string());
        let mut or_rarely = |usual: &str, odd: &[&str]| {
            String::from(if rng.u8(..40) > 0 { usual } else { odd[rng.usize(..odd.len())] })
        };
        [
            or_rarely("gbm", &["", "net"]),
            or_rarely(&predicted, &["", "maybe", "true"]),
            or_rarely(&score, &["", "high", "1.0004", "7", "91%"]),
            or_rarely(&actual, &["", "2", "no"]),
            shop.into(),
            or_rarely("", &["2", "-1"]),
            or_rarely("", &["5", "many"]),
        ]
    };
    (0..count).map(row).collect()
}

/// A time makes every row an event of its own. Cells are quoted where they must be, and at this rate otherwise.
fn csv(rows: &[[String; 7]], time: &str, quoted: f64, rng: &mut Rng) -> Vec<u8> {
    let mut cell = |cell: &String| match cell.contains([',', '"', '\n']) || rng.f64() < quoted {
        true => format!("\"{}\"", cell.replace('"', "\"\"")),
        false => cell.clone(),
    };
    let lines = rows.iter().map(|row| format!("{},{time}\n", row.each_ref().map(&mut cell).join(",")));
    (format!("{HEADER}\n") + &String::from_iter(lines)).into()
}

#[test]
fn every_way_gives_the_same_figures_and_the_same_rejections() {
    let mut rng = Rng::with_seed(3);
    let rows = rows(&mut rng, 25_000);
    let mut read = |time, quoted, input: &str| {
        let arguments = format!("--format json --segments shop --weight weight --amount amount {input}");
        let (code, figures, errors) = run("eval", &[&csv(&rows, time, quoted, &mut rng)], &arguments);
        (code, figures, errors.replace("standard input", "0"))
    };
    let plain = read("1772366400", 0.0, "0");
    assert!(plain.0 == 0 && plain.2.matches("rejected").count() >= 6, "{plain:?}");
    // Standard input is counted on a second thread, where there is a core for it.
    for (time, quoted, input) in
        [("1772366400", 0.0, "-"), ("", 0.0, "0"), ("", 0.0, "-"), ("", 0.1, "0"), ("", 1.0, "-")]
    {
        assert_eq!(read(time, quoted, input), plain, "{time:?} {quoted} {input}");
    }
}

#[test]
fn more_kinds_of_row_than_there_are_groups_are_all_counted() {
    let rows = (0..30_000).map(|row| format!("{},0.{},{}\n", row / 3, row % 9 + 1, row % 2));
    let file = "shop,score,outcome\n".to_owned() + &String::from_iter(rows);
    let metrics = crate::eval::metrics(&[file.as_bytes()], "--segments shop 0");
    assert_eq!(["pairs", "segment_pairs", "scored_pairs"].map(|name| metrics.sum(name)), [30_000.0; 3]);
}
