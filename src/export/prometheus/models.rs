//! The windowed gauges of each model version.

use super::text::{Exposition, label};
use crate::engine::{Model, ModelVersion, Name, Report, SPANS};
use crate::export::evidence::{Evidence, Measure, Slice};
use crate::export::figures::Figures;
use crate::quality::{ClassCounts, Confusion, ratio};

const SEGMENT_HEADLINE: [&str; 4] = ["segment_precision", "segment_recall", "segment_f1", "segment_balanced_accuracy"];

struct Writer<'a> {
    out: &'a mut Exposition,
    report: &'a Report,
    /// Per class: its `class`, `actual` and `predicted` label.
    classes: Vec<[String; 3]>,
}

pub fn write(out: &mut Exposition, task: &str, report: &Report) {
    let classes =
        report.classes.iter().map(|class| ["class", "actual", "predicted"].map(|name| label(name, class))).collect();
    let mut writer = Writer { out, report, classes };
    for (name, model) in report.versions() {
        let labels = [task, &label("model", &name.model), &label("version", &name.version)].concat();
        for figures in Figures::of_windows(report, model) {
            writer.window(&(labels.clone() + &label("window", figures.window)), &figures);
        }
        if !model.spans.is_empty() {
            writer.evidence(&labels, name, model);
        }
    }
}

fn cells(counts: ClassCounts) -> [(&'static str, f64); 3] {
    [(",cell=\"tp\"", counts.hits), (",cell=\"fp\"", counts.false_alarms), (",cell=\"fn\"", counts.misses)]
}

impl Writer<'_> {
    fn window(&mut self, labels: &str, figures: &Figures) {
        let counts = figures.counts;
        for (metric, value) in figures.all() {
            self.out.add(metric, &[labels], value);
        }
        let made = counts.predictions_made();
        for &class in &figures.model.classes {
            let class_label = &self.classes[class][0];
            for (metric, value) in figures.of_class(class) {
                self.out.add(metric, &[labels, class_label], value);
            }
            for (cell, pairs) in cells(counts.confusion.class(class)) {
                self.out.add("class_pairs", &[labels, class_label, cell], pairs);
            }
            let predicted = counts.predictions.get(&class).copied().unwrap_or(0.0);
            self.out.add("predictions", &[labels, class_label], predicted);
            self.out.add("predicted_ratio", &[labels, class_label], ratio(predicted, made));
        }
        self.matrix("confusion", labels, figures, &counts.confusion);
        for (key, confusion) in &counts.segments {
            let labels = [labels, &self.segment_labels(key)].concat();
            for (metric, (_, value)) in SEGMENT_HEADLINE.into_iter().zip(figures.headline(confusion)) {
                self.out.add(metric, &[&labels], value);
            }
            self.matrix("segment_confusion", &labels, figures, confusion);
        }
        for (threshold, counts, true_negatives) in figures.thresholds() {
            let threshold = label("threshold", &threshold.to_string());
            for (cell, pairs) in cells(counts).into_iter().chain([(",cell=\"tn\"", true_negatives)]) {
                self.out.add("threshold_pairs", &[labels, &threshold, cell], pairs);
            }
        }
        for (cell, pairs) in figures.estimate.into_iter().flat_map(cells) {
            self.out.add("estimated_pairs", &[labels, cell], pairs);
        }
    }

    fn matrix(&mut self, metric: &str, labels: &str, figures: &Figures, confusion: &Confusion) {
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

    fn evidence(&mut self, labels: &str, name: &ModelVersion, model: &Model) {
        let evidence = Evidence::of(self.report, name);
        let spans: Vec<_> = SPANS
            .iter()
            .zip(&model.spans)
            .map(|((span, _), (start, counts))| (label("span", span), *start, counts))
            .collect();
        // False alarms are left out while they are undercounted, and with them precision's alert.
        let whole: Vec<bool> =
            spans.iter().map(|(_, _, counts)| Figures::new(self.report, model, "", counts).is_whole()).collect();
        for slice in evidence.slices() {
            let slice_labels = match &slice {
                Slice::Whole => String::new(),
                Slice::Class(class) => self.classes[*class][0].clone(),
                Slice::Segment(key) => self.segment_labels(key),
            };
            let tested = spans
                .iter()
                .zip(&whole)
                .map(|((span, _, counts), &whole)| (span.as_str(), evidence.counts(&slice, counts), whole));
            for (span, counts, whole) in
                tested.chain([(",span=\"baseline\"", evidence.baseline(&slice), whole.last() == Some(&true))])
            {
                let [hits, false_alarms, misses] = cells(counts);
                for (cell, pairs) in [hits, misses].into_iter().chain(whole.then_some(false_alarms)) {
                    self.out.add("evidence_pairs", &[labels, &slice_labels, span, cell], pairs);
                }
            }
        }
        for measure in Measure::ALL {
            let (measure_label, scatter) = (label("measure", measure.name()), evidence.scatter(measure));
            self.out.add("evidence_scatter", &[labels, &measure_label], scatter.sum);
            self.out.add("evidence_scatter_terms", &[labels, &measure_label], scatter.terms);
            for (span, start, _) in &spans {
                self.out.add("evidence_burst_misses", &[labels, &measure_label, span], evidence.burst(measure, *start));
            }
        }
        for (span, _, counts) in &spans {
            self.out.add("evidence_outcomes", &[labels, span], counts.confusion.pairs());
            self.out.add("evidence_predictions", &[labels, span], counts.predictions_made());
            self.out.add(
                "evidence_top_predictions",
                &[labels, span],
                counts.predictions.values().copied().fold(0.0, f64::max),
            );
        }
    }
}
