//! Circuit breakers. Each caller process has its own.

use serde::{Deserialize, Serialize};

use super::budget::count;
use crate::units::{Count, Probability, Seconds};

part! {
    /// Closed, it lets everything through. Open, nothing. After `open_for` it is half open, and a few probes decide.
    #[derive(Copy)]
    Breaker { trip: Trip, open_for: Seconds } {
        /// The calls that it lets through when half open. One by default.
        probes(u64): Count = Count::new(1),
        /// Whether it judges whole calls, retries and all. By default it judges, and can refuse, each attempt.
        outside_retry(bool): bool = false,
    }
}

impl Breaker {
    /// Opens on `trip`, for this long.
    pub fn new(trip: Trip, open_for: Seconds) -> Self {
        Self::with_defaults(trip, open_for)
    }
}

/// What opens a breaker.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are described with their variants")]
pub enum Trip {
    /// This many failures in a row.
    #[non_exhaustive]
    Consecutive(Count),
    /// At least `failures` of the calls in the last `window`, if there were `min_calls`.
    #[non_exhaustive]
    OverTime {
        failures: Probability,
        window: Seconds,
        #[serde(default = "count::<20>")]
        min_calls: Count,
    },
    /// At least `failures` of the last `calls`, once there have been `min_calls`, or that many.
    #[non_exhaustive]
    OverCalls {
        failures: Probability,
        calls: Count,
        #[serde(default = "count::<100>")]
        min_calls: Count,
    },
}

impl Trip {
    /// This many failures in a row.
    pub fn consecutive(failures: u64) -> Self {
        Self::Consecutive(Count::new(failures))
    }

    /// This share of the calls in a window of time.
    pub fn over_time(failures: Probability, window: Seconds, min_calls: u64) -> Self {
        Self::OverTime { failures, window, min_calls: Count::new(min_calls) }
    }

    /// This share of the last `calls`.
    pub fn over_calls(failures: Probability, calls: u64, min_calls: u64) -> Self {
        Self::OverCalls { failures, calls: Count::new(calls), min_calls: Count::new(min_calls) }
    }
}
