//! A limit on memory.

use super::prelude::*;

pub(super) fn runs_out(_: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let spec = service.spec;
    let holds = spec.memory.holds()?;
    let by_queue =
        spec.queue.limit.filter(|_| spec.blocking).map(|limit| limit.get().saturating_add(spec.workers.get()));
    let by_admission = spec.admission.concurrency.or(spec.admission.adaptive.map(|adaptive| adaptive.most));
    let most_inside = by_queue.into_iter().chain(by_admission.map(Count::get)).min();
    only_if(most_inside.is_none_or(|most| most > holds))?;
    let message = format!(
        "An instance of {service} is killed once it holds over {holds} attempts, and nothing turns them away before \
         that. The others then get its load."
    );
    service.flaw("admission.concurrency", message, format!("Let at most {} in at once.", safe_share_of(holds)))
}

pub(super) fn admit_what_fits(service: ServiceAt<'_>) -> Remedy {
    remedy(service.spec.memory.holds().map(safe_share_of).map(|most| {
        service.set(
            "admission.concurrency",
            most,
            format!("let at most {most} attempts into each instance of {service}"),
        )
    }))
}

/// Half, since what an attempt takes is only a mean.
fn safe_share_of(holds: u64) -> u64 {
    holds.div_ceil(2)
}
