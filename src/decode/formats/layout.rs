//! A short cut for JSON. A producer writes the same keys in the same order every time, so a record
//! is first held against the text around an earlier one's values, which is far quicker than parsing.
//!
//! A layout takes only what the parser would read the same way. All else is left to the parser.

use std::ops::Range;

use wide::u8x16;

use super::json;
use crate::decode::paths::Node;
use crate::decode::values::{Kind, Slot, Values};
use crate::decode::walk::Pick;

const LANES: usize = 16;
const MAX_LAYOUTS: usize = 4;
const MAX_RECORD_BYTES: usize = 1 << 16;
const LEARN_EVERY_MISSES: u32 = 32;
/// When misses outnumber hits by this much, no layout is tried for a while.
const PATIENCE: u32 = 100;
const REST_RECORDS: u32 = 5000;

#[derive(Default)]
pub struct Layouts {
    known: Vec<Layout>,
    misses: u32,
    excess_misses: u32,
    resting: u32,
}

impl Layouts {
    /// False if the record fits none, and then `values` holds nothing of use.
    #[inline]
    pub fn read(&mut self, record: &[u8], values: &mut Values) -> bool {
        let worth_trying = self.resting == 0 && record.len() <= MAX_RECORD_BYTES;
        let fits = worth_trying && self.known.iter().any(|layout| layout.read(record, values).is_some());
        self.excess_misses = self.excess_misses.saturating_sub(fits.into());
        fits
    }

    /// For a record that fitted none. Its JSON is the `body` that it ends with.
    pub fn missed(&mut self, record: &[u8], body: &[u8], tree: &Node) {
        if self.resting > 0 {
            self.resting -= 1;
            return;
        }
        if self.misses.is_multiple_of(LEARN_EVERY_MISSES)
            && record.len() <= MAX_RECORD_BYTES
            && let Some(layout) = Layout::learn(record, body, tree).filter(|layout| !self.known.contains(layout))
        {
            self.known.insert(0, layout);
            self.known.truncate(MAX_LAYOUTS);
        }
        self.misses = self.misses.wrapping_add(1);
        self.excess_misses += 1;
        if self.excess_misses > PATIENCE {
            (self.resting, self.excess_misses) = (REST_RECORDS, 0);
        }
    }
}

#[derive(PartialEq)]
struct Layout(Vec<Step>);

/// Some fixed text, and what follows it.
#[derive(PartialEq)]
struct Step {
    text: [u8; LANES],
    length: usize,
    then: Then,
    slots: Box<[Slot]>,
    item: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Then {
    Nothing,
    Scalar,
    /// The start of an array or an object that a path ends at.
    Nested(Kind),
}

impl Layout {
    fn learn(record: &[u8], body: &[u8], tree: &Node) -> Option<Self> {
        let (mut layout, mut done, framing) = (Self(Vec::new()), 0, record.len() - body.len());
        json::walk(body, &Pick::root(tree), |place, kind, _, value| {
            let (slots, item) = place.destination();
            let then = if value.is_empty() { Then::Nested(kind) } else { Then::Scalar };
            if then == Then::Scalar || !slots.is_empty() {
                layout.push(&record[done..framing + value.start], then, slots, item);
                done = framing + value.end;
            }
        })
        .ok()?;
        layout.push(&record[done..], Then::Nothing, &[], 0);
        Some(layout)
    }

    fn push(&mut self, text: &[u8], then: Then, slots: &[Slot], item: usize) {
        let (head, last) = text.split_at(text.len().saturating_sub(1) / LANES * LANES);
        head.chunks(LANES).for_each(|part| self.push(part, Then::Nothing, &[], 0));
        let text = std::array::from_fn(|lane| last.get(lane).copied().unwrap_or(0));
        self.0.push(Step { text, length: last.len(), then, slots: slots.into(), item });
    }

    #[inline]
    fn read(&self, record: &[u8], values: &mut Values) -> Option<()> {
        let (bytes, spans) = values.hold(record, &[0; LANES]);
        let (text, mut at) = (Text { bytes }, 0);
        for step in &self.0 {
            if text.lanes(at)?.simd_eq(u8x16::from_array(step.text)).to_bitmask() | u32::MAX << step.length != u32::MAX
            {
                return None;
            }
            at += step.length;
            let (kind, bytes) = match step.then {
                Then::Nothing => continue,
                Then::Scalar => text.scalar(&mut at)?,
                Then::Nested(kind) => (kind, 0..0),
            };
            spans.set(&step.slots, step.item, kind, bytes);
        }
        (at == record.len()).then_some(())
    }
}

/// How many lanes are set before the first that is not.
#[inline(always)]
fn leading(lanes: u8x16) -> usize {
    lanes.to_bitmask().trailing_ones() as usize
}

/// A record with zeros after it, so that it can be read 16 bytes at a time up to its end.
struct Text<'a> {
    bytes: &'a [u8],
}

impl Text<'_> {
    #[inline(always)]
    fn lanes(&self, at: usize) -> Option<u8x16> {
        self.bytes.get(at..)?.first_chunk().copied().map(u8x16::from_array)
    }

    /// Where the run of bytes that pass the test ends.
    #[inline(always)]
    fn run_end(&self, mut at: usize, passes: impl Fn(u8x16) -> u8x16) -> Option<usize> {
        loop {
            let length = leading(passes(self.lanes(at)?));
            if length < LANES {
                return Some(at + length);
            }
            at += LANES;
        }
    }

    #[inline(always)]
    fn digits_end(&self, start: usize) -> Option<usize> {
        let end = self.run_end(start, |lanes| (lanes - u8x16::splat(b'0')).simd_lt(u8x16::splat(10)))?;
        (1..100).contains(&(end - start)).then_some(end)
    }

    /// Passes over a number, a word, or a string without escapes, and says where its content lies.
    #[inline(always)]
    fn scalar(&self, at: &mut usize) -> Option<(Kind, Range<usize>)> {
        let start = *at;
        let (kind, end) = match self.bytes.get(start..)? {
            [b'"', ..] => {
                let end = self.run_end(start + 1, |lanes| {
                    let is = |byte| lanes.simd_eq(u8x16::splat(byte));
                    !(is(b'"') | is(b'\\') | lanes.simd_lt(u8x16::splat(b' ')))
                })?;
                *at = end + 1;
                return (*self.bytes.get(end)? == b'"').then_some((Kind::Text, start + 1..end));
            }
            [b'0'..=b'9', ..] => (Kind::Number, self.number_end(start)?),
            [b'-', ..] => (Kind::Number, self.number_end(start + 1)?),
            [b't', b'r', b'u', b'e', ..] => (Kind::Text, start + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Kind::Text, start + 5),
            [b'n', b'u', b'l', b'l', ..] => (Kind::Null, start + 4),
            _ => return None,
        };
        *at = end;
        Some((kind, if kind == Kind::Null { 0..0 } else { start..end }))
    }

    #[inline(always)]
    fn number_end(&self, start: usize) -> Option<usize> {
        let mut end = self.digits_end(start)?;
        if (end > start + 1) & (self.bytes[start] == b'0') {
            return None;
        }
        if self.bytes.get(end) == Some(&b'.') {
            end = self.digits_end(end + 1)?;
        }
        match self.bytes[end..] {
            [b'e' | b'E', b'+' | b'-', ..] => self.digits_end(end + 2),
            [b'e' | b'E', ..] => self.digits_end(end + 1),
            _ => Some(end),
        }
    }
}
