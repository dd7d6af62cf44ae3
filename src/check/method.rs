//! How a service, or a whole model, is judged.

use std::fmt;

use crate::model::{Analysis, Model};

/// How a verdict is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// From the equilibria.
    Solver,
    /// By throwing triggers at the simulator, because some setting has no steady state that the solver could find.
    Simulation,
    /// Of a service: it cannot stay overloaded even with every retry made, every cache cold and the fewest instances.
    Bound,
    /// Of a service: the effort ran out before it was judged. The verdict is then never stable.
    Skipped,
}

impl Method {
    /// The engine for a model that has only its essentials left.
    pub(super) fn of_essentials(model: &Model) -> Self {
        if model.analysis() == Analysis::Simulation { Self::Simulation } else { Self::Solver }
    }

    pub(crate) fn of(model: &Model) -> Self {
        match Self::of_essentials(model) {
            Self::Simulation => Self::of_essentials(&crate::reduce::essentials(model)),
            method => method,
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Solver => "solver",
            Self::Simulation => "simulation",
            Self::Bound => "bound",
            Self::Skipped => "skipped",
        })
    }
}
