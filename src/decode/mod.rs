//! Bytes to events. Each format only finds values; what they mean is decided once, in `mapping`.

pub mod file;
mod conditions;
mod extractor;
mod formats;
mod mapping;
mod paths;
mod quantity;
mod scoring;
mod time;
mod values;
mod walk;

use anyhow::{Context, Result, anyhow};
use extractor::Extractor;
use formats::{Fault, Reader};
use paths::Node;
pub use time::{epoch_seconds, parse_time};
use walk::Survey;
pub use walk::Surveyed;

use crate::config::{Field, Format, Registry, Source, Task};
use crate::engine::{Arrival, Engine, Event, Part, Reason, Rejection, Seconds, Skewed, Stream};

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

/// Decodes the records of one topic or one JSON Lines file.
pub struct Decoder {
    extractor: Extractor,
    tree: Node,
    reader: Reader,
}

impl Decoder {
    pub fn for_topic(task: &Task, sources: &[&Source], registry: Option<&Registry>) -> Result<Self> {
        let reader =
            Reader::new(&sources[0].format, registry).map_err(|error| anyhow!("{}.{error:#}", sources[0].key))?;
        Ok(Self { reader, ..Self::for_json(task, sources)? })
    }

    pub fn for_json(task: &Task, sources: &[&Source]) -> Result<Self> {
        let extractor = Extractor::new(task, sources);
        let tree = extractor.tree().with_context(|| sources[0].key.clone())?;
        Ok(Self { extractor, tree, reader: Reader::new(&Format::Json, None)? })
    }

    /// A record without a payload is a tombstone. After an error, the record must be offered again.
    pub fn decode(&mut self, payload: Option<&[u8]>, envelope: &impl Envelope, sink: &mut impl Sink) -> Result<()> {
        match payload.map(|payload| self.reader.pick(payload, envelope, &self.tree, &mut self.extractor.values)) {
            None => sink.filtered(self.extractor.mappings[0].stream),
            Some(Ok(())) => self.extractor.emit(envelope, sink),
            Some(Err(Fault::Rejected(rejection))) => self.extractor.reject(rejection, sink),
            Some(Err(Fault::Unavailable(error))) => return Err(error),
        }
        Ok(())
    }

    /// What each of a stream's fields held in the last record decoded, for its first event.
    pub fn resolved(&self, stream: Stream) -> Vec<Option<String>> {
        let slots = self
            .extractor
            .mappings
            .iter()
            .filter(|mapping| mapping.stream == stream)
            .flat_map(|mapping| &mapping.slots);
        slots.map(|&slot| self.extractor.values.get(slot, 0).describe()).collect()
    }

    /// The parts of the id of one event of the last record decoded.
    pub fn id_text(&self, source: u8, item: usize, envelope: &impl Envelope) -> Option<Vec<String>> {
        self.extractor.id_text(source, item, envelope)
    }

    /// Adds the paths that a record has to `paths`.
    pub fn survey(&mut self, payload: &[u8], envelope: &impl Envelope, paths: &mut Surveyed) {
        self.reader.read(payload, envelope, &Survey::root(), paths).ok();
    }
}
