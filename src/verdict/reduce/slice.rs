//! The part of a system that can feed back on one service.
//!
//! That is everything above it, which retries, and everything below it, which it waits for. A call from there to any
//! other service is answered as it is on a normal day, and what the others send there comes as plain load.

use std::collections::HashSet;

use crate::{
    Factor, Probability, Rate, Seconds,
    engines::survey::{CallFigures, Snapshot},
    model::{Call, CallSite, Caller, Client, Fallback, Load, Model, Named, Parts, Service, Work},
};

/// No stand-in ever has a queue.
const AMPLE: u64 = 10_000_000;

/// `day` is the whole system while it is healthy, at `scale` times its load.
pub(crate) fn slice(model: &Model, suspect: usize, day: &Snapshot, scale: f64) -> Model {
    let graph = model.graph();
    let kept = kept(model, suspect);
    let Parts { effort, machines, .. } = model.parts();
    let mut parts = Parts { effort: *effort, machines: machines.clone(), ..Parts::default() };
    for (site, (name, client)) in graph.sites.iter().zip(model.parts().clients.iter()) {
        if kept[site.to] {
            parts.clients.insert(name.clone(), client.clone());
        }
    }
    for service in (0..kept.len()).filter(|&service| kept[service]) {
        let mut spec = model.service(service).clone();
        for (call, site) in spec.calls.iter_mut().zip(graph.outgoing[service].clone()) {
            if !kept[graph.sites[site].to] {
                let name = unused(&model.parts().services, site);
                let stand_in;
                (*call, stand_in) = stand_in_for(call, &name, day.calls[site]);
                parts.services.insert(name, stand_in);
            }
        }
        parts.services.insert(model.service_name(service).to_owned(), spec);
        for &index in &graph.incoming[service] {
            let site = &graph.sites[index];
            let seen = day.calls[index];
            if matches!(site.caller, Caller::Service(caller, _) if !kept[caller]) && seen.rate > 0.0 {
                let Call { to, endpoint, timeout, .. } = model.call(site).clone();
                let load = Load::poisson(Rate::computed(seen.rate * seen.attempts_per_call / scale));
                let client = Client::new(load, Call { endpoint, timeout, ..Call::to(to) });
                parts.clients.insert(unused(&model.parts().clients, index), client.healthy(Probability::default()));
            }
        }
    }
    model.derived(parts)
}

/// With all that is around any service that shares a machine with one of those.
fn kept(model: &Model, suspect: usize) -> Vec<bool> {
    let mut kept = around(model, suspect);
    let mut machines = HashSet::new();
    while let Some(sharing) = (0..kept.len()).find(|&service| {
        kept[service] && model.service(service).machine.as_ref().is_some_and(|name| machines.insert(name))
    }) {
        for neighbour in model.on_machine_with(sharing) {
            for (kept, also) in kept.iter_mut().zip(around(model, neighbour)) {
                *kept |= also;
            }
        }
    }
    kept
}

/// With the services that take over when a call on the way to it fails.
fn around(model: &Model, service: usize) -> Vec<bool> {
    let graph = model.graph();
    let above = model.graph().upstream_of(service);
    let has_standby =
        |pair: &&[CallSite]| above[pair[0].to] && model.call(&pair[0]).fallback == Some(Fallback::NextCall);
    let standbys = graph.sites.windows(2).filter(has_standby).map(|pair| pair[1].to);
    let below = graph.downstream_of_any(standbys.chain([service]));
    above.iter().zip(below).map(|(&above, below)| above || below).collect()
}

/// A call with no policy, to a service that takes as long and fails as often as the whole real call does.
fn stand_in_for(call: &Call, name: &str, seen: CallFigures) -> (Call, Service) {
    let count = if call.need.is_some() { call.count } else { Factor::computed(call.count.get() * seen.missed) };
    let &Call { parallel, new_group, need, optional, fallback, inherit_deadline, .. } = call;
    let plain = Call {
        count,
        parallel,
        new_group,
        need,
        optional,
        fallback,
        inherit_deadline,
        ..Call::to(name).name(call.label())
    };
    let work = Work::with_variation(Seconds::computed(seen.mean_time), seen.variation);
    (plain, Service::new(AMPLE, work).errors(Probability::computed(seen.failing)))
}

fn unused<T>(names: &Named<T>, site: usize) -> String {
    let mut name = format!("stand-in {site}");
    while names.contains_key(&name) {
        name.push('′');
    }
    name
}
