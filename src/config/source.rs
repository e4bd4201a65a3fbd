//! One stream of a task: its topic, its format and where its fields are.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use config::Value;

use super::value::{dotted, list, one_or_many, text, time};
use super::{Field, Keyed, Times, raw};
use crate::engine::{Part, Seconds, Stream, composed};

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

/// Each field must have one of its values.
pub type Conditions = Vec<(Field, Vec<String>)>;

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// 0 for the predictions, and from 1 on the sources of outcomes.
    pub number: u8,
    /// The table that configures it.
    pub key: String,
    /// Empty for none.
    pub topic: String,
    pub format: Format,
    pub conditions: Conditions,
    /// These are empty where they are not set, and then no record meets them.
    pub unobservable: Conditions,
    pub retract: Conditions,
    pub ignore: Vec<RangeInclusive<Seconds>>,
    /// Spellings, and the classes that they stand for. An empty one is not known yet.
    pub class_map: Vec<(String, String)>,
    pub times: Times,
    /// `Part::Id` comes once for each part of the id, and `Part::Scores` may come once for each class.
    pub fields: Vec<(Part, Field)>,
}

impl Source {
    pub fn stream(&self) -> Stream {
        if self.number == 0 { Stream::Predictions } else { Stream::Outcomes }
    }

    pub fn id_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields_of(Part::Id)
    }

    pub fn fields_of(&self, part: Part) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(move |(found, _)| *found == part).map(|(_, field)| field)
    }

    pub fn field(&self, part: Part) -> Option<&Field> {
        self.fields_of(part).next()
    }

    pub(super) fn new(
        raw: raw::Source,
        (number, key): (u8, String),
        segments: &[String],
        binary: bool,
    ) -> Result<Self> {
        let stream = if number == 0 { Stream::Predictions } else { Stream::Outcomes };
        for (key, is_set, of) in [
            ("score_of", raw.score_of.is_some(), Stream::Predictions),
            ("scores", raw.scores.is_some(), Stream::Predictions),
            ("amount", raw.amount.is_some(), Stream::Predictions),
            ("unobservable", raw.unobservable.is_some(), Stream::Predictions),
            ("retract", raw.retract.is_some(), Stream::Outcomes),
            ("ignore", !raw.ignore.is_empty(), Stream::Outcomes),
        ] {
            ensure!(
                !is_set || of == stream,
                "{key}: {} have no such key; move it to the task's {}",
                stream.name(),
                of.name()
            );
        }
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
        ensure!(raw.score.is_none() || raw.scores.is_none(), "scores: it has every class's score, so remove `score`");
        let scores = raw.scores.map(score_fields).transpose().key("scores")?.unwrap_or_default();
        let named = [(Part::Prediction, &raw.prediction), (Part::Score, &raw.score), (Part::Outcome, &raw.outcome)]
            .map(|(part, value)| (part, value.as_ref().map(|value| value.to_string().trim().to_lowercase())));
        // One column has one meaning: the score if it is named as that, or else what it is named as.
        let is_taken = |part: Part| {
            if !scores.is_empty() && (part == Part::Score || scores.contains(&Field::Path(key_of(part).into()))) {
                return part == Part::Score || named.iter().any(|(own, name)| *own == part && name.is_none());
            }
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
        fields.extend(scores.iter().map(|field| (Part::Scores, field.clone())));
        for (part, value) in [(Part::Weight, raw.weight), (Part::Amount, raw.amount)] {
            fields.extend(value.map(Field::read).transpose().key(key_of(part))?.map(|field| (part, field)));
        }
        for (index, segment) in segments.iter().enumerate() {
            fields.push((Part::Segment(index), Field::parse(segment).key("segments")?));
        }
        let read =
            |table: Option<Value>, key| table.map(conditions).transpose().key(key).map(Option::unwrap_or_default);
        let (unobservable, retract) = (read(raw.unobservable, "unobservable")?, read(raw.retract, "retract")?);
        let conditions = read(raw.r#where, "where")?;
        match raw.each.map(Field::read).transpose().key("each")? {
            Some(Field::Path(path)) if !Field::Path(path.clone()).needs_each() => {
                let array = path.strip_suffix("[*]").map_or(&*path, |array| if array.is_empty() { "." } else { array });
                ensure!(!array.contains("[*]"), "each: name one array, and reach into its elements with $item");
                fields.push((Part::Each, Field::Path(array.into())));
            }
            Some(_) => bail!("each: expected the path of an array"),
            None => {
                let tested = [&conditions, &unobservable, &retract].into_iter().flatten().map(|(field, _)| field);
                let mut all = fields.iter().map(|(_, field)| field).chain(tested);
                if let Some(field) = all.find(|field| field.needs_each()) {
                    bail!("each: set it to the array that {field} refers to");
                }
            }
        }
        let ignore = raw.ignore.iter().map(span).collect::<Result<_>>().key("ignore")?;
        let format = format(raw.format, raw.proto, raw.message)?;
        let class_map = raw.class_map.map(class_map).transpose().key("class_map")?.unwrap_or_default();
        let times = Times::new(raw.timestamp_format, raw.timezone)?;
        Ok(Self { number, key, topic, format, conditions, unobservable, retract, ignore, class_map, times, fields })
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
        Part::Weight => "weight",
        Part::Amount => "amount",
        Part::Scores => "scores",
    }
}

fn score_fields(value: Value) -> Result<Vec<Field>> {
    let fields = list(value)?.iter().map(|field| Field::parse(field)).collect::<Result<Vec<_>>>()?;
    ensure!(!fields.is_empty(), "name a field, or list one for each class");
    Ok(fields)
}

fn class_map(table: Value) -> Result<Vec<(String, String)>> {
    let entries = dotted(table).context("write it like { LABEL_1 = \"fraud\" }")?.into_iter();
    entries.map(|(spelling, class)| Ok((composed(spelling.trim()).into(), text(class)?.trim().into()))).collect()
}

fn span(raw::Span { from, to }: &raw::Span) -> Result<RangeInclusive<Seconds>> {
    let span = time(from)?..=time(to)?;
    ensure!(!span.is_empty(), "{from:?} is after {to:?}; swap `from` and `to`");
    Ok(span)
}

fn conditions(table: Value) -> Result<Conditions> {
    let condition = |(path, values): (String, Value)| {
        let values: Vec<String> =
            one_or_many(values).into_iter().map(|value| Ok(composed(&text(value)?).into())).collect::<Result<_>>()?;
        ensure!(!values.is_empty(), "{path:?} lists no value, so no record would match");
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
