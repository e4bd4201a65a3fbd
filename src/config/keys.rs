//! Finds unknown keys, and says which one was probably meant.

use anyhow::{Result, bail};
use config::{Map, Value, ValueKind};
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

use super::{closest, raw};

type Table = Map<String, Value>;

pub fn check(root: &Table) -> Result<()> {
    known::<raw::Config>(root, "")?;
    table::<raw::Kafka>(root, "", "kafka")?;
    table::<raw::Registry>(root, "", "schema_registry")?;
    let Some(tasks) = root.get("tasks").map(|tasks| as_table(tasks, "tasks")).transpose()? else { return Ok(()) };
    for name in tasks.keys() {
        let Some((task, path)) = table::<raw::Task>(tasks, "tasks.", name)? else { continue };
        table::<raw::Costs>(task, &path, "costs")?;
        list::<raw::Acceptance>(task, &path, "accept")?;
        let outcomes = match task.get("outcomes").map(|outcomes| &outcomes.kind) {
            Some(ValueKind::Array(_)) => list::<raw::Source>(task, &path, "outcomes")?,
            _ => Vec::from_iter(table::<raw::Source>(task, &path, "outcomes")?),
        };
        for (source, path) in table::<raw::Source>(task, &path, "predictions")?.into_iter().chain(outcomes) {
            list::<raw::Span>(source, &path, "ignore")?;
        }
    }
    Ok(())
}

/// Checks the table at `key`, and returns it with the prefix of its own keys.
fn table<'a, T: DeserializeOwned>(outer: &'a Table, prefix: &str, key: &str) -> Result<Option<(&'a Table, String)>> {
    outer.get(key).map(|value| checked::<T>(value, &format!("{prefix}{key}"))).transpose()
}

/// Likewise for a list of tables.
fn list<'a, T: DeserializeOwned>(outer: &'a Table, prefix: &str, key: &str) -> Result<Vec<(&'a Table, String)>> {
    match outer.get(key).map(|value| &value.kind) {
        None => Ok(Vec::new()),
        Some(ValueKind::Array(items)) => {
            items.iter().enumerate().map(|(at, item)| checked::<T>(item, &format!("{prefix}{key}[{at}]"))).collect()
        }
        Some(_) => bail!("{prefix}{key}: expected a list of tables, such as [{{ … }}]"),
    }
}

fn checked<'a, T: DeserializeOwned>(value: &'a Value, path: &str) -> Result<(&'a Table, String)> {
    let (table, prefix) = (as_table(value, path)?, format!("{path}."));
    known::<T>(table, &prefix).map(|()| (table, prefix))
}

fn as_table<'a>(value: &'a Value, path: &str) -> Result<&'a Table> {
    let ValueKind::Table(table) = &value.kind else { bail!("{path}: expected a table of keys") };
    Ok(table)
}

fn known<T: DeserializeOwned>(table: &Table, prefix: &str) -> Result<()> {
    let mut fields = FieldNames(&[]);
    T::deserialize(&mut fields).ok();
    let Some(unknown) = table.keys().filter(|key| !fields.0.contains(&key.as_str())).min() else { return Ok(()) };
    match closest(unknown, fields.0.iter().copied()) {
        Some(meant) => bail!("{prefix}{unknown}: unknown key; did you mean `{meant}`?"),
        None => bail!("{prefix}{unknown}: unknown key; the keys here are {}", fields.0.join(", ")),
    }
}

/// A deserializer that only notes the field names that a struct asks for.
struct FieldNames(&'static [&'static str]);

impl<'de> Deserializer<'de> for &mut FieldNames {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no data"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
