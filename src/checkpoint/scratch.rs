//! A disk for commands that store nothing. Its files have no names, so they go when the process does.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::engine::{Disk, DiskError, DiskFile};

pub struct Scratch;

struct ScratchFile {
    name: String,
    file: File,
}

impl Disk for Scratch {
    fn create(&self, extension: &str) -> Result<Arc<dyn DiskFile>, DiskError> {
        let file = tempfile::tempfile().map_err(DiskError::Unwritable)?;
        Ok(Arc::new(ScratchFile { name: format!("{:x}.{extension}", fastrand::u64(..)), file }))
    }

    fn open(&self, name: &str, _: u64) -> Result<Arc<dyn DiskFile>, DiskError> {
        Err(DiskError::reading(name, ErrorKind::NotFound.into()))
    }
}

impl DiskFile for ScratchFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.file.write_all_at(bytes, offset)
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(bytes, offset)
    }
}
