//! The files that a shard spills to, and that its checkpoints share.
//!
//! A file is written where the store spools, and committed with the first checkpoint that needs it.
//! Its owner keeps it open, so it can be read and committed again even if a rival has deleted it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::Store;
use super::name::FileName;
use super::store::io_error;
use crate::engine::{Disk, DiskError, DiskFile};

/// Freeing a larger file takes long enough to hold up the reading of events.
const SLOW_TO_CLOSE_BYTES: u64 = 32 << 20;
const DOWNLOAD_PIECE_BYTES: u64 = 16 << 20;
const DOWNLOAD_RETRY: Duration = Duration::from_secs(5);

pub struct Files {
    store: Arc<dyn Store>,
    partition: Option<u32>,
    /// When this owner of the shard began, in microseconds. It is part of each new name.
    owner: AtomicU64,
    created: AtomicU64,
    held: Mutex<HashMap<String, Weak<StoredFile>>>,
}

pub struct StoredFile {
    name: String,
    store: Arc<dyn Store>,
    /// Unset until a file in a bucket has been downloaded. Reads go to the bucket meanwhile.
    local: OnceLock<File>,
    bytes: AtomicU64,
}

impl Files {
    pub fn new(store: Arc<dyn Store>, partition: Option<u32>, owner: u64) -> Self {
        Self { store, partition, owner: owner.into(), created: 0.into(), held: Mutex::default() }
    }

    /// Makes this owner a later one, even if this machine's clock is behind.
    pub fn succeed(&self, owner: u64) {
        self.owner.fetch_max(owner + 1, Relaxed);
    }

    pub fn new_name(&self, extension: &str) -> String {
        let (owner, serial) = (self.owner.load(Relaxed), self.created.fetch_add(1, Relaxed));
        format!("{}.{extension}", FileName { partition: self.partition, owner, serial })
    }

    pub fn held(&self, name: &str) -> Option<Arc<StoredFile>> {
        self.held.lock().get(name)?.upgrade()
    }

    /// Whether a file that no checkpoint needs is an orphan. A later owner may be about to need its own.
    pub fn may_delete(&self, name: &str) -> bool {
        let is_ours = |name: FileName| name.partition == self.partition && name.owner <= self.owner.load(Relaxed);
        FileName::parse(name).is_some_and(is_ours)
            && self.held.lock().get(name).is_none_or(|file| file.strong_count() == 0)
    }

    /// The name is held before the file exists, so that nothing takes it for an orphan.
    fn hold(&self, name: String, bytes: u64) -> Arc<StoredFile> {
        let file =
            Arc::new(StoredFile { name, store: self.store.clone(), local: OnceLock::new(), bytes: bytes.into() });
        let mut held = self.held.lock();
        held.retain(|_, file| file.strong_count() > 0);
        held.insert(file.name.clone(), Arc::downgrade(&file));
        file
    }

    /// Copies the files that are only in a bucket to local disk, on a thread of its own.
    pub fn start_downloads(&self) -> io::Result<()> {
        let mut remote: Vec<_> = self.held.lock().values().cloned().collect();
        remote.retain(|file| file.upgrade().is_some_and(|file| file.local.get().is_none()));
        if !remote.is_empty() {
            thread::Builder::new().name("download".into()).spawn(move || remote.iter().for_each(download))?;
        }
        Ok(())
    }
}

/// Ends early if the file is no longer held. A file that is lost shows as such when it is next read.
fn download(file: &Weak<StoredFile>) {
    let (mut copy, mut copied) = (None, 0);
    while let Some(file) = file.upgrade() {
        let piece = copied..file.bytes.load(Relaxed).min(copied + DOWNLOAD_PIECE_BYTES);
        if piece.is_empty() {
            return copy.into_iter().for_each(|copy| drop(file.local.set(copy)));
        }
        let mut fetch = || {
            let copy = match &mut copy {
                Some(copy) => copy,
                none => none.insert(file.store.spool(&file.name)?),
            };
            anyhow::Ok(copy.write_all_at(&file.store.read(&file.name, piece.clone())?, piece.start)?)
        };
        match fetch().map_err(io_error) {
            Ok(()) => copied = piece.end,
            Err(error) if error.kind() == ErrorKind::NotFound => return,
            Err(error) => {
                tracing::warn!(
                    file = file.name,
                    "cannot download ids, and reads them from the bucket meanwhile: {error}"
                );
                drop(file);
                thread::sleep(DOWNLOAD_RETRY);
            }
        }
    }
}

impl Disk for Files {
    fn create(&self, extension: &str) -> Result<Arc<dyn DiskFile>, DiskError> {
        let file = self.hold(self.new_name(extension), 0);
        let spool = self.store.spool(&file.name).map_err(|error| DiskError::Unwritable(io_error(error)))?;
        file.local.get_or_init(|| spool);
        Ok(file)
    }

    fn open(&self, name: &str, bytes: u64) -> Result<Arc<dyn DiskFile>, DiskError> {
        let file = self.hold(name.into(), bytes);
        if let Some(local) = self.store.open_in_place(name) {
            let local = local.map_err(|error| DiskError::reading(name, error))?;
            file.local.get_or_init(|| local);
        }
        Ok(file)
    }
}

impl StoredFile {
    pub fn commit(&self) -> Result<()> {
        let local = self.local.get().ok_or_else(|| DiskError::reading(&self.name, ErrorKind::NotFound.into()))?;
        self.store.commit(&self.name, local.try_clone()?)
    }
}

impl DiskFile for StoredFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.bytes.fetch_max(offset + bytes.len() as u64, Relaxed);
        self.local.get().ok_or(ErrorKind::ReadOnlyFilesystem)?.write_all_at(bytes, offset)
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        match self.local.get() {
            Some(local) => local.read_exact_at(bytes, offset),
            None if bytes.is_empty() => Ok(()),
            None => {
                let fetched = self.store.read(&self.name, offset..offset + bytes.len() as u64).map_err(io_error)?;
                io::Read::read_exact(&mut &fetched[..], bytes)
            }
        }
    }
}

impl Drop for StoredFile {
    fn drop(&mut self) {
        self.store.discard(&self.name);
        if let Some(local) = self.local.take().filter(|_| *self.bytes.get_mut() > SLOW_TO_CLOSE_BYTES) {
            thread::Builder::new().name("close".into()).spawn(move || drop(local)).ok();
        }
    }
}
