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
}

/// Where a field with `Shape::List` is kept.
#[derive(Clone, Copy)]
pub struct Listed {
    /// What the path holds, as far as its first `[*]`.
    pub root: Slot,
    pub list: Slot,
    /// Whether it depends on the element of `each`.
    pub is_by_item: bool,
}

pub struct Wish {
    pub field: Field,
    shape: Shape,
    pub slot: Slot,
    list: Option<Slot>,
}

#[derive(Default)]
pub struct Wanted {
    pub wishes: Vec<Wish>,
    pub values: Values,
}

impl Wanted {
    pub fn slot(&mut self, field: Field, shape: Shape) -> Slot {
        self.wish(field, shape).slot
    }

    pub fn listed(&mut self, field: Field) -> Listed {
        let wish = self.wish(field, Shape::List);
        Listed { root: wish.slot, list: wish.list.unwrap_or(wish.slot), is_by_item: wish.field.needs_each() }
    }

    fn wish(&mut self, field: Field, shape: Shape) -> &Wish {
        let position = self.wishes.iter().position(|wish| (&wish.field, wish.shape) == (&field, shape));
        let position = position.unwrap_or_else(|| {
            let (slot, list) =
                (self.values.add_slot(field.needs_each()), (shape == Shape::List).then(|| self.values.add_list()));
            self.wishes.push(Wish { field, shape, slot, list });
            self.wishes.len() - 1
        });
        &self.wishes[position]
    }

    /// The paths of the payload, as they were written.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.wishes.iter().filter_map(|wish| if let Field::Path(path) = &wish.field { Some(&**path) } else { None })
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
        for &Wish { ref field, shape, slot, list } in &self.wishes {
            let Some(steps) = steps_of(field)? else { continue };
            let (length, every) = (steps.len(), steps.iter().position(|step| *step == Step::All));
            ensure!(
                every.is_none() || list.is_some(),
                "{field} gives many values where one is needed; name one element, or use `each` and [$index]"
            );
            let then = |index| [&steps[..], &[Step::Index(index)]].concat();
            if let Some(row) = steps.iter().position(|step| *step == Step::Row) {
                tensors.push(Tensor::new(&steps, row, (slot, list), &mut self.values, &mut routes));
            } else if let Some(list) = list {
                let root = every.unwrap_or(length);
                routes.push((steps[..root].to_vec(), slot, root + 1));
                routes.push((steps, list, length + usize::from(every.is_none())));
            } else {
                if let Some(surplus) = slot.surplus().filter(|_| shape == Shape::Wrapped) {
                    routes.extend([(then(0), slot, 0), (then(1), surplus, 0)]);
                }
                routes.push((steps, slot, length + usize::from(shape == Shape::Array)));
            }
        }
        let routes = routes.iter().map(|&(ref steps, slot, entering)| Route { steps, slot, entering });
        Ok((Node::new(&Vec::from_iter(routes)), tensors))
    }
}
