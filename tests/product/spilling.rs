//! Ids beyond memory: what they cost, how they are thinned, and what a failing disk does to them.

use std::sync::Arc;

use fastrand::Rng;
use streameval::checkpoint::Store;
use streameval::engine::{Batch, Measure, Slice, Stream, Subject};

use crate::harness::{NOW, Pipeline, assert_close};
use crate::store::{Memory, Owner};
use crate::support::model::{Event, Setting, traffic};

const MEMORY: usize = 200_000;
const DEFAULTS: Setting = Setting { horizon: 5000, wait: Some(600), default_outcome: Some(0) };

fn log(ids: u32) -> Vec<Event> {
    let mut log = traffic(&mut Rng::with_seed(7), 0..ids, NOW - 3000..=NOW, 1500, 2);
    log.sort_by_key(|event| event.at);
    log
}

fn owner(store: &Arc<Memory>) -> Owner {
    Owner::restore(store, &DEFAULTS.toml(), NOW - 3000, MEMORY).unwrap()
}

#[track_caller]
fn assert_exact(owner: &mut Owner, log: &[Event]) {
    owner.read(log, usize::MAX);
    owner.pipeline.engine.advance(NOW + 600);
    assert_eq!(owner.pipeline.metrics().cells(r#"window="6h""#), DEFAULTS.cells(log, 0..=NOW + 600));
}

#[test]
fn memory_stays_within_its_allowance_and_every_figure_is_what_it_would_be_without_a_limit() {
    // However small a run is, its index takes up to 12 KB.
    const MEMORY: usize = 400_000;
    let settings = format!("[tasks.default]\nsegments = ['shop']\n{}", DEFAULTS.toml());
    let [mut spilling, mut whole] =
        [MEMORY, usize::MAX].map(|memory| Pipeline::from_config(&settings, NOW - 3000).spilling(memory));
    let mut labels = Vec::new();
    for pipeline in [&mut spilling, &mut whole] {
        pipeline.engine.keep_minutes();
        for second in log(12_000).chunk_by(|one, next| one.at == next.at) {
            pipeline.advance(second[0].at);
            for event in second {
                let extra =
                    format!(r#"{{"shop":{},"score":0.{}{:03},"#, event.id % 9, event.class * 5, event.id % 1000);
                pipeline.send(
                    if event.model.is_some() { Stream::Predictions } else { Stream::Outcomes },
                    event.json().replacen('{', &extra, 1),
                    &Default::default(),
                );
            }
            pipeline.engine.publish();
            pipeline.engine.merge_all(u64::MAX).unwrap();
            assert!(pipeline.engine.disk_bytes() == 0 || pipeline.engine.memory_bytes() <= MEMORY * 11 / 10);
        }
        let Batch { counts, subjects, versions, .. } = pipeline.engine.take_minutes(Stream::Outcomes, u32::MAX / 60);
        let named = counts.iter().map(|count| {
            format!(
                "{} {:?} {:?} {:?}",
                count.minute, versions[count.version as usize], subjects[count.subject as usize], count.amounts
            )
        });
        labels.push(named.collect::<std::collections::BTreeSet<_>>());
        assert!(subjects.contains(&Subject::Trials(Measure::Recall, Slice::Whole)));
    }
    assert!(whole.engine.memory_bytes() > 3 * MEMORY);
    assert!(labels[0] == labels[1], "the detector gets other labels");
    let [spilling, whole] = [spilling.metrics(), whole.metrics()];
    for name in [
        "segment_confusion",
        "roc_auc",
        "log_loss",
        "predictions",
        "pending",
        "events_total",
        "label_delay_seconds_bucket",
    ] {
        assert!(!whole.select(name).is_empty() && spilling.select(name) == whole.select(name), "{name}");
    }
}

/// Flagged cases are answered at once and the others late, so forgetting the oldest would hide every miss.
#[test]
fn thinning_is_unbiased_when_the_delay_depends_on_the_cell() {
    const IDS: u32 = 60_000;
    const DISK: u64 = 400_000;
    for settings in ["", "wait = '500s'\ndefault_outcome = 0"] {
        let mut errors = Vec::new();
        for seed in 0..4 {
            let (mut rng, mut log, mut misses, mut hits) = (Rng::with_seed(seed), Vec::new(), 0.0, 0.0);
            for number in 0..IDS {
                let (id, at, actual) = (seed as u32 * IDS + number, NOW + number / 30, rng.f64() < 0.3);
                let predicted = rng.f64() < if actual { 0.6 } else { 0.1 };
                log.push(Event { id, at, class: predicted.into(), model: Some(0) });
                let at = at + if predicted { rng.u32(..20) } else { rng.u32(1000..2000) };
                log.extend((actual || settings.is_empty()).then_some(Event {
                    id,
                    at,
                    class: actual.into(),
                    model: None,
                }));
                *(if predicted { &mut hits } else { &mut misses }) += f64::from(actual);
            }
            log.sort_by_key(|event| event.at);
            let mut pipeline = Pipeline::new(settings).spilling(MEMORY);
            for second in log.chunk_by(|one, next| one.at == next.at) {
                pipeline.advance(second[0].at);
                second.iter().for_each(|event| pipeline.feed(event));
                pipeline.engine.merge_all(DISK).unwrap();
                assert!(pipeline.engine.disk_bytes() <= DISK);
            }
            let metrics = pipeline.metrics();
            assert!(
                metrics.sum("admitted_ratio") <= 0.25 && metrics.sum("forgotten_early_total") > f64::from(IDS) / 2.0
            );
            assert_close(metrics.get(r#"pairs{window="6h"}"#), IDS.into(), 3000.0);
            errors.push(metrics.sum(r#"recall{window="6h"}"#) - hits / (hits + misses));
        }
        // One run's standard error is about 0.01. Without weights, recall would be over 0.85 for a true 0.6.
        assert!(errors.iter().all(|error| error.abs() < 0.035), "{errors:?}");
        assert_close(Some(errors.iter().sum::<f64>() / 4.0), 0.0, 0.015);
    }
}

#[test]
fn a_checkpoint_uploads_what_is_new_and_a_takeover_reads_a_small_part() {
    let (store, log) = (Arc::<Memory>::default(), log(40_000));
    let mut first = Owner::restore(&store, &DEFAULTS.toml(), NOW - 3000, 2_000_000).unwrap();
    first.archive.inline_bytes = 0;
    first.read(&log, log.len() - 300);
    first.pipeline.engine.merge_all(u64::MAX).unwrap();
    first.save();
    let whole = store.traffic.lock().unwrap()[0];
    first.read(&log, 100);
    first.save();
    let new = store.traffic.lock().unwrap()[0] - whole;
    assert!(whole > 2_000_000 && new < whole / 50, "{new} of {whole}");

    // With nowhere to download to, the new owner has only the store.
    *store.disk_is_full.lock().unwrap() = true;
    let mut second = Owner::restore(&store, &DEFAULTS.toml(), NOW, usize::MAX).unwrap();
    let read = store.traffic.lock().unwrap()[1] as u64;
    assert!(read > 0 && read < second.pipeline.engine.disk_bytes() / 5, "{read}");
    assert_exact(&mut second, &log);
}

#[test]
fn a_full_disk_stops_the_reading_and_loses_nothing() {
    let (store, log) = (Arc::<Memory>::default(), log(6000));
    let mut owner = owner(&store);
    *store.disk_is_full.lock().unwrap() = true;
    owner.read(&log, usize::MAX);
    let engine = &owner.pipeline.engine;
    assert!(engine.is_stalled() && engine.memory_bytes() < MEMORY * 11 / 10);
    assert!(engine.disk_fault().unwrap().error.to_string().contains("No space left"));
    *store.disk_is_full.lock().unwrap() = false;
    assert_exact(&mut owner, &log);
}

#[test]
fn a_lost_run_costs_only_the_checkpoints_that_need_it() {
    let (store, log) = (Arc::<Memory>::default(), log(6000));
    let mut first = owner(&store);
    first.read(&log, log.len() / 2);
    first.save();
    let shared = store.names(".ids");
    first.read(&log, log.len() / 4);
    first.save();
    let newest = store.names(".ids").into_iter().find(|name| !shared.contains(name)).unwrap();

    store.change(&newest, |bytes| bytes.truncate(bytes.len() - 1));
    let mut second = owner(&store);
    assert_eq!(second.lost, [format!("the file {newest} is damaged")]);
    assert_exact(&mut second, &log);

    store.delete(&shared[0]).unwrap();
    let error = Owner::restore(&store, &DEFAULTS.toml(), NOW, MEMORY).err().unwrap();
    assert_eq!(error.to_string(), format!("the file {} is missing", shared[0]));
}

#[test]
fn a_damaged_block_is_never_counted_or_saved() {
    let (store, log) = (Arc::<Memory>::default(), log(6000));
    let mut first = owner(&store);
    first.read(&log, log.len() / 2);
    first.save();
    let name = &store.names(".ids")[0];
    store.change(name, |bytes| bytes[100] ^= 1);
    let mut second = owner(&store);
    log.iter().for_each(|event| second.pipeline.feed(event));
    second.pipeline.engine.retry();
    let trouble = second.pipeline.engine.disk_fault().unwrap();
    assert_eq!((trouble.is_lasting, trouble.error.to_string()), (true, format!("the file {name} is damaged")));
    assert!(second.begin().is_err());
}

#[test]
fn orphans_are_deleted_and_the_files_of_a_rival_are_not() {
    let (store, log) = (Arc::<Memory>::default(), log(6000));
    let mut deposed = owner(&store);
    deposed.read(&log, log.len() / 3);
    deposed.save();
    let orphan = "all-1-0.ids";
    store.put(orphan, vec![0]).unwrap();

    let mut successor = owner(&store);
    for _ in 0..3 {
        successor.read(&log, log.len() / 6);
        successor.pipeline.engine.merge_all(u64::MAX).unwrap();
        successor.save();
    }
    assert!(!store.names("").contains(&orphan.into()));
    deposed.read(&log, 100);
    deposed.save();
    assert_exact(&mut owner(&store), &log);
    drop(deposed);

    assert_exact(&mut successor, &log);
    successor.pipeline.engine.merge_all(u64::MAX).unwrap();
    (0..2).for_each(|_| successor.save());
    let stored: usize = [".ids", ".timers"]
        .iter()
        .flat_map(|kind| store.names(kind))
        .map(|name| store.objects.lock().unwrap()[&name].len())
        .sum();
    assert_eq!(stored as u64, successor.pipeline.engine.disk_bytes());
}

#[test]
fn ids_on_disk_follow_a_change_of_segments_and_keep_their_version() {
    let store = Arc::<Memory>::default();
    let restore = |settings: &str| Owner::restore(&store, &format!("windows = ['5m']\n{settings}"), NOW, 0).unwrap();
    let mut first = restore("segments = ['shop', 'country']");
    first.pipeline.predict(r#"{"id":1,"version":"old","prediction":1,"shop":"x","country":"DE"}"#);
    first.save();
    restore("segments = ['plan', 'country']").save();
    let mut pipeline = restore("segments = ['country', 'shop']").pipeline;
    assert!(pipeline.engine.disk_bytes() > 0);
    pipeline.advance(NOW + 4000).engine.publish();
    pipeline.resolve(format!(r#"{{"id":1,"outcome":1,"timestamp":{}}}"#, NOW + 4000));
    let selectors = [
        r#"pairs{version="old"}"#,
        r#"segment_pairs{segment="country",value="DE"}"#,
        r#"segment_pairs{segment="shop"}"#,
    ];
    let metrics = pipeline.metrics();
    assert_eq!(selectors.map(|selector| metrics.sum(selector)), [1.0, 1.0, 0.0]);
}
