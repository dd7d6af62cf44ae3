//! A container's CPU limit, as Linux enforces it.

use super::prelude::*;

impl Slowdown {
    /// A container's limit of so many cores, in periods of 100 ms.
    pub fn cpu_limit(self, cores: Cores) -> Self {
        Self { cores: Some(cores), quota_period: Some(Seconds::computed(USUAL_PERIOD)), ..self }
    }

    /// The cores and the period, if they are a quota. Less than one core can be had in no other way.
    pub(crate) fn quota(&self) -> Option<(Cores, Seconds)> {
        let cores = self.cores?;
        Some((cores, self.quota_period.or((cores.get() < 1.0).then_some(Seconds::computed(USUAL_PERIOD)))?))
    }

    /// The seconds for which a quota can hold up even the shortest work.
    pub(crate) fn longest_stall(&self) -> f64 {
        self.quota().map_or(0.0, |(_, period)| period.as_secs())
    }
}

const USUAL_PERIOD: f64 = 0.1;

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, Service { slowdown, .. }| {
        let message = "a period needs a quota; add `cores`";
        at.ensure(slowdown.quota_period.is_none() || slowdown.cores.is_some(), "slowdown.quota_period", message)?;
        at.period(slowdown.quota_period, "slowdown.quota_period")
    },
    needs: |service| vec![(service.slowdown.quota().is_some(), "slowdown.quota_period", Estimate)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |service| service.slowdown.longest_stall(),
    worst_states: |_| Vec::new(),
    thin: |_, _| {},
};
