//! Caps on retries across calls. Each caller process has its own.

use serde::{Deserialize, Serialize};

use crate::units::{Count, Factor, Rate, Ratio, Seconds};

/// A cap on retries that all calls from one call site of one process share.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub enum Budget {
    /// A bucket of tokens, full at first. A retry needs and takes one.
    #[non_exhaustive]
    Ratio {
        /// The tokens that each new call adds.
        ratio: Ratio,
        /// The size of the bucket.
        #[serde(default = "count::<10>")]
        burst: Count,
    },
    /// gRPC's throttling. A failed attempt takes a token, and a retry needs over half the tokens to be left.
    #[non_exhaustive]
    Grpc {
        /// The size of the bucket, which starts full.
        max_tokens: Count,
        /// The tokens that a success adds.
        token_ratio: Factor,
    },
    /// The AWS SDK's bucket. A success adds one token or, after a retry, what that retry took.
    #[non_exhaustive]
    Aws {
        /// The size of the bucket, which starts full.
        #[serde(default = "count::<500>")]
        tokens: Count,
        /// The tokens that a retry takes.
        #[serde(default = "count::<5>")]
        cost: Count,
        /// The same after a timeout.
        #[serde(default = "count::<10>")]
        timeout_cost: Count,
    },
    /// Finagle's and tower's: in any `window`, retries are at most `ratio` of the calls, and `min_rate` on top.
    #[non_exhaustive]
    Window {
        /// Retries per call.
        #[serde(default = "a_fifth")]
        ratio: Ratio,
        /// Retries that are allowed however few the calls.
        #[serde(default = "ten_a_second")]
        min_rate: Rate,
        /// How long calls and retries count.
        #[serde(default = "ten_seconds")]
        window: Seconds,
    },
    /// Envoy's: retries that are out or backing off are at most `ratio` of the attempts in flight, or `min`.
    #[non_exhaustive]
    InFlight {
        /// Retries per attempt in flight.
        #[serde(default = "a_fifth")]
        ratio: Ratio,
        /// Retries that are allowed however few are in flight.
        #[serde(default = "count::<3>")]
        min: Count,
    },
}

pub(super) fn count<const COUNT: u64>() -> Count {
    Count::new(COUNT)
}

fn a_fifth() -> Ratio {
    Ratio::computed(0.2)
}

fn ten_a_second() -> Rate {
    Rate::computed(10.0)
}

fn ten_seconds() -> Seconds {
    Seconds::computed(10.0)
}

impl Budget {
    /// Allows `ratio` retries per call, from a bucket of ten tokens.
    pub fn ratio(ratio: Ratio) -> Self {
        Self::Ratio { ratio, burst: count::<10>() }
    }

    /// Allows `ratio` retries per call, from a bucket of `burst` tokens.
    pub fn ratio_with_burst(ratio: Ratio, burst: u64) -> Self {
        Self::Ratio { ratio, burst: Count::new(burst) }
    }

    /// gRPC's `retryThrottling`.
    pub fn grpc(max_tokens: u64, token_ratio: Factor) -> Self {
        Self::Grpc { max_tokens: Count::new(max_tokens), token_ratio }
    }

    /// The AWS SDK's bucket. Its standard mode has 500, 5 and 10.
    pub fn aws(tokens: u64, cost: u64, timeout_cost: u64) -> Self {
        Self::Aws { tokens: Count::new(tokens), cost: Count::new(cost), timeout_cost: Count::new(timeout_cost) }
    }

    /// A sliding window with a floor.
    pub fn window(ratio: Ratio, min_rate: Rate, window: Seconds) -> Self {
        Self::Window { ratio, min_rate, window }
    }

    /// A share of the attempts in flight, with a floor.
    pub fn in_flight(ratio: Ratio, min: u64) -> Self {
        Self::InFlight { ratio, min: Count::new(min) }
    }
}
