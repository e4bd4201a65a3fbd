//! Likely mistakes, each with the setting that mends it.

use super::sample::{Sample, StreamSample};
use super::{percent, some_of};
use crate::config::{Field, Task, closest, key_of};
use crate::diagnosis::{self, Diagnosis, are_mostly_usable, duration};
use crate::engine::{Part, Reason, Seconds, Stream, TRUTH_WORDS, Unfair};

/// More outcomes than this out of reach is worth a word.
const LATE_SHARE: f64 = 0.01;
const MIN_EVENTS: u64 = 10;

pub struct Advice {
    pub notes: Vec<String>,
    pub counts_nothing: bool,
}

pub fn advise(task: &Task, sample: &Sample) -> Advice {
    let mut notes = Vec::new();
    for stream in Stream::ALL.into_iter().filter(|&stream| !task.source(stream).topic.is_empty()) {
        about_stream(task, stream, sample, &mut notes);
    }
    let delays = sample.delays();
    let diagnoses = diagnose(task, sample, &delays);
    notes.extend(diagnoses.iter().map(|found| found.explain(task, diagnosis::Advice::Keys)));
    about_matches(task, sample, &delays, &mut notes);
    about_classes(task, sample, &mut notes);

    let in_reach = delays.iter().any(|&delay| delay <= task.rules.horizon);
    let unsearched =
        !sample.outcomes.is_empty() && delays.is_empty() && !sample.search.whole && sample.search.read == 0;
    let by_default = task.rules.default_outcome.is_some() && task.outcomes.topic.is_empty();
    let pairs = in_reach || unsearched || by_default || sample.complete_pairs > 0;
    let report = &sample.report;
    let is_unfair = report.models.values().all(|model| report.unfairness(model, 0).is_some())
        || diagnoses.iter().any(|found| matches!(found, Diagnosis::Unfair { of: None, .. }));
    Advice { notes, counts_nothing: sample.streams[0].usable == 0 || !pairs || is_unfair }
}

/// What the service would find in these records.
fn diagnose(task: &Task, sample: &Sample, delays: &[Seconds]) -> Vec<Diagnosis> {
    let [predictions, outcomes] = &sample.streams;
    let mut found = diagnosis::of_rejections(&sample.report, &sample.rejections);
    found.extend(diagnosis::of_models(&sample.report));
    // The newest records of two topics may hold no pair, so their classes are compared directly.
    let is_known = found.iter().any(|found| matches!(found, Diagnosis::Unfair { .. }));
    if task.rules.classes.is_none()
        && task.rules.only_outcome.is_none()
        && task.rules.default_outcome.is_none()
        && predictions.usable.min(outcomes.usable) >= MIN_EVENTS
        && !predictions.classes.keys().any(|class| outcomes.classes.contains_key(class))
        && !is_known
    {
        found.push(Diagnosis::Unfair { of: None, cause: Unfair::NoClassInCommon });
    }
    if delays.len() * 2 < sample.outcomes.len()
        && are_mostly_usable(predictions.usable, predictions.usable + predictions.rejected)
    {
        let example = |seen: &StreamSample| {
            seen.fields.first().and_then(|(_, example)| example.clone()).unwrap_or("the record's key".into())
        };
        found.push(Diagnosis::IdsDoNotMatch {
            matched: delays.len() as u64,
            examples: Some([example(predictions), example(outcomes)]),
        });
    }
    found
}

fn about_stream(task: &Task, stream: Stream, sample: &Sample, notes: &mut Vec<String>) {
    let (source, seen, table) = (task.source(stream), &sample.streams[stream as usize], task.key(stream));
    let paths = if seen.paths.is_empty() { &sample.streams[0].paths } else { &seen.paths };
    let existing = some_of(paths.keys().cloned(), 40);
    if seen.records == 0 {
        notes.push(match seen.filtered {
            0 if stream == Stream::Outcomes && sample.complete_pairs > 0 => format!(
                "No outcome is in {:?}. If predictions carry their own, set {table}.topic = \"\".",
                source.topic
            ),
            0 if stream == Stream::Outcomes => Diagnosis::NoOutcomes.explain(task, diagnosis::Advice::Keys),
            0 => format!("No predictions are in the topic {:?}. Check {table}.topic.", source.topic),
            _ => format!("{table}.where keeps none of the records. The fields are: {existing}."),
        });
    }
    for (&(part, ref field), &(present, _)) in source.fields.iter().zip(&seen.fields).filter(|_| !seen.paths.is_empty())
    {
        let rejected_for = |part| {
            sample
                .rejections_of(stream)
                .any(|(rejection, _)| rejection.part == part && rejection.reason == Reason::MissingField)
        };
        let chosen = field.to_string() != key_of(part);
        if present == 0 && (rejected_for(part) || chosen) {
            let key = if let Part::Segment(_) = part {
                format!("tasks.{}.segments", task.name)
            } else {
                format!("{table}.{}", key_of(part))
            };
            notes
                .push(format!("No record has `{field}`. Set {key}{}. The fields are: {existing}.", guess(field, seen)));
        }
    }
    for (rejection, note) in sample.rejections_of(stream) {
        let why = &note.explanation;
        match rejection.reason {
            Reason::Malformed if seen.usable == 0 => {
                notes.push(format!("{}: {why}. Check {table}.format.", stream.name()))
            }
            Reason::UnknownClass => {
                let seen = some_of(
                    sample
                        .streams
                        .iter()
                        .flat_map(|stream| stream.classes.keys())
                        .collect::<std::collections::BTreeSet<_>>()
                        .into_iter()
                        .cloned(),
                    20,
                );
                notes.push(format!(
                    "{}: {why}. The records have: {seen}. Set tasks.{}.classes, or mend {table}.{}.",
                    stream.name(),
                    task.name,
                    key_of(rejection.part)
                ));
            }
            _ => {}
        }
    }
}

fn guess(field: &Field, seen: &StreamSample) -> String {
    let wanted = field.to_string();
    let wanted = wanted.rsplit('.').next().unwrap_or(&wanted);
    let by_ending =
        seen.paths.keys().find(|path| path.to_lowercase().ends_with(&wanted.to_lowercase())).map(String::as_str);
    by_ending
        .or_else(|| closest(wanted, seen.paths.keys().map(String::as_str)))
        .map_or(String::new(), |path| format!(", perhaps to {path:?}"))
}

fn about_matches(task: &Task, sample: &Sample, delays: &[Seconds], notes: &mut Vec<String>) {
    let (name, rules) = (&task.name, &task.rules);
    if delays.len() * 2 < sample.outcomes.len() && !sample.search.whole {
        notes.push(
            "Only part of the predictions was searched for those of the outcomes; --search-seconds goes further."
                .into(),
        );
    }
    for (key, limit, effect) in
        [("horizon", Some(rules.horizon), "are never counted"), ("wait", rules.wait, "change windows after the fact")]
    {
        let late = delays.iter().filter(|&&delay| limit.is_some_and(|limit| delay > limit)).count();
        if late as f64 > delays.len() as f64 * LATE_SHARE {
            let enough = duration(delays[delays.len() * 99 / 100]);
            notes.push(format!(
                "{} of outcomes come after the {key} and {effect}. Set tasks.{name}.{key} to {enough} or more.",
                percent(late as u64, delays.len() as u64)
            ));
        }
    }
    let misplaced = sample
        .outcomes
        .values()
        .filter(|outcome| outcome.prediction.is_some_and(|(partition, _)| partition != outcome.partition))
        .count();
    if task.co_partitioned && diagnosis::are_misplaced(misplaced as f64, delays.len() as f64) {
        notes.push(Diagnosis::MisplacedIds.explain(task, diagnosis::Advice::Keys));
    }
}

fn about_classes(task: &Task, sample: &Sample, notes: &mut Vec<String>) {
    let (name, rules) = (&task.name, &task.rules);
    let outcomes = &sample.streams[Stream::Outcomes as usize].classes;
    if let ([(class, count)], None) = (&outcomes.iter().collect::<Vec<_>>()[..], &rules.default_outcome) {
        let is_positive = rules.positive.as_ref().is_some_and(|positive| {
            positive.eq_ignore_ascii_case(class) || TRUTH_WORDS.contains(&(&class.to_lowercase(), positive))
        });
        let other = rules.classes.iter().flatten().find(|&other| is_positive && Some(other) != rules.positive.as_ref());
        if let Some(other) = other.filter(|_| **count > 1) {
            notes.push(format!("Every outcome is {class:?}, so precision cannot be known. If no outcome means {other:?}, set tasks.{name}.default_outcome = {other:?} and tasks.{name}.wait."));
        }
    }
}
