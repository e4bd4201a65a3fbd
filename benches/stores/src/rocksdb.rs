//! Calls `rocksdb.cc`, which is linked to a ready-made RocksDB. The crate would compile its own for many minutes.

use std::ffi::{CString, c_char, c_void};
use std::path::Path;

use crate::{Row, Store, Value};

#[link(name = "cold")]
unsafe extern "C" {
    fn cold_open(folder: *const c_char) -> *mut c_void;
    fn cold_get(db: *mut c_void, rows: *const Row, count: usize, values: *mut Value, held: *mut bool);
    fn cold_load(db: *mut c_void, rows: *const Row, count: usize);
    fn cold_close(db: *mut c_void);
}

/// RocksDB works through a `MultiGet` in groups of this size.
const GROUP: usize = 32;

pub struct RocksDb(*mut c_void);

impl Store for RocksDb {
    fn open(folder: &Path) -> Self {
        let folder = CString::new(folder.to_str().unwrap()).unwrap();
        // SAFETY: the string outlives the call.
        Self(unsafe { cold_open(folder.as_ptr()) })
    }

    fn get(&self, rows: &[Row], found: &mut [Option<Value>]) {
        for (rows, found) in rows.chunks(GROUP).zip(found.chunks_mut(GROUP)) {
            let (mut values, mut held) = ([Value::default(); GROUP], [false; GROUP]);
            // SAFETY: the database is open, and both arrays have a place for each row.
            unsafe { cold_get(self.0, rows.as_ptr(), rows.len(), values.as_mut_ptr(), held.as_mut_ptr()) };
            found.iter_mut().enumerate().for_each(|(index, found)| *found = held[index].then_some(values[index]));
        }
    }

    fn load(&mut self, rows: &[Row]) {
        // SAFETY: the database is open, and the rows are only read.
        unsafe { cold_load(self.0, rows.as_ptr(), rows.len()) }
    }
}

impl Drop for RocksDb {
    fn drop(&mut self) {
        // SAFETY: nothing uses the database after this.
        unsafe { cold_close(self.0) }
    }
}
