//! How a service, or a whole model, is judged.

use crate::model::{Analysis, Model};

words! {
    /// How a verdict is reached.
    Method {
        /// From the equilibria.
        Solver = "solver",
        /// By throwing triggers at the simulator, because some setting has no steady state that the solver could find.
        Simulation = "simulation",
        /// Of a service: it cannot stay overloaded even with every retry made, every cache cold and the fewest instances.
        Bound = "bound",
        /// Of a service: the effort ran out before it was judged. The verdict is then never stable.
        Skipped = "skipped",
    }
}

impl Method {
    /// The engine for a model that has only its essentials left.
    pub(super) fn of_essentials(model: &Model) -> Self {
        if model.analysis() <= Analysis::Solver { Self::Solver } else { Self::Simulation }
    }

    /// The engine for a check with no witness.
    pub(crate) fn of_estimate(model: &Model) -> Self {
        let core = crate::verdict::reduce::essentials(model);
        if core.analysis() <= Analysis::Estimate && crate::engines::fixed_point::can_follow(&core) {
            Self::Solver
        } else {
            Self::Simulation
        }
    }

    pub(crate) fn of(model: &Model) -> Self {
        match Self::of_essentials(model) {
            Self::Simulation => Self::of_essentials(&crate::verdict::reduce::essentials(model)),
            method => method,
        }
    }
}
