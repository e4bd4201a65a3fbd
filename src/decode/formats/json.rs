use std::borrow::Cow;

use jiter::{Jiter, JiterError, Peek};

use crate::decode::values::Kind;
use crate::decode::walk::{Place, deeper, malformed};
use crate::engine::Rejection;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn read<P: Place>(payload: &[u8], root: &P, found: &mut P::Found) -> Result<(), Rejection> {
    // Python writes bare NaN and Infinity, often in fields that nobody reads.
    let mut json = Jiter::new(payload.strip_prefix(BYTE_ORDER_MARK).unwrap_or(payload)).with_allow_inf_nan();
    let first = json.peek()?;
    value(&mut json, first, root, 0, found)?;
    Ok(json.finish()?)
}

impl From<JiterError> for Rejection {
    fn from(_: JiterError) -> Self {
        malformed("is not valid JSON")
    }
}

#[inline(always)]
fn value<P: Place>(
    json: &mut Jiter,
    first: Peek,
    place: &P,
    depth: usize,
    found: &mut P::Found,
) -> Result<(), Rejection> {
    match first {
        Peek::Object | Peek::Array => return nested(json, first, place, deeper(depth)?, found),
        Peek::String if place.is_wanted() => place.set(found, Kind::Text, &unescaped(json.known_bytes()?)),
        Peek::String => drop(json.known_bytes()?),
        Peek::True | Peek::False => {
            place.set(found, Kind::Text, if json.known_bool(first)? { b"true" } else { b"false" })
        }
        Peek::Null => {
            json.known_null()?;
            place.set(found, Kind::Null, b"");
        }
        _ => place.set(found, Kind::Number, json.known_number_bytes(first)?),
    }
    Ok(())
}

#[inline(always)]
fn member<P: Place>(object: &P, key: &[u8]) -> P {
    match object.key(key) {
        member if object.is_wanted() && !member.is_wanted() && has_escape(key) => object.key(&unescaped(key)),
        member => member,
    }
}

#[inline(always)]
fn has_escape(raw: &[u8]) -> bool {
    raw.iter().fold(false, |found, &byte| found | (byte == b'\\'))
}

/// Strings are taken raw, since few hold an escape. One that is not valid stays as it is.
#[inline(always)]
fn unescaped(raw: &[u8]) -> Cow<'_, [u8]> {
    let decode = || Some(Jiter::new(&[b"\"", raw, b"\""].concat()).next_str().ok()?.into());
    if has_escape(raw) { decode().map_or(raw.into(), Cow::Owned) } else { raw.into() }
}

fn nested<P: Place>(
    json: &mut Jiter,
    first: Peek,
    place: &P,
    depth: usize,
    found: &mut P::Found,
) -> Result<(), Rejection> {
    if first == Peek::Object {
        place.set(found, Kind::Object, b"");
        let mut next = json.next_object_bytes()?.map(|key| member(place, key));
        while let Some(inner) = next {
            let first = json.peek()?;
            value(json, first, &inner, depth, found)?;
            next = json.next_key_bytes()?.map(|key| member(place, key));
        }
    } else {
        place.set(found, Kind::Array, b"");
        let (mut next, mut index) = (json.known_array()?, 0);
        while let Some(first) = next {
            value(json, first, &place.element(index), depth, found)?;
            (next, index) = (json.array_step()?, index + 1);
        }
    }
    Ok(())
}
