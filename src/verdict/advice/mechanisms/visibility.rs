//! Visibility timeouts.

use super::prelude::*;

pub(super) fn too_short(facts: &Facts<'_>, service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> Flaw {
    // With every worker busy, its own and those of whatever it shares with them.
    let served = facts.capacity[service.index].min(
        spec.instances.as_f64() * spec.workers.as_f64()
            / (facts.idle[service.index].hold * spec.slowdown.factor(spec.workers.as_f64(), 0.0)),
    );
    let timeout = spec.visibility_timeout()?;
    let busy = spec.all_workers() / served;
    only_if(2.0 * busy > timeout.as_secs())?;
    let message = format!(
        "With all its workers busy, a message takes {} at {service}, and it is delivered again after {timeout}.",
        Seconds::computed(busy)
    );
    service.flaw("consumer.visibility_timeout", message, format!("Hide it for about {}.", time(6.0 * busy)))
}

pub(super) fn lengthen(service: ServiceAt<'_>) -> Remedy {
    let times = service
        .spec
        .visibility_timeout()
        .into_iter()
        .flat_map(|now| [2.0, 4.0, 10.0].map(|by| time(by * now.as_secs())));
    remedy(times.map(|time| {
        service.set("consumer.visibility_timeout", time.exact(), format!("hide the messages of {service} for {time}"))
    }))
}
