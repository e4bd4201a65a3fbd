//! Turns an event's names into numbers, and hands it to the join.

use super::catalog::{ModelVersion, OTHER, checked_name};
use super::row::{
    Extras, NO_SOURCE, Outcome, OutcomeExtras, RETRACTION, Row, TopClasses, UNOBSERVABLE, UNTIMED, WideRow,
};
use super::score::Score;
use super::tally::Tally;
use super::{Address, Engine, Event, MAX_SEGMENTS, Part, Prediction, Reason, Rejection, Seconds, Skewed, Stream};

/// When an event reached the engine.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub now: Seconds,
    /// The host's clock. After a step either may be right, so an event is in the future only by both.
    pub wall: Seconds,
    /// Its id is kept from this time, if that is later than the event's own.
    pub kept_from: Seconds,
    /// The partition and offset of a Kafka record.
    pub position: Option<(i32, i64)>,
}

impl Arrival {
    pub fn at(now: Seconds) -> Self {
        Self { now, wall: now, kept_from: 0, position: None }
    }
}

impl Engine {
    pub fn count_filtered(&mut self, stream: Stream) {
        self.journal.event_counts.of(stream).filtered += 1;
    }

    pub fn count_rejected(&mut self, stream: Stream, reason: Reason) {
        self.journal.event_counts.of(stream).rejected[reason as usize] += 1;
    }

    /// Notes in the windows that they lack an event, and why.
    #[cold]
    pub fn count_skewed(&mut self, Skewed { skew, at, source }: Skewed, arrival: Arrival) {
        if self.rules.check_time(at, arrival, self.clock()).is_err() {
            return;
        }
        let Some((model, version)) = source else { return self.tallies.add(at, Tally::RejectedOutcome) };
        if let Ok(version) = ModelVersion::new(model, version).and_then(|name| self.add_version(name)) {
            self.tallies.add_skew(&self.rules, at, version, skew);
            self.count_skewed_minute(version, at);
        }
    }

    /// Takes an event in. The caller counts a rejection, as it does those of the decoder.
    #[inline]
    pub fn offer(&mut self, event: &Event, arrival: Arrival) -> Result<(), Rejection> {
        self.rules.check_time(event.at, arrival, self.clock())?;
        let flags = if event.has_own_time { 0 } else { UNTIMED };
        let mut row = Row { kept_from: event.at.max(arrival.kept_from), flags, ..Row::EMPTY };
        let (weight, &Event { source, item, .. }) = (event.weight.unwrap_or(1.0), event);
        let address = arrival.position.map(|(partition, offset)| Address { partition, offset, source, item });
        let labels = self.classes.label_set(event.outcome_labels);
        let Some(prediction) = &event.prediction else {
            self.set_outcome(event, source - 1, &mut row)?;
            self.tallies.add(event.at, Tally::Outcome);
            let extras = Extras { outcome: OutcomeExtras { weight, labels }, ..Extras::NONE };
            self.join.offer(event.id, WideRow { row, extras }, address, &mut self.journal);
            return Ok(());
        };
        if event.id.is_some() && Some(event.at) <= self.join.expired_until {
            return Err(Reason::TooOld
                .at(Part::Timestamp, "is before ids that have been forgotten, so the prediction may be a repeat"));
        }
        if event.id.is_none() && self.imported.iter().any(|times| times.contains(&event.at)) {
            self.journal.event_counts.of(Stream::Predictions).duplicate += 1;
            return Ok(());
        }
        // Everything is checked before a version is added, so that a malformed event takes no slot.
        let version = match self.versions.find(prediction.model, prediction.version) {
            Some(number) => Ok(number),
            None => Err(ModelVersion::new(prediction.model, prediction.version)?),
        };
        for (index, value) in prediction.segments.iter().enumerate() {
            checked_name(value, Part::Segment(index))?;
        }
        let predicted = self.classes.number(prediction.class, Part::Prediction)?;
        self.set_outcome(event, if self.rules.sources.len() == 1 { 0 } else { NO_SOURCE }, &mut row)?;
        let score = prediction.score.map_or(Score::NONE, Score::new);
        let (score, classes) = match prediction.ranking {
            [] if !self.rules.multilabel => (score, 0),
            _ => self.score_and_classes(prediction, score),
        };
        let row = Row {
            predicted,
            version: version.or_else(|name| self.add_version(name))?,
            segments: if self.segments.is_empty() { row.segments } else { self.segment_slots(prediction, event.at) },
            predicted_at: event.at,
            flags: if prediction.is_unobservable { flags | UNOBSERVABLE } else { flags },
            score,
            ..row
        };
        self.first_prediction_at = self.first_prediction_at.min(event.at);
        let outcome = OutcomeExtras { labels, ..OutcomeExtras::NONE };
        let extras = Extras { weight, amount: prediction.amount.unwrap_or(0.0), classes, outcome };
        self.join.offer(event.id, WideRow { row, extras }, address, &mut self.journal);
        Ok(())
    }

    /// For a prediction of more than one class.
    #[inline(never)]
    fn score_and_classes(&mut self, prediction: &Prediction, score: Score) -> (Score, u64) {
        if self.rules.multilabel {
            let labels = self.classes.label_set(prediction.labels);
            return (Score::standing_for(labels), labels);
        }
        let numbers = prediction.ranking.iter().map_while(|class| self.classes.number(class, Part::Scores).ok());
        (score, TopClasses::of(numbers).0)
    }

    #[inline(always)]
    fn set_outcome(&mut self, event: &Event, source: u8, row: &mut Row) -> Result<(), Rejection> {
        let class = match event.outcome {
            Some(class) => self.classes.number(class, Part::Outcome)?,
            None if event.is_retraction => RETRACTION,
            None => return Ok(()),
        };
        row.set_outcome(Outcome { at: event.at, class, source, is_ignored: self.rules.ignores(source, event.at) });
        Ok(())
    }

    fn segment_slots(&mut self, prediction: &Prediction, at: Seconds) -> [u8; MAX_SEGMENTS] {
        let (mut slots, counts_at) = (Row::EMPTY.segments, at.saturating_add(self.rules.wait.unwrap_or(0)));
        for (index, value) in prediction.segments.iter().enumerate() {
            slots[index] = self.segments[index].find(value, counts_at).unwrap_or_else(|| {
                self.resolve_segment_slots();
                let stale_before = self.clock().saturating_sub(self.rules.reach());
                let slot = self.segments[index].add(value, counts_at, stale_before);
                self.renamed |= slot.is_some();
                slot.unwrap_or(OTHER)
            });
        }
        slots
    }

    #[cold]
    fn add_version(&mut self, name: ModelVersion) -> Result<u16, Rejection> {
        let find = |name: &ModelVersion| self.versions.find(name.model.as_bytes(), name.version.as_bytes());
        let name = if find(&name).is_some() { name } else { self.versions.admit(name) };
        if let Some(number) = find(&name) {
            return Ok(number);
        }
        self.renamed = true;
        let references = || self.join.spill.references().chain([&self.journal.references]);
        let number = self.versions.add(name, |number| references().any(|held| held.has_version(number)));
        number.ok_or(Reason::Limit.at(Part::Version, "finds no free number until older ids are forgotten"))
    }
}
