//! What a team requires of its system.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One entry of a model's `require` list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub enum Requirement {
    /// The verdict is `stable`.
    Stable,
    /// The system is healthy again by the end of the named scenario.
    #[non_exhaustive]
    Survives(String),
}

impl Requirement {
    /// The system is healthy again by the end of the named scenario.
    pub fn survives(scenario: impl Into<String>) -> Self {
        Self::Survives(scenario.into())
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stable => f.write_str("stable"),
            Self::Survives(scenario) => write!(f, "survives {scenario}"),
        }
    }
}
