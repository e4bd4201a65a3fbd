//! The configured paths as one tree, so that a record is read in a single pass.

use super::values::Slot;
use crate::config::Step;

/// Where the values at the end of some steps are kept.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub steps: &'a [Step],
    pub slot: Slot,
    /// How many of the steps may lead into a string that holds JSON.
    pub entering: usize,
}

#[derive(Debug, Default)]
pub struct Node {
    /// The fields that end here, and the lists that take in all that is here.
    pub slots: Vec<Slot>,
    /// Those lists.
    pub lists: Vec<Slot>,
    /// Empty unless a string here is read as JSON. Then, the fields that depend on it.
    pub dependents: Vec<Slot>,
    /// Whether every field here is a quantity.
    pub takes_floats: bool,
    keys: Vec<(String, Node)>,
    indexes: Vec<(usize, Node)>,
    every: Option<Box<Node>>,
    /// Whether the elements here are those of `each`.
    has_items: bool,
    /// For what only lists take in. Below it, it stands for itself.
    rest: Option<Box<Node>>,
    is_rest: bool,
}

impl Node {
    pub fn new(routes: &[Route]) -> Self {
        Self::within(routes, &[])
    }

    fn within(routes: &[Route], outer_lists: &[Slot]) -> Self {
        let ending = routes.iter().filter(|route| route.steps.is_empty()).map(|route| route.slot);
        let slots = Vec::from_iter(ending.chain(outer_lists.iter().copied()));
        let lists = Vec::from_iter(slots.iter().copied().filter(|slot| matches!(slot, Slot::List(_))));
        let below = |leads_there: &dyn Fn(&Step) -> bool| {
            let rests = routes.iter().filter_map(|route| {
                let steps = route.steps.split_first().filter(|(step, _)| leads_there(step))?.1;
                Some(Route { steps, entering: route.entering.saturating_sub(1), ..*route })
            });
            Self::within(&rests.collect::<Vec<_>>(), &lists)
        };
        let is_any = |step: &Step| matches!(step, Step::Item | Step::All);
        let rest = || Self { slots: lists.clone(), lists: lists.clone(), is_rest: true, ..Self::default() };
        let mut node = Self {
            dependents: routes.iter().filter(|route| route.entering > 0).map(|route| route.slot).collect(),
            has_items: routes.iter().any(|route| route.steps.first() == Some(&Step::Item)),
            rest: (!lists.is_empty()).then(|| Box::new(rest())),
            ..Self::default()
        };
        for (position, route) in routes.iter().enumerate() {
            match route.steps.first() {
                None => {}
                first if routes[..position].iter().any(|earlier| earlier.steps.first() == first) => {}
                Some(step @ Step::Key(key)) => node.keys.push((key.clone(), below(&|other| other == step))),
                Some(step @ &Step::Index(index)) => {
                    node.indexes.push((index, below(&|other| other == step || is_any(other))))
                }
                Some(_) => node.every = Some(Box::new(below(&is_any))),
            }
        }
        Self { slots, lists, ..node }
    }

    pub fn accept_floats(&mut self, quantities: &[Slot]) {
        self.takes_floats = self.slots.iter().all(|slot| quantities.contains(slot));
        let (keys, indexes) =
            (self.keys.iter_mut().map(|key| &mut key.1), self.indexes.iter_mut().map(|index| &mut index.1));
        let others = self.every.as_deref_mut().into_iter().chain(self.rest.as_deref_mut());
        keys.chain(indexes).chain(others).for_each(|node| node.accept_floats(quantities));
    }

    #[inline(always)]
    fn rest(&self) -> Option<&Self> {
        if self.is_rest { Some(self) } else { self.rest.as_deref() }
    }

    #[inline]
    pub fn key(&self, name: &[u8]) -> Option<&Self> {
        // Keys are too short for a call to `memcmp` to pay.
        let same = |key: &str| key.len() == name.len() && key.bytes().zip(name).all(|(one, &other)| one == other);
        self.keys.iter().find(|(key, _)| same(key)).map(|(_, node)| node).or_else(|| self.rest())
    }

    /// The node of an array's element, and the element of `each` that its values belong to.
    #[inline]
    pub fn element(&self, index: usize, item: usize) -> (Option<&Self>, usize) {
        let node = self.indexes.iter().find(|(wanted, _)| *wanted == index).map(|(_, node)| node);
        (node.or(self.every.as_deref()).or_else(|| self.rest()), if self.has_items { index } else { item })
    }
}
