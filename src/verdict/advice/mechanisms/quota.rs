//! CPU quotas.

use super::prelude::*;

pub(super) fn throttled(facts: &Facts<'_>, service @ ServiceAt { spec, index, .. }: ServiceAt<'_>) -> Flaw {
    let (cores, period) = spec.slowdown.quota()?;
    let work = spec.work.mean();
    let quota = cores.get() * period.as_secs();
    let arriving = facts.plain[index] / spec.instances.as_f64() * period.as_secs();
    // What a period's work comes to now and then: two deviations above its mean, and one attempt's at least.
    let busy = (work * (arriving + 2.0 * (arriving * (1.0 + spec.work.variation())).sqrt())).max(work);
    only_if(busy > quota && cores.get() < spec.workers.as_f64())?;
    let [quota, busy] = [quota, busy].map(Seconds::computed);
    let message = format!(
        "{service} may use {quota} of CPU in each {period}, and a busy period needs {busy}. All of its work then waits \
         for the next."
    );
    service.flaw(
        "slowdown.cores",
        message,
        format!("Raise the limit to about {}.", tidy(busy.as_secs() / period.as_secs())),
    )
}

pub(super) fn raise(service: ServiceAt<'_>) -> Remedy {
    let limits = service
        .spec
        .slowdown
        .quota()
        .into_iter()
        .flat_map(|(cores, _)| [1.5, 2.0, 4.0].map(|by| tidy(by * cores.get())));
    remedy(
        limits
            .map(|cores| service.set("slowdown.cores", cores, format!("raise the CPU limit of {service} to {cores}"))),
    )
}
