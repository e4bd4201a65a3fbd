//! False alarms and times to fire of `RecallDrop`, beside a fixed threshold and River's ADWIN.

mod rule;
#[path = "../../tests/support/mod.rs"]
mod support;
mod traffic;

use std::io::{Seek, Write};
use std::process::Command;

use support::process::output;
use support::simulation::{Pair, Replay, Replica, START};
use support::{fetched, project};
use traffic::{DAY_MINUTES, Labels, Minutes, minutes};

const WEEK: usize = 7 * DAY_MINUTES;
const MONTH: usize = 30 * DAY_MINUTES;
const MONTHS: usize = 12;
const ADWIN_MONTHS: usize = 2;
const TRIALS: u64 = 21;
const ADWIN_TRIALS: u64 = 5;
const GIVE_UP: usize = 3 * DAY_MINUTES;
/// Alarms closer together than this are one page.
const SAME_ALARM: usize = 60;

/// The minutes from `from` on at whose end a detector is alarmed. It may stop at the first if `first_only`.
type Detector = fn(&Minutes, usize, bool) -> Vec<usize>;

/// Feeds the real engine, and asks `alarmed` at the end of each minute from `from` on.
fn through_engine(
    minutes: &Minutes,
    from: usize,
    first_only: bool,
    mut alarmed: impl FnMut(&Replica) -> bool,
) -> Vec<usize> {
    let mut replica = Replica::new("windows = ['5m']");
    let alarms = (0..minutes.len()).filter(|&minute| {
        let start = START + minute as u32 * 60;
        minutes[minute]
            .iter()
            .for_each(|&(second, caught)| replica.add(Pair::positive(caught), start + u32::from(second)));
        replica.advance(start + 59);
        minute >= from && alarmed(&replica)
    });
    alarms.take(if first_only { 1 } else { usize::MAX }).collect()
}

fn shipped(minutes: &Minutes, from: usize, first_only: bool) -> Vec<usize> {
    through_engine(minutes, from, first_only, |replica| rule::sees_a_drop(&replica.report()))
}

/// The last hour's recall under 90% of normal for ten minutes.
fn fixed(minutes: &Minutes, from: usize, _: bool) -> Vec<usize> {
    let surplus: Vec<f64> =
        minutes.iter().map(|cases| cases.iter().map(|&(_, caught)| f64::from(caught) - 0.72).sum()).collect();
    let low: Vec<bool> =
        (0..minutes.len()).map(|end| surplus[end.saturating_sub(59)..=end].iter().sum::<f64>() < 0.0).collect();
    (from..minutes.len()).filter(|&end| low[end - 10..=end].iter().all(|&low| low)).collect()
}

fn adwin(minutes: &Minutes, from: usize, _: bool) -> Vec<usize> {
    let mut file = tempfile::tempfile().unwrap();
    let lines =
        minutes.iter().flat_map(|cases| cases.iter().map(|&(_, caught)| b'0' + u8::from(caught)).chain([b'\n']));
    file.write_all(&lines.collect::<Vec<_>>()).and_then(|()| file.rewind()).unwrap();
    let alarms =
        output(Command::new(fetched("python/bin/python")).arg(project("benches/peers/python/adwin.py")).stdin(file));
    alarms.lines().map(|minute| minute.parse().unwrap()).filter(|&minute| minute >= from).collect()
}

fn row(per_minute: f64, labels: Labels, (name, detector, months, trials): (&str, Detector, usize, u64)) -> String {
    let quiet = minutes(1, WEEK + months * MONTH, per_minute, labels, (usize::MAX, 0.8));
    let false_alarms = detector(&quiet, WEEK, false).chunk_by(|one, next| next - one <= SAME_ALARM).count();
    let [small, large] = [0.7, 0.5].map(|recall| {
        let trial = |seed: u64| {
            let fall = WEEK + seed as usize * DAY_MINUTES / trials as usize;
            let length = fall + if per_minute > 100.0 && labels != Labels::Nightly { DAY_MINUTES / 2 } else { GIVE_UP };
            detector(&minutes(100 + seed, length, per_minute, labels, (fall, recall)), fall, true)
                .first()
                .map_or(usize::MAX, |minute| minute + 1 - fall)
        };
        let mut delays: Vec<usize> = (0..trials).map(trial).collect();
        delays.sort_unstable();
        Some(delays[delays.len() / 2])
            .filter(|&median| median < usize::MAX)
            .map_or("never".into(), |median| median.to_string())
    });
    format!("| {labels:?} | {per_minute} | {name} | {:.2} | {small} | {large} |\n", false_alarms as f64 / months as f64)
}

/// Demands that the real rules, run by promtool, first fire in the same minute as `rule` does.
fn hold_against_promtool(per_minute: f64, labels: Labels, recall: f64) {
    let traffic = minutes(7, WEEK + GIVE_UP, per_minute, labels, (WEEK, recall));
    let (fires_at, mut replay) = (shipped(&traffic, WEEK, true)[0], Replay::new(1));
    through_engine(&traffic, fires_at - 40, true, |replica| {
        let alarmed = rule::sees_a_drop(&replica.report());
        replay.record(&[replica.scrape(0, 1)]);
        replay.expect_firing("RecallDrop", alarmed.into());
        alarmed
    });
    replay.check();
}

fn main() {
    let mut scenarios = Vec::new();
    for labels in [Labels::Independent, Labels::Clustered, Labels::Nightly] {
        scenarios.extend([0.5, 10.0, 200.0].map(|per_minute| (per_minute, labels)));
    }
    let detectors: [(&str, Detector, usize, u64); 3] = [
        ("`RecallDrop`", shipped, MONTHS, TRIALS),
        ("Fixed threshold", fixed, MONTHS, TRIALS),
        ("ADWIN", adwin, ADWIN_MONTHS, ADWIN_TRIALS),
    ];
    println!(
        "| Labels | Positives a minute | Detector | False alarms a month | Minutes to see 0.70 | To see 0.50 |\n|---|---|---|---|---|---|"
    );
    for (per_minute, labels) in scenarios {
        [0.7, 0.5]
            .into_iter()
            .filter(|&recall| per_minute > 1.0 || recall < 0.6)
            .for_each(|recall| hold_against_promtool(per_minute, labels, recall));
        let rows = std::thread::scope(|scope| {
            detectors
                .map(|detector| scope.spawn(move || row(per_minute, labels, detector)))
                .map(|row| row.join().unwrap())
        });
        print!("{}", rows.concat());
    }
}
