//! Changes to instances, consumers and caches.

use super::{Lever, Patient, Remedy, Rung, Site, in_calls, lever};
use crate::{
    Setting,
    model::{Balancer, Service},
    units::Exact,
};

pub(super) const REMEDIES: &[Remedy] = &[mend_fleets, mend_caches];

fn mend_fleets(patient: &Patient<'_>) -> Vec<Lever> {
    const MOST: usize = 6;
    let levers = |(index, (name, spec)): (usize, (&String, &Service))| {
        let set = |applies: bool, action: String, field: &str, value: &str| {
            lever(applies.then(|| patient.in_service(action, index, field, value)))
        };
        let (instances, is_fleet) = (spec.instances.as_f64(), spec.instances.get() > 1);
        let more = [1.1, 1.25, 1.5, 2.0, 3.0]
            .map(|factor| (instances * factor - 1e-9).ceil())
            .into_iter()
            .filter(|_| is_fleet);
        // Each instance of a pool brings its own connections to what it calls.
        let is_pool = is_fleet && spec.blocking && !spec.calls.is_empty();
        let smaller =
            [0.75, 0.5, 0.25].map(|share| (spec.workers.as_f64() * share).ceil()).into_iter().filter(|_| is_pool);
        let lacks_dead_letters = spec.consumer.is_some_and(|consumer| consumer.dead_letter_after.is_none());
        [
            lever(more.map(|count| {
                patient.in_service(format!("run {count} instances of {name}"), index, "instances", count)
            })),
            lever(smaller.map(|count| {
                patient.in_service(format!("cut each instance of {name} to {count} workers"), index, "workers", count)
            })),
            set(
                is_fleet && spec.ejection.is_none(),
                format!("eject instances of {name} that keep failing"),
                "ejection",
                "()",
            ),
            set(
                is_fleet && spec.balancer != Balancer::LeastConnections,
                format!("balance {name} by least connections"),
                "balancer",
                "LeastConnections",
            ),
            set(
                spec.liveness.is_some_and(|probe| !probe.own_worker),
                format!("give the liveness probe of {name} its own worker"),
                "liveness.own_worker",
                "true",
            ),
            set(
                spec.readiness.is_some_and(|probe| !probe.own_worker),
                format!("give the readiness probe of {name} its own worker"),
                "readiness.own_worker",
                "true",
            ),
            set(
                lacks_dead_letters,
                format!("have {name} set a message aside after 3 tries"),
                "consumer.dead_letter_after",
                "3",
            ),
        ]
    };
    let each = patient.model.parts().services.iter().enumerate().map(levers);
    each.filter(|levers| levers.iter().any(|lever| !lever.rungs.is_empty())).take(MOST).flatten().collect()
}

fn mend_caches(patient: &Patient<'_>) -> Vec<Lever> {
    let levers = |site: &Site<'_>| {
        let (cache, name) = (site.call.cache?, &site.name);
        let jitters = [10, 20, 50].into_iter().filter(|&jitter| f64::from(jitter) / 100.0 > cache.jitter.get());
        let shared = Setting::new(format!("{}.cache.single_flight", site.path), true);
        let stale = Setting::new(format!("{}.cache.serve_stale", site.path), cache.ttl.exact());
        Some([
            lever(jitters.map(|jitter| {
                in_calls(
                    format!("jitter the TTL in {name} by {jitter}%"),
                    &[site],
                    "cache.jitter",
                    format!("{jitter}%"),
                )
            })),
            lever([
                Rung {
                    action: format!("let the misses for one key share a call in {name}"),
                    settings: vec![shared.clone()],
                },
                Rung {
                    action: format!("serve stale entries in {name} while one call refreshes each"),
                    settings: vec![shared, stale],
                },
            ]),
        ])
    };
    patient.calls.iter().filter_map(levers).flatten().collect()
}
