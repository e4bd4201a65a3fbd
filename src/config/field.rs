//! Where in a record a value is found.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use config::{Value, ValueKind};

use super::value::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    /// Left as written, since in a CSV file it is a column's name.
    Path(String),
    Key,
    /// A path inside the key, with the dot or bracket that it starts with.
    InKey(String),
    Header(String),
    Timestamp,
    Index,
    Constant(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
    /// The position of the element of `each` that the event is made from.
    Item,
    /// Every element of an array.
    All,
    /// That element's row of a tensor.
    Row,
}

impl Field {
    pub fn read(value: Value) -> Result<Self> {
        if let ValueKind::Table(mut table) = value.kind {
            let (Some(constant), true) = (table.remove("value"), table.is_empty()) else {
                bail!("write a constant as {{ value = \"1\" }}")
            };
            return text(constant).map(Self::Constant);
        }
        let ValueKind::String(field) = value.kind else {
            bail!("expected a path in quotes, or a constant such as {{ value = \"1\" }}")
        };
        Self::parse(&field)
    }

    pub fn parse(field: &str) -> Result<Self> {
        Ok(match field {
            "" => bail!("the path is empty; name a field, or leave the key out"),
            "$key" => Self::Key,
            "$timestamp" => Self::Timestamp,
            "$index" => Self::Index,
            _ if let Some(path) = suffix(field, "$key") => Self::InKey(path.into()),
            _ => match field.strip_prefix("$header.") {
                Some(name) if !name.is_empty() && !name.contains('\0') => Self::Header(name.into()),
                _ if field.starts_with('$') && suffix(field, "$item").is_none() => {
                    bail!(
                        "{field:?} is unknown; use a path such as \"a.b[0]\", or $key, $header.NAME, $timestamp, $item or $index"
                    )
                }
                _ => Self::Path(field.into()),
            },
        })
    }

    pub fn needs_each(&self) -> bool {
        match self {
            Self::Path(path) => suffix(path, "$item").is_some() || path.contains("[$index]") || path.contains("[$row]"),
            other => *other == Self::Index,
        }
    }

    /// With `$item` written out as an element of the array at `each`.
    pub fn within(&self, each: Option<&Self>) -> Self {
        match (self, each) {
            (Self::Path(path), Some(Self::Path(each))) if let Some(rest) = suffix(path, "$item") => {
                Self::Path(format!("{each}[$index]{rest}"))
            }
            _ => self.clone(),
        }
    }
}

fn suffix<'a>(path: &'a str, start: &str) -> Option<&'a str> {
    path.strip_prefix(start).filter(|suffix| suffix.is_empty() || suffix.starts_with(['.', '[']))
}

/// Splits `a.b[0]["c.d"][$index]` into its steps. A lone `.` is the whole record.
pub fn steps(path: &str) -> Result<Vec<Step>> {
    let fix =
        || format!("{path:?} is not a path; write it like a.b[0].c, or [\"a.b\"] for a name with dots or brackets");
    let mut steps = Vec::new();
    let mut rest = path.strip_prefix('.').unwrap_or(path);
    while !rest.is_empty() {
        let (step, after) = if let Some(quoted) = rest.strip_prefix("[\"") {
            quoted.split_once("\"]").map(|(key, after)| (Step::Key(key.into()), after)).with_context(fix)?
        } else if let Some(bracketed) = rest.strip_prefix('[') {
            let (index, after) = bracketed.split_once(']').with_context(fix)?;
            let step = match index {
                "$index" => Step::Item,
                "$row" => Step::Row,
                "*" => Step::All,
                number => Step::Index(number.parse().ok().with_context(fix)?),
            };
            (step, after)
        } else {
            let (key, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            ensure!(!key.is_empty() && after != ".", fix());
            (Step::Key(key.into()), after)
        };
        steps.push(step);
        rest = after.strip_prefix('.').unwrap_or(after);
    }
    ensure!(
        steps.iter().filter(|step| matches!(step, Step::Item | Step::Row)).count() <= 1,
        "{path:?} may use the position in `each` only once"
    );
    ensure!(
        steps.split(|step| *step == Step::Row).nth(1).is_none_or(|rest| matches!(rest, [] | [Step::Index(_)])),
        "{path:?} may only have a column's number after [$row], as in data[$row][1]"
    );
    Ok(steps)
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => formatter.write_str(path),
            Self::Key => formatter.write_str("$key"),
            Self::InKey(path) => write!(formatter, "$key{path}"),
            Self::Header(name) => write!(formatter, "$header.{name}"),
            Self::Timestamp => formatter.write_str("$timestamp"),
            Self::Index => formatter.write_str("$index"),
            Self::Constant(value) => write!(formatter, "{{ value = {value:?} }}"),
        }
    }
}
