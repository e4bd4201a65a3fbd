//! What the binary formats share: varints, and scalars written out as JSON would have them.

use uuid::Uuid;

use crate::decode::values::Kind;
use crate::decode::walk::{Place, malformed};
use crate::engine::Rejection;
use crate::quality::shortest_decimal;

pub fn mismatch() -> Rejection {
    malformed("does not fit its schema")
}

pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Rejection> {
        self.0.split_off(..length).ok_or(mismatch())
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Rejection> {
        self.take(N)?.try_into().map_err(|_| mismatch())
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64, Rejection> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(mismatch())
    }

    #[inline]
    pub fn zigzag(&mut self) -> Result<i64, Rejection> {
        self.varint().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    /// A zigzag varint that must not be negative.
    #[inline]
    pub fn count(&mut self) -> Result<usize, Rejection> {
        self.zigzag()?.try_into().map_err(|_| mismatch())
    }
}

#[inline]
pub fn set_integer<P: Place>(place: &P, found: &mut P::Found, value: impl itoa::Integer + TryInto<u8>) {
    match value.try_into() {
        _ if !place.is_wanted() => {}
        // Most are classes.
        Ok(digit @ 0..10) => place.set(found, Kind::Number, &[b'0' + digit]),
        _ => place.set(found, Kind::Number, itoa::Buffer::new().format(value).as_bytes()),
    }
}

pub trait Float: zmij::Float + Copy {
    fn widened(self) -> f64;
}

impl Float for f64 {
    fn widened(self) -> f64 {
        self
    }
}

impl Float for f32 {
    /// To the short decimal that it stands for, so that a 32-bit 0.7 meets a threshold of 0.7.
    fn widened(self) -> f64 {
        shortest_decimal(self.into(), |decimal| decimal as f32 == self)
    }
}

#[inline]
pub fn set_float<P: Place>(place: &P, found: &mut P::Found, value: impl Float) {
    if place.is_wanted() && !place.try_set_float(found, || value.widened()) {
        place.set(found, Kind::Number, zmij::Buffer::new().format(value).as_bytes());
    }
}

#[inline]
pub fn set_bool<P: Place>(place: &P, found: &mut P::Found, value: bool) {
    place.set(found, Kind::Text, if value { b"true" } else { b"false" });
}

#[inline]
pub fn set_time<P: Place>(place: &P, found: &mut P::Found, since_1970: i64, is_local: bool) {
    if place.is_wanted() {
        place.set(
            found,
            if is_local { Kind::LocalTime } else { Kind::Time },
            itoa::Buffer::new().format(since_1970).as_bytes(),
        );
    }
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Text,
    Uuid,
    Decimal { scale: usize },
}

pub fn set_bytes<P: Place>(place: &P, found: &mut P::Found, bytes: &[u8], meaning: Meaning) {
    match meaning {
        _ if !place.is_wanted() => {}
        Meaning::Uuid if let Ok(uuid) = Uuid::from_slice(bytes) => {
            place.set(found, Kind::Text, uuid.to_string().as_bytes())
        }
        Meaning::Decimal { scale } if (1..=16).contains(&bytes.len()) => {
            let unscaled =
                bytes[1..].iter().fold(i128::from(bytes[0] as i8), |number, &byte| number << 8 | i128::from(byte));
            let text = if scale == 0 { unscaled.to_string() } else { format!("{unscaled}e-{scale}") };
            place.set(found, Kind::Number, text.as_bytes());
        }
        _ => place.set(found, Kind::Text, bytes),
    }
}
