//! Leaders and their elections.

use super::prelude::*;

pub(super) fn shares_workers(facts: &Facts<'_>, service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> Flaw {
    let Leader { timeout, election, .. } = spec.leader.filter(|leader| !leader.own_worker)?;
    let waiting = (timeout.as_secs() * facts.capacity[service.index] / spec.instances.as_f64()).ceil();
    only_if(spec.queue.limit.is_none_or(|limit| limit.as_f64() >= waiting))?;
    let left = about(timeout.as_secs() / (timeout.as_secs() + election.as_secs()));
    let message = format!(
        "With {waiting} waiting at {service} a heartbeat takes over {timeout}. Each election then stops it for \
         {election}, which leaves it {left} of its capacity."
    );
    service.flaw("leader.own_worker", message, "Send heartbeats on a worker of their own.")
}

pub(super) fn own_worker(service: ServiceAt<'_>) -> Remedy {
    let action = format!("give the heartbeats of {service} their own worker");
    remedy(
        service.spec.leader.filter(|leader| !leader.own_worker).map(|_| service.set("leader.own_worker", true, action)),
    )
}
