//! Reads one Avro datum in a single pass, without building its values.

mod schema;

pub use schema::AvroSchema;
use schema::Type;

use super::binary::{Bytes, mismatch, set_bool, set_bytes, set_float, set_integer, set_time};
use crate::decode::values::Kind;
use crate::decode::walk::{Place, deeper, malformed};
use crate::engine::Rejection;

/// Nulls and empty records take no bytes, so a record's length alone does not bound its values.
const VALUES_PER_BYTE: usize = 16;
const FREE_VALUES: usize = 100_000;

impl AvroSchema {
    pub fn read<P: Place>(&self, payload: &[u8], root: &P, found: &mut P::Found) -> Result<(), Rejection> {
        let mut reader =
            Reader { schema: self, bytes: Bytes(payload), values_left: FREE_VALUES + payload.len() * VALUES_PER_BYTE };
        reader.value(&self.root, root, 0, found)?;
        if reader.bytes.0.is_empty() { Ok(()) } else { Err(mismatch()) }
    }
}

struct Reader<'a> {
    schema: &'a AvroSchema,
    bytes: Bytes<'a>,
    values_left: usize,
}

impl<'a> Reader<'a> {
    fn sized(&mut self) -> Result<&'a [u8], Rejection> {
        let length = self.bytes.count()?;
        self.bytes.take(length)
    }

    fn value<P: Place>(&mut self, of: &Type, place: &P, depth: usize, found: &mut P::Found) -> Result<(), Rejection> {
        self.values_left = self.values_left.checked_sub(1).ok_or(malformed("holds far more values than bytes"))?;
        match of {
            Type::Null => place.set(found, Kind::Null, b""),
            Type::Boolean => set_bool(place, found, self.bytes.array()? != [0]),
            Type::Integer => set_integer(place, found, self.bytes.zigzag()?),
            Type::Date => set_time(place, found, self.bytes.zigzag()?.saturating_mul(86_400), true),
            Type::Time { is_local } => set_time(place, found, self.bytes.zigzag()?, *is_local),
            Type::Float => set_float(place, found, f32::from_le_bytes(self.bytes.array()?)),
            Type::Double => set_float(place, found, f64::from_le_bytes(self.bytes.array()?)),
            Type::Bytes(length, meaning) => {
                let bytes = if let Some(length) = length { self.bytes.take(*length)? } else { self.sized()? };
                set_bytes(place, found, bytes, *meaning);
            }
            Type::Enum(symbols) => {
                place.set(found, Kind::Text, symbols.get(self.bytes.count()?).ok_or(mismatch())?.as_bytes())
            }
            Type::Union(variants) => {
                let variant = variants.get(self.bytes.count()?).ok_or(mismatch())?;
                self.value(variant, place, depth, found)?;
            }
            Type::Named(position) => self.value(&self.schema.named[*position], place, depth, found)?,
            Type::Record(fields) => {
                let depth = deeper(depth)?;
                place.set(found, Kind::Object, b"");
                for (name, field) in fields {
                    let member = place.member(found, name.as_bytes());
                    self.value(field, &member, depth, found)?;
                }
            }
            Type::Array(items) => {
                place.set(found, Kind::Array, b"");
                self.blocks(|reader, index| reader.value(items, &place.element(index), deeper(depth)?, found))?;
            }
            Type::Map(values) => {
                place.set(found, Kind::Object, b"");
                self.blocks(|reader, _| {
                    let member = place.member(found, reader.sized()?);
                    reader.value(values, &member, deeper(depth)?, found)
                })?;
            }
        }
        Ok(())
    }

    fn blocks(&mut self, mut item: impl FnMut(&mut Self, usize) -> Result<(), Rejection>) -> Result<(), Rejection> {
        let mut index = 0;
        loop {
            let count = self.bytes.zigzag()?;
            match count {
                0 => return Ok(()),
                // The block's size follows a negative count.
                ..0 => drop(self.bytes.count()?),
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                item(self, index)?;
                index += 1;
            }
        }
    }
}
