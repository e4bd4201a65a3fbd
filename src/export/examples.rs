//! Examples of mistakes, as `/examples` and the page give them. They hold no id and no payload.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::figures::as_written;
use crate::config::Task;
use crate::engine::{Mistake, ModelVersion, NO_LABEL, Name, Report, Seconds};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Miss,
    FalseAlarm,
    /// Of a multiclass task, where each is both.
    Mistake,
}

#[derive(Serialize, Deserialize)]
pub struct Example {
    pub model: Name,
    pub version: Name,
    pub kind: Kind,
    pub predicted: Name,
    pub actual: Name,
    /// Whether `actual` is the default outcome.
    pub by_default: bool,
    /// Of the prediction, and when it was known to be wrong.
    pub time: Seconds,
    pub known: Seconds,
    pub score: Option<f64>,
    pub segments: BTreeMap<String, Name>,
    /// A record that holds the id, its stream, and the event's position in the record's `each`.
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub stream: String,
    pub item: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Examples {
    pub task: String,
    /// The one that was known last comes first.
    pub examples: Vec<Example>,
}

impl Example {
    pub fn of(task: &Task, report: &Report, name: &ModelVersion, mistake: &Mistake) -> Self {
        let (source, address) = (task.source(mistake.address.source), mistake.address);
        let segments =
            mistake.segments.iter().map(|(segment, value)| (task.rules.segments[*segment].clone(), value.clone()));
        Self {
            model: name.model.clone(),
            version: name.version.clone(),
            kind: match report.positive() {
                Some(positive) if mistake.actual == positive => Kind::Miss,
                Some(_) => Kind::FalseAlarm,
                None if *report.classes[mistake.predicted] == *NO_LABEL => Kind::Miss,
                None if *report.classes[mistake.actual] == *NO_LABEL => Kind::FalseAlarm,
                None => Kind::Mistake,
            },
            predicted: report.classes[mistake.predicted].clone(),
            actual: report.classes[mistake.actual].clone(),
            by_default: !mistake.is_real,
            time: mistake.predicted_at,
            known: mistake.known_at,
            score: mistake.score.map(as_written),
            segments: segments.collect(),
            topic: source.topic.clone(),
            partition: address.partition,
            offset: address.offset,
            stream: source.stream().name().into(),
            item: address.item,
        }
    }
}

impl Examples {
    pub fn of(task: &Task, report: &Report) -> Self {
        let all = report.versions().flat_map(|(name, model)| {
            model.mistakes.iter().map(move |mistake| Example::of(task, report, name, mistake))
        });
        let mut examples: Vec<_> = all.collect();
        examples.sort_by_key(|example| std::cmp::Reverse(example.known));
        Self { task: task.name.clone(), examples }
    }
}
