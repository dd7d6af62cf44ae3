//! Liveness and readiness probes.

use super::prelude::*;

part! {
    /// A health check. It does no work, but it needs a worker in time, and an answer to each call that is marked as in it.
    #[derive(Copy)]
    Probe {} {
        /// The time between probes. Ten seconds by default.
        every(Seconds): Seconds = Seconds::computed(10.0),
        /// How long each may take. A second by default.
        timeout(Seconds): Seconds = Seconds::computed(1.0),
        /// The failures in a row that count. Three by default.
        failures(u64): Count = Count::new(3),
        /// Whether it has a worker of its own, and so does not wait in the queue.
        own_worker(bool): bool = false,
    }
}

impl Probe {
    /// With the defaults of Kubernetes.
    pub fn new() -> Self {
        Self::with_defaults()
    }

    /// How long it takes to give up on an instance, in seconds.
    pub(crate) fn noticing(self) -> f64 {
        self.every.as_secs() * self.failures.as_f64()
    }
}

impl Service {
    /// Its liveness and its readiness probe, each unless nothing but a pause could fail it.
    pub(crate) fn fallible_probes(&self) -> [Option<Probe>; 2] {
        let fallible = |probe: Option<Probe>, is_in_it: fn(&Call) -> bool| {
            probe.filter(|probe| !probe.own_worker || self.calls.iter().any(is_in_it))
        };
        [fallible(self.liveness, |call| call.in_liveness), fallible(self.readiness, |call| call.in_readiness)]
    }

    /// The probes and heartbeats that can fail from load alone, here or at a dependency.
    pub(crate) fn load_probes(&self) -> impl Iterator<Item = Probe> + use<> {
        let heartbeat = self.leader.map(Leader::heartbeats).filter(|probe| !probe.own_worker);
        self.fallible_probes().into_iter().flatten().chain(heartbeat)
    }

    /// The seconds from the start of trouble until an instance has been restarted and is warm.
    pub(super) fn restart_time(&self) -> f64 {
        let waits = self.restart_backoff.map_or(0.0, |backoff| backoff.wait(2));
        let warms = self.warm_up.map_or(0.0, |warm_up| warm_up.lasts.as_secs());
        self.fallible_probes()[0].map_or(0.0, Probe::noticing) + waits + self.startup.as_secs() + warms
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        for (field, probe) in [("liveness", service.liveness), ("readiness", service.readiness)] {
            let is_in_it = |call: &Call| if field == "liveness" { call.in_liveness } else { call.in_readiness };
            if let Some(position) = service.calls.iter().position(is_in_it) {
                let message = format!("this service has no such probe; add `{field}: ()`");
                at.ensure(probe.is_some(), &format!("calls.{position}.in_{field}"), &message)?;
            }
            let Some((at, probe)) = probe.map(|probe| (at.below(field), probe)) else { continue };
            at.period(probe.every, "every")?;
            at.period(probe.timeout, "timeout")?;
            at.count(probe.failures, "failures", u64::MAX)?;
        }
        Ok(())
    },
    needs: |service| {
        // One that only a pause can fail never switches under load.
        let [liveness, readiness] =
            service.fallible_probes().map(|probe| if probe.is_some() { AtRest } else { Solver });
        vec![(service.liveness.is_some(), "liveness", liveness), (service.readiness.is_some(), "readiness", readiness)]
    },
    answers_at_once: |_| false,
    escapes_bounds: |service| service.fallible_probes() != [None; 2],
    cycle_time: |service| {
        // Half, since a trial watches for several memories.
        let [liveness, readiness] = service.fallible_probes();
        liveness.map_or(0.0, |_| service.restart_time()).max(readiness.map_or(0.0, Probe::noticing)) / 2.0
    },
    worst_states: |service| {
        let [liveness, readiness] = service.fallible_probes();
        let mut states = Vec::new();
        if let Some(probe) = liveness {
            // A restart empties the queue that a shorter overload leaves full.
            states.push(WorstState::OverloadedFor(probe.noticing() / 2.0));
        }
        if let Some(probe) = liveness.or(readiness) {
            let two_rounds = 2.0 * service.restart_time().max(probe.noticing());
            states.extend(
                [WorstState::OverloadedFor, WorstState::OutOfStep, WorstState::Depleted].map(|state| state(two_rounds)),
            );
        }
        states
    },
    thin: |_, _| {},
};
