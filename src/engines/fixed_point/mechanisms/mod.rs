//! A file for each mechanism that the solver knows. It takes those that switch to be at rest.

pub mod admission;
pub mod autoscale;
pub mod balancer;
pub mod budget;
pub mod bulkhead;
mod cache;
pub mod endpoint;
mod errors;
pub mod hedge;
pub mod parallel;
pub mod queue;
pub mod retry;
pub mod slowdown;
