//! Gives a service the instances, cores, probes, autoscaler and threads of its workloads.

use super::{Names, Written};
use crate::{
    Count, Error,
    base::notation::tree,
    model::{Caller, Parts, UnreadSetting, path},
    read::stack::{Policy, Workload},
};

pub(super) fn apply(parts: &mut Parts, service: usize, all: &[&Workload], written: &Written) -> Result<(), Error> {
    let name = parts.services.name(service).to_owned();
    let at = path::join("services", &name);
    let sound = sound(&name, all, &mut parts.provenance.doubts);
    let (mut pods, servers): (Vec<&Workload>, Vec<_>) =
        sound.into_iter().partition(|workload| workload.is_kubernetes());
    if pods.iter().any(|workload| !workload.is_idle) {
        pods.retain(|workload| !workload.is_idle);
    } else if !pods.is_empty() && !written.at_service(service, "instances") {
        pods.clear();
        parts.provenance.doubts.push(format!(
            "no instance of {name} gets requests in its sources; if something scales it, write its `instances`"
        ));
    }
    // The weakest stands for all, since they share the load evenly.
    let cores = |workload: &Workload| {
        workload.value("slowdown.cores").and_then(|cores| cores.parse().ok()).unwrap_or(f64::INFINITY)
    };
    pods.sort_by(|a, b| cores(a).total_cmp(&cores(b)).then(b.values.len().cmp(&a.values.len())));
    let total = |field: &str| {
        pods.iter()
            .filter_map(|workload| workload.count(field).or(workload.count("instances")))
            .fold(0, u64::saturating_add)
    };
    let is_count = |field: &str| field == "instances" || field == "autoscale.max";
    let rest =
        |workload: &Workload| Vec::from_iter(workload.values.iter().filter(|(field, _)| !is_count(field)).cloned());
    if let Some(other) = pods.iter().find(|pod| rest(pod) != rest(pods[0])) {
        let [first, other] = [pods[0], other].map(|pod| pod.notes.name());
        parts
            .provenance
            .unmodelled
            .push(format!("{first} and {other} both run {name}, and differ; all are taken to be as the first"));
    }
    for workload in pods.first().into_iter().chain(servers.first()) {
        let mut origin = workload.notes.origin.clone();
        for (field, value) in &workload.values {
            // The model's own workers may stand for a limit on requests, which an event loop would not keep to.
            if *field == "blocking" && written.at_service(service, "workers") {
                continue;
            } else if written.at_service(service, field) {
                origin.overruled.push(field);
                parts.provenance.add_unread([UnreadSetting::overruled(&origin, &at, field, value.clone())]);
                continue;
            }
            let value = if is_count(field) { total(field).to_string() } else { value.clone() };
            let node = tree::find(&mut parts.services[service], &path::split(field)?, true)?;
            node.map_or(Ok(()), |node| node.assign(&value)).map_err(|error| origin.blame(field, error))?;
        }
        parts.provenance.origins.push((at.clone(), origin));
    }
    let spec = &mut parts.services[service];
    // The model's own `instances` may be above the most that the manifest allows.
    let fewest = spec.instances;
    for autoscale in spec.autoscale.iter_mut().filter(|_| !written.at_service(service, "autoscale.max")) {
        autoscale.max = autoscale.max.max(fewest);
    }
    for notes in pods.iter().chain(&servers).map(|workload| &workload.notes) {
        parts
            .provenance
            .unmodelled
            .extend(notes.not_modelled.iter().map(|what| format!("not modelled in {}: {what}", notes.name())));
    }
    Ok(())
}

/// The workloads of a service without those that cannot be read or that contradict another, which go into `doubts`.
fn sound<'w>(name: &str, all: &[&'w Workload], doubts: &mut Vec<String>) -> Vec<&'w Workload> {
    let mut sound = Vec::<&Workload>::new();
    for &workload in all {
        let rival =
            sound.iter().find(|other| other.is_kubernetes() == workload.is_kubernetes() && is_rival(workload, other));
        match (&workload.notes.fault, rival) {
            (Some(fault), _) => {
                doubts.push(format!("{} cannot be read: {fault}", workload.notes.name()));
            }
            (_, Some(other)) if other.values == workload.values && other.name() == workload.name() => {}
            (_, Some(other)) => doubts.push(format!(
                "{name} is defined both at {} and at {}; give only the files that are deployed together",
                other.place(),
                workload.place()
            )),
            (None, None) => sound.push(workload),
        }
    }
    sound
}

/// Whether the two cannot both be part of one service.
fn is_rival(workload: &Workload, other: &Workload) -> bool {
    let is_elsewhere = workload.namespace.as_ref().zip(other.namespace.as_ref()).is_some_and(|(a, b)| a != b);
    is_elsewhere || workload.name() == other.name() || !workload.is_kubernetes()
}

/// A service that no manifest runs has as many instances as its proxy lists.
pub(super) fn behind_proxy(parts: &mut Parts, caller: Caller, policy: &Policy, names: &Names, written: &Written) {
    let callee = parts.services.get_index_of(&caller.call(parts).to);
    let is_open = |&service: &usize| {
        names.workloads.get(service).is_some_and(|all| all.is_empty()) && !written.at_service(service, "instances")
    };
    if let Some((callee, instances)) = callee.filter(is_open).zip(policy.instances) {
        parts.services[callee].instances = Count::new(instances.max(1));
    }
}
