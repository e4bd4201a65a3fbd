//! Whether what was counted is a fair sample of what was sent.

use super::{Counts, Model, Report};
use crate::engine::Skew;

/// Fewer events than this show nothing about the rest.
const MIN_EVENTS: f64 = 10.0;
const MAX_SKEWED_SHARE: f64 = 0.1;

/// Why counts give no ratios.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unfair {
    /// This share of the predictions is missing, mostly for that reason.
    Predictions(Skew, f64),
    /// This share of the outcomes was rejected for its class.
    Outcomes(f64),
    /// No class that was predicted is ever an outcome.
    NoClassInCommon,
}

/// The pairs that a window lacks, so that some figures would be wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MissingLabels {
    /// Those of this actual class.
    Class(usize),
    /// Those of all but the one class that outcomes can have.
    AllBut(usize),
    /// Those of a predicted class, of which the sample has none yet.
    Unsampled,
    /// The counts are no fair sample.
    All,
}

impl MissingLabels {
    /// Whether this class's recall is still right.
    pub fn spares(self, class: usize) -> bool {
        match self {
            Self::Class(missing) => class != missing,
            Self::AllBut(seen) => class == seen,
            Self::Unsampled | Self::All => false,
        }
    }
}

/// The share that the `skewed` events have of all, if it is too large.
pub fn is_unfair_share(skewed: f64, kept: f64) -> Option<f64> {
    Some(skewed / (skewed + kept)).filter(|&share| skewed >= MIN_EVENTS && share > MAX_SKEWED_SHARE)
}

impl Unfair {
    /// `skewed` is by `Skew`.
    pub fn of_predictions(skewed: [f64; Skew::ALL.len()], kept: f64) -> Option<Self> {
        let commonest =
            Skew::ALL.into_iter().max_by(|&one, &other| skewed[one as usize].total_cmp(&skewed[other as usize]))?;
        Some(Self::Predictions(commonest, is_unfair_share(skewed.iter().sum(), kept)?))
    }
}

impl Report {
    pub fn missing_labels(&self, model: &Model, window: usize) -> Option<MissingLabels> {
        let lacks_defaults = self.class(&self.rules.default_outcome).filter(|_| model.windows[window].lacks_defaults());
        (self.unfairness(model, window).map(|_| MissingLabels::All))
            .or(self.class(&self.rules.only_outcome).map(MissingLabels::AllBut))
            .or(lacks_defaults.map(MissingLabels::Class))
            .or(model.sampling[window].lacks_a_class.then_some(MissingLabels::Unsampled))
    }

    /// Why a model's window, given by its position, is no fair sample.
    pub fn unfairness(&self, model: &Model, window: usize) -> Option<Unfair> {
        let counts = &model.windows[window];
        let paired = counts.confusion.pairs() + counts.withheld;
        // With a wait, those that were left out are counted when it ends, as the pairs are.
        let kept = match (self.rules.wait, &self.rules.default_outcome) {
            (Some(_), Some(_)) => paired,
            (Some(_), None) => paired.max(counts.predictions_made()),
            (None, _) => counts.predictions_made(),
        };
        Unfair::of_predictions(counts.skewed, kept)
            .or_else(|| self.rejected_outcomes(window).map(Unfair::Outcomes))
            .or_else(|| self.shares_no_class(counts, model.windows.last()?).then_some(Unfair::NoClassInCommon))
    }

    /// The outcomes of a window's pairs are dated up to `wait` before it, so longer windows count too.
    fn rejected_outcomes(&self, window: usize) -> Option<f64> {
        let windows = &self.rules.windows;
        let reach = windows[window].length.saturating_add(self.rules.wait.unwrap_or(0));
        let widest = windows.partition_point(|window| window.length < reach).min(windows.len() - 1);
        let mut covering = self.outcomes[window..=widest].iter();
        covering.find_map(|counts| is_unfair_share(counts.skewed[Skew::Class as usize], counts.outcomes))
    }

    /// Where only one outcome is ever reported, a model that misses them all is simply wrong.
    fn shares_no_class(&self, counts: &Counts, longest: &Counts) -> bool {
        let mut predicted = counts.confusion.classes().filter(|(_, class)| class.predicted() > 0.0);
        self.rules.classes.is_none()
            && self.rules.only_outcome.is_none()
            && counts.confusion.pairs() >= MIN_EVENTS
            && predicted.all(|(class, _)| longest.confusion.class(class).actual() == 0.0)
    }
}
