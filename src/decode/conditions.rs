//! Tests of a record's fields, as `where`, `unobservable` and `retract` write them.

use super::values::{Slot, Value, Values};
use super::wanted::{Listed, Shape, Wanted};
use crate::config::{Conditions, Field};
use crate::engine::without_zero_fraction;

/// A field, and the values of which it must have one.
pub struct Condition {
    pub slot: Slot,
    /// For a path with `[*]`, of whose values any may do.
    listed: Option<Listed>,
    wanted: Vec<Vec<u8>>,
}

impl Condition {
    pub fn all(conditions: &Conditions, each: Option<&Field>, wanted: &mut Wanted) -> Vec<Self> {
        let spelling = |value: &String| without_zero_fraction(value.trim().as_bytes()).to_vec();
        let condition = |(field, values): &(Field, Vec<String>)| {
            let field = field.within(each);
            let listed = field.to_string().contains("[*]").then(|| wanted.listed(field.clone(), Shape::List));
            let slot = listed.map_or_else(|| wanted.slot(field, Shape::Plain), |listed| listed.root);
            Self { slot, listed, wanted: values.iter().map(spelling).collect() }
        };
        conditions.iter().map(condition).collect()
    }

    #[inline(always)]
    pub fn holds(&self, values: &Values, item: usize) -> bool {
        match self.listed {
            None => self.takes(values.get(self.slot, item)),
            Some(Listed { list, is_by_item, .. }) => {
                values.list(list, is_by_item.then_some(item)).iter().any(|value| self.takes(value))
            }
        }
    }

    #[inline(always)]
    fn takes(&self, value: Value) -> bool {
        let spare = &mut String::new();
        let found = value.canonical(spare);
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
