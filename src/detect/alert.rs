//! What the detector says.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Projection;
use crate::engine::{ModelVersion, Seconds, Slice};
use crate::quality::log_likelihood_ratio;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Alert {
    RecallDrop,
    PrecisionDrop,
    RecallBelowFloor,
    OneClassPredicted,
    FlagRateShift,
}

impl Alert {
    pub const ALL: [Self; 5] =
        [Self::RecallDrop, Self::PrecisionDrop, Self::RecallBelowFloor, Self::OneClassPredicted, Self::FlagRateShift];

    /// A warning goes to the team, and pages nobody.
    pub fn is_warning(self) -> bool {
        self == Self::FlagRateShift
    }

    pub fn name(self) -> &'static str {
        ["RecallDrop", "PrecisionDrop", "RecallBelowFloor", "OneClassPredicted", "FlagRateShift"][self as usize]
    }
}

/// One slice's part in an alert.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub slice: Slice,
    /// The estimated start of the fault.
    pub began: Seconds,
    /// The share since then, what it should have been, and the cases that show it.
    pub now: f64,
    pub baseline: f64,
    pub cases: f64,
}

impl Finding {
    /// The log-likelihood ratio of `now` against `baseline`.
    pub(super) fn strength(&self) -> f64 {
        log_likelihood_ratio(self.now, self.baseline, self.cases)
    }
}

/// An alert has opened, or closed if it has no findings.
#[derive(Clone, Debug, PartialEq)]
pub struct Transition {
    pub alert: Alert,
    pub of: ModelVersion,
    pub at: Seconds,
    pub findings: Vec<Finding>,
}

/// Where one version stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The open alerts, each with its worst slices.
    pub open: BTreeMap<Alert, Vec<Finding>>,
    /// Whether one has closed so lately that Prometheus may not have seen it.
    pub has_just_closed: bool,
    /// The usual level of the whole, by `Measure`.
    pub baseline: [Option<f64>; 2],
    /// By window.
    pub projections: Vec<Option<Projection>>,
    /// Whether labels take days, or misses take longer than hits. Measured recall then lags.
    pub has_late_labels: bool,
}

pub type Verdicts = BTreeMap<ModelVersion, Verdict>;
