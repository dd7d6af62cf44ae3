//! Limits on what a service lets in.

use super::prelude::*;

pub(super) fn lost_permit(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let spec = service.spec;
    let patience = facts.patience[service.index];
    only_if(spec.admission.release_when_caller_leaves && !spec.cancels && patience.is_finite())?;
    let patience = Seconds::computed(patience);
    let workers = spec.workers;
    let message = format!(
        "{service} frees a permit when its caller leaves after {patience}, but the work goes on. When it is slow, as \
         many again get in each time, up to all {workers} workers and the queue."
    );
    let advice = "Hold the permit until the work has ended, or cancel the work.";
    service.flaw("admission.release_when_caller_leaves", message, advice)
}

pub(super) fn eager_reopen(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let Controller { admit, step, .. } = service.spec.admission.controller?;
    let share = (admit.get() + step.get()).min(1.0);
    let [worst, capacity] = [share * facts.worst[service.index], facts.capacity[service.index]].map(Rate::computed);
    only_if(step.get() >= 0.5 && worst > capacity)?;
    let message = format!(
        "{service} goes from admitting {admit} to {} in one step. With retries that can be {worst}, and it can serve \
         {capacity}.",
        about(share)
    );
    service.flaw("admission.controller.step", message, "Reopen in steps of about 10%.")
}

pub(super) fn rate_limit(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_service(|service| {
        let rates = [0.9, 0.8].map(|share| Rate::computed(tidy(share * scope.capacity(service).min(1e12))));
        remedy(rates.map(|rate| service.set("admission.rate", rate.exact(), format!("limit {service} to {rate}"))))
    })
}

/// Every service's, since admission that misbehaves can keep its workers idle.
pub(super) fn hold_and_reopen(scope: &Scope<'_>) -> Vec<Remedy> {
    let remedies = scope.every_service().flat_map(|service| {
        let Admission { release_when_caller_leaves, controller, .. } = service.spec.admission;
        let action = format!("hold each permit of {service} until the work ends");
        let held =
            release_when_caller_leaves.then(|| service.set("admission.release_when_caller_leaves", false, action));
        let is_gentler =
            |&step: &u8| controller.is_some_and(|controller| controller.step.get() > f64::from(step) / 100.0);
        let steps = [20, 10, 5].into_iter().filter(is_gentler).map(|step| {
            service.set(
                "admission.controller.step",
                format!("{step}%"),
                format!("reopen {service} in steps of {step}%"),
            )
        });
        [remedy(held), remedy(steps)]
    });
    remedies.collect()
}

pub(super) fn cap_clients(scope: &Scope<'_>) -> Vec<Remedy> {
    let capped = |client: &String| {
        scope.per_service(|service| {
            let caps = [0.75, 0.5, 0.25].map(|share| (share * service.spec.workers.as_f64()).ceil());
            let field = path::join("admission.clients", client);
            remedy(
                caps.map(|cap| service.set(&field, cap, format!("allow {client} {cap} attempts at once at {service}"))),
            )
        })
    };
    let clients = &scope.model.parts().clients;
    clients.keys().filter(|_| (2..=4).contains(&clients.len())).flat_map(capped).collect()
}
