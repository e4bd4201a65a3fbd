//! One spelling for an id, however a system writes it.

use std::borrow::Cow;

use uuid::Uuid;

use super::values::{Kind, Value};
use crate::engine::{Id, composed, from_exponent_form, unwrapped, without_zero_fraction};

/// Whether a part of an id may have another spelling. It is false for nearly all.
#[inline(always)]
fn may_be_respelt(text: &[u8]) -> bool {
    match text {
        [b'{' | b'[', ..] | [.., b')'] | [.., b'e' | b'E', b'+', _, _] => true,
        _ if text.len() == 36 => {
            text.iter().fold(false, |found, byte| found | byte.is_ascii_uppercase() | !byte.is_ascii())
        }
        _ => !text.is_ascii(),
    }
}

fn as_uuid(text: &[u8]) -> Option<Uuid> {
    Uuid::try_parse_ascii(text).ok().filter(|_| matches!(text.len(), 36 | 38))
}

#[inline(never)]
fn respelt(bytes: &[u8]) -> Cow<'_, [u8]> {
    let Ok(text) = str::from_utf8(bytes).map(unwrapped) else { return bytes.into() };
    let other = as_uuid(text.as_bytes()).map(String::from).or_else(|| Some(from_exponent_form(text)?.to_string()));
    other.unwrap_or_else(|| composed(text).into()).into_bytes().into()
}

/// Adds one part to an id. A binary key must not lose bytes that happen to be spaces.
#[inline(always)]
pub fn with_part(id: Id, part: Value) -> Id {
    match part.kind {
        Kind::Number => id.with(part.canonical(&mut String::new())),
        _ if may_be_respelt(part.bytes) => id.with(without_zero_fraction(&respelt(part.bytes))),
        _ => id.with(without_zero_fraction(part.bytes)),
    }
}

/// What stored format 1 may know an id by: its parts as they are written, or with its UUIDs in capitals.
pub fn former(parts: &[Value]) -> [Id; 3] {
    let spelt = |uuid_as: fn(Uuid) -> Option<String>| {
        parts.iter().fold(Id::default(), |id, &part| match as_uuid(part.bytes).and_then(uuid_as) {
            Some(uuid) => id.with(uuid.as_bytes()),
            None if part.kind == Kind::Number => with_part(id, part),
            None => id.with(without_zero_fraction(part.bytes)),
        })
    };
    [spelt(|_| None), spelt(|uuid| Some(format!("{uuid:X}"))), spelt(|uuid| Some(format!("{:X}", uuid.braced())))]
}

pub fn is_rounded_by_spreadsheet(id: &[u8]) -> bool {
    matches!(id, [b'1'..=b'9', b'.' | b',', digits @ .., b'E', b'+', b'1'..=b'9', b'0'..=b'9'] if digits.iter().all(u8::is_ascii_digit))
}
