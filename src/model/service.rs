//! Services: workers, their work, and the queue in front of them.

use serde::{Deserialize, Serialize};

use super::{Call, is_default};
use crate::units::{Count, Probability, Seconds};

/// A pool of workers behind one queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Service {
    pub(crate) workers: Count,
    pub(crate) work: Work,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) queue: Queue,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) errors: Probability,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reject_cost: Seconds,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) calls: Vec<Call>,
    #[serde(default = "blocks", skip_serializing_if = "Clone::clone")]
    pub(crate) blocking: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cancels: bool,
}

fn blocks() -> bool {
    true
}

impl Service {
    /// A service that works on `workers` attempts at once, behind an unbounded first-in, first-out queue.
    pub fn new(workers: u64, work: Work) -> Self {
        Self {
            workers: Count::new(workers),
            work,
            queue: Queue::new(),
            errors: Probability::default(),
            reject_cost: Seconds::ZERO,
            calls: Vec::new(),
            blocking: blocks(),
            cancels: false,
        }
    }

    /// Where attempts wait for a worker.
    pub fn queue(self, queue: Queue) -> Self {
        Self { queue, ..self }
    }

    /// The chance that an attempt fails after its own work, whatever the load.
    pub fn errors(self, errors: Probability) -> Self {
        Self { errors, ..self }
    }

    /// The worker time that each rejection at a full queue costs.
    pub fn reject_cost(self, reject_cost: Seconds) -> Self {
        Self { reject_cost, ..self }
    }

    /// Adds a call, made after the own work and any earlier calls.
    pub fn call(mut self, call: Call) -> Self {
        self.calls.push(call);
        self
    }

    /// Whether a worker is held during the calls, their retries and backoff included. True by default.
    pub fn blocking(self, blocking: bool) -> Self {
        Self { blocking, ..self }
    }

    /// Whether an attempt stops as soon as its caller leaves. False by default.
    pub fn cancels(self, cancels: bool) -> Self {
        Self { cancels, ..self }
    }
}

/// A service's own time per attempt, queueing and calls left out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub enum Work {
    /// Always this long.
    #[non_exhaustive]
    Fixed(Seconds),
    /// Exponentially distributed with this mean.
    #[non_exhaustive]
    Exponential(Seconds),
    /// Log-normally distributed, the usual shape of measured latency.
    #[non_exhaustive]
    LogNormal {
        /// The median.
        p50: Seconds,
        /// The 99th percentile.
        p99: Seconds,
    },
}

impl Work {
    /// Always `time`.
    pub fn fixed(time: Seconds) -> Self {
        Self::Fixed(time)
    }

    /// Exponentially distributed with this mean.
    pub fn exponential(mean: Seconds) -> Self {
        Self::Exponential(mean)
    }

    /// Log-normally distributed with this median and 99th percentile.
    pub fn log_normal(p50: Seconds, p99: Seconds) -> Self {
        Self::LogNormal { p50, p99 }
    }

    /// The standard deviation of the logarithm that these percentiles mean.
    pub(crate) fn log_deviation(p50: Seconds, p99: Seconds) -> f64 {
        /// The 99th percentile of the standard normal distribution.
        const Z99: f64 = 2.326_347_874_040_841;
        if p99 > p50 { libm::log(p99.as_secs() / p50.as_secs()) / Z99 } else { 0.0 }
    }

    pub(crate) fn mean(self) -> f64 {
        match self {
            Self::Fixed(time) | Self::Exponential(time) => time.as_secs(),
            Self::LogNormal { p50, p99 } => p50.as_secs() * (Self::log_deviation(p50, p99).powi(2) / 2.0).exp(),
        }
    }
}

/// Where attempts wait for a worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Queue {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) limit: Option<Count>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) order: Order,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) min_time_left: Option<Seconds>,
}

impl Queue {
    /// Unbounded, and first in, first out.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many attempts may wait, not counting those in service. Zero means no waiting.
    pub fn limit(self, limit: u64) -> Self {
        Self { limit: Some(Count::new(limit)), ..self }
    }

    /// Which waiting attempt a free worker takes.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Drops, for free, an attempt whose caller has less than this left when a worker takes it.
    pub fn min_time_left(self, time: Seconds) -> Self {
        Self { min_time_left: Some(time), ..self }
    }
}

/// Which waiting attempt a free worker takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Order {
    /// The oldest.
    #[default]
    Fifo,
    /// The newest.
    Lifo,
}
