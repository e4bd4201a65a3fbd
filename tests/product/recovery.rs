//! Checkpoints under crashes, rival owners, bad storage and changed settings.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use proptest::prelude::*;
use streameval::checkpoint::{Store, UnusableState};

use crate::harness::{NOW, seeded};
use crate::store::{Memory, Owner};
use crate::support::model::{Setting, traffic};

/// Holds the rows of a few ids.
const LITTLE_MEMORY: usize = 2000;

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn crashes_rival_owners_and_failed_writes_change_no_count(seed: u64, waits: bool, spills: bool) {
        let mut rng = Rng::with_seed(seed);
        let setting = Setting { horizon: 400, wait: waits.then_some(150), default_outcome: waits.then_some(0) };
        let mut log = traffic(&mut rng, 0..300, NOW - 3000..=NOW, 400, 2);
        log.sort_by_key(|event| event.at);
        let store = Arc::new(Memory { faults: Mutex::new(Some((rng.fork(), if spills { 30 } else { 8 }))), ..Memory::default() });
        let restore = || {
            let mut owner = Owner::restore(&store, &setting.toml(), NOW - 3000, if spills { LITTLE_MEMORY } else { usize::MAX })?;
            owner.archive.inline_bytes = 0;
            anyhow::Ok(owner)
        };
        let mut owners: Vec<Owner> = Vec::new();
        let mut survivor = loop {
            if owners.len() < 3 && rng.u8(..4) == 0 {
                owners.extend(restore().ok());
            }
            let chosen = rng.usize(..3);
            let Some(owner) = owners.get_mut(chosen) else { continue };
            match rng.u8(..16) {
                _ if owner.pipeline.engine.disk_fault().is_some_and(|trouble| trouble.is_lasting) => drop(owners.remove(chosen)),
                0 => drop(owners.remove(chosen)),
                1..=3 if owner.draft.is_none() => drop(owner.begin()),
                1..=6 => owner.write(rng.usize(..400)),
                7 if rng.u8(..4) == 0 => store.change_newest(|bytes| *rng.choice(bytes).unwrap() ^= 1 << rng.u8(..8)),
                8..=10 => owner.merge(),
                11 => *store.disk_is_full.lock().unwrap() = rng.u8(..4) == 0,
                _ if owner.progress.offsets_passed as usize == log.len() => {
                    let engine = &mut owner.pipeline.engine;
                    engine.retry();
                    engine.advance(NOW);
                    engine.publish();
                    if engine.disk_fault().is_none() {
                        break owners.remove(chosen);
                    }
                }
                _ => owner.read(&log, rng.usize(..80)),
            }
        };
        let metrics = survivor.pipeline.metrics();
        prop_assert_eq!(metrics.cells(r#"window="1h""#), setting.cells(&log, 0..=NOW));
        prop_assert_eq!(metrics.sum("events_total"), log.len() as f64);
    }
}

#[test]
fn a_checkpoint_holds_the_moment_it_began_whatever_is_read_or_forgotten_while_it_is_written() {
    let mut log = traffic(&mut Rng::with_seed(5), 0..20_000, NOW - 3000..=NOW, 400, 2);
    log.sort_by_key(|event| event.at);
    let stored_bytes = |records_between_steps: usize, memory: usize| {
        let store = Arc::<Memory>::default();
        let mut owner = Owner::restore(&store, "horizon = '400s'", NOW - 3000, usize::MAX).unwrap();
        owner.archive.inline_bytes = 0;
        owner.read(&log, log.len() / 2);
        owner.save();
        owner.read(&log, 1000);
        owner.begin().unwrap();
        owner.pipeline.engine.allow_memory(memory);
        while owner.draft.is_some() {
            owner.read(&log, records_between_steps);
            owner.write(1);
        }
        assert_eq!(store.names(".rows").len(), 2);
        let mut engine = self::owner(&store, "horizon = '400s'").pipeline.engine;
        let (_, mut rows) = engine.save(true).unwrap();
        std::iter::from_fn(|| rows.next(&mut engine).map(<[u8]>::to_vec)).flatten().collect::<Vec<u8>>()
    };
    let undisturbed = stored_bytes(0, usize::MAX);
    assert!(undisturbed.len() > 100_000);
    assert!(stored_bytes(50, usize::MAX) == undisturbed);
    assert!(stored_bytes(50, 50_000) == undisturbed);
}

#[test]
fn ids_still_expire_after_a_checkpoint_that_could_not_be_written() {
    let mut owner = owner(&Arc::new(Memory { disk_is_full: true.into(), ..Memory::default() }), "horizon = '400s'");
    let engine = &mut owner.pipeline.predict(r#"{"id":1,"prediction":1}"#).engine;
    assert!(owner.archive.draft(&owner.progress, engine).is_err());
    assert!(engine.memory_bytes() > 0);
    engine.advance(NOW + 1000);
    engine.expire_all();
    assert_eq!(engine.memory_bytes(), 0);
}

fn owner(store: &Arc<Memory>, settings: &str) -> Owner {
    Owner::restore(store, settings, NOW, usize::MAX).unwrap()
}

fn stored(settings: &str, records: &[&str]) -> Arc<Memory> {
    let store = Arc::default();
    let mut owner = owner(&store, settings);
    for record in records {
        owner.pipeline.predict(record);
        owner.progress.offsets_passed += 1;
        owner.save();
    }
    store
}

#[test]
fn any_damage_falls_back_to_the_checkpoint_before_and_old_ones_are_pruned() {
    let store = stored(
        "",
        &[r#"{"prediction":1,"outcome":1}"#, r#"{"id":1,"prediction":1}"#, r#"{"id":1,"prediction":1,"outcome":0}"#],
    );
    let whole = store.objects.lock().unwrap().values().next_back().unwrap().clone();
    assert_eq!(store.list().unwrap().len(), 2);
    for position in 0..whole.len() {
        for damaged in
            [whole[..position].to_vec(), [&whole[..position], &[!whole[position]], &whole[position + 1..]].concat()]
        {
            store.change_newest(|bytes| *bytes = damaged);
            let restored = owner(&store, "");
            assert_eq!((restored.lost.len(), restored.progress.offsets_passed), (1, 2));
        }
    }
}

#[test]
fn a_newer_format_is_refused_not_skipped() {
    let store = stored("", &[r#"{"prediction":1,"outcome":1}"#; 2]);
    store.change_newest(|bytes| {
        bytes[24] += 1;
        let checksum = xxhash_rust::xxh3::xxh3_64(&bytes[12..28]);
        bytes[4..12].copy_from_slice(&checksum.to_le_bytes());
    });
    let error = Owner::restore(&store, "", NOW, usize::MAX).err().unwrap();
    assert!(error.is::<UnusableState>() && error.to_string().contains("format 3"), "{error}");
}

#[test]
fn new_windows_segments_classes_and_floors_keep_the_waiting_predictions() {
    let pair = r#"{"prediction":"a","outcome":"b","shop":"x","country":"DE"}"#;
    let store = stored(
        "classes = ['a', 'b', 'c']\nsegments = ['shop', 'country']",
        &[pair, r#"{"id":1,"prediction":"c","shop":"x","country":"DE"}"#],
    );
    let mut pipeline = owner(
        &store,
        "classes = ['d', 'C', 'b', 'a']\nsegments = ['country', 'plan']\nwindows = ['30m', '30d']\nmin_recall = 0.5",
    )
    .pipeline;
    let metrics = pipeline.resolve(r#"{"id":1,"outcome":"c"}"#).metrics();
    let selectors = [
        r#"confusion{actual="b",predicted="a""#,
        r#"confusion{actual="C",predicted="C""#,
        r#"segment_confusion{value="DE""#,
        r#"segment_confusion{segment="plan""#,
    ];
    assert_eq!(selectors.map(|selector| metrics.sum(&format!(r#"{selector},window="30m"}}"#))), [1.0, 1.0, 2.0, 0.0]);
}

#[test]
fn a_new_horizon_wait_or_default_recounts_the_ids_held() {
    let events = traffic(&mut Rng::with_seed(3), 0..300, NOW - 3000..=NOW, 900, 2);
    for memory in [usize::MAX, LITTLE_MEMORY] {
        let (store, changed) =
            (Arc::<Memory>::default(), Setting { horizon: 700, wait: Some(300), default_outcome: Some(0) });
        let first = Setting { horizon: 400, wait: Some(500), default_outcome: Some(1) };
        let mut first = Owner::restore(&store, &first.toml(), NOW, memory).unwrap();
        events.iter().for_each(|event| first.pipeline.feed(event));
        first.save();
        let mut pipeline = Owner::restore(&store, &changed.toml(), NOW, memory).unwrap().pipeline;
        assert_eq!(pipeline.metrics().cells(r#"window="1h""#), changed.cells(&events, 0..=NOW));
        pipeline.engine.advance(NOW + 500);
        assert_eq!(pipeline.metrics().cells(r#"window="6h""#), changed.cells(&events, 0..=NOW + 500));
        assert_eq!(pipeline.metrics().get(r#"pending{stream="predictions"}"#), Some(0.0));
    }
}

#[test]
fn a_change_of_meaning_is_refused_with_its_cause() {
    let store = stored("", &[r#"{"id":1,"prediction":1}"#]);
    for (settings, cause) in [
        ("positive = 0", "positive class \"0\""),
        ("classes = 'auto'", "multiclass"),
        ("classes = [1, 2]\npositive = 1", "the class \"0\""),
    ] {
        let error = Owner::restore(&store, settings, NOW, usize::MAX).err().unwrap().to_string();
        assert!(error.contains(cause) && error.contains("delete that folder"), "{error}");
    }
}
