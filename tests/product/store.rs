//! A store in memory that fails on request, and an owner of a shard that saves to it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use streameval::checkpoint::{Archive, Compatibility, Draft, Header, Restored, Store};
use streameval::engine::{Engine, Merged, Rules};
use streameval::progress::Progress;

use crate::harness::Pipeline;
use crate::support::model::Event;

/// With `faults`, one call in so many fails, sometimes after it has taken effect.
#[derive(Default)]
pub struct Memory {
    pub objects: Mutex<BTreeMap<String, Vec<u8>>>,
    pub faults: Mutex<Option<(Rng, u32)>>,
    pub disk_is_full: Mutex<bool>,
    /// The bytes of all objects that were ever committed, and of the ranges that a caller waited for.
    pub traffic: Mutex<[usize; 2]>,
}

impl Memory {
    fn roll(&self) -> Result<()> {
        ensure!(
            self.faults.lock().unwrap().as_mut().is_none_or(|(rng, odds)| rng.u32(..*odds) > 0),
            "the store is unreachable"
        );
        Ok(())
    }

    fn get(&self, name: &str) -> io::Result<Vec<u8>> {
        self.objects.lock().unwrap().get(name).cloned().ok_or(ErrorKind::NotFound.into())
    }

    pub fn names(&self, extension: &str) -> Vec<String> {
        self.objects.lock().unwrap().keys().filter(|name| name.ends_with(extension)).cloned().collect()
    }

    pub fn change(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        change(self.objects.lock().unwrap().get_mut(name).unwrap());
    }

    pub fn change_newest(&self, change: impl FnOnce(&mut Vec<u8>)) {
        if let Some(name) = self.names(".checkpoint").last() {
            self.change(name, change);
        }
    }
}

impl Store for Memory {
    fn location(&self) -> String {
        "memory".into()
    }

    fn list(&self) -> Result<Vec<String>> {
        self.roll().map(|()| self.names(""))
    }

    fn open(&self, name: &str) -> Result<Box<dyn Read>> {
        self.roll()?;
        Ok(Box::new(Cursor::new(self.get(name)?)))
    }

    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        self.roll()?;
        if std::thread::current().name() != Some("download") {
            self.traffic.lock().unwrap()[1] += (range.end - range.start) as usize;
        }
        Ok(self.get(name)?.into_iter().take(range.end as usize).skip(range.start as usize).collect())
    }

    fn spool(&self, _: &str) -> Result<File> {
        self.roll()?;
        Ok(if *self.disk_is_full.lock().unwrap() { File::create("/dev/full") } else { tempfile::tempfile() }?)
    }

    fn commit(&self, name: &str, mut spool: File) -> Result<()> {
        self.roll()?;
        let mut bytes = Vec::new();
        spool.rewind().and_then(|()| spool.read_to_end(&mut bytes))?;
        self.traffic.lock().unwrap()[0] += bytes.len();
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

/// For an archive that has a whole checkpoint.
pub fn restored(archive: &mut Archive, rules: &Arc<Rules>, memory: usize) -> (Progress, Engine) {
    match archive.restore((rules, memory), &[], |_| Compatibility::Restore, |why| panic!("{why}")).unwrap() {
        Restored::State(state) => *state,
        _ => panic!("there is no checkpoint"),
    }
}

pub struct Owner {
    pub pipeline: Pipeline,
    /// `offsets_passed` is its position in the log.
    pub progress: Progress,
    pub archive: Archive,
    /// With whether it is all written.
    pub draft: Option<(Draft, bool)>,
    /// A merge that has run, and has yet to be taken in.
    merged: Option<Merged>,
    /// Why checkpoints were passed over.
    pub lost: Vec<String>,
}

impl Owner {
    pub fn restore(store: &Arc<impl Store + 'static>, settings: &str, first_clock: u32, memory: usize) -> Result<Self> {
        let mut pipeline = Pipeline::from_config(&format!("[tasks.default]\n{settings}"), first_clock);
        let (mut archive, mut progress, mut lost, rules) =
            (Archive::new(store.clone(), None), Progress::default(), Vec::new(), pipeline.task.rules.clone());
        let judge = |header: &Header| {
            header
                .engine
                .conflict(&rules)
                .map_or(Compatibility::Restore, |cause| Compatibility::Refuse { cause, fix: "Undo it" })
        };
        match archive.restore((&rules, memory), &[], judge, |why| lost.push(why.to_string()))? {
            Restored::State(state) => (progress, pipeline.engine) = *state,
            Restored::Nothing => {
                pipeline.engine = archive.new_engine(&rules, memory);
                pipeline.engine.advance(first_clock);
            }
            Restored::Incomplete { cause, .. } => bail!(cause),
        }
        Ok(Self { pipeline, progress, archive, draft: None, merged: None, lost })
    }

    /// Stops early if the disk does not allow more.
    pub fn read(&mut self, log: &[Event], records: usize) {
        self.pipeline.engine.retry();
        for event in log[self.progress.offsets_passed as usize..].iter().take(records) {
            if self.pipeline.engine.is_stalled() {
                return;
            }
            self.pipeline.advance(event.at).feed(event);
            self.progress.offsets_passed += 1;
        }
    }

    /// Takes in the last merge, or else runs the next.
    pub fn merge(&mut self) {
        match self.merged.take() {
            Some(merged) => drop(self.pipeline.engine.finish_merge(merged)),
            None => self.merged = self.pipeline.engine.next_merge(u64::MAX).map(|merge| merge.run()),
        }
    }

    pub fn begin(&mut self) -> Result<()> {
        self.draft = Some((self.archive.draft(&self.progress, &mut self.pipeline.engine)?, false));
        Ok(())
    }

    pub fn save(&mut self) {
        self.begin().unwrap();
        self.write(usize::MAX);
    }

    /// Takes the draft this many steps on. The last of them stores it.
    pub fn write(&mut self, steps: usize) {
        for _ in 0..steps {
            match self.draft.take() {
                Some((mut draft, false)) => {
                    self.draft = draft.proceed(&mut self.pipeline.engine).ok().map(|written| (draft, written))
                }
                Some((draft, true)) => draft.commit().into_iter().for_each(|archive| self.archive = archive),
                None => return,
            }
        }
    }
}
