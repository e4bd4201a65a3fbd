//! An event's id: from its fields, or from the Kafka key.

use super::{Mapping, Outside};
use crate::config::Field;
use crate::decode::values::{Kind, Slot, Value, Values};
use crate::decode::{Sink, ids};
use crate::engine::{Id, Part, Reason, Rejection};

impl Mapping {
    /// The parts of an event's id, as its record spells them.
    pub fn id_text(&self, values: &Values, item: usize, outside: Outside) -> Option<Vec<String>> {
        let key = || outside.key.filter(|_| self.id.len() == 1).map(|[key, _]| String::from_utf8_lossy(key).into());
        self.id.iter().map(|&slot| values.get(slot, item).describe().or_else(key)).collect()
    }

    #[inline(always)]
    pub(super) fn id(
        &self,
        values: &Values,
        item: usize,
        outside: Outside,
        may_be_key: bool,
        sink: &mut impl Sink,
    ) -> Result<Option<Id>, Rejection> {
        // One key cannot tell apart the parts of an id, nor the elements of a batch.
        let key =
            || outside.key.filter(|_| may_be_key && self.id.len() == 1 && self.each.is_none()).unwrap_or_default();
        let mut id = Id::default();
        for &slot in &self.id {
            let mut value = values.get(slot, item);
            if value.is_nested() {
                return Err(Reason::MissingField.at(Part::Id, "is an array or an object, not text or a number"));
            } else if value.kind == Kind::Cell && ids::is_rounded_by_spreadsheet(value.bytes) {
                return Err(
                    Reason::Malformed.at(Part::Id, "was rounded to a number like 1.2E+17; save the column as text")
                );
            } else if is_no_id(value) {
                value = Value { kind: Kind::Text, bytes: key()[0] };
            }
            if value.bytes.is_empty() {
                return Ok(None);
            }
            id = ids::with_part(id, value);
        }
        if sink.has_former_ids() {
            id = self
                .former_ids(values, item, outside)
                .find(|&former| former != id && sink.claim_former_id(former))
                .unwrap_or(id);
        }
        sink.spelt(self.stream, id, || self.id_text(values, item, outside).unwrap_or_default().join(", "));
        Ok(Some(id))
    }

    #[cold]
    fn former_ids(&self, values: &Values, item: usize, outside: Outside) -> impl Iterator<Item = Id> + use<> {
        let part = |(field, &slot): (&Field, &Slot)| match values.get(slot, item) {
            value if *field != Field::Key && !is_no_id(value) => value,
            _ => Value { kind: Kind::Text, bytes: outside.key.unwrap_or_default()[1] },
        };
        ids::former(&Vec::from_iter(self.source.id_fields().zip(&self.id).map(part))).into_iter()
    }
}

#[inline(always)]
fn is_no_id(value: Value) -> bool {
    value.is_blank() || (value.kind == Kind::Number && value.is_blank_or_nan())
}
