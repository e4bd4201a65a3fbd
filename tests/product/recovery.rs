//! Checkpoints under crashes, rival owners, bad storage and changed settings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use proptest::prelude::*;
use streameval::checkpoint::{Archive, Draft, Store, Unfit, Verdict};
use streameval::progress::Progress;

use crate::harness::{NOW, Pipeline, seeded};
use crate::support::model::{Event, Setting, traffic};
use crate::support::project;

/// With `faults`, one call in eight fails, sometimes after it has taken effect.
#[derive(Default)]
pub struct Memory {
    objects: Mutex<BTreeMap<String, Vec<u8>>>,
    faults: Mutex<Option<Rng>>,
    disk_is_full: bool,
}

impl Memory {
    fn roll(&self) -> Result<()> {
        ensure!(self.faults.lock().unwrap().as_mut().is_none_or(|rng| rng.u8(..8) > 0), "the store is unreachable");
        Ok(())
    }

    fn change_newest(&self, change: impl FnOnce(&mut Vec<u8>)) {
        self.objects.lock().unwrap().values_mut().next_back().map(change);
    }
}

impl Store for Memory {
    fn location(&self) -> String {
        "memory".into()
    }

    fn list(&self) -> Result<Vec<String>> {
        self.roll().map(|()| self.objects.lock().unwrap().keys().cloned().collect())
    }

    fn open(&self, name: &str) -> Result<Box<dyn Read>> {
        self.roll()?;
        Ok(Box::new(Cursor::new(self.objects.lock().unwrap().get(name).ok_or(anyhow!("it is gone"))?.clone())))
    }

    fn spool(&self, _: &str) -> Result<File> {
        self.roll().and_then(|()| Ok(if self.disk_is_full { File::create("/dev/full") } else { tempfile::tempfile() }?))
    }

    fn commit(&self, name: &str, mut spool: File) -> Result<()> {
        self.roll()?;
        let mut bytes = Vec::new();
        spool.rewind().and_then(|()| spool.read_to_end(&mut bytes))?;
        self.objects.lock().unwrap().insert(name.into(), bytes);
        self.roll()
    }

    fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.roll().map(|()| drop(self.objects.lock().unwrap().insert(name.into(), bytes)))
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.roll().map(|()| drop(self.objects.lock().unwrap().remove(name)))
    }
}

struct Owner {
    pipeline: Pipeline,
    /// `offsets_passed` is its position in the log.
    progress: Progress,
    archive: Archive,
    /// With whether it is all written.
    draft: Option<(Draft, bool)>,
    damaged: usize,
}

impl Owner {
    fn restore(store: &Arc<Memory>, settings: &str, first_clock: u32) -> Result<Self> {
        let mut pipeline = Pipeline::from_config(&format!("[tasks.default]\n{settings}"), first_clock);
        let (mut archive, mut progress, mut damaged, rules) =
            (Archive::new(store.clone(), None), Progress::default(), 0, pipeline.task.rules.clone());
        let judge = |header: &streameval::checkpoint::Header| {
            header.engine.conflict(&rules).map_or(Verdict::Restore, |cause| Verdict::Refuse { cause, mend: "Undo it" })
        };
        if let Some(restored) = archive.restore(&rules, judge, |_| damaged += 1)? {
            (progress, pipeline.engine) = restored;
        }
        Ok(Self { pipeline, progress, archive, draft: None, damaged })
    }

    fn read(&mut self, log: &[Event], records: usize) {
        for event in log[self.progress.offsets_passed as usize..].iter().take(records) {
            self.pipeline.advance(event.at).feed(event);
            self.progress.offsets_passed += 1;
        }
    }

    fn save(&mut self) {
        self.progress.offsets_passed += 1;
        self.draft = Some((self.archive.draft(&self.progress, &mut self.pipeline.engine).unwrap(), false));
        self.write(usize::MAX);
    }

    /// Takes the draft this many steps on. The last of them stores it.
    fn write(&mut self, steps: usize) {
        for _ in 0..steps {
            match self.draft.take() {
                Some((mut draft, false)) => {
                    let written = draft.proceed(&mut self.pipeline.engine).unwrap();
                    self.draft = Some((draft, written));
                }
                Some((draft, true)) => draft.commit().into_iter().for_each(|archive| self.archive = archive),
                None => return,
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(25))]

    #[test]
    fn crashes_rival_owners_and_failed_writes_change_no_count(seed: u64, waits: bool) {
        let mut rng = Rng::with_seed(seed);
        let setting = Setting { horizon: 400, wait: waits.then_some(150), default_outcome: waits.then_some(0) };
        let mut log = traffic(&mut rng, 0..300, NOW - 3000..=NOW, 400, 2);
        log.sort_by_key(|event| event.at);
        let store = Arc::new(Memory { faults: Mutex::new(Some(rng.fork())), ..Memory::default() });
        let restore = || Owner::restore(&store, &setting.toml(), NOW - 3000);
        let mut owners: Vec<Owner> = Vec::new();
        let mut survivor = loop {
            if owners.len() < 3 && rng.u8(..4) == 0 {
                owners.extend(restore().ok());
            }
            let chosen = rng.usize(..3);
            let Some(owner) = owners.get_mut(chosen) else { continue };
            match rng.u8(..12) {
                0 => drop(owners.remove(chosen)),
                1..=3 if owner.draft.is_none() => owner.draft = owner.archive.draft(&owner.progress, &mut owner.pipeline.engine).ok().map(|draft| (draft, false)),
                1..=6 => owner.write(rng.usize(..400)),
                7 if rng.u8(..4) == 0 => store.change_newest(|bytes| *rng.choice(bytes).unwrap() ^= 1 << rng.u8(..8)),
                _ if owner.progress.offsets_passed as usize == log.len() => break owners.remove(chosen),
                _ => owner.read(&log, rng.usize(..80)),
            }
        };
        survivor.pipeline.engine.advance(NOW);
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
        let mut owner = Owner::restore(&store, "horizon = '400s'", NOW - 3000).unwrap();
        owner.read(&log, log.len() / 2);
        owner.draft = Some((owner.archive.draft(&owner.progress, &mut owner.pipeline.engine).unwrap(), false));
        owner.pipeline.engine.allow_memory(memory);
        while owner.draft.is_some() {
            owner.read(&log, records_between_steps);
            owner.write(1);
        }
        let mut engine = self::owner(&store, "horizon = '400s'").pipeline.engine;
        let (_, mut rows) = engine.save();
        std::iter::from_fn(|| rows.next(&mut engine).map(<[u8]>::to_vec)).flatten().collect::<Vec<u8>>()
    };
    let undisturbed = stored_bytes(0, usize::MAX);
    assert!(undisturbed.len() > 100_000);
    assert!(stored_bytes(50, usize::MAX) == undisturbed);
    assert!(stored_bytes(50, 50_000) == undisturbed);
}

#[test]
fn ids_still_expire_after_a_checkpoint_that_could_not_be_written() {
    let mut owner = owner(&Arc::new(Memory { disk_is_full: true, ..Memory::default() }), "horizon = '400s'");
    let engine = &mut owner.pipeline.predict(r#"{"id":1,"prediction":1}"#).engine;
    assert!(owner.archive.draft(&owner.progress, engine).is_err());
    assert!(engine.memory_bytes() > 0);
    engine.advance(NOW + 1000);
    engine.expire_all();
    assert_eq!(engine.memory_bytes(), 0);
}

fn owner(store: &Arc<Memory>, settings: &str) -> Owner {
    Owner::restore(store, settings, NOW).unwrap()
}

fn stored(settings: &str, records: &[&str]) -> Arc<Memory> {
    let store = Arc::default();
    let mut owner = owner(&store, settings);
    for record in records {
        owner.pipeline.predict(record);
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
            assert_eq!((restored.damaged, restored.progress.offsets_passed), (1, 2));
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
    let error = Owner::restore(&store, "", NOW).err().unwrap();
    assert!(error.is::<Unfit>() && error.to_string().contains("format 3"), "{error}");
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
    let store = Arc::default();
    let mut first = owner(&store, "horizon = '400s'");
    events.iter().for_each(|event| first.pipeline.feed(event));
    first.save();
    let changed = Setting { horizon: 700, wait: Some(300), default_outcome: Some(0) };
    let metrics = owner(&store, &changed.toml()).pipeline.metrics();
    assert_eq!(metrics.cells(r#"window="1h""#), changed.cells(&events, 0..=NOW));
}

#[test]
fn a_change_of_meaning_is_refused_with_its_cause() {
    let store = stored("", &[r#"{"id":1,"prediction":1}"#]);
    for (settings, cause) in [
        ("positive = 0", "positive class \"0\""),
        ("classes = 'auto'", "multiclass"),
        ("classes = [1, 2]\npositive = 1", "the class \"0\""),
    ] {
        let error = Owner::restore(&store, settings, NOW).err().unwrap().to_string();
        assert!(error.contains(cause) && error.contains("delete that folder"), "{error}");
    }
}

const FIXTURE_SETTINGS: &str = "wait = '100s'\ndefault_outcome = 0\nsegments = ['country']";

/// Whatever a release has stored must open in every later one.
#[test]
fn a_checkpoint_of_format_1_opens_whole() {
    let store = Arc::<Memory>::default();
    let name = "all-00000000000000000001-1.checkpoint";
    store
        .objects
        .lock()
        .unwrap()
        .insert(name.into(), std::fs::read(project("tests/fixtures/format-1.checkpoint")).unwrap());
    let mut restored = owner(&store, FIXTURE_SETTINGS);
    assert_eq!(restored.progress.topics[0].cursors[&3].next, 77);
    restored.pipeline.resolve(r#"{"id":"waiting","outcome":1}"#).engine.advance(NOW + 100);
    let metrics = restored.pipeline.metrics();
    assert_eq!(metrics.cells(r#"window="1h""#), [(("gbm".into(), 0, 0), 1), (("gbm".into(), 1, 1), 2)].into());
    let figures =
        [r#"roc_auc{window="1h"}"#, r#"segment_confusion{window="1h",value="DE"}"#, "label_delay_seconds_count"];
    assert_eq!(figures.map(|selector| metrics.sum(selector)), [1.0, 3.0, 2.0]);
}
