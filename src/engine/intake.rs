//! Turns an event's names into numbers, and hands it to the join.

use super::catalog::{ModelVersion, OTHER, Versions, checked_name};
use super::join::Row;
use super::score::Score;
use super::{Engine, Event, FUTURE_SLACK, MAX_SEGMENTS, Part, Prediction, Reason, Rejection, Seconds, Stream};

/// When an event reached the engine.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// The wall clock, against which an event can be in the future.
    pub now: Seconds,
    /// Its id is kept from this time, if that is later than the event's own.
    pub at: Seconds,
}

impl Engine {
    pub fn count_filtered(&mut self, stream: Stream) {
        self.journal.ledger.of(stream).filtered += 1;
    }

    pub fn count_rejected(&mut self, stream: Stream, reason: Reason) {
        self.journal.ledger.of(stream).rejected[reason as usize] += 1;
    }

    /// Takes an event in. The caller counts a rejection, as it does those of the decoder.
    pub fn offer(&mut self, event: &Event, arrival: Arrival) -> Result<(), Rejection> {
        if event.at > arrival.now.saturating_add(FUTURE_SLACK) {
            return Err(Reason::Future.at(Part::Timestamp, "is over 5 minutes ahead of the clock"));
        }
        let row = Row { kept_from: event.at.max(arrival.at), outcome_at: event.at, ..Row::EMPTY };
        let Some(prediction) = &event.prediction else {
            let actual = self.actual(event)?;
            self.join.offer(event.id, Row { actual, ..row }, &mut self.journal);
            return Ok(());
        };
        // Everything is checked before a name is added, so that a rejected event leaves no series behind.
        let version = match self.versions.find(prediction.model, prediction.version) {
            Some(number) => Ok(number),
            None => Err(Versions::check(prediction.model, prediction.version)?),
        };
        for (index, value) in prediction.segments[..self.segments.len()].iter().enumerate() {
            checked_name(value, Part::Segment(index))?;
        }
        let row = Row {
            predicted: self.classes.number(prediction.class, Part::Prediction)?,
            actual: self.actual(event)?,
            version: version.unwrap_or_else(|name| self.add_version(&name)),
            segments: if self.segments.is_empty() { row.segments } else { self.segment_places(prediction, event.at) },
            predicted_at: event.at,
            score: prediction.score.map_or(Score::NONE, Score::new),
            ..row
        };
        self.join.offer(event.id, row, &mut self.journal);
        Ok(())
    }

    #[inline(always)]
    fn actual(&mut self, event: &Event) -> Result<u16, Rejection> {
        event.outcome.map_or(Ok(Row::EMPTY.actual), |class| self.classes.number(class, Part::Outcome))
    }

    fn segment_places(&mut self, prediction: &Prediction, at: Seconds) -> [u8; MAX_SEGMENTS] {
        let (mut places, counts_at) = (Row::EMPTY.segments, at.saturating_add(self.rules.wait.unwrap_or(0)));
        for (index, value) in prediction.segments.into_iter().enumerate().take(self.segments.len()) {
            places[index] = self.segments[index].find(value, counts_at).unwrap_or_else(|| {
                self.place_changes();
                let stale_before = self.join.clock.saturating_sub(self.rules.reach());
                let place = self.segments[index].add(value, counts_at, stale_before);
                self.renamed |= place.is_some();
                place.unwrap_or(OTHER)
            });
        }
        places
    }

    #[cold]
    fn add_version(&mut self, name: &ModelVersion) -> u16 {
        loop {
            self.renamed = true;
            if let Some(number) = self.versions.add(name) {
                return number;
            }
            self.publish();
            let live: hashbrown::HashSet<u16> = self.versions.live().map(|entry| entry.number).collect();
            self.ahead.retain(|change| live.contains(&change.version));
            self.join.purge_versions(|number| live.contains(&number), &mut self.journal);
        }
    }
}
