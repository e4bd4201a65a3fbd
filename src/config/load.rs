//! Reads the file, lays overrides over it, and words the errors of that stage.

use anyhow::{Result, anyhow, bail, ensure};
use config::{File, FileFormat, Map, Source, Value, ValueKind};

use super::raw;

const PREFIX: &str = "STREAMEVAL_";
const TOP_LEVEL_VALUES: [&str; 5] = ["listen", "state", "checkpoint_interval", "max_memory", "max_disk"];

/// A setting from outside the file: the keys that lead to it, and its value.
pub type Override = (Vec<String>, String);

/// Other variables with the prefix are not ours: Kubernetes sets `STREAMEVAL_PORT` and the like.
pub fn from_environment() -> Vec<Override> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let setting = |(name, value): (String, String)| {
        let name = name.strip_prefix(PREFIX)?.to_lowercase();
        let keys: Vec<String> = name.split("__").map(Into::into).collect();
        (keys.len() > 1 || TOP_LEVEL_VALUES.contains(&name.as_str())).then_some((keys, value))
    };
    variables.filter_map(setting).collect()
}

pub fn read(toml: &str, overrides: &[Override]) -> Result<raw::Config> {
    let mut root =
        File::from_str(toml, FileFormat::Toml).collect().map_err(|error| without_excerpt(&error.to_string()))?;
    for (keys, value) in overrides {
        match keys.as_slice() {
            // A variable's name cannot hold the dots of a property.
            [kafka, properties, name] if kafka == "kafka" && properties == "properties" => {
                set(
                    &mut root,
                    &[kafka.clone(), properties.clone(), format!("{OVERRIDDEN}{}", name.replace('_', "."))],
                    value,
                )?;
            }
            keys => set(&mut root, keys, value)?,
        }
    }
    Value::new(None, ValueKind::Table(root)).try_deserialize().map_err(|error| with_mend(&error.to_string()))
}

/// Marks a Kafka property that comes from the environment, and makes it sort last.
pub const OVERRIDDEN: char = '~';

fn set(table: &mut Map<String, Value>, keys: &[String], value: &str) -> Result<()> {
    let spelt_alike = |key: &&String| key.to_lowercase().replace('-', "_") == keys[0];
    let key = table
        .keys()
        .find(|&key| *key == keys[0])
        .or_else(|| table.keys().find(spelt_alike))
        .unwrap_or(&keys[0])
        .clone();
    if keys.len() == 1 {
        table.insert(key, value.into());
        return Ok(());
    }
    match &mut table.entry(key).or_insert_with(|| Value::new(None, ValueKind::Table(Map::new()))).kind {
        ValueKind::Table(inner) => set(inner, &keys[1..], value),
        ValueKind::Array(items) if !items.is_empty() => {
            // A number chooses one table of a list. Without one, the key is set in each.
            let chosen = keys[1].parse::<usize>().ok().filter(|_| keys.len() > 2);
            ensure!(chosen < Some(items.len()), "{}: the list has no table {}; they count from 0", keys[0], keys[1]);
            let mut meant =
                items.iter_mut().enumerate().filter(|&(position, _)| chosen.is_none_or(|chosen| chosen == position));
            meant.try_for_each(|(_, item)| match &mut item.kind {
                ValueKind::Table(inner) => set(inner, &keys[1 + usize::from(chosen.is_some())..], value),
                _ => bail!("{}: the environment sets `{}` inside it, but it is a list of values", keys[0], keys[1]),
            })
        }
        _ => bail!("{}: the environment sets `{}` inside it, but it is a single value", keys[0], keys[1]),
    }
}

/// The parser quotes the faulty line, which may hold a secret.
fn without_excerpt(error: &str) -> anyhow::Error {
    let is_excerpt = |line: &str| line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').starts_with('|');
    anyhow!(error.lines().filter(|line| !is_excerpt(line) && !line.trim().is_empty()).collect::<Vec<_>>().join(": "))
}

fn with_mend(error: &str) -> anyhow::Error {
    let (fault, place) = match error.rsplit_once(" for key `") {
        Some((fault, place)) => (fault, place.trim_end_matches('`')),
        None => (error, ""),
    };
    if fault.starts_with("unknown field") {
        let mut names = fault.split('`').skip(1).step_by(2);
        let unknown = names.next().unwrap_or_default();
        let known: Vec<_> = names.collect();
        let key = [place, unknown].join(".");
        let key = key.trim_start_matches('.');
        return match super::closest(unknown, known.iter().copied()) {
            Some(meant) => anyhow!("{key}: unknown key; did you mean `{meant}`?"),
            None => anyhow!("{key}: unknown key; the keys here are {}", known.join(", ")),
        };
    }
    // A value of the wrong type is quoted too.
    match fault.rsplit_once(", expected ") {
        Some((_, expected)) if expected.starts_with("struct") => anyhow!("{place}: expected a table of keys"),
        Some((_, expected)) => anyhow!("{place}: expected {expected}"),
        None => anyhow!("{place}: {fault}"),
    }
}
