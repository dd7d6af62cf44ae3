//! The program of each service, and the options that its libraries have for its calls.

use super::Names;
use crate::{
    model::{Caller, Home, Parts, path},
    read::stack::{
        Basis, Deployment,
        code::Program,
        runtimes::{Aspect, Protocol},
    },
};

/// By service.
pub(crate) fn all<'a>(parts: &Parts, found: &'a Deployment, names: &Names) -> Vec<Program<'a>> {
    let pods = |service: usize| {
        names.workloads[service]
            .iter()
            .map(|&index| &found.workloads[index])
            .filter(|workload| workload.is_kubernetes())
    };
    let container = |service: usize| pods(service).min_by_key(|pod| pod.is_idle).map(|pod| &pod.container);
    let has_code = |service: usize| {
        let image = container(service).and_then(|container| container.image.as_deref());
        !parts.services[service].store && image.and_then(Protocol::of_store).is_none()
    };
    let with_code = (0..parts.services.len()).filter(|&service| has_code(service)).count();
    let program = |(service, name): (usize, &str)| {
        let aliases = parts.aliases.iter().filter(|(_, meant)| *meant == name).map(|(alias, _)| alias.as_str());
        let of_pods = pods(service).flat_map(|pod| &pod.names).filter(|(basis, _)| *basis < Basis::Label);
        let all_names: Vec<&str> =
            [name].into_iter().chain(aliases).chain(of_pods.map(|(_, name)| name.as_str())).collect();
        Program::new(found, &all_names, container(service), with_code == 1 && has_code(service))
    };
    parts.services.names().enumerate().map(program).collect()
}

/// What a service speaks, by its image or else by its name.
pub(crate) fn protocol(parts: &Parts, programs: &[Program<'_>], service: usize) -> Protocol {
    let program = &programs[service];
    let mut clues = program.signs.store.as_deref().into_iter().chain(program.image.as_deref());
    let by_name = || Protocol::of_store(parts.services.name(service)).unwrap_or(Protocol::Sql);
    if parts.services[service].store {
        clues.find_map(Protocol::of_store).unwrap_or_else(by_name)
    } else {
        Protocol::Http
    }
}

/// Notes for each call which options of the caller's libraries would change it.
pub(super) fn note_options(parts: &mut Parts, programs: &[Program<'_>]) {
    let mut homes = Vec::new();
    for caller in Caller::all(parts) {
        let to = &caller.call(parts).to;
        let Some((service, callee)) = caller.service().zip(parts.services.get_index_of(to)) else { continue };
        let name = parts.services.name(service);
        for library in programs[service].libraries(protocol(parts, programs, callee)) {
            for setting in library.settings {
                let owner = match setting.aspect {
                    Aspect::PoolOverflow => continue,
                    Aspect::PoolSize => path::join(&(path::join("services", name) + ".pools"), to),
                    _ => caller.path(parts),
                };
                homes.push(Home {
                    path: format!("{owner}.{}", setting.aspect.field()),
                    key: format!("`{}` of {} in {name}", setting.name, library.name),
                    value: None,
                    unit: setting.aspect.unit().map(Into::into),
                    plus: setting.aspect.plus(),
                });
            }
        }
    }
    parts.provenance.homes.extend(homes);
}
