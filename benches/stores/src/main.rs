//! `stores NAME` gives one store the work of a cold tier, and prints a row of a table.

mod fjall;
mod parquet;
mod rocksdb;

use std::path::Path;
use std::time::Instant;

use fastrand::Rng;
use rustix::time::{ClockId, clock_gettime};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BATCH: usize = 2_000_000;

type Value = [u8; 10];

#[derive(Clone, Copy)]
#[repr(C)]
struct Row {
    key: [u8; 11],
    value: Value,
}

impl Row {
    /// Packed as tightly as this data allows: the constant segments, and the time that repeats another, are left out.
    fn of(number: usize) -> Self {
        let mut rng = Rng::with_seed((number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut row = Self { key: [0; 11], value: [0; 10] };
        rng.fill(&mut row.key);
        let (predicted_at, score) = (1_800_000_000 + number as u32 / 2000, rng.u32(..1 << 27));
        let (delay, version_and_classes, flags) = (rng.u16(300..=900), rng.u16(..8), 1);
        row.value[..4].copy_from_slice(&predicted_at.to_be_bytes());
        row.value[4..8].copy_from_slice(&score.to_be_bytes());
        row.value[8..].copy_from_slice(&(flags << 13 | version_and_classes << 10 | delay).to_be_bytes());
        row
    }

    fn prefix(&self) -> u64 {
        u64::from_be_bytes(*self.key.first_chunk().unwrap())
    }
}

trait Store {
    fn open(folder: &Path) -> Self;
    /// Sets the value of each key that is held. The keys are sorted.
    fn get(&self, rows: &[Row], found: &mut [Option<Value>]);
    /// Adds sorted rows durably, and waits for the compactions that follow.
    fn load(&mut self, rows: &[Row]);
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// The CPU nanoseconds of all threads. No store is busy between the calls that are timed.
fn timed(work: impl FnOnce()) -> f64 {
    let began = clock_gettime(ClockId::ProcessCPUTime);
    work();
    let spent = clock_gettime(ClockId::ProcessCPUTime) - began;
    spent.tv_sec as f64 * 1e9 + spent.tv_nsec as f64
}

fn memory_bytes(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0
}

fn disk_bytes(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| disk_bytes(&entry.unwrap().path())).sum(),
        // Blocks, as a journal may be a long file with nothing in it.
        Err(_) => std::os::unix::fs::MetadataExt::blocks(&path.metadata().unwrap()) * 512,
    }
}

fn sort(rows: &mut [Row]) {
    rows.sort_unstable_by(|one, other| one.prefix().cmp(&other.prefix()).then_with(|| one.key.cmp(&other.key)));
}

/// Asks for as many keys at once as `found` holds, checks the answers, and returns the store's CPU time.
fn look_up(store: &impl Store, rows: &mut [Row], found: &mut [Option<Value>], held: bool) -> f64 {
    let mut spent = 0.0;
    for rows in rows.chunks_mut(found.len()) {
        let found = &mut found[..rows.len()];
        found.fill(None);
        sort(rows);
        spent += timed(|| store.get(rows, found));
        assert!(rows.iter().zip(found).all(|(row, found)| *found == held.then_some(row.value)));
    }
    spent
}

fn measure<S: Store>(name: &str) {
    let (batches, at_once) = (setting("IDS", 50_000_000).div_ceil(BATCH), setting("AT_ONCE", BATCH));
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    // Filled now, so that their memory can be told from the store's.
    let (mut rows, mut found) = (vec![Row::of(0); BATCH + BATCH / 10], vec![Some([1; 10]); at_once]);
    let own_bytes = memory_bytes("VmRSS");

    let mut store = S::open(folder.path());
    let [mut absent, mut present, mut loading] = [0.0; 3];
    for first in (0..batches).map(|batch| batch * BATCH) {
        rows.clear();
        rows.extend((first..first + BATCH).map(Row::of));
        absent += look_up(&store, &mut rows, &mut found, false);
        if first > 0 {
            rows.extend((0..BATCH / 10).map(|_| Row::of(rng.usize(..first))));
            present += look_up(&store, &mut rows[BATCH..], &mut found, true);
        }
        sort(&mut rows);
        rows.dedup_by_key(|row| row.key);
        loading += timed(|| store.load(&rows));
    }
    let peak = memory_bytes("VmHWM") - own_bytes;
    drop(store);

    // Up to the first answers, as a store may put off reading its filters until then.
    let began = Instant::now();
    let store = S::open(folder.path());
    look_up(&store, &mut (0..100).map(Row::of).collect::<Vec<_>>(), &mut found, true);
    let reopen_ms = began.elapsed().as_millis();
    drop(store);

    let ids = (batches * BATCH) as f64;
    let [all, absent, present, loading] = [absent + present + loading, absent, present, loading].map(|ns| ns / ids);
    let (disk, peak_mb) = (disk_bytes(folder.path()) as f64 / ids, peak / 1e6);
    println!(
        "| {name} | {at_once} | {all:.0} | {absent:.0} | {present:.0} | {loading:.0} | {disk:.1} | {peak_mb:.0} | {reopen_ms} |"
    );
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("fjall") => measure::<fjall::Fjall>("fjall"),
        Some("rocksdb") => measure::<rocksdb::RocksDb>("RocksDB"),
        Some("parquet") => measure::<parquet::Parquet>("Parquet"),
        _ => panic!("name a store: fjall, rocksdb or parquet"),
    }
}
