//! Adds requests up into services, their endpoints, the calls between them and the load from outside.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::{
    Calls, Endpoint, Entry, Link, Role, Seen, Traces,
    calls::{Attempts, Made},
    nodes::Nodes,
    queueing::{Queueing, Visit, detect},
    requests::{Arrival, Attempt, Request},
    spans::{Name, Names},
};
use crate::Factor;

pub(super) struct Summary<'a> {
    pub requests: &'a [Request],
    /// All that each request sent.
    pub sent: &'a [&'a [u32]],
    pub nodes: &'a Nodes,
    pub names: &'a Names,
    pub roles: &'a HashMap<Name, Role>,
}

/// Above this share, failures that nobody retries are an incident or a sampler's choice, and not a normal day.
const MOST_ERRORS: f64 = 0.03;

impl Summary<'_> {
    pub fn add_to(&self, traces: &mut Traces) {
        let (made, mut attempts) = self.calls();
        let mut by_service = IndexMap::<Name, Vec<usize>>::new();
        for index in self.in_order() {
            by_service.entry(self.requests[index].service).or_default().push(index);
        }
        let retried: HashSet<Name> =
            attempts.iter().filter(|(_, own)| own.retries().is_some()).map(|(pair, _)| pair[1]).collect();
        for (&service, all) in &by_service {
            let seen = self.service(service, all, &made, retried.contains(&service), &mut traces.warnings);
            traces.services.insert(self.text(service), seen);
        }
        for (&[from, to], own) in &mut attempts {
            let callee = self.text(to);
            let requests = by_service.get(&from).map_or(1, Vec::len) as f64;
            let endpoints =
                traces.services.get(self.names.text(from)).into_iter().flat_map(|own| own.endpoints.values());
            traces.links.insert(
                [self.text(from), callee.clone()],
                Link {
                    count: (own.calls + own.messages) / requests,
                    is_parallel: endpoints
                        .flat_map(|own| &own.calls)
                        .any(|call| call.to == callee && call.group.is_some()),
                    is_optional: 2.0 * own.failed[1] > own.failed[0],
                    is_awaited: own.calls > 0.0,
                    is_inferred: !own.is_linked && !matches!(self.roles.get(&to), None | Some(Role::Store)),
                    round_trip: (own.network[0] / own.network[1].max(1.0)).max(0.0),
                    retries: own.retries(),
                    timeout: own.timeout(),
                },
            );
        }
        traces.links.sort_by_cached_key(|pair, _| pair.clone().map(|name| traces.services.get_index_of(&name)));
        traces.entries = self.entries(&by_service);
    }

    fn text(&self, name: Name) -> String {
        self.names.text(name).to_owned()
    }

    /// Callers before callees, and then by name, so that the order of the files changes nothing.
    fn in_order(&self) -> Vec<usize> {
        let mut depths = vec![0_u32; self.requests.len()];
        let mut deepest = HashMap::<Name, u32>::new();
        for (index, own) in self.requests.iter().enumerate() {
            depths[index] = own.caller.map_or(0, |caller| depths[caller as usize] + 1);
            deepest.entry(own.service).and_modify(|most| *most = depths[index].max(*most)).or_insert(depths[index]);
        }
        let mut services = Vec::from_iter(deepest);
        services.sort_by_key(|&(service, depth)| (depth, self.names.text(service)));
        let ranks: HashMap<_, _> = services.iter().zip(0_u32..).map(|(&(service, _), rank)| (service, rank)).collect();
        let mut order: Vec<_> = (0..self.requests.len()).filter(|&own| self.nodes.of[own].is_some()).collect();
        order.sort_by_cached_key(|&own| (ranks[&self.requests[own].service], self.requests[own].start));
        order
    }

    fn calls(&self) -> (Vec<Made>, IndexMap<[Name; 2], Attempts>) {
        let mut made: Vec<_> = self.nodes.endpoints.iter().map(|_| Made::default()).collect();
        let nodes =
            || self.requests.iter().zip(&self.nodes.of).filter_map(|(own, node)| Some((own, (*node)? as usize)));
        let requests = || nodes().filter(|(own, _)| own.has_spans && own.is_request());
        // A request that a failed call cut short counts only where none succeeded, and one that failed with no call to
        // show for it only where there is nothing else, since its call's span may be lost.
        let mut best = vec![Outcome::Failed; made.len()];
        for (own, node) in requests() {
            best[node] = best[node].min(own.outcome());
        }
        let counts = |own: &Request, node: usize| own.has_spans && own.is_request() && own.outcome() == best[node];
        for (_, node) in requests().filter(|&(own, node)| counts(own, node)) {
            made[node].requests += 1.0;
        }

        let mut attempts = IndexMap::<[Name; 2], Attempts>::new();
        for sent in self.sent {
            let Some(index) = self.requests[sent[0] as usize].caller.map(|own| own as usize) else { continue };
            let caller = &self.requests[index];
            let mut calls = Vec::<(u32, Vec<_>)>::new();
            let mut open = HashMap::new();
            for (own, node) in
                sent.iter().filter_map(|&own| Some((&self.requests[own as usize], self.nodes.of[own as usize]?)))
            {
                let pair = attempts.entry([caller.service, own.service]).or_default();
                let earlier =
                    open.get(&(own.service, own.asked, own.argument)).filter(|_| own.attempt != Attempt::First);
                if own.arrival != Arrival::Called {
                    pair.messages = pair.messages + 1.0;
                    pair.is_linked = pair.is_linked || own.has_spans;
                } else if let Some((_, chain)) = earlier.and_then(|&own: &usize| calls.get_mut(own)) {
                    chain.push(own);
                } else {
                    open.insert((own.service, own.asked, own.argument), calls.len());
                    calls.push((node, vec![own]));
                }
            }
            for (_, chain) in calls.iter() {
                attempts[&[caller.service, chain[0].service]].add(caller, chain);
            }
            let node = self.nodes.of[index].map(|node| node as usize);
            if let Some(node) = node.filter(|&node| counts(caller, node)) {
                made[node].add(caller, &Vec::from_iter(calls.iter().map(|(node, chain)| (*node, chain[0]))));
            }
        }
        (made, attempts)
    }

    fn service(
        &self,
        service: Name,
        all: &[usize],
        made: &[Made],
        is_retried: bool,
        warnings: &mut Vec<String>,
    ) -> Seen {
        let name = self.names.text(service);
        let requests = || all.iter().map(|&own| &self.requests[own]);
        let measured = || requests().filter(|own| own.is_request() && own.is_measured);
        let failing = measured().filter(|own| own.has_failed && !own.has_failed_call).count() as f64;
        let errors = failing / measured().count().max(1) as f64;
        let is_normal = errors <= if is_retried { 0.5 } else { MOST_ERRORS };
        if !is_normal {
            warnings.push({
                let share = crate::base::units::about(errors);
                let what = if errors < 1.0 {
                    "which is taken as an incident and left out"
                } else {
                    "so its work is unknown; trace a normal day"
                };
                format!("{share} of the traced requests to {name} failed, {what}")
            });
        }
        let mut by_node = IndexMap::<u32, Vec<usize>>::new();
        for (&own, node) in all
            .iter()
            .filter(|&&own| self.requests[own].is_request())
            .filter_map(|own| Some((own, self.nodes.of[*own]?)))
        {
            by_node.entry(node).or_default().push(own);
        }
        by_node.sort_by(|&a, _, &b, _| self.nodes.endpoints[a as usize].cmp(&self.nodes.endpoints[b as usize]));
        let samples: Vec<_> = by_node
            .values()
            .map(|all| {
                let is_usual =
                    |own: &Request| own.is_measured && !own.has_failed_call && (is_normal || !own.has_failed);
                let usual =
                    self.preferring(&self.preferring(all, 1, |_, own| own.is_measured), 1, |_, own| is_usual(own));
                let has_success = usual.iter().any(|&own| !self.requests[own].has_failed);
                self.preferring(&usual, 1, |_, own| has_success || own.outcome() == Outcome::CutShort)
            })
            .collect();
        let calm = self.calm(name, &samples, warnings);
        let endpoint = |((&node, all), samples): ((&u32, &Vec<usize>), &Vec<usize>)| {
            let samples = self.preferring(samples, 10, |index, _| calm.contains(&(index as u32)));
            let call = |(to, count, group): (u32, f64, _)| {
                let (to, endpoint) = &self.nodes.endpoints[to as usize];
                Calls { to: self.text(*to), endpoint: endpoint.clone(), count, group }
            };
            let work = samples.iter().map(|&own| self.requests[own].own as f64 / 1e9).collect();
            let only_failed = samples.iter().all(|&own| self.requests[own].outcome() == Outcome::Failed);
            let calls = made[node as usize].calls().into_iter().map(call).collect();
            (self.nodes.endpoints[node as usize].1.clone(), Endpoint { requests: all.len(), work, only_failed, calls })
        };
        let role = match self.roles.get(&service) {
            _ if by_node.is_empty() => Role::Client,
            Some(Role::Service)
                if requests().filter(|own| own.is_request()).all(|own| own.arrival == Arrival::Message) =>
            {
                Role::Consumer
            }
            role => role.copied().unwrap_or(Role::Silent),
        };
        Seen {
            role,
            errors: if is_normal { errors } else { 0.0 },
            jobs: requests().filter(|own| own.arrival == Arrival::Job).count(),
            endpoints: by_node.iter().zip(&samples).map(endpoint).collect(),
        }
    }

    /// Those that are wanted, if there are at least so many, and else all.
    fn preferring(&self, all: &[usize], fewest: usize, is_wanted: impl Fn(usize, &Request) -> bool) -> Vec<usize> {
        let wanted: Vec<_> = all.iter().copied().filter(|&own| is_wanted(own, &self.requests[own])).collect();
        if wanted.len() >= fewest { wanted } else { all.to_vec() }
    }

    /// If requests queued at a service, those that did not.
    fn calm(&self, name: &str, samples: &[Vec<usize>], warnings: &mut Vec<String>) -> HashSet<u32> {
        // A wait for a worker is before the span or inside it, as the framework has it.
        let before = |own: &Request| {
            if own.is_anchored && !own.through_proxy { (own.answered - own.sent).saturating_sub(own.took) } else { 0 }
        };
        let time = |own: usize| self.requests[own].own as f64 + before(&self.requests[own]) as f64;
        let visits = samples.iter().flat_map(|all| {
            let mean = all.iter().map(|&own| time(own)).sum::<f64>() / all.len() as f64;
            all.iter().map(move |&index| {
                let own = &self.requests[index];
                let from = own.start.saturating_sub(before(own));
                let to = own.start.saturating_add(own.took);
                Visit { from, to, time: time(index) / mean.max(1.0), request: index as u32 }
            })
        });
        let (sign, calm) = match detect(visits.collect()) {
            None => return HashSet::new(),
            Some(Queueing::InRuns) => ("slow requests come in runs, so its work is overstated".to_owned(), Vec::new()),
            Some(Queueing::WhenBusy(times, calm)) => {
                let times = Factor::computed((times * 10.0).round() / 10.0);
                (format!("requests took {times} times as long when it was busy, so its work is from the others"), calm)
            }
        };
        warnings.push(format!("{name} was traced under queueing: {sign}; trace at a lighter load"));
        calm.into_iter().collect()
    }

    fn entries(&self, by_service: &IndexMap<Name, Vec<usize>>) -> Vec<Entry> {
        let mut entries = IndexMap::<_, Vec<u64>>::new();
        let has_roots = self.requests.iter().any(|own| matches!(own.arrival, Arrival::Outside | Arrival::Job));
        for all in by_service.values() {
            // A few spans with no parent have lost it. Many come from a caller that is not traced.
            let orphans = all.iter().filter(|&&own| self.requests[own].arrival == Arrival::Orphan).count();
            let is_called = all.iter().any(|&own| self.requests[own].arrival == Arrival::Called);
            let has_other_callers = 4 * orphans > all.len() || !is_called && (!has_roots || orphans > 0);
            for (own, node) in all.iter().map(|&own| (&self.requests[own], self.nodes.of[own])) {
                let caller = own.caller.map(|own| &self.requests[own as usize]);
                let from = match own.arrival {
                    Arrival::Message | Arrival::Outside => None,
                    Arrival::Orphan if has_other_callers => None,
                    Arrival::Called if own.attempt != Attempt::First => continue,
                    Arrival::Called if caller.is_some_and(|own| own.arrival == Arrival::Job) => {
                        caller.map(|own| own.service)
                    }
                    _ => continue,
                };
                entries.entry((from, node, own.arrival == Arrival::Message)).or_default().push(own.took);
            }
        }
        let entry = |((from, node, is_message), mut times): ((Option<Name>, Option<u32>, bool), Vec<u64>)| {
            let (to, endpoint) = &self.nodes.endpoints[node? as usize];
            times.sort_unstable();
            let from = from.map(|own| self.text(own));
            let slow = times[times.len() * 9 / 10] as f64 / 1e9;
            Some(Entry {
                from,
                to: self.text(*to),
                endpoint: endpoint.clone(),
                requests: times.len(),
                is_message,
                slow,
            })
        };
        let mut entries: Vec<_> = entries.into_iter().filter_map(entry).collect();
        entries.sort_by_cached_key(|own| (own.is_message, own.to.clone(), own.from.clone(), own.endpoint.clone()));
        entries
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Succeeded,
    CutShort,
    Failed,
}

impl Request {
    fn outcome(&self) -> Outcome {
        match (self.has_failed, self.has_failed_call) {
            (false, _) => Outcome::Succeeded,
            (true, true) => Outcome::CutShort,
            (true, false) => Outcome::Failed,
        }
    }

    fn is_request(&self) -> bool {
        !matches!(self.arrival, Arrival::Job | Arrival::Fragment)
    }
}
