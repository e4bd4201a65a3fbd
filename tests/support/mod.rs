//! What the tests and the benchmarks share.
#![allow(dead_code, reason = "each of them uses its own part")]

pub mod broker;
pub mod encode;
pub mod http;
pub mod metrics;
pub mod model;
pub mod process;
pub mod selective;
pub mod service;
pub mod traffic;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use streameval::kafka::wall_clock as now;

pub const BINARY: &str = env!("CARGO_BIN_EXE_streameval");

pub fn project(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The README and the pages under `docs`, each with its text.
pub fn manual_pages() -> impl Iterator<Item = (PathBuf, String)> {
    let docs = std::fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.chain([project("README.md")]).map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

/// Something that `tests/servers/fetch` provides.
pub fn fetched(path: &str) -> PathBuf {
    let path = project("target/servers").join(path);
    assert!(path.exists(), "{} is missing; run tests/servers/fetch", path.display());
    path
}

/// Tries until the answer is `Ok`. The limit only keeps a failing test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + Duration::from_secs(300);
    loop {
        match attempt() {
            Ok(found) => return found,
            Err(why) => assert!(Instant::now() < deadline, "gave up waiting for {what}: {why}"),
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn expect<T: PartialEq + std::fmt::Debug>(found: T, wanted: T) -> Result<(), String> {
    if found == wanted { Ok(()) } else { Err(format!("found {found:?}, wanted {wanted:?}")) }
}
