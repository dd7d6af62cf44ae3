//! What happens second by second, found by following every request.
//!
//! A collapsed server looks healthy on its own dashboard: it is busy, and completes as much as ever. So a [`Run`] keeps
//! what the clients see beside what each service sees. The simulator shares no mathematics with the solver, and that
//! makes their agreement evidence.

mod counts;
mod effects;
mod engine;
mod json;
pub(crate) mod judge;
mod limit;
mod recorder;
mod run;
mod script;
mod simulation;
mod summary;

pub use counts::{Requests, Served};
pub(crate) use engine::{Ended, Engine, Rules, clock};
pub(crate) use limit::MOST_HELD;
pub(crate) use script::Script;
pub use simulation::Simulation;
pub(crate) use summary::reach;
pub use summary::{Estimate, Runs};
pub use {
    limit::Limit,
    run::{InstanceTotals, Percentiles, Period, Run},
};
