//! Weights and amounts, as programs and spreadsheets write them.

use super::values::{Kind, Value, parse_number};
use crate::engine::{MAX_AMOUNT, MAX_WEIGHT, Part, Reason, Rejection};

const CURRENCY_SIGNS: [char; 8] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺'];
const DIGIT_GROUPERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// `None` where the record has none.
#[inline(always)]
pub fn weight(value: Value) -> Result<Option<f64>, Rejection> {
    quantity(value, MAX_WEIGHT)
        .map_err(|detail| Reason::BadWeight.at(Part::Weight, detail.unwrap_or("is over a billion")))
}

#[inline(always)]
pub fn amount(value: Value) -> Result<Option<f64>, Rejection> {
    quantity(value, MAX_AMOUNT).map_err(|detail| Reason::BadAmount.at(Part::Amount, detail.unwrap_or("is over 1e15")))
}

/// The error says what is wrong, or is `None` for a number past the `limit`.
#[inline(always)]
fn quantity(value: Value, limit: f64) -> Result<Option<f64>, Option<&'static str>> {
    if value.is_blank() {
        return Ok(None);
    }
    match value.number().map_or_else(|| formatted(value), Ok)? {
        number if number < 0.0 => Err(Some("is negative")),
        number if number > limit => Err(None),
        // Adding 0 turns -0 into 0.
        number => Ok(Some(number + 0.0)),
    }
}

/// `€4.820,50` and the like. Where both marks occur, the last is the decimal one.
#[cold]
fn formatted(value: Value) -> Result<f64, &'static str> {
    const UNREADABLE: &str = "is not a finite number";
    let text =
        str::from_utf8(value.bytes).ok().filter(|_| matches!(value.kind, Kind::Cell | Kind::Text)).ok_or(UNREADABLE)?;
    let text = text.trim().trim_matches(CURRENCY_SIGNS).trim().replace(DIGIT_GROUPERS, "").replace('\u{2212}', "-");
    let Some((whole, last)) = text.rsplit_once([',', '.']) else {
        return parse_number(text.as_bytes()).ok_or(UNREADABLE);
    };
    let mark = char::from(text.as_bytes()[whole.len()]);
    let (grouped, fraction) = if whole.contains(mark) { (&text[..], "") } else { (whole, last) };
    let groups: Vec<&str> = grouped.split([',', '.']).collect();
    if mark == ','
        && groups.len() == 1
        && fraction.len() == 3
        && matches!(whole.as_bytes(), [b'1'..=b'9', rest @ ..] if rest.len() < 3)
    {
        return Err("could have a decimal comma or a thousands comma; write it like 1234.50");
    }
    let are_thousands = groups[1..].iter().all(|group| group.len() == 3);
    parse_number(format!("{}.{fraction}", groups.concat()).as_bytes()).filter(|_| are_thousands).ok_or(UNREADABLE)
}
