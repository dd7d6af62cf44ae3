//! A call that a probe makes too, so that the instance is only as healthy as its dependency.

use super::prelude::*;

impl Call {
    /// Whether a probe of its caller makes it too.
    pub(crate) fn is_in_probe(&self) -> bool {
        self.in_liveness || self.in_readiness
    }
}

impl Service {
    /// How many times a second one instance's probes make one of its calls.
    pub(crate) fn probe_rate(&self, call: &Call) -> f64 {
        let probes = [self.liveness.filter(|_| call.in_liveness), self.readiness.filter(|_| call.in_readiness)];
        probes.into_iter().flatten().map(|probe| probe.every.as_secs().recip()).sum()
    }
}

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    // Whether there is such a probe is for the service to say.
    validate: |_, _| Ok(()),
    needs: |call| vec![(call.in_liveness, "in_liveness", AtRest), (call.in_readiness, "in_readiness", AtRest)],
    answers_at_once: |_| false,
    escapes_bounds: Call::is_in_probe,
    cycle_time: |_| 0.0,
    worst_states: |_| Vec::new(),
    thin: |_, _| {},
};
