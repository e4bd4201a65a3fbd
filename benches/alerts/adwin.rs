//! River's ADWIN on the same traffic. It takes one case at a time in Python, so it gets less of it.

use std::io::{Seek, Write};
use std::process::Command;

use crate::traffic::{DAY, EPOCH, Fault, HOUR, MIXED, MONTH, R999, SEASON3, Traffic, WEEK};
use crate::{in_parallel, median, row};

const DROPS: u64 = 9;
const MONTHS: u64 = 4;
/// Alarms closer together than this are one page.
const SAME_PAGE: u32 = 6 * HOUR;

/// The minutes after `from` at whose end it sees a fall.
fn alarms(traffic: &Traffic, from: u32) -> Vec<u32> {
    let (mut minutes, mut rng) = (vec![Vec::new(); traffic.minutes as usize], fastrand::Rng::with_seed(0));
    for count in &traffic.batches()[1].counts {
        let cases = &mut minutes[(count.minute - EPOCH) as usize];
        cases.extend([b"1", b"0"].into_iter().zip(count.amounts).flat_map(|(case, times)| case.repeat(times as usize)));
        rng.shuffle(cases);
    }
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&minutes.join(&b'\n')).and_then(|()| file.rewind()).unwrap();
    let mut python = Command::new("target/servers/python/bin/python");
    let done = python.arg("benches/peers/python/adwin.py").stdin(file).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    let minutes = String::from_utf8(done.stdout).unwrap();
    minutes.lines().map(|minute| minute.parse::<u32>().unwrap() + 1).filter(|&minute| minute > from).collect()
}

pub fn table() {
    println!("ADWIN's false pages a month and median time to page, at 0.5, 10 and 200 positives a minute");
    for (name, shape, to) in
        [("season3, to 0.70", SEASON3, 0.7), ("mixed, to 0.70", MIXED, 0.7), ("r999, to 0.99", R999, 0.99)]
    {
        row(
            name,
            [0.5, 10.0, 200.0].map(|rate| {
                let pages = in_parallel(MONTHS, |_, seed| {
                    let alarms = alarms(&Traffic::prompt(shape, rate, WEEK + MONTH, seed, Fault::NONE), WEEK);
                    alarms.chunk_by(|one, next| next - one <= SAME_PAGE).count()
                });
                let times = in_parallel(DROPS, |number, seed| {
                    let at = WEEK + number as u32 * DAY / DROPS as u32;
                    Some(
                        alarms(&Traffic::prompt(shape, rate, at + 3 * DAY, seed, Fault::drop(at, to)), at)
                            .first()
                            .map_or(u32::MAX, |minute| minute - at),
                    )
                });
                format!("{:.2}, {}", pages.iter().sum::<usize>() as f64 / MONTHS as f64, median(times))
            }),
        );
    }
}
