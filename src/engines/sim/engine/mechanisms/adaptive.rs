//! A limit on concurrency that follows the latency, as Envoy's gradient controller does.
//!
//! Nothing changes while no attempt comes or ends, so it needs no timer.

use crate::{engines::sim::engine::*, model::AdaptiveLimit};

/// Up to this share is added to the time between measurements, so that instances do not measure together.
const JITTER: f64 = 0.15;
/// A limit that stays at its lowest for so many changes suggests a wrong measurement, which is then made again.
const LOWEST_IN_A_ROW: u32 = 5;

/// One instance's.
#[derive(Clone, Debug, Default)]
pub struct Gradient {
    /// That outside a measurement.
    limit: u64,
    times_at_lowest: u32,
    latencies: Vec<Ticks>,
    /// The latency that was last measured, and when that measurement began.
    measured: Ticks,
    measured_from: Ticks,
    /// `None` during a measurement, as at the start.
    next: Option<Next>,
}

#[derive(Clone, Copy, Debug)]
struct Next {
    change: Ticks,
    measurement: Ticks,
}

impl Gradient {
    /// The most attempts that may be inside now.
    pub fn limit(&mut self, rules: &AdaptiveLimit, now: Ticks) -> u64 {
        self.catch_up(rules, now);
        if self.next.is_some() { self.limit } else { rules.fewest.get() }
    }

    fn catch_up(&mut self, rules: &AdaptiveLimit, now: Ticks) {
        let Some(mut next) = self.next else { return };
        if now >= next.change {
            self.change_limit(rules);
            next.change = after(now, span(rules.every));
        }
        self.next = Some(next);
        if now >= next.measurement || self.times_at_lowest >= LOWEST_IN_A_ROW {
            *self = Self { limit: self.limit, measured_from: now, ..Self::default() };
        }
    }

    fn change_limit(&mut self, rules: &AdaptiveLimit) {
        let Some(latency) = self.take_latency(rules) else { return };
        let allowed = self.measured as f64 * (1.0 + rules.buffer.get());
        let scaled = self.limit as f64 * (allowed / latency.max(1) as f64).clamp(0.5, 2.0);
        let fewest = rules.fewest.get();
        let limit = ((scaled + scaled.sqrt()) as u64).clamp(fewest, rules.most.get());
        self.times_at_lowest = if limit == fewest && self.limit == fewest { self.times_at_lowest + 1 } else { 0 };
        self.limit = limit;
    }

    /// The percentile of the latencies so far, which are then forgotten.
    fn take_latency(&mut self, rules: &AdaptiveLimit) -> Option<Ticks> {
        let last = self.latencies.len().checked_sub(1)?;
        let place = (last as f64 * rules.percentile.get()).round() as usize;
        let latency = *self.latencies.select_nth_unstable(place).1;
        self.latencies.clear();
        Some(latency)
    }
}

impl Engine<'_> {
    /// An attempt that holds a permit is answered.
    pub(in crate::engines::sim) fn note_latency(&mut self, id: u32, rules: &AdaptiveLimit) {
        let Attempt { station, arrived, .. } = self.attempts[id];
        let gradient = &mut self.state.mechanisms.adaptive[station as usize];
        gradient.catch_up(rules, self.now);
        if arrived < gradient.measured_from {
            return;
        }
        gradient.latencies.push(self.now - arrived);
        if gradient.next.is_none() && gradient.latencies.len() as u64 >= rules.samples.get() {
            gradient.measured = gradient.take_latency(rules).unwrap_or_default();
            gradient.limit = gradient.limit.max(rules.fewest.get());
            let between = span(rules.measure_every);
            let jitter = self.random.below(((between as f64 * JITTER) as Ticks).max(1));
            let measurement = after(after(self.now, between), jitter);
            gradient.next = Some(Next { change: after(self.now, span(rules.every)), measurement });
        }
    }
}
