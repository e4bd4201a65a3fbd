//! A replay for people, and for programs.

use std::iter::once;

use serde_json::{Value, json};

use super::Episode;
use super::periods::Period;
use crate::export::alerts;
use crate::export::table::title;
use crate::export::terminal::{count, grid, heading, printable, share, time};

pub fn table(episodes: &[Episode], periods: &[Period]) -> String {
    let row = |period: &Period| {
        let projected = period.projected_recall.map(|(recall, _)| recall);
        let figures = [period.precision, period.recall, projected, period.label_maturity].map(share);
        [time(period.start), count(period.pairs)].into_iter().chain(figures).collect()
    };
    let header = heading(["predicted from", "pairs", "precision", "recall", "projected recall", "label maturity"]);
    let versions = periods.chunk_by(|one, next| one.of == next.of).map(|periods| {
        format!("Model {}\n\n{}\n", title(&periods[0].of), grid(1, once(header.clone()).chain(periods.iter().map(row))))
    });
    let alerts = episodes.iter().map(|Episode { opening, closed }| {
        let slices = opening
            .findings
            .iter()
            .map(|finding| format!("  {}\n", printable(&alerts::of_finding(opening.alert, finding))));
        let end = closed.map_or("is still open".into(), |closed| format!("closed at {}", time(closed)));
        format!(
            "{} for {} opened at {}, and {end}.\n{}",
            opening.alert.name(),
            title(&opening.of),
            time(opening.at),
            slices.collect::<String>()
        )
    });
    versions.chain(alerts).chain(episodes.is_empty().then(|| "No alert would have opened.\n".into())).collect()
}

pub fn json(task: &str, episodes: &[Episode], periods: &[Period]) -> Value {
    let alerts = episodes.iter().map(|Episode { opening, closed }| {
        json!({
            "alert": opening.alert.name(),
            "task": task,
            "model": opening.of.model,
            "version": opening.of.version,
            "began": opening.findings[0].began,
            "opened": opening.at,
            "closed": closed,
            "slices": opening.findings.iter().map(alerts::finding_json).collect::<Vec<_>>(),
        })
    });
    let periods = periods.iter().map(|period| {
        let (projected, bounds) = period.projected_recall.unzip();
        let (lower, upper) = bounds.unzip();
        json!({
            "model": period.of.model,
            "version": period.of.version,
            "start": period.start,
            "pairs": period.pairs as u64,
            "precision": period.precision,
            "recall": period.recall,
            "projected_recall": projected,
            "projected_recall_lower": lower,
            "projected_recall_upper": upper,
            "label_maturity": period.label_maturity,
        })
    });
    json!({ "alerts": alerts.collect::<Vec<_>>(), "periods": periods.collect::<Vec<_>>() })
}
