//! Likely mistakes, each with the setting that fixes it.

use super::sample::{Sample, SourceSample};
use super::{percent, some_of};
use crate::config::{Field, Source, Task, closest, key_of};
use crate::diagnosis::{self, Diagnosis, are_mostly_usable, duration};
use crate::engine::{Part, Reason, Seconds, Stream, TRUTH_WORDS, Unfair};

/// More outcomes than this out of reach is worth a word.
const LATE_SHARE: f64 = 0.01;
const MIN_EVENTS: u64 = 10;
const MANY_EVENTS: u64 = 1000;

pub struct Advice {
    pub notes: Vec<String>,
    pub counts_nothing: bool,
}

pub fn advise(task: &Task, sample: &Sample) -> Advice {
    let mut notes = Vec::new();
    task.sources_in_kafka().for_each(|source| about_source(task, source, sample, &mut notes));
    let delays = sample.delays();
    let diagnoses = diagnose(task, sample);
    notes.extend(diagnoses.iter().map(|found| found.explain(task, diagnosis::Advice::Keys)));
    about_matches(task, sample, &delays, &mut notes);
    about_classes(task, sample, &mut notes);

    let in_reach = delays.iter().any(|&delay| delay <= task.rules.horizon);
    let unsearched =
        !sample.outcomes.is_empty() && delays.is_empty() && !sample.search.whole && sample.search.read == 0;
    let by_default = task.rules.default_outcome.is_some() && !task.has_outcomes_topic();
    let pairs = in_reach || unsearched || by_default || sample.complete_pairs > 0;
    let report = &sample.report;
    let is_unfair = report.models.values().all(|model| report.unfairness(model, 0).is_some())
        || diagnoses.iter().any(|found| matches!(found, Diagnosis::Unfair { of: None, .. }));
    Advice { notes, counts_nothing: sample.sources[0].usable == 0 || !pairs || is_unfair }
}

/// What the service would find in these records.
fn diagnose(task: &Task, sample: &Sample) -> Vec<Diagnosis> {
    let (predictions, outcome_classes) = (&sample.sources[0], sample.outcome_classes());
    let mut found = diagnosis::of_rejections(&sample.report, &sample.rejections(task));
    // The newest records hold only the pairs whose outcomes were quick, so selection shows in those searched for.
    for (report, of_selection) in [(&sample.report, false), (&sample.searched, true)] {
        found.extend(
            diagnosis::of_models(report)
                .into_iter()
                .filter(|found| matches!(found, Diagnosis::Selective(..)) == of_selection),
        );
    }
    // The newest records of two topics may hold no pair, so their classes are compared directly.
    let is_known = found.iter().any(|found| matches!(found, Diagnosis::Unfair { .. }));
    if task.rules.classes.is_none()
        && task.rules.only_outcome.is_none()
        && task.rules.default_outcome.is_none()
        && predictions.usable.min(outcome_classes.values().sum()) >= MIN_EVENTS
        && !predictions.classes.keys().any(|class| outcome_classes.contains_key(class))
        && !is_known
    {
        found.push(Diagnosis::Unfair { of: None, cause: Unfair::NoClassInCommon });
    }
    for (number, outcomes) in sample.sources.iter().enumerate().skip(1) {
        let own = || sample.outcomes.values().filter(|outcome| usize::from(outcome.source) == number);
        let matched = own().filter(|outcome| outcome.prediction.is_some()).count();
        if matched * 2 < own().count()
            && are_mostly_usable(predictions.usable, predictions.usable + predictions.rejected)
        {
            let example = |seen: &SourceSample| {
                seen.fields.first().and_then(|(_, example)| example.clone()).unwrap_or("the record's key".into())
            };
            let examples = Some([example(predictions), example(outcomes)]);
            found.push(Diagnosis::IdsDoNotMatch { matched: matched as u64, examples });
        }
    }
    found.extend(sample.near_ids.clone().map(Diagnosis::IdsNearlyMatch));
    found
}

fn about_source(task: &Task, source: &Source, sample: &Sample, notes: &mut Vec<String>) {
    let (stream, seen, table) = (source.stream(), &sample.sources[usize::from(source.number)], &source.key);
    let paths = if seen.paths.is_empty() { &sample.sources[0].paths } else { &seen.paths };
    let existing = some_of(paths.keys().cloned(), 40);
    if seen.records == 0 {
        notes.push(match seen.filtered {
            0 if stream == Stream::Outcomes && task.outcomes.len() == 1 && sample.complete_pairs > 0 => format!(
                "No outcome is in {:?}. If predictions carry their own, set {table}.topic = \"\".",
                source.topic
            ),
            0 if stream == Stream::Outcomes && task.outcomes.len() > 1 => {
                Diagnosis::SourceQuiet(source.number).explain(task, diagnosis::Advice::Keys)
            }
            0 if stream == Stream::Outcomes => Diagnosis::NoOutcomes.explain(task, diagnosis::Advice::Keys),
            0 => Diagnosis::NoPredictions.explain(task, diagnosis::Advice::Keys),
            _ => format!("{table}.where keeps none of the records. The fields are: {existing}."),
        });
    }
    for (&(part, ref field), &(present, _)) in source.fields.iter().zip(&seen.fields).filter(|_| !seen.paths.is_empty())
    {
        let rejected_for = |part| {
            seen.rejections.keys().any(|rejection| rejection.part == part && rejection.reason == Reason::MissingField)
        };
        let chosen = field.to_string() != key_of(part) || matches!(part, Part::Weight | Part::Amount);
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
    if !source.unobservable.is_empty() && seen.usable >= MANY_EVENTS && seen.marked == 0 {
        notes.push(format!("{table}.unobservable matches none of the records. The fields are: {existing}."));
    }
    for (rejection, note) in &seen.rejections {
        let why = &note.explanation;
        match rejection.reason {
            Reason::Malformed if seen.usable == 0 => {
                notes.push(format!("{}: {why}. Check {table}.format.", stream.name()))
            }
            Reason::UnknownClass if task.rules.multilabel || rejection.part == Part::Scores => {
                notes.push(format!("{}: {why}. Check tasks.{}.classes.", stream.name(), task.name))
            }
            Reason::UnknownClass => {
                let seen = some_of(
                    sample
                        .sources
                        .iter()
                        .flat_map(|stream| stream.classes.keys())
                        .collect::<std::collections::BTreeSet<_>>()
                        .into_iter()
                        .cloned(),
                    20,
                );
                notes.push(format!(
                    "{}: {why}. The records have: {seen}. Set tasks.{}.classes or {table}.class_map, or fix {table}.{}.",
                    stream.name(),
                    task.name,
                    key_of(rejection.part)
                ));
            }
            _ => {}
        }
    }
}

fn guess(field: &Field, seen: &SourceSample) -> String {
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
    let outcomes = sample.outcome_classes();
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
