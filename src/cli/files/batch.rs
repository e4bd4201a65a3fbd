//! Copies of events, which can go to another thread.

use anyhow::Result;

use crate::engine::{Event, Id, MAX_SEGMENTS, Prediction, Seconds, TOP_CLASSES};

#[derive(Default)]
pub struct EventBatch {
    events: Vec<Packed>,
    /// The names of all events in their order. Each has its length before it, in two bytes.
    names: Vec<u8>,
    /// For the few events that have any.
    extras: Vec<Extras>,
}

/// An event without its names. It is kept small, since it has to pass from one core's cache to another's.
struct Packed {
    id: Id,
    line: u64,
    score: f64,
    at: Seconds,
    item: u32,
    source: u8,
    ranked: u8,
    segments: u8,
    flags: u8,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Extras {
    weight: Option<f64>,
    amount: Option<f64>,
    labels: u64,
    outcome_labels: u64,
}

const HAS_ID: u8 = 1;
const HAS_OWN_TIME: u8 = 2;
const HAS_PREDICTION: u8 = 4;
const HAS_OUTCOME: u8 = 8;
const HAS_SCORE: u8 = 16;
const HAS_EXTRAS: u8 = 32;
const IS_RETRACTION: u8 = 64;
const IS_UNOBSERVABLE: u8 = 128;

impl EventBatch {
    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn clear(&mut self) {
        self.events.clear();
        self.names.clear();
        self.extras.clear();
    }

    /// A name that is cut short here is still far too long for the engine, which rejects it.
    #[inline(always)]
    fn push_name(&mut self, name: &[u8]) {
        let length = name.len().min(u16::MAX.into());
        let [low, high] = (length as u16).to_le_bytes();
        match *name {
            [] => self.names.extend([low, high]),
            [only] => self.names.extend([low, high, only]),
            _ => {
                self.names.extend([low, high]);
                self.names.extend_from_slice(&name[..length]);
            }
        }
    }

    #[inline(always)]
    pub fn push(&mut self, line: u64, event: &Event) {
        let flag = |holds: bool, flag: u8| u8::from(holds) * flag;
        let flags = flag(event.id.is_some(), HAS_ID)
            | flag(event.has_own_time, HAS_OWN_TIME)
            | flag(event.outcome.is_some(), HAS_OUTCOME)
            | flag(event.is_retraction, IS_RETRACTION);
        let (id, &Event { at, item, source, weight, outcome_labels, .. }) = (event.id.unwrap_or_default(), event);
        let mut packed = Packed { id, line, score: 0.0, at, item, source, ranked: 0, segments: 0, flags };
        let mut extras = Extras { weight, outcome_labels, ..Extras::default() };
        if let Some(outcome) = event.outcome {
            self.push_name(outcome);
        }
        if let Some(prediction) = &event.prediction {
            self.push_name(prediction.model);
            self.push_name(prediction.version);
            self.push_name(prediction.class);
            prediction.ranking.iter().chain(prediction.segments).for_each(|name| self.push_name(name));
            (packed.ranked, packed.segments) = (prediction.ranking.len() as u8, prediction.segments.len() as u8);
            (packed.score, extras.amount, extras.labels) =
                (prediction.score.unwrap_or(0.0), prediction.amount, prediction.labels);
            packed.flags |= HAS_PREDICTION
                | flag(prediction.score.is_some(), HAS_SCORE)
                | flag(prediction.is_unobservable, IS_UNOBSERVABLE);
        }
        if extras != Extras::default() {
            self.extras.push(extras);
            packed.flags |= HAS_EXTRAS;
        }
        self.events.push(packed);
    }

    /// Visits each event with its position and its line.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, u64, &Event) -> Result<()>) -> Result<()> {
        let (mut names, mut extras, mut lists) =
            (&self.names[..], self.extras.iter(), [&[][..]; TOP_CLASSES + MAX_SEGMENTS]);
        let mut next_name = || {
            let name;
            (name, names) = names[2..].split_at(u16::from_le_bytes([names[0], names[1]]).into());
            name
        };
        for (position, packed) in self.events.iter().enumerate() {
            let has = |flag| packed.flags & flag != 0;
            let extras = has(HAS_EXTRAS).then(|| extras.next()).flatten().copied().unwrap_or_default();
            let outcome = has(HAS_OUTCOME).then(&mut next_name);
            let prediction = if has(HAS_PREDICTION) {
                let (model, version, class) = (next_name(), next_name(), next_name());
                let lists = &mut lists[..usize::from(packed.ranked + packed.segments)];
                lists.iter_mut().for_each(|name| *name = next_name());
                let ((ranking, segments), Extras { labels, amount, .. }) =
                    (lists.split_at(packed.ranked.into()), extras);
                let (score, is_unobservable) = (has(HAS_SCORE).then_some(packed.score), has(IS_UNOBSERVABLE));
                Some(Prediction { model, version, class, score, ranking, labels, amount, is_unobservable, segments })
            } else {
                None
            };
            let event = Event {
                id: has(HAS_ID).then_some(packed.id),
                at: packed.at,
                has_own_time: has(HAS_OWN_TIME),
                prediction,
                outcome,
                outcome_labels: extras.outcome_labels,
                is_retraction: has(IS_RETRACTION),
                weight: extras.weight,
                source: packed.source,
                item: packed.item,
            };
            visit(position, packed.line, &event)?;
        }
        Ok(())
    }
}
