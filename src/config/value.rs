//! The shapes that settings come in.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use config::{Value, ValueKind};

use crate::engine::Seconds;

const MAX_DURATION_DAYS: u64 = 3660;

/// Text, a number or a boolean, as text.
pub fn text(value: Value) -> Result<String> {
    value.into_string().ok().context("expected text or a number")
}

/// A list, or text with commas as the environment gives it.
pub fn list(value: Value) -> Result<Vec<String>> {
    match value.kind {
        ValueKind::Array(items) => items.into_iter().map(text).collect(),
        _ => Ok(text(value)
            .context("expected a list")?
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(Into::into)
            .collect()),
    }
}

pub fn one_or_many(value: Value) -> Vec<Value> {
    match value.kind {
        ValueKind::Array(items) => items,
        _ => vec![value],
    }
}

/// Undoes the nesting that TOML gives a key with dots and no quotes.
pub fn dotted(value: Value) -> Result<BTreeMap<String, Value>> {
    let mut flat = BTreeMap::new();
    for (key, value) in value.into_table().ok().context("expected a table of keys")? {
        match &value.kind {
            ValueKind::Table(_) => {
                flat.extend(dotted(value)?.into_iter().map(|(inner, value)| (format!("{key}.{inner}"), value)));
            }
            _ => drop(flat.insert(key, value)),
        }
    }
    Ok(flat)
}

pub fn duration(text: &str) -> Result<Seconds> {
    // To the parser a capital M is a month, which nobody who writes "5M" means.
    let parsed = humantime::parse_duration(&text.to_lowercase()).ok().filter(|duration| duration.subsec_nanos() == 0);
    let seconds = parsed
        .with_context(|| {
            format!("{text:?} is not a duration; write whole seconds or more, like \"90s\", \"5m\", \"6h\" or \"7d\"")
        })?
        .as_secs();
    ensure!(seconds <= MAX_DURATION_DAYS * 86_400, "{text:?} is too long; the most is {MAX_DURATION_DAYS}d");
    Ok(seconds as Seconds)
}

pub fn time(text: &str) -> Result<Seconds> {
    let seconds = text.parse::<jiff::Timestamp>().ok().and_then(|time| time.as_second().try_into().ok());
    seconds.with_context(|| format!("{text:?} is not a time with a zone; write it like \"2026-03-01T12:00:00Z\""))
}

/// Text that is never printed.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    /// From text, or from `{ file = PATH }` without the file's last line break.
    pub fn read(value: Value) -> Result<Self> {
        let ValueKind::Table(mut table) = value.kind else { return text(value).map(Self) };
        let (Some(path), true) = (table.remove("file"), table.is_empty()) else {
            bail!("expected text or {{ file = \"PATH\" }}")
        };
        Self::from_file(&text(path)?)
    }

    pub fn from_file(path: &str) -> Result<Self> {
        let content = std::fs::read_to_string(path).with_context(|| format!("cannot read the file {path:?}"))?;
        let line = content.strip_suffix("\r\n").or(content.strip_suffix('\n'));
        Ok(Self(line.unwrap_or(&content).into()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("[secret]")
    }
}
