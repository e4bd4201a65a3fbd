//! Shards and a detector under simulated time, as the service runs them.

use std::sync::Arc;

use fastrand::Rng;
use streameval::checkpoint::{Archive, object};
use streameval::decode::Decoder;
use streameval::detect::{Alert, Detector, Transition};
use streameval::engine::Stream;
use streameval::progress::{HostTime, Progress, TopicProgress};
use streameval::service::counter::Counter;

use crate::feeds::Record;
use crate::harness::{NOW, Pipeline};
use crate::store::{Memory, restored};

const HOUR: u32 = 3600;
const START: u32 = NOW - 4 * HOUR;
const STEP: u32 = 10;
const PARTITIONS: usize = 8;
const FAULT: std::ops::Range<u32> = START + 2 * HOUR..START + 5 * HOUR / 2;

/// By topic and partition. `outcome` writes that of an id, or none.
fn topics(outcome: impl Fn(u32, u32, bool) -> Option<String>, recall_in_fault: f64) -> [Vec<Vec<Record>>; 2] {
    let (mut rng, mut topics) = (Rng::with_seed(1), [(); 2].map(|()| vec![Vec::<Record>::new(); PARTITIONS]));
    let mut send = |topic: usize, id: u32, at, payload| {
        topics[topic][id as usize % PARTITIONS].push(Record { offset: 0, payload, kafka_time: at, written_at: at });
    };
    for (id, at) in (0..).zip(START..NOW) {
        let (is_positive, country) = (rng.f64() < 0.7, ["DE", "US", "US"][rng.usize(..3)]);
        let recall = if FAULT.contains(&at) && country == "DE" { recall_in_fault } else { 0.85 };
        let flagged = rng.f64() < if is_positive { recall } else { 0.2 };
        send(0, id, at, format!(r#"{{"id":{id},"model":"m","prediction":{flagged},"country":"{country}"}}"#));
        let known_at = at + rng.u32(..30);
        outcome(id, at, is_positive).into_iter().for_each(|payload| send(1, id, known_at, payload));
    }
    for partition in topics.iter_mut().flatten() {
        partition.sort_by_key(|record| record.written_at);
        partition.iter_mut().zip(0..).for_each(|(record, offset)| record.offset = offset);
    }
    topics
}

fn true_outcome(id: u32, _: u32, is_positive: bool) -> Option<String> {
    Some(format!(r#"{{"id":{id},"outcome":{is_positive}}}"#))
}

struct Shard {
    counter: Counter,
    decoders: Vec<Decoder>,
    archive: Archive,
}

/// Everything is stored every 20 minutes, each part at another time. At the `crashes`, all goes back to what was stored.
fn run(settings: &str, topics: &[Vec<Vec<Record>>; 2], shards: usize, crashes: &[u32]) -> Vec<Transition> {
    let config = format!("[tasks.default]\nsegments = ['country']\n{settings}");
    let (task, store) = (Pipeline::from_config(&config, 0).task, Memory::default());
    let host = |now| HostTime { wall: now, uptime: now - START };
    let shard = |_| {
        let Pipeline { engine, decoders, .. } = Pipeline::from_config(&config, 0);
        let progress = Progress { topics: vec![TopicProgress::default(); 2], ..Progress::default() };
        Shard {
            counter: Counter::new(&task, engine, progress, host(START)),
            decoders,
            archive: Archive::new(Arc::<Memory>::default(), None),
        }
    };
    let mut all: Vec<Shard> = (0..shards).map(shard).collect();
    let (mut detector, mut stored, mut transitions) = (Detector::default(), [0; 2], Vec::<Transition>::new());
    for now in (START..NOW).step_by(STEP as usize) {
        if crashes.contains(&now) {
            detector = object::get(&store, "detector").unwrap().unwrap();
        }
        for (number, Shard { counter, decoders, archive }) in all.iter_mut().enumerate() {
            if crashes.contains(&now) {
                let (progress, engine) = restored(archive, &task.rules, usize::MAX);
                *counter = Counter::new(&task, engine, progress, host(now));
            }
            for (topic, partition) in
                (0..2).flat_map(|topic| (number..PARTITIONS).step_by(shards).map(move |partition| (topic, partition)))
            {
                let (records, place) = (&topics[topic][partition], (topic, partition as i32));
                let (next, end) =
                    (counter.cursor(topic, place.1).next, records.partition_point(|record| record.written_at <= now));
                counter
                    .ingest(place, records[next as usize..end].iter(), &mut decoders[topic], now, |_, _, _, _| ())
                    .1
                    .unwrap();
                counter.reach(place, end as i64, end as i64);
            }
            counter.tick(host(now), 0);
            Stream::ALL.into_iter().for_each(|stream| counter.engine.release_minutes(stream, stored[stream as usize]));
            if (now - START) % 1200 == 100 * number as u32 {
                let mut draft = archive.draft(&counter.progress, &mut counter.engine).unwrap();
                while !draft.proceed(&mut counter.engine).unwrap() {}
                *archive = draft.commit().unwrap();
            }
        }
        let minutes: Vec<_> = all.iter_mut().map(|shard| shard.counter.seal()).collect();
        for transition in detector.read_shards(&task, &Vec::from_iter(&minutes), false) {
            // After a crash the same minutes are read again, and must give the same.
            transitions.extend((!transitions.contains(&transition)).then_some(transition));
        }
        if (now - START) % 1200 == 900 {
            object::put(&store, "detector", &detector).unwrap();
            stored = detector.position();
        }
    }
    transitions
}

fn of(alert: Alert, transitions: &[Transition]) -> Vec<&Transition> {
    transitions.iter().filter(|transition| transition.alert == alert).collect()
}

#[test]
fn the_alerts_are_the_same_to_the_minute_with_one_shard_and_eight_and_across_crashes() {
    let topics = topics(true_outcome, 0.3);
    let alone = run("", &topics, 1, &[]);
    let [opened, closed] = of(Alert::RecallDrop, &alone)[..] else { panic!("{alone:?}") };
    assert!(FAULT.contains(&opened.at) && closed.at > FAULT.end, "{alone:?}");
    let crashes = [START + HOUR + 500, opened.at, opened.at + 400, closed.at + 30];
    for (shards, crashes) in [(8, &[][..]), (1, &crashes), (8, &crashes)] {
        assert_eq!(run("", &topics, shards, crashes), alone, "{shards} shards, crashes at {crashes:?}");
    }
}

#[test]
fn history_gives_the_same_alerts_when_it_is_read_back_at_once() {
    let mut topics = topics(true_outcome, 0.3);
    let live = run("", &topics, 1, &[]);
    topics.iter_mut().flatten().flatten().for_each(|record| record.written_at = NOW - 600);
    assert_eq!(run("", &topics, 8, &[]), live);
}

#[test]
fn a_drop_is_seen_before_the_wait_is_over() {
    let clicks = |id, at, is_positive| true_outcome(id, at, is_positive).filter(|_| is_positive);
    let found = run("wait = '1h'\ndefault_outcome = 0", &topics(clicks, 0.3), 1, &[]);
    assert!(FAULT.contains(&of(Alert::RecallDrop, &found)[0].at), "{found:?}");
}

#[test]
fn counts_that_a_fault_has_corrupted_open_no_alert() {
    let rejects_positives = |id, at, is_positive| match FAULT.contains(&at) && is_positive {
        true => Some(format!(r#"{{"id":{id},"outcome":"fraud"}}"#)),
        false => true_outcome(id, at, is_positive),
    };
    assert_eq!(run("", &topics(rejects_positives, 0.85), 1, &[]), []);

    let loses_ids = |id, at, is_positive| {
        true_outcome(id + if FAULT.contains(&at) { 800_000 } else { 0 }, at, is_positive).filter(|_| is_positive)
    };
    assert_eq!(run("wait = '5m'\ndefault_outcome = 0", &topics(loses_ids, 0.85), 1, &[]), []);
}
