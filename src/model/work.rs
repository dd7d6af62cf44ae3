//! How long a service works on an attempt.

use serde::{Deserialize, Serialize};

use crate::units::{Count, Ratio, Seconds};

/// The 99th percentile of the standard normal distribution.
const Z99: f64 = 2.326_347_874_040_841;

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

    /// Log-normal with this mean, and this variance over the mean squared.
    pub(crate) fn with_variation(mean: Seconds, variation: f64) -> Self {
        let median = mean.as_secs() / (1.0 + variation).sqrt();
        let tail = libm::exp(Z99 * libm::log1p(variation).sqrt());
        Self::log_normal(Seconds::computed(median), Seconds::computed(median * tail))
    }

    /// The variance over the mean squared.
    pub(crate) fn variation(self) -> f64 {
        match self {
            Self::Fixed(_) => 0.0,
            Self::Exponential(_) => 1.0,
            Self::LogNormal { p50, p99 } => libm::expm1(Self::log_deviation(p50, p99).powi(2)),
        }
    }

    /// The standard deviation of the logarithm that these percentiles mean.
    pub(crate) fn log_deviation(p50: Seconds, p99: Seconds) -> f64 {
        if p99 > p50 { libm::log(p99.as_secs() / p50.as_secs()) / Z99 } else { 0.0 }
    }

    pub(crate) fn mean(self) -> f64 {
        match self {
            Self::Fixed(time) | Self::Exponential(time) => time.as_secs(),
            Self::LogNormal { p50, p99 } => p50.as_secs() * (Self::log_deviation(p50, p99).powi(2) / 2.0).exp(),
        }
    }

    /// The same shape, `factor` times as long.
    pub(crate) fn times(self, factor: f64) -> Self {
        let longer = |time: Seconds| Seconds::computed(time.as_secs() * factor);
        match self {
            Self::Fixed(time) => Self::Fixed(longer(time)),
            Self::Exponential(mean) => Self::Exponential(longer(mean)),
            Self::LogNormal { p50, p99 } => Self::LogNormal { p50: longer(p50), p99: longer(p99) },
        }
    }
}

part! {
    /// How work slows under load. The factors multiply, and are fixed when an attempt starts its work.
    #[derive(Copy, Default)]
    Slowdown {} {
        /// The Universal Scalability Law's σ: with N at work, each takes 1 + σ(N − 1) + κN(N − 1) times as long.
        contention(Ratio): Ratio = Ratio::default(),
        /// That law's κ.
        coherency(Ratio): Ratio = Ratio::default(),
        /// The cores that the workers share. With more at work than this, each is slower in proportion.
        cores(u64): Option<Count> = None,
        /// The number waiting at which work takes twice as long, as garbage collection makes it. It rises in a line.
        doubles_at_backlog(u64): Option<Count> = None,
    }
}

impl Slowdown {
    /// No slowdown.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number at work with which most gets done, if more than that do less.
    pub(crate) fn best_concurrency(&self) -> Option<f64> {
        let peak = ((1.0 - self.contention.get()).max(0.0) / self.coherency.get()).sqrt();
        (self.coherency.get() > 0.0).then(|| peak.min(self.cores.map_or(peak, Count::as_f64)).round().max(1.0))
    }

    /// The factor on the work with this many at work, the attempt itself included, and this many waiting.
    pub(crate) fn factor(&self, working: f64, waiting: f64) -> f64 {
        let others = (working - 1.0).max(0.0);
        (1.0 + others * (self.contention.get() + working * self.coherency.get()))
            * self.cores.map_or(1.0, |cores| (working / cores.as_f64()).max(1.0))
            * self.doubles_at_backlog.map_or(1.0, |backlog| 1.0 + waiting / backlog.as_f64())
    }
}
