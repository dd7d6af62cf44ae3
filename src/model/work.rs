//! How long a service works on an attempt.

use crate::base::units::Seconds;

/// The 99th percentile of the standard normal distribution.
const Z99: f64 = 2.326_347_874_040_841;

choice! {
    /// A service's own time per attempt, queueing and calls left out.
    #[derive(Copy)]
    Work {
        /// Always this long.
        #[non_exhaustive]
        Fixed(time: Seconds),
        /// Exponentially distributed with this mean.
        #[non_exhaustive]
        Exponential(mean: Seconds),
        /// Log-normally distributed, the usual shape of measured latency.
        #[non_exhaustive]
        LogNormal {
            /// The median.
            p50: Seconds,
            /// The 99th percentile.
            p99: Seconds,
        },
    }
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

    /// The mean time.
    pub fn get_mean(self) -> Seconds {
        Seconds::computed(self.mean())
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

blanks!(Work = Self::Fixed(Seconds::ZERO));
