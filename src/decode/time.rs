//! Times as people and programs write them.

use std::ops::Range;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::values::parse_number;
use crate::engine::Seconds;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BadTime {
    Unreadable,
    /// Such as 01/02/2026.
    DayOrMonthFirst,
}

impl BadTime {
    pub fn detail(self) -> &'static str {
        match self {
            Self::Unreadable => "is neither ISO 8601 nor an epoch time since 1970",
            Self::DayOrMonthFirst => {
                "does not say whether the day or the month comes first; write it like 2026-03-01 11:58:00"
            }
        }
    }
}

/// Spares reading a date again for each of the events of one second.
#[derive(Default)]
pub struct LastDate {
    text: Vec<u8>,
    /// The digits that the text has below a second.
    fraction: Range<usize>,
    seconds: Seconds,
}

impl LastDate {
    #[inline]
    pub fn parse(&mut self, text: &[u8]) -> Result<Seconds, BadTime> {
        // As in `2026-03-01T11:58:00`.
        let Some([b':', _, _, b':', _, _, rest @ ..]) = text.get(13..) else { return parse_time(text) };
        let Range { start, end } = self.fraction;
        let is_same_second = text.len() == self.text.len()
            && (&text[..start], &text[end..]) == (&self.text[..start], &self.text[end..])
            && text[start..end].iter().all(u8::is_ascii_digit);
        if !is_same_second {
            let digits =
                rest.strip_prefix(b".").map_or(0, |rest| rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let start = text.len().min(text.len() - rest.len() + 1);
            (self.seconds, self.fraction) = (parse_time(text)?, start..start + digits);
            text.clone_into(&mut self.text);
        }
        Ok(self.seconds)
    }
}

#[inline]
pub fn parse_time(text: &[u8]) -> Result<Seconds, BadTime> {
    let text = text.trim_ascii();
    let seconds = match epoch(text).or_else(|| iso(text)) {
        Some(seconds) => seconds,
        None => spelt_out(str::from_utf8(text).map_err(|_| BadTime::Unreadable)?)?,
    };
    // Past the year 2106 is no less in the future for being cut short.
    if seconds < 0 { Err(BadTime::Unreadable) } else { Ok(seconds.try_into().unwrap_or(Seconds::MAX)) }
}

#[inline]
fn epoch(text: &[u8]) -> Option<i64> {
    let (whole, digits) = atoi_simd::parse_prefix_pos::<u64, false>(text).unwrap_or_default();
    let number = match &text[digits..] {
        // 20260301 is a date, not a second of 1970.
        [] if digits == 8 && text.starts_with(b"20") => return None,
        [] if digits > 0 => whole,
        [b'.' | b',', fraction @ ..] if digits > 0 && fraction.iter().all(u8::is_ascii_digit) => whole,
        [b'-', ..] => return None,
        _ => parse_number(text).filter(|&number| number >= 0.0)? as u64,
    };
    Some(epoch_seconds(number) as i64)
}

/// Tells seconds from milli-, micro- and nanoseconds by their magnitude.
#[inline]
pub fn epoch_seconds(number: u64) -> u64 {
    match number {
        ..100_000_000_000 => number,
        100_000_000_000..100_000_000_000_000 => number / 1_000,
        100_000_000_000_000..100_000_000_000_000_000 => number / 1_000_000,
        _ => number / 1_000_000_000,
    }
}

fn at(date: Date, time: Option<Time>, offset: Option<Offset>) -> i64 {
    const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
    date.to_datetime(time.unwrap_or_default()).duration_since(EPOCH).as_secs()
        - i64::from(offset.map_or(0, Offset::seconds))
}

#[inline(never)]
fn iso(text: &[u8]) -> Option<i64> {
    let pieces = Pieces::parse(text).ok()?;
    let zone_unknown = pieces.offset().is_none() && pieces.time_zone_annotation().is_some();
    (!zone_unknown).then(|| at(pieces.date(), pieces.time(), pieces.to_numeric_offset()))
}

/// The slow path: other spellings that can only mean one time.
#[cold]
fn spelt_out(text: &str) -> Result<i64, BadTime> {
    const DATES: [&str; 10] = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d %B %Y",
        "%d-%b-%Y",
        "%b %d, %Y",
        "%B %d, %Y",
        "%a, %d %b %Y",
    ];
    const TIMES: [&str; 5] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", ""];
    fn prefix<'a>(format: &str, text: &'a str) -> Option<(BrokenDownTime, &'a str)> {
        BrokenDownTime::parse_prefix(format, text).ok().map(|(parsed, length)| (parsed, &text[length..]))
    }
    let date = |format| {
        let (parsed, rest) = prefix(format, text)?;
        Some((parsed.to_date().ok().filter(|date| date.year() >= 1000)?, rest.trim_start_matches([' ', ',', 'T'])))
    };
    let Some((date, rest)) = DATES.into_iter().find_map(date) else {
        let either_way = ["%d/%m/%y", "%m/%d/%y", "%d-%m-%y", "%m-%d-%y", "%d.%m.%y"]
            .iter()
            .any(|format| prefix(format, text).is_some());
        return Err(if either_way { BadTime::DayOrMonthFirst } else { BadTime::Unreadable });
    };
    let (time, zone) = TIMES.into_iter().find_map(|format| prefix(format, rest)).ok_or(BadTime::Unreadable)?;
    let zone = zone.trim().trim_start_matches("UTC").trim_start_matches("GMT").trim_end_matches(" UTC");
    let offset = match zone {
        "" | "Z" => None,
        _ => ["%:z", "%z", "%:::z"]
            .iter()
            .find_map(|format| BrokenDownTime::parse(format, zone).ok())
            .ok_or(BadTime::Unreadable)?
            .offset(),
    };
    Ok(at(date, time.to_time().ok(), offset))
}
