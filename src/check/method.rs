//! Which engine decides a model.

use std::fmt;

use super::{Checker, explore::Explorer};
use crate::{
    fixed_point::{self, Snapshot, Survey, nominal},
    model::{Analysis, Model},
    sim::Rules,
};

/// How a verdict is reached, the cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// From the equilibria.
    Solver,
    /// By throwing triggers at the simulator, because some setting has no steady state that the solver could find.
    Simulation,
}

impl Method {
    pub(crate) fn of(model: &Model) -> Self {
        if model.analysis() == Analysis::Simulation { Self::Simulation } else { Self::Solver }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Solver => "solver",
            Self::Simulation => "simulation",
        })
    }
}

/// The resting states and the thresholds, by whichever engine can find them.
pub(crate) fn survey(model: &Model) -> Survey {
    survey_within(model, Some(Checker::DEFAULT_WITNESS_ATTEMPTS))
}

/// The same, if at most this many attempts may be simulated for the verdict, and again for the thresholds.
pub(super) fn survey_within(model: &Model, attempts: Option<u64>) -> Survey {
    let settings = model.simulated_settings();
    match (settings.first(), attempts) {
        (None, _) => fixed_point::survey(model),
        (Some(_), Some(attempts)) => Explorer::new(model, &Rules::new(model), attempts).survey(),
        (Some(path), None) => Survey {
            doubts: vec![format!("only the simulator can judge {path}; check it without --no-witness")],
            ..nominal(model)
        },
    }
}

/// The state that the simulator comes to from idle, or plain arithmetic if the model is too large for it.
pub(crate) fn simulated_day(model: &Model) -> Snapshot {
    Explorer::new(model, &Rules::new(model), Checker::DEFAULT_WITNESS_ATTEMPTS / 2)
        .state_at(1.0)
        .unwrap_or_else(|_| nominal(model).idle)
}

/// The resting states alone, as cheaply as can be.
pub(crate) fn resting_states(model: &Model) -> Survey {
    match Method::of(model) {
        Method::Solver => fixed_point::resting_states(model),
        Method::Simulation => {
            Explorer::new(model, &Rules::new(model), Checker::DEFAULT_WITNESS_ATTEMPTS / 2).resting_states()
        }
    }
}
