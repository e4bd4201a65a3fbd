//! A shard with several sources of outcomes, under simulated time, and the detector beside it.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use streameval::checkpoint::Archive;
use streameval::config::Task;
use streameval::decode::Decoder;
use streameval::detect::{Alert, Detector};
use streameval::progress::{HostTime, Progress, TopicProgress};
use streameval::service::counter::Counter;

use crate::feeds::Record;
use crate::harness::{NOW, Pipeline, metrics_of};
use crate::store::{Memory, restored};
use crate::support::metrics::Metrics;

const HOUR: u32 = 3600;
const START: u32 = NOW - 9 * HOUR;
const STEP: u32 = 10;
const REVIEWS: usize = 1;
const REPORTS: usize = 2;
const DEFAULTS: &str = "wait = '5m'\ndefault_outcome = 0";

/// Each second has a case. Reviewers confirm the flagged positives, and users report the others.
struct Shard {
    task: Task,
    decoders: Vec<Decoder>,
    counter: Counter,
    archive: Archive,
    detector: Detector,
    /// The alerts that have opened or closed.
    transitions: Vec<(Alert, bool)>,
    rng: Rng,
    now: u32,
    /// By topic, what has been made and not written.
    backlog: [Vec<Record>; 3],
    /// By actual and predicted class, the times of the cases.
    truth: [[Vec<u32>; 2]; 2],
}

fn pipeline(settings: &str, of_reports: &str) -> Pipeline {
    let sources = format!(
        "[[tasks.default.outcomes]]\ntopic = 'reviews'\n[[tasks.default.outcomes]]\ntopic = 'reports'\n{of_reports}"
    );
    Pipeline::from_config(&format!("[tasks.default]\nwindows = ['5m', '24h']\n{settings}\n{sources}"), 0)
}

impl Shard {
    fn new(settings: &str) -> Self {
        let Pipeline { task, decoders, .. } = pipeline(settings, "");
        let archive = Archive::new(Arc::<Memory>::default(), None);
        let topics =
            task.topics().into_iter().map(|(name, _)| TopicProgress { name: name.into(), ..TopicProgress::default() });
        let progress = Progress { topics: topics.collect(), ..Progress::default() };
        let counter = Counter::new(
            &task,
            archive.new_engine(&task.rules, 200_000),
            progress,
            HostTime { wall: START, uptime: 0 },
        );
        let (detector, transitions, backlog, truth) = Default::default();
        Self {
            task,
            decoders,
            counter,
            archive,
            detector,
            transitions,
            rng: Rng::with_seed(6),
            now: START,
            backlog,
            truth,
        }
    }

    fn host(&self) -> HostTime {
        HostTime { wall: self.now, uptime: self.now - START }
    }

    fn restart(&mut self, Pipeline { task, decoders, .. }: Pipeline) {
        let mut draft = self.archive.draft(&self.counter.progress, &mut self.counter.engine).unwrap();
        while !draft.proceed(&mut self.counter.engine).unwrap() {}
        self.archive = draft.commit().unwrap();
        let (progress, engine) = restored(&mut self.archive, &task.rules, 200_000);
        (self.counter, self.task, self.decoders) = (Counter::new(&task, engine, progress, self.host()), task, decoders);
    }

    /// The topic that is `down` gets its records afterwards. A `bad_job` also reports every negative.
    fn run(&mut self, seconds: u32, down: Option<usize>, bad_job: bool) {
        for _ in 0..seconds / STEP {
            let times = self.now..self.now + STEP;
            self.now += STEP;
            self.make_cases(times, bad_job);
            for topic in 0..3 {
                let (next, mut records) = (self.counter.cursor(topic, 0).next, Vec::new());
                if down != Some(topic) {
                    records = std::mem::take(&mut self.backlog[topic]);
                }
                records
                    .iter_mut()
                    .zip(next..)
                    .for_each(|(record, offset)| (record.offset, record.kafka_time) = (offset, self.now));
                self.counter
                    .ingest((topic, 0), records.iter(), &mut self.decoders[topic], self.now, |_, _, _, _| ())
                    .1
                    .unwrap();
                self.counter.reach((topic, 0), next + records.len() as i64, next + records.len() as i64);
            }
            self.counter.tick(self.host(), 0);
            let transitions = self.detector.read_shards(&self.task, &[&self.counter.seal()], false);
            let pages = transitions.into_iter().filter(|found| found.alert != Alert::FlagRateShift);
            self.transitions.extend(pages.map(|found| (found.alert, !found.findings.is_empty())));
        }
    }

    fn make_cases(&mut self, times: Range<u32>, bad_job: bool) {
        for at in times {
            let is_positive = self.rng.bool();
            let is_flagged = self.rng.f64() < if is_positive { 0.8 } else { 0.1 };
            self.truth[usize::from(is_positive)][usize::from(is_flagged)].push(at);
            let record = |member: String| Record {
                offset: 0,
                payload: format!(r#"{{"id":{at},{member},"timestamp":{at}}}"#),
                kafka_time: 0,
                written_at: 0,
            };
            self.backlog[0].push(record(format!(r#""prediction":{is_flagged}"#)));
            if is_positive || bad_job {
                self.backlog[if is_flagged && is_positive { REVIEWS } else { REPORTS }]
                    .push(record(r#""outcome":1"#.into()));
            }
        }
    }

    fn metrics(&mut self) -> Metrics {
        metrics_of(&self.task.rules, [&mut self.counter.engine])
    }

    fn lag(&self) -> u32 {
        self.now - self.counter.engine.clock()
    }

    /// For a task with a wait of 5 minutes.
    #[track_caller]
    fn assert_true_counts(&mut self, actual: usize, unless_made: Range<u32>) {
        let (metrics, until) = (self.metrics(), self.counter.engine.clock() - 300);
        for (predicted, times) in self.truth[actual].iter().enumerate() {
            let found = metrics.sum(&format!(r#"confusion{{window="24h",actual="{actual}",predicted="{predicted}"}}"#));
            let made = times.iter().filter(|&&at| at <= until && (predicted == 1 || !unless_made.contains(&at)));
            assert_eq!(found, made.count() as f64, "{actual} predicted as {predicted}");
        }
    }
}

#[test]
fn a_quiet_source_stalls_nothing_makes_no_default_and_pages_nobody_and_its_backlog_makes_all_exact() {
    for down in [REVIEWS, REPORTS] {
        let mut shard = Shard::new(DEFAULTS);
        shard.run(4 * HOUR, None, false);
        shard.run(300, Some(down), false);
        assert!(shard.lag() >= 300, "a normal silence is waited for");
        shard.run(HOUR, Some(down), false);
        shard.restart(pipeline(DEFAULTS, ""));
        shard.run(HOUR, Some(down), false);
        let metrics = shard.metrics();
        let figures =
            [r#"confusion{window="5m",actual="0"}"#, r#"precision{window="5m"}"#].map(|name| metrics.sum(name));
        assert!(shard.lag() < 120 && figures == [0.0; 2] && metrics.sum(r#"pairs{window="5m"}"#) > 10.0, "{figures:?}");

        shard.run(HOUR, None, false);
        [0, 1].into_iter().for_each(|actual| shard.assert_true_counts(actual, 0..0));
        assert_eq!((shard.metrics().sum("withheld_defaults"), &shard.transitions[..]), (0.0, &[][..]));
    }
}

#[test]
fn a_source_that_stops_pages_nobody_without_defaults_either() {
    let mut shard = Shard::new("");
    shard.run(4 * HOUR, None, false);
    shard.run(2 * HOUR, Some(REVIEWS), false);
    assert!(shard.lag() == 0 && shard.detector.position()[1] + 5 > shard.now / 60);
    assert_eq!(shard.transitions, []);
}

#[test]
fn a_source_that_never_begins_is_not_waited_for() {
    let mut shard = Shard::new(DEFAULTS);
    shard.run(HOUR, Some(REPORTS), false);
    let metrics = shard.metrics();
    assert!(
        shard.lag() < 120
            && metrics.sum(r#"confusion{actual="0"}"#) == 0.0
            && metrics.sum(r#"pairs{window="24h"}"#) > 1000.0
    );
}

#[test]
fn ignoring_a_bad_job_afterwards_restores_the_counts_and_ends_its_alert() {
    let mut shard = Shard::new(DEFAULTS);
    shard.run(4 * HOUR, None, false);
    let from = shard.now;
    shard.run(HOUR, None, true);
    let to = shard.now;
    shard.run(180, None, false);
    assert_eq!(shard.transitions, [(Alert::RecallDrop, true)]);

    let [first, last] = [from, to - 1].map(|time| jiff::Timestamp::from_second(time.into()).unwrap());
    shard.restart(pipeline(DEFAULTS, &format!("ignore = [{{ from = '{first}', to = '{last}' }}]")));
    shard.run(180, None, false);
    assert_eq!(shard.transitions, [(Alert::RecallDrop, true), (Alert::RecallDrop, false)]);
    shard.run(2 * HOUR, None, false);
    shard.assert_true_counts(1, from..to);
    let baseline = shard.detector.verdicts(&shard.task.rules).into_values().next().unwrap().baseline[0].unwrap();
    assert!((baseline - 0.8).abs() < 0.02 && shard.transitions.len() == 2, "{baseline} {:?}", shard.transitions);
}
