//! The steady states of a system, found without simulating a single request.
//!
//! An equilibrium is a set of attempt rates that reproduces itself: rates give waiting times, those give failure
//! chances, those give retries, and those give rates. [`Feedback`] solves that loop for one service and any
//! amplification function. [`check`](crate::check()) solves it for a whole model, and derives the amplification from
//! its queues, timeouts and policies.

mod attempt;
mod batches;
mod budget;
mod call;
#[cfg(test)]
mod closed_forms;
mod component;
mod equilibria;
mod feedback;
mod network;
mod nominal;
mod persistence;
mod plan;
mod queue;
mod resting;
mod roots;
mod settle;
mod slowdown;
mod snapshot;
mod stability;
mod state;
mod survey;
mod suspects;
mod thresholds;
mod times;
mod work;

pub(crate) use budget::most_attempts;
pub use feedback::{Feedback, FeedbackEquilibrium, FeedbackSolution};
pub(crate) use nominal::{attempt_rates, nominal, visits};
pub(crate) use resting::{Aftermath, after_overload, resting, resting_states};
pub use snapshot::EquilibriumKind;
pub(crate) use snapshot::{CallFigures, ClientFigures, ServiceFigures, Snapshot};
pub(crate) use survey::{Survey, Threshold, survey};
pub(crate) use work::share_slower_than;
