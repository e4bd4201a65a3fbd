//! What became of a task's events.

use super::text::{Exposition, label};
use crate::engine::{Reason, Report, Stream};
use crate::quality::ratio;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;
const DELAY_BOUNDS: [u64; 18] = [
    1,
    5,
    15,
    MINUTE,
    5 * MINUTE,
    15 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
    DAY,
    2 * DAY,
    4 * DAY,
    7 * DAY,
    14 * DAY,
    30 * DAY,
    60 * DAY,
    120 * DAY,
];

pub fn write(out: &mut Exposition, task: &str, report: &Report) {
    let Report { ledger, delays, pressure, rules, .. } = report;
    for (stream, counts) in Stream::ALL.iter().zip(&ledger.streams) {
        let stream = label("stream", stream.name());
        for (result, events) in counts.results() {
            out.add("events_total", &[task, &stream, &label("result", result)], events as f64);
        }
        for (reason, events) in Reason::ALL.iter().zip(counts.rejected) {
            out.add("rejected_total", &[task, &stream, &label("reason", reason.name())], events as f64);
        }
        out.add("pending", &[task, &stream], counts.pending as f64);
        out.add("unmatched_total", &[task, &stream], counts.unmatched as f64);
    }

    let answers = delays.len() as f64;
    for bound in DELAY_BOUNDS {
        out.add_suffixed(
            "label_delay_seconds",
            "_bucket",
            &[task, &label("le", &bound.to_string())],
            delays.count_between(0, bound) as f64,
        );
    }
    out.add_suffixed("label_delay_seconds", "_bucket", &[task, &label("le", "+Inf")], answers);
    out.add_suffixed("label_delay_seconds", "_sum", &[task], (delays.mean() * answers).round());
    out.add_suffixed("label_delay_seconds", "_count", &[task], answers);
    if rules.wait.is_some() {
        out.add("late_outcomes_total", &[task, &label("after", "wait")], ledger.after_wait as f64);
        out.add("late_outcome_ratio", &[task], ratio(ledger.after_wait as f64, answers));
    }
    out.add("retired_versions_total", &[task], ledger.retired_versions as f64);
    if !rules.is_timeless() {
        out.add("late_outcomes_total", &[task, &label("after", "horizon")], ledger.after_horizon as f64);
        out.add("forgotten_early_total", &[task], ledger.forgotten_early as f64);
        out.add("horizon_seconds", &[task], f64::from(rules.horizon));
        out.add("admitted_ratio", &[task], pressure.kept_share);
        out.add("join_memory_bytes", &[task], pressure.memory_bytes as f64);
        out.add("join_disk_bytes", &[task], pressure.disk_bytes as f64);
        out.add("clock_timestamp_seconds", &[task], f64::from(report.clock));
    }
}
