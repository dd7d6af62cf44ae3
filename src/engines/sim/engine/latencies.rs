//! A histogram of latencies. A general one took a tenth of a run; this takes three instructions a request.

use super::clock::Ticks;

/// Buckets are the leading bits of the latency as a float: 64 to each doubling, so each is under 1.6% wide.
const SHIFT: u32 = 52 - 6;
const FIRST: u64 = 1f64.to_bits() >> SHIFT;

#[derive(Clone, Debug, Default)]
pub(crate) struct Latencies(Vec<u64>);

impl Latencies {
    #[inline(always)]
    pub(super) fn record(&mut self, latency: Ticks) {
        let bucket = ((((latency >> 1) as i64 as f64 + 1.0).to_bits() >> SHIFT) - FIRST) as usize;
        if bucket >= self.0.len() {
            self.0.resize(bucket + 1, 0);
        }
        self.0[bucket] += 1;
    }

    /// Moves every count into `total`.
    pub fn drain_into(&mut self, total: &mut Self) {
        total.0.resize(total.0.len().max(self.0.len()), 0);
        for (sum, count) in total.0.iter_mut().zip(&mut self.0) {
            *sum += std::mem::take(count);
        }
    }

    /// The latencies that these rising shares of the requests stay within. `None` if there were no requests.
    pub fn percentiles<const N: usize>(&self, shares: [f64; N]) -> Option<[Ticks; N]> {
        let all = Some(self.0.iter().sum::<u64>()).filter(|&all| all > 0)?;
        // From the top, because the short buckets are many and mostly empty.
        let mut found = [0; N];
        let mut bucket = self.0.len() - 1;
        let mut slower = 0;
        for (latency, share) in found.iter_mut().zip(shares).rev() {
            let may_be_slower = all - ((share * all as f64).ceil() as u64).clamp(1, all);
            while slower + self.0[bucket] <= may_be_slower {
                slower += self.0[bucket];
                bucket -= 1;
            }
            let middle = f64::from_bits((bucket as u64 + FIRST) << SHIFT | 1 << (SHIFT - 1));
            *latency = (2.0 * (middle - 1.0)) as Ticks;
        }
        Some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_a_hundredth() {
        let mut latencies = Latencies::default();
        for millis in 0..1000 {
            latencies.record(millis * 1_000_000);
        }
        let found = latencies.percentiles([0.001, 0.5, 0.99, 1.0]).expect("some requests");
        for (got, want) in found.into_iter().zip([0.0, 499e6, 989e6, 999e6]) {
            assert!((got as f64 - want).abs() <= 0.01 * want, "{got}, not {want}");
        }
    }
}
