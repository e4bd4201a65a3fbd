//! Gathers the values of a record, and says which source it belongs to.

use anyhow::Result;

use super::groups::Groups;
use super::mapping::{Mapping, Outside};
use super::paths::Node;
use super::tensor::Tensor;
use super::values::{Kind, Slot, Values};
use super::wanted::Wanted;
use super::{Envelope, Sink};
use crate::config::{Field, Source, Step, Task};
use crate::engine::{Rejection, Stream};

/// Finds the events of some sources in the values of a record, whatever its format.
pub struct Extractor {
    pub mappings: Vec<Mapping>,
    pub wanted: Wanted,
    /// The fields that are not at a path.
    outside: Vec<(Field, Slot)>,
    tensors: Vec<Tensor>,
    ids: Vec<Slot>,
    groups: Option<Groups>,
}

impl Extractor {
    pub fn new(task: &Task, sources: &[&Source]) -> Self {
        let mut wanted = Wanted::default();
        let mappings = Vec::from_iter(sources.iter().map(|source| Mapping::new(task, source, &mut wanted)));
        let outside = wanted.fields.iter().filter(|wanted| !matches!(wanted.field, Field::Path(_) | Field::InKey(_)));
        let outside = outside.map(|wanted| (wanted.field.clone(), wanted.slot)).collect();
        let ids = mappings.iter().flat_map(Mapping::id_slots).copied().collect();
        let groups = Groups::new(task, &mappings, &wanted.values);
        Self { mappings, wanted, outside, tensors: Vec::new(), ids, groups }
    }

    /// `steps_of` gives `None` for a path that no record can have.
    pub fn tree(&mut self, steps_of: impl Fn(&str) -> Result<Option<Vec<Step>>>) -> Result<Node> {
        let tree;
        (tree, self.tensors) = self.wanted.payload_tree(steps_of)?;
        Ok(tree)
    }

    /// Whether a field is the key, or the key may have to stand in for the id.
    pub fn needs_key(&self) -> bool {
        self.outside.iter().any(|(field, _)| *field == Field::Key)
            || !self.mappings.iter().all(|mapping| mapping.has_id(&self.wanted.values))
    }

    pub fn reject(&self, rejection: Rejection, sink: &mut impl Sink) {
        self.mappings[0].reject(rejection, sink);
    }

    /// For when the values at the paths are in place. The `key` is as in `Outside`.
    #[inline(always)]
    pub fn emit(&mut self, envelope: &impl Envelope, key: Option<[&[u8]; 2]>, sink: &mut impl Sink) {
        let outside = Outside { key, timestamp: envelope.timestamp() };
        if !self.outside.is_empty() || !self.tensors.is_empty() {
            self.fill_the_rest(envelope, outside);
        }
        if let Some(groups) = self.groups.as_mut().filter(|_| sink.takes_groups()) {
            if groups.take(&self.mappings[0], &self.wanted.values, sink) {
                return;
            } else if groups.is_full() {
                self.finish(sink);
            }
        }
        self.emit_alone(outside, sink);
    }

    /// Emits the rows that still wait in groups.
    pub fn finish(&mut self, sink: &mut impl Sink) {
        self.groups.take().into_iter().for_each(|groups| groups.finish(&self.mappings[0], sink));
    }

    fn emit_alone(&mut self, outside: Outside, sink: &mut impl Sink) {
        // An id has its own rules, and stored state may know it by the form that it came in.
        self.wanted.values.compose(&self.ids);
        let values = &self.wanted.values;
        let (mapping, kept) = match self.mappings.as_slice() {
            [only] => (only, only.keeps(values, None)),
            [predictions, outcomes] if predictions.stream == Stream::Predictions => {
                sort_mixed(predictions, outcomes, values)
            }
            sources => sort_outcomes(sources, values),
        };
        if kept { mapping.emit(values, outside, sink) } else { sink.filtered(mapping.stream) }
    }

    /// The id of an event of the last record.
    pub fn id_text(&self, source: u8, item: usize, key: Option<[&[u8]; 2]>) -> Option<Vec<String>> {
        let mapping = self.mappings.iter().find(|mapping| mapping.source.number == source)?;
        mapping.id_text(&self.wanted.values, item, Outside { key, timestamp: None })
    }

    fn fill_the_rest(&mut self, envelope: &impl Envelope, outside: Outside) {
        let (mut digits, values) = (itoa::Buffer::new(), &mut self.wanted.values);
        let items =
            self.mappings.iter().filter_map(Mapping::elements).map(|slot| values.items(slot)).max().unwrap_or(0);
        self.tensors.iter().for_each(|tensor| tensor.split(values, items));
        for (field, slot) in &self.outside {
            let text = match field {
                Field::Key => outside.key.map(|[text, _]| text),
                Field::Header(name) => envelope.header(name),
                Field::Constant(text) => Some(text.as_bytes()),
                Field::Timestamp => {
                    outside
                        .timestamp
                        .into_iter()
                        .for_each(|time| values.set(&[*slot], 0, Kind::Time, digits.format(time).as_bytes()));
                    None
                }
                Field::Path(_) | Field::InKey(_) => None,
                Field::Index => {
                    (0..items)
                        .for_each(|item| values.set(&[*slot], item, Kind::Number, digits.format(item).as_bytes()));
                    None
                }
            };
            if let Some(text) = text {
                values.set(&[*slot], 0, Kind::Text, text);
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
