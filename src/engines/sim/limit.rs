//! What can end a run early.

use std::fmt;

/// What ended a run early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// It made as many attempts as it was allowed.
    Attempts,
    /// Too many attempts and calls were in flight at once, as behind a queue that grows without end.
    Memory,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attempts => f.write_str("the limit on attempts"),
            Self::Memory => write!(f, "the limit of {} million attempts and calls in memory", MOST_HELD / 1_000_000),
        }
    }
}

/// Attempts and calls that may be held at once: about 400 MB.
pub(crate) const MOST_HELD: usize = 4_000_000;
