//! One-line answers that need no model: Little's law, queueing curves, drain times, retry multiplication, headroom.
//!
//! Overload is an answer here, never an error: a time that never comes is `None`. A function returns an error only
//! for a question that has no meaning, such as the drain time of a service with no capacity.

mod backlog;
mod breaker;
mod cache;
pub(crate) mod erlang;
mod fleet;
mod latency;
mod little;
mod objective;
mod retries;
mod shards;

pub use backlog::{Drain, drain};
pub use breaker::{false_trip_interval, window_trip_probability};
pub use cache::{CacheLoad, cache_load, expiry_window};
pub use fleet::{Headroom, SharedLimit, black_hole_share, headroom, shared_limit, slow_slot_share};
pub use latency::{Latency, Station};
pub use little::{PoolUse, in_flight, latency_of, max_timeout, pool_use, throughput_of};
pub use objective::{ErrorBudget, TimeLeft, availability, error_budget, time_left};
pub use retries::{Hysteresis, RetryLayer, Utilization, hysteresis, retry_layers, utilization};
pub(crate) use shards::with_lost;
pub use shards::{BlastRadius, blast_radius};

use crate::base::error::Error;

fn positive(value: f64, what: &str) -> Result<f64, Error> {
    if value > 0.0 { Ok(value) } else { Err(Error::quantity(format!("{what} must be above zero"))) }
}

/// Whether `used` is under `available` by more than rounding. Exactly full is not enough: 0.1 × 3 must not pass or
/// fail against 0.3 by the luck of the last digit.
pub(crate) fn is_under(used: f64, available: f64) -> bool {
    used < available * (1.0 - 1e-12)
}
