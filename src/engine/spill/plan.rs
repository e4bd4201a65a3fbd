//! Which runs to rewrite next: to keep lookups quick, to drop what is dead, or to fit the disk.

use std::ops::Range;

use super::run::Run;
use super::thinning::MAX_HALVINGS;
use crate::engine::Seconds;

/// Runs are merged at least this many at a time, so that each id is rewritten only a few times.
const FAN_IN: usize = 4;
const MAX_FAN_IN: usize = 64;
/// No run grows past an eighth of the allowance, and that much is left free for writing the next.
const RUNS_IN_ALLOWANCE: u64 = 8;
/// A merge takes an eighth of this in memory: the new run's index, and one table's rows.
const MAX_RUN_BYTES: u64 = 2 << 30;
/// A merge may take a quarter of the memory, or this much.
const MIN_MERGE_BYTES: usize = 32 << 20;
/// A run expires whole, so it covers at most a fifth of the time for which ids are kept.
const RUNS_IN_KEEP: Seconds = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Ids,
    Timers,
}

pub struct Plan {
    pub kind: Kind,
    pub runs: Range<usize>,
    /// Everything up to this time is first halved so often.
    pub thin: Option<(Seconds, u8)>,
}

pub struct Limits {
    pub disk_bytes: u64,
    pub memory_bytes: usize,
    pub keep: Seconds,
}

/// `runs` are by kind, oldest first. Only the last can be unsealed, and it is left alone.
pub fn plan(runs: [&[&Run]; 2], limits: &Limits) -> Option<Plan> {
    let used: u64 = runs.iter().copied().flatten().map(|run| run.entry.bytes).sum();
    let kinds = || {
        let sealed = runs.map(|runs| &runs[..runs.partition_point(|run| run.is_sealed())]);
        [Kind::Ids, Kind::Timers].into_iter().zip(sealed)
    };
    let each =
        || kinds().flat_map(|(kind, runs)| runs.iter().enumerate().map(move |(at, &run)| (kind, at, &run.entry)));
    let alone = |kind, at: usize, thin| Plan { kind, runs: at..at + 1, thin };
    let usable = limits.disk_bytes - limits.disk_bytes / RUNS_IN_ALLOWANCE;

    // What is dead goes before anything is thinned.
    let worth_dropping = if used > usable { 8 } else { 2 };
    if let Some((kind, at, _)) = each().find(|(.., run)| run.dead * worth_dropping > run.held) {
        return Some(alone(kind, at, None));
    }
    if used > usable {
        // As few halvings as would leave some room if all runs had them. The oldest get them first.
        let bytes_at =
            |halvings: u8| each().map(|(.., run)| run.bytes >> halvings.saturating_sub(run.halvings)).sum::<u64>();
        let halvings = (1..MAX_HALVINGS).find(|&halvings| bytes_at(halvings) <= usable / 8 * 7).unwrap_or(MAX_HALVINGS);
        let oldest = each().filter(|(.., run)| run.halvings < halvings).min_by_key(|(.., run)| run.contents.times.1);
        if let Some((kind, at, run)) = oldest {
            return Some(alone(kind, at, Some((run.contents.times.1, halvings))));
        }
    }
    kinds().find_map(|(kind, runs)| Some(Plan { kind, runs: similar_runs(runs, limits)?, thin: None }))
}

/// The most neighbours whose merge is within the limits, and thrice as large as each. Where a limit
/// ends the row of neighbours, half as large again will do.
fn similar_runs(runs: &[&Run], limits: &Limits) -> Option<Range<usize>> {
    let max_bytes = MAX_RUN_BYTES.min(limits.disk_bytes / RUNS_IN_ALLOWANCE);
    let max_memory = MIN_MERGE_BYTES.max(limits.memory_bytes / 4);
    let mut worthwhile = Vec::new();
    for (start, first) in runs.iter().enumerate() {
        let (mut bytes, mut largest, mut memory) = (0, 0, 0);
        for (run, end) in runs[start..].iter().take(MAX_FAN_IN).zip(start..) {
            memory += run.merge_bytes();
            let run = &run.entry;
            let span = run.contents.kept_from.1.abs_diff(first.entry.contents.kept_from.1);
            if bytes + run.bytes > max_bytes || memory > max_memory || span > limits.keep / RUNS_IN_KEEP {
                worthwhile.extend((end > start + 1 && 2 * bytes >= 3 * largest).then_some(start..end));
                break;
            }
            (bytes, largest) = (bytes + run.bytes, largest.max(run.bytes));
            worthwhile.extend((end + 1 >= start + FAN_IN && bytes >= 3 * largest).then_some(start..end + 1));
        }
    }
    worthwhile.into_iter().max_by_key(Range::len)
}
