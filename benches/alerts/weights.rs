//! Selective labels against the hidden truth, and the error rates and power of `compare`.

use streameval::compare::Criterion;
use streameval::detect::Alert::RecallDrop;

use crate::selective::{Contest, Design, World};
use crate::traffic::{DAY, Delay, Fault, Selection, Traffic, WEEK};
use crate::{SEED, false_pages, in_parallel, row, time_to_page};

const WINDOWS: u64 = 2000;
const CONTESTS: u64 = 1000;

pub fn bounds() {
    println!("Bias and coverage of recall, then of precision, over {WINDOWS} windows");
    let fraud =
        World { design: Design::LetThrough(0.02), recall: 0.8, precision: 0.52, prevalence: 0.5, positives: 0.0 };
    let moderation =
        World { design: Design::Review(0.01), recall: 0.56, precision: 0.7, prevalence: 0.05, positives: 0.0 };
    for (world, positives) in
        [fraud, moderation].into_iter().flat_map(|world| [500.0, 2000.0, 10_000.0].map(|size| (world, size)))
    {
        let cells = World { positives, ..world }
            .accuracy(WINDOWS, *SEED)
            .map(|of| [format!("{:+.4}", of.bias), format!("{:.1}%", 100.0 * of.coverage)]);
        row(&format!("{:?}, {positives} positives", world.design), cells.concat());
    }
}

pub fn pages() {
    println!("False pages a month and median time to see 0.60, at 10 and at 200 positives a minute");
    type Draw = fn(Selection, f64, u32, u64, Fault) -> Traffic;
    let designs: [(&str, Draw, f64, f64, Delay); 9] = [
        ("2% let through", Traffic::let_through, 0.02, 1.0, Delay::None),
        ("2% let through, at times 0.5%", Traffic::let_through, 0.02, 0.25, Delay::None),
        ("2% let through, at times 10%", Traffic::let_through, 0.02, 5.0, Delay::None),
        ("2% let through, chargebacks", Traffic::let_through, 0.02, 1.0, Delay::Weeks),
        ("1% reviewed", Traffic::reviewed, 0.01, 1.0, Delay::None),
        ("1% reviewed, at times 3%", Traffic::reviewed, 0.01, 3.0, Delay::None),
        ("1% reviewed, at times 0.25%", Traffic::reviewed, 0.01, 0.25, Delay::None),
        ("1% reviewed, nightly", Traffic::reviewed, 0.01, 1.0, Delay::Nightly),
        ("1% reviewed, in office hours", Traffic::reviewed, 0.01, 1.0, Delay::OfficeHours),
    ];
    for (name, draw, share, change, delay) in designs {
        // Each chargeback is drawn on its own, which would take hours at the higher rate.
        let rates = &[10.0, 200.0][..if delay == Delay::Weeks { 1 } else { 2 }];
        let cells = rates.iter().flat_map(|&rate| {
            let traffic = |minutes, seed, fault| draw(Selection { share, change, delay }, rate, minutes, seed, fault);
            let time = time_to_page(RecallDrop, 50 * DAY, 2 * WEEK, |minutes, seed, at| {
                traffic(minutes, seed, Fault::drop(at, 0.6))
            });
            [false_pages(RecallDrop, |minutes, seed| traffic(minutes, seed, Fault::NONE)), time]
        });
        row(name, cells);
    }
}

pub fn compare() {
    println!("Of {CONTESTS} contests, those in which any look passes, and any fails");
    let polled = Contest { lost: 0.04, gained: 0.03, positives: 14_400, looks: 1440, ..Contest::PAIRED };
    let contests = [
        ("At the margin, paired, 1,440 looks", polled),
        ("The same with no gains", Contest { lost: 0.01, gained: 0.0, ..polled }),
        ("The same for a 10% canary", Contest { canary: Some(0.1), ..polled }),
        ("The same with 2% let through", Contest { let_through: 0.02, positives: 144_000, ..polled }),
        ("Equal F1, margin 0", Contest { metric: Criterion::F1, gained: 0.04, margin: 0.0, looks: 288, ..polled }),
        (
            "Equal cost by amount, margin 0",
            Contest { metric: Criterion::Cost, gained: 0.04, margin: 0.0, looks: 288, ..polled },
        ),
        (
            "The same for a 10% canary",
            Contest { metric: Criterion::Cost, gained: 0.04, margin: 0.0, looks: 288, canary: Some(0.1), ..polled },
        ),
        ("1,000 positives, 4% lost", Contest { lost: 0.04, ..Contest::PAIRED }),
        ("1,000 positives, 5% lost and 1% gained", Contest { lost: 0.05, gained: 0.01, ..Contest::PAIRED }),
        ("1,000 positives, 6% lost and 2% gained", Contest { lost: 0.06, gained: 0.02, ..Contest::PAIRED }),
        (
            "2,000 positives, 6% lost and 2% gained",
            Contest { lost: 0.06, gained: 0.02, positives: 2000, ..Contest::PAIRED },
        ),
        (
            "10,000 positives, 2% lost and 2% gained",
            Contest { lost: 0.02, gained: 0.02, positives: 10_000, ..Contest::PAIRED },
        ),
        (
            "A canary with 1,000 of 10,000 positives, 10% lost",
            Contest { lost: 0.1, canary: Some(0.1), positives: 10_000, ..Contest::PAIRED },
        ),
    ];
    for (name, contest) in contests {
        let runs = in_parallel(CONTESTS, |_, seed| contest.run(seed));
        row(
            name,
            [0, 1].map(|verdict| {
                format!("{:.1}%", runs.iter().filter(|seen| seen[verdict]).count() as f64 * 100.0 / CONTESTS as f64)
            }),
        );
    }
}
