//! Turns the values of a record into the events of one stream.

mod id;
mod time;

use std::cell::RefCell;

use time::is_unset;

use super::class_map::ClassMap;
use super::conditions::Condition;
use super::lists::ScoreFields;
use super::prediction::{ClassField, Predicted, Predictor, missing};
use super::time::TimeReader;
use super::values::{Kind, Slot, Value, Values};
use super::walk::MAX_ITEMS;
use super::wanted::{Shape, Wanted};
use super::{Sink, quantity};
use crate::config::{Field, Source, Task};
use crate::engine::{
    Event, MAX_SEGMENTS, Part, Prediction, Reason, Rejection, Seconds, Skewed, Stream, TOP_CLASSES,
    without_zero_fraction,
};

/// Bounds the work on a record whose many events all read one long field.
const MAX_REREAD_BYTES: usize = 1 << 28;

/// What a record has beside its values.
#[derive(Clone, Copy)]
pub struct Outside<'a> {
    /// As text, and as it was written.
    pub key: Option<[&'a [u8]; 2]>,
    pub timestamp: Option<Seconds>,
}

pub struct Mapping {
    pub stream: Stream,
    pub source: Source,
    /// One for each of the source's fields.
    pub slots: Vec<Slot>,
    /// The fields that are no lists.
    scalars: Vec<(Part, Slot)>,
    conditions: Vec<Condition>,
    unobservable: Vec<Condition>,
    retract: Vec<Condition>,
    /// The array, and its elements.
    each: Option<(Slot, Slot)>,
    id: Vec<Slot>,
    model: Option<Slot>,
    version: Option<Slot>,
    prediction: ClassField,
    outcome: ClassField,
    timestamp: Option<Slot>,
    weight: Option<Slot>,
    amount: Option<Slot>,
    segments: Vec<Slot>,
    predictor: Predictor,
    /// For predictions, and for outcomes.
    class_maps: [ClassMap; 2],
    outcomes_come_apart: bool,
    timeless: bool,
    times: RefCell<TimeReader>,
}

impl Mapping {
    pub fn new(task: &Task, source: &Source, wanted: &mut Wanted) -> Self {
        let each = source.field(Part::Each);
        let shape = |part| match part {
            Part::Scores if source.fields_of(part).count() == 1 => Shape::Numbers,
            Part::Scores | Part::Weight | Part::Amount => Shape::Number,
            Part::Prediction | Part::Outcome if task.rules.multilabel => Shape::List,
            Part::Prediction | Part::Outcome => Shape::Wrapped,
            Part::Score => Shape::WrappedNumber,
            Part::Each => Shape::Array,
            _ => Shape::Plain,
        };
        let slots =
            Vec::from_iter(source.fields.iter().map(|(part, field)| wanted.slot(field.within(each), shape(*part))));
        let all = |is_meant: &dyn Fn(Part) -> bool| -> Vec<Slot> {
            source.fields.iter().zip(&slots).filter(|((part, _), _)| is_meant(*part)).map(|(_, &slot)| slot).collect()
        };
        let one = |meant| all(&|part| part == meant).pop();
        let mut listed = |part| {
            source
                .field(part)
                .filter(|_| shape(part).is_list())
                .map(|field| wanted.listed(field.within(each), shape(part)))
        };
        let scores = listed(Part::Scores).map(ScoreFields::One);
        let scores = scores.or(one(Part::Scores).map(|_| ScoreFields::Each(all(&|part| part == Part::Scores))));
        let [prediction, outcome] = [Part::Prediction, Part::Outcome].map(|part| {
            listed(part).map(ClassField::Set).or(one(part).map(ClassField::One)).unwrap_or(ClassField::None)
        });
        let of_outcomes = if source.number == 0 { ClassMap::of_complete_pairs(task) } else { ClassMap::of(source) };
        Self {
            stream: source.stream(),
            conditions: Condition::all(&source.conditions, each, wanted),
            unobservable: Condition::all(&source.unobservable, each, wanted),
            retract: Condition::all(&source.retract, each, wanted),
            each: one(Part::Each)
                .map(|array| (array, wanted.slot(Field::Path("$item".into()).within(each), Shape::Plain))),
            id: all(&|part| part == Part::Id),
            model: one(Part::Model),
            version: one(Part::Version),
            prediction,
            outcome,
            timestamp: one(Part::Timestamp),
            weight: one(Part::Weight),
            amount: one(Part::Amount),
            segments: all(&|part| matches!(part, Part::Segment(_))),
            predictor: Predictor::new(task, one(Part::Score), scores),
            class_maps: [ClassMap::of(source), of_outcomes],
            outcomes_come_apart: task.has_outcomes_topic(),
            timeless: task.rules.is_timeless(),
            times: TimeReader::new(source.times.clone()).into(),
            scalars: source
                .fields
                .iter()
                .map(|&(part, _)| part)
                .zip(slots.clone())
                .filter(|&(part, _)| !shape(part).is_list())
                .collect(),
            slots,
            source: source.clone(),
        }
    }

    pub fn id_slots(&self) -> &[Slot] {
        &self.id
    }

    pub fn elements(&self) -> Option<Slot> {
        self.each.map(|(_, elements)| elements)
    }

    /// The score's slot, unless predictions have other scores too.
    pub fn lone_score(&self) -> Option<Slot> {
        self.predictor.score.filter(|_| self.stream == Stream::Predictions && self.predictor.scores.is_none())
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

    /// Whether the record has what makes an event of this stream.
    pub fn recognises(&self, values: &Values) -> bool {
        let telling: &[Part] = if self.stream == Stream::Predictions {
            &[Part::Prediction, Part::Score, Part::Scores]
        } else {
            &[Part::Outcome]
        };
        let mut slots = self.source.fields.iter().zip(&self.slots).filter(|((part, _), _)| telling.contains(part));
        slots.any(|(_, &slot)| !values.get(slot, 0).is_blank()) || Condition::mark(&self.retract, values, 0)
    }

    pub fn reject(&self, rejection: Rejection, sink: &mut impl Sink) {
        sink.rejected(self.stream, rejection, self.source.field(rejection.part));
    }

    /// For a record that `keeps` has passed.
    pub fn emit(&self, values: &Values, outside: Outside, sink: &mut impl Sink) {
        let items = match self.each {
            None => 1,
            Some((array, _)) if values.get(array, 0).kind == Kind::Broken => {
                return self.reject(broken(Part::Each), sink);
            }
            Some((array, _)) if values.get(array, 0).kind != Kind::Array => {
                return self.reject(Reason::MissingField.at(Part::Each, "is missing or not an array"), sink);
            }
            Some((_, elements)) => values.items(elements),
        };
        if items > 1 && (items > MAX_ITEMS || items * self.shared_bytes(values) > MAX_REREAD_BYTES) {
            return self.reject(Reason::TooLarge.at(Part::Each, "has too many elements"), sink);
        }
        for item in 0..items {
            if !self.keeps(values, Some(item)) {
                sink.filtered(self.stream);
            } else if let Err(rejection) = self.emit_item(values, item, outside, sink) {
                self.reject(rejection, sink);
                self.skewed(rejection, values, item, outside).into_iter().for_each(|skewed| sink.skewed(skewed));
            }
        }
    }

    /// The bytes that every event of the record reads again.
    fn shared_bytes(&self, values: &Values) -> usize {
        let sets = [self.prediction, self.outcome]
            .map(|field| if let ClassField::Set(listed) = field { Some(listed) } else { None });
        let scores = if let Some(ScoreFields::One(listed)) = self.predictor.scores { Some(listed) } else { None };
        let lists = sets.into_iter().chain([scores]).flatten().filter(|listed| !listed.is_by_item);
        values.shared_bytes()
            + lists
                .flat_map(|listed| values.list(listed.list, None).iter())
                .map(|value| 8 + value.bytes.len())
                .sum::<usize>()
    }

    /// The first field that lies in text that is no JSON. A list may still be read from such text.
    #[cold]
    fn broken_part(&self, values: &Values, item: usize) -> Option<Part> {
        self.scalars.iter().find(|&&(_, slot)| values.get(slot, item).kind == Kind::Broken).map(|&(part, _)| part)
    }

    #[cold]
    fn skewed<'a>(
        &self,
        rejection: Rejection,
        values: &'a Values,
        item: usize,
        outside: Outside,
    ) -> Option<Skewed<'a>> {
        let get = |slot: Option<Slot>| slot.map(|slot| values.get(slot, item)).unwrap_or_default();
        let source = match self.stream {
            Stream::Predictions => Some(model_version(get(self.model), get(self.version)).ok()?),
            Stream::Outcomes => None,
        };
        Some(Skewed { skew: rejection.skew()?, at: self.time(get(self.timestamp), outside).ok()?, source })
    }

    fn emit_item(&self, values: &Values, item: usize, outside: Outside, sink: &mut impl Sink) -> Result<(), Rejection> {
        let get = |slot: Option<Slot>| slot.map(|slot| values.get(slot, item)).unwrap_or_default();
        if let Some(part) = values.has_broken().then(|| self.broken_part(values, item)).flatten() {
            return Err(broken(part));
        }
        let (spare_outcome, spare_class) = (&mut String::new(), &mut String::new());
        let (record, lists, [class_map, outcome_map]) = ((values, item), &self.predictor.lists, &self.class_maps);
        let is_retraction = Condition::mark(&self.retract, values, item);
        let answer = if is_retraction {
            None
        } else {
            self.outcome.read(record, Part::Outcome, (outcome_map, lists), spare_outcome)?
        };
        let (outcome, outcome_labels) =
            answer.map_or((None, 0), |answer| (Some(answer.class).filter(|class| !class.is_empty()), answer.labels));
        let weight = match self.weight {
            Some(slot) if !is_retraction => quantity::weight(values.get(slot, item)),
            _ => Ok(None),
        };
        let (source, has_own_time) = (self.source.number, !is_unset(get(self.timestamp)));
        let event = |id, at, weight, prediction| Event {
            id,
            at,
            has_own_time,
            prediction,
            outcome,
            outcome_labels,
            is_retraction,
            weight,
            source,
            item: item as u32,
        };
        if self.stream == Stream::Outcomes {
            if outcome.is_none() && !is_retraction {
                return answer.map(|_| sink.filtered(self.stream)).ok_or(missing(Part::Outcome));
            }
            let id = Some(self.id(values, item, outside, true, sink)?.ok_or(missing(Part::Id))?);
            let at = self.time_if_needed(get(self.timestamp), outside, sink)?;
            return sink.event(&event(id, at, weight?, None));
        }

        let logged = self.prediction.read(record, Part::Prediction, (class_map, lists), spare_class)?;
        if logged.is_some_and(|logged| logged.class.is_empty()) {
            sink.filtered(self.stream);
            return Ok(());
        }
        let mut top = ([&[][..]; TOP_CLASSES], 0);
        let Predicted { class, labels, score } = match &self.predictor.scores {
            None => self.predictor.by_score(logged, self.score(values, item))?,
            Some(fields) => self.predictor.by_scores(logged, (fields, class_map), record, &mut top)?,
        };
        let id = self.id(values, item, outside, outcome.is_none() && self.outcomes_come_apart, sink)?;
        if id.is_none() && self.outcome.get(values, item).kind == Kind::Absent {
            return Err(missing(if self.outcomes_come_apart { Part::Id } else { Part::Outcome }));
        }
        let (model, version) = model_version(get(self.model), get(self.version))?;
        let read_amount =
            if let Some(slot) = self.amount { quantity::amount(values.get(slot, item)) } else { Ok(None) };
        let (amount, is_unobservable) =
            (read_amount.unwrap_or(None), Condition::mark(&self.unobservable, values, item));
        let mut segments = [&[][..]; MAX_SEGMENTS];
        for (value, &slot) in segments.iter_mut().zip(&self.segments) {
            *value = without_zero_fraction(values.get(slot, item).bytes.trim_ascii());
        }
        let (ranking, segments) = (&top.0[..top.1], &segments[..self.segments.len()]);
        let prediction =
            Prediction { model, version, class, score, ranking, labels, amount, is_unobservable, segments };
        let at = self.time_if_needed(get(self.timestamp), outside, sink)?;
        sink.event(&event(id, at, weight?, Some(prediction)))?;
        read_amount.map(drop)
    }

    /// An array with several scores for each element of `each` is a tensor, whose cells belong to other elements.
    #[inline(always)]
    fn score<'a>(&self, values: &'a Values, item: usize) -> Value<'a> {
        match (self.predictor.score, self.elements()) {
            (Some(score), Some(elements)) if values.items(score) >= 2 * values.items(elements) => {
                Value { kind: Kind::Array, bytes: b"" }
            }
            (score, _) => score.map(|slot| values.get(slot, item)).unwrap_or_default(),
        }
    }
}

fn broken(part: Part) -> Rejection {
    Reason::Malformed.at(part, "lies in text that is not valid JSON, or is nested over 64 deep")
}

#[inline(always)]
fn model_version<'a>(model: Value<'a>, version: Value<'a>) -> Result<(&'a [u8], &'a [u8]), Rejection> {
    let model = name(model, Part::Model)?;
    Ok((if model.is_empty() { b"default" } else { model }, name(version, Part::Version)?))
}

#[inline(always)]
fn name(value: Value<'_>, part: Part) -> Result<&[u8], Rejection> {
    if value.is_nested() {
        return Err(Reason::Malformed.at(part, "is an array or an object; extend the path to the name inside it"));
    }
    Ok(value.bytes.trim_ascii())
}
