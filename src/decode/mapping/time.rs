//! An event's time: from its field, or from the Kafka record.

use super::{Mapping, Outside};
use crate::decode::Sink;
use crate::decode::prediction::missing;
use crate::decode::values::Value;
use crate::engine::{Part, Reason, Rejection, Seconds};

impl Mapping {
    #[inline(always)]
    pub(super) fn time(&self, value: Value, outside: Outside) -> Result<Seconds, Rejection> {
        if is_unset(value) && (value.is_blank() || outside.timestamp.is_some()) {
            return outside.timestamp.or(self.timeless.then_some(0)).ok_or(missing(Part::Timestamp));
        }
        self.times.borrow_mut().read(value).map_err(|detail| Reason::BadTimestamp.at(Part::Timestamp, detail))
    }

    /// Without windows, a time only orders the events of an id that has several.
    #[inline(always)]
    pub(super) fn time_if_needed(
        &self,
        value: Value,
        outside: Outside,
        sink: &mut impl Sink,
    ) -> Result<Seconds, Rejection> {
        self.time(value, outside).or_else(|rejection| {
            if !self.timeless || !self.source.ignore.is_empty() {
                return Err(rejection);
            }
            sink.unread_time(self.stream, rejection, self.source.field(Part::Timestamp)).map(|()| 0)
        })
    }
}

/// Protobuf reads a time that was never set as 0.
#[inline(always)]
pub fn is_unset(time: Value) -> bool {
    time.is_blank() || time.bytes == b"0"
}
