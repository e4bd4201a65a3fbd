//! The configured paths as one tree, so that a record is read in a single pass.

use super::values::Slot;
use crate::config::Step;

#[derive(Debug, Default)]
pub struct Node {
    /// The fields that end here.
    pub slots: Vec<Slot>,
    keys: Vec<(String, Node)>,
    indexes: Vec<(usize, Node)>,
    every: Option<Box<Node>>,
}

impl Node {
    pub fn new(paths: &[(&[Step], Slot)]) -> Self {
        let below = |leads_there: &dyn Fn(&Step) -> bool| {
            let rests = paths.iter().filter_map(|&(steps, slot)| {
                steps.split_first().filter(|(step, _)| leads_there(step)).map(|(_, rest)| (rest, slot))
            });
            Self::new(&rests.collect::<Vec<_>>())
        };
        let mut node = Self::default();
        for (position, &(steps, slot)) in paths.iter().enumerate() {
            match steps.first() {
                None => node.slots.push(slot),
                first if paths[..position].iter().any(|(earlier, _)| earlier.first() == first) => {}
                Some(step @ Step::Key(key)) => node.keys.push((key.clone(), below(&|other| other == step))),
                Some(step @ &Step::Index(index)) => {
                    node.indexes.push((index, below(&|other| other == step || *other == Step::Item)))
                }
                Some(Step::Item) => node.every = Some(Box::new(below(&|other| *other == Step::Item))),
            }
        }
        node
    }

    #[inline]
    pub fn key(&self, name: &[u8]) -> Option<&Self> {
        // Keys are too short for a call to `memcmp` to pay.
        let same = |key: &str| key.len() == name.len() && key.bytes().zip(name).all(|(one, &other)| one == other);
        self.keys.iter().find(|(key, _)| same(key)).map(|(_, node)| node)
    }

    /// The node of an array's element, and the element of `each` that its values belong to.
    #[inline]
    pub fn element(&self, index: usize, item: usize) -> (Option<&Self>, usize) {
        let node = self.indexes.iter().find(|(wanted, _)| *wanted == index).map(|(_, node)| node);
        (node.or(self.every.as_deref()), if self.every.is_some() { index } else { item })
    }
}
