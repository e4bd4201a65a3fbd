//! Decodes a file on this thread while another counts its events.

use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use anyhow::{Result, anyhow};

use super::batch::EventBatch;
use super::rows::Rows;
use crate::cli::near_ids;
use crate::config::{Field, Source};
use crate::decode::file::LineSink;
use crate::decode::{self, Sink};
use crate::engine::{Event, Id, Reason, Rejection, Skewed, Stream};

const BATCH_EVENTS: usize = 2048;
const BATCHES_AHEAD: usize = 8;
/// A smaller file is read before a thread has started.
const MIN_BYTES: u64 = 1 << 20;

/// Anything but an event. It is applied before the event at that position of its batch.
type Notice = (usize, Box<dyn FnOnce(&mut Rows) + Send>);

#[derive(Default)]
struct Parcel {
    events: EventBatch,
    notices: Vec<Notice>,
    /// The scores of a group of pairs, if the last event stands for one.
    scores: Vec<f64>,
    /// By stream.
    filtered: [u64; 2],
}

/// One type for both ways, so that the decoders are compiled once.
pub enum Destination<'a, 'b> {
    Direct(&'a mut Rows<'b>),
    Relayed(&'a mut Relay),
}

pub struct Relay {
    parcel: Parcel,
    line: u64,
    /// By stream, how many ids have been spelt out.
    spelt: [usize; 2],
    full: SyncSender<Parcel>,
    empty: Receiver<Parcel>,
}

/// Has `decode` feed the `rows`: through a second thread if there is a core for it, and the file's `size` is worth it.
pub fn run<T>(
    rows: &mut Rows,
    sources: &[Source],
    size: Option<u64>,
    decode: impl FnOnce(&mut Destination) -> Result<T>,
) -> Result<T> {
    let has_second_core = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    // For former ids, decoding has to ask the engine.
    if !has_second_core || size.is_some_and(|bytes| bytes < MIN_BYTES) || rows.has_former_ids() {
        return decode(&mut Destination::Direct(rows));
    }
    let ((full, parcels), (emptied, empty)) = (sync_channel(BATCHES_AHEAD), channel());
    std::thread::scope(|scope| {
        let counting = scope.spawn(move || count(&parcels, &emptied, rows, sources));
        let mut relay = Relay { parcel: Parcel::default(), line: 0, spelt: [0; 2], full, empty };
        let decoded = decode(&mut Destination::Relayed(&mut relay)).and_then(|found| relay.send().map(|()| found));
        drop(relay);
        counting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(decoded)
    })
}

fn count(parcels: &Receiver<Parcel>, emptied: &Sender<Parcel>, rows: &mut Rows, sources: &[Source]) -> Result<()> {
    for mut parcel in parcels {
        let mut notices = parcel.notices.drain(..).peekable();
        parcel.events.for_each(|position, line, event| {
            while let Some((_, notice)) = notices.next_if(|&(before, _)| before <= position) {
                notice(rows);
            }
            rows.at_line(line)?;
            let scores = if position + 1 == parcel.events.len() { &parcel.scores[..] } else { &[] };
            let outcome = if scores.is_empty() { rows.event(event) } else { rows.pairs(event, scores) };
            rows.was_refused = outcome.is_err();
            if let Err(rejection) = outcome {
                (0..scores.len().max(1)).for_each(|_| reject(event, rejection, rows, sources));
            }
            Ok(())
        })?;
        notices.for_each(|(_, notice)| notice(rows));
        for (stream, events) in Stream::ALL.into_iter().zip(std::mem::take(&mut parcel.filtered)) {
            (0..events).for_each(|_| rows.filtered(stream));
        }
        parcel.events.clear();
        parcel.scores.clear();
        emptied.send(parcel).ok();
    }
    Ok(())
}

fn reject(event: &Event, rejection: Rejection, rows: &mut Rows, sources: &[Source]) {
    let source = sources.iter().find(|source| source.number == event.source);
    decode::refuse(event, rejection, source.unwrap_or(&sources[0]), rows);
}

impl Relay {
    fn send(&mut self) -> Result<()> {
        let parcel = std::mem::replace(&mut self.parcel, self.empty.try_recv().unwrap_or_default());
        self.full.send(parcel).map_err(|_| anyhow!("counting has stopped"))
    }

    #[cold]
    fn notify(&mut self, notice: impl FnOnce(&mut Rows) + Send + 'static) {
        let line = self.line;
        let at_its_line = move |rows: &mut Rows| {
            rows.line = line;
            notice(rows);
        };
        self.parcel.notices.push((self.parcel.events.len(), Box::new(at_its_line)));
    }
}

impl LineSink for Destination<'_, '_> {
    #[inline(always)]
    fn at_line(&mut self, line: u64) -> Result<()> {
        match self {
            Self::Direct(rows) => rows.at_line(line),
            Self::Relayed(relay) => {
                relay.line = line;
                if relay.parcel.events.len() + relay.parcel.notices.len() < BATCH_EVENTS {
                    Ok(())
                } else {
                    relay.send()
                }
            }
        }
    }
}

impl Sink for Destination<'_, '_> {
    #[inline(always)]
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        match self {
            Self::Direct(rows) => return rows.event(event),
            Self::Relayed(relay) => relay.parcel.events.push(relay.line, event),
        }
        Ok(())
    }

    fn takes_groups(&self) -> bool {
        true
    }

    fn pairs(&mut self, event: &Event, scores: &[f64]) -> Result<(), Rejection> {
        match self {
            Self::Direct(rows) => return rows.pairs(event, scores),
            Self::Relayed(relay) => {
                relay.parcel.events.push(relay.line, event);
                relay.parcel.scores.extend(scores);
                // If counting has stopped, `run` has its error.
                relay.send().ok();
            }
        }
        Ok(())
    }

    fn filtered(&mut self, stream: Stream) {
        match self {
            Self::Direct(rows) => rows.filtered(stream),
            Self::Relayed(relay) => relay.parcel.filtered[stream as usize] += 1,
        }
    }

    fn rejected(&mut self, stream: Stream, rejection: Rejection, field: Option<&Field>) {
        match self {
            Self::Direct(rows) => rows.rejected(stream, rejection, field),
            Self::Relayed(relay) => {
                let field = field.cloned();
                relay.notify(move |rows| {
                    // A bad amount is only worth a word if its event counts.
                    if !(rows.was_refused && rejection.reason == Reason::BadAmount) {
                        rows.rejected(stream, rejection, field.as_ref());
                    }
                });
            }
        }
    }

    fn skewed(&mut self, skewed: Skewed) {
        match self {
            Self::Direct(rows) => rows.skewed(skewed),
            Self::Relayed(relay) => {
                let (Skewed { skew, at, .. }, names) =
                    (skewed, skewed.source.map(|names| (names.0.to_vec(), names.1.to_vec())));
                relay.notify(move |rows| {
                    rows.skewed(Skewed {
                        skew,
                        at,
                        source: names.as_ref().map(|(model, version)| (&model[..], &version[..])),
                    });
                });
            }
        }
    }

    fn unread_time(&mut self, stream: Stream, rejection: Rejection, field: Option<&Field>) -> Result<(), Rejection> {
        match self {
            Self::Direct(rows) => rows.note_unread_time(stream, rejection, field),
            Self::Relayed(relay) => {
                let field = field.cloned();
                relay.notify(move |rows| rows.note_unread_time(stream, rejection, field.as_ref()));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn spelt(&mut self, stream: Stream, id: Id, text: impl FnOnce() -> String) {
        match self {
            Self::Direct(rows) => rows.spelt(stream, id, text),
            Self::Relayed(relay) if relay.spelt[stream as usize] < near_ids::SAMPLE => {
                let text = text();
                relay.spelt[stream as usize] += 1;
                relay.notify(move |rows| rows.spelt(stream, id, || text));
            }
            Self::Relayed(_) => {}
        }
    }

    #[inline(always)]
    fn has_former_ids(&self) -> bool {
        matches!(self, Self::Direct(rows) if rows.has_former_ids())
    }

    fn claim_former_id(&mut self, id: Id) -> bool {
        if let Self::Direct(rows) = self { rows.claim_former_id(id) } else { false }
    }
}
