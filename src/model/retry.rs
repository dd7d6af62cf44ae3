//! What a caller does when an attempt fails.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Budget, or_never};
use crate::{
    Error,
    units::{Count, Exact, Factor, Probability, Seconds},
};

part! {
    /// When and how often a failed attempt is tried again.
    Retry { attempts: Attempts } {
        /// How long to wait before each retry.
        backoff(Backoff): Option<Backoff> = None,
        /// A cap on retries across calls.
        budget(Budget): Option<Budget> = None,
        on: Vec<Failure> = vec![Failure::Timeout, Failure::Rejected, Failure::Error],
        /// No retry starts later than this after the first attempt. One that is out is left alone.
        window(Seconds): Option<Seconds> = None,
        /// Whether a rejection is retried no sooner than the service's `retry_after` asks.
        obey_retry_after(bool): bool = false,
        /// The service's work for a retry over that for a first attempt.
        cost(Factor): Factor = Factor::computed(1.0),
    }
}

impl Retry {
    /// Up to this many attempts, the first included, on any failure and without a pause.
    pub fn attempts(attempts: u64) -> Self {
        Self::with_defaults(Attempts(attempts))
    }

    /// As many attempts as it takes, with this backoff.
    pub fn unlimited(backoff: Backoff) -> Self {
        Self::with_defaults(Attempts::UNLIMITED).backoff(backoff)
    }

    /// Retries only these failures.
    pub fn on(self, failures: impl IntoIterator<Item = Failure>) -> Self {
        Self { on: failures.into_iter().collect(), ..self }
    }

    pub(crate) fn covers(&self, failure: Failure) -> bool {
        self.on.contains(&failure)
    }
}

/// A number of attempts, or no limit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Attempts(u64);

impl Attempts {
    pub const UNLIMITED: Self = Self(u64::MAX);

    pub fn get(self) -> u64 {
        self.0
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }
}

impl FromStr for Attempts {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim().eq_ignore_ascii_case("unlimited") {
            Ok(Self::UNLIMITED)
        } else {
            Ok(Self(text.parse::<Count>()?.get()))
        }
    }
}

impl fmt::Display for Attempts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::UNLIMITED { f.write_str("unlimited") } else { self.0.fmt(f) }
    }
}

impl Exact for Attempts {
    const EXPECTED: &'static str = "a number of attempts such as 3, or \"unlimited\" in quotes";

    fn exact(&self) -> String {
        self.to_string()
    }

    fn from_file_text(text: &str) -> Result<Self, Error> {
        text.parse()
    }
}

impl<'de> Deserialize<'de> for Attempts {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::units::from_text(deserializer)
    }
}

impl Serialize for Attempts {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if *self == Self::UNLIMITED { self.exact().serialize(serializer) } else { self.0.serialize(serializer) }
    }
}

impl fmt::Debug for Attempts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// How an attempt can fail, as its caller sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Failure {
    /// No answer came in time.
    Timeout,
    /// The service refused the attempt, or the caller's own breaker or bulkhead did.
    Rejected,
    /// The service answered with an error, its own or that of one of its calls.
    Error,
}

part! {
    /// The wait before retry n: `min(cap, base × factor^(n − 1))`, then jittered.
    #[derive(Copy)]
    Backoff { base: Seconds } {
        /// How much longer each wait is than the last.
        factor(Factor): Factor = Factor::computed(2.0),
        /// The longest wait.
        cap(Seconds): Option<Seconds> = None,
        /// How the wait is randomised.
        jitter(Jitter): Jitter = Jitter::Off,
    }
}

impl Backoff {
    /// Waits `base` before the first retry and doubles that each time, with no cap and no jitter.
    pub fn new(base: Seconds) -> Self {
        Self::with_defaults(base)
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

    /// The shortest and the longest that the wait before that retry can be.
    pub(crate) fn extremes(&self, retry: u64) -> (f64, f64) {
        let (wait, base) = (self.before(retry), self.base.as_secs().min(self.longest()));
        match self.jitter {
            Jitter::Off => (wait, wait),
            Jitter::Full => (0.0, wait),
            Jitter::Equal => (wait / 2.0, wait),
            Jitter::Around(share) => (wait * (1.0 - share.get()), wait * (1.0 + share.get())),
            Jitter::Decorrelated => (base, (base * 3f64.powi(retry.min(99) as i32)).min(self.longest())),
        }
    }
}

/// How a backoff is randomised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// Uniform within this share of the wait, either way.
    #[non_exhaustive]
    Around(Probability),
}

impl Jitter {
    /// Uniform within this share of the wait, either way.
    pub fn around(share: Probability) -> Self {
        Self::Around(share)
    }
}
