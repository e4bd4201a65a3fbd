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

/// By class and by `Measure`. A binary task has only the whole, without a name.
type Classes<'a> = BTreeMap<Option<&'a Name>, [Trials; 2]>;

/// One version's labels of one period, which with `sampled_outcomes` are those of one predicted class.
#[derive(Default)]
struct Stratum<'a> {
    predictions: f64,
    pairs: f64,
    classes: Classes<'a>,
}

type Strata<'a> = BTreeMap<Option<&'a Name>, Stratum<'a>>;

pub fn of(rules: &Rules, [predictions, labels]: [&Batch; 2], every: Seconds, detector: &Detector) -> Vec<Period> {
    let mut periods = BTreeMap::<(&ModelVersion, Seconds), Strata>::new();
    for count in predictions.counts.iter().filter(|_| rules.sampled_outcomes) {
        if let Subject::Predictions(class) = &predictions.subjects[count.subject as usize] {
            let strata =
                periods.entry((&predictions.versions[count.version as usize], count.minute * 60 / every * every));
            strata.or_default().entry(Some(class)).or_default().predictions += f64::from(count.amounts[0]);
        }
    }
    for count in &labels.counts {
        let (predicted, subject) = match &labels.subjects[count.subject as usize] {
            Subject::Sampled(predicted, subject) => (Some(predicted), &**subject),
            subject => (None, subject),
        };
        let trials = match subject {
            Subject::Pairs => None,
            Subject::Trials(measure, Slice::Whole) if rules.positive.is_some() => Some((measure, None)),
            Subject::Trials(measure, Slice::Class(class)) => Some((measure, Some(class))),
            _ => continue,
        };
        let strata = periods.entry((&labels.versions[count.version as usize], count.cohort * 3600 / every * every));
        let stratum = strata.or_default().entry(predicted).or_default();
        match trials {
            None => stratum.pairs += f64::from(count.amounts[0]),
            Some((&measure, class)) => {
                stratum.classes.entry(class).or_default()[measure as usize] += Trials::weighted(&[*count])
            }
        }
    }
    let mut forecasts = BTreeMap::new();
    let period = |((of, start), strata): ((&ModelVersion, Seconds), Strata)| {
        let classes = weighted(&strata);
        let is_sampled = rules.positive.is_none() || strata.values().all(|stratum| stratum.pairs > 0.0);
        let forecast = forecasts.entry(of.model.clone()).or_insert_with(|| detector.forecast(&of.model));
        let seen = classes.get(&None).map(|trials| trials[Measure::Recall as usize]).filter(|_| is_sampled);
        let projection = forecast
            .as_ref()
            .zip(seen)
            .and_then(|(forecast, seen)| forecast.project(start / 60..start / 60 + every / 60, seen));
        Period {
            of: of.clone(),
            start,
            pairs: strata.values().map(|stratum| stratum.pairs).sum(),
            precision: share(rules, &classes, Measure::Precision).filter(|_| rules.only_outcome.is_none()),
            recall: share(rules, &classes, Measure::Recall).filter(|_| is_sampled),
            projected_recall: projection.and_then(|projection| projection.recall),
            label_maturity: projection.map(|projection| projection.maturity),
        }
    };
    periods.into_iter().map(period).filter(|period| period.pairs > 0.0).collect()
}

/// The labels of a predicted class stand for all its predictions.
fn weighted<'a>(strata: &Strata<'a>) -> Classes<'a> {
    let mut classes = Classes::new();
    for (predicted, stratum) in strata.iter().filter(|(_, stratum)| stratum.pairs > 0.0) {
        let weight = if predicted.is_some() { stratum.predictions / stratum.pairs } else { 1.0 };
        for (&class, trials) in &stratum.classes {
            classes.entry(class).or_default().iter_mut().zip(trials).for_each(|(sum, &trials)| *sum += trials * weight);
        }
    }
    classes
}

/// Of the positive class, or the macro average.
fn share(rules: &Rules, classes: &Classes, measure: Measure) -> Option<f64> {
    let mut confusion = Confusion::default();
    for (position, trials) in classes.values().enumerate() {
        let [recall, precision] = trials.map(Trials::clamped);
        let hits = trials[measure as usize].clamped().hits;
        *confusion.class_mut(position) = ClassCounts { hits, misses: recall.misses, false_alarms: precision.misses };
    }
    let score = if measure == Measure::Recall { ClassCounts::recall } else { ClassCounts::precision };
    confusion.average(if rules.positive.is_some() { Average::Only(0) } else { Average::Macro }, score)
}
