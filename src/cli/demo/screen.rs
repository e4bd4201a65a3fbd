//! The demo's live table.

use std::iter::once;

use crate::export::figures::{Figures, value_of};
use crate::export::table::title;
use crate::export::terminal::{count, grid, heading, share};
use crate::export::{Metric, comparison};
use crate::status::Monitor;

pub fn render(monitor: &Monitor) -> String {
    let mut rows = Vec::new();
    for view in monitor.views() {
        let Ok(report) = view.figures() else { continue };
        for (name, model) in report.versions() {
            let verdict = view.status.verdicts().and_then(|verdicts| verdicts.get(name));
            let figures =
                Figures::without_scores(report, model, comparison::usual_window(&report.rules), verdict).all();
            let shares = [Metric::ProjectedRecall, Metric::Recall, Metric::Precision, Metric::Accuracy];
            let alerts = verdict.iter().flat_map(|verdict| verdict.open.keys()).map(|alert| alert.name());
            let names = [view.task.name.clone(), title(name), Vec::from_iter(alerts).join(", ")];
            let pairs = value_of(&figures, Metric::Pairs).map(count);
            rows.push(
                names.into_iter().chain(shares.map(|metric| share(value_of(&figures, metric)))).chain(pairs).collect(),
            );
        }
    }
    let header = heading(["task", "model", "alerts", "projected recall", "recall", "precision", "accuracy", "pairs"]);
    format!("Now, over the last 24 hours:\n\n{}", grid(3, once(header).chain(rows)))
}
