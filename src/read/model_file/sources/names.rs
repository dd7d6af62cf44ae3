//! Which service each workload, host and program is. A name that is only alike is never taken.

use std::collections::HashMap;

use crate::{
    Error,
    base::error::unknown,
    model::{Parts, path},
    read::stack::{Basis, Deployment, Workload, hosts},
};

pub(crate) struct Names {
    /// For each service, the workloads that run it.
    pub workloads: Vec<Vec<usize>>,
    /// Each match that is not by the same name, in words.
    pub matches: Vec<String>,
    /// The model's own names and its aliases, and then the other names of its services' workloads.
    known: HashMap<String, (Basis, usize)>,
    others: HashMap<String, Vec<usize>>,
    /// Those named `name.namespace`, by their name alone if no other has it.
    bare: HashMap<String, Option<usize>>,
    /// By service, where that is known.
    namespaces: Vec<Option<String>>,
}

impl Names {
    pub fn new(parts: &Parts, found: &Deployment) -> Result<Self, Error> {
        let mut known: HashMap<_, _> =
            parts.services.names().zip(0..).map(|(name, at)| (name.to_owned(), (Basis::Name, at))).collect();
        for (alias, name) in parts.aliases.iter() {
            let missing = || unknown("service", name, parts.services.names()).at_path(path::join("aliases", alias));
            known.insert(alias.clone(), (Basis::Alias, parts.services.get_index_of(name).ok_or_else(missing)?));
        }
        let mut bare = HashMap::new();
        for (service, name) in
            parts.services.names().enumerate().filter_map(|(service, name)| Some((service, without_namespace(name)?)))
        {
            bare.entry(name.to_owned()).and_modify(|only| *only = None).or_insert(Some(service));
        }
        let mut names = Self {
            workloads: vec![Vec::new(); parts.services.len()],
            matches: Vec::new(),
            known,
            others: HashMap::new(),
            namespaces: parts
                .services
                .names()
                .map(|full_name| without_namespace(full_name).map(|name| full_name[name.len() + 1..].to_owned()))
                .collect(),
            bare,
        };
        let (clusters, servers) = (0..found.workloads.len()).partition(|&index| found.workloads[index].is_kubernetes());
        // A web server may go by the name of the workload that runs it.
        for all in [clusters, servers] {
            names.take(parts, found, all);
        }
        Ok(names)
    }

    fn take(&mut self, parts: &Parts, found: &Deployment, all: Vec<usize>) {
        let mut claims = vec![Vec::new(); self.workloads.len()];
        for index in all {
            if let Some((basis, service)) = self.best(&found.workloads[index]) {
                claims[service].push((basis, index));
            }
        }
        for (service, mut claims) in claims.into_iter().enumerate() {
            // A label is also on a service's workers and its database, so it counts only where it is the one clue.
            let is_only = claims.len() == 1;
            claims.retain(|&(basis, _)| basis < Basis::Label || is_only);
            for (basis, index) in claims {
                let workload = &found.workloads[index];
                let name = parts.services.name(service);
                self.workloads[service].push(index);
                self.namespaces[service] = workload.namespace.clone().or(self.namespaces[service].take());
                if basis != Basis::Name {
                    self.matches.push(format!("{} is {name}, by {}", workload.notes.name(), basis.words()));
                }
                for (_, other) in workload.names.iter().filter(|&&(basis, _)| basis < Basis::Label) {
                    for other in workload.spellings(other) {
                        let services = self.others.entry(other).or_default();
                        if !services.contains(&service) {
                            services.push(service);
                        }
                    }
                }
            }
        }
    }

    fn best(&self, workload: &Workload) -> Option<(Basis, usize)> {
        let by_name = |(basis, name): &(Basis, String)| {
            let anywhere = || Some((Basis::Name, (*self.bare.get(name).filter(|_| workload.namespace.is_none())?)?));
            let (how, service) =
                workload.spellings(name).find_map(|spelling| self.known.get(&spelling).copied()).or_else(anywhere)?;
            Some((if how == Basis::Alias && *basis < Basis::Label { how } else { *basis }, service))
        };
        let by_file = self.of_file(workload.notes.file()).filter(|_| !workload.is_kubernetes());
        let by_workload = || workload.names.iter().find_map(|(_, name)| self.others.get(name)?.first().copied());
        let by_workload = by_workload().filter(|_| !workload.is_kubernetes());
        let named = workload.names.iter().filter_map(by_name).min();
        by_file.map(|service| (Basis::Alias, service)).or(named).or(by_workload.map(|service| (Basis::Name, service)))
    }

    /// The service whose settings a file has, if an alias names the file.
    pub fn of_file(&self, file: &str) -> Option<usize> {
        let ends = std::iter::once(file).chain(file.match_indices(['/', '\\']).map(|(at, _)| &file[at + 1..]));
        ends.filter_map(|end| self.known.get(end))
            .find(|&&(basis, _)| basis == Basis::Alias)
            .map(|&(_, service)| service)
    }

    /// The services at a host, or those that a program is.
    pub fn of(&self, name: &str) -> Vec<usize> {
        let short = hosts::short(name);
        let known = |name: &str| {
            self.known.get(name).map(|&(_, service)| vec![service]).or_else(|| self.others.get(name).cloned())
        };
        let is_there = |&service: &usize| {
            self.namespaces[service].as_ref().is_none_or(|namespace| short.ends_with(&format!(".{namespace}")))
        };
        let found = known(name)
            .or_else(|| known(short))
            .or_else(|| Some(known(without_namespace(short)?)?.into_iter().filter(is_there).collect()));
        found.unwrap_or_else(|| Vec::from_iter(self.bare.get(short).copied().flatten()))
    }
}

/// Only `name.namespace` is a cluster's; `api.example.com` is not the service `api`.
fn without_namespace(host: &str) -> Option<&str> {
    host.split_once('.').filter(|(_, rest)| !rest.contains('.')).map(|(name, _)| name)
}

impl Workload {
    /// One of its names with its namespace, and without.
    fn spellings(&self, name: &str) -> impl Iterator<Item = String> {
        self.namespace.as_ref().map(|namespace| format!("{name}.{namespace}")).into_iter().chain([name.to_owned()])
    }
}
