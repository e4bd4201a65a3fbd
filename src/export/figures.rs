//! Which figures a window has. Every output format lists the same ones.

use crate::detect::{Projection, Verdict};
use crate::engine::{Counts, Model, Report};
use crate::quality::{Average, Calibration, ClassCounts, Confusion, Ranking, ratio, wilson};

/// A metric's name without the prefix, and its value if it has one.
pub type Figure = (&'static str, Option<f64>);

pub struct Figures<'a> {
    pub report: &'a Report,
    pub model: &'a Model,
    pub counts: &'a Counts,
    pub window: &'a str,
    pub scored: Ranking,
    pub estimate: Option<ClassCounts>,
    projection: Option<Projection>,
    positive: Option<usize>,
    /// The class whose pairs are missing, or all but the one class that outcomes can have.
    blind_to: Option<Blind>,
}

#[derive(Clone, Copy)]
enum Blind {
    Class(usize),
    AllBut(usize),
    /// The counts are no fair sample.
    All,
}

impl<'a> Figures<'a> {
    pub fn of_windows(report: &'a Report, model: &'a Model, verdict: Option<&Verdict>) -> Vec<Self> {
        let rankings = model.rankings(&report.rules);
        let contradictions = rankings.contradictions();
        let windows = report.rules.windows.iter().zip(&model.windows).enumerate();
        let mut all: Vec<Self> = windows
            .map(|(position, (window, counts))| {
                let figures = Self::new(report, model, &window.name, counts);
                Self {
                    blind_to: report.unfairness(model, position).map(|_| Blind::All).or(figures.blind_to),
                    projection: verdict.and_then(|verdict| *verdict.projections.get(position)?),
                    ..figures
                }
            })
            .collect();
        let is_sound = all.last().is_some_and(Self::is_whole) && contradictions.last() == Some(&false);
        let calibration = is_sound.then(|| Calibration::learn(&rankings.labelled)).flatten();
        let ranked = all.iter_mut().zip(rankings.scored).zip(&rankings.forecast).zip(contradictions);
        for (((figures, scored), forecast), contradicts) in ranked {
            if !contradicts && figures.is_fair() {
                figures.estimate = calibration.as_ref().map(|calibration| calibration.expect(forecast));
                figures.scored = scored;
            }
        }
        all
    }

    /// Without the figures that come from scores.
    fn new(report: &'a Report, model: &'a Model, window: &'a str, counts: &'a Counts) -> Self {
        let blind_to = match report.class(&report.rules.only_outcome) {
            Some(class) => Some(Blind::AllBut(class)),
            None => report.class(&report.rules.default_outcome).filter(|_| counts.lacks_defaults()).map(Blind::Class),
        };
        Self {
            report,
            model,
            counts,
            window,
            scored: Ranking::default(),
            estimate: None,
            projection: None,
            positive: report.positive(),
            blind_to,
        }
    }

    /// Whether outcomes of every class are seen, which all but recall need.
    pub fn is_whole(&self) -> bool {
        self.blind_to.is_none()
    }

    pub fn is_fair(&self) -> bool {
        !matches!(self.blind_to, Some(Blind::All))
    }

    pub fn sees(&self, class: usize) -> bool {
        match self.blind_to {
            None => true,
            Some(Blind::All) => false,
            Some(Blind::Class(blind)) => class != blind,
            Some(Blind::AllBut(seen)) => class == seen,
        }
    }

    pub fn has_matrix(&self) -> bool {
        self.model.has_matrix()
    }

    /// For the whole window, or for one of its segments.
    pub fn headline(&self, confusion: &Confusion) -> [Figure; 4] {
        let average = self.positive.map_or(Average::Macro, Average::Only);
        let whole = |value: Option<f64>| value.filter(|_| self.is_whole());
        let recall = match (self.positive, self.blind_to) {
            (Some(class), _) | (None, Some(Blind::AllBut(class))) => {
                confusion.class(class).recall().filter(|_| self.sees(class))
            }
            (None, _) => whole(confusion.average(average, ClassCounts::recall)),
        };
        [
            ("precision", whole(confusion.average(average, ClassCounts::precision))),
            ("recall", recall),
            ("f1", whole(confusion.average(average, ClassCounts::f1))),
            ("balanced_accuracy", whole(confusion.balanced_accuracy(if self.positive.is_some() { 2 } else { 1 }))),
        ]
    }

    pub fn of_class(&self, class: usize) -> [Figure; 3] {
        let counts = self.counts.confusion.class(class);
        [
            ("class_precision", counts.precision().filter(|_| self.is_whole())),
            ("class_recall", counts.recall().filter(|_| self.sees(class))),
            ("class_f1", counts.f1().filter(|_| self.is_whole())),
        ]
    }

    /// Every figure that has no label but the window.
    pub fn all(&self) -> Vec<Figure> {
        let Counts { confusion, answered, .. } = self.counts;
        let mut figures = vec![("pairs", Some(confusion.pairs()))];
        figures.extend(self.headline(confusion));
        if self.is_whole() {
            figures.extend([("accuracy", confusion.accuracy()), ("mcc", confusion.mcc())]);
        }
        match self.positive {
            Some(positive) => self.add_binary(positive, &mut figures),
            None if self.is_whole() => figures.extend([
                ("weighted_precision", confusion.average(Average::Weighted, ClassCounts::precision)),
                ("weighted_recall", confusion.average(Average::Weighted, ClassCounts::recall)),
                ("weighted_f1", confusion.average(Average::Weighted, ClassCounts::f1)),
            ]),
            None => {}
        }
        figures.extend([
            ("answered_predictions", Some(*answered)),
            ("answered_ratio", ratio(*answered, self.counts.predictions_made())),
            ("unfair_sample", (!self.is_fair()).then_some(1.0)),
            ("withheld_defaults", self.report.rules.default_outcome.as_ref().map(|_| self.counts.withheld)),
        ]);
        figures
    }

    fn add_binary(&self, positive: usize, figures: &mut Vec<Figure>) {
        let (counts, negative) = (self.counts.confusion.class(positive), 1 - positive);
        let precision = wilson(counts.hits, counts.predicted()).filter(|_| self.is_whole()).unzip();
        let recall = wilson(counts.hits, counts.actual()).filter(|_| self.sees(positive)).unzip();
        figures.extend([
            ("specificity", self.counts.confusion.class(negative).recall().filter(|_| self.sees(negative))),
            ("precision_lower", precision.0),
            ("precision_upper", precision.1),
            ("recall_lower", recall.0),
            ("recall_upper", recall.1),
        ]);
        let projection = self.projection.filter(|_| self.sees(positive));
        let (projected, bounds) = projection.and_then(|projection| projection.recall).unzip();
        figures.extend([
            ("projected_recall", projected),
            ("projected_recall_lower", bounds.map(|(lower, _)| lower)),
            ("projected_recall_upper", bounds.map(|(_, upper)| upper)),
            ("label_maturity", projection.map(|projection| projection.maturity)),
        ]);
        if self.is_whole() {
            self.add_from_scores(figures);
            if let Some(costs) = self.report.rules.costs {
                let (threshold, cost) = self.scored.cheapest(costs).unzip();
                let threshold = threshold.filter(|threshold| threshold.is_finite()).map(as_written);
                figures.extend([
                    ("cost", Some(costs.of(counts))),
                    ("cheapest_threshold", threshold),
                    ("cheapest_cost", cost),
                ]);
            }
        }
        figures.extend([
            ("estimated_precision", self.estimate.and_then(ClassCounts::precision)),
            ("estimated_recall", self.estimate.and_then(ClassCounts::recall)),
            ("estimated_f1", self.estimate.and_then(ClassCounts::f1)),
        ]);
    }

    fn add_from_scores(&self, figures: &mut Vec<Figure>) {
        let (scored, Counts { log_loss_sum, squared_error_sum, residual_sums, .. }) = (&self.scored, self.counts);
        let pairs = scored.positives + scored.negatives;
        figures.extend([
            ("scored_pairs", (pairs > 0.0).then_some(pairs)),
            ("roc_auc", scored.roc_auc()),
            ("average_precision", scored.average_precision()),
        ]);
        if self.report.rules.probabilities && scored.are_probabilities() {
            figures.extend([
                ("log_loss", ratio(*log_loss_sum, pairs)),
                ("brier", ratio(*squared_error_sum, pairs)),
                ("calibration_error", ratio(residual_sums.iter().map(|sum| sum.abs()).sum(), pairs)),
            ]);
        }
    }

    /// The positive class's counts at each of the task's thresholds, with the true negatives.
    pub fn thresholds(&self) -> Vec<(f64, ClassCounts, f64)> {
        let scored = &self.scored;
        if scored.bins.is_empty() {
            return Vec::new();
        }
        let negatives = scored.negatives;
        let table = self.report.rules.thresholds.iter().zip(scored.at(&self.report.stored_thresholds()));
        table.map(|(&threshold, counts)| (threshold, counts, negatives - counts.false_alarms)).collect()
    }
}

/// Undoes the rounding of a stored score, so that 0.3 is shown as 0.3 and still flags a 0.3.
fn as_written(score: f64) -> f64 {
    let scale = if (0.5..=1.0).contains(&score) { 1.0 - score } else { score.abs() };
    let rounded = (0..16).filter_map(|digits| format!("{score:.digits$e}").parse::<f64>().ok());
    rounded.into_iter().find(|rounded| (rounded - score).abs() <= scale * 2.5e-7).unwrap_or(score)
}
