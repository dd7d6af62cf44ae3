//! A share of the instances at their share of the load, so that a simulation costs the same at any rate.
//!
//! Every instance sees what it saw before. Only where there are too few instances is one made smaller, with all of its
//! limits. Both make queues fluctuate more than they really do, which errs towards failure.

use crate::{
    Count, Factor, Rate,
    engines::fixed_point::{nominal, visits},
    model::{Balancer, Call, Caller, Load, Model, Parts, Service, Share},
};

/// The fewest workers to which the pool of a service under test is cut, and of any other.
const FEWEST_TESTED: f64 = 48.0;
const FEWEST: f64 = 8.0;
/// The same for the cores of a service under test, or of its machine.
const FEWEST_CORES: f64 = 4.0;
/// The instances that are kept of a pool that can hoard, so that nearly any share of them can be the stuck ones.
const FEWEST_HOARDING: f64 = 8.0;

/// With about a `share` of the load, or as much more as leaves the `tested` services as busy as they are.
/// `None` if that saves less than half.
pub(crate) fn thinned(model: &Model, share: f64, tested: &[usize]) -> Option<Model> {
    let graph = model.graph();
    let idle = nominal(model);
    let rates: Vec<f64> = idle.clients.iter().map(|client| client.requests).collect();
    let floors = |&service: &usize| {
        let of_machine = model.machine_of(service).map_or(0.0, |machine| FEWEST_CORES / machine.all_cores());
        let floor = least_share(model, service, share.max(of_machine).min(1.0));
        model.on_machine_with(service).chain([service]).map(move |other| (graph.upstream_of(other), floor))
    };
    let floors: Vec<_> = tested.iter().flat_map(floors).collect();
    let share_of = |client: usize| {
        let reached = floors.iter().filter(|(above, _)| above[graph.sites[client].to]);
        // Users, and the requests of a schedule, come in whole numbers.
        let whole = match model.parts().clients[client].load {
            Load::Users { count, .. } | Load::Periodic { count, .. } => 50.0 / count.as_f64(),
            _ => 0.0,
        };
        reached.map(|(_, floor)| *floor).fold(share.max(whole), f64::max).min(1.0)
    };
    let shares: Vec<f64> = (0..rates.len()).map(share_of).collect();
    let cold = model.without_caches();
    let before = visits(&cold, &rates);
    let after = visits(&cold, &rates.iter().zip(&shares).map(|(rate, share)| rate * share).collect::<Vec<_>>());
    (after.iter().sum::<f64>() <= 0.5 * before.iter().sum::<f64>()).then_some(())?;

    let mut parts = model.parts().clone();
    // For each caller, the share of its load, and of the load of each of its processes.
    let mut of_services = vec![(1.0, 1.0); before.len()];
    for &service in &graph.order {
        let above = graph.callers(service).map(|caller| of_services[caller].0).fold(share, f64::max);
        let kept = if before[service] > 0.0 { after[service] / before[service] } else { above };
        of_services[service] =
            (kept, thin_service(&mut parts.services[service], kept, fewest_instances(model, service)));
    }
    keep_pools_fitting(model, &mut parts);
    for (name, machine) in parts.machines.iter_mut() {
        let on_it = || (0..before.len()).filter(|&service| model.service(service).machine.as_ref() == Some(name));
        let demand =
            |rates: &[f64]| on_it().map(|service| rates[service] * model.service(service).work.mean()).sum::<f64>();
        let left = if demand(&before) > 0.0 { demand(&after) / demand(&before) } else { share };
        let spread = on_it().map(|service| parts.services[service].instances).min();
        let instances = machine.instances.part(left).min(spread.unwrap_or(machine.instances));
        machine.cores = machine.cores.part(left * machine.instances.as_f64() / instances.as_f64());
        machine.instances = instances;
    }
    for site in &graph.sites {
        let (whole, each) = match site.caller {
            Caller::Service(service, _) => of_services[service],
            Caller::Client(index) => {
                let client = &mut parts.clients[index];
                let processes = std::mem::replace(&mut client.processes, Count::new(0));
                client.processes = processes.part(shares[index]);
                client.load = thin_load(client.load, shares[index]);
                (shares[index], shares[index] * processes.as_f64() / client.processes.as_f64())
            }
        };
        for mechanism in Call::MECHANISMS {
            (mechanism.thin)(site.caller.call_mut(&mut parts), Share { whole, each });
        }
    }
    for event in parts.scenarios.values_mut().flat_map(|scenario| &mut scenario.events) {
        let of_service = event.service().and_then(|name| model.parts().services.get_index_of(name));
        *event = event
            .clone()
            .resized(of_service.map_or(shares.iter().copied().fold(0.0, f64::max), |service| of_services[service].0));
    }
    Some(model.derived(parts))
}

/// The instances with which a fleet still behaves as one.
fn fewest_instances(model: &Model, service: usize) -> f64 {
    let spec = model.service(service);
    let hoarding = if model.hoarded_by(service).next().is_some() { FEWEST_HOARDING } else { 1.0 };
    let compared = if matches!(spec.balancer, Balancer::LeastConnections | Balancer::TwoChoices) { 2.0 } else { 1.0 };
    let ejected = spec.ejection.map_or(1.0, |ejection| ejection.most.get().recip().ceil().min(10.0));
    let probed = if spec.load_probes().next().is_some() || spec.can_eject_all() { 4.0 } else { 1.0 };
    ejected.max(compared).max(probed).max(hoarding).min(spec.instances.as_f64())
}

/// Makes pools a little smaller where rounding has left a lesser share of their instances fitting into their callee.
fn keep_pools_fitting(model: &Model, thinned: &mut Parts) {
    for pool in 0..thinned.services.len() {
        for callee in model.hoarded_by(pool) {
            let whole = model.service(pool);
            let fitting = (model.service(callee).admits_at_most() / whole.workers.as_f64()).floor();
            let fitting_share = (fitting / whole.instances.as_f64()).min(1.0);
            let admitted = thinned.services[callee].admits_at_most();
            let thin = &mut thinned.services[pool];
            let largest = admitted / (fitting_share * thin.instances.as_f64()).round().max(1.0);
            thin.workers = thin.workers.min(Count::new(largest.max(1.0) as u64));
        }
    }
}

/// The least share from `wanted` up that is a whole number of instances, or of workers in the fewest.
fn least_share(model: &Model, service: usize, wanted: f64) -> f64 {
    let spec = model.service(service);
    let instances = spec.instances.as_f64();
    let workers = spec.workers.as_f64();
    let fewest = fewest_instances(model, service);
    if wanted * instances >= fewest {
        return (wanted * instances).ceil() / instances;
    }
    let each = (wanted * spec.all_workers()).max(FEWEST_TESTED) / fewest;
    let each = each.max(spec.slowdown.cores.map_or(0.0, |cores| workers * FEWEST_CORES / cores.get()));
    each.ceil().min(workers) * fewest / spec.all_workers()
}

/// Returns the share of an instance's load that each one that is left gets.
fn thin_service(spec: &mut Service, share: f64, fewest_instances: f64) -> f64 {
    let wanted = share * spec.instances.as_f64();
    let workers = spec.workers.as_f64();
    let least = wanted.floor().max(fewest_instances);
    let most = spec.instances.as_f64();
    let error = |instances: f64| ((wanted * workers / instances).round() * instances - wanted * workers).abs();
    let nearby = [0.0, 1.0, 2.0].map(|more| (least + more).min(most));
    let instances = nearby.into_iter().find(|&count| error(count) < 0.02 * wanted * workers).unwrap_or(least);
    let size = (wanted / instances).max((FEWEST / instances / workers).min(1.0));

    let kept = instances / spec.instances.as_f64();
    spec.instances = Count::new(instances as u64);
    spec.workers = spec.workers.part(size);
    for mechanism in Service::MECHANISMS {
        (mechanism.thin)(spec, Share { whole: kept, each: size });
    }
    wanted / instances
}

fn thin_load(load: Load, share: f64) -> Load {
    let part = |rate: Rate| Rate::computed(rate.as_per_second() * share);
    match load {
        Load::Poisson(rate) => Load::Poisson(part(rate)),
        Load::Paced(rate) => Load::Paced(part(rate)),
        Load::Users { count, think } => Load::Users { count: count.part(share), think },
        Load::Periodic { count, every, spread } => Load::Periodic { count: count.part(share), every, spread },
        Load::Bursty { rate, size } => {
            Load::Bursty { rate: part(rate), size: Factor::computed((size.get() * share).max(1.0)) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn a_thousandth_of_a_large_system_is_the_small_one() -> Result<(), Error> {
        let system = |times: u64| {
            Model::from_ron(&format!(
                r#"(services: {{
                    "api": (instances: {}, workers: 8, work: Fixed("5ms"), queue: (limit: 30), autoscale: (max: {}),
                            calls: [(to: "db", concurrency: 5, cache: (keys: {}, ttl: "1s"))]),
                    "db": (workers: {}, work: Fixed("50ms"), queue: (limit: {}), admission: (rate: "{}/s")),
                }}, clients: {{"web": (load: Poisson("{}/s"), call: (to: "api"))}})"#,
                3 * times,
                6 * times,
                200 * times,
                64 * times,
                100 * times,
                900 * times,
                700 * times
            ))
        };
        assert_eq!(thinned(&system(1000)?, 1e-3, &[1]).map(|model| model.to_ron()), Some(system(1)?.to_ron()));
        assert_eq!(thinned(&system(1)?, 1e-3, &[1]), None);
        Ok(())
    }

    #[test]
    fn half_of_the_pools_still_fit_into_their_callee() -> Result<(), Error> {
        for (pools, share) in [(2, 0.05), (4, 0.065), (4, 0.093), (8, 0.11), (200, 0.1)] {
            let model = Model::from_ron(&format!(
                r#"(services: {{
                    "db": (workers: 1000, work: Fixed("100ms"), queue: (limit: 0)),
                    "pool": (instances: {pools}, workers: {}, work: Fixed("0s"), calls: [(to: "db")]),
                }}, clients: {{"web": (load: Poisson("7500/s"), call: (to: "pool"))}})"#,
                2000 / pools
            ))?;
            let thin = thinned(&model, share, &[0]).expect("a saving");
            let pool = thin.service(1);
            let fitting = thin.service(0).workers.get() / pool.workers.get();
            assert_eq!(2 * fitting, pool.instances.get(), "{}", thin.to_ron());
        }
        Ok(())
    }
}
