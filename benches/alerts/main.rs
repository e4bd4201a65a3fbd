//! The detector's false pages and times to page. Arguments choose tables by name.

mod adwin;
#[path = "../../tests/support/traffic.rs"]
#[allow(dead_code, reason = "the tests use other parts")]
mod traffic;
#[path = "../../tests/support/selective.rs"]
mod selective;
mod weights;

use std::sync::LazyLock;

use streameval::detect::Alert::{self, FlagRateShift, PrecisionDrop, RecallDrop};
use streameval::detect::Detector;
use streameval::engine::ModelVersion;
use traffic::{DAY, EPOCH, Fault, HOUR, Late, MIXED, MONTH, R999, SEASON3, SHAPES, Shape, Traffic, WEEK};

const WARM_UP: u32 = 35 * DAY;
const RUNS: u64 = 12;
const MONTHS_A_RUN: u32 = 4;
/// One that begins while a false page is open is left out.
const DROPS: u64 = 45;
const STARTS: u64 = 100;
const RATES: [f64; 4] = [0.5, 10.0, 200.0, 5000.0];

/// The detector's constants were chosen on seed 0, so `benches/run` sets another.
static SEED: LazyLock<u64> = LazyLock::new(|| std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap()));

/// Each run gets its number and a seed.
fn in_parallel<T: Send>(runs: u64, run: impl Fn(u64, u64) -> T + Sync) -> Vec<T> {
    let (threads, run) = (std::thread::available_parallelism().unwrap().get(), &run);
    let share = |first: u64| {
        (first..runs).step_by(threads).map(|number| run(number, *SEED * 1000 + number)).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads as u64).map(|first| scope.spawn(move || share(first))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

/// A month, after the warm-up. `traffic` takes a length and a seed.
fn false_pages(alert: Alert, traffic: impl Fn(u32, u64) -> Traffic + Sync) -> String {
    let pages = in_parallel(RUNS, |_, seed| traffic(WARM_UP + MONTHS_A_RUN * MONTH, seed).pages(alert));
    let pages = pages.concat().into_iter().filter(|&minute| minute > WARM_UP).count();
    format!("{:.2}", pages as f64 / RUNS as f64 / f64::from(MONTHS_A_RUN))
}

/// Faults begin at times spread over the week from `from`. `traffic` takes a length, a seed and that time.
fn time_to_page(alert: Alert, from: u32, patience: u32, traffic: impl Fn(u32, u64, u32) -> Traffic + Sync) -> String {
    median(in_parallel(DROPS, |number, seed| {
        let at = from + number as u32 * WEEK / DROPS as u32;
        traffic(at + patience, seed + 500, at).time_to_page(alert, at)
    }))
}

fn median(times: Vec<Option<u32>>) -> String {
    let mut times: Vec<u32> = times.into_iter().flatten().collect();
    times.sort_unstable();
    let unseen = times.iter().filter(|&&time| time == u32::MAX).count();
    let median = match times[times.len() / 2] {
        u32::MAX => "never".into(),
        minutes @ ..=180 => format!("{minutes} min"),
        minutes if minutes < 2 * DAY => format!("{:.1} h", f64::from(minutes) / f64::from(HOUR)),
        minutes => format!("{:.1} d", f64::from(minutes) / f64::from(DAY)),
    };
    if unseen == 0 { median } else { format!("{median} ({unseen} of {} unseen)", times.len()) }
}

/// Of runs that should not page at all.
fn share_paging(traffic: impl Fn(u64) -> Vec<u32> + Sync) -> String {
    format!(
        "{} of {STARTS}",
        in_parallel(STARTS, |_, seed| traffic(seed)).iter().filter(|pages| !pages.is_empty()).count()
    )
}

fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
}

/// `SHAPES=mixed,r99` chooses some.
fn shapes() -> impl Iterator<Item = (&'static str, Shape)> {
    SHAPES
        .into_iter()
        .filter(|(name, _)| std::env::var("SHAPES").map_or(true, |chosen| chosen.split(',').any(|one| one == *name)))
}

fn healthy() {
    println!("False pages a month, at {RATES:?} positives a minute");
    for (name, shape) in shapes() {
        row(
            name,
            RATES.map(|rate| {
                false_pages(RecallDrop, |minutes, seed| Traffic::prompt(shape, rate, minutes, seed, Fault::NONE))
            }),
        );
    }
}

fn drops() {
    println!("Median time to page, at {RATES:?} positives a minute");
    let times = |shape: Shape, to, slide, patience| {
        RATES.map(|rate| {
            time_to_page(RecallDrop, WARM_UP, patience, |minutes, seed, at| {
                Traffic::prompt(shape, rate, minutes, seed, Fault { slide, ..Fault::drop(at, to) })
            })
        })
    };
    row("season3, to 0.70", times(SEASON3, 0.7, 1, WEEK));
    row("mixed, to 0.70", times(MIXED, 0.7, 1, WEEK));
    row("r999, to 0.99", times(R999, 0.99, 1, WEEK));
    row("mixed, sliding to 0.60 over a month", times(MIXED, 0.6, MONTH, MONTH));
}

const LATE: [(&str, Late); 4] = [
    ("late", Late { weekday_loads: false, deploy_every: None, sale_at: None }),
    ("late, a deploy every 17 days", Late { weekday_loads: false, deploy_every: Some(17 * DAY + 600), sale_at: None }),
    ("late, a sale", Late { weekday_loads: false, deploy_every: None, sale_at: Some(55 * DAY) }),
    ("late, weekday loads", Late { weekday_loads: true, deploy_every: None, sale_at: None }),
];

fn late() {
    println!("False pages a month and median time to see 0.70, at 10 and at 0.5 positives a minute");
    for (name, late) in LATE {
        row(
            name,
            [10.0, 0.5].into_iter().flat_map(|rate| {
                let traffic = |minutes, seed, fault| Traffic::late(late, rate, minutes, seed, fault).0;
                let time = time_to_page(RecallDrop, 50 * DAY, 2 * WEEK, |minutes, seed, at| {
                    traffic(minutes, seed, Fault::drop(at, 0.7))
                });
                [false_pages(RecallDrop, |minutes, seed| traffic(minutes, seed, Fault::NONE)), time]
            }),
        );
    }
}

fn projection() {
    println!("Projected recall of the last 7 days at 10 a minute: RMS error, and the share within its bounds");
    for (name, late) in LATE {
        let errors = in_parallel(RUNS, |_, seed| {
            let (traffic, days) = Traffic::late(late, 10.0, 100 * DAY, seed, Fault::NONE);
            let (batches, task, mut detector) =
                (traffic.batches(), traffic::task("windows = ['7d']"), Detector::default());
            let errors = (35..100).filter_map(|day: u32| {
                // Late in the evening, so that the window is close to seven whole days.
                let now = day * DAY - 90;
                detector.read(&task, batches.each_ref(), [EPOCH + now; 2]);
                let version = late.deploy_every.map_or(Some(0), |every| (now % every > WEEK).then_some(now / every))?;
                let name = ModelVersion { model: "m".into(), version: format!("v{version}").into() };
                let (recall, (lower, upper)) =
                    detector.verdicts(&task.rules)[&name].projections[0].unwrap().recall.unwrap();
                let [hits, misses] = [0, 1].map(|cell| {
                    days[day as usize - 7..day as usize].iter().map(|day| f64::from(day[cell])).sum::<f64>()
                });
                let truth = hits / (hits + misses);
                Some([(recall - truth).powi(2), f64::from((lower..=upper).contains(&truth))])
            });
            errors.collect::<Vec<_>>()
        })
        .concat();
        let [square, covered] =
            [0, 1].map(|column| errors.iter().map(|row| row[column]).sum::<f64>() / errors.len() as f64);
        row(name, [format!("{:.4}", square.sqrt()), format!("{:.1}%", 100.0 * covered)]);
    }
}

fn starts() {
    println!("Starts that page falsely in their first 45 days, at {RATES:?} positives a minute");
    for (name, shape) in shapes() {
        row(
            name,
            RATES.map(|rate| {
                share_paging(|seed| Traffic::prompt(shape, rate, 45 * DAY, seed, Fault::NONE).pages(RecallDrop))
            }),
        );
    }
    for (name, late) in [LATE[0], LATE[3]] {
        row(
            name,
            [0.5, 10.0].map(|rate| {
                share_paging(|seed| Traffic::late(late, rate, 45 * DAY, seed, Fault::NONE).0.pages(RecallDrop))
            }),
        );
    }
    row(
        "mixed, time to see 0.40 on the first day",
        RATES.map(|rate| {
            median(in_parallel(DROPS, |number, seed| {
                let at = 6 * HOUR + number as u32 * 18 * HOUR / DROPS as u32;
                Traffic::prompt(MIXED, rate, at + DAY, seed, Fault::drop(at, 0.4)).time_to_page(RecallDrop, at)
            }))
        }),
    );
}

fn canary() {
    println!("A 5% canary at 200 a minute: those that page falsely in a week, and the median time to see 0.70");
    let healthy = |seed| {
        let start = WARM_UP + seed as u32 % 100 * WEEK / 100;
        let mut found = Traffic::canary(200.0, start + WEEK, seed, start, 0.8).transitions("");
        found.retain(|found| found.alert == RecallDrop && *found.of.version == *"v1");
        found.iter().map(|found| found.at).collect()
    };
    row(
        "canary",
        [
            share_paging(healthy),
            time_to_page(RecallDrop, WARM_UP, DAY, |minutes, seed, at| Traffic::canary(200.0, minutes, seed, at, 0.7)),
        ],
    );
}

fn segments() {
    println!(
        "100 segment values at 200 a minute: false pages a month, and the median time to see the tenth fall to 0.50"
    );
    let time = time_to_page(RecallDrop, WARM_UP, DAY, |minutes, seed, at| {
        Traffic::segments(100, 200.0, minutes, seed, Fault::drop(at, 0.5))
    });
    row(
        "segments",
        [false_pages(RecallDrop, |minutes, seed| Traffic::segments(100, 200.0, minutes, seed, Fault::NONE)), time],
    );
}

fn prevalence() {
    println!("While prevalence swings 2 to 1 by day, at {RATES:?} positives a minute");
    for (alert, what, caught, alarmed) in
        [(PrecisionDrop, "twice the false alarms", 1.0, 2.0), (FlagRateShift, "a tenth of the flags", 0.1, 0.1)]
    {
        let traffic = |rate, minutes, seed, at| Traffic::prevalence(rate, minutes, seed, (at, caught, alarmed));
        row(
            &format!("{alert:?}, false a month"),
            RATES.map(|rate| false_pages(alert, |minutes, seed| traffic(rate, minutes, seed, u32::MAX))),
        );
        row(
            &format!("{alert:?}, time to see {what}"),
            RATES.map(|rate| time_to_page(alert, WARM_UP, WEEK, |minutes, seed, at| traffic(rate, minutes, seed, at))),
        );
    }
}

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    let tables: [(&str, fn()); 12] = [
        ("healthy", healthy),
        ("drops", drops),
        ("late", late),
        ("projection", projection),
        ("starts", starts),
        ("canary", canary),
        ("segments", segments),
        ("prevalence", prevalence),
        ("bounds", weights::bounds),
        ("weights", weights::pages),
        ("compare", weights::compare),
        ("adwin", adwin::table),
    ];
    tables
        .into_iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name))
        .for_each(|(_, table)| table());
}
