//! What the engine needs of a disk. The caller brings the files, so a simulation can make them fail.

use std::io::{self, ErrorKind};
use std::sync::Arc;

pub trait Disk: Send + Sync {
    /// A file under a new name, which lasts as long as it is held or a checkpoint needs it.
    fn create(&self, extension: &str) -> Result<Arc<dyn DiskFile>, DiskError>;
    /// A file that a checkpoint names.
    fn open(&self, name: &str, bytes: u64) -> Result<Arc<dyn DiskFile>, DiskError>;
}

pub trait DiskFile: Send + Sync {
    fn name(&self) -> &str;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()>;
}

#[derive(Debug, thiserror::Error)]
pub enum DiskError {
    /// Trying again will not help.
    #[error("the file {file} is {how}")]
    Lost { file: String, how: &'static str },
    #[error("cannot read the file {0}: {1}")]
    Unreadable(String, io::Error),
    #[error("cannot write ids to disk: {0}")]
    Unwritable(io::Error),
}

impl DiskError {
    pub fn damaged(file: &str) -> Self {
        Self::Lost { file: file.into(), how: "damaged" }
    }

    pub fn reading(file: &str, error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::Lost { file: file.into(), how: "missing" },
            ErrorKind::UnexpectedEof | ErrorKind::InvalidData => Self::damaged(file),
            _ => Self::Unreadable(file.into(), error),
        }
    }
}
