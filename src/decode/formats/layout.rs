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
    /// One that must not be a string, since that would be read as JSON.
    Bare,
    /// The text ends with a name of this length, which a list takes in.
    Key(u16),
    /// The start of an array or an object that a path ends at.
    Nested(Kind),
}

impl Layout {
    fn learn(record: &[u8], body: &[u8], tree: &Node) -> Option<Self> {
        let (mut layout, mut done, framing) = (Self(Vec::new()), 0, record.len() - body.len());
        let mut has_escaped_key = false;
        json::walk(body, &Pick::root(tree), |place, kind, bytes, value| {
            let ((slots, item), start, end) = (place.destination(kind), framing + value.start, framing + value.end);
            let (then, text_end) = match kind {
                Kind::Key => (Then::Key(value.len() as u16), end),
                _ if value.is_empty() => (Then::Nested(kind), start),
                _ => (if place.enters_text() { Then::Bare } else { Then::Scalar }, start),
            };
            has_escaped_key |= kind == Kind::Key && bytes.len() != value.len();
            if !matches!(then, Then::Nested(_)) || !slots.is_empty() {
                layout.push(&record[done..text_end], then, slots, item);
                done = end;
            }
        })
        .ok()?;
        layout.push(&record[done..], Then::Nothing, &[], 0);
        (!has_escaped_key).then_some(layout)
    }

    fn push(&mut self, text: &[u8], then: Then, slots: &[Slot], item: usize) {
        let (head, last) = text.split_at(text.len().saturating_sub(1) / LANES * LANES);
        head.chunks(LANES).for_each(|part| self.push(part, Then::Nothing, &[], 0));
        let text = std::array::from_fn(|lane| last.get(lane).copied().unwrap_or(0));
        self.0.push(Step { text, length: last.len(), then, slots: slots.into(), item });
    }

    #[inline]
    fn read(&self, record: &[u8], values: &mut Values) -> Option<()> {
        let (bytes, spans) = values.hold(record, &[0; 2 * LANES]);
        let (text, mut at) = (Text { bytes }, 0);
        for step in &self.0 {
            if text.lanes(at)?.simd_eq(u8x16::from_array(step.text)).to_bitmask() | u32::MAX << step.length != u32::MAX
            {
                return None;
            }
            at += step.length;
            let (kind, bytes) = match step.then {
                Then::Nothing => continue,
                Then::Scalar | Then::Bare => {
                    text.scalar(&mut at).filter(|&(kind, _)| kind != Kind::Text || step.then == Then::Scalar)?
                }
                Then::Key(length) => (Kind::Key, at - usize::from(length)..at),
                Then::Nested(kind) => (kind, 0..0),
            };
            spans.set(&step.slots, step.item, kind, bytes);
        }
        (at == record.len()).then_some(())
    }
}

/// A record with zeros after it, so that it can be read in whole vectors up to its end.
struct Text<'a> {
    bytes: &'a [u8],
}

impl Text<'_> {
    #[inline(always)]
    fn lanes(&self, at: usize) -> Option<u8x16> {
        self.bytes.get(at..)?.first_chunk().copied().map(u8x16::from_array)
    }

    /// Where the first quote, backslash or control character is.
    #[inline(always)]
    fn plain_text_end(&self, mut at: usize) -> Option<usize> {
        loop {
            let lanes = self.lanes(at)?;
            let is = |byte| lanes.simd_eq(u8x16::splat(byte));
            let special = (is(b'"') | is(b'\\') | lanes.simd_lt(u8x16::splat(b' '))).to_bitmask();
            if special != 0 {
                return Some(at + special.trailing_zeros() as usize);
            }
            at += LANES;
        }
    }

    /// Passes over a number, a word, or a string without escapes, and says where its content lies.
    #[inline(always)]
    fn scalar(&self, at: &mut usize) -> Option<(Kind, Range<usize>)> {
        let start = *at;
        if *self.bytes.get(start)? == b'"' {
            let end = self.plain_text_end(start + 1)?;
            *at = end + 1;
            return (*self.bytes.get(end)? == b'"').then_some((Kind::Text, start + 1..end));
        }
        let (kind, end) = match self.bytes[start..] {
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

    /// For a number without its sign, of up to 31 characters.
    #[inline(always)]
    fn number_end(&self, start: usize) -> Option<usize> {
        let digits_at = |at| Some((self.lanes(at)? - u8x16::splat(b'0')).simd_lt(u8x16::splat(10)).to_bitmask());
        let digits = u64::from(digits_at(start)? | digits_at(start + LANES)? << LANES);
        let after_digits =
            |from: usize| (digits >> from & 1 == 1).then(|| from + (digits >> from).trailing_ones() as usize);
        let byte = |at: usize| self.bytes.get(start + at).copied();
        let mut end = after_digits(0).filter(|&end| (end == 1) | (self.bytes[start] != b'0'))?;
        if byte(end)? == b'.' {
            end = after_digits(end + 1)?;
        }
        if matches!(byte(end)?, b'e' | b'E') {
            end = after_digits(end + 1 + usize::from(matches!(byte(end + 1)?, b'+' | b'-')))?;
        }
        (end < 2 * LANES).then_some(start + end)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::config::steps;
    use crate::decode::paths::Route;

    const PATHS: [&str; 7] = ["id", "a.b", "a", "list", "list[1]", "list[$index].x", "a_key_of_over_sixteen_bytes"];
    const TEMPLATES: [&str; 3] = [
        r#"{"id":?,"a":{"b":?,"c":?},"list":[?,?,{"x":?}],"a_key_of_over_sixteen_bytes":?}"#,
        "{ \"list\": [{\"x\": ?}, {\"x\": ?}], \"\\u0069d\": ?, \"a\": {\"b\": ?}, \"a\": ?, \"id\": ? }\n",
        "[?]",
    ];
    const PLAIN: [&str; 14] = [
        "0",
        "-7",
        "0.25",
        "1772366400000",
        "1e-05",
        "-0.5E+3",
        "true",
        "false",
        "null",
        r#""""#,
        r#""é,}""#,
        r#""a text that is longer than sixteen bytes""#,
        "0.1234567890123456789012345678",
        "10",
    ];
    const ODD: [&str; 16] = [
        "01",
        "-",
        "1.",
        ".5",
        "1e",
        "1e+",
        "1.2.3",
        "NaN",
        "-Infinity",
        "nul",
        r#""a\"b""#,
        "\"\t\"",
        "[]",
        " 1",
        "1234567890123456789012345678901234567890",
        "0.1234567890123456789012345678e5",
    ];

    fn record(template: &str, rng: &mut Rng, oddness: f64) -> Vec<u8> {
        let mut value = || if rng.f64() < oddness { rng.choice(ODD) } else { rng.choice(PLAIN) }.unwrap();
        template.chars().map(|c| if c == '?' { value().into() } else { c.to_string() }).collect::<String>().into()
    }

    #[test]
    fn a_layout_takes_plain_records_and_only_what_the_parser_reads_the_same_way() {
        let (mut values, mut rng) = (Values::default(), Rng::with_seed(1));
        let paths = PATHS.map(|path| (steps(path).unwrap(), values.add_slot(path.contains('$'))));
        let (list, listed) = (values.add_list(), steps("a").unwrap());
        let routes = paths.iter().map(|(steps, slot)| (steps, *slot)).chain([(&listed, list)]);
        let tree = Node::new(&Vec::from_iter(routes.map(|(steps, slot)| Route { steps, slot, entering: 0 })));
        let found = |values: &Values| -> Vec<_> {
            let all =
                paths.iter().flat_map(|&(_, slot)| (0..values.items(slot)).map(move |item| values.get(slot, item)));
            all.chain(values.list(list, None).iter()).map(|value| (value.kind, value.bytes.to_vec())).collect()
        };
        for template in TEMPLATES {
            let example = record(template, &mut rng, 0.0);
            let layout = Layout::learn(&example, &example, &tree).unwrap();
            for round in 0..30_000 {
                let mut record = record(template, &mut rng, if round % 3 == 1 { 0.2 } else { 0.0 });
                if round % 3 == 2 {
                    let (at, byte) = (rng.usize(..=record.len()), *rng.choice(b"\0\n \"\\,:{}[]0-.ex\xff").unwrap());
                    record.splice(at..record.len().min(at + rng.usize(..2)), rng.bool().then_some(byte));
                }
                let fits = layout.read(&record, &mut values).is_some();
                assert!(fits || round % 3 > 0, "{}", record.escape_ascii());
                if fits {
                    let quick = found(&values);
                    values.clear();
                    let parsed = json::read(&record, &Pick::root(&tree), &mut values).map(|()| found(&values));
                    assert_eq!(Ok(quick), parsed, "{}", record.escape_ascii());
                }
            }
        }
    }
}
