//! How well a threshold is known.

/// The factor either way within which the solver has a threshold. Its error is measured in `docs/accuracy.md`.
const SOLVER_ERROR: f64 = 1.1;

/// A factor on the load.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Interval {
    pub low: f64,
    pub estimate: f64,
    /// `None` if no load that was tried is too much.
    pub high: Option<f64>,
    /// Whether a trial ran out of effort, so that the threshold may be well above the estimate.
    pub is_cut_short: bool,
}

impl Interval {
    pub fn solved(scale: f64) -> Self {
        Self { low: scale / SOLVER_ERROR, estimate: scale, high: Some(scale * SOLVER_ERROR), is_cut_short: false }
    }

    /// With ends this factor from its estimate.
    pub fn widened(self, factor: f64) -> Self {
        Self { low: self.estimate / factor, high: self.high.map(|_| self.estimate * factor), ..self }
    }

    pub fn at_least(scale: f64) -> Self {
        Self { low: scale, estimate: scale, high: None, is_cut_short: false }
    }

    pub fn is_lower_bound(self) -> bool {
        self.high.is_none() || self.is_cut_short
    }

    pub fn contains(self, scale: f64) -> bool {
        self.low < scale && self.high.is_none_or(|high| scale < high)
    }

    /// The lower of two thresholds.
    pub fn min(self, other: Self) -> Self {
        let lower = if other.estimate < self.estimate { other } else { self };
        let high = self.high.into_iter().chain(other.high).reduce(f64::min);
        Self { low: self.low.min(other.low), high: lower.high.and(high), ..lower }
    }

    /// Given that the threshold is at `most` or below.
    pub fn at_most(self, most: f64) -> Self {
        if most < self.estimate {
            Self { low: self.low * most / self.estimate, estimate: most, high: Some(most), is_cut_short: false }
        } else {
            Self { high: self.high.map(|high| high.min(most)), ..self }
        }
    }
}
