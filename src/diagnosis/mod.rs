//! Each cause of a missing or doubtful figure, found once and worded once. `check`, `eval`, the log
//! and the status page all show these.

mod wording;

use std::collections::BTreeMap;

pub use wording::{Advice, duration, percent};

use crate::config::Task;
use crate::engine::{ModelVersion, Name, Rejection, Report, Seconds, Selective, Stream, Unfair};
use crate::quality::wilson;

/// A smaller share of a stream is listed with the rejections, and needs no more words.
const NOTABLE_REJECTED_SHARE: f64 = 0.01;
/// Many tasks get outcomes for ids that no model scored, so only a collapse counts.
const MIN_MATCHED_SHARE: f64 = 0.01;
const MIN_OUTCOMES_TO_MATCH: u64 = 20;
const MISPLACED_SHARE: f64 = 0.01;
const MIN_MISPLACED: f64 = 5.0;

/// The rejected events of one kind.
#[derive(Clone, Debug)]
pub struct RejectionNote {
    pub explanation: String,
    /// Where a recent one is.
    pub example: String,
    pub count: u64,
}

pub type RejectionNotes = BTreeMap<(Stream, Rejection), RejectionNote>;

#[derive(Clone, Debug, PartialEq)]
pub enum Diagnosis {
    Stopped(String),
    /// Why the task cannot read for now.
    Obstacle(String),
    Rejected {
        stream: Stream,
        rejection: Rejection,
        share: f64,
        explanation: String,
    },
    /// Without a version, it is about a whole file.
    Unfair {
        of: Option<(ModelVersion, String)>,
        cause: Unfair,
    },
    ScoresContradict(ModelVersion),
    Selective(ModelVersion, Selective),
    TooManyVersions(Name),
    NoPredictions,
    NoOutcomes,
    /// `where` keeps no record of the stream.
    AllFiltered(Stream),
    /// The first prediction's wait ends in this many seconds.
    WaitRunning(Seconds),
    /// With `default_outcome`, the windows have not reached the first pair, since they end at the watermark.
    AwaitingWatermark,
    PastHorizon,
    WindowsEmpty,
    /// With an id from each stream, where they may be shown.
    IdsDoNotMatch {
        matched: u64,
        examples: Option<[String; 2]>,
    },
    /// A prediction's id and an outcome's.
    IdsNearlyMatch([String; 2]),
    /// This many predictions get no default outcome.
    DefaultsWithheld(u64),
    /// The source of that number begins this long after the predictions.
    OutcomesBeganLate(u8, Seconds),
    /// For this long, outcomes have kept coming for times that were about to be counted.
    OutcomesBacklog(Seconds),
    /// The source of that number has been silent for this long.
    FeedStopped(u8, Seconds),
    /// The source of that number is no longer waited for.
    SourceQuiet(u8),
    /// This many records wait behind it.
    OpenTransaction(u64),
    MisplacedIds,
    RetentionGap,
    DiskFailing(String),
    Thinned,
    CheckpointsFailing,
    /// The host's clock is this many seconds ahead.
    ClockStep(i64),
}

impl Diagnosis {
    /// What tells it from another one, leaving out the figures that keep changing.
    pub fn subject(&self) -> String {
        let about = match self {
            Self::Rejected { stream, explanation, .. } => format!("{stream:?} {explanation}"),
            Self::Unfair { of, .. } => format!("{:?}", of.as_ref().map(|(name, _)| name)),
            Self::ScoresContradict(name) | Self::Selective(name, _) => format!("{name:?}"),
            Self::TooManyVersions(model) => model.to_string(),
            Self::FeedStopped(source, _) | Self::SourceQuiet(source) => source.to_string(),
            _ => String::new(),
        };
        format!("{:?} {about}", std::mem::discriminant(self))
    }

    /// Whether the code that meets the fault logs it at once, with more detail.
    pub fn is_logged_at_its_source(&self) -> bool {
        matches!(
            self,
            Self::Stopped(_)
                | Self::Obstacle(_)
                | Self::Rejected { .. }
                | Self::RetentionGap
                | Self::CheckpointsFailing
        )
    }
}

pub fn of_rejections(report: &Report, notes: &RejectionNotes) -> Vec<Diagnosis> {
    let notable = notes.iter().filter_map(|(&(stream, rejection), note)| {
        let share = note.count as f64 / report.event_counts.streams[stream as usize].offered().max(note.count) as f64;
        let explanation = note.explanation.clone();
        (share > NOTABLE_REJECTED_SHARE).then_some(Diagnosis::Rejected { stream, rejection, share, explanation })
    });
    notable.collect()
}

/// What the counts of the model versions show.
pub fn of_models(report: &Report) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    for (name, model) in &report.models {
        let unfair = |window| Some((report.rules.windows.get(window)?, report.unfairness(model, window)?));
        if let Some((window, cause)) = (0..model.windows.len()).find_map(unfair) {
            found.push(Diagnosis::Unfair { of: Some((name.clone(), window.name.clone())), cause });
        }
        let rankings = model.rankings(report);
        let selective = rankings.scored.last().and_then(|scored| report.selectivity(model, scored));
        // Each of a task's versions would mostly say the same.
        let is_said = found.iter().any(|found| matches!(found, Diagnosis::Selective(..)));
        found.extend(selective.filter(|_| !is_said).map(|how| Diagnosis::Selective(name.clone(), how)));
        if rankings.contradictions().contains(&true) {
            found.push(Diagnosis::ScoresContradict(name.clone()));
        }
        if name.is_other() {
            found.push(Diagnosis::TooManyVersions(name.model.clone()));
        }
    }
    let withheld =
        report.models.values().filter_map(|model| model.windows.last()).filter(|counts| counts.lacks_defaults());
    let withheld = withheld.map(|counts| counts.withheld as u64).sum();
    found.extend((withheld > 0).then_some(Diagnosis::DefaultsWithheld(withheld)));
    found
}

/// Why nothing is paired, for a task that has read all there is.
pub fn of_join(report: &Report, expects_outcomes: bool) -> Option<Diagnosis> {
    let [predictions, outcomes] = &report.event_counts.streams;
    if !are_mostly_usable(predictions.accepted, predictions.offered() - predictions.duplicate) {
        return None;
    }
    if outcomes.offered() == 0 {
        return (expects_outcomes && report.delays.is_empty()).then_some(Diagnosis::NoOutcomes);
    }
    let matched = report.delays.len() + report.event_counts.after_horizon;
    let collapsed =
        outcomes.accepted >= MIN_OUTCOMES_TO_MATCH && (matched as f64) < outcomes.accepted as f64 * MIN_MATCHED_SHARE;
    collapsed.then_some(Diagnosis::IdsDoNotMatch { matched, examples: None })
}

/// Why no window holds a pair. `None` where the rejections say it.
pub fn of_empty_windows(report: &Report, task: &Task, first_prediction_at: Seconds, now: Seconds) -> Option<Diagnosis> {
    let (event_counts, rules) = (&report.event_counts, &task.rules);
    let [predictions, outcomes] = &event_counts.streams;
    let first_counts_at = first_prediction_at.saturating_add(rules.wait.unwrap_or(0));
    let all_filtered = |&stream: &Stream| {
        let events = &event_counts.streams[stream as usize];
        events.offered() == 0 && events.filtered > 0
    };
    let lacks_pairs = report.delays.is_empty() && rules.default_outcome.is_none();
    Some(match Stream::ALL.into_iter().find(all_filtered) {
        Some(stream) => Diagnosis::AllFiltered(stream),
        None if predictions.offered() == 0 => Diagnosis::NoPredictions,
        None if predictions.accepted == 0 => return None,
        None if rules.wait.is_some() && first_counts_at > now => Diagnosis::WaitRunning(first_counts_at - now),
        None if lacks_pairs && event_counts.after_horizon > 0 => Diagnosis::PastHorizon,
        None if lacks_pairs && outcomes.accepted > 0 => Diagnosis::IdsDoNotMatch { matched: 0, examples: None },
        None if lacks_pairs && outcomes.offered() > 0 => return None,
        None if lacks_pairs => Diagnosis::NoOutcomes,
        None if first_counts_at > report.clock => Diagnosis::AwaitingWatermark,
        None => Diagnosis::WindowsEmpty,
    })
}

/// The outcomes of predictions that were rejected find nothing, and their ids are not to blame.
pub fn are_mostly_usable(usable: u64, all: u64) -> bool {
    usable * 4 > all * 3
}

/// Whether so many of the matched outcomes are in another partition than their prediction that it
/// is no matter of a few strays.
pub fn are_misplaced(misplaced: f64, matched: f64) -> bool {
    misplaced >= MIN_MISPLACED && wilson(misplaced, matched).is_some_and(|(lower, _)| lower > MISPLACED_SHARE)
}
