//! Services that share a machine.

use super::prelude::*;

/// The cores of one machine that a service's instances there can want at once, and how many instances those are.
fn most_cores(spec: &Service, machine: Machine) -> (f64, f64) {
    let each = spec.slowdown.cores.map_or(f64::INFINITY, Cores::get).min(spec.workers.as_f64());
    let instances = (spec.instances.as_f64() / machine.instances.as_f64()).ceil();
    (each * instances, instances)
}

pub(super) fn takes_all(facts: &Facts<'_>, service @ ServiceAt { spec, index, .. }: ServiceAt<'_>) -> Flaw {
    let model = facts.model;
    let machine = facts.model.machine_of(index)?;
    let (wanted, _) = most_cores(spec, machine);
    let cores = machine.cores;
    let is_quicker = |&other: &usize| other != index && facts.idle[other].hold <= facts.idle[index].hold;
    let neighbour = model.service_name(model.on_machine_with(index).find(is_quicker)?);
    only_if(wanted > 1.5 * cores.get())?;
    let name = spec.machine.as_ref()?;
    let times = Factor::computed(wanted / cores.get());
    let message = format!(
        "{service} can have {wanted} at work on the {cores} cores of {name}. The work of {neighbour} then takes {times} \
         times as long, though it has workers of its own."
    );
    service.flaw("slowdown.cores", message, format!("Limit {service} to a part of the cores."))
}

/// For each service on the machine of one that is full.
pub(super) fn confine(scope: &Scope<'_>) -> Vec<Remedy> {
    let model = scope.model;
    let sharing = std::collections::BTreeSet::from_iter(
        scope.services.iter().flat_map(|&service| model.on_machine_with(service)),
    );
    let limits = |service: ServiceAt<'_>| {
        let machine = model.machine_of(service.index)?;
        let (wanted, instances) = most_cores(service.spec, machine);
        let shares = [0.75, 0.5, 0.25].map(|share| tidy(share * machine.cores.get() / instances)).into_iter();
        let limited = |cores| service.set("slowdown.cores", cores, format!("limit {service} to {cores} cores"));
        Some(remedy(shares.filter(|cores| cores * instances < wanted).map(limited)))
    };
    sharing.into_iter().take(6).filter_map(|service| limits(ServiceAt::new(model, service))).collect()
}
