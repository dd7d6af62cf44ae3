//! The steady states of a system, found without simulating a single request.
//!
//! An equilibrium is a set of attempt rates that reproduces itself: rates give waiting times, those give failure
//! chances, those give retries, and those give rates. [`Feedback`] solves that loop for one service and any
//! amplification function. [`check`](crate::check()) solves it for a whole model, and derives the amplification from
//! its queues, timeouts and policies.

mod attempt;
mod budget;
mod call;
mod clumps;
mod equilibria;
mod feedback;
mod glance;
mod lump;
mod network;
mod persistence;
mod plan;
mod queue;
mod roots;
mod settle;
mod sketch;
mod snapshot;
mod stability;
mod state;
mod stretch;
mod survey;
mod suspects;
mod thresholds;
mod times;
mod work;

pub(crate) use budget::most_attempts;
pub use feedback::{Feedback, FeedbackEquilibrium, FeedbackSolution};
pub(crate) use glance::{glance, resting};
pub(crate) use sketch::{sketch, spread, visits};
pub use snapshot::EquilibriumKind;
pub(crate) use snapshot::{CallFigures, ClientFigures, ServiceFigures, Snapshot};
pub(crate) use survey::{Survey, Threshold, survey};
pub(crate) use work::share_slower_than;
