//! How far a check has got.

use std::fmt;

use super::Verdict;

/// What a check is at. A failure is known early, but a pass only in the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Whether it is healthy with no trigger.
    NormalDay,
    /// Whether it comes back from its worst states.
    WorstStates,
    /// The exit and the tip load, with the verdict so far.
    Thresholds(Verdict),
    /// The witness, the guesses and the cliffs, with the same.
    Details(Verdict),
}

/// Is told of each stage as it begins.
pub(crate) type Listener<'a> = &'a (dyn Fn(Stage) + Sync);

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NormalDay => f.write_str("simulating a normal day"),
            Self::WorstStates => f.write_str("healthy on a normal day; trying its worst states"),
            Self::Thresholds(Verdict::Stable) => f.write_str("no failure yet; trying other loads"),
            Self::Thresholds(verdict) => write!(f, "{verdict}; finding the exit load"),
            Self::Details(Verdict::Stable) => f.write_str("no failure yet; trying guesses and edges"),
            Self::Details(verdict) => write!(f, "{verdict}; replaying that"),
        }
    }
}
