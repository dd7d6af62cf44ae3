//! The one-word answer.

use crate::engines::survey::{EquilibriumKind, Survey};

words! {
    /// What a model does at its own load.
    Verdict {
        /// It comes back from any trigger.
        Stable = "stable",
        /// Healthy now, but some trigger leaves it down for good.
        Vulnerable = "vulnerable",
        /// There is no healthy state at this load.
        Overloaded = "overloaded",
        /// Not healthy even when idle.
        Broken = "broken",
        /// The analysis cannot be trusted for this model. Never treat this as a pass.
        Unknown = "unknown",
    }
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
