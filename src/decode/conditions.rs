//! Tests of a record's fields, as `where`, `unobservable` and `retract` write them.

use super::values::{Slot, Values};
use crate::config::{Conditions, Field};
use crate::engine::without_zero_fraction;

/// A field, and the values of which it must have one.
pub struct Condition {
    pub slot: Slot,
    wanted: Vec<Vec<u8>>,
}

impl Condition {
    pub fn all(conditions: &Conditions, mut slot_of: impl FnMut(&Field) -> Slot) -> Vec<Self> {
        let spelling = |value: &String| without_zero_fraction(value.trim().as_bytes()).to_vec();
        conditions
            .iter()
            .map(|(field, values)| Self { slot: slot_of(field), wanted: values.iter().map(spelling).collect() })
            .collect()
    }

    #[inline(always)]
    pub fn holds(&self, values: &Values, item: usize) -> bool {
        let spare = &mut String::new();
        let found = values.get(self.slot, item).canonical(spare);
        self.wanted.iter().any(|wanted| {
            **wanted == *found || (matches!(&wanted[..], b"true" | b"false") && wanted.eq_ignore_ascii_case(found))
        })
    }

    /// Whether there are conditions, and all hold.
    #[inline(always)]
    pub fn mark(conditions: &[Self], values: &Values, item: usize) -> bool {
        !conditions.is_empty() && conditions.iter().all(|condition| condition.holds(values, item))
    }
}
