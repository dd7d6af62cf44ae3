//! Liveness and readiness probes.

use super::prelude::*;

pub(super) fn shares_workers(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let spec = service.spec;
    let probe = service.spec.liveness.filter(|probe| !probe.own_worker)?;
    let waiting = (probe.timeout.as_secs() * facts.capacity[service.index] / spec.instances.as_f64()).ceil();
    let waiting = spec.queue.limit.map_or(waiting, |limit| limit.as_f64().min(waiting));
    let message = format!(
        "With {waiting} waiting at an instance of {service} its probe fails, and after {} it is restarted. The others \
         then get its load.",
        Seconds::computed(probe.noticing())
    );
    service.flaw("liveness.own_worker", message, "Answer the probe on a worker of its own.")
}

pub(super) fn own_worker(service: ServiceAt<'_>, kind: &str, probe: Option<Probe>) -> Remedy {
    let action = format!("give the {kind} probe of {service} its own worker");
    remedy(probe.filter(|probe| !probe.own_worker).map(|_| service.set(&format!("{kind}.own_worker"), true, action)))
}

/// Kubernetes has no setting for one workload's back-off, so the probe that leads to it has to give way.
pub(super) fn more_patience(service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> Remedy {
    let probe = spec.fallible_probes()[0].filter(|_| spec.restart_backoff.is_some());
    let counts = probe.into_iter().flat_map(|probe| [2, 4, 10].map(|times| probe.failures.get().saturating_mul(times)));
    remedy(counts.map(|count| {
        service.set("liveness.failures", count, format!("restart {service} only after {count} failed probes"))
    }))
}
