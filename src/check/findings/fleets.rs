//! Rules about instances, consumers and caches.

use super::{Facts, Finding, FindingCode, Site};
use crate::{
    check::headline::about,
    model::{Balancer, Cache},
    units::{Rate, Seconds},
};

pub(super) const RULES: [fn(&Facts<'_>, usize) -> Option<Finding>; 4] =
    [no_dead_letter, shared_probe, no_spare, black_hole];
pub(super) const CACHE_RULES: [fn(&Facts<'_>, &Site<'_>) -> Option<Finding>; 2] = [carries_load, expires_together];

fn no_dead_letter(facts: &Facts<'_>, index: usize) -> Option<Finding> {
    let (spec, name) = facts.service(index);
    spec.consumer?.dead_letter_after.is_none().then(|| {
        let message = format!(
            "A message that crashes {name} is the first that it takes after each restart, every {}, for ever.",
            spec.startup
        );
        facts.at_service(
            FindingCode::NoDeadLetter,
            index,
            "consumer.dead_letter_after",
            message,
            "Set it aside after about 3 tries.",
        )
    })
}

fn shared_probe(facts: &Facts<'_>, index: usize) -> Option<Finding> {
    let (spec, name) = facts.service(index);
    let probe = spec.liveness.filter(|probe| !probe.own_worker)?;
    let waiting = (probe.timeout.as_secs() * facts.capacity[index] / spec.instances.as_f64()).ceil();
    let waiting = spec.queue.limit.map_or(waiting, |limit| limit.as_f64().min(waiting));
    let message = format!(
        "With {waiting} waiting at an instance of {name} its probe fails, and after {} it is restarted. The others then get its load.",
        Seconds::computed(probe.every.as_secs() * probe.failures.as_f64())
    );
    Some(facts.at_service(
        FindingCode::ProbeSharesWorkers,
        index,
        "liveness.own_worker",
        message,
        "Answer the probe on a worker of its own.",
    ))
}

fn no_spare(facts: &Facts<'_>, index: usize) -> Option<Finding> {
    let (spec, name) = facts.service(index);
    let (instances, used) = (spec.instances.as_f64(), facts.plain[index] / facts.idle.services[index].capacity);
    let after = used * instances / (instances - 1.0);
    (instances > 1.0 && used < 1.0 && after >= 1.0).then(|| {
        let message = format!(
            "{instances} instances of {name} at {} become {} at {} if one is lost.",
            about(used),
            instances - 1.0,
            about(after)
        );
        facts.at_service(
            FindingCode::NoSpareInstance,
            index,
            "instances",
            message,
            format!("Run {} or more.", instances + 1.0),
        )
    })
}

fn black_hole(facts: &Facts<'_>, index: usize) -> Option<Finding> {
    /// How long an instance takes to fail when it does no work.
    const FAST: f64 = 0.001;
    let (spec, name) = facts.service(index);
    let (usual, others) = (facts.idle.services[index].response, spec.instances.as_f64() - 1.0);
    let share = usual / (usual + others * FAST);
    (spec.balancer == Balancer::LeastConnections && spec.ejection.is_none() && others > 0.0 && share > 0.5).then(|| {
        let message = format!(
            "An instance of {name} that failed in 1 ms, against {}, would nearly always have the fewest connections, and get up to {} of the load.",
            Seconds::computed(usual),
            about(share)
        );
        facts.at_service(FindingCode::BlackHole, index, "ejection", message, "Eject an instance that keeps failing: ejection: ().")
    })
}

/// A cache without which the service behind it is overloaded.
fn vital(facts: &Facts<'_>, site: &Site<'_>) -> Option<Cache> {
    site.call.cache.filter(|_| facts.plain[site.site.to] - site.rate + site.lookups > facts.capacity[site.site.to])
}

fn carries_load(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let _ = vital(facts, site)?;
    let [warm, cold, capacity] = [site.rate, site.lookups, facts.capacity[site.site.to]].map(Rate::computed);
    let message = format!(
        "With the cache of {} cold, the {warm} at {} become {cold}, and it can serve {capacity}.",
        site.caller, site.callee
    );
    let advice = "Keep its queue short enough that the calls it does serve are in time, and so fill the cache.";
    Some(site.finding(FindingCode::CacheCarriesLoad, "cache", message, advice))
}

fn expires_together(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let cache = vital(facts, site)
        .filter(|cache| cache.jitter.get() == 0.0 && !(cache.single_flight && cache.serve_stale > Seconds::ZERO))?;
    let message = format!(
        "Keys that are stored together, as after a flush, all expire {} later, and {} gets {} again.",
        cache.ttl,
        site.callee,
        Rate::computed(site.lookups)
    );
    Some(site.finding(
        FindingCode::SynchronizedExpiry,
        "cache.jitter",
        message,
        "Shorten each entry's life at random, by up to 20% or so.",
    ))
}
