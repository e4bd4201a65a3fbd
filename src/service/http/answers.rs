//! Bounds the memory of answers that clients are slow to read, or never read.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Weak};

use axum::body::{Body, Bytes};
use parking_lot::Mutex;

/// The server buffers a few of these for each connection.
const CHUNK_BYTES: usize = 16 << 10;
const MAX_BYTES: usize = 32_000_000;
/// Kept however large, so that two Prometheus servers and a browser never cut each other off.
const MIN_ANSWERS: usize = 3;

/// The answers under way, from the one whose client has waited longest to the one that read last.
#[derive(Default)]
pub struct Answers(Mutex<VecDeque<Arc<String>>>);

/// One client's place in its answer.
struct Reading {
    answers: Arc<Answers>,
    text: Weak<String>,
    sent: usize,
}

impl Answers {
    /// Past the limit, the connection of the client that has not read for longest is cut.
    pub fn body(self: &Arc<Self>, text: String) -> Body {
        let (text, mut kept) = (Arc::new(text), self.0.lock());
        let reading = Reading { answers: self.clone(), text: Arc::downgrade(&text), sent: 0 };
        kept.push_back(text);
        while kept.len() > MIN_ANSWERS && kept.iter().map(|text| text.capacity()).sum::<usize>() > MAX_BYTES {
            kept.pop_front();
            // The allocator would otherwise hold on to it for a while.
            mimalloc::collect(true);
        }
        Body::from_stream(futures_util::stream::iter(reading))
    }

    fn remove(&self, text: &Weak<String>) -> Option<Arc<String>> {
        let mut kept = self.0.lock();
        let position = kept.iter().rposition(|kept| Arc::as_ptr(kept) == text.as_ptr())?;
        kept.remove(position)
    }
}

impl Iterator for Reading {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        let Some(text) = self.answers.remove(&self.text) else { return Some(Err(io::ErrorKind::TimedOut.into())) };
        let chunk = text.as_bytes()[self.sent..].chunks(CHUNK_BYTES).next().map(Bytes::copy_from_slice);
        self.sent += chunk.as_ref().map_or(0, Bytes::len);
        self.answers.0.lock().push_back(text);
        chunk.map(Ok)
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.answers.remove(&self.text);
    }
}
