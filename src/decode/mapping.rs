//! Turns the values of a record into the events of one stream.

use std::cell::RefCell;

use super::conditions::Condition;
use super::quantity;
use super::scoring::Scoring;
use super::time::{BadTime, LastDate};
use super::values::{Kind, Slot, Value, Values};
use super::walk::MAX_ITEMS;
use super::{Envelope, Sink};
use crate::config::{Field, Source, Task};
use crate::engine::{
    Event, Id, MAX_SEGMENTS, Part, Prediction, Reason, Rejection, Seconds, Skewed, Stream, without_zero_fraction,
};

/// Bounds the work on a record whose many events all read one long field.
const MAX_REREAD_BYTES: usize = 1 << 28;

fn missing(part: Part) -> Rejection {
    Reason::MissingField.at(part, "is missing or empty")
}

pub struct Mapping {
    pub stream: Stream,
    pub source: Source,
    /// One for each of the source's fields.
    pub slots: Vec<Slot>,
    conditions: Vec<Condition>,
    unobservable: Vec<Condition>,
    retract: Vec<Condition>,
    /// The array, and its elements.
    each: Option<(Slot, Slot)>,
    id: Vec<Slot>,
    model: Option<Slot>,
    version: Option<Slot>,
    prediction: Option<Slot>,
    score: Option<Slot>,
    outcome: Option<Slot>,
    timestamp: Option<Slot>,
    weight: Option<Slot>,
    amount: Option<Slot>,
    segments: Vec<Slot>,
    scoring: Option<Scoring>,
    outcomes_come_apart: bool,
    timeless: bool,
    last_date: RefCell<LastDate>,
}

impl Mapping {
    pub fn new(task: &Task, source: &Source, mut slot_of: impl FnMut(Field) -> Slot) -> Self {
        let each = source.field(Part::Each);
        let mut slot_of = |field: &Field| slot_of(field.within(each));
        let slots: Vec<Slot> = source.fields.iter().map(|(_, field)| slot_of(field)).collect();
        let all = |wanted: &dyn Fn(Part) -> bool| -> Vec<Slot> {
            source.fields.iter().zip(&slots).filter(|((part, _), _)| wanted(*part)).map(|(_, &slot)| slot).collect()
        };
        let one = |wanted| all(&|part| part == wanted).pop();
        Self {
            stream: source.stream(),
            conditions: Condition::all(&source.conditions, &mut slot_of),
            unobservable: Condition::all(&source.unobservable, &mut slot_of),
            retract: Condition::all(&source.retract, &mut slot_of),
            each: one(Part::Each).map(|array| (array, slot_of(&Field::Path("$item".into())))),
            id: all(&|part| part == Part::Id),
            model: one(Part::Model),
            version: one(Part::Version),
            prediction: one(Part::Prediction),
            score: one(Part::Score),
            outcome: one(Part::Outcome),
            timestamp: one(Part::Timestamp),
            weight: one(Part::Weight),
            amount: one(Part::Amount),
            segments: all(&|part| matches!(part, Part::Segment(_))),
            scoring: Scoring::new(task),
            outcomes_come_apart: task.has_outcomes_topic(),
            timeless: task.rules.is_timeless(),
            last_date: RefCell::default(),
            slots,
            source: source.clone(),
        }
    }

    pub fn elements(&self) -> Option<Slot> {
        self.each.map(|(_, elements)| elements)
    }

    pub fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    /// Whether `where` keeps the record as a whole (no item), or one element of `each`.
    #[inline(always)]
    pub fn keeps(&self, values: &Values, item: Option<usize>) -> bool {
        let mut relevant = self.conditions.iter().filter(|test| matches!(test.slot, Slot::Column(_)) == item.is_some());
        relevant.all(|test| test.holds(values, item.unwrap_or(0)) || self.is_waived(test, values, item.unwrap_or(0)))
    }

    /// A retraction need not meet `where` in a field that `retract` tests too, or that it does not have.
    #[inline(never)]
    fn is_waived(&self, test: &Condition, values: &Values, item: usize) -> bool {
        Condition::mark(&self.retract, values, item)
            && (values.get(test.slot, item).is_blank() || self.retract.iter().any(|other| other.slot == test.slot))
    }

    pub fn has_id(&self, values: &Values) -> bool {
        self.id.iter().all(|&slot| !values.get(slot, 0).is_blank())
    }

    pub fn has_constant_outcome(&self) -> bool {
        matches!(self.source.field(Part::Outcome), Some(Field::Constant(_)))
    }

    /// The parts of an event's id, as its record spells them.
    pub fn id_text(&self, values: &Values, item: usize, key: Option<&[u8]>) -> Option<Vec<String>> {
        let key = || key.filter(|_| self.id.len() == 1).map(|key| String::from_utf8_lossy(key).into());
        self.id.iter().map(|&slot| values.get(slot, item).describe().or_else(key)).collect()
    }

    /// Whether the record has what makes an event of this stream.
    pub fn recognises(&self, values: &Values) -> bool {
        let telling =
            if self.stream == Stream::Predictions { [self.prediction, self.score] } else { [self.outcome, None] };
        telling.into_iter().flatten().any(|slot| !values.get(slot, 0).is_blank())
            || Condition::mark(&self.retract, values, 0)
    }

    pub fn reject(&self, rejection: Rejection, sink: &mut impl Sink) {
        sink.rejected(self.stream, rejection, self.source.field(rejection.part));
    }

    /// For a record that `keeps` has passed.
    pub fn emit(&self, values: &Values, envelope: &impl Envelope, sink: &mut impl Sink) {
        let items = match self.each {
            None => 1,
            Some((array, _)) if values.get(array, 0).kind != Kind::Array => {
                return self.reject(Reason::MissingField.at(Part::Each, "is missing or not an array"), sink);
            }
            Some((_, elements)) => values.items(elements),
        };
        if items > 1 && (items > MAX_ITEMS || items * values.shared_bytes() > MAX_REREAD_BYTES) {
            return self.reject(Reason::TooLarge.at(Part::Each, "has too many elements"), sink);
        }
        for item in 0..items {
            if !self.keeps(values, Some(item)) {
                sink.filtered(self.stream);
            } else if let Err(rejection) = self.emit_item(values, item, envelope, sink) {
                self.reject(rejection, sink);
                self.skewed(rejection, values, item, envelope).into_iter().for_each(|skewed| sink.skewed(skewed));
            }
        }
    }

    #[cold]
    fn skewed<'a>(
        &self,
        rejection: Rejection,
        values: &'a Values,
        item: usize,
        envelope: &impl Envelope,
    ) -> Option<Skewed<'a>> {
        let get = |slot: Option<Slot>| slot.map(|slot| values.get(slot, item)).unwrap_or_default();
        let source = match self.stream {
            Stream::Predictions => Some(model_version(get(self.model), get(self.version)).ok()?),
            Stream::Outcomes => None,
        };
        Some(Skewed { skew: rejection.skew()?, at: self.time(get(self.timestamp), envelope).ok()?, source })
    }

    fn emit_item(
        &self,
        values: &Values,
        item: usize,
        envelope: &impl Envelope,
        sink: &mut impl Sink,
    ) -> Result<(), Rejection> {
        let get = |slot: Option<Slot>| slot.map(|slot| values.get(slot, item)).unwrap_or_default();
        let (spare_outcome, spare_class) = (&mut String::new(), &mut String::new());
        let is_retraction = Condition::mark(&self.retract, values, item);
        let outcome = if is_retraction { None } else { class(get(self.outcome), Part::Outcome, spare_outcome)? };
        let weight =
            || self.weight.filter(|_| !is_retraction).map_or(Ok(None), |slot| quantity::weight(values.get(slot, item)));
        let (source, has_own_time) = (self.source.number, !is_unset(get(self.timestamp)));
        if self.stream == Stream::Outcomes {
            if outcome.is_none() && !is_retraction {
                return Err(missing(Part::Outcome));
            }
            let id = Some(self.id(values, item, envelope.key())?.ok_or(missing(Part::Id))?);
            let (at, weight, item) = (self.time(get(self.timestamp), envelope)?, weight()?, item as u32);
            return sink.event(&Event {
                id,
                at,
                has_own_time,
                prediction: None,
                outcome,
                is_retraction,
                weight,
                source,
                item,
            });
        }

        let logged = class(get(self.prediction), Part::Prediction, spare_class)?;
        let score = self.scoring.as_ref().and_then(|scoring| scoring.score(get(self.score), logged));
        let class = match (logged, &self.scoring) {
            (Some(class), _) => class,
            (None, Some(scoring)) if !get(self.score).is_blank() => scoring.decide(score)?,
            (None, _) => return Err(missing(Part::Prediction)),
        };
        let id = self.id(values, item, envelope.key().filter(|_| outcome.is_none() && self.outcomes_come_apart))?;
        if id.is_none() && get(self.outcome).kind == Kind::Absent {
            return Err(missing(if self.outcomes_come_apart { Part::Id } else { Part::Outcome }));
        }
        let (model, version) = model_version(get(self.model), get(self.version))?;
        let read_amount = self.amount.map_or(Ok(None), |slot| quantity::amount(values.get(slot, item)));
        let (amount, is_unobservable) =
            (read_amount.unwrap_or(None), Condition::mark(&self.unobservable, values, item));
        let mut prediction =
            Prediction { model, version, class, score, amount, is_unobservable, segments: [b""; MAX_SEGMENTS] };
        for (value, &slot) in prediction.segments.iter_mut().zip(&self.segments) {
            *value = without_zero_fraction(values.get(slot, item).bytes.trim_ascii());
        }
        let (at, weight, item) = (self.time(get(self.timestamp), envelope)?, weight()?, item as u32);
        sink.event(&Event {
            id,
            at,
            has_own_time,
            prediction: Some(prediction),
            outcome,
            is_retraction,
            weight,
            source,
            item,
        })?;
        read_amount.map(drop)
    }

    #[inline(always)]
    fn id(&self, values: &Values, item: usize, key: Option<&[u8]>) -> Result<Option<Id>, Rejection> {
        let mut id = Id::default();
        for &slot in &self.id {
            let mut value = values.get(slot, item);
            if value.is_nested() {
                return Err(Reason::MissingField.at(Part::Id, "is an array or an object, not text or a number"));
            } else if value.kind == Kind::Cell && is_rounded_by_spreadsheet(value.bytes) {
                return Err(
                    Reason::Malformed.at(Part::Id, "was rounded to a number like 1.2E+17; save the column as text")
                );
            } else if value.is_blank() || (value.kind == Kind::Number && value.is_blank_or_nan()) {
                // One key cannot tell apart the parts of an id, nor the elements of a batch.
                value = Value {
                    kind: Kind::Text,
                    bytes: key.filter(|_| self.id.len() == 1 && self.each.is_none()).unwrap_or_default(),
                };
            }
            if value.bytes.is_empty() {
                return Ok(None);
            }
            // A binary key must not lose bytes that happen to be spaces.
            id = if value.kind == Kind::Number {
                id.with(value.canonical(&mut String::new()))
            } else {
                id.with(without_zero_fraction(value.bytes))
            };
        }
        Ok(Some(id))
    }

    #[inline(always)]
    fn time(&self, value: Value, envelope: &impl Envelope) -> Result<Seconds, Rejection> {
        if is_unset(value) && (value.is_blank() || envelope.timestamp().is_some()) {
            return envelope.timestamp().or(self.timeless.then_some(0)).ok_or(missing(Part::Timestamp));
        }
        match self.last_date.borrow_mut().parse(value.bytes) {
            // Without windows, a prediction's time only orders the repeats of its id.
            Err(BadTime::DayOrMonthFirst) if self.timeless && self.stream == Stream::Predictions => Ok(0),
            parsed => parsed.map_err(|bad| Reason::BadTimestamp.at(Part::Timestamp, bad.detail())),
        }
    }
}

/// Protobuf reads a time that was never set as 0.
#[inline(always)]
fn is_unset(time: Value) -> bool {
    time.is_blank() || time.bytes == b"0"
}

#[inline(always)]
fn class<'a>(value: Value<'a>, part: Part, spare: &'a mut String) -> Result<Option<&'a [u8]>, Rejection> {
    if value.is_nested() {
        return Err(Reason::UnknownClass.at(part, "is an array or an object; extend the path to the class inside it"));
    }
    Ok((!value.is_blank_or_nan()).then(|| value.canonical(spare)))
}

#[inline(always)]
fn model_version<'a>(model: Value<'a>, version: Value<'a>) -> Result<(&'a [u8], &'a [u8]), Rejection> {
    let model = name(model, Part::Model)?;
    Ok((if model.is_empty() { b"default" } else { model }, name(version, Part::Version)?))
}

fn name(value: Value<'_>, part: Part) -> Result<&[u8], Rejection> {
    if value.is_nested() {
        return Err(Reason::Malformed.at(part, "is an array or an object; extend the path to the name inside it"));
    }
    Ok(value.bytes.trim_ascii())
}

fn is_rounded_by_spreadsheet(id: &[u8]) -> bool {
    matches!(id, [b'1'..=b'9', b'.' | b',', digits @ .., b'E', b'+', b'1'..=b'9', b'0'..=b'9'] if digits.iter().all(u8::is_ascii_digit))
}
