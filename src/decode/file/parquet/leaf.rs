//! Puts the values of one column back at their places in a row.

use parquet::errors::Result;
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::SchemaDescriptor;

use super::schema::{Chain, Link};
use super::values::Column;
use crate::decode::values::{Kind, Values};
use crate::decode::walk::{Pick, Place};

pub struct Leaf<'a> {
    links: &'a [Link],
    root: Pick<'a>,
    /// Set for a plain column of the row, which needs no links.
    place: Option<Pick<'a>>,
    column: Column,
    /// By link.
    cursors: Vec<Cursor>,
}

/// The element that a repeated link is at. A map's has a key.
#[derive(Default)]
struct Cursor {
    index: usize,
    keys: Option<Column>,
    key: Vec<u8>,
}

impl<'a> Leaf<'a> {
    pub fn new(
        chain: &'a Chain,
        root: Pick<'a>,
        group: &dyn RowGroupReader,
        schema: &SchemaDescriptor,
    ) -> Result<Self> {
        let open = |column| group.get_column_reader(column).map(|reader| Column::new(reader, &schema.column(column)));
        let cursor = |link: &Link| match *link {
            Link::Repeated { keys: Some(keys), .. } => Ok(Cursor { keys: Some(open(keys)?), ..Cursor::default() }),
            _ => Ok(Cursor::default()),
        };
        let place = match &chain.links[..] {
            [Link::Member(name)] | [Link::Member(name), Link::Nullable { .. }] => Some(root.key(name.as_bytes())),
            _ => None,
        };
        let cursors = chain.links.iter().map(cursor).collect::<Result<_>>()?;
        Ok(Self { links: &chain.links, root, place, column: open(chain.column)?, cursors })
    }

    /// Reads up to so many further rows, and says how many there were.
    pub fn fill(&mut self, rows: usize) -> Result<usize> {
        self.cursors.iter_mut().flat_map(|cursor| &mut cursor.keys).try_for_each(|keys| keys.fill(rows).map(drop))?;
        self.column.fill(rows)
    }

    /// `None` if the levels and the values do not fit each other.
    #[inline]
    pub fn next_row(&mut self, values: &mut Values) -> Option<()> {
        if let Some(place) = &self.place {
            if self.column.next_levels().0 >= self.links.len() as i16 - 1 {
                return self.column.set_next(place, values);
            }
            place.set(values, Kind::Null, b"");
            return Some(());
        }
        self.next_value(values)?;
        while self.column.is_within_row() {
            self.next_value(values)?;
        }
        Some(())
    }

    fn next_value(&mut self, values: &mut Values) -> Option<()> {
        let ((definition, repeated), mut place) = (self.column.next_levels(), self.root);
        for (link, cursor) in self.links.iter().zip(&mut self.cursors) {
            match *link {
                Link::Member(ref name) => {
                    place.set(values, Kind::Object, b"");
                    place = place.member(values, name.as_bytes());
                }
                Link::Nullable { defined_from } if definition < defined_from => {
                    place.set(values, Kind::Null, b"");
                    return Some(());
                }
                Link::Nullable { .. } => {}
                Link::Repeated { defined_from, repetition, keys } => {
                    if repeated < repetition {
                        place.set(values, if keys.is_some() { Kind::Object } else { Kind::Array }, b"");
                    }
                    if definition < defined_from {
                        return Some(());
                    }
                    cursor.index =
                        if repeated < repetition { 0 } else { cursor.index + usize::from(repeated == repetition) };
                    if let Some(keys) = cursor.keys.as_mut().filter(|_| repeated <= repetition) {
                        keys.set_next(&Text, &mut cursor.key)?;
                    }
                    place =
                        if keys.is_some() { place.member(values, &cursor.key) } else { place.element(cursor.index) };
                }
            }
        }
        self.column.set_next(&place, values)
    }
}

/// Takes one value as text.
#[derive(Clone)]
struct Text;

impl Place for Text {
    type Found = Vec<u8>;

    fn key(&self, _: &[u8]) -> Self {
        Self
    }

    fn element(&self, _: usize) -> Self {
        Self
    }

    fn is_wanted(&self) -> bool {
        true
    }

    fn set(&self, text: &mut Vec<u8>, _: Kind, bytes: &[u8]) {
        bytes.clone_into(text);
    }
}
