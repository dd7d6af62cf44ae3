//! Work that gets slower under load.

use super::prelude::*;

pub(super) fn too_many_workers(_: &Facts<'_>, service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> Flaw {
    let limit = spec.admission.concurrency.filter(|_| !spec.admission.release_when_caller_leaves);
    let pool = |call: CallAt<'_>| {
        call.from().filter(|caller| caller.spec.blocking).map_or(f64::INFINITY, |caller| caller.spec.all_workers())
    };
    let connections = service.incoming().map(pool).sum::<f64>() / spec.instances.as_f64();
    let most = limit.map_or(spec.workers, |limit| limit.min(spec.workers)).as_f64().min(connections.ceil());
    let best = spec.slowdown.best_concurrency().filter(|&best| best < most)?;
    let serves =
        |working: f64| spec.instances.as_f64() * working / spec.slowdown.factor(working, 0.0) / spec.work.mean();
    only_if(serves(most) < 0.9 * serves(best))?;
    let [peak, full] = [best, most].map(serves).map(Rate::computed);
    let message = format!("With all {most} at work {service} serves {full}, but with {best} it serves {peak}.");
    service.flaw("workers", message, format!("Cut the workers to about {best}, and let the rest wait."))
}

pub(super) fn backlog_slows_work(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let queue = service.spec.queue;
    let rate = facts.plain[service.index];
    let spare = facts.idle[service.index].capacity / rate;
    let fatal = (service.spec.slowdown.doubles_at_backlog?.as_f64() * (spare - 1.0)).floor();
    only_if(fatal > 0.0 && queue.limit.is_none_or(|limit| limit.as_f64() > fatal) && queue.max_wait.is_none())?;
    let times = Factor::computed(spare);
    let rate = Rate::computed(rate);
    let message = format!(
        "With {fatal} waiting, the work of {service} takes {times} times as long, and it can no longer serve even its \
         usual {rate}."
    );
    service.flaw("queue.limit", message, format!("Keep the limit well under {fatal}."))
}

pub(super) fn fewer_workers(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_service(|service @ ServiceAt { spec, .. }| {
        let best = spec.slowdown.best_concurrency().or(spec.slowdown.cores.map(|cores| cores.get().ceil()));
        let counts = best.into_iter().flat_map(|best| [2.0, 1.5, 1.0].map(|factor| (best * factor).round()));
        let counts = counts.filter(|&workers| workers < spec.workers.as_f64());
        remedy(counts.map(|workers| service.set("workers", workers, format!("cut {service} to {workers} workers"))))
    })
}
