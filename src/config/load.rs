//! Reads the file, lays overrides over it, and words the errors of that stage.

use anyhow::{Result, anyhow, bail, ensure};
use config::{ConfigError, File, FileFormat, Map, Source, Value, ValueKind};

use super::{keys, raw};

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
    let mut root = File::from_str(toml, FileFormat::Toml).collect().map_err(|error| syntax_error(&error, toml))?;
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
    keys::check(&root)?;
    Value::new(None, ValueKind::Table(root)).try_deserialize().map_err(|error| type_error(&error, ""))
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

/// The parser's own text quotes the faulty line, which may hold a secret.
fn syntax_error(error: &ConfigError, toml: &str) -> anyhow::Error {
    let cause =
        if let ConfigError::FileParse { cause, .. } = error { cause.downcast_ref::<toml::de::Error>() } else { None };
    let Some((cause, span)) = cause.and_then(|cause| Some((cause, cause.span()?))) else {
        return anyhow!("it is not TOML");
    };
    let mut lines = toml.get(..span.start).unwrap_or(toml).split('\n');
    let (line, column) = (lines.clone().count(), lines.next_back().map_or(0, |line| line.chars().count()) + 1);
    anyhow!("TOML parse error at line {line}, column {column}: {}", cause.message())
}

/// Leaves out the value too.
fn type_error(error: &ConfigError, outer_key: &str) -> anyhow::Error {
    match error {
        ConfigError::At { error, key, .. } => type_error(error, key.as_deref().unwrap_or(outer_key)),
        ConfigError::Type { expected, key, .. } => {
            anyhow!("{}: expected {expected}", key.as_deref().unwrap_or(outer_key))
        }
        ConfigError::NotFound(key) => anyhow!("{}: it is missing", [outer_key, key].join(".").trim_start_matches('.')),
        _ => anyhow!("{outer_key}: its value is of the wrong kind"),
    }
}
