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
