//! Bytes to events. Each format only finds values; what they mean is decided once, in `mapping`.

pub mod file;
mod class_map;
mod conditions;
mod extractor;
mod formats;
mod groups;
mod ids;
mod keys;
mod lists;
mod mapping;
mod paths;
mod prediction;
mod quantity;
mod scoring;
mod tensor;
mod time;
mod values;
mod walk;
mod wanted;

use anyhow::{Context, Result, anyhow};
use extractor::Extractor;
use formats::{Fault, Reader};
use keys::{Keys, is_binary, unquoted};
use paths::Node;
pub use time::{epoch_seconds, parse_time};
use values::Kind;
pub use walk::Surveyed;
use walk::{Pick, Place, Survey};

use crate::config::{Field, Format, Registry, Source, Task, steps};
use crate::engine::{Arrival, Engine, Event, Id, Part, Prediction, Reason, Rejection, Seconds, Skewed, Stream};

pub const MAX_RECORD_BYTES: usize = 16 << 20;

const TOO_LARGE: Rejection =
    Rejection { reason: Reason::TooLarge, part: Part::Record, detail: "is larger than 16 MiB" };

/// What Kafka carries beside a record's value. A row of a file has none of it.
pub trait Envelope {
    fn key(&self) -> Option<&[u8]> {
        None
    }

    fn header(&self, _name: &str) -> Option<&[u8]> {
        None
    }

    fn timestamp(&self) -> Option<Seconds> {
        None
    }

    /// Whether the record was written moments ago.
    fn is_fresh(&self) -> bool {
        false
    }
}

impl Envelope for () {}

/// Receives what becomes of each event of a record.
pub trait Sink {
    fn event(&mut self, event: &Event) -> Result<(), Rejection>;
    fn filtered(&mut self, _stream: Stream) {}
    /// Also follows `event`, for a reason that does not cost the event.
    fn rejected(&mut self, _stream: Stream, _rejection: Rejection, _field: Option<&Field>) {}
    /// Follows `rejected`, for an event whose absence may skew the rest.
    fn skewed(&mut self, _skewed: Skewed) {}

    /// Whether rows may wait in groups until the end of their file.
    fn takes_groups(&self) -> bool {
        false
    }

    /// Takes a complete pair without an id, once for each of these scores. It has the first itself.
    fn pairs(&mut self, event: &Event, scores: &[f64]) -> Result<(), Rejection> {
        let with = |&score| event.prediction.map(|prediction| Prediction { score: Some(score), ..prediction });
        scores.iter().try_for_each(|score| self.event(&Event { prediction: with(score), ..*event }))
    }

    /// For an unreadable time that may turn out not to matter. An error rejects its event.
    fn unread_time(&mut self, _stream: Stream, rejection: Rejection, _field: Option<&Field>) -> Result<(), Rejection> {
        Err(rejection)
    }

    /// Comes before the event, with a way to get the text of its id.
    fn spelt(&mut self, _stream: Stream, _id: Id, _text: impl FnOnce() -> String) {}

    /// These two are as the engine's.
    fn has_former_ids(&self) -> bool {
        false
    }

    fn claim_former_id(&mut self, _id: Id) -> bool {
        false
    }
}

/// Feeds an engine, and passes on the sources and times of the events used and why others were rejected.
pub struct Feed<'a, U, R> {
    pub engine: &'a mut Engine,
    pub arrival: Arrival,
    pub on_used: U,
    pub on_rejected: R,
}

impl<U: FnMut(u8, Seconds), R: FnMut(Stream, Rejection, Option<&Field>)> Sink for Feed<'_, U, R> {
    #[inline]
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        self.engine.offer(event, self.arrival)?;
        (self.on_used)(event.source, event.at);
        Ok(())
    }

    fn filtered(&mut self, stream: Stream) {
        self.engine.count_filtered(stream);
    }

    fn rejected(&mut self, stream: Stream, rejection: Rejection, field: Option<&Field>) {
        self.engine.count_rejected(stream, rejection.reason);
        (self.on_rejected)(stream, rejection, field);
    }

    fn skewed(&mut self, skewed: Skewed) {
        self.engine.count_skewed(skewed, self.arrival);
    }

    #[inline]
    fn has_former_ids(&self) -> bool {
        self.engine.has_former_ids()
    }

    fn claim_former_id(&mut self, id: Id) -> bool {
        self.engine.claim_former_id(id)
    }
}

/// Reports an event that the engine has refused.
#[cold]
pub fn refuse(event: &Event, rejection: Rejection, source: &Source, sink: &mut impl Sink) {
    sink.rejected(event.stream(), rejection, source.field(rejection.part));
    if let Some(skew) = rejection.skew() {
        let source = event.prediction.map(|prediction| (prediction.model, prediction.version));
        sink.skewed(Skewed { skew, at: event.at, source });
    }
}

/// Says what is wrong with a record, in words that hold none of its content.
pub fn explain(rejection: Rejection, field: Option<&Field>) -> String {
    match field {
        Some(field) => format!("field `{field}` {}", rejection.detail),
        None => format!("the record {}", rejection.detail),
    }
}

/// Tries every setting that decoding a task's topics depends on.
pub fn validate(task: &Task, registry: Option<&Registry>) -> Result<()> {
    task.topics().into_iter().try_for_each(|(_, sources)| Decoder::for_topic(task, &sources, registry).map(drop))
}

/// Decodes the records of one topic or one file of JSON.
pub struct Decoder {
    extractor: Extractor,
    tree: Node,
    reader: Reader,
    keys: Keys,
    /// Set if a path goes into the key.
    key_tree: Option<Node>,
    /// The text of the last binary key.
    key: Vec<u8>,
}

impl Decoder {
    pub fn for_topic(task: &Task, sources: &[&Source], registry: Option<&Registry>) -> Result<Self> {
        let reader =
            Reader::new(&sources[0].format, registry).map_err(|error| anyhow!("{}.{error:#}", sources[0].key))?;
        Ok(Self { reader, keys: Keys::new(registry)?, ..Self::for_json(task, sources)? })
    }

    pub fn for_json(task: &Task, sources: &[&Source]) -> Result<Self> {
        let mut extractor = Extractor::new(task, sources);
        let tree = extractor.tree(|path| steps(path).map(Some)).with_context(|| sources[0].key.clone())?;
        let enters_key = extractor.wanted.fields.iter().any(|wanted| matches!(wanted.field, Field::InKey(_)));
        let key_tree =
            enters_key.then(|| extractor.wanted.key_tree()).transpose().with_context(|| sources[0].key.clone())?;
        Ok(Self {
            extractor,
            tree,
            reader: Reader::new(&Format::Json, None)?,
            keys: Keys::new(None)?,
            key_tree,
            key: Vec::new(),
        })
    }

    /// A record without a payload is a tombstone. After an error, the record must be offered again.
    pub fn decode(&mut self, payload: Option<&[u8]>, envelope: &impl Envelope, sink: &mut impl Sink) -> Result<()> {
        match payload.map(|payload| self.reader.pick(payload, envelope, &self.tree, &mut self.extractor.wanted.values))
        {
            None => sink.filtered(self.extractor.mappings[0].stream),
            Some(Ok(())) => {
                let key = envelope.key();
                if let Some(key) = key.filter(|key| is_binary(key) || self.key_tree.is_some()) {
                    self.read_key(key)?;
                }
                self.extractor.emit(envelope, key.map(|key| spellings(key, &self.key)), sink)
            }
            Some(Err(Fault::Rejected(rejection))) => self.extractor.reject(rejection, sink),
            Some(Err(Fault::Unavailable(error))) => return Err(error),
        }
        Ok(())
    }

    #[inline(never)]
    fn read_key(&mut self, key: &[u8]) -> Result<()> {
        if let Some(tree) = &self.key_tree {
            self.keys.walk(key, &Pick::root(tree), &mut self.extractor.wanted.values)?;
        }
        self.key.clear();
        // A key that nothing reads must not make the topic wait for its schema.
        if is_binary(key) && self.extractor.needs_key() { self.keys.spell(key, &mut self.key) } else { Ok(()) }
    }

    /// What each of a stream's fields held in the last record decoded, for its first event.
    pub fn resolved(&self, stream: Stream) -> Vec<Option<String>> {
        let slots = self
            .extractor
            .mappings
            .iter()
            .filter(|mapping| mapping.stream == stream)
            .flat_map(|mapping| &mapping.slots);
        slots.map(|&slot| self.extractor.wanted.values.get(slot, 0).describe()).collect()
    }

    /// The parts of the id of one event of the last record decoded.
    pub fn id_text(&self, source: u8, item: usize, envelope: &impl Envelope) -> Option<Vec<String>> {
        self.extractor.id_text(source, item, envelope.key().map(|key| spellings(key, &self.key)))
    }

    /// Adds the paths that a record has to `paths`.
    pub fn survey(&mut self, payload: &[u8], envelope: &impl Envelope, paths: &mut Surveyed) {
        self.reader.read(payload, envelope, &Survey::root(), paths).ok();
    }

    /// The same for its key, where a plain one has the path `$key`.
    pub fn survey_key(&mut self, key: &[u8], paths: &mut Surveyed) -> Result<()> {
        if is_binary(key) {
            self.keys.spell(key, &mut self.key)?;
        }
        let [text, _] = spellings(key, &self.key);
        if text != key || !self.keys.walk(key, &Survey::key_root(), paths)? {
            Survey::key_root().set(paths, Kind::Text, text);
        }
        Ok(())
    }
}

/// A key as text, and as it was written. A binary one has been `spelt`.
#[inline(always)]
fn spellings<'a>(key: &'a [u8], spelt: &'a [u8]) -> [&'a [u8]; 2] {
    [if is_binary(key) { spelt } else { unquoted(key) }, unquoted(key)]
}
