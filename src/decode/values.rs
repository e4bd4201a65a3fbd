//! The few values of a record that a task reads. Every format fills these, as text.

use std::ops::Range;

use crate::engine::without_zero_fraction;

/// A whole word, so that a `Span` has no padding and a list of them is cleared at once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(u32)]
pub enum Kind {
    #[default]
    Absent,
    Null,
    Text,
    Number,
    /// A cell of a CSV file, which may be spelt as a spreadsheet spells it.
    Cell,
    Array,
    Object,
}

#[derive(Clone, Copy, Default)]
struct Span {
    kind: Kind,
    start: u32,
    end: u32,
}

impl Span {
    fn new(kind: Kind, bytes: Range<usize>) -> Self {
        Self { kind, start: bytes.start as u32, end: bytes.end as u32 }
    }
}

/// Where a field's value is kept. One that depends on the element of `each` has a column of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot {
    Single(usize),
    Column(usize),
}

#[derive(Default)]
pub struct Values {
    bytes: Vec<u8>,
    spans: Spans,
}

/// Where in the bytes each value lies.
#[derive(Default)]
pub struct Spans {
    singles: Vec<Span>,
    columns: Vec<Vec<Span>>,
}

#[derive(Clone, Copy, Default)]
pub struct Value<'a> {
    pub kind: Kind,
    pub bytes: &'a [u8],
}

impl Values {
    pub fn add_slot(&mut self, column: bool) -> Slot {
        if column {
            self.spans.columns.push(Vec::new());
            Slot::Column(self.spans.columns.len() - 1)
        } else {
            self.spans.singles.push(Span::default());
            Slot::Single(self.spans.singles.len() - 1)
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.singles.fill(Span::default());
        self.spans.columns.iter_mut().for_each(Vec::clear);
    }

    #[inline(always)]
    pub fn set(&mut self, slots: &[Slot], item: usize, kind: Kind, bytes: &[u8]) {
        if slots.is_empty() {
            return;
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.spans.set(slots, item, kind, start..self.bytes.len());
    }

    /// Starts over with a whole record, so that its values need no copying one by one.
    #[inline(always)]
    pub fn hold(&mut self, record: &[u8], padding: &[u8]) -> (&[u8], &mut Spans) {
        self.clear();
        self.bytes.extend_from_slice(record);
        self.bytes.extend_from_slice(padding);
        (&self.bytes, &mut self.spans)
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot, item: usize) -> Value<'_> {
        let span = match slot {
            Slot::Single(index) => self.spans.singles[index],
            Slot::Column(index) => self.spans.columns[index].get(item).copied().unwrap_or_default(),
        };
        Value { kind: span.kind, bytes: &self.bytes[span.start as usize..span.end as usize] }
    }

    pub fn items(&self, slot: Slot) -> usize {
        match slot {
            Slot::Single(_) => 1,
            Slot::Column(index) => self.spans.columns[index].len(),
        }
    }

    /// The bytes that every event of the record reads again.
    pub fn shared_bytes(&self) -> usize {
        self.spans.singles.iter().map(|span| (span.end - span.start) as usize).sum()
    }
}

impl Spans {
    #[inline(always)]
    pub fn set(&mut self, slots: &[Slot], item: usize, kind: Kind, bytes: Range<usize>) {
        match *slots {
            [] => {}
            [Slot::Single(index)] => self.singles[index] = Span::new(kind, bytes),
            _ => self.set_each(slots, item, kind, bytes),
        }
    }

    #[inline(never)]
    fn set_each(&mut self, slots: &[Slot], item: usize, kind: Kind, bytes: Range<usize>) {
        let span = Span::new(kind, bytes);
        for &slot in slots {
            match slot {
                Slot::Single(index) => self.singles[index] = span,
                Slot::Column(index) => {
                    let column = &mut self.columns[index];
                    column.resize(column.len().max(item + 1), Span::default());
                    column[item] = span;
                }
            }
        }
    }
}

impl<'a> Value<'a> {
    pub fn is_nested(self) -> bool {
        matches!(self.kind, Kind::Array | Kind::Object)
    }

    /// Absent, null or empty.
    pub fn is_blank(self) -> bool {
        !self.is_nested() && self.bytes.trim_ascii().is_empty()
    }

    pub fn is_blank_or_nan(self) -> bool {
        self.is_blank() || self.bytes.trim_ascii().eq_ignore_ascii_case(b"nan")
    }

    pub fn describe(self) -> Option<String> {
        match self.kind {
            Kind::Array => Some("[...]".into()),
            Kind::Object => Some("{...}".into()),
            _ => (!self.is_blank()).then(|| String::from_utf8_lossy(self.bytes).into()),
        }
    }

    /// One spelling for a number, whether it came as an integer, a float or text. Few need the `spare` room.
    #[inline(always)]
    pub fn canonical(self, spare: &'a mut String) -> &'a [u8] {
        let bytes = without_zero_fraction(self.bytes.trim_ascii());
        if self.kind == Kind::Number
            && !bytes.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-')
            && let Some(number) = parse_number(bytes)
        {
            *spare = number.to_string();
            return spare.as_bytes();
        }
        bytes
    }
}

#[inline]
pub fn parse_number(bytes: &[u8]) -> Option<f64> {
    fast_float2::parse(bytes).ok().filter(|number: &f64| number.is_finite())
}
