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
mod recorder;
mod run;
mod script;
mod simulation;
mod summary;

pub use counts::{Requests, Served};
pub(crate) use engine::{Ended, Engine, MOST_HELD, Rules, clock};
pub use run::{InstanceTotals, Limit, Percentiles, Period, Run};
pub(crate) use script::Script;
pub use simulation::Simulation;
pub(crate) use summary::reach;
pub use summary::{Estimate, Runs};
