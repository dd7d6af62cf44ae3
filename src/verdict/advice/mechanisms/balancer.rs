//! How many instances there are, and how load is shared among them.

use super::prelude::*;

pub(super) fn no_spare(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let instances = service.spec.instances.as_f64();
    let used = facts.plain[service.index] / facts.idle[service.index].capacity;
    let left = instances - 1.0;
    let after = used * instances / (instances - 1.0);
    only_if(instances > 1.0 && used < 1.0 && after >= 1.0)?;
    let [used, after] = [used, after].map(about);
    let message = format!("{instances} instances of {service} at {used} become {left} at {after} if one is lost.");
    service.flaw("instances", message, format!("Run {} or more.", instances + 1.0))
}

pub(super) fn more_instances(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_defended_service(|service| {
        let spec = service.spec;
        let counts = [1.1, 1.25, 1.5, 2.0, 3.0, 4.0].map(|factor| (spec.instances.as_f64() * factor - 1e-9).ceil());
        [remedy(counts.into_iter().filter(|_| spec.instances.get() > 1).map(|count| {
            let mut change = service.set("instances", count, format!("run {count} instances of {service}"));
            let too_low = spec.autoscale.filter(|autoscale| autoscale.max.as_f64() < count);
            change.settings.extend(too_low.map(|_| service.setting("autoscale.max", count)));
            change
        }))]
    })
}

pub(super) fn least_connections(service: ServiceAt<'_>) -> Remedy {
    let could = service.spec.instances.get() > 1 && service.spec.balancer != Balancer::LeastConnections;
    remedy(
        could.then(|| service.set("balancer", "LeastConnections", format!("balance {service} by least connections"))),
    )
}
