//! What became of a task's events.

use super::text::{Exposition, label};
use crate::engine::{Reason, Report, Stream};
use crate::export::Metric;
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
    let Report { event_counts, delays, id_usage, rules, .. } = report;
    for (stream, counts) in Stream::ALL.iter().zip(&event_counts.streams) {
        let stream = label("stream", stream.name());
        for (result, events) in counts.results() {
            out.add(Metric::EventsTotal, &[task, &stream, &label("result", result)], events as f64);
        }
        for (reason, events) in Reason::ALL.iter().zip(counts.rejected) {
            out.add(Metric::RejectedTotal, &[task, &stream, &label("reason", reason.name())], events as f64);
        }
        out.add(Metric::Pending, &[task, &stream], counts.pending as f64);
        out.add(Metric::UnmatchedTotal, &[task, &stream], counts.unmatched as f64);
    }

    let answers = delays.len() as f64;
    for bound in DELAY_BOUNDS {
        out.add_suffixed(
            Metric::LabelDelaySeconds,
            "_bucket",
            &[task, &label("le", &bound.to_string())],
            delays.count_between(0, bound) as f64,
        );
    }
    out.add_suffixed(Metric::LabelDelaySeconds, "_bucket", &[task, &label("le", "+Inf")], answers);
    out.add_suffixed(Metric::LabelDelaySeconds, "_sum", &[task], (delays.mean() * answers).round());
    out.add_suffixed(Metric::LabelDelaySeconds, "_count", &[task], answers);
    if rules.wait.is_some() {
        out.add(Metric::LateOutcomesTotal, &[task, &label("after", "wait")], event_counts.after_wait as f64);
        out.add(Metric::LateOutcomeRatio, &[task], ratio(event_counts.after_wait as f64, answers));
    }
    out.add(Metric::RetiredVersionsTotal, &[task], event_counts.retired_versions as f64);
    if !rules.is_timeless() {
        out.add(Metric::LateOutcomesTotal, &[task, &label("after", "horizon")], event_counts.after_horizon as f64);
        out.add(Metric::ForgottenEarlyTotal, &[task], event_counts.forgotten_early as f64);
        out.add(Metric::HorizonSeconds, &[task], f64::from(rules.horizon));
        out.add(Metric::AdmittedRatio, &[task], id_usage.kept_share);
        out.add(Metric::JoinMemoryBytes, &[task], id_usage.memory_bytes as f64);
        out.add(Metric::JoinDiskBytes, &[task], id_usage.disk_bytes as f64);
        out.add(Metric::ClockTimestampSeconds, &[task], f64::from(report.clock));
    }
}
