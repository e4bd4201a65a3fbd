//! The windowed gauges of each model version.

use super::text::{Exposition, label};
use crate::detect::Verdicts;
use crate::engine::{ModelVersion, Name, Report};
use crate::export::Metric;
use crate::export::figures::Figures;
use crate::quality::{ClassCounts, Confusion, ratio};

const SEGMENT_HEADLINE: [Metric; 4] =
    [Metric::SegmentPrecision, Metric::SegmentRecall, Metric::SegmentF1, Metric::SegmentBalancedAccuracy];

/// With more classes, a matrix for each segment value would be most of a scrape.
const SEGMENT_MATRIX_CLASSES: usize = 5;

struct Writer<'a> {
    out: &'a mut Exposition,
    report: &'a Report,
    /// Per class: its `class`, `actual` and `predicted` label.
    classes: Vec<[String; 3]>,
}

pub fn version_labels(task: &str, name: &ModelVersion) -> String {
    [task, &label("model", &name.model), &label("version", &name.version)].concat()
}

pub fn write(out: &mut Exposition, task: &str, report: &Report, verdicts: Option<&Verdicts>) {
    let classes =
        report.classes.iter().map(|class| ["class", "actual", "predicted"].map(|name| label(name, class))).collect();
    let mut writer = Writer { out, report, classes };
    for (name, model) in report.versions() {
        let labels = version_labels(task, name);
        let windows = Figures::of_windows(report, model, verdicts.and_then(|verdicts| verdicts.get(name)));
        let selective = windows.last().and_then(|longest| report.selectivity(model, &longest.scored));
        writer.out.add(Metric::OutcomesSelective, &[&labels], f64::from(selective.is_some()));
        for figures in &windows {
            writer.window(&(labels.clone() + &label("window", figures.window)), figures);
        }
    }
}

fn cells(counts: ClassCounts) -> [(&'static str, f64); 3] {
    [(",cell=\"tp\"", counts.hits), (",cell=\"fp\"", counts.false_alarms), (",cell=\"fn\"", counts.misses)]
}

impl Writer<'_> {
    fn window(&mut self, labels: &str, figures: &Figures) {
        let (counts, weighted) = (figures.counts, figures.weighted);
        for (metric, value) in figures.all() {
            self.out.add(metric, &[labels], value);
        }
        let made = counts.predictions_made();
        for &class in &figures.model.classes {
            let class_label = &self.classes[class][0];
            for (metric, value) in figures.of_class(class) {
                self.out.add(metric, &[labels, class_label], value);
            }
            for (cell, pairs) in cells(weighted.confusion.class(class)) {
                self.out.add(Metric::ClassPairs, &[labels, class_label, cell], pairs);
            }
            let predicted = counts.predictions.get(&class).copied().unwrap_or(0.0);
            self.out.add(Metric::Predictions, &[labels, class_label], predicted);
            self.out.add(Metric::PredictedRatio, &[labels, class_label], ratio(predicted, made));
        }
        self.matrix(Metric::Confusion, labels, figures, &weighted.confusion);
        for ((actual, predicted), pairs) in figures.top_confusions() {
            self.out.add(Metric::TopConfusion, &[labels, &self.classes[actual][1], &self.classes[predicted][2]], pairs);
        }
        for (k, accuracy) in figures.top_k_accuracies() {
            self.out.add(Metric::TopKAccuracy, &[labels, &label("k", &k.to_string())], accuracy);
        }
        figures.amounts.iter().for_each(|amounts| self.matrix(Metric::AmountConfusion, labels, figures, amounts));
        for (key, pairs, confusion) in figures.segments() {
            let labels = [labels, &self.segment_labels(key)].concat();
            for (metric, (_, value)) in SEGMENT_HEADLINE.into_iter().zip(figures.headline(confusion)) {
                self.out.add(metric, &[&labels], value);
            }
            self.out.add(Metric::SegmentPairs, &[&labels], pairs);
            if figures.model.classes.len() <= SEGMENT_MATRIX_CLASSES {
                self.matrix(Metric::SegmentConfusion, &labels, figures, confusion);
            }
        }
        for (threshold, counts, true_negatives) in figures.thresholds() {
            let threshold = label("threshold", &threshold.to_string());
            for (cell, pairs) in cells(counts).into_iter().chain([(",cell=\"tn\"", true_negatives)]) {
                self.out.add(Metric::ThresholdPairs, &[labels, &threshold, cell], pairs);
            }
        }
        for (cell, pairs) in figures.estimate.into_iter().flat_map(cells) {
            self.out.add(Metric::EstimatedPairs, &[labels, cell], pairs);
        }
    }

    fn matrix(&mut self, metric: Metric, labels: &str, figures: &Figures, confusion: &Confusion) {
        let classes = if figures.has_matrix() { &figures.model.classes[..] } else { &[] };
        for &actual in classes {
            for &predicted in classes {
                let labels = [labels, &self.classes[actual][1], &self.classes[predicted][2]];
                self.out.add(metric, &labels, confusion.cell(actual, predicted));
            }
        }
    }

    fn segment_labels(&self, (segment, value): &(usize, Name)) -> String {
        label("segment", &self.report.rules.segments[*segment]) + &label("value", value)
    }
}
