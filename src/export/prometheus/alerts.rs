//! What the detector says of each model version.

use super::models::version_labels;
use super::text::{Exposition, label};
use crate::detect::{Alert, Verdict, Verdicts};
use crate::engine::Report;
use crate::export::Metric;
use crate::export::alerts;

pub fn write(out: &mut Exposition, task: &str, report: Option<&Report>, verdicts: &Verdicts) {
    let shown = || report.into_iter().flat_map(Report::versions).map(|(name, _)| name);
    // The rules take the last value of a series that has gone, so a closed alert must be seen as 0.
    let alerting = verdicts.iter().filter(|(_, verdict)| verdict.has_just_closed || !verdict.open.is_empty());
    let unknown = Verdict::default();
    for name in std::collections::BTreeSet::from_iter(shown().chain(alerting.map(|(name, _)| name))) {
        let (labels, verdict) = (version_labels(task, name), verdicts.get(name).unwrap_or(&unknown));
        out.add(Metric::BaselineRecall, &[&labels], verdict.baseline[0]);
        out.add(Metric::BaselinePrecision, &[&labels], verdict.baseline[1]);
        for alert in Alert::ALL {
            let labels = labels.clone() + &label("alert", alert.name());
            out.add(Metric::AlertOpen, &[&labels], f64::from(verdict.open.contains_key(&alert)));
            for finding in verdict.open.get(&alert).into_iter().flatten() {
                let slice = alerts::labels(&finding.slice).map(|(name, value)| label(name, value)).concat();
                out.add(Metric::AlertValue, &[&labels, &slice], finding.now);
                out.add(Metric::AlertBaseline, &[&labels, &slice], finding.baseline);
                out.add(Metric::AlertCases, &[&labels, &slice], finding.cases);
                out.add(Metric::AlertBeganTimestampSeconds, &[&labels, &slice], f64::from(finding.began));
            }
        }
    }
}
