//! Which of the policies in the sources govern a call, from the outermost in.

use super::Names;
use crate::{
    model::{Caller, Parts, Stage, or_never},
    read::stack::{Deployment, Policy},
};

pub(crate) struct Routes<'a> {
    found: &'a Deployment,
    names: &'a Names,
    /// For each service, the policies for calls to it, and what the mesh does to such calls without one.
    to: Vec<Vec<usize>>,
    defaults: Vec<Option<&'a Policy>>,
    /// For each policy, the services that have it.
    owners: Vec<Vec<usize>>,
    /// For each service, who calls it.
    called: Vec<Called>,
}

#[derive(Clone, Copy, Default)]
struct Called {
    by_a_client: bool,
    by_a_service: bool,
}

#[derive(Default)]
pub(crate) struct Chosen {
    pub layers: Vec<Policy>,
    /// Those that may be for the call, of which the harshest in each layer is taken.
    pub considered: Vec<usize>,
    /// Those of them that differ from the one taken in more than their retries, so that they may be harsher in that.
    pub passed_over: Vec<usize>,
    pub is_by_default: bool,
}

/// Whether a policy is carried out by the caller's own process.
pub(crate) fn is_in_the_program(policy: &Policy) -> bool {
    matches!(policy.origin.system.stage, Stage::Library | Stage::Stub)
}

impl<'a> Routes<'a> {
    pub fn new(parts: &Parts, found: &'a Deployment, names: &'a Names) -> Self {
        let callees = |policy: &Policy| {
            let in_cluster = policy.address.as_ref().filter(|_| policy.origin.system.stage == Stage::Cluster);
            let first = Some(names.of(in_cluster.unwrap_or(&policy.target))).filter(|all| !all.is_empty());
            let others = policy.scope.callees.iter().map(|name| names.of(name)).filter(|all| !all.is_empty());
            // A pool's other names are all for one database; a route's are further destinations.
            let most = if policy.pool.is_some() { 1 } else { usize::MAX };
            indexmap::IndexSet::<usize>::from_iter(first.into_iter().chain(others).take(most).flatten())
        };
        let mut to = vec![Vec::new(); parts.services.len()];
        for (index, policy) in found.policies.iter().enumerate() {
            for service in callees(policy) {
                to[service].push(index);
            }
        }
        let mut defaults = vec![found.defaults.last(); parts.services.len()];
        for policy in found.defaults.iter().rev().skip(1) {
            for service in callees(policy) {
                defaults[service] = Some(policy).filter(|policy| policy.scope.in_mesh);
            }
        }
        let owners = |policy: &Policy| {
            Vec::from_iter(
                policy.scope.owners.iter().flat_map(|name| names.of(name)).chain(names.of_file(policy.file())),
            )
        };
        let mut called = vec![Called::default(); parts.services.len()];
        for caller in Caller::all(parts) {
            let Some(callee) = parts.services.get_index_of(&caller.call(parts).to) else { continue };
            match caller {
                Caller::Client(_) => called[callee].by_a_client = true,
                Caller::Service(..) => called[callee].by_a_service = true,
            }
        }
        Self { found, names, to, defaults, owners: found.policies.iter().map(owners).collect(), called }
    }

    pub fn of(&self, parts: &Parts, caller: Caller) -> Chosen {
        use Stage::{Cluster, Library, OwnPool, Pooler, Proxy, Stub};
        let call = caller.call(parts);
        let mut chosen = Chosen::default();
        let Some(callee) = parts.services.get_index_of(&call.to) else { return chosen };
        let from = caller.service();
        let policies = &self.found.policies;
        // A gateway passes on what comes from outside.
        let is_edge = from.is_none_or(|service| {
            !parts.services[service].blocking && self.called[service].by_a_client && !self.called[service].by_a_service
        });
        let is_meshed = self.is_meshed(from, callee);
        for stage in [Library, Stub, OwnPool, Cluster, Proxy, Pooler] {
            let at_stage =
                || self.to[callee].iter().copied().filter(|&index| policies[index].origin.system.stage == stage);
            let has_edge = is_edge && at_stage().any(|index| policies[index].scope.at_edge);
            let is_for_it = |&index: &usize| {
                let scope = &policies[index].scope;
                let owners = &self.owners[index];
                match stage {
                    Cluster if has_edge => scope.at_edge,
                    Cluster => scope.in_mesh && is_meshed != Some(false),
                    Pooler => true,
                    _ if !owners.is_empty() => from.is_some_and(|service| owners.contains(&service)),
                    // One that sends no spans is in front of its backends: for the clients if there are any.
                    _ if policies[index].origin.system.is_in_front => {
                        from.is_none() || !self.called[callee].by_a_client
                    }
                    _ => scope.owners.is_empty() && (from.is_some() || !self.called[callee].by_a_service),
                }
            };
            let all = by_path(at_stage().filter(is_for_it).collect(), policies, call.endpoint.as_deref());
            let is_whole = all.iter().any(|&index| !policies[index].scope.is_conditional);
            let has_default = stage == Cluster && !is_whole && !is_edge && is_meshed.unwrap_or(self.found.has_mesh);
            let default = self.defaults[callee].filter(|_| has_default && !parts.services[callee].store);
            chosen.is_by_default |= default.is_some() && all.is_empty();
            let mut layer = harshest(all.iter().map(|&index| &policies[index]).chain(default).collect());
            let is_placed = stage == Cluster || all.iter().all(|&index| !self.owners[index].is_empty());
            for policy in layer.iter_mut().filter(|_| !is_placed) {
                let who = if from.is_none() { "client" } else { "service" };
                policy
                    .not_modelled
                    .push(format!("whose calls it is for; every {who} that calls {} is assumed", call.to));
            }
            let limits =
                |policy: &Policy| (policy.call.timeout, policy.call.deadline, policy.call.concurrency, policy.pool);
            chosen
                .passed_over
                .extend(all.iter().filter(|&&other| layer.as_ref().map(limits) != Some(limits(&policies[other]))));
            chosen.layers.extend(layer);
            chosen.considered.extend(all);
        }
        chosen
    }

    /// Whether a service's calls to another go through the mesh's routes, if its workloads say.
    fn is_meshed(&self, service: Option<usize>, callee: usize) -> Option<bool> {
        let workloads =
            |service: usize| self.names.workloads[service].iter().map(|&index| &self.found.workloads[index]);
        let has_waypoint = workloads(callee).any(|workload| workload.has_waypoint);
        workloads(service?)
            .filter_map(|workload| if workload.is_ambient { Some(has_waypoint) } else { workload.is_meshed })
            .max()
    }
}

/// Those that may take a request for an endpoint. The first route that surely does hides the later ones in its object.
fn by_path(all: Vec<usize>, policies: &[Policy], endpoint: Option<&str>) -> Vec<usize> {
    let Some(path) = endpoint.and_then(|endpoint| endpoint.split(' ').find(|word| word.contains('/'))) else {
        return all;
    };
    let path = format!("/{}", path.trim_start_matches('/'));
    let takes = |policy: &Policy| {
        policy.scope.paths.is_empty() || policy.scope.paths.iter().any(|start| path.starts_with(start))
    };
    let mut taking: Vec<_> = all.iter().copied().filter(|&index| takes(&policies[index])).collect();
    let object =
        |index: usize| (policies[index].file(), &policies[index].address, policies[index].name().split(' ').next());
    let is_sure =
        |&index: &usize| policies[index].origin.system.first_match_wins && !policies[index].scope.is_conditional;
    if let Some(first) = taking.iter().copied().find(is_sure) {
        taking.retain(|&index| index <= first || object(index) != object(first));
    }
    // A route may rewrite the path, so one that no route takes rules none out.
    if taking.is_empty() { all } else { taking }
}

/// The one with the most attempts, and then the least patience.
fn harshest(all: Vec<&Policy>) -> Option<Policy> {
    let rank = |policy: &Policy| {
        (
            policy.fault.is_some(),
            policy.attempts().unwrap_or(u64::MAX),
            -or_never(policy.call.timeout.or(policy.call.deadline)),
        )
    };
    let first = all.iter().copied().reduce(|a, b| if rank(b) > rank(a) { b } else { a })?;
    let others = all.iter().filter(|policy| policy.summary() != first.summary()).map(|policy| policy.name());
    let others = Vec::from_iter(others);
    let mut policy = first.clone();
    if !others.is_empty() {
        policy.not_modelled.push(format!(
            "that some of these calls may go by {} instead; the harshest is taken for all",
            crate::base::error::some_of(&others)
        ));
    }
    Some(policy)
}
