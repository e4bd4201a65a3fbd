//! Kafka keys, as text whichever serializer wrote them.

use anyhow::Result;

use super::formats::{Fault, Reader, json};
use super::paths::{Node, Route};
use super::values::{Kind, Values};
use super::walk::{Pick, Place};
use crate::config::{Format, Registry};

pub struct Keys {
    /// Without a registry, for JSON alone.
    reader: Reader,
    /// Takes a key that is one plain value.
    whole: Node,
    values: Values,
}

/// JSON serializers put quotes around a key that is text.
#[inline(always)]
pub fn unquoted(key: &[u8]) -> &[u8] {
    if let [b'"', inner @ .., b'"'] = key { inner } else { key }
}

/// Text starts with no control character, and every schema's id and nearly every binary integer does.
#[inline(always)]
pub fn is_binary(key: &[u8]) -> bool {
    key.first().is_some_and(|&byte| byte < b' ' || byte == 0xff)
}

impl Keys {
    pub fn new(registry: Option<&Registry>) -> Result<Self> {
        let mut values = Values::default();
        let whole = Node::new(&[Route { steps: &[], slot: values.add_slot(false), entering: 0 }]);
        let reader = Reader::new(if registry.is_some() { &Format::Avro } else { &Format::Json }, registry)?;
        Ok(Self { reader, whole, values })
    }

    /// Reports a key that is JSON, or has a registered schema. False for any other.
    pub fn walk<P: Place>(&mut self, key: &[u8], root: &P, found: &mut P::Found) -> Result<bool> {
        read(&mut self.reader, key, root, found)
    }

    /// Replaces `text` with a binary key's one value, or else with its bytes.
    pub fn spell(&mut self, key: &[u8], text: &mut Vec<u8>) -> Result<()> {
        self.values.clear();
        let is_read = read(&mut self.reader, key, &Pick::root(&self.whole), &mut self.values)?;
        let (value, mut digits) = (self.values.get(self.whole.slots[0], 0), itoa::Buffer::new());
        let spelt = match *key {
            _ if is_read && matches!(value.kind, Kind::Text | Kind::Number) => value.bytes,
            _ if is_read => key,
            [a, b, c, d] => digits.format(i32::from_be_bytes([a, b, c, d])).as_bytes(),
            _ => key.try_into().map_or(key, |long| digits.format(i64::from_be_bytes(long)).as_bytes()),
        };
        spelt.clone_into(text);
        Ok(())
    }
}

fn read<P: Place>(reader: &mut Reader, key: &[u8], root: &P, found: &mut P::Found) -> Result<bool> {
    let read = match key {
        _ if !is_binary(key) => return Ok(json::read(key, root, found).is_ok()),
        // A long looks like a schema's id too. No registry gives out 0, and few get past a million.
        [0, 0, 0, 0, 0, ..] | [0, 1..=0xff, _, _, _, _, _, _] | [0, 0, 0x10..=0xff, _, _, _, _, _] => return Ok(false),
        _ => reader.read(key, &(), root, found),
    };
    match read {
        Err(Fault::Unavailable(error)) => Err(error),
        other => Ok(other.is_ok()),
    }
}
