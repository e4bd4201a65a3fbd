//! `[$row]`: the part of a flattened tensor that belongs to one element of `each`.

use super::values::{Kind, Slot, Values, parse_number};
use crate::config::Step;

pub struct Tensor {
    pub data: Slot,
    /// The lists named `shape` beside the data and beside what holds it, the nearest first.
    shapes: Vec<Slot>,
    column: Option<usize>,
    slot: Slot,
    list: Option<Slot>,
}

impl Tensor {
    /// `row` is the position of `[$row]` among the steps. Adds the `routes` that it needs.
    pub fn new(
        steps: &[Step],
        row: usize,
        (slot, list): (Slot, Option<Slot>),
        values: &mut Values,
        routes: &mut Vec<(Vec<Step>, Slot, usize)>,
    ) -> Self {
        let mut list_at = |steps: Vec<Step>| {
            let (list, entering) = (values.add_list(), steps.len() + 1);
            routes.push((steps, list, entering));
            list
        };
        let beside = |length: usize| [&steps[..length], &[Step::Key("shape".into())]].concat();
        let members = (0..row).rev().take_while(|&length| matches!(steps[length], Step::Key(_)));
        let shapes = members.map(|length| list_at(beside(length))).collect();
        let column = if let [.., Step::Index(column)] = steps[row..] { Some(column) } else { None };
        Self { data: list_at(steps[..row].to_vec()), shapes, column, slot, list }
    }

    /// Deals the data out to so many `items`. Where it does not fit them, each gets an empty array.
    pub fn split(&self, values: &mut Values, items: usize) {
        let length = values.list(self.data, None).iter().len();
        let rows = self.shapes.iter().find_map(|&shape| values.list(shape, None).iter().next());
        let rows = rows.and_then(|rows| parse_number(rows.bytes)).filter(|&rows| rows >= 0.0);
        let fits = items > 0 && length.is_multiple_of(items) && rows.is_none_or(|rows| rows == items as f64);
        let width = if fits { length / items } else { 0 };
        for item in (0..items).filter(|_| length > 0) {
            let start = item * width;
            let row = match self.column {
                Some(column) => start + column.min(width)..start + width.min(column + 1),
                None => start..start + width,
            };
            values.set(&[self.slot], item, Kind::Array, b"");
            match self.list {
                Some(list) => values.copy_from_list(self.data, row, list, item),
                None if row.len() == 1 => values.copy_from_list(self.data, row, self.slot, item),
                None => {}
            }
        }
    }
}
