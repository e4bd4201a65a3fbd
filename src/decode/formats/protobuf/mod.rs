//! Reads one Protobuf message in a single pass, without building its values.

mod built_in;
mod editions;
mod files;
mod schema;

pub use schema::ProtoSchema;
use schema::{Field, Message, Type};

use super::binary::{Bytes, mismatch, set_bool, set_float, set_integer};
use crate::decode::values::Kind;
use crate::decode::walk::{Place, deeper};
use crate::engine::Rejection;

const VARINT: u64 = 0;
const EIGHT_BYTES: u64 = 1;
const SIZED: u64 = 2;
const GROUP_START: u64 = 3;
const GROUP_END: u64 = 4;
const FOUR_BYTES: u64 = 5;

/// The encoding of zero, for every type.
const ZERO: [u8; 8] = [0; 8];

fn wire_type(of: &Type) -> u64 {
    match of {
        Type::Double | Type::Fixed64 | Type::SignedFixed64 => EIGHT_BYTES,
        Type::Float | Type::Fixed32 | Type::SignedFixed32 => FOUR_BYTES,
        Type::Text | Type::Message(_) => SIZED,
        Type::Signed | Type::Unsigned | Type::Zigzag | Type::Bool | Type::Null | Type::Enum(_) => VARINT,
    }
}

fn sized<'a>(bytes: &mut Bytes<'a>) -> Result<&'a [u8], Rejection> {
    let length = bytes.varint()?;
    bytes.take(length as usize)
}

/// The next field's number and wire type, with the bytes of its value. Groups are passed over.
#[inline]
fn next_field<'a>(bytes: &mut Bytes<'a>) -> Result<Option<(u32, u64, Bytes<'a>)>, Rejection> {
    let mut open_groups = 0_usize;
    while !bytes.0.is_empty() {
        let tag = bytes.varint()?;
        let number = u32::try_from(tag >> 3).ok().filter(|&number| number > 0).ok_or(mismatch())?;
        let value = Bytes(bytes.0);
        match tag & 7 {
            VARINT => drop(bytes.varint()?),
            EIGHT_BYTES => drop(bytes.take(8)?),
            SIZED => drop(sized(bytes)?),
            FOUR_BYTES => drop(bytes.take(4)?),
            GROUP_START => open_groups += 1,
            GROUP_END => open_groups = open_groups.checked_sub(1).ok_or(mismatch())?,
            _ => return Err(mismatch()),
        }
        if open_groups == 0 && tag & 7 != GROUP_END {
            return Ok(Some((number, tag & 7, value)));
        }
    }
    if open_groups == 0 { Ok(None) } else { Err(mismatch()) }
}

impl Message {
    #[inline]
    fn position(&self, number: u32) -> Option<usize> {
        let usual = number as usize - 1;
        match self.fields.get(usual) {
            Some(field) if field.number == number => Some(usual),
            _ => self.fields.binary_search_by_key(&number, |field| field.number).ok(),
        }
    }

    #[inline]
    fn member<P: Place>(&self, field: &Field, place: &P, found: &mut P::Found) -> P {
        if self.transparent {
            return place.clone();
        }
        let member = place.member(found, field.name.as_bytes());
        match &field.json_name {
            Some(name) if !member.is_wanted() => place.key(name.as_bytes()),
            _ => member,
        }
    }
}

impl ProtoSchema {
    pub fn read<P: Place>(
        &self,
        message: usize,
        payload: &[u8],
        root: &P,
        found: &mut P::Found,
    ) -> Result<(), Rejection> {
        self.message(&self.messages[message], Bytes(payload), root, 0, found)
    }

    fn message<P: Place>(
        &self,
        message: &Message,
        mut bytes: Bytes,
        place: &P,
        depth: usize,
        found: &mut P::Found,
    ) -> Result<(), Rejection> {
        let depth = deeper(depth)?;
        place.set(found, Kind::Object, b"");
        let mut lengths = Vec::<(u32, usize)>::new();
        // Each field is taken as absent when a later one is reached, or the end.
        let mut unvisited = 0;
        while let Some((number, wire, mut value)) = next_field(&mut bytes)? {
            let Some(position) = message.position(number) else { continue };
            if position >= unvisited {
                self.absent(message, unvisited..position, place, found)?;
                unvisited = position + 1;
            }
            let field = &message.fields[position];
            let member = message.member(field, place, found);
            if !member.is_wanted() {
                continue;
            }
            let packed = field.repeated && wire == SIZED && wire_type(&field.of) != SIZED;
            if wire != wire_type(&field.of) && !packed {
                return Err(mismatch());
            } else if field.is_map {
                self.map_entry(field, sized(&mut value)?, &member, depth, found)?;
            } else if field.repeated {
                member.set(found, Kind::Array, b"");
                let known = lengths.iter().position(|&(of, _)| of == number).unwrap_or(lengths.len());
                lengths.resize(lengths.len().max(known + 1), (number, 0));
                let mut items = if packed { Bytes(sized(&mut value)?) } else { value };
                while !items.0.is_empty() {
                    self.value(&field.of, &mut items, &member.element(lengths[known].1), depth, found)?;
                    lengths[known].1 += 1;
                    if !packed {
                        break;
                    }
                }
            } else {
                self.value(&field.of, &mut value, &member, depth, found)?;
            }
        }
        self.absent(message, unvisited..message.fields.len(), place, found)
    }

    /// Gives fields the values that their absence stands for. One that does come replaces it.
    #[inline]
    fn absent<P: Place>(
        &self,
        message: &Message,
        positions: std::ops::Range<usize>,
        place: &P,
        found: &mut P::Found,
    ) -> Result<(), Rejection> {
        for field in &message.fields[positions] {
            if field.zero_if_absent {
                let member = message.member(field, place, found);
                self.value(&field.of, &mut Bytes(&ZERO), &member, 0, found)?;
            } else if field.repeated && !field.is_map {
                message.member(field, place, found).set(found, Kind::Array, b"");
            }
        }
        Ok(())
    }

    fn map_entry<P: Place>(
        &self,
        field: &Field,
        entry: &[u8],
        map: &P,
        depth: usize,
        found: &mut P::Found,
    ) -> Result<(), Rejection> {
        let Type::Message(entry_type) = field.of else { return Err(mismatch()) };
        let [key_field, value_field] = &self.messages[entry_type].fields[..] else { return Err(mismatch()) };
        let (mut entry, mut key, mut value) = (Bytes(entry), Bytes(&ZERO), Bytes(&ZERO));
        while let Some((number, wire, bytes)) = next_field(&mut entry)? {
            match number {
                1 if wire == wire_type(&key_field.of) => key = bytes,
                2 if wire == wire_type(&value_field.of) => value = bytes,
                _ => return Err(mismatch()),
            }
        }
        map.set(found, Kind::Object, b"");
        let member = match key_field.of {
            Type::Text => map.member(found, sized(&mut key)?),
            Type::Signed | Type::Unsigned => {
                map.member(found, itoa::Buffer::new().format(key.varint()? as i64).as_bytes())
            }
            _ => return Ok(()),
        };
        self.value(&value_field.of, &mut value, &member, depth, found)
    }

    #[inline]
    fn value<P: Place>(
        &self,
        of: &Type,
        bytes: &mut Bytes,
        place: &P,
        depth: usize,
        found: &mut P::Found,
    ) -> Result<(), Rejection> {
        match of {
            Type::Double => set_float(place, found, f64::from_le_bytes(bytes.array()?)),
            Type::Float => set_float(place, found, f32::from_le_bytes(bytes.array()?)),
            Type::Signed => set_integer(place, found, bytes.varint()? as i64),
            Type::Unsigned => set_integer(place, found, bytes.varint()?),
            Type::Zigzag => set_integer(place, found, bytes.zigzag()?),
            Type::Fixed32 => set_integer(place, found, u32::from_le_bytes(bytes.array()?)),
            Type::Fixed64 => set_integer(place, found, u64::from_le_bytes(bytes.array()?)),
            Type::SignedFixed32 => set_integer(place, found, i32::from_le_bytes(bytes.array()?)),
            Type::SignedFixed64 => set_integer(place, found, i64::from_le_bytes(bytes.array()?)),
            Type::Bool => set_bool(place, found, bytes.varint()? != 0),
            Type::Text => place.set(found, Kind::Text, sized(bytes)?),
            Type::Null => {
                bytes.varint()?;
                place.set(found, Kind::Null, b"");
            }
            Type::Enum(names) => {
                let number = bytes.varint()? as i32;
                match names.iter().find(|(known, _)| *known == number) {
                    Some((_, name)) => place.set(found, Kind::Text, name.as_bytes()),
                    None => set_integer(place, found, number),
                }
            }
            Type::Message(message) => {
                let inner = Bytes(sized(bytes)?);
                if place.is_wanted() {
                    self.message(&self.messages[*message], inner, place, depth, found)?;
                }
            }
        }
        Ok(())
    }
}
