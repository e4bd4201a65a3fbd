//! Whether one model is no worse than another. Pure. `docs/comparing.md` explains the method.

mod groups;
mod paired;
mod side;
mod unpaired;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use groups::Layout;
use serde::{Deserialize, Serialize};
use side::Side;

use crate::engine::{MissingLabels, Report, Seconds};
use crate::quality::Interval;

pub const DEFAULT_MARGIN: f64 = 0.01;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Criterion {
    #[default]
    Recall,
    Precision,
    F1,
    #[value(alias = "balanced-accuracy")]
    BalancedAccuracy,
    Cost,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Pass,
    Fail,
    #[default]
    Inconclusive,
}

#[derive(Clone, Debug)]
pub struct Question {
    /// The baseline and the candidate, each as `MODEL` or `MODEL/VERSION`.
    pub names: [String; 2],
    pub metric: Criterion,
    pub margin: f64,
}

/// The answer, as `/compare` gives it. Figures are `None` where there is nothing to compute them from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Comparison {
    pub verdict: Decision,
    /// The candidate's figure less the baseline's. For cost, as a share of the baseline's.
    pub difference: Option<f64>,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    pub baseline: Option<f64>,
    pub candidate: Option<f64>,
    pub paired: bool,
    /// The effective cases of the side that has fewer.
    pub cases: u64,
    /// Why it is inconclusive.
    pub reason: Option<String>,
}

impl Comparison {
    pub fn inconclusive(reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::default() }
    }
}

impl Question {
    /// Fails if no amount of evidence could answer it.
    pub fn validate(&self, rules: &crate::engine::Rules) -> Result<()> {
        ensure!(
            self.margin.is_finite() && self.margin >= 0.0,
            "the margin must be a number of 0 or more, such as 0.01"
        );
        ensure!(
            self.names.iter().all(|name| !name.is_empty()),
            "name a baseline and a candidate, each as MODEL or MODEL/VERSION"
        );
        ensure!(
            self.names[0] != self.names[1],
            "the baseline and the candidate are the same; name two models or versions"
        );
        ensure!(
            !rules.multilabel,
            "a multilabel task cannot be compared; make a binary task for the label that matters"
        );
        ensure!(self.metric != Criterion::Cost || rules.costs.is_some(), "comparing cost needs the task's `costs`");
        ensure!(
            self.metric == Criterion::Recall || rules.only_outcome.is_none(),
            "outcomes have only one class, so only recall can be compared; set the task's `wait` and `default_outcome`"
        );
        Ok(())
    }

    /// The first name that the report has no version for.
    pub fn unknown_name(&self, report: &Report) -> Option<&str> {
        self.names
            .iter()
            .zip(Side::both(report, &self.names, 0))
            .find(|(_, side)| side.versions.is_empty())
            .map(|(name, _)| &**name)
    }

    /// For the window at this position. `now` is the time up to which labels have been read.
    pub fn answer(&self, report: &Report, window: usize, now: Seconds) -> Comparison {
        if let Some(name) = self.unknown_name(report) {
            return Comparison::inconclusive(format!("no prediction of {name} has been counted"));
        }
        let sides = Side::both(report, &self.names, window);
        if let Some(reason) = sides.iter().zip(&self.names).find_map(|(side, name)| self.obstacle(report, side, name)) {
            return Comparison::inconclusive(reason);
        }
        let has_pairs = sides.iter().all(|side| side.pairs().sum > 0.0);
        let Some(layout) = Layout::new(report, &sides, self.metric).filter(|_| has_pairs) else {
            return Comparison::inconclusive("one of the two has too few labelled cases");
        };
        let rules = &report.rules;
        let first = sides.iter().map(|side| side.lifetime().first).max().unwrap_or(now);
        let age = now.saturating_sub(first).saturating_sub(rules.wait.unwrap_or(0));
        let turnovers = f64::from(age) / f64::from(rules.windows[window].length);

        let shared = paired::groups(report, &sides, &layout);
        let paired = shared.is_some();
        let (groups, matured) =
            shared.map_or_else(|| unpaired::groups(report, &sides, &layout, now), |groups| (groups, None));
        let cases = layout.cases(&groups);
        if cases == 0.0 {
            return Comparison::inconclusive("one of the two has too few labelled cases");
        }
        let seen = layout.contrast(groups).interval(cases, turnovers);
        let interval = matured.map_or(seen, |groups| {
            let matured = layout.contrast(groups).interval(cases, turnovers);
            Interval { lower: seen.lower.min(matured.lower), upper: seen.upper.max(matured.upper), ..seen }
        });
        let (verdict, reason) = match self.decide(interval) {
            Decision::Pass if !layout.covers_most_pairs => {
                (Decision::Inconclusive, Some("too many classes have too few cases"))
            }
            Decision::Inconclusive if self.decide(seen) != Decision::Inconclusive => {
                (Decision::Inconclusive, Some("labels are slow, and more of them are still to come for one of the two"))
            }
            Decision::Inconclusive => (Decision::Inconclusive, Some("the interval reaches both sides of the margin")),
            verdict => (verdict, None),
        };
        let finite = |figure: f64| Some(figure).filter(|figure| figure.is_finite());
        let [baseline, candidate] = interval.scores.map(finite);
        let [difference, lower, upper] = [interval.difference, interval.lower, interval.upper].map(finite);
        let (cases, reason) = (cases.round() as u64, reason.map(Into::into));
        Comparison { verdict, difference, lower, upper, baseline, candidate, paired, cases, reason }
    }

    fn decide(&self, Interval { lower, upper, .. }: Interval) -> Decision {
        let (least_loss, most_loss) = if self.metric == Criterion::Cost { (lower, upper) } else { (-upper, -lower) };
        match () {
            _ if most_loss <= self.margin => Decision::Pass,
            _ if least_loss > self.margin => Decision::Fail,
            _ => Decision::Inconclusive,
        }
    }

    /// Why a side's figure would be wrong, however many cases it has.
    fn obstacle(&self, report: &Report, side: &Side, name: &str) -> Option<String> {
        let only_class =
            report.positive().or(report.class(&report.rules.only_outcome)).filter(|_| self.metric == Criterion::Recall);
        side.versions.iter().find_map(|(_, model)| {
            let cause = match report.missing_labels(model, side.window) {
                _ if model.windows[side.window].confusion.pairs() == 0.0 => return None,
                Some(missing) if only_class.is_none_or(|class| !missing.spares(class)) => match missing {
                    MissingLabels::All => "are no fair sample",
                    MissingLabels::Unsampled => "have no outcome yet for one of the predicted classes",
                    MissingLabels::Class(_) | MissingLabels::AllBut(_) => "lack the outcomes of a class",
                },
                _ => {
                    report.selectivity(model, model.rankings(report).scored.last()?)?;
                    "get outcomes selectively, and no setting accounts for it"
                }
            };
            Some(format!("the predictions of {name} {cause}"))
        })
    }
}
