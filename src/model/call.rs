//! Calls, and what a caller does when one is slow or fails.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::units::{Count, Factor, Ratio, Seconds};

/// A call to a service, with its timeouts and retries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Call {
    pub(crate) to: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) timeout: Option<Seconds>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) deadline: Option<Seconds>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) inherit_deadline: bool,
    #[serde(default = "once", skip_serializing_if = "is_once")]
    pub(crate) count: Factor,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) retry: Option<Retry>,
}

fn once() -> Factor {
    Factor::computed(1.0)
}

fn is_once(count: &Factor) -> bool {
    *count == once()
}

impl Call {
    /// One call to the named service, with no timeout and no retry.
    pub fn to(service: impl Into<String>) -> Self {
        let to = service.into();
        Self { to, name: None, timeout: None, deadline: None, inherit_deadline: false, count: once(), retry: None }
    }

    /// Names the call, which tells two calls to one service apart.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// How long the caller waits for each attempt, queueing included.
    pub fn timeout(self, timeout: Seconds) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// How long the caller waits for the whole call: all attempts and all backoff.
    pub fn deadline(self, deadline: Seconds) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Whether the call also ends when the calling service's own caller leaves.
    pub fn inherit_deadline(self, inherit_deadline: bool) -> Self {
        Self { inherit_deadline, ..self }
    }

    /// Calls per attempt, one after another. 2.3 means two, and a third 30% of the time.
    pub fn count(self, count: Factor) -> Self {
        Self { count, ..self }
    }

    /// What to do when an attempt fails.
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry: Some(retry), ..self }
    }

    /// The segment that names this call in a path.
    pub(crate) fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.to)
    }

    /// The retry policy, if it can ever retry.
    pub(crate) fn retries(&self) -> Option<&Retry> {
        self.retry.as_ref().filter(|retry| retry.attempts.get() > 1 && !retry.on.is_empty())
    }

    pub(crate) fn attempts(&self) -> u64 {
        self.retries().map_or(1, |retry| retry.attempts.get())
    }

    /// The longest that the caller waits for one attempt, in seconds; infinite if it never leaves.
    pub(crate) fn patience(&self) -> f64 {
        or_never(self.timeout).min(or_never(self.deadline))
    }
}

/// An optional time limit in seconds, infinite if there is none.
pub(crate) fn or_never(limit: Option<Seconds>) -> f64 {
    limit.map_or(f64::INFINITY, Seconds::as_secs)
}

/// When and how often a failed attempt is tried again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Retry {
    pub(crate) attempts: Count,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) backoff: Option<Backoff>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) budget: Option<Budget>,
    #[serde(default = "every_failure", skip_serializing_if = "is_every_failure")]
    pub(crate) on: Vec<Failure>,
}

fn every_failure() -> Vec<Failure> {
    vec![Failure::Timeout, Failure::Rejected, Failure::Error]
}

fn is_every_failure(on: &[Failure]) -> bool {
    on == every_failure()
}

impl Retry {
    /// Up to this many attempts, the first included, on any failure and without a pause.
    pub fn attempts(attempts: u64) -> Self {
        Self { attempts: Count::new(attempts), backoff: None, budget: None, on: every_failure() }
    }

    /// How long to wait before each retry.
    pub fn backoff(self, backoff: Backoff) -> Self {
        Self { backoff: Some(backoff), ..self }
    }

    /// A cap on retries across calls.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Retries only these failures.
    pub fn on(self, failures: impl IntoIterator<Item = Failure>) -> Self {
        Self { on: failures.into_iter().collect(), ..self }
    }

    pub(crate) fn covers(&self, failure: Failure) -> bool {
        self.on.contains(&failure)
    }
}

/// How an attempt can fail, as its caller sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Failure {
    /// No answer came in time.
    Timeout,
    /// The service refused the attempt.
    Rejected,
    /// The service answered with an error, its own or that of one of its calls.
    Error,
}

/// The wait before retry n: `min(cap, base × factor^(n − 1))`, then jittered.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Backoff {
    pub(crate) base: Seconds,
    #[serde(default = "doubling", skip_serializing_if = "is_doubling")]
    pub(crate) factor: Factor,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cap: Option<Seconds>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) jitter: Jitter,
}

fn doubling() -> Factor {
    Factor::computed(2.0)
}

fn is_doubling(factor: &Factor) -> bool {
    *factor == doubling()
}

impl Backoff {
    /// Waits `base` before the first retry and doubles that each time, with no cap and no jitter.
    pub fn new(base: Seconds) -> Self {
        Self { base, factor: doubling(), cap: None, jitter: Jitter::Off }
    }

    /// How much longer each wait is than the last.
    pub fn factor(self, factor: Factor) -> Self {
        Self { factor, ..self }
    }

    /// The longest wait.
    pub fn cap(self, cap: Seconds) -> Self {
        Self { cap: Some(cap), ..self }
    }

    /// How the wait is randomised.
    pub fn jitter(self, jitter: Jitter) -> Self {
        Self { jitter, ..self }
    }

    /// The cap in seconds. Without one, a thousand doublings would overflow, so waits stop growing at 30 years.
    pub(crate) fn longest(&self) -> f64 {
        or_never(self.cap).min(1e9)
    }

    /// The wait before retry number `retry` (from 1) in seconds, before any jitter.
    pub(crate) fn before(&self, retry: u64) -> f64 {
        // Multiplied out, because `powi` may round differently from one platform to the next.
        let (mut wait, mut square, mut exponent) = (self.base.as_secs(), self.factor.get(), retry - 1);
        while exponent > 0 && wait > 0.0 {
            if exponent % 2 == 1 {
                wait *= square;
            }
            square *= square;
            exponent /= 2;
        }
        wait.min(self.longest())
    }
}

/// How a backoff is randomised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Jitter {
    /// Not at all.
    #[default]
    Off,
    /// Uniform from zero to the wait.
    Full,
    /// Uniform from half the wait to the wait.
    Equal,
    /// Uniform from the base to three times the last wait, capped.
    Decorrelated,
}

/// A cap on retries that all calls from one call site share.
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
        #[serde(default = "usual_burst")]
        burst: Count,
    },
}

fn usual_burst() -> Count {
    Count::new(10)
}

impl Budget {
    /// Allows `ratio` retries per call, from a bucket of ten tokens.
    pub fn ratio(ratio: Ratio) -> Self {
        Self::Ratio { ratio, burst: usual_burst() }
    }

    /// Allows `ratio` retries per call, from a bucket of `burst` tokens.
    pub fn ratio_with_burst(ratio: Ratio, burst: u64) -> Self {
        Self::Ratio { ratio, burst: Count::new(burst) }
    }
}
