//! Formulas over counts, each written once. `None` means that a value is undefined.

mod calibration;
mod confusion;
mod difference;
mod ranking;
mod weights;

pub use calibration::{Calibration, log_loss};
pub use confusion::{Average, ClassCounts, Confusion, Quadrant};
pub use difference::{Contrast, Group, Interval, Term};
pub use ranking::{Costs, Price, Ranking, ScoreBin};
pub use weights::{Moments, weighted_wilson};

pub fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

/// The 95% Wilson interval of a share.
pub fn wilson(hits: f64, trials: f64) -> Option<(f64, f64)> {
    const Z: f64 = 1.959_963_984_540_054;
    let share = ratio(hits, trials)?;
    let centre = hits + Z * Z / 2.0;
    let spread = Z * (trials * share * (1.0 - share) + Z * Z / 4.0).sqrt();
    let scale = trials + Z * Z;
    Some((((centre - spread) / scale).clamp(0.0, share), ((centre + spread) / scale).clamp(share, 1.0)))
}

/// How much likelier these cases are under their own `share` than under the `usual` one.
pub fn log_likelihood_ratio(share: f64, usual: f64, cases: f64) -> f64 {
    let term = |share: f64, usual: f64| share * (share.max(1e-12) / usual.max(1e-12)).ln();
    cases * (term(share, usual) + term(1.0 - share, 1.0 - usual))
}

/// The evidence that a part has a lower share of hits than the rest of the whole, as the log-likelihood
/// ratio of a G-test. It is negative where the part does better. Both are given as hits and mistakes.
pub fn shortfall(part: [f64; 2], whole: [f64; 2]) -> f64 {
    let share = |[hits, mistakes]: [f64; 2]| ratio(hits, hits + mistakes).unwrap_or(0.0);
    let term = |counts: [f64; 2]| log_likelihood_ratio(share(counts), share(whole), counts[0] + counts[1]);
    (term(part) + term([whole[0] - part[0], whole[1] - part[1]])).copysign(share(whole) - share(part))
}

/// The number with the fewest decimal places that `is_near` enough, or else `value` itself.
#[inline]
pub fn shortest_decimal(value: f64, is_near: impl Fn(f64) -> bool) -> f64 {
    // Powers of ten are exact up to 1e22, so the division gives the float that the decimal would be parsed as.
    let scales = std::iter::successors(Some(1.0), |scale| Some(scale * 10.0)).take(23);
    scales.map(|scale| (value * scale).round() / scale).find(|&decimal| is_near(decimal)).unwrap_or(value)
}
