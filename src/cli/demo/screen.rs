//! The demo's live table.

use std::iter::once;

use crate::engine::Seconds;
use crate::export::Monitor;
use crate::export::figures::Figures;
use crate::export::table::title;
use crate::export::terminal::{count, grid, heading, share};

const BAR_WIDTH: f64 = 20.0;

pub fn render(monitor: &Monitor, now: Seconds, breaks_at: Seconds) -> String {
    let mut rows = Vec::new();
    for view in monitor.views() {
        let Some(report) = view.report.as_ref().filter(|_| view.status.why_not_ready().is_none()) else {
            return format!(
                "Reading two hours of history ({}: {})\n",
                view.task.name,
                view.status.why_not_ready().unwrap_or("standing by".into())
            );
        };
        for (name, model) in report.versions() {
            let verdict = view.status.verdicts().and_then(|verdicts| verdicts.get(name));
            let recent = &Figures::of_windows(report, model, verdict)[0];
            let [precision, recall, f1, _] = recent.headline(&recent.counts.confusion).map(|(_, value)| value);
            let alerts =
                verdict.iter().flat_map(|verdict| verdict.open.keys()).map(|alert| format!("<- {} ", alert.name()));
            let bar = "█".repeat((recall.unwrap_or(0.0) * BAR_WIDTH).round() as usize);
            let names = [view.task.name.clone(), title(name), format!("{} {bar:·<20}", share(recall))];
            let figures = [precision, f1, recent.counts.confusion.accuracy()].map(share);
            let rest = [count(recent.counts.confusion.pairs()), alerts.collect()];
            rows.push(names.into_iter().chain(figures).chain(rest).collect());
        }
    }
    let story = match breaks_at.checked_sub(now) {
        Some(seconds @ 1..) => format!("In {seconds} s a broken feature reaches the champion."),
        _ => format!(
            "The champion broke {} s ago. Its recall falls while its accuracy hardly moves, and the alert follows within two minutes.",
            now - breaks_at
        ),
    };
    let header = heading(["task", "model", "recall, last 30 s", "precision", "f1", "accuracy", "pairs"]);
    format!("{story}\n\n{}", grid(3, once(header).chain(rows)))
}
