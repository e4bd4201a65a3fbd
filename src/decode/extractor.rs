//! Gathers the values of a record, and says which source it belongs to.

use anyhow::Result;

use super::mapping::Mapping;
use super::paths::Node;
use super::values::{Kind, Slot, Values};
use super::{Envelope, Sink};
use crate::config::{Field, Source, Task, steps};
use crate::engine::{Rejection, Seconds, Stream};

/// Finds the events of some sources in the values of a record, whatever its format.
pub struct Extractor {
    pub mappings: Vec<Mapping>,
    pub paths: Vec<(String, Slot)>,
    /// The fields that are not in the payload.
    outside: Vec<(Field, Slot)>,
    pub values: Values,
}

impl Extractor {
    pub fn new(task: &Task, sources: &[&Source]) -> Self {
        let mut values = Values::default();
        let (mut paths, mut outside) = (Vec::<(String, Slot)>::new(), Vec::new());
        let mut slot_of = |field: Field| {
            if let Some((_, slot)) = paths.iter().find(|(path, _)| Field::Path(path.clone()) == field) {
                return *slot;
            }
            let slot = values.add_slot(field.needs_each());
            match field {
                Field::Path(path) => paths.push((path, slot)),
                other => outside.push((other, slot)),
            }
            slot
        };
        let mappings = sources.iter().map(|source| Mapping::new(task, source, &mut slot_of)).collect();
        Self { mappings, paths, outside, values }
    }

    pub fn tree(&self) -> Result<Node> {
        let paths = self.paths.iter().map(|(path, slot)| Ok((steps(path)?, *slot))).collect::<Result<Vec<_>>>()?;
        Ok(Node::new(&paths.iter().map(|(steps, slot)| (&steps[..], *slot)).collect::<Vec<_>>()))
    }

    pub fn reject(&self, rejection: Rejection, sink: &mut impl Sink) {
        self.mappings[0].reject(rejection, sink);
    }

    /// For when the payload's values are in place.
    pub fn emit(&mut self, envelope: &impl Envelope, sink: &mut impl Sink) {
        self.fill_outside(envelope);
        let (mapping, kept) = match self.mappings.as_slice() {
            [only] => (only, only.keeps(&self.values, None)),
            [predictions, outcomes] if predictions.stream == Stream::Predictions => {
                sort_mixed(predictions, outcomes, &self.values)
            }
            sources => sort_outcomes(sources, &self.values),
        };
        if kept { mapping.emit(&self.values, &Unquoted(envelope), sink) } else { sink.filtered(mapping.stream) }
    }

    /// The id of an event of the last record.
    pub fn id_text(&self, source: u8, item: usize, envelope: &impl Envelope) -> Option<Vec<String>> {
        let mapping = self.mappings.iter().find(|mapping| mapping.source.number == source)?;
        mapping.id_text(&self.values, item, Unquoted(envelope).key())
    }

    fn fill_outside(&mut self, envelope: &impl Envelope) {
        let (mut digits, unquoted) = (itoa::Buffer::new(), Unquoted(envelope));
        for (field, slot) in &self.outside {
            let text = match field {
                Field::Key => unquoted.key(),
                Field::Header(name) => envelope.header(name),
                Field::Constant(text) => Some(text.as_bytes()),
                Field::Timestamp => envelope.timestamp().map(|time| digits.format(time).as_bytes()),
                Field::Path(_) => None,
                Field::Index => {
                    let items =
                        self.mappings.iter().filter_map(Mapping::elements).map(|slot| self.values.items(slot)).max();
                    for item in 0..items.unwrap_or(0) {
                        self.values.set(&[*slot], item, Kind::Number, digits.format(item).as_bytes());
                    }
                    None
                }
            };
            if let Some(text) = text {
                self.values.set(&[*slot], 0, Kind::Text, text);
            }
        }
    }
}

/// The stream that a record of a mixed topic belongs to, and whether that stream keeps it.
fn sort_mixed<'a>(predictions: &'a Mapping, outcomes: &'a Mapping, values: &Values) -> (&'a Mapping, bool) {
    let kept = [predictions, outcomes].map(|mapping| mapping.keeps(values, None));
    let claimed = [kept[0] && predictions.has_conditions(), kept[1] && outcomes.has_conditions()];
    let is_outcome = match claimed {
        [false, true] => true,
        [true, false] if outcomes.has_conditions() => false,
        _ => !predictions.recognises(values) && outcomes.recognises(values),
    };
    if is_outcome { (outcomes, kept[1]) } else { (predictions, kept[0]) }
}

/// The same for a file that holds several sources of outcomes. The source that fits in the most particular way has it.
fn sort_outcomes<'a>(sources: &'a [Mapping], values: &Values) -> (&'a Mapping, bool) {
    let fit = |source: &&Mapping| {
        let fits = [source.keeps(values, None), source.has_id(values), source.recognises(values)];
        std::cmp::Reverse((fits, source.has_conditions(), !source.has_constant_outcome()))
    };
    let source = sources.iter().min_by_key(fit).unwrap_or(&sources[0]);
    (source, source.keeps(values, None))
}

/// JSON serializers put quotes around a key that is text.
struct Unquoted<'a, E>(&'a E);

impl<E: Envelope> Envelope for Unquoted<'_, E> {
    fn key(&self) -> Option<&[u8]> {
        self.0.key().map(|key| match key {
            [b'"', inner @ .., b'"'] => inner,
            _ => key,
        })
    }

    fn timestamp(&self) -> Option<Seconds> {
        self.0.timestamp()
    }
}
