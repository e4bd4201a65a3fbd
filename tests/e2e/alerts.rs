//! The shipped rules, run by promtool on what the real engine exports over days of simulated time.

use std::process::Command;

use fastrand::Rng;

use crate::support::metrics::Metrics;
use crate::support::process::output;
use crate::support::project;
use crate::support::simulation::{DAY, Pair, Replay, Replica, START};

const HOUR: u32 = 3600;

#[test]
fn every_alert_has_a_passing_unit_test_and_a_runbook_entry() {
    let read = |path: &str| std::fs::read_to_string(project(path)).unwrap();
    for name in ["pipeline.yml", "quality.yml"] {
        output(Command::new("promtool").args(["test", "rules"]).arg(project("tests/rules").join(name)));
        for alert in read(&format!("config/prometheus/rules/{name}"))
            .lines()
            .filter_map(|line| line.trim().strip_prefix("- alert: "))
        {
            assert!(
                read(&format!("tests/rules/{name}")).contains(&format!("alertname: {alert}\n")),
                "{alert} has no test"
            );
            assert!(read("docs/alerts.md").contains(&format!("| `{alert}` |")), "{alert} has no runbook entry");
        }
    }
}

/// Two replicas that share a task's pairs at random.
struct Fleet {
    replicas: [Replica; 2],
    replay: Replay,
    step: u32,
    clock: u32,
    rng: Rng,
}

impl Fleet {
    fn new(settings: &str, step: u32) -> Self {
        let settings = format!("windows = ['10m']\n{settings}");
        Self {
            replicas: [(); 2].map(|()| Replica::new(&settings)),
            replay: Replay::new(step as usize / 60),
            step,
            clock: START,
            rng: Rng::with_seed(1),
        }
    }

    /// Before Prometheus started.
    fn history(&mut self, seconds: u32, per_minute: u32, mut pair: impl FnMut(&mut Rng) -> Pair<'static>) {
        for _ in 0..seconds / 60 * per_minute {
            let at = self.clock + self.rng.u32(1..=seconds);
            self.replicas[self.rng.usize(..2)].add(pair(&mut self.rng), at);
        }
        self.clock += seconds;
        self.replicas.iter_mut().for_each(|replica| replica.advance(self.clock));
    }

    /// After `settle` seconds, demands this many `RecallDrop` alerts at every step.
    fn run(
        &mut self,
        seconds: u32,
        per_minute: u32,
        (settle, alerts): (u32, u8),
        mut pair: impl FnMut(&mut Rng) -> Pair<'static>,
    ) {
        for step in 1..=seconds / self.step {
            self.history(self.step, per_minute, &mut pair);
            self.replay.record(&[self.replicas[0].scrape(0, 2), self.replicas[1].scrape(1, 2)]);
            if step * self.step >= settle {
                self.replay.expect_firing("RecallDrop", alerts);
            }
        }
    }
}

fn recall(share: f64) -> impl FnMut(&mut Rng) -> Pair<'static> {
    move |rng| Pair::positive(rng.f64() < share)
}

#[test]
fn a_lasting_drop_outlives_its_baseline_and_ends_once_with_recovery() {
    let mut fleet = Fleet::new("", 2 * HOUR);
    fleet.history(7 * DAY, 10, recall(0.8));
    fleet.run(DAY, 10, (0, 0), recall(0.8));
    fleet.run(9 * DAY, 10, (2 * HOUR, 1), recall(0.68));
    fleet.replay.expect("abs(slice:streameval_drop_baseline:ratio{measure='recall'} - 0.8) < bool 0.01", 1.0);
    fleet.run(2 * DAY, 0, (0, 1), recall(0.68));
    fleet.run(2 * DAY, 10, (12 * HOUR, 0), recall(0.8));
    fleet.replay.check();
}

#[test]
fn a_short_drop_pages_once_though_long_spans_still_hold_it() {
    let mut fleet = Fleet::new("", 300);
    fleet.history(2 * DAY, 100, recall(0.8));
    fleet.run(HOUR, 100, (300, 1), recall(0.4));
    fleet.run(3 * HOUR, 100, (HOUR / 2, 0), recall(0.8));
    fleet.replay.check();
}

#[test]
fn a_new_version_is_held_against_the_old_and_a_rollback_ends_the_alert() {
    let mut fleet = Fleet::new("", 600);
    fleet.history(DAY, 20, recall(0.8));
    fleet.run(2 * HOUR, 20, (HOUR / 2, 1), |rng| Pair { version: "v2", ..recall(0.6)(rng) });
    fleet.replay.expect("ALERTS{alertname='RecallDrop', version='v2'}", 1.0);
    fleet.run(3 * HOUR, 20, (HOUR + 1200, 0), recall(0.8));
    fleet.replay.check();
}

#[test]
fn versions_that_began_together_are_each_held_against_themselves() {
    let mut fleet = Fleet::new("", HOUR);
    fleet.run(12 * HOUR, 40, (0, 0), |rng| {
        if rng.bool() { recall(0.9)(rng) } else { Pair { version: "v2", ..recall(0.6)(rng) } }
    });
    fleet.replay.check();
}

#[test]
fn one_burst_of_misses_does_not_page() {
    for per_minute in [1, 20] {
        let mut fleet = Fleet::new("segments = ['country']", 120);
        fleet.history(7 * DAY, per_minute, recall(0.8));
        for miss in 0..40 {
            fleet.replicas[0].add(Pair::positive(false), fleet.clock + 1 + miss);
        }
        fleet.run(HOUR, per_minute, (0, 0), recall(0.8));
        fleet.replay.check();
    }
}

#[test]
fn a_drop_in_one_class_or_segment_makes_one_alert() {
    let pair = |broken: fn(&Pair) -> bool| {
        move |rng: &mut Rng| {
            let (actual, segment) =
                (if rng.u8(..30) == 0 { 3 } else { rng.u8(..3) }, if rng.u8(..30) == 0 { "BR" } else { "US" });
            let pair = Pair { actual, predicted: actual, segment, ..Pair::positive(true) };
            if rng.f64() < if broken(&pair) { 0.4 } else { 0.8 } {
                pair
            } else {
                Pair { predicted: (actual + 1) % 3, ..pair }
            }
        }
    };
    let faults: [(fn(&Pair) -> bool, _); 2] =
        [(|pair| pair.actual == 3, "class='3'"), (|pair| pair.segment == "BR", "value='BR'")];
    for (broken, slice) in faults {
        let mut fleet = Fleet::new("classes = 'auto'\nsegments = ['country']", HOUR);
        fleet.history(3 * DAY, 60, pair(|_| false));
        fleet.run(6 * HOUR, 60, (0, 0), pair(|_| false));
        fleet.run(6 * HOUR, 60, (3 * HOUR, 1), pair(broken));
        fleet.replay.expect(&format!("slice:streameval_drop_state:clock{{measure='recall', {slice}}} > bool 0"), 1.0);
        fleet.replay.check();
    }
}

#[test]
fn a_slide_too_slow_for_the_baseline_meets_the_floor() {
    let mut fleet = Fleet::new("min_recall = 0.7", 4 * HOUR);
    fleet.history(7 * DAY, 5, recall(0.73));
    for day in 0..25 {
        fleet.run(DAY, 5, (0, 0), recall(0.73 - 0.0025 * f64::from(day)));
        if !(10..24).contains(&day) {
            fleet.replay.expect_firing("RecallBelowFloor", (day > 10).into());
        }
    }
    fleet.replay.check();
}

#[test]
fn fleet_wide_ratios_equal_those_of_one_replica_with_everything_and_need_every_shard_once() {
    for classes in [2, 4] {
        let settings =
            format!("windows = ['1h']\nsegments = ['country']\nclasses = {:?}", (0..classes).collect::<Vec<_>>());
        let (mut replicas, mut rng, mut replay) =
            ([(); 3].map(|()| Replica::new(&settings)), Rng::with_seed(2), Replay::new(1));
        for _ in 0..3000 {
            // The shards differ in size and quality, and the last class is never the truth.
            let (shard, actual) = (usize::from(rng.u8(..10) == 0), rng.u8(..classes.min(3)));
            let predicted = if rng.f64() < [0.9, 0.3][shard] { actual } else { rng.u8(..classes) };
            let pair = Pair {
                actual,
                predicted,
                segment: ["DE", "US"][rng.usize(..2)],
                score: Some(rng.f64()),
                version: "v1",
            };
            [shard, 2].iter().for_each(|&replica| replicas[replica].add(pair, START));
        }
        replicas.iter_mut().for_each(|replica| replica.advance(START));
        let [first, second, all] = [replicas[0].scrape(0, 2), replicas[1].scrape(1, 2), replicas[2].scrape(0, 1)];
        replay.record(&[first.clone(), second.clone()]);

        let whole = [
            "precision",
            "recall",
            "f1",
            "balanced_accuracy",
            "accuracy",
            "mcc",
            "specificity",
            "weighted_precision",
            "weighted_recall",
            "weighted_f1",
        ];
        let mut twins: Vec<_> =
            whole.iter().map(|name| (name.to_string(), format!("model:streameval_{name}:ratio"))).collect();
        for name in &whole[..4] {
            twins.push((
                format!(r#"segment_{name}{{value="DE"}}"#),
                format!("slice:streameval_{name}:ratio{{value='DE'}}"),
            ));
        }
        for name in &whole[..3] {
            twins.push((
                format!(r#"class_{name}{{class="1"}}"#),
                format!("class:streameval_{name}:ratio{{class='1', segment=''}}"),
            ));
        }
        for (name, end) in [("recall", "lower"), ("precision", "upper")] {
            twins.push((format!("{name}_{end}"), format!("measure:streameval_{end}:ratio{{measure='{name}'}}")));
        }
        twins.extend(
            ["log_loss", "brier"]
                .map(|name| (name.into(), format!("model:streameval_score_metric:mean{{metric='{name}'}}"))),
        );
        let all = Metrics::parse(&all);
        for (gauge, rule) in twins {
            match all.get(&gauge) {
                Some(value) => replay.expect(&format!("abs({rule} - {value}) < bool 1e-6"), 1.0),
                None => replay.expect(&format!("count({rule})"), 0.0),
            }
        }
        let catching_up = second.replace("shard=\"1\"} 1", "shard=\"1\"} 0");
        for scrapes in [vec![first.clone()], vec![first.clone(), second.clone(), second], vec![first, catching_up]] {
            replay.record(&scrapes);
            replay.expect("count({__name__=~'(model|slice|class|measure):.*(recall|pairs|f1|mean|lower).*'})", 0.0);
        }
        replay.check();
    }
}
