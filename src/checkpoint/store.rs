//! Where checkpoints are kept, and the plainest such place: a folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::cloud::CloudStore;

const UNSAFE_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
pub const UNFINISHED: &str = ".unfinished";

/// A flat set of objects: the state of one task.
pub trait Store: Send + Sync {
    /// Where that is, for messages.
    fn location(&self) -> String;
    fn list(&self) -> Result<Vec<String>>;
    /// Here and in `read`, the cause of an object that is absent is an `io::Error` of the kind `NotFound`.
    fn open(&self, name: &str) -> Result<Box<dyn Read>>;
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>>;
    /// The object itself, where objects are local files.
    fn open_in_place(&self, _name: &str) -> Option<io::Result<File>> {
        None
    }
    /// A local file to write a new object to.
    fn spool(&self, name: &str) -> Result<File>;
    /// Makes a spooled object durable, and only then visible.
    fn commit(&self, name: &str, spool: File) -> Result<()>;
    /// Removes what a spool has left behind, if it was never committed. It is quick, and may fail.
    fn discard(&self, _name: &str) {}
    /// Stores a whole object at once, in the place of any with that name.
    fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()>;
    /// Also removes what an object that was never committed has left behind.
    fn delete(&self, name: &str) -> Result<()>;
    /// A file that owners lock together and an import alone, where the store has locks.
    fn lock_file(&self) -> Option<io::Result<File>> {
        None
    }
}

/// Keeps the kind of the error's cause.
pub fn io_error(error: anyhow::Error) -> io::Error {
    io::Error::new(error.downcast_ref().map_or(ErrorKind::Other, io::Error::kind), format!("{error:#}"))
}

pub fn group_folder(state: &str, group: &str) -> PathBuf {
    Folder::new(state, &path_parts(group, "")[..1]).0
}

fn path_parts(group: &str, task: &str) -> [String; 2] {
    [group, task].map(|part| utf8_percent_encode(part, UNSAFE_IN_NAMES).to_string())
}

/// The task's store, if it is a folder that is already there.
pub fn existing_folder(state: &str, group: &str, task: &str) -> Option<Arc<dyn Store>> {
    let folder = Folder::new(state, &path_parts(group, task));
    folder.0.is_dir().then(|| Arc::new(folder) as _)
}

pub fn open_store(state: &str, group: &str, task: &str) -> Result<Arc<dyn Store>> {
    let parts = path_parts(group, task);
    if state.contains("://") {
        return Ok(Arc::new(CloudStore::new(state, &parts).context("state")?));
    }
    let folder = Folder::new(state, &parts);
    let writable = fs::create_dir_all(&folder.0).and_then(|()| tempfile::tempfile_in(&folder.0));
    match writable {
        // A full disk is for the running service to ride out.
        Err(error) if error.kind() != ErrorKind::StorageFull => Err(error)
            .with_context(|| format!("state: cannot write to {:?}; set `state` to a writable folder", folder.0)),
        _ => Ok(Arc::new(folder)),
    }
}

struct Folder(PathBuf);

impl Folder {
    fn new(state: &str, parts: &[String]) -> Self {
        Self(parts.iter().fold(PathBuf::from(state), |path, part| path.join(part)))
    }

    fn unfinished(&self, name: &str) -> PathBuf {
        self.0.join(name.to_owned() + UNFINISHED)
    }
}

impl Store for Folder {
    fn location(&self) -> String {
        self.0.display().to_string()
    }

    fn list(&self) -> Result<Vec<String>> {
        fs::create_dir_all(&self.0)?;
        fs::read_dir(&self.0)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn open(&self, name: &str) -> Result<Box<dyn Read>> {
        Ok(Box::new(File::open(self.0.join(name))?))
    }

    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        File::open(self.0.join(name))?.read_exact_at(&mut bytes, range.start)?;
        Ok(bytes)
    }

    fn open_in_place(&self, name: &str) -> Option<io::Result<File>> {
        Some(File::open(self.0.join(name)))
    }

    fn lock_file(&self) -> Option<io::Result<File>> {
        Some(fs::create_dir_all(&self.0).and_then(|()| File::open(&self.0)))
    }

    fn discard(&self, name: &str) {
        fs::remove_file(self.unfinished(name)).ok();
    }

    fn spool(&self, name: &str) -> Result<File> {
        fs::create_dir_all(&self.0)?;
        Ok(File::create_new(self.unfinished(name))?)
    }

    fn commit(&self, name: &str, mut spool: File) -> Result<()> {
        // A rival owner has taken the file for an orphan, but it is still open here.
        if !self.unfinished(name).exists() {
            let mut copy = self.spool(name)?;
            spool.rewind().and_then(|()| io::copy(&mut spool, &mut copy)).inspect_err(|_| self.discard(name))?;
            spool = copy;
        }
        spool.sync_all()?;
        fs::rename(self.unfinished(name), self.0.join(name))?;
        Ok(File::open(&self.0)?.sync_all()?)
    }

    fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        fs::create_dir_all(&self.0)?;
        // One name for each kind of object, so that a crash leaves no more than one file behind.
        let kind = name.rsplit_once('-').map_or(name, |(_, kind)| kind.trim_start_matches(char::is_numeric));
        let mut file = File::create(self.unfinished(kind))?;
        file.write_all(&bytes).and_then(|()| file.sync_all())?;
        Ok(fs::rename(self.unfinished(kind), self.0.join(name))?)
    }

    fn delete(&self, name: &str) -> Result<()> {
        for path in [self.0.join(name), self.unfinished(name)] {
            fs::remove_file(path)
                .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        Ok(())
    }
}
