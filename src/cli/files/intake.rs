//! What the files have brought the engine, and whether figures can be given for it.

use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};

use crate::cli::near_ids::NearIds;
use crate::config::Task;
use crate::diagnosis::{self, Advice, Diagnosis};
use crate::engine::{Arrival, Engine, MAX_SOURCES, Part, Report, Seconds, Skew, Stream, Unfair, is_unfair_share};
use crate::export::terminal::printable;

pub struct Intake {
    pub engine: Engine,
    pub arrival: Arrival,
    pub max_disk_bytes: u64,
    /// Whether ids past that are thinned, or end the reading.
    pub may_thin: bool,
    /// Whether a service will go on from the state.
    pub is_import: bool,
    pub seen: [Seen; 2],
    /// By the number of a source, the times of its usable events.
    pub times: [Option<RangeInclusive<Seconds>>; 1 + MAX_SOURCES],
    pub ids: NearIds,
    /// Where the first time is that could not be read, and why, if its row was counted without it.
    pub unread_time: Option<String>,
}

/// Of one stream.
#[derive(Default)]
pub struct Seen {
    /// Events that were not filtered.
    pub offered: u64,
    /// By `Skew`.
    pub skewed: [f64; Skew::ALL.len()],
    /// Events that were counted without their time.
    pub unread_times: u64,
    pub has_weights: bool,
    pub has_amounts: bool,
}

impl Intake {
    pub fn new(engine: Engine, now: Seconds, max_disk_bytes: u64) -> Self {
        let (seen, times, ids, unread_time) = Default::default();
        let arrival = Arrival::at(now);
        Self { engine, arrival, max_disk_bytes, may_thin: false, is_import: false, seen, times, ids, unread_time }
    }

    /// The times for which the files have the outcomes of every source.
    pub fn answered(&self, task: &Task) -> Option<RangeInclusive<Seconds>> {
        self.times[1..=task.outcomes.len()].iter().try_fold(0..=Seconds::MAX, |all, times| {
            times.as_ref().map(|times| *all.start().max(times.start())..=*all.end().min(times.end()))
        })
    }

    /// Counts what has been offered, and fails if the disk has.
    pub fn settle(&mut self) -> Result<()> {
        self.engine.publish();
        let failure = self.engine.merge_all(self.max_disk_bytes).err();
        if let Some(error) = failure.as_ref().or(self.engine.disk_fault().map(|trouble| &trouble.error)) {
            let place = if self.is_import { "in `state`, or in TMPDIR for a bucket" } else { "in TMPDIR" };
            bail!("{error}. The ids beyond `max_memory` need room {place}");
        }
        ensure!(
            self.may_thin || !self.engine.is_thinned(),
            "the ids do not fit in `max_memory` and `max_disk`; raise one of them"
        );
        Ok(())
    }

    /// Fails if many times were unreadable, though some id has events whose order decides what counts.
    pub(super) fn ensure_order(&self) -> Result<()> {
        let Some(cause) = self.unread_time.as_ref().filter(|_| self.engine.has_had_repeats()) else { return Ok(()) };
        let are_many = self.seen.iter().any(|seen| seen.unread_times > 1 && seen.unread_times * 10 > seen.offered);
        ensure!(!are_many, "{cause}. The times matter, since some ids have several outcomes or predictions");
        eprintln!("warning: {}. Such a row counts as the earliest of its id", printable(cause));
        Ok(())
    }

    /// A weight or an amount may be absent from any row, so a slip in its name shows only at the end.
    pub fn warn_of_unused_fields(&self, task: &Task) {
        let named =
            |part| task.sources().find_map(|source| source.field(part)).map(|field| printable(&field.to_string()));
        let [predictions, outcomes] = &self.seen;
        if let Some(field) = named(Part::Weight).filter(|_| !predictions.has_weights && !outcomes.has_weights) {
            eprintln!("warning: no row has a weight in `{field}`, so every pair counts once");
        } else if predictions.has_weights
            && outcomes.has_weights
            && task.predictions.field(Part::Weight) == task.outcomes[0].field(Part::Weight)
        {
            eprintln!(
                "warning: both files have weights, and a pair stands for their product. To use one, name it with predictions.weight or outcomes.weight"
            );
        }
        if let Some(field) = named(Part::Amount).filter(|_| !predictions.has_amounts) {
            eprintln!("warning: no row has an amount in `{field}`");
        }
    }

    /// Fails if the files as a whole are no fair sample. They had this many `conflicts`.
    pub fn ensure_fair(&self, task: &Task, report: &Report, conflicts: u64) -> Result<()> {
        match unfairness(report, &self.seen, conflicts) {
            Some(cause) => bail!(Diagnosis::Unfair { of: None, cause }.explain(task, Advice::Flags)),
            None => Ok(()),
        }
    }

    /// `without_pairs` is the warning for windows that are empty.
    pub fn warn_of_gaps(&mut self, task: &Task, report: &Report, without_pairs: &str) {
        let event_counts = &report.event_counts;
        let warn = |diagnosis: Diagnosis| eprintln!("warning: {}", printable(&diagnosis.explain(task, Advice::Flags)));
        if report.id_usage.kept_share < 1.0 {
            warn(Diagnosis::Thinned);
        } else if event_counts.forgotten_early > 0 {
            eprintln!(
                "warning: an id has over 1,000 predictions, so its oldest were forgotten, and count only if their outcomes had been read. Add a column such as the date to the id"
            );
        }
        diagnosis::of_models(report).into_iter().for_each(warn);
        let outcomes = &event_counts.streams[Stream::Outcomes as usize];
        let near = (outcomes.pending + outcomes.unmatched > 0)
            .then(|| self.ids.pair(|id| self.engine.holds_prediction(id, true)))
            .flatten();
        if report.delays.is_empty() && outcomes.accepted > 0 {
            warn(Diagnosis::IdsDoNotMatch { matched: 0, examples: self.ids.examples().filter(|_| near.is_none()) });
        } else if report.models.values().all(|model| model.windows.iter().all(|counts| counts.confusion.pairs() == 0.0))
        {
            eprintln!("warning: {without_pairs}");
        }
        near.map(Diagnosis::IdsNearlyMatch).into_iter().for_each(warn);
    }
}

fn unfairness(report: &Report, seen: &[Seen; 2], conflicts: u64) -> Option<Unfair> {
    let [mut predictions, outcomes] = seen.each_ref().map(|seen| seen.skewed);
    predictions[Skew::Conflict as usize] = conflicts as f64;
    let kept = |stream: Stream, skewed: &[f64]| seen[stream as usize].offered as f64 - skewed.iter().sum::<f64>();
    let shares_no_class =
        |model| report.unfairness(model, report.rules.windows.len() - 1) == Some(Unfair::NoClassInCommon);
    Unfair::of_predictions(predictions, kept(Stream::Predictions, &predictions))
        .or_else(|| is_unfair_share(outcomes.iter().sum(), kept(Stream::Outcomes, &outcomes)).map(Unfair::Outcomes))
        .or_else(|| {
            (!report.models.is_empty() && report.models.values().all(shares_no_class))
                .then_some(Unfair::NoClassInCommon)
        })
}
