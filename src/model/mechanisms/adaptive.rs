//! A limit on concurrency that follows the latency.

use super::prelude::*;

part! {
    /// Envoy's gradient controller. It measures the latency with only `fewest` attempts inside, and from then on lowers
    /// the limit while answers are slower than that, and raises it while they are not.
    #[derive(Copy)]
    AdaptiveLimit {} {
        /// The time between changes to the limit. 100 ms by default.
        every(Seconds): Seconds = Seconds::computed(0.1),
        /// The time between measurements, to which up to 15% is added. A minute by default.
        measure_every(Seconds): Seconds = Seconds::computed(60.0),
        /// The answers that a measurement takes. 50 by default.
        samples(u64): Count = Count::new(50),
        /// The lowest limit, and that during a measurement. Three by default.
        fewest(u64): Count = Count::new(3),
        /// The highest limit. 1,000 by default.
        most(u64): Count = Count::new(1000),
        /// How much slower than measured the answers may be. A quarter by default.
        buffer(Ratio): Ratio = Ratio::computed(0.25),
        /// The percentile that stands for the latencies. The median by default.
        percentile(Probability): Probability = Probability::computed(0.5),
    }
}

impl AdaptiveLimit {
    /// With Envoy's defaults, and the times in its documentation.
    pub fn new() -> Self {
        Self::with_defaults()
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        let Some(adaptive) = service.admission.adaptive else { return Ok(()) };
        let at = at.below("admission.adaptive");
        at.period(adaptive.every, "every")?;
        at.period(adaptive.measure_every, "measure_every")?;
        at.count(adaptive.samples, "samples", 1_000_000)?;
        at.count(adaptive.fewest, "fewest", u64::MAX)?;
        at.ensure(adaptive.fewest <= adaptive.most, "most", "this must be at least `fewest`")
    },
    needs: |service| vec![(service.admission.adaptive.is_some(), "admission.adaptive", Simulation)],
    answers_at_once: |service| service.admission.adaptive.is_some(),
    escapes_bounds: |service| service.admission.adaptive.is_some(),
    // What it measured in an overload holds until the next measurement. Half, since a trial watches for several memories.
    cycle_time: |service| service.admission.adaptive.map_or(0.0, |adaptive| adaptive.measure_every.as_secs() / 2.0),
    worst_states: |service| {
        let Some(adaptive) = service.admission.adaptive else { return Vec::new() };
        // It takes the latency of an overload for the usual one, or that of quick errors.
        let through_a_measurement = 1.5 * adaptive.measure_every.as_secs();
        vec![WorstState::OverloadedFor(through_a_measurement), WorstState::FailingFor(through_a_measurement)]
    },
    thin: |Service { admission, .. }, share| {
        let Some(adaptive) = &mut admission.adaptive else { return };
        for count in [&mut adaptive.fewest, &mut adaptive.most, &mut adaptive.samples] {
            *count = count.part(share.each);
        }
    },
};
