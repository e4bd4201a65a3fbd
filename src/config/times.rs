//! How a stream writes its times.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};

use super::Keyed;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum TimeFormat {
    /// Whatever can mean only one time.
    #[default]
    Any,
    Pattern(String),
    EpochDays,
    /// Days since the end of 1899.
    Excel,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Times {
    pub format: TimeFormat,
    /// For times that name none. `None` is UTC.
    pub zone: Option<TimeZone>,
}

impl Times {
    pub(super) fn new(format: Option<String>, zone: Option<String>) -> Result<Self> {
        Ok(Self {
            format: format.map(time_format).transpose().key("timestamp_format")?.unwrap_or_default(),
            zone: zone.as_deref().map(time_zone).transpose().key("timezone")?,
        })
    }
}

fn time_format(format: String) -> Result<TimeFormat> {
    match &*format.to_lowercase() {
        "epoch_days" => return Ok(TimeFormat::EpochDays),
        "excel" => return Ok(TimeFormat::Excel),
        _ => {}
    }
    let pattern = format.replace("%Z", "%Q");
    let example =
        strtime::format(&pattern, &Timestamp::constant(1_772_366_400, 0).to_zoned_datetime(TimeZone::UTC)).ok();
    let parsed = example.and_then(|example| BrokenDownTime::parse(&pattern, example).ok());
    ensure!(
        parsed.is_some_and(|parsed| parsed.to_date().is_ok() || parsed.to_timestamp().is_ok()),
        "{format:?} does not give a date; write a strftime pattern such as \"%d/%m/%Y %H:%M:%S\", or \"epoch_days\" or \"excel\""
    );
    Ok(TimeFormat::Pattern(pattern))
}

fn time_zone(name: &str) -> Result<TimeZone> {
    let fixed = || BrokenDownTime::parse("%:z", name).ok()?.offset().map(Offset::to_time_zone);
    TimeZone::get(name)
        .ok()
        .or_else(fixed)
        .with_context(|| format!("{name:?} is not a time zone; write it like \"America/New_York\" or \"+02:00\""))
}
