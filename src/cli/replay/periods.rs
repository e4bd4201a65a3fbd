//! Each version's figures by the period in which its predictions were made.

use std::collections::BTreeMap;

use crate::detect::{Detector, Trials};
use crate::engine::{Batch, Measure, ModelVersion, Name, Rules, Seconds, Slice, Subject};
use crate::quality::{Average, ClassCounts, Confusion};

pub struct Period {
    pub of: ModelVersion,
    pub start: Seconds,
    pub pairs: f64,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub projected_recall: Option<(f64, (f64, f64))>,
    pub label_maturity: Option<f64>,
}

/// One version's labels of one period.
#[derive(Default)]
struct Labels<'a> {
    pairs: f64,
    /// By `Measure`. A binary task has only the whole, without a name.
    classes: BTreeMap<Option<&'a Name>, [Trials; 2]>,
}

pub fn of(rules: &Rules, labels: &Batch, every: Seconds, detector: &Detector) -> Vec<Period> {
    let mut periods = BTreeMap::<_, Labels>::new();
    for count in &labels.counts {
        let (key, trials) = ((count.version, count.cohort * 3600 / every * every), Trials::of(&[*count]));
        let (measure, class) = match &labels.subjects[count.subject as usize] {
            Subject::Pairs => {
                periods.entry(key).or_default().pairs += f64::from(count.amounts[0]);
                continue;
            }
            Subject::Trials(measure, Slice::Whole) if rules.positive.is_some() => (measure, None),
            Subject::Trials(measure, Slice::Class(class)) => (measure, Some(class)),
            _ => continue,
        };
        periods.entry(key).or_default().classes.entry(class).or_default()[*measure as usize] += trials;
    }
    let mut forecasts = BTreeMap::new();
    let period = |((version, start), labels_of): ((u32, Seconds), Labels)| {
        let of = &labels.versions[version as usize];
        let forecast = forecasts.entry(&of.model).or_insert_with(|| detector.forecast(&of.model));
        let seen = labels_of.classes.get(&None).map(|trials| trials[Measure::Recall as usize]);
        let projection = forecast
            .as_ref()
            .zip(seen)
            .and_then(|(forecast, seen)| forecast.project(start / 60..start / 60 + every / 60, seen));
        Period {
            of: of.clone(),
            start,
            pairs: labels_of.pairs,
            precision: labels_of.share(rules, Measure::Precision).filter(|_| rules.only_outcome.is_none()),
            recall: labels_of.share(rules, Measure::Recall),
            projected_recall: projection.and_then(|projection| projection.recall),
            label_maturity: projection.map(|projection| projection.maturity),
        }
    };
    periods.into_iter().filter(|(_, labels)| labels.pairs > 0.0).map(period).collect()
}

impl Labels<'_> {
    /// Of the positive class, or the macro average.
    fn share(&self, rules: &Rules, measure: Measure) -> Option<f64> {
        let mut confusion = Confusion::default();
        for (position, trials) in self.classes.values().enumerate() {
            let [recall, precision] = *trials;
            let hits = trials[measure as usize].hits;
            *confusion.class_mut(position) =
                ClassCounts { hits, misses: recall.misses, false_alarms: precision.misses };
        }
        let score = if measure == Measure::Recall { ClassCounts::recall } else { ClassCounts::precision };
        confusion.average(if rules.positive.is_some() { Average::Only(0) } else { Average::Macro }, score)
    }
}
