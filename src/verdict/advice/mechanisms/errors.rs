//! What errors cost, and what a service tells its callers.

use super::prelude::*;

pub(super) fn costly(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let spec = service.spec;
    let hold = facts.idle[service.index].hold;
    let rate = facts.plain[service.index];
    let failing = spec.all_workers() / (hold + spec.error_cost.as_secs());
    only_if(failing < rate && rate < spec.all_workers() / hold)?;
    let cost = spec.error_cost;
    let hold = Seconds::computed(hold);
    let [failing, rate] = [failing, rate].map(Rate::computed);
    let message = format!(
        "An error costs {service} {cost} on top of {hold}. While all fail it serves {failing}, which is under its \
         usual {rate}."
    );
    service.flaw("error_cost", message, "Sample or rate-limit what is logged for each error.")
}

pub(super) fn keep_retries_below(scope: &Scope<'_>) -> Vec<Remedy> {
    let mut callers: Vec<_> = scope.calls.iter().filter(|call| call.retries()).filter_map(CallAt::from).collect();
    callers.dedup_by_key(|service| service.index);
    let told = |service: ServiceAt<'_>| {
        let action = format!("have {service} tell its callers not to retry what it has retried");
        remedy(
            (service.spec.on_failure != OnFailure::DoNotRetry).then(|| service.set("on_failure", "DoNotRetry", action)),
        )
    };
    callers.into_iter().map(told).collect()
}
