//! Joins what a model's `sources` say to its services and calls. The model's own fields win.

mod bindings;
mod fleet;
mod names;
pub(crate) mod programs;
mod routes;

use std::path::Path;

pub(crate) use bindings::value_of;
pub(crate) use names::Names;
pub(crate) use routes::{Routes, is_in_the_program};

use super::{policies, written::Written};
use crate::{
    Count, Error,
    base::{error::quoted, notation::ron::to_ron},
    model::{Call, Caller, Layer, Parts, UnreadKind, UnreadSetting, path},
    read::{
        stack::{Deployment, Owners, Policy, Reader, Workload, code::Launched},
        traces::has_spans,
    },
};

/// What was taken to be what, and what was left over.
#[derive(Default)]
pub(crate) struct Joined {
    /// For each service, the workloads that run it.
    pub workloads: Vec<Vec<usize>>,
    /// For each policy, the paths of the calls that it governs.
    pub governed: Vec<Vec<String>>,
    /// Those that have only the mesh's default.
    pub by_default: Vec<String>,
    /// Each match that is not by the same name, in words.
    pub matches: Vec<String>,
    /// For each service, what its launch says of it.
    pub launches: Vec<Option<Workload>>,
    /// For each service, the workers that its server has by default.
    usual_workers: Vec<Option<u64>>,
}

pub(super) fn resolve(parts: &mut Parts, folder: &Path, written: &Written) -> Result<(), Error> {
    let files = parts.provenance.files.clone();
    let mut reader = Reader::new(&files, false);
    let paths: Vec<_> = parts.sources.iter().map(|source| path_clean::clean(folder.join(source))).collect();
    let found = reader.deployment(&paths, |file| has_spans(&files, file))?;
    if let Some(place) = (0..paths.len()).find(|place| !found.used.contains(place)) {
        let message =
            format!("{} has no manifests, settings or code; correct or remove it", quoted(&parts.sources[place]));
        return Err(Error::model(message).at_path(format!("sources.{place}")));
    }
    let joined = join(parts, &found, written, &mut reader, folder)?;
    // The model left the workers to a launch, which no longer sets them.
    for (service, usual) in joined.usual_workers.iter().enumerate() {
        if let Some(usual) = usual.filter(|_| parts.services[service].workers.get() == 0) {
            parts.services[service].workers = Count::new(usual);
            let at = path::join("services", parts.services.name(service)) + ".workers";
            parts
                .assumed
                .insert(at, format!("{usual} in 1..{} because that is its server's default", usual.saturating_mul(20)));
        }
    }
    let owners = joined.owners(parts, &found, &mut reader);
    parts.provenance.add_unread(reader.unread(&owners, &found.code));
    parts.provenance.other_files.extend(found.inputs.iter().cloned());
    parts.provenance.unmodelled.extend(found.not_read.iter().cloned());
    let idle = found.policies.iter().zip(&joined.governed).filter(|(_, calls)| calls.is_empty());
    let mut unjoined = Vec::from_iter(idle.map(|(policy, _)| policy.name()));
    unjoined.extend(joined.left_over(&found).map(|index| found.workloads[index].notes.name()));
    if !unjoined.is_empty() {
        parts.provenance.unmodelled.push(format!(
            "these in its sources match nothing in the model: {}",
            crate::base::error::some_of(&unjoined)
        ));
    }
    Ok(())
}

pub(crate) fn join(
    parts: &mut Parts,
    found: &Deployment,
    written: &Written,
    reader: &mut Reader<'_>,
    folder: &Path,
) -> Result<Joined, Error> {
    let names = Names::new(parts, found)?;
    let mut joined = Joined { governed: vec![Vec::new(); found.policies.len()], ..Joined::default() };
    parts.provenance.doubts.extend(found.doubts.iter().cloned());
    let programs = programs::all(parts, found, &names);
    let mut taken = bindings::apply(parts, &programs, folder)?;
    programs::note_options(parts, &programs);
    for (service, (running, program)) in names.workloads.iter().zip(&programs).enumerate() {
        let name = parts.services.name(service).to_owned();
        let mut all = Vec::from_iter(running.iter().map(|&index| &found.workloads[index]));
        let launch =
            program.as_workload(&name, &mut taken).filter(|_| all.iter().all(|workload| workload.is_kubernetes()));
        all.extend(&launch);
        fleet::apply(parts, service, &all, written)?;
        let launched = program.launched();
        joined.usual_workers.push(launched.as_ref().and_then(Launched::usual_workers));
        parts.provenance.processes.extend(launched.map(|launched| (name, launched.processes())));
        joined.launches.push(launch);
    }
    reader.note_taken(&taken);
    let routes = Routes::new(parts, found, &names);
    let chosen = Vec::from_iter(Caller::all(parts).map(|caller| (caller, routes.of(parts, caller))));
    for (caller, chosen) in chosen {
        let at = caller.path(parts);
        let layers = caller.call(parts).policy.clone();
        for &index in &chosen.considered {
            joined.governed[index].push(at.clone());
        }
        if !layers.is_empty() && !layers.contains(&Layer::Sources) {
            continue;
        }
        if chosen.is_by_default {
            joined.by_default.push(at.clone());
        }
        for policy in chosen.passed_over.iter().map(|&index| &found.policies[index]) {
            reader.note_acting(policy);
            parts.provenance.add_unread([UnreadSetting {
                key: policy.name().to_owned(),
                value: policy.summary(),
                file: policy.file().to_owned(),
                line: policy.line(),
                kind: UnreadKind::PassedOver,
                ..UnreadSetting::default()
            }]);
        }
        let mut from_sources = chosen.layers;
        for policy in &mut from_sources {
            reader.note_acting(policy);
            parts
                .provenance
                .doubts
                .extend(policy.fault.take().map(|fault| format!("{} cannot be read: {fault}", policy.name())));
            fleet::behind_proxy(parts, caller, policy, &names, written);
            if let Some(attempts) = policy.guessed_attempts() {
                *policy = policy.clone().with_attempts(attempts);
                policy.not_modelled.push(format!("how many attempts it makes; {attempts} are assumed"));
            }
        }
        if let Some(outermost) = from_sources.first_mut().filter(|policy| layers.is_empty() && policy.pool.is_none()) {
            let unread = overrule(caller.call_mut(parts), &at, outermost, &|field| written.at_call(caller, field));
            parts.provenance.add_unread(unread);
        }
        let mut all = if layers.is_empty() { std::mem::take(&mut from_sources) } else { Vec::new() };
        for layer in &layers {
            match layer {
                Layer::Sources => all.append(&mut from_sources),
                _ => all.push(policies::read(layer, reader, folder).map_err(|error| policies::placed(error, &at))?),
            }
        }
        caller.call_mut(parts).policy.clear();
        policies::stack(parts, caller, all);
    }
    (parts.sources, parts.aliases) = Default::default();
    Ok(Joined { workloads: names.workloads, matches: names.matches, ..joined })
}

/// Moves the fields that the model writes into the policy, in place of its own. Gives those that the policy had.
fn overrule(call: &mut Call, at: &str, policy: &mut Policy, is_written: &dyn Fn(&str) -> bool) -> Vec<UnreadSetting> {
    let mut unread = Vec::new();
    macro_rules! take {
        ($($field:ident),*) => {$(
            if is_written(stringify!($field)) {
                let theirs = std::mem::replace(&mut policy.call.$field, call.$field.take());
                if theirs.is_some() && theirs != policy.call.$field {
                    let how = "the model writes its own; `policy: [Sources]` on the call would keep both";
                    policy.not_modelled.push(format!("its {}, since {how}", stringify!($field)));
                }
                if let Some(theirs) = theirs {
                    let value = to_ron(&theirs).trim_matches('"').to_owned();
                    unread.push(UnreadSetting::overruled(&policy.origin, at, stringify!($field), value));
                }
                policy.origin.overruled.push(stringify!($field));
            }
        )*};
    }
    take!(timeout, deadline, retry, hedge, breaker, concurrency);
    unread
}

impl Joined {
    /// Of the workloads that are not left over, which the reader is told of.
    fn owners(&self, parts: &Parts, found: &Deployment, reader: &mut Reader<'_>) -> Owners {
        let left_over: Vec<usize> = self.left_over(found).collect();
        let mut owners = Owners::new();
        for (index, workload) in found.workloads.iter().enumerate().filter(|(index, _)| !left_over.contains(index)) {
            let service = self.workloads.iter().position(|running| running.contains(&index));
            let owner = service.map_or(workload.name(), |service| parts.services.name(service));
            reader.note_acting(&workload.notes);
            owners.insert((workload.notes.file().to_owned(), workload.notes.line()), owner.to_owned());
        }
        owners
    }

    /// The workloads that run none of the services, and no proxy between them.
    pub fn left_over(&self, found: &Deployment) -> impl Iterator<Item = usize> {
        let taken = std::collections::HashSet::<_>::from_iter(self.workloads.iter().flatten().copied());
        let acting: Vec<_> = found
            .policies
            .iter()
            .zip(&self.governed)
            .filter(|(_, calls)| !calls.is_empty())
            .map(|(policy, _)| policy)
            .collect();
        (0..found.workloads.len()).filter(move |index| {
            !taken.contains(index) && !acting.iter().any(|policy| found.workloads[*index].has(policy))
        })
    }
}
