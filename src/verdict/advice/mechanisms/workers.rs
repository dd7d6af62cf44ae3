//! The size of a service's pool.

use super::prelude::*;
use crate::engines::formula::Station;

pub(super) fn past_the_knee(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let workers = service.spec.workers;
    let seen = facts.idle[service.index];
    let rate = facts.plain[service.index];
    // No knee is below a half, and finding one is not free.
    let used = Some(rate / seen.capacity).filter(|&used| used > 0.5)?;
    let hold = Seconds::computed(seen.hold);
    let by_workers = service.spec.all_workers() / seen.hold;
    if let Some(cores) = service.spec.slowdown.cores.filter(|_| seen.capacity < 0.99 * by_workers) {
        return past_the_knee_of_cores(service, cores, used);
    }
    let knee = Some(Station::new(hold, workers.get(), None).ok()?.knee().get()).filter(|&knee| used > knee)?;
    let advice = format!("Raise the workers to {}, or cut the work.", (workers.as_f64() * used / knee).ceil());
    let rate = Rate::computed(rate / service.spec.instances.as_f64());
    let [used, knee] = [used, knee].map(about);
    let message = format!(
        "{service} runs at {used} before any retry ({rate} × {hold} ÷ {workers}). Past {knee}, latency climbs faster \
         than load."
    );
    service.flaw("workers", message, advice)
}

/// More workers would not help a service that runs out of CPU first.
fn past_the_knee_of_cores(service: ServiceAt<'_>, cores: crate::Cores, used: f64) -> Flaw {
    let station = Station::new(Seconds::computed(1.0), cores.get().ceil() as u64, None).ok()?;
    let knee = Some(station.knee().get()).filter(|&knee| used > knee)?;
    let advice =
        format!("Give it {} times the cores or the instances, or cut the work.", Factor::computed(tidy(used / knee)));
    let message = format!(
        "{service} uses {} of its cores before any retry. Past {}, latency climbs faster than load.",
        about(used),
        about(knee)
    );
    service.flaw("slowdown.cores", message, advice)
}

pub(super) fn more(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_service(|service| {
        let factors = [1.1, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0];
        let counts = factors.map(|factor| (service.spec.workers.as_f64() * factor - 1e-9).ceil());
        remedy(counts.map(|workers| service.set("workers", workers, format!("give {service} {workers} workers"))))
    })
}

/// Each instance of a pool brings its own connections to what it calls.
pub(super) fn smaller_pools(service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> Remedy {
    let is_pool = spec.instances.get() > 1 && spec.blocking && !spec.calls.is_empty();
    let counts = [0.75, 0.5, 0.25].map(|share| (spec.workers.as_f64() * share).ceil()).into_iter().filter(|_| is_pool);
    remedy(
        counts.map(|count| service.set("workers", count, format!("cut each instance of {service} to {count} workers"))),
    )
}
