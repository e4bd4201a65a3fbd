//! `streameval examples`

use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::{ConfigFile, Format, print, remote};
use crate::config::{Config, Task};
use crate::decode::{Decoder, Sink};
use crate::engine::{Event, Rejection};
use crate::export::examples::{Example, Examples, Kind};
use crate::export::terminal::{count, grid, heading, time};
use crate::kafka::{Cluster, look_up};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,
    /// Which task of the configuration
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// The running service [default: the configuration's `listen`]
    #[arg(long)]
    url: Option<String>,
    /// Only those of this MODEL or MODEL/VERSION
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Only those of this kind
    #[arg(long, value_enum)]
    kind: Option<Only>,
    /// How many of the newest to print
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Only {
    Miss,
    #[value(alias = "false_alarm")]
    FalseAlarm,
}

/// The parts of an id, if Kafka still has its record.
type Id = Option<Vec<String>>;

pub fn run(options: &Options) -> Result<()> {
    let config = options.file.load()?;
    let (task, mut listen) = (config.task(options.task.as_deref())?, config.listen);
    if listen.ip().is_unspecified() {
        listen.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let url = options.url.clone().unwrap_or(listen.to_string());
    let Examples { mut examples, .. } = remote::get(&url, "examples", &[("task", &task.name)])?;
    examples.retain(|Example { model, version, kind, .. }| {
        let other_kind = options.kind.map(|only| [Kind::FalseAlarm, Kind::Miss][only as usize]);
        other_kind != Some(*kind)
            && options.model.as_ref().is_none_or(|name| *name == **model || *name == format!("{model}/{version}"))
    });
    if examples.len() > options.limit {
        eprintln!("These are the newest {} of {}; --limit gives more.", options.limit, count(examples.len() as f64));
        examples.truncate(options.limit);
    }
    let ids = read_ids(&config, task, &examples).context("cannot read the ids from Kafka")?;
    print(&match options.format {
        Format::Table => table(task, &examples, &ids),
        Format::Json => format!(
            "{:#}\n",
            json!({ "task": task.name, "examples": Vec::from_iter(examples.iter().zip(ids).map(with_id)) })
        ),
    })
}

fn with_id((example, id): (&Example, Id)) -> Value {
    let mut object = json!(example);
    object["id"] = match id.as_deref() {
        Some([only]) => json!(only),
        parts => json!(parts),
    };
    object
}

/// Notes the sources and positions of a record's events.
struct Events(BTreeSet<(u8, u32)>);

impl Sink for Events {
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        self.0.extend(event.id.map(|_| (event.source, event.item)));
        Ok(())
    }
}

fn read_ids(config: &Config, task: &Task, examples: &[Example]) -> Result<Vec<Id>> {
    let (cluster, group, mut ids) =
        (Cluster::new(&config.kafka)?, config.kafka.group_of(&task.name), vec![None; examples.len()]);
    for (name, sources) in task.topics() {
        let own = || examples.iter().enumerate().filter(|(_, example)| example.topic == name);
        let mut wanted = BTreeMap::<i32, BTreeSet<i64>>::new();
        own().for_each(|(_, example)| _ = wanted.entry(example.partition).or_default().insert(example.offset));
        if wanted.is_empty() {
            continue;
        }
        let mut decoder = Decoder::for_topic(task, &sources, config.registry.as_ref())?;
        look_up(&config.kafka, &group, &cluster.patient_topology(&[name])?.topics[0], wanted, |partition, record| {
            let mut events = Events(BTreeSet::new());
            decoder.decode(record.payload(), &record, &mut events)?;
            for (position, example) in
                own().filter(|(_, example)| (example.partition, example.offset) == (partition, record.offset()))
            {
                let source = sources.iter().find(|source| events.0.contains(&(source.number, example.item)));
                ids[position] =
                    source.and_then(|source| decoder.id_text(source.number, example.item as usize, &record));
            }
            Ok(())
        })?;
    }
    Ok(ids)
}

fn table(task: &Task, examples: &[Example], ids: &[Id]) -> String {
    if examples.is_empty() {
        return "The service knows of no such mistake in its longest window.\n".into();
    }
    let mut header = heading(["predicted at", "model", "mistake", "id", "score"]);
    header.extend(task.rules.segments.iter().cloned().chain(["topic:partition@offset".into()]));
    let rows = examples.iter().zip(ids).map(|(example, id)| {
        let mistake = match example.kind {
            Kind::Miss if task.rules.multilabel => format!("miss of {}", example.actual),
            Kind::FalseAlarm if task.rules.multilabel => format!("false alarm of {}", example.predicted),
            Kind::Miss => "miss".into(),
            Kind::FalseAlarm => "false alarm".into(),
            Kind::Mistake => format!("{} as {}", example.actual, example.predicted),
        };
        let cells = [
            time(example.time),
            format!("{}/{}", example.model, example.version).trim_end_matches('/').into(),
            mistake + if example.by_default { ", by default" } else { "" },
            id.as_ref().map_or("-".into(), |parts| parts.join(", ")),
            example.score.map_or("-".into(), |score| score.to_string()),
        ];
        let segments = task
            .rules
            .segments
            .iter()
            .map(|segment| example.segments.get(segment).map_or("-".into(), ToString::to_string));
        cells
            .into_iter()
            .chain(segments)
            .chain([format!("{}:{}@{}", example.topic, example.partition, example.offset)])
            .collect()
    });
    let note = if ids.contains(&None) {
        "\nWhere the id is -, Kafka no longer has the record, or it has no id.\n"
    } else {
        ""
    };
    grid(header.len(), once(header.clone()).chain(rows)) + note
}
