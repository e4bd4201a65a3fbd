//! Times as people and programs write them.

use std::ops::Range;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::values::{Kind, Value, parse_number};
use crate::config::{TimeFormat, Times};
use crate::engine::Seconds;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const DAY: f64 = 86_400.0;
/// The number that Excel gives to the first day of 1970.
const EXCEL_EPOCH: f64 = 25_569.0;

const UNREADABLE: &str = "is neither ISO 8601 nor an epoch time since 1970, or does not say whether the day or the month comes first; set `timestamp_format`, such as to \"%d/%m/%Y %H:%M:%S\"";
const MISFIT: &str = "does not fit `timestamp_format`, or is before 1970";

/// Seconds since 1970 as a clock showed them, and that clock's offset if it is known.
type Reading = (i64, Option<Offset>);

/// Errors say what is wrong with a time.
#[derive(Default)]
pub struct TimeReader {
    settings: Times,
    /// The last date, which spares reading it again for each of the events of one second.
    text: Vec<u8>,
    /// The digits that it has below a second.
    fraction: Range<usize>,
    seconds: Seconds,
}

pub fn parse_time(text: &[u8]) -> Result<Seconds, &'static str> {
    TimeReader::default().read(Value { kind: Kind::Text, bytes: text })
}

impl TimeReader {
    pub fn new(settings: Times) -> Self {
        Self { settings, ..Self::default() }
    }

    #[inline]
    pub fn read(&mut self, value: Value) -> Result<Seconds, &'static str> {
        let text = value.bytes;
        // As in `2026-03-01T11:58:00`.
        let Some([b':', _, _, b':', _, _, rest @ ..]) = text.get(13..) else { return self.parse(value) };
        let Range { start, end } = self.fraction;
        let is_same_second = text.len() == self.text.len()
            && (&text[..start], &text[end..]) == (&self.text[..start], &self.text[end..])
            && text[start..end].iter().all(u8::is_ascii_digit);
        if !is_same_second {
            let digits =
                rest.strip_prefix(b".").map_or(0, |rest| rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let start = text.len().min(text.len() - rest.len() + 1);
            (self.seconds, self.fraction) = (self.parse(value)?, start..start + digits);
            text.clone_into(&mut self.text);
        }
        Ok(self.seconds)
    }

    #[inline]
    fn parse(&self, value: Value) -> Result<Seconds, &'static str> {
        let text = value.bytes.trim_ascii();
        let days = |first: f64| Some((((parse_number(text)? - first) * DAY).round() as i64, None));
        let (reading, fault) = match (&self.settings.format, value.kind) {
            (_, Kind::LocalTime) => (epoch(text).map(|seconds| (seconds, None)), UNREADABLE),
            (TimeFormat::Any, _) | (_, Kind::Time) => {
                (epoch(text).map(|seconds| (seconds, Some(Offset::UTC))).or_else(|| written(text)), UNREADABLE)
            }
            (TimeFormat::Pattern(pattern), _) => (by_pattern(pattern, text), MISFIT),
            (TimeFormat::EpochDays, _) => (days(0.0), MISFIT),
            (TimeFormat::Excel, _) => (days(EXCEL_EPOCH), MISFIT),
        };
        let (shown, offset) = reading.ok_or(fault)?;
        let offset = offset.or_else(|| self.local_offset(shown)).map_or(0, Offset::seconds);
        // Past the year 2106 is no less in the future for being cut short.
        let seconds = Some(shown.saturating_sub(offset.into())).filter(|&seconds| seconds >= 0).ok_or(fault)?;
        Ok(seconds.try_into().unwrap_or(Seconds::MAX))
    }

    /// An hour that the zone has twice is taken as the first.
    #[inline(never)]
    fn local_offset(&self, shown: i64) -> Option<Offset> {
        let (zone, time) = (self.settings.zone.as_ref()?, EPOCH.checked_add(SignedDuration::from_secs(shown)).ok()?);
        let instant = zone.to_ambiguous_timestamp(time).compatible().ok()?;
        Offset::from_seconds((shown - instant.as_second()) as i32).ok()
    }
}

fn by_pattern(pattern: &str, text: &[u8]) -> Option<Reading> {
    let parsed = BrokenDownTime::parse(pattern, text).ok()?;
    let instant = match parsed.iana_time_zone() {
        Some(_) if let Ok(zoned) = parsed.to_zoned_datetime() => Some(zoned.timestamp()),
        // An abbreviation such as PST says nothing sure, so `timezone` decides.
        _ => parsed.to_timestamp().ok(),
    };
    instant
        .map(|instant| (instant.as_second(), Some(Offset::UTC)))
        .or_else(|| Some(at(parsed.to_date().ok()?, parsed.to_time().ok(), None)))
}

#[inline(never)]
fn written(text: &[u8]) -> Option<Reading> {
    iso(text).or_else(|| spelt_out(str::from_utf8(text).ok()?))
}

#[inline(always)]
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

fn at(date: Date, time: Option<Time>, offset: Option<Offset>) -> Reading {
    (date.to_datetime(time.unwrap_or_default()).duration_since(EPOCH).as_secs(), offset)
}

fn iso(text: &[u8]) -> Option<Reading> {
    let pieces = Pieces::parse(text).ok()?;
    let zone_unknown = pieces.offset().is_none() && pieces.time_zone_annotation().is_some();
    (!zone_unknown).then(|| at(pieces.date(), pieces.time(), pieces.to_numeric_offset()))
}

/// The slow path: other spellings that can only mean one time.
#[cold]
fn spelt_out(text: &str) -> Option<Reading> {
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
    let (date, rest) = DATES.into_iter().find_map(date)?;
    let (time, zone) = TIMES.into_iter().find_map(|format| prefix(format, rest))?;
    let offset = match zone.trim().trim_start_matches("UTC").trim_start_matches("GMT").trim_end_matches(" UTC") {
        _ if zone.trim().is_empty() => None,
        "" | "Z" => Some(Offset::UTC),
        zone => ["%:z", "%z", "%:::z"].iter().find_map(|format| BrokenDownTime::parse(format, zone).ok())?.offset(),
    };
    Some(at(date, time.to_time().ok(), offset))
}
