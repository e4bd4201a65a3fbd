//! Which figures a window has. Every output format lists the same ones.

use std::sync::LazyLock;

use super::Metric;
use crate::detect::{Projection, Verdict};
use crate::engine::{Counts, MissingLabels, Model, Name, Report, as_stored};
use crate::quality::{Average, Calibration, ClassCounts, Confusion, Ranking, ratio, shortest_decimal, weighted_wilson};

/// A metric, and its value if it has one.
pub type Figure = (Metric, Option<f64>);

pub fn value_of(figures: &[Figure], metric: Metric) -> Option<f64> {
    figures.iter().find(|&&(found, _)| found == metric).and_then(|&(_, value)| value)
}

const TOP_KS: [u8; 3] = [2, 3, 5];

pub struct Figures<'a> {
    pub report: &'a Report,
    pub model: &'a Model,
    /// Without weights, and with them.
    pub counts: &'a Counts,
    pub weighted: &'a Counts,
    /// Set for a task that has amounts.
    pub amounts: Option<&'a Confusion>,
    pub window: &'a str,
    pub scored: Ranking,
    pub estimate: Option<ClassCounts>,
    /// The window's position among the task's.
    pub position: usize,
    scored_pairs: f64,
    /// What flagging the negatives of each score would cost, and passing its positives.
    costs: Ranking,
    projection: Option<Projection>,
    positive: Option<usize>,
    missing: Option<MissingLabels>,
}

impl<'a> Figures<'a> {
    pub fn of_windows(report: &'a Report, model: &'a Model, verdict: Option<&Verdict>) -> Vec<Self> {
        let rankings = model.rankings(report);
        let contradictions = rankings.contradictions();
        let mut all: Vec<Self> =
            (0..model.windows.len()).map(|position| Self::without_scores(report, model, position, verdict)).collect();
        let is_sound = all.last().is_some_and(Self::is_whole) && contradictions.last() == Some(&false);
        let calibration =
            rankings.pairs.last().filter(|_| is_sound).and_then(|&pairs| Calibration::learn(&rankings.labelled, pairs));
        let weights = report
            .positive()
            .map_or([1.0; 2], |positive| [positive, 1 - positive].map(|class| report.prediction_weight(model, class)));
        for (figures, scored) in all.iter_mut().zip(rankings.scored) {
            let position = figures.position;
            if !contradictions[position] && figures.is_fair() {
                let expected = calibration.as_ref().map(|calibration| calibration.expect(&rankings.forecast[position]));
                figures.estimate = expected.map(|counts| counts.weighted(weights));
                if let Some(costs) = report.rules.costs {
                    figures.costs =
                        costs.ranking(&scored, rankings.amounts.get(position).unwrap_or(&Ranking::default()));
                }
                (figures.scored, figures.scored_pairs) = (scored, rankings.pairs[position].iter().sum());
            }
        }
        all
    }

    /// For one window. It spares the work of ranking the scores.
    pub fn without_scores(report: &'a Report, model: &'a Model, position: usize, verdict: Option<&Verdict>) -> Self {
        static NO_AMOUNTS: LazyLock<Confusion> = LazyLock::new(Confusion::default);
        let amounts = model.amounts(position).map_or(&*NO_AMOUNTS, |amounts| &amounts.confusion);
        Self {
            report,
            model,
            counts: &model.windows[position],
            weighted: model.weighted(position),
            amounts: report.rules.has_amounts.then_some(amounts),
            window: &report.rules.windows[position].name,
            scored: Ranking::default(),
            estimate: None,
            position,
            scored_pairs: 0.0,
            costs: Ranking::default(),
            projection: verdict.and_then(|verdict| *verdict.projections.get(position)?),
            positive: report.positive(),
            missing: report.missing_labels(model, position),
        }
    }

    /// Whether pairs of every kind are seen, which most figures need.
    pub fn is_whole(&self) -> bool {
        self.missing.is_none()
    }

    pub fn is_fair(&self) -> bool {
        self.missing != Some(MissingLabels::All)
    }

    /// Whether the recall of this class is right.
    pub fn sees(&self, class: usize) -> bool {
        self.missing.is_none_or(|missing| missing.spares(class))
    }

    /// Whether the precision of one class is right, for which a sample of other classes is not needed.
    fn sees_precision(&self) -> bool {
        matches!(self.missing, None | Some(MissingLabels::Unsampled))
    }

    /// Each segment value with its number of pairs, and their weighted matrix.
    pub fn segments(&self) -> impl Iterator<Item = (&'a (usize, Name), f64, &'a Confusion)> {
        let weighted = &self.weighted.segments;
        self.counts.segments.iter().map(move |(key, counts)| (key, counts.pairs(), weighted.get(key).unwrap_or(counts)))
    }

    pub fn has_matrix(&self) -> bool {
        self.model.has_matrix() && !self.report.rules.multilabel
    }

    /// Of a multiclass task, the commonest mistakes by actual and predicted class.
    pub fn top_confusions(&self) -> Vec<((usize, usize), f64)> {
        if self.positive.is_some() { Vec::new() } else { self.weighted.top_confusions() }
    }

    pub fn top_k_accuracies(&self) -> impl Iterator<Item = (u8, f64)> {
        TOP_KS.into_iter().filter(|_| self.is_whole()).filter_map(|k| Some((k, self.weighted.top_k_accuracy(k)?)))
    }

    /// For the whole window, or for one of its segments.
    pub fn headline(&self, confusion: &Confusion) -> [Figure; 4] {
        let average = self.positive.map_or(Average::Macro, Average::Only);
        let whole = |value: Option<f64>| value.filter(|_| self.is_whole());
        let precision = confusion.average(average, ClassCounts::precision);
        let recall = match (self.positive, self.missing) {
            (Some(class), _) | (None, Some(MissingLabels::AllBut(class))) => {
                confusion.class(class).recall().filter(|_| self.sees(class))
            }
            (None, _) => whole(confusion.average(average, ClassCounts::recall)),
        };
        let balanced = confusion.balanced_accuracy(if self.positive.is_some() { 2 } else { 1 });
        [
            (
                Metric::Precision,
                self.positive.filter(|_| self.sees_precision()).map_or(whole(precision), |_| precision),
            ),
            (Metric::Recall, recall),
            (Metric::F1, whole(confusion.average(average, ClassCounts::f1))),
            (Metric::BalancedAccuracy, whole(balanced.filter(|_| !self.report.rules.multilabel))),
        ]
    }

    pub fn of_class(&self, class: usize) -> [Figure; 3] {
        let counts = self.weighted.confusion.class(class);
        [
            (Metric::ClassPrecision, counts.precision().filter(|_| self.sees_precision())),
            (Metric::ClassRecall, counts.recall().filter(|_| self.sees(class))),
            (Metric::ClassF1, counts.f1().filter(|_| self.is_whole())),
        ]
    }

    /// Every figure that has no label but the window.
    pub fn all(&self) -> Vec<Figure> {
        let (confusion, answered) = (&self.weighted.confusion, &self.counts.answered);
        let mut figures = vec![(Metric::Pairs, Some(self.counts.confusion.pairs()))];
        figures.extend(self.headline(confusion));
        if let Some([(_, precision), (_, recall), ..]) = self.amounts.map(|amounts| self.headline(amounts)) {
            figures.extend([(Metric::AmountPrecision, precision), (Metric::AmountRecall, recall)]);
        }
        if self.is_whole() {
            let summary = if self.report.rules.multilabel {
                (Metric::MicroF1, confusion.overall(None).f1())
            } else {
                (Metric::Mcc, confusion.mcc())
            };
            figures.extend([(Metric::Accuracy, confusion.accuracy()), summary]);
        }
        match self.positive {
            Some(positive) => self.add_binary(positive, &mut figures),
            None if self.is_whole() => figures.extend([
                (Metric::WeightedPrecision, confusion.average(Average::Weighted, ClassCounts::precision)),
                (Metric::WeightedRecall, confusion.average(Average::Weighted, ClassCounts::recall)),
                (Metric::WeightedF1, confusion.average(Average::Weighted, ClassCounts::f1)),
                (Metric::CalibrationError, self.weighted.confidence_error()),
            ]),
            None => {}
        }
        figures.extend([
            (Metric::AnsweredPredictions, Some(*answered)),
            (Metric::AnsweredRatio, ratio(*answered, self.counts.predictions_made())),
            (Metric::UnfairSample, (!self.is_fair()).then_some(1.0)),
            (Metric::WithheldDefaults, self.report.rules.default_outcome.as_ref().map(|_| self.counts.withheld)),
        ]);
        figures
    }

    /// What one effective pair of a cell weighs. A cell without pairs goes by its predicted class. A
    /// short window may not have seen the rare heavy pairs, so the longest has a say too.
    pub fn unit(&self, actual: usize, predicted: usize) -> f64 {
        let unit = |window: usize| {
            let cell = self.model.weight_moments(window, |counts| counts.confusion.cell(actual, predicted));
            cell.unit().or_else(|| {
                self.model.weight_moments(window, |counts| counts.confusion.class(predicted).predicted()).unit()
            })
        };
        let usual = unit(self.model.windows.len() - 1).filter(|_| !self.report.rules.sampled_outcomes);
        unit(self.position).into_iter().chain(usual).reduce(f64::max).unwrap_or(1.0)
    }

    fn add_binary(&self, positive: usize, figures: &mut Vec<Figure>) {
        let (counts, negative) = (self.weighted.confusion.class(positive), 1 - positive);
        let bounds = |mistakes, mistake_unit| {
            weighted_wilson([counts.hits, mistakes], [self.unit(positive, positive), mistake_unit])
        };
        let precision =
            bounds(counts.false_alarms, self.unit(negative, positive)).filter(|_| self.sees_precision()).unzip();
        let recall = bounds(counts.misses, self.unit(positive, negative)).filter(|_| self.sees(positive)).unzip();
        figures.extend([
            (Metric::Specificity, self.weighted.confusion.class(negative).recall().filter(|_| self.sees(negative))),
            (Metric::PrecisionLower, precision.0),
            (Metric::PrecisionUpper, precision.1),
            (Metric::RecallLower, recall.0),
            (Metric::RecallUpper, recall.1),
        ]);
        let projection = self.projection.filter(|_| self.sees(positive));
        let (projected, bounds) = projection.and_then(|projection| projection.recall).unzip();
        figures.extend([
            (Metric::ProjectedRecall, projected),
            (Metric::ProjectedRecallLower, bounds.map(|(lower, _)| lower)),
            (Metric::ProjectedRecallUpper, bounds.map(|(_, upper)| upper)),
            (Metric::LabelMaturity, projection.map(|projection| projection.maturity)),
        ]);
        if self.is_whole() {
            self.add_from_scores(figures);
            // Where no pair has an amount, a cost by amount would look like none.
            let lacks_amounts =
                self.model.amounts(self.position).is_none() && counts.false_alarms + counts.misses > 0.0;
            if let Some(costs) = self.report.rules.costs.filter(|costs| !(costs.need_amounts() && lacks_amounts)) {
                let amounts = self.amounts.map(|amounts| amounts.class(positive)).unwrap_or_default();
                let (threshold, cost) = self.costs.cheapest().unzip();
                let threshold = threshold.filter(|threshold| threshold.is_finite()).map(as_written);
                figures.extend([
                    (Metric::Cost, Some(costs.of(counts, amounts))),
                    (Metric::CheapestThreshold, threshold),
                    (Metric::CheapestCost, cost),
                ]);
            }
        }
        figures.extend([
            (Metric::EstimatedPrecision, self.estimate.and_then(ClassCounts::precision)),
            (Metric::EstimatedRecall, self.estimate.and_then(ClassCounts::recall)),
            (Metric::EstimatedF1, self.estimate.and_then(ClassCounts::f1)),
        ]);
    }

    fn add_from_scores(&self, figures: &mut Vec<Figure>) {
        let (scored, losses) = (&self.scored, &self.weighted.losses);
        let pairs = scored.positives + scored.negatives;
        figures.extend([
            (Metric::ScoredPairs, Some(self.scored_pairs).filter(|&pairs| pairs > 0.0)),
            (Metric::RocAuc, scored.roc_auc()),
            (Metric::AveragePrecision, scored.average_precision()),
        ]);
        if self.report.rules.probabilities && scored.are_probabilities() {
            figures.extend([
                (Metric::LogLoss, ratio(losses.log_loss, pairs)),
                (Metric::Brier, ratio(losses.squared_error, pairs)),
                (Metric::CalibrationError, ratio(losses.residuals.iter().map(|sum| sum.abs()).sum(), pairs)),
            ]);
        }
    }

    /// What each of these rising thresholds would have cost, if that is known.
    pub fn threshold_costs(&self, thresholds: &[f64]) -> Option<Vec<f64>> {
        let table = self.costs.at(&as_stored(thresholds)).into_iter();
        (self.is_whole() && !self.costs.bins.is_empty())
            .then(|| table.map(|costs| costs.false_alarms + costs.misses).collect())
    }

    /// The positive class's counts at each of the task's thresholds, with the true negatives.
    pub fn thresholds(&self) -> Vec<(f64, ClassCounts, f64)> {
        self.at_thresholds(&self.report.rules.thresholds)
    }

    pub fn at_thresholds(&self, thresholds: &[f64]) -> Vec<(f64, ClassCounts, f64)> {
        let scored = &self.scored;
        if scored.bins.is_empty() || self.missing == Some(MissingLabels::Unsampled) {
            return Vec::new();
        }
        let negatives = scored.negatives;
        let table = thresholds.iter().zip(scored.at(&as_stored(thresholds)));
        table.map(|(&threshold, counts)| (threshold, counts, (negatives - counts.false_alarms).max(0.0))).collect()
    }
}

/// Undoes the rounding of a stored score, so that 0.3 is shown as 0.3 and still flags a 0.3.
pub fn as_written(score: f64) -> f64 {
    let scale = if (0.5..=1.0).contains(&score) { 1.0 - score } else { score.abs() };
    shortest_decimal(score, |decimal| (decimal - score).abs() <= scale * 2.5e-7)
}
