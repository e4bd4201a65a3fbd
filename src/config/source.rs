//! One stream of a task: its topic, its format and where its fields are.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use config::Value;

use super::value::{dotted, one_or_many, text};
use super::{Field, Keyed, raw};
use crate::engine::{Part, Stream};

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    Json,
    Avro,
    /// Without a file, schemas come from the registry.
    Protobuf {
        file: Option<PathBuf>,
        message: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct Source {
    /// Empty for none.
    pub topic: String,
    pub format: Format,
    /// Each field must have one of its values.
    pub conditions: Vec<(Field, Vec<String>)>,
    /// `Part::Id` comes once for each part of the id.
    pub fields: Vec<(Part, Field)>,
}

impl Source {
    pub fn field(&self, part: Part) -> Option<&Field> {
        self.fields.iter().find(|(found, _)| *found == part).map(|(_, field)| field)
    }

    pub(super) fn new(raw: raw::Source, stream: Stream, segments: &[String], binary: bool) -> Result<Self> {
        let topic = raw.topic.unwrap_or_else(|| stream.name().into());
        let legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        ensure!(
            topic.chars().all(legal) && topic.len() < 250,
            "topic: {topic:?} is not a topic's name; use letters, digits, '.', '_' and '-'"
        );
        ensure!(!topic.is_empty() || stream == Stream::Outcomes, "topic: name the topic that holds the predictions");

        let mut fields = Vec::new();
        for id in one_or_many(raw.id.unwrap_or_else(|| "id".into())) {
            fields.push((Part::Id, Field::read(id).key("id")?));
        }
        ensure!(!fields.is_empty(), "id: list at least one field");
        ensure!(raw.score_of.is_none(), "score_of: outcomes have no score; move the key to the task's predictions");
        let named = [(Part::Prediction, &raw.prediction), (Part::Score, &raw.score), (Part::Outcome, &raw.outcome)]
            .map(|(part, value)| (part, value.as_ref().map(|value| value.to_string().trim().to_lowercase())));
        // One column has one meaning: the score if it is named as that, or else what it is named as.
        let is_taken = |part: Part| {
            let own = named.iter().find(|(found, _)| *found == part).map(|(_, own)| own.as_deref());
            named.iter().any(|(other, name)| match own {
                _ if *other == part || (*other == Part::Score && !binary) => false,
                Some(None) => name.as_deref() == Some(key_of(part)),
                Some(own) => (part, *other) == (Part::Prediction, Part::Score) && own == name.as_deref(),
                None => false,
            })
        };
        for (part, value) in [
            (Part::Model, raw.model),
            (Part::Version, raw.version),
            (Part::Prediction, raw.prediction),
            (Part::Score, raw.score),
            (Part::Outcome, raw.outcome),
            (Part::Timestamp, raw.timestamp),
        ] {
            let key = key_of(part);
            if stream == Stream::Predictions || matches!(part, Part::Outcome | Part::Timestamp) {
                let field = Field::read(value.unwrap_or_else(|| key.into())).key(key)?;
                fields.extend((!is_taken(part)).then_some((part, field)));
            } else {
                ensure!(value.is_none(), "{key}: outcomes have no such field; move the key to the task's predictions");
            }
        }
        for (index, segment) in segments.iter().enumerate() {
            fields.push((Part::Segment(index), Field::parse(segment).key("segments")?));
        }
        let conditions = raw.r#where.map(conditions).transpose().key("where")?.unwrap_or_default();
        match raw.each.map(Field::read).transpose().key("each")? {
            Some(each @ Field::Path(_)) if !each.needs_each() => fields.push((Part::Each, each)),
            Some(_) => bail!("each: expected the path of an array"),
            None => {
                let mut all = fields.iter().map(|(_, field)| field).chain(conditions.iter().map(|(field, _)| field));
                if let Some(field) = all.find(|field| field.needs_each()) {
                    bail!("each: set it to the array that {field} refers to");
                }
            }
        }
        Ok(Self { topic, format: format(raw.format, raw.proto, raw.message)?, conditions, fields })
    }
}

/// The key that says where a part of a record is found.
pub fn key_of(part: Part) -> &'static str {
    match part {
        Part::Record => "format",
        Part::Each => "each",
        Part::Id => "id",
        Part::Model => "model",
        Part::Version => "version",
        Part::Prediction => "prediction",
        Part::Score => "score",
        Part::Outcome => "outcome",
        Part::Timestamp => "timestamp",
        Part::Segment(_) => "segments",
    }
}

fn conditions(table: Value) -> Result<Vec<(Field, Vec<String>)>> {
    let condition = |(path, values): (String, Value)| {
        let values: Vec<String> = one_or_many(values).into_iter().map(text).collect::<Result<_>>()?;
        ensure!(!values.is_empty(), "{path:?} lists no value, so no record would be kept");
        Ok((Field::parse(&path)?, values))
    };
    dotted(table).context("write it like { type = \"response\" }")?.into_iter().map(condition).collect()
}

fn format(name: Option<String>, file: Option<PathBuf>, message: Option<String>) -> Result<Format> {
    let name = name.map(|name| name.to_lowercase());
    let has_proto = file.is_some() || message.is_some();
    ensure!(file.is_some() || message.is_none(), "message: it names a message of a local file, so set `proto` too");
    match name.as_deref() {
        None | Some("json") if !has_proto => Ok(Format::Json),
        Some("avro") if !has_proto => Ok(Format::Avro),
        Some("protobuf") => Ok(Format::Protobuf { file, message }),
        None | Some("json" | "avro") => bail!("proto: it needs format = \"protobuf\""),
        Some(other) => bail!("format: {other:?} is unknown; use \"json\", \"avro\" or \"protobuf\""),
    }
}
