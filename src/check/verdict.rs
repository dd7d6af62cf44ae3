//! The one-word answer.

use std::fmt;

use crate::fixed_point::{EquilibriumKind, Survey};

/// What a model does at its own load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It comes back from any trigger.
    Stable,
    /// Healthy now, but some trigger leaves it down for good.
    Vulnerable,
    /// There is no healthy state at this load.
    Overloaded,
    /// Not healthy even when idle.
    Broken,
    /// The analysis cannot be trusted for this model. Never treat this as a pass.
    Unknown,
}

impl Verdict {
    pub(crate) fn of(survey: &Survey) -> Self {
        if !survey.doubts.is_empty() {
            Self::Unknown
        } else if !survey.idle.healthy {
            Self::Broken
        } else if !survey.has(EquilibriumKind::Stable) {
            Self::Overloaded
        } else if survey.has(EquilibriumKind::Metastable) {
            Self::Vulnerable
        } else {
            Self::Stable
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Stable => "stable",
            Self::Vulnerable => "vulnerable",
            Self::Overloaded => "overloaded",
            Self::Broken => "broken",
            Self::Unknown => "unknown",
        })
    }
}
