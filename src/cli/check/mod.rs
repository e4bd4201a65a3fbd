//! `streameval check`

mod advice;
mod proposal;
mod room;
mod sample;
mod streams;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use sample::Sample;

use super::{ConfigFile, print};
use crate::checkpoint::{Archive, existing_folder};
use crate::config::{Config, Source, Task, key_of};
use crate::diagnosis::{self, Advice, duration};
use crate::engine::{Part, Stream};
use crate::export::table::title;
use crate::export::terminal::{count, grid, printable};
use crate::kafka::{Cluster, Reader, Topology};
use crate::service::resume;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,
    /// Propose a task for these topics: that of the predictions, and that of the outcomes
    #[arg(value_name = "TOPIC", num_args = 1..=2, conflicts_with = "task")]
    topics: Vec<String>,
    /// Check only this task
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// How many of each topic's newest records to read
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    records: u64,
    /// How long to search older predictions for those of the sampled outcomes
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    search_seconds: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let config = options.file.load()?;
    if let Some(predictions) = options.topics.first() {
        let topics = [predictions, options.topics.get(1).unwrap_or(predictions)].map(String::as_str);
        return print(&proposal::propose(&config, topics, options.records)?);
    }
    let tasks = if options.task.is_some() {
        vec![config.task(options.task.as_deref())?]
    } else {
        config.tasks.iter().collect()
    };
    tasks.iter().try_for_each(|task| crate::decode::validate(task, config.registry.as_ref()))?;
    let cluster = Cluster::new(&config.kafka)?;
    print("The configuration is valid.\n")?;
    let mut failed = Vec::new();
    for task in tasks {
        print(&format!("\nTask {}\n", task.name))?;
        match check(&config, task, &cluster, options) {
            Ok(true) => {}
            Ok(false) => failed.push(task.name.clone()),
            Err(error) => failed.push(format!("{} ({error:#})", task.name)),
        }
    }
    if !failed.is_empty() && !config.has_own_tasks {
        let proposal = proposal::propose(&config, Stream::ALL.map(Stream::name), options.records);
        print(&proposal.map_or(
            "\nFor a configuration to start from, run: streameval check PREDICTIONS_TOPIC OUTCOMES_TOPIC\n".into(),
            |toml| format!("\n{toml}"),
        ))?;
    }
    ensure!(failed.is_empty(), "nothing would be counted for the task {}", failed.join(", nor for "));
    Ok(())
}

/// Whether anything would be counted.
fn check(config: &Config, task: &Task, cluster: &Cluster, options: &Options) -> Result<bool> {
    let names: Vec<&str> = task.topics().iter().map(|&(name, _)| name).collect();
    let topology = cluster.patient_topology(&names)?;
    check_start(config, task, &topology)?;
    let sample = Sample::take(config, task, &topology, options.records, Duration::from_secs(options.search_seconds))?;

    let mut text = String::new();
    for (topic, coverage) in topology.topics.iter().zip(&sample.coverage) {
        let extent = if coverage.whole { "all" } else { "the newest" };
        text += &format!(
            "  Read {extent} {} records of {:?} ({} partition{}).\n",
            count(coverage.read as f64),
            topic.name,
            topic.partitions,
            if topic.partitions == 1 { "" } else { "s" }
        );
    }
    text.extend(task.sources_in_kafka().map(|source| describe(task, source, &sample)));
    let models = some_of(sample.report.models.keys().map(title), 20);
    let classes = |seen: &BTreeMap<String, u64>| {
        some_of(seen.iter().map(|(class, events)| format!("{class} ({})", count(*events as f64))), 20)
    };
    let mut summary = vec![
        ["models".into(), models],
        ["predicted".into(), classes(&sample.sources[0].classes)],
        ["actual".into(), classes(&sample.outcome_classes())],
    ];
    summary.truncate(if task.rules.multilabel { 1 } else { summary.len() });
    let delays = sample.delays();
    if !sample.outcomes.is_empty() {
        let (matched, all) = (delays.len() as u64, sample.outcomes.len() as u64);
        summary.push([
            "matches".into(),
            format!(
                "{} of {} outcomes find a prediction ({})",
                count(matched as f64),
                count(all as f64),
                percent(matched, all)
            ),
        ]);
    }
    if let Some(&longest) = delays.last() {
        let [median, most] = [50, 99].map(|percentile| duration(delays[delays.len() * percentile / 100]));
        summary
            .push(["label delay".into(), format!("median {median}, 99% within {most}, longest {}", duration(longest))]);
    }
    let earliest = streams::earliest(config, task, &topology)?;
    let room = room::project(config, task, &topology, &sample, earliest[0])?;
    summary.extend(room.as_ref().map(|room| ["ids held".into(), room.summary.clone()]));
    text += &format!("\n{}\n", grid(2, summary.into_iter().map(Vec::from)));

    let mut advice = advice::advise(task, &sample);
    advice.notes.extend(
        streams::diagnose(config, task, &topology, &sample, &earliest)?
            .iter()
            .map(|found| found.explain(task, Advice::Keys)),
    );
    advice.notes.extend(room.and_then(|room| room.note));
    text.extend(advice.notes.iter().map(|note| format!("  ! {}\n", printable(note))));
    print(&(text + if advice.notes.is_empty() && !advice.counts_nothing { "  No mistakes found.\n" } else { "" }))?;
    Ok(!advice.counts_nothing)
}

/// Fails where the service would not get to read.
fn check_start(config: &Config, task: &Task, topology: &Topology) -> Result<()> {
    topology.check_co_partitioning(task)?;
    let group = config.kafka.group_of(&task.name);
    let reader = Reader::new(&config.kafka, &group, &task.predictions.topic, 1)?;
    ensure!(!reader.is_group_denied(), "cannot use the group {group:?}; the login needs Read on it");
    existing_folder(&config.state, &config.kafka.group, &task.name).map_or(Ok(()), |folder| {
        Archive::new(folder, task.co_partitioned.then_some(0)).check(|header| resume::judge(task, topology, header))
    })
}

fn describe(task: &Task, source: &Source, sample: &Sample) -> String {
    let seen = &sample.sources[usize::from(source.number)];
    let [usable, filtered, rejected] = [seen.usable, seen.filtered, seen.rejected].map(|events| count(events as f64));
    let fields = source.fields.iter().zip(&seen.fields).map(|((part, field), (present, example))| {
        let found = match (example, part) {
            (Some(example), _) => format!("in {}, such as {example:?}", percent(*present, seen.records)),
            (None, Part::Id) if seen.keyed > 0 => "absent; the record's key stands in".into(),
            (None, Part::Timestamp) => "absent; the record's timestamp stands in".into(),
            (None, _) => "absent".into(),
        };
        vec![format!("  {}", key_of(*part)), field.to_string(), found]
    });
    let reasons = seen.rejections.iter().map(|(rejection, note)| {
        format!(
            "    rejected {} as {}: {}\n",
            count(note.count as f64),
            rejection.reason.name(),
            printable(&note.explanation)
        )
    });
    let topic =
        if source.number > 0 && task.outcomes.len() > 1 { format!(" in {:?}", source.topic) } else { String::new() };
    let marks = [(&source.unobservable, "are unobservable"), (&source.retract, "are retractions")].into_iter();
    let marked = marks
        .filter(|(conditions, _)| !conditions.is_empty())
        .map(|(_, what)| format!("; {} {what}", count(seen.marked as f64)));
    format!(
        "\n  {}{topic}: {usable} usable, {filtered} filtered, {rejected} rejected{}\n{}{}",
        source.stream().name(),
        marked.collect::<String>(),
        grid(3, fields),
        reasons.collect::<String>()
    )
}

fn percent(part: u64, whole: u64) -> String {
    diagnosis::percent(part as f64 / whole.max(1) as f64)
}

fn some_of(names: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let more = names.len().saturating_sub(most);
    let listed = names.take(most).collect::<Vec<_>>().join(", ");
    match (listed.is_empty(), more) {
        (true, _) => "none".into(),
        (_, 0) => listed,
        _ => format!("{listed} and {more} more"),
    }
}
