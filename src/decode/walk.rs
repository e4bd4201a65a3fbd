//! What a format's reader reports to as it passes through a record.

use std::collections::BTreeMap;

use super::paths::Node;
use super::values::{Kind, Slot, Values};
use crate::engine::{Part, Reason, Rejection};

const MAX_DEPTH: usize = 64;
/// The most elements that `each` takes from one record.
pub const MAX_ITEMS: usize = 1_000_000;

pub fn malformed(detail: &'static str) -> Rejection {
    Reason::Malformed.at(Part::Record, detail)
}

/// A place in a record.
pub trait Place: Clone {
    type Found;
    fn key(&self, name: &[u8]) -> Self;
    fn element(&self, index: usize) -> Self;
    /// Whether anything at or below this place is read.
    fn is_wanted(&self) -> bool;
    fn set(&self, found: &mut Self::Found, kind: Kind, bytes: &[u8]);
}

/// Guards the stack on the way into an array or an object.
pub fn deeper(depth: usize) -> Result<usize, Rejection> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(malformed("is nested over 64 deep")) }
}

/// Picks out the configured paths.
#[derive(Clone, Copy)]
pub struct Pick<'a> {
    node: Option<&'a Node>,
    item: usize,
}

impl<'a> Pick<'a> {
    pub fn root(node: &'a Node) -> Self {
        Self { node: Some(node), item: 0 }
    }

    /// Where a value at this place is kept, and the element of `each` that it belongs to.
    pub fn destination(&self) -> (&'a [Slot], usize) {
        (self.node.map_or(&[], |node| &node.slots), self.item)
    }
}

impl Place for Pick<'_> {
    type Found = Values;

    #[inline]
    fn key(&self, name: &[u8]) -> Self {
        Self { node: self.node.and_then(|node| node.key(name)), item: self.item }
    }

    #[inline]
    fn element(&self, index: usize) -> Self {
        let (node, item) = self.node.map_or((None, 0), |node| node.element(index, self.item));
        // One element past the limit shows that it was passed.
        Self { node: node.filter(|_| item <= MAX_ITEMS), item }
    }

    #[inline]
    fn is_wanted(&self) -> bool {
        self.node.is_some()
    }

    #[inline(always)]
    fn set(&self, values: &mut Values, kind: Kind, bytes: &[u8]) {
        if let Some(node) = self.node {
            values.set(&node.slots, self.item, kind, bytes);
        }
    }
}

/// Lists the paths that a record has, for messages about the ones that it lacks.
#[derive(Clone)]
pub struct Survey(Option<String>);

/// How often each path held a value.
pub type Surveyed = BTreeMap<String, usize>;

impl Survey {
    const MAX_PATHS: usize = 300;
    const MAX_PATH_BYTES: usize = 200;

    pub fn root() -> Self {
        Self(Some(String::new()))
    }

    fn below(&self, step: impl FnOnce() -> Option<String>) -> Self {
        Self(
            self.0
                .as_ref()
                .and_then(|path| Some(format!("{path}{}", step()?)))
                .filter(|path| path.len() <= Self::MAX_PATH_BYTES),
        )
    }
}

impl Place for Survey {
    type Found = Surveyed;

    fn key(&self, name: &[u8]) -> Self {
        let name = String::from_utf8_lossy(name);
        self.below(|| Some(if name.contains(['.', '[']) { format!("[\"{name}\"]") } else { format!(".{name}") }))
    }

    fn element(&self, index: usize) -> Self {
        self.below(|| (index < 2).then(|| format!("[{index}]")))
    }

    fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    fn set(&self, paths: &mut Surveyed, kind: Kind, _: &[u8]) {
        if let Some(path) = self.0.as_ref().map(|path| path.trim_start_matches('.'))
            && !matches!(kind, Kind::Array | Kind::Object)
            && (paths.len() < Self::MAX_PATHS || paths.contains_key(path))
        {
            *paths.entry(path.into()).or_default() += 1;
        }
    }
}
