//! The recall test of `config/prometheus/rules/quality.yml` for a whole model, in Rust, because
//! promtool would need days for these years of traffic. `main` holds it against the real rules.

use streameval::engine::Report;
use streameval::export::evidence::{Evidence, Measure, Slice};

const TOLERANCE: f64 = 0.01;
const THRESHOLD: f64 = 8.5;
const MIN_BASELINE_CASES: f64 = 30.0;
const PRIOR_TERMS: f64 = 5.0;

pub fn sees_a_drop(report: &Report) -> bool {
    let Some((name, model)) = report.models.first_key_value() else { return false };
    let evidence = Evidence::of(report, name);
    let week = evidence.baseline(&Slice::Whole);
    model.spans.iter().any(|(start, span)| {
        let counts = evidence.counts(&Slice::Whole, span);
        let baseline_cases = week.actual() - counts.actual();
        let baseline = (week.hits - counts.hits + 1.0) / (baseline_cases + 2.0) - TOLERANCE;
        let strength = |misses: f64| {
            let (hits, expected) = (counts.hits, baseline * (counts.hits + misses));
            let ratio = hits * (hits.max(1e-9) / expected).ln() + misses * (misses / (hits + misses - expected)).ln();
            if expected > hits { ratio * baseline_cases / week.actual() } else { 0.0 }
        };
        // The two corrections only weaken the evidence, so most spans are settled without them.
        baseline_cases >= MIN_BASELINE_CASES && strength(counts.misses) > THRESHOLD && {
            let scatter = evidence.scatter(Measure::Recall);
            let dispersion = ((scatter.sum + PRIOR_TERMS) / (scatter.terms + PRIOR_TERMS)).max(1.0);
            strength((counts.misses - evidence.burst(Measure::Recall, *start)).max(0.0)) / dispersion > THRESHOLD
        }
    })
}
