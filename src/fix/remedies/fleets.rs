//! Changes to instances, consumers and caches.

use super::{Lever, Patient, Remedy, Rung, Site, in_calls, lever};
use crate::{
    Setting,
    model::{Balancer, Probe, Service},
    units::Exact,
};

pub(super) const REMEDIES: &[Remedy] = &[more_instances, mend_fleets, mend_probes, mend_caches];

/// The levers of the first few services that have any.
fn per_fleet<const N: usize>(
    patient: &Patient<'_>,
    levers: impl Fn(usize, &str, &Service) -> [Lever; N],
) -> Vec<Lever> {
    const MOST: usize = 6;
    let each = patient.every_service().map(|(index, (name, spec))| levers(index, name, spec));
    each.filter(|levers| levers.iter().any(|lever| !lever.rungs.is_empty())).take(MOST).flatten().collect()
}

pub(super) fn more_instances(patient: &Patient<'_>) -> Vec<Lever> {
    per_fleet(patient, |index, name, spec| {
        let counts = [1.1, 1.25, 1.5, 2.0, 3.0, 4.0].map(|factor| (spec.instances.as_f64() * factor - 1e-9).ceil());
        let rung = |count: f64| {
            let mut rung = patient.in_service(format!("run {count} instances of {name}"), index, "instances", count);
            if spec.autoscale.is_some_and(|autoscale| autoscale.max.as_f64() < count) {
                rung.settings.extend(patient.in_service(String::new(), index, "autoscale.max", count).settings);
            }
            rung
        };
        [lever(counts.into_iter().filter(|_| spec.instances.get() > 1).map(rung))]
    })
}

fn mend_fleets(patient: &Patient<'_>) -> Vec<Lever> {
    per_fleet(patient, |index, name, spec| {
        let (is_fleet, set) =
            (spec.instances.get() > 1, |action, field, value| patient.in_service(action, index, field, value));
        // Each instance of a pool brings its own connections to what it calls.
        let is_pool = is_fleet && spec.blocking && !spec.calls.is_empty();
        let smaller =
            [0.75, 0.5, 0.25].map(|share| (spec.workers.as_f64() * share).ceil()).into_iter().filter(|_| is_pool);
        let (could_eject, could_balance) =
            (is_fleet && spec.ejection.is_none(), is_fleet && spec.balancer != Balancer::LeastConnections);
        [
            lever(smaller.map(|count| {
                patient.in_service(format!("cut each instance of {name} to {count} workers"), index, "workers", count)
            })),
            lever(could_eject.then(|| set(format!("eject instances of {name} that keep failing"), "ejection", "()"))),
            lever(
                could_balance
                    .then(|| set(format!("balance {name} by least connections"), "balancer", "LeastConnections")),
            ),
        ]
    })
}

/// And consumers, which a message restarts as a probe does.
pub(super) fn mend_probes(patient: &Patient<'_>) -> Vec<Lever> {
    per_fleet(patient, |index, name, spec| {
        let own_worker = |kind: &str, probe: Option<Probe>| {
            lever(probe.filter(|probe| !probe.own_worker).map(|_| {
                let action = format!("give the {kind} probe of {name} its own worker");
                patient.in_service(action, index, &format!("{kind}.own_worker"), true)
            }))
        };
        let dead_letters = spec.consumer.filter(|consumer| consumer.dead_letter_after.is_none()).map(|_| {
            patient.in_service(
                format!("have {name} set a message aside after 3 tries"),
                index,
                "consumer.dead_letter_after",
                3,
            )
        });
        [own_worker("liveness", spec.liveness), own_worker("readiness", spec.readiness), lever(dead_letters)]
    })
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
