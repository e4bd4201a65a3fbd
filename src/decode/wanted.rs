//! The fields that a task reads, and the slots that their values go to.

use anyhow::{Result, ensure};

use super::paths::{Node, Route};
use super::tensor::Tensor;
use super::values::{Slot, Values};
use crate::config::{Field, Step, steps};

/// What a field may hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Plain,
    /// Also an array of one element, which stands for that element.
    Wrapped,
    /// An array, also as JSON in a string.
    Array,
    /// An array or an object, with all that is in it.
    List,
    /// These three are `Plain`, `Wrapped` and `List` for quantities, whose floats need not become text.
    Number,
    WrappedNumber,
    Numbers,
}

impl Shape {
    pub fn is_list(self) -> bool {
        matches!(self, Self::List | Self::Numbers)
    }

    fn takes_floats(self) -> bool {
        matches!(self, Self::Number | Self::WrappedNumber | Self::Numbers)
    }
}

/// Where a field that is a list is kept.
#[derive(Clone, Copy)]
pub struct Listed {
    /// What the path holds, as far as its first `[*]`.
    pub root: Slot,
    pub list: Slot,
    /// Whether it depends on the element of `each`.
    pub is_by_item: bool,
}

pub struct WantedField {
    pub field: Field,
    shape: Shape,
    pub slot: Slot,
    list: Option<Slot>,
}

#[derive(Default)]
pub struct Wanted {
    pub fields: Vec<WantedField>,
    pub values: Values,
}

impl Wanted {
    pub fn slot(&mut self, field: Field, shape: Shape) -> Slot {
        self.wanted(field, shape).slot
    }

    pub fn listed(&mut self, field: Field, shape: Shape) -> Listed {
        let wanted = self.wanted(field, shape);
        Listed { root: wanted.slot, list: wanted.list.unwrap_or(wanted.slot), is_by_item: wanted.field.needs_each() }
    }

    fn wanted(&mut self, field: Field, shape: Shape) -> &WantedField {
        let position = self.fields.iter().position(|wanted| (&wanted.field, wanted.shape) == (&field, shape));
        let position = position.unwrap_or_else(|| {
            let (slot, list) =
                (self.values.add_slot(field.needs_each()), shape.is_list().then(|| self.values.add_list()));
            self.fields.push(WantedField { field, shape, slot, list });
            self.fields.len() - 1
        });
        &self.fields[position]
    }

    /// The paths of the payload, as they were written.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().filter_map(|wanted| if let Field::Path(path) = &wanted.field { Some(&**path) } else { None })
    }

    /// The tree of the payload's paths, and its tensors. `steps_of` gives `None` for a path that no record can have.
    pub fn payload_tree(
        &mut self,
        steps_of: impl Fn(&str) -> Result<Option<Vec<Step>>>,
    ) -> Result<(Node, Vec<Tensor>)> {
        self.tree(|field| if let Field::Path(path) = field { steps_of(path) } else { Ok(None) })
    }

    pub fn key_tree(&mut self) -> Result<Node> {
        Ok(self.tree(|field| if let Field::InKey(path) = field { steps(path).map(Some) } else { Ok(None) })?.0)
    }

    fn tree(&mut self, steps_of: impl Fn(&Field) -> Result<Option<Vec<Step>>>) -> Result<(Node, Vec<Tensor>)> {
        let (mut routes, mut tensors) = (Vec::<(Vec<Step>, Slot, usize)>::new(), Vec::new());
        let mut quantities = Vec::new();
        for &WantedField { ref field, shape, slot, list } in &self.fields {
            let Some(steps) = steps_of(field)? else { continue };
            let (length, every) = (steps.len(), steps.iter().position(|step| *step == Step::All));
            ensure!(
                every.is_none() || list.is_some(),
                "{field} gives many values where one is needed; name one element, or use `each` and [$index]"
            );
            quantities.extend([slot].into_iter().chain(list).filter(|_| shape.takes_floats()));
            let then = |index| [&steps[..], &[Step::Index(index)]].concat();
            if let Some(row) = steps.iter().position(|step| *step == Step::Row) {
                let tensor = tensors.push_mut(Tensor::new(&steps, row, (slot, list), &mut self.values, &mut routes));
                quantities.extend(shape.takes_floats().then_some(tensor.data));
            } else if let Some(list) = list {
                let root = every.unwrap_or(length);
                routes.push((steps[..root].to_vec(), slot, root + 1));
                routes.push((steps, list, length + usize::from(every.is_none())));
            } else {
                if let Some(surplus) = slot.surplus().filter(|_| matches!(shape, Shape::Wrapped | Shape::WrappedNumber))
                {
                    routes.extend([(then(0), slot, 0), (then(1), surplus, 0)]);
                }
                routes.push((steps, slot, length + usize::from(shape == Shape::Array)));
            }
        }
        let routes = routes.iter().map(|&(ref steps, slot, entering)| Route { steps, slot, entering });
        let mut tree = Node::new(&Vec::from_iter(routes));
        tree.accept_floats(&quantities);
        Ok((tree, tensors))
    }
}
