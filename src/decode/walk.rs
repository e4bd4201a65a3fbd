//! What a format's reader reports to as it passes through a record.

use std::collections::BTreeMap;

use super::formats::json;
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

    /// False where a float is needed as text, as for a class or an id.
    fn try_set_float(&self, _found: &mut Self::Found, _value: impl FnOnce() -> f64) -> bool {
        false
    }

    /// Whether the names of the members here are to be set too, each as a `Kind::Key`.
    fn wants_keys(&self) -> bool {
        false
    }

    /// The place of a member whose value comes next.
    #[inline(always)]
    fn member(&self, found: &mut Self::Found, name: &[u8]) -> Self {
        if self.wants_keys() {
            self.set(found, Kind::Key, name);
        }
        self.key(name)
    }
}

#[inline(always)]
pub fn may_hold_json(kind: Kind, bytes: &[u8]) -> bool {
    matches!(kind, Kind::Text | Kind::Cell) && matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..])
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
    pub fn destination(&self, kind: Kind) -> (&'a [Slot], usize) {
        (self.node.map_or(&[], |node| if kind == Kind::Key { &node.lists } else { &node.slots }), self.item)
    }

    /// Whether a string here is read as JSON.
    #[inline(always)]
    pub fn enters_text(&self) -> bool {
        self.node.is_some_and(|node| !node.dependents.is_empty())
    }

    #[inline(never)]
    fn enter(&self, node: &Node, values: &mut Values, kind: Kind, text: &[u8]) {
        if !may_hold_json(kind, text) {
            return values.set(&node.slots, self.item, kind, text);
        }
        if json::read(text, self, values).is_err() {
            values.set_broken(&node.dependents, self.item, text);
        }
        // A field that ends here has the text, unless it is a list or needs an array.
        for slot in node.slots.iter().filter(|slot| !node.dependents.contains(slot)) {
            values.set(&[*slot], self.item, kind, text);
        }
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
        match self.node {
            Some(node) if !node.dependents.is_empty() && kind != Kind::Key => self.enter(node, values, kind, bytes),
            _ => values.set(self.destination(kind).0, self.item, kind, bytes),
        }
    }

    #[inline(always)]
    fn try_set_float(&self, values: &mut Values, value: impl FnOnce() -> f64) -> bool {
        let node = self.node.filter(|node| node.takes_floats);
        node.map(|node| values.set_float(&node.slots, self.item, value())).is_some()
    }

    #[inline(always)]
    fn wants_keys(&self) -> bool {
        self.node.is_some_and(|node| !node.lists.is_empty())
    }
}

/// Lists the paths that a record has, for messages about the ones that it lacks.
#[derive(Clone)]
pub struct Survey(Option<String>);

/// By path, the first of the values that it held.
pub type Surveyed = BTreeMap<String, Vec<String>>;

impl Survey {
    const MAX_PATHS: usize = 300;
    const MAX_PATH_BYTES: usize = 200;
    const MAX_VALUES: usize = 10_000;
    const MAX_VALUE_BYTES: usize = 80;

    pub fn root() -> Self {
        Self(Some(String::new()))
    }

    pub fn key_root() -> Self {
        Self(Some("$key".into()))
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

    fn set(&self, paths: &mut Surveyed, kind: Kind, bytes: &[u8]) {
        if self.is_wanted() && may_hold_json(kind, bytes) && json::read(bytes, self, paths).is_ok() {
            return;
        }
        if let Some(path) = self.0.as_ref().map(|path| path.trim_start_matches('.'))
            && !matches!(kind, Kind::Array | Kind::Object)
            && (paths.len() < Self::MAX_PATHS || paths.contains_key(path))
        {
            let values = paths.entry(path.into()).or_default();
            if values.len() < Self::MAX_VALUES && kind != Kind::Null {
                values.push(String::from_utf8_lossy(&bytes[..bytes.len().min(Self::MAX_VALUE_BYTES)]).into());
            }
        }
    }
}
