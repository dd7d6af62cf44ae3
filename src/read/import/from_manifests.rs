//! The graph that manifests suggest when there are no traces: a program calls the hosts that its settings name.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::assumptions;
use crate::{
    Error, Rate, Seconds,
    base::units::{Exact, short},
    model::*,
    read::{
        model_file::sources::Names,
        stack::{
            Basis, Deployment, Workload,
            runtimes::{Protocol, is_telemetry},
        },
    },
};

fn selectors(workload: &Workload) -> impl Iterator<Item = &str> {
    workload.names.iter().filter(|&&(basis, _)| basis == Basis::Selector).map(|(_, name)| name.as_str())
}

/// Returns what is to be said of it.
pub(super) fn build(
    found: &Deployment,
    load: Option<Rate>,
    work: Option<Seconds>,
    parts: &mut Parts,
) -> Result<Vec<String>, Error> {
    let blank = Service::new(0, Work::exponential(work.unwrap_or(Seconds::computed(0.005))));
    add_services(found, &blank, parts)?;
    let names = Names::new(parts, found)?;
    let callees = |workload: &Workload| Vec::from_iter(workload.addresses.iter().flat_map(|host| names.of(host)));
    let mut edges = IndexSet::new();
    for (from, running) in names.workloads.iter().enumerate() {
        edges.extend(running.iter().flat_map(|&index| callees(&found.workloads[index])).map(|to| (from, to)));
    }
    for policy in found.policies.iter().filter(|policy| policy.fault.is_none()) {
        for from in policy.scope.owners.iter().flat_map(|name| names.of(name)) {
            let mut to = names.of(&policy.target);
            if to.is_empty() && policy.pool.is_some() {
                to.push(parts.services.insert_full(policy.target.clone(), blank.clone().store(true)).0);
            }
            edges.extend(to.into_iter().map(|to| (from, to)));
        }
    }
    let mut warnings = Vec::new();
    let mut outgoing = vec![Vec::new(); parts.services.len()];
    for (from, to) in edges.into_iter().filter(|(from, to)| from != to) {
        let [caller, callee] = [from, to].map(|service| parts.services.name(service).to_owned());
        if leads_to(&outgoing, to, from) {
            warnings.push(format!(
                "{caller} names {callee}, which leads back to it; only traces can tell how, so that call is left out"
            ));
            continue;
        }
        outgoing[from].push(to);
        let at = path::join(&(path::join("services", &caller) + ".calls"), &callee);
        parts.assumed.insert(at + ".count", assumptions::ranged(1, 0.1, 5));
        parts.services[from].calls.push(Call::to(callee));
    }
    for name in Vec::from_iter(parts.services.keys().filter(|_| work.is_none()).cloned()) {
        parts.assumed.insert(path::join("services", &name) + ".work", assumptions::ranged("5ms", "500us", "50ms"));
    }
    let called = IndexSet::<usize>::from_iter(outgoing.concat());
    let (stores, programs): (Vec<usize>, Vec<usize>) =
        (0..outgoing.len()).partition(|&service| parts.services[service].store);
    let mut roots: Vec<usize> = programs.iter().copied().filter(|service| !called.contains(service)).collect();
    if programs.is_empty() {
        roots.extend(stores.iter().filter(|service| !called.contains(*service)));
    }
    clients(parts, &roots, load);
    if called.is_empty() || stores.iter().any(|store| !called.contains(store) && !roots.contains(store)) {
        for &service in programs.iter().filter(|&&service| outgoing[service].is_empty()) {
            let at = path::join("services", parts.services.name(service)) + ".calls";
            parts.assumed.insert(at, "none because no setting names a service that it calls".to_owned());
        }
        warnings.push(
            "the call graph is missing, so no verdict can be `stable`; give traces too, or write the calls".to_owned(),
        );
    }
    warnings.push(
        "with no traces, the calls are those that the settings name, and their counts and the work are guesses"
            .to_owned(),
    );
    Ok(warnings)
}

/// One for each workload that takes requests.
fn add_services(found: &Deployment, blank: &Service, parts: &mut Parts) -> Result<(), Error> {
    let mut selected = HashMap::<&str, usize>::new();
    for name in found.workloads.iter().flat_map(selectors) {
        *selected.entry(name).or_default() += 1;
    }
    // One that no Service selects takes no requests, unless there are no Services to tell by.
    let takes_requests = |workload: &&Workload| {
        let only_watches = workload.container.image.as_deref().is_some_and(is_telemetry);
        !only_watches && (selected.is_empty() || selectors(workload).next().is_some())
    };
    for workload in found.workloads.iter().filter(|workload| workload.is_kubernetes()).filter(takes_requests) {
        let shared = selectors(workload).min_by_key(|name| selected[name]).filter(|name| selected[name] > 1);
        let name = shared.unwrap_or(workload.name());
        let is_a_store = workload.container.image.as_deref().is_some_and(is_of_a_store);
        parts
            .services
            .insert(parts.aliases.get(name).map_or(name, String::as_str).to_owned(), blank.clone().store(is_a_store));
    }
    let taken = Names::new(&Parts { aliases: Named::default(), ..parts.clone() }, found)?.workloads.concat();
    for (_, server) in
        found.workloads.iter().enumerate().filter(|(index, server)| !server.is_kubernetes() && !taken.contains(index))
    {
        parts
            .services
            .insert(parts.aliases.get(server.name()).map_or(server.name(), String::as_str).to_owned(), blank.clone());
    }
    Ok(())
}

/// `shop/redis-client` is not.
fn is_of_a_store(image: &str) -> bool {
    let name = image.rsplit('/').next().unwrap_or(image).trim_end_matches("-server");
    !name.contains('-') && Protocol::of_store(name).is_some()
}

fn leads_to(outgoing: &[Vec<usize>], from: usize, to: usize) -> bool {
    let mut seen = IndexSet::from([from]);
    let mut next = 0;
    while let Some(&service) = seen.get_index(next) {
        seen.extend(&outgoing[service]);
        next += 1;
    }
    seen.contains(&to)
}

/// The load is shared evenly by the services that nobody calls.
fn clients(parts: &mut Parts, roots: &[usize], load: Option<Rate>) {
    let rate = Rate::computed(load.map_or(5.0, |all| short(all.as_per_second() / roots.len() as f64)));
    for &root in roots {
        let to = parts.services.name(root).to_owned();
        let name = format!("users to {to}");
        parts.clients.insert(name.clone(), Client::new(Load::poisson(rate), Call::to(to)));
        let guess = match load {
            None => Some(assumptions::ranged(rate.exact(), "1/s", "1000/s")),
            Some(all) => (roots.len() > 1 && all > rate).then(|| assumptions::ranged(rate.exact(), "0/s", all.exact())),
        };
        parts.assumed.extend(guess.map(|guess| (path::join("clients", &name) + ".load", guess)));
        assumptions::patience(parts, &name, 0.2, false);
    }
}
