//! A Kafka record, as a decoder sees it.

use prefetch_index::prefetch_index;

use super::native::Message;
use crate::decode::{Envelope, epoch_seconds};
use crate::engine::Seconds;

const FRESH_SECONDS: Seconds = 10;
const PREFETCH_RECORDS: usize = 4;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    message: &'a Message,
    now: Seconds,
}

impl<'a> Record<'a> {
    pub fn offset(&self) -> i64 {
        self.message.offset()
    }

    pub fn payload(&self) -> Option<&'a [u8]> {
        self.message.payload()
    }
}

impl Envelope for Record<'_> {
    fn key(&self) -> Option<&[u8]> {
        self.message.key()
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.message.header(name)
    }

    fn timestamp(&self) -> Option<Seconds> {
        // Kafka wants milliseconds, but takes whatever a producer stamps.
        let stamp = self.message.timestamp_ms();
        (stamp > 0).then(|| epoch_seconds(stamp as u64).try_into().unwrap_or(Seconds::MAX))
    }

    fn is_fresh(&self) -> bool {
        self.timestamp().is_some_and(|time| time.abs_diff(self.now) <= FRESH_SECONDS)
    }
}

pub fn records(messages: &[Message], now: Seconds) -> impl Iterator<Item = Record<'_>> {
    messages.iter().enumerate().map(move |(index, message)| {
        // Another thread wrote the payloads, so they are not in this core's cache.
        if let Some(coming) = messages.get(index + PREFETCH_RECORDS).and_then(Message::payload) {
            [0, 64, 128].into_iter().for_each(|byte| prefetch_index(coming, byte));
        }
        Record { message, now }
    })
}
