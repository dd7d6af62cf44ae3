//! Autoscalers.

use super::prelude::*;

pub(super) fn blind(facts: &Facts<'_>, service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> Flaw {
    let autoscale = spec.autoscale?;
    let hold = facts.idle[service.index].hold;
    let at_most =
        (spec.workers.as_f64() * spec.work.mean() / hold).min(spec.slowdown.cores.map_or(f64::INFINITY, Cores::get));
    let used = at_most / autoscale.cpu_request?.get();
    let target = autoscale.target;
    only_if(used <= target.get() * (1.0 + autoscale.tolerance.get()) && autoscale.max > spec.instances)?;
    let message = format!(
        "With every worker busy, an instance of {service} uses {} of its CPU request. The target is {target}, so the \
         autoscaler never adds one.",
        about(used)
    );
    service.flaw("autoscale.cpu_request", message, "Scale on busy workers, or lower the request.")
}

pub(super) fn by_workers(service: ServiceAt<'_>) -> Remedy {
    let action = format!("scale {service} on its busy workers, and not on CPU");
    remedy(
        service
            .spec
            .autoscale
            .and_then(|autoscale| autoscale.cpu_request)
            .map(|_| service.set("autoscale.cpu_request", "none", action)),
    )
}

pub(super) fn quicken(service: ServiceAt<'_>) -> Remedy {
    let action = format!("let the autoscaler of {service} add any number of instances at once");
    remedy(
        service
            .spec
            .autoscale
            .and_then(|autoscale| autoscale.scale_up)
            .map(|_| service.set("autoscale.scale_up", "none", action)),
    )
}
