//! The few values of a record that a task reads. Every format fills these, mostly as text.

use std::borrow::Cow;
use std::ops::Range;

use crate::engine::{composed, without_zero_fraction};

/// A whole word, so that a `Span` has no padding and a list of them is cleared at once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(u32)]
pub enum Kind {
    #[default]
    Absent,
    Null,
    Text,
    Number,
    /// The 8 bytes of an `f64`. Only a field that is read as a quantity gets these.
    Float,
    /// A cell of a CSV file, which may be spelt as a spreadsheet spells it.
    Cell,
    Array,
    Object,
    /// The name of an object's member, which only a list keeps.
    Key,
    /// Seconds since 1970, from a format that has a type for times: with a zone, and without one.
    Time,
    LocalTime,
    /// Text that a path goes on into, but that is no JSON, or is nested too deep.
    Broken,
}

#[derive(Clone, Copy, Default)]
struct Span {
    kind: Kind,
    /// The start and the end in `Values::bytes`, or the bits of a `Kind::Float`.
    words: [u32; 2],
}

impl Span {
    fn new(kind: Kind, bytes: Range<usize>) -> Self {
        Self { kind, words: [bytes.start as u32, bytes.end as u32] }
    }

    #[inline(always)]
    fn range(self) -> Range<usize> {
        if self.kind == Kind::Float { 0..0 } else { self.words[0] as usize..self.words[1] as usize }
    }
}

/// Where a field's value is kept. One that depends on the element of `each` has a column of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot {
    Single(usize),
    Column(usize),
    /// Every name and plain value at and below a path, in their order.
    List(usize),
    /// For the second element of an array whose only element would stand for the array.
    Surplus {
        index: usize,
        is_column: bool,
    },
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
    /// Each with the element of `each` that it belongs to.
    lists: Vec<Vec<(u32, Span)>>,
    pub has_broken: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Value<'a> {
    pub kind: Kind,
    pub bytes: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct List<'a> {
    values: &'a Values,
    entries: &'a [(u32, Span)],
}

impl<'a> List<'a> {
    #[inline(always)]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> + Clone {
        self.entries.iter().map(move |(_, span)| self.values.value(span))
    }
}

impl Slot {
    pub fn surplus(self) -> Option<Self> {
        match self {
            Self::Single(index) => Some(Self::Surplus { index, is_column: false }),
            Self::Column(index) => Some(Self::Surplus { index, is_column: true }),
            _ => None,
        }
    }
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

    pub fn add_list(&mut self) -> Slot {
        self.spans.lists.push(Vec::new());
        Slot::List(self.spans.lists.len() - 1)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.singles.fill(Span::default());
        self.spans.columns.iter_mut().for_each(Vec::clear);
        self.spans.lists.iter_mut().for_each(Vec::clear);
        self.spans.has_broken = false;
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

    #[inline(always)]
    pub fn set_float(&mut self, slots: &[Slot], item: usize, value: f64) {
        self.spans.put(slots, item, Span { kind: Kind::Float, words: bytemuck::cast(value) });
    }

    /// Starts over with a whole record, so that its values need no copying one by one.
    #[inline(always)]
    pub fn hold(&mut self, record: &[u8], padding: &[u8]) -> (&[u8], &mut Spans) {
        self.clear();
        self.bytes.extend_from_slice(record);
        self.bytes.extend_from_slice(padding);
        (&self.bytes, &mut self.spans)
    }

    /// For a part of the record that is held.
    #[inline(always)]
    pub fn set_held(&mut self, slots: &[Slot], kind: Kind, bytes: Range<usize>) {
        self.spans.set(slots, 0, kind, bytes);
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot, item: usize) -> Value<'_> {
        let span = match slot {
            Slot::Single(index) => Some(&self.spans.singles[index]),
            Slot::Column(index) => self.spans.columns[index].get(item),
            Slot::List(_) | Slot::Surplus { .. } => None,
        };
        span.map(|span| self.value(span)).unwrap_or_default()
    }

    #[inline(always)]
    fn value<'a>(&'a self, span: &'a Span) -> Value<'a> {
        let bytes = if span.kind == Kind::Float { bytemuck::bytes_of(&span.words) } else { &self.bytes[span.range()] };
        Value { kind: span.kind, bytes }
    }

    /// What a list has for one element of `each`, or for all.
    #[inline]
    pub fn list(&self, slot: Slot, item: Option<usize>) -> List<'_> {
        let all = if let Slot::List(index) = slot { &self.spans.lists[index][..] } else { &[] };
        let before = |end: usize| all.partition_point(|&(own, _)| (own as usize) < end);
        List { values: self, entries: item.map_or(all, |item| &all[before(item)..before(item + 1)]) }
    }

    pub fn has_only_singles(&self) -> bool {
        self.spans.columns.is_empty() && self.spans.lists.is_empty()
    }

    /// Appends words that are equal for two records only if all their single values are, but for one that is `left_out`.
    #[inline(always)]
    pub fn append_key(&self, left_out: Slot, key: &mut Vec<u64>) {
        for (index, span) in self.spans.singles.iter().enumerate() {
            if span.kind == Kind::Absent || Slot::Single(index) == left_out {
                continue;
            }
            let bytes = self.value(span).bytes;
            let head = (index as u64) << 48 | (span.kind as u64) << 40 | (bytes.len() as u64) << 8;
            if let &[only] = bytes {
                key.push(head | u64::from(only));
            } else {
                key.push(head);
                key.extend(
                    bytes.chunks(8).map(|chunk| chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))),
                );
            }
        }
    }

    pub fn has_broken(&self) -> bool {
        self.spans.has_broken
    }

    /// For text that is no JSON, and the `slots` that would have been filled from it.
    pub fn set_broken(&mut self, slots: &[Slot], item: usize, text: &[u8]) {
        self.set(slots, item, Kind::Broken, text);
        self.spans.has_broken = true;
    }

    /// Gives `to` the values at these positions of the list `from`, for one element of `each`.
    pub fn copy_from_list(&mut self, from: Slot, positions: Range<usize>, to: Slot, item: usize) {
        let Slot::List(from) = from else { return };
        for position in positions {
            self.spans.put(&[to], item, self.spans.lists[from][position].1);
        }
    }

    /// For a format that gives one column after another.
    pub fn sort_lists(&mut self) {
        self.spans.lists.iter_mut().for_each(|list| list.sort_by_key(|&(item, _)| item));
    }

    /// Gives all text one Unicode form, but for that of the slots that are `spared`.
    #[inline(always)]
    pub fn compose(&mut self, spared: &[Slot]) {
        // The standard library checks the last 63 bytes one by one.
        if !encoding_rs::mem::is_ascii(&self.bytes) {
            self.compose_each(spared);
        }
    }

    #[inline(never)]
    fn compose_each(&mut self, spared: &[Slot]) {
        let Spans { singles, columns, lists, .. } = &mut self.spans;
        let singles = singles.iter_mut().enumerate().filter(|&(index, _)| !spared.contains(&Slot::Single(index)));
        let columns = columns.iter_mut().enumerate().filter(|&(index, _)| !spared.contains(&Slot::Column(index)));
        let listed = lists.iter_mut().flatten().map(|(_, span)| span);
        for span in singles.map(|(_, span)| span).chain(columns.flat_map(|(_, column)| column)).chain(listed) {
            let text = str::from_utf8(&self.bytes[span.range()]);
            if let Ok(Cow::Owned(text)) = text.map(composed) {
                *span = Span::new(span.kind, self.bytes.len()..self.bytes.len() + text.len());
                self.bytes.extend_from_slice(text.as_bytes());
            }
        }
    }

    pub fn items(&self, slot: Slot) -> usize {
        match slot {
            Slot::Column(index) => self.spans.columns[index].len(),
            _ => 1,
        }
    }

    /// Of the fields that do not depend on the element of `each`.
    pub fn shared_bytes(&self) -> usize {
        self.spans.singles.iter().map(|span| span.range().len()).sum()
    }
}

impl Spans {
    #[inline(always)]
    pub fn set(&mut self, slots: &[Slot], item: usize, kind: Kind, bytes: Range<usize>) {
        self.put(slots, item, Span::new(kind, bytes));
    }

    #[inline(always)]
    fn put(&mut self, slots: &[Slot], item: usize, span: Span) {
        match *slots {
            [] => {}
            [Slot::Single(index)] => self.singles[index] = span,
            [Slot::List(index)] => self.push(index, item, span),
            // Passed in registers, so that the other arms need no copy of it on the stack.
            _ => self.put_each(slots, item, span.kind, span.words),
        }
    }

    #[inline(always)]
    fn push(&mut self, list: usize, item: usize, span: Span) {
        if !matches!(span.kind, Kind::Array | Kind::Object) {
            self.lists[list].push((item as u32, span));
        }
    }

    #[inline(never)]
    fn put_each(&mut self, slots: &[Slot], item: usize, kind: Kind, words: [u32; 2]) {
        let span = Span { kind, words };
        for &slot in slots {
            match slot {
                Slot::List(index) => self.push(index, item, span),
                _ if span.kind == Kind::Key => {}
                Slot::Surplus { index, is_column } => self.put_each(
                    &[if is_column { Slot::Column(index) } else { Slot::Single(index) }],
                    item,
                    Kind::Array,
                    [0; 2],
                ),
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
    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self.bytes.trim_ascii_start().is_empty() && !self.is_nested() && self.kind != Kind::Float
    }

    /// `None` unless it is a plain, finite number.
    #[inline(always)]
    pub fn number(self) -> Option<f64> {
        match self.kind {
            Kind::Float => Some(bytemuck::pod_read_unaligned::<f64>(self.bytes)).filter(|number| number.is_finite()),
            _ => parse_number(self.bytes.trim_ascii()),
        }
    }

    #[inline(always)]
    pub fn is_blank_or_nan(self) -> bool {
        self.is_blank() || self.bytes.trim_ascii().eq_ignore_ascii_case(b"nan")
    }

    pub fn describe(self) -> Option<String> {
        match self.kind {
            Kind::Array => Some("[...]".into()),
            Kind::Object => Some("{...}".into()),
            Kind::Float => Some(self.number().unwrap_or(f64::NAN).to_string()),
            _ => (!self.is_blank()).then(|| String::from_utf8_lossy(self.bytes).into()),
        }
    }

    /// One spelling for a number, whether it came as an integer, a float or text. Few need the `spare` room.
    #[inline(always)]
    pub fn canonical(self, spare: &'a mut String) -> &'a [u8] {
        if let [b'0'..=b'9'] = self.bytes {
            return self.bytes;
        }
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

#[inline(always)]
pub fn parse_number(bytes: &[u8]) -> Option<f64> {
    fast_float2::parse(bytes).ok().filter(|number: &f64| number.is_finite())
}

/// Where in the text one of its own slices lies.
#[inline(always)]
pub fn within(text: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
