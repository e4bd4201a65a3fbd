//! What the join has found and the windows have yet to take in.

use super::change::{Change, Detail, Fact, Rival, Weighting};
use super::examples::{Example, ExampleUpdate};
use super::label_sets::Sets;
use super::minutes::Label;
use super::references::References;
use super::row::{Row, TopClasses};
use super::score::Score;
use super::spill::Thinning;
use super::{Address, EventCounts, MAX_SEGMENTS, Seconds};

#[derive(Default)]
pub struct Journal {
    pub changes: Vec<Change>,
    /// Filled only while `keeps_labels` is set.
    pub labels: Vec<Label>,
    pub keeps_labels: bool,
    pub has_label_sets: bool,
    pub has_had_repeats: bool,
    /// From predictions to their first outcomes, with weights.
    pub delays: Vec<(Seconds, u32)>,
    /// The sources of first outcomes that missed their wait, and when it ended, where the clock has yet to get there.
    pub missed_waits: Vec<(u8, Seconds)>,
    pub mistakes: Vec<ExampleUpdate>,
    /// Of the record that is being joined, if it is one of Kafka's.
    pub address: Option<Address>,
    /// The version and time of each prediction that contradicts one held for the same second.
    pub conflicts: Vec<(u16, Seconds)>,
    /// Running totals, not changes. Its pending events are those in memory.
    pub event_counts: EventCounts,
    pub references: References,
    pub thinning: Thinning,
}

impl Journal {
    /// Gives back the room that an earlier burst of events took, which many shards would each keep.
    pub fn shrink(&mut self) {
        self.changes.shrink_to(4 * self.changes.len());
        self.labels.shrink_to(4 * self.labels.len());
        self.delays.shrink_to(4 * self.delays.len());
        self.mistakes.shrink_to(4 * self.mistakes.len());
    }

    #[inline(always)]
    pub fn weight(&self, prediction: &Row) -> i32 {
        if self.thinning.is_none() { 1 } else { self.thinning.weight(prediction.predicted_at, prediction.rank()) }
    }

    #[inline(always)]
    pub fn record(
        &mut self,
        prediction: &Row,
        at: Seconds,
        fact: Fact,
        delta: i32,
        weighting: Weighting,
    ) -> &mut Change {
        let (rank, rival, segments) = (prediction.rank(), Rival::default(), [0; MAX_SEGMENTS]);
        let &Row { version, predicted, predicted_at, score, .. } = prediction;
        let change = Change {
            at,
            fact,
            delta,
            rank,
            version,
            predicted,
            predicted_at,
            score,
            segments,
            rival,
            weighting,
            detail: Detail::None,
        };
        // Copied on its own, since seven bytes that pass through the stack stall the processor.
        let change = self.changes.push_mut(change);
        change.segments = prediction.segments;
        change
    }

    /// Gives the last change the outcome's labels, and the prediction's labels or ranking.
    #[inline(always)]
    pub fn refine(&mut self, sets @ [_, predicted]: Sets) {
        if self.has_label_sets {
            self.split_change(sets);
        } else if predicted != 0
            && let Some(change) = self.changes.last_mut()
        {
            change.detail = change.fact.class().map_or(Detail::None, |actual| {
                TopClasses(predicted).rank_of(actual).map_or_else(Detail::NotAmong, Detail::Found)
            });
        }
    }

    #[inline(always)]
    pub fn label(&mut self, prediction: &Row, (at, actual): (Seconds, u16), is_real: bool, sign: i32, weight: f64) {
        let (delta, segments) = (sign * self.weight(prediction), [0; MAX_SEGMENTS]);
        let &Row { version, predicted, predicted_at, .. } = prediction;
        let label = Label { at, predicted_at, version, predicted, actual, delta, weight, is_real, segments };
        self.labels.push_mut(label).segments = prediction.segments;
    }

    /// A prediction's mistake before and after a change: the actual and the predicted class, and whether an outcome is real.
    #[inline(always)]
    pub fn note_mistakes(
        &mut self,
        prediction: &Row,
        [before, after]: [Option<([u16; 2], bool)>; 2],
        known_at: Seconds,
    ) {
        if before.is_some() {
            self.mistakes.push(ExampleUpdate::Withdrawn(*prediction));
        }
        if let Some((([actual, predicted], is_real), address)) = after.zip(self.address) {
            let score = if self.has_label_sets { Score::NONE } else { prediction.score };
            self.mistakes.push(ExampleUpdate::Found(Example::of(
                &Row { predicted, score, ..*prediction },
                actual,
                is_real,
                known_at,
                address,
            )));
        }
    }
}
