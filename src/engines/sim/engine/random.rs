//! Every random draw. The generator's stream, and `libm`, are the same on every platform.

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Exp1, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::clock::TICKS_PER_SECOND;
use crate::model::Work;

#[derive(Clone, Debug)]
pub struct Random {
    stream: Xoshiro256PlusPlus,
    /// Drawn many at a time, which is faster, and used from the end.
    exponentials: [f64; 32],
    unused: usize,
}

/// A distribution of work, in ticks.
#[derive(Clone, Copy, Debug)]
pub enum ServiceTime {
    Fixed(f64),
    Exponential(f64),
    LogNormal { median: f64, log_deviation: f64 },
}

impl ServiceTime {
    pub fn new(work: Work) -> Self {
        match work {
            Work::Fixed(time) => Self::Fixed(time.as_secs() * TICKS_PER_SECOND),
            Work::Exponential(mean) => Self::Exponential(mean.as_secs() * TICKS_PER_SECOND),
            Work::LogNormal { p50, p99 } => Self::LogNormal {
                median: p50.as_secs() * TICKS_PER_SECOND,
                log_deviation: Work::log_deviation(p50, p99),
            },
        }
    }
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { stream: Xoshiro256PlusPlus::seed_from_u64(seed), exponentials: [0.0; 32], unused: 0 }
    }

    /// Two independent streams.
    pub fn pair(seed: u64) -> (Self, Self) {
        let first = Self::new(seed);
        let mut second = Self::new(seed);
        second.stream.jump();
        (first, second)
    }

    /// With mean 1.
    #[inline(always)]
    pub fn exponential(&mut self) -> f64 {
        if self.unused == 0 {
            self.refill();
        }
        self.unused -= 1;
        self.exponentials[self.unused % self.exponentials.len()]
    }

    #[inline(never)]
    fn refill(&mut self) {
        self.exponentials.fill_with(|| Exp1.sample(&mut self.stream));
        self.unused = self.exponentials.len();
    }

    #[inline(always)]
    pub fn happens(&mut self, chance: f64) -> bool {
        chance > 0.0 && self.stream.random::<f64>() < chance
    }

    /// From 0 to 1.
    pub fn share(&mut self) -> f64 {
        self.stream.random()
    }

    /// From 0 up to, but not including, `count`.
    pub fn below(&mut self, count: u64) -> u64 {
        self.stream.random_range(0..count.max(1))
    }

    /// One or more, with this mean and no memory.
    pub fn geometric(&mut self, mean: f64) -> u64 {
        1 + (self.exponential() / -libm::log1p(-1.0 / mean)) as u64
    }

    /// A whole number with this mean.
    #[inline(always)]
    pub fn count(&mut self, (whole, one_more): (u32, f64)) -> u32 {
        whole + u32::from(self.happens(one_more))
    }

    #[inline(always)]
    pub fn work(&mut self, time: ServiceTime) -> f64 {
        match time {
            ServiceTime::Fixed(time) => time,
            ServiceTime::Exponential(mean) => mean * self.exponential(),
            ServiceTime::LogNormal { median, log_deviation } => {
                median * libm::exp(log_deviation * self.stream.sample::<f64, _>(StandardNormal))
            }
        }
    }

    /// What is left of work that has lasted `so_far` and is not done. `None` if that is no matter of chance.
    pub fn rest_of_work(&mut self, time: ServiceTime, so_far: f64) -> Option<f64> {
        match time {
            ServiceTime::Exponential(_) => Some(self.work(time)),
            ServiceTime::LogNormal { median, log_deviation } if log_deviation > 0.0 && median > 0.0 => {
                let normal = self.normal_above(libm::log(so_far / median) / log_deviation);
                Some((median * libm::exp(log_deviation * normal) - so_far).max(0.0))
            }
            _ => None,
        }
    }

    fn normal_above(&mut self, least: f64) -> f64 {
        loop {
            // Far out nearly every plain draw would be thrown away, so this is Marsaglia's method for the tail.
            let (value, is_kept) = if least < 0.5 {
                let value: f64 = self.stream.sample(StandardNormal);
                (value, value > least)
            } else {
                let value = (least * least + 2.0 * self.exponential()).sqrt();
                (value, self.share() * value < least)
            };
            if is_kept {
                return value;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_of_a_normal_has_the_mean_in_the_tables() {
        // The inverse Mills ratio at each bound.
        for (least, mean) in [(f64::NEG_INFINITY, 0.0), (0.0, 0.7979), (1.0, 1.5251), (3.0, 3.2831)] {
            let mut random = Random::new(1);
            let found = (0..40_000).map(|_| random.normal_above(least)).sum::<f64>() / 40_000.0;
            assert!((found - mean).abs() < 0.015, "{found} above {least}");
        }
    }
}
