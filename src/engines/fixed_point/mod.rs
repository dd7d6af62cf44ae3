//! The steady states of a system, found without simulating a single request.
//!
//! An equilibrium is a set of attempt rates that reproduces itself: rates give waiting times, those give failure
//! chances, those give retries, and those give rates. [`Feedback`] solves that loop for one service and any
//! amplification function. [`check`](crate::check()) solves it for a whole model, and derives the amplification from
//! its queues, timeouts and policies.

mod attempt;
mod batches;
mod call;
#[cfg(test)]
mod closed_forms;
mod component;
mod ends;
mod equilibria;
mod feedback;
mod flow;
mod mechanisms;
mod network;
mod nominal;
mod outcome;
mod persistence;
mod plan;
mod reach;
mod resting;
mod roots;
mod search;
mod serving;
mod settle;
mod snapshot;
mod stability;
mod state;
mod suspects;
mod thresholds;
mod times;
mod work;

pub use feedback::{Feedback, FeedbackEquilibrium, FeedbackSolution};
pub(crate) use mechanisms::budget::most_attempts;
pub(crate) use nominal::{attempt_rates, nominal, visits};
pub(crate) use reach::can_follow;
pub(crate) use resting::{Aftermath, after_overload, resting, resting_states};
pub(crate) use search::survey;
pub(crate) use work::share_slower_than;

pub use crate::engines::survey::EquilibriumKind;
