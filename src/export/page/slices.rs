//! A version's segment values and classes, ranked by the evidence that they do worse than the rest.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::detect::Verdict;
use crate::engine::{Name, Slice};
use crate::export::figures::Figures;
use crate::quality::{ClassCounts, shortfall};

const MAX_ROWS: usize = 12;

#[derive(Serialize)]
pub struct Slices {
    rows: Vec<Row>,
    /// Before the list was cut.
    total: usize,
}

#[derive(Serialize)]
struct Row {
    segment: Option<String>,
    name: Name,
    recall: Option<f64>,
    precision: Option<f64>,
    /// Without weights.
    #[serde(flatten)]
    counts: ClassCounts,
    is_in_alert: bool,
    #[serde(skip)]
    evidence: f64,
}

pub fn segments(figures: &Figures, verdict: Option<&Verdict>, lists_all: bool) -> Slices {
    let positive = figures.report.positive();
    // Each value is held against the others of its segment.
    let mut wholes = BTreeMap::<usize, ClassCounts>::new();
    for ((segment, _), confusion) in &figures.counts.segments {
        let whole = wholes.entry(*segment).or_default();
        *whole = [*whole, confusion.overall(positive)].into_iter().sum();
    }
    let rows = figures.segments().map(|(key @ (segment, value), _, weighted)| {
        let [(_, precision), (_, recall), ..] = figures.headline(weighted);
        let (counts, name) = (figures.counts.segments[key].overall(positive), &figures.report.rules.segments[*segment]);
        Row {
            segment: Some(name.clone()),
            name: value.clone(),
            recall,
            precision,
            counts,
            is_in_alert: is_in_alert(verdict, &Slice::Segment(name.as_str().into(), value.clone())),
            evidence: evidence(counts, wholes[segment], [recall, precision]),
        }
    });
    ranked(rows.collect(), lists_all)
}

/// None for a binary task, whose matrix says it all.
pub fn classes(figures: &Figures, verdict: Option<&Verdict>, lists_all: bool) -> Slices {
    let (confusion, is_multiclass) = (&figures.counts.confusion, figures.report.positive().is_none());
    let whole = confusion.overall(None);
    let rows = figures.model.classes.iter().filter(|_| is_multiclass).map(|&class| {
        let [(_, precision), (_, recall), _] = figures.of_class(class);
        let (counts, name) = (confusion.class(class), figures.report.classes[class].clone());
        let is_in_alert = is_in_alert(verdict, &Slice::Class(name.clone()));
        let evidence = evidence(counts, whole, [recall, precision]);
        Row { segment: None, name, recall, precision, counts, is_in_alert, evidence }
    });
    ranked(rows.collect(), lists_all)
}

fn is_in_alert(verdict: Option<&Verdict>, slice: &Slice) -> bool {
    verdict.iter().flat_map(|verdict| verdict.open.values().flatten()).any(|finding| finding.slice == *slice)
}

/// The stronger of that against its recall and that against its precision, of those that it has.
fn evidence(part: ClassCounts, whole: ClassCounts, [recall, precision]: [Option<f64>; 2]) -> f64 {
    let against_recall = recall.map(|_| shortfall([part.hits, part.misses], [whole.hits, whole.misses]));
    let against_precision =
        precision.map(|_| shortfall([part.hits, part.false_alarms], [whole.hits, whole.false_alarms]));
    against_recall.into_iter().chain(against_precision).fold(f64::NEG_INFINITY, f64::max)
}

fn ranked(mut rows: Vec<Row>, lists_all: bool) -> Slices {
    let total = rows.len();
    rows.sort_by(|one, other| other.is_in_alert.cmp(&one.is_in_alert).then(other.evidence.total_cmp(&one.evidence)));
    rows.truncate(if lists_all { total } else { MAX_ROWS });
    Slices { rows, total }
}
