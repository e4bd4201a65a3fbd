//! Recall and precision through a window.

use serde::Serialize;

use crate::engine::Seconds;
use crate::export::figures::Figures;
use crate::quality::ClassCounts;

const MAX_POINTS: Seconds = 60;
/// A point covers as much time as it takes to have this many cases, so that a quiet night is no spike.
const POINT_CASES: f64 = 20.0;

const DAY: Seconds = 86_400;

#[derive(Serialize)]
pub struct History {
    length: Seconds,
    /// Oldest first.
    points: Vec<Point>,
}

/// The pairs that count between two times.
#[derive(Serialize)]
struct Point {
    from: Seconds,
    to: Seconds,
    /// For a multiclass task, the share of pairs that is right.
    recall: Option<f64>,
    precision: Option<f64>,
    hits: f64,
    misses: f64,
}

/// Through the first of these windows. Where hits come at once and misses days later, recall by the hour
/// only follows the traffic. Points are then whole days, through a week or more.
pub fn of(windows: &[Figures], has_late_labels: bool) -> History {
    let rules = &windows[0].report.rules;
    let (is_by_day, length_of) =
        (has_late_labels && rules.wait.is_none(), |of: &Figures| rules.windows[of.position].length);
    let long_enough = windows.iter().find(|figures| !is_by_day || length_of(figures) >= 7 * DAY);
    let figures = long_enough.unwrap_or(&windows[windows.len() - 1]);
    let length = length_of(figures);
    History { length, points: points(figures, (length / MAX_POINTS).max(if is_by_day { DAY } else { 0 })) }
}

fn points(figures: &Figures, shortest_point: Seconds) -> Vec<Point> {
    let (model, report, sampling) = (figures.model, figures.report, &figures.model.sampling[figures.position]);
    if !figures.is_fair() || sampling.lacks_a_class {
        return Vec::new();
    }
    let (weights, unit) = report.positive().map_or(([1.0; 2], 1.0), |positive| {
        let classes = [positive, 1 - positive];
        let units = classes.map(|class| figures.unit(positive, class));
        (classes.map(|class| sampling.weight(class)), units[0].max(units[1]))
    });
    let length = report.rules.windows[figures.position].length;
    // The clock is the slowest shard's, so others may have buckets past it.
    let times = report.clock.saturating_sub(length)..=report.clock;
    let is_full = |&(from, to, counts): &(Seconds, Seconds, ClassCounts)| {
        to - from >= shortest_point && counts.actual() >= POINT_CASES * unit
    };
    let mut spans: Vec<(Seconds, Seconds, ClassCounts)> = Vec::new();
    for &(start, [hits, false_alarms, misses, _]) in model.history.iter().rev().filter(|(at, _)| times.contains(at)) {
        let counts = ClassCounts { hits, false_alarms, misses }.weighted(weights);
        match spans.last_mut() {
            Some(span) if !is_full(span) => (span.0, span.2) = (start, [span.2, counts].into_iter().sum()),
            later => {
                // No bucket is wider than this, so a pause in the traffic belongs to no point.
                let end = later.map_or(report.clock, |span| span.0).min(start + (length / MAX_POINTS).max(1));
                spans.push((start, end, counts));
            }
        }
    }
    // What is left at the start makes no point of its own.
    if let [.., later, oldest] = &mut spans[..]
        && !is_full(oldest)
    {
        (later.0, later.2) = (oldest.0, [later.2, oldest.2].into_iter().sum());
        spans.pop();
    }
    let has_recall = report.positive().map_or(figures.is_whole(), |positive| figures.sees(positive));
    let has_precision = figures.is_whole() && report.positive().is_some();
    let point = |(from, to, counts): (Seconds, Seconds, ClassCounts)| Point {
        from,
        to,
        recall: counts.recall().filter(|_| has_recall),
        precision: counts.precision().filter(|_| has_precision),
        hits: counts.hits,
        misses: counts.misses,
    };
    spans.into_iter().rev().map(point).collect()
}
