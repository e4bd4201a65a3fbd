//! Reads JSON in a single pass, without building its values.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};

use crate::decode::values::{Kind, within};
use crate::decode::walk::{Place, deeper, malformed};
use crate::engine::Rejection;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn read<P: Place>(payload: &[u8], root: &P, found: &mut P::Found) -> Result<(), Rejection> {
    walk(payload.strip_prefix(BYTE_ORDER_MARK).unwrap_or(payload), root, |place, kind, bytes, _| {
        place.set(found, kind, bytes)
    })
}

/// Reports every value with where it lies in the text. An array or an object is reported as it opens.
pub fn walk<P: Place>(
    text: &[u8],
    root: &P,
    report: impl FnMut(&P, Kind, &[u8], Range<usize>),
) -> Result<(), Rejection> {
    // Python writes bare NaN and Infinity, often in fields that nobody reads.
    let mut walker = Walker { json: Jiter::new(text).with_allow_inf_nan(), text, report, places: PhantomData };
    let first = walker.json.peek()?;
    walker.value(first, root, 0)?;
    Ok(walker.json.finish()?)
}

impl From<JiterError> for Rejection {
    fn from(_: JiterError) -> Self {
        malformed("is not valid JSON")
    }
}

struct Walker<'a, P, F> {
    json: Jiter<'a>,
    text: &'a [u8],
    report: F,
    places: PhantomData<P>,
}

impl<P: Place, F: FnMut(&P, Kind, &[u8], Range<usize>)> Walker<'_, P, F> {
    #[inline(always)]
    fn value(&mut self, first: Peek, place: &P, depth: usize) -> Result<(), Rejection> {
        let (start, json) = (self.json.current_index(), &mut self.json);
        let kind = match first {
            Peek::Object | Peek::Array => return self.nested(first, place, deeper(depth)?),
            Peek::String => json.known_bytes().map(|_| Kind::Text),
            Peek::True | Peek::False => json.known_bool(first).map(|_| Kind::Text),
            Peek::Null => json.known_null().map(|()| Kind::Null),
            _ => json.known_number_bytes(first).map(|_| Kind::Number),
        }?;
        let end = json.current_index();
        let bytes = match &self.text[start..end] {
            _ if !place.is_wanted() || kind == Kind::Null => Cow::Borrowed(&[][..]),
            [b'"', raw @ .., _] => unescaped(raw),
            bare => bare.into(),
        };
        (self.report)(place, kind, &bytes, start..end);
        Ok(())
    }

    fn nested(&mut self, first: Peek, place: &P, depth: usize) -> Result<(), Rejection> {
        let start = self.json.current_index();
        if first == Peek::Object {
            (self.report)(place, Kind::Object, b"", start..start);
            let mut next = self.json.next_object_bytes()?.map(|key| within(self.text, key));
            while let Some(key) = next {
                let raw = &self.text[key.clone()];
                if place.wants_keys() {
                    (self.report)(place, Kind::Key, &unescaped(raw), key);
                }
                let first = self.json.peek()?;
                self.value(first, &member(place, raw), depth)?;
                next = self.json.next_key_bytes()?.map(|key| within(self.text, key));
            }
        } else {
            (self.report)(place, Kind::Array, b"", start..start);
            let (mut next, mut index) = (self.json.known_array()?, 0);
            while let Some(first) = next {
                self.value(first, &place.element(index), depth)?;
                (next, index) = (self.json.array_step()?, index + 1);
            }
        }
        Ok(())
    }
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
