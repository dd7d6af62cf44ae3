//! Adds requests up into services, their endpoints, the calls between them and the load from outside.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::{
    Calls, Endpoint, Entry, Link, Role, Seen, Traces,
    calls::{Attempts, Made, Usual},
    nodes::Nodes,
    queueing::{Queueing, Visit, detect},
    requests::{Arrival, Attempt, Request},
    signs::Signs,
    spans::{Name, Names},
    trouble,
};
use crate::Factor;

pub(super) struct Summary<'a> {
    pub requests: &'a [Request],
    /// All that each request sent.
    pub sent: &'a [&'a [u32]],
    pub nodes: &'a Nodes,
    pub names: &'a Names,
    pub roles: &'a HashMap<Name, Role>,
    pub signs: &'a HashMap<Name, Signs>,
}

/// Above this share, failures that nobody retries are an incident or a sampler's choice, and not a normal day.
const MOST_ERRORS: f64 = 0.03;

/// With fewer requests from a calm time than these, those from a bad minute count too.
const FEWEST_CALM: usize = 10;

impl Summary<'_> {
    pub fn add_to(&self, traces: &mut Traces) {
        let (made, mut attempts) = self.calls();
        let mut by_service = IndexMap::<Name, Vec<usize>>::new();
        for index in self.in_order() {
            by_service.entry(self.requests[index].service).or_default().push(index);
        }
        let retried: HashSet<Name> =
            attempts.iter().filter(|(_, link)| link.retries().is_some()).map(|(pair, _)| pair[1]).collect();
        for (&service, all) in &by_service {
            let seen = self.service(service, all, &made, retried.contains(&service), &mut traces.warnings);
            traces.services.insert(self.text(service), seen);
        }
        for (&[from, to], link) in &mut attempts {
            let callee = self.text(to);
            let requests = by_service.get(&from).map_or(1, Vec::len) as f64;
            let endpoints =
                traces.services.get(self.names.text(from)).into_iter().flat_map(|seen| seen.endpoints.values());
            traces.links.insert(
                [self.text(from), callee.clone()],
                Link {
                    count: (link.calls + link.messages) / requests,
                    is_parallel: endpoints
                        .flat_map(|endpoint| &endpoint.calls)
                        .any(|call| call.to == callee && call.group.is_some()),
                    is_optional: link.survived.is_mostly_so(),
                    is_awaited: link.calls > 0.0,
                    is_inferred: !link.is_linked && !matches!(self.roles.get(&to), None | Some(Role::Store)),
                    round_trip: link.round_trip(),
                    retries: link.retries(),
                    timeout: link.timeout(),
                    slowest_success: link.slowest_success(),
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
        for (index, request) in self.requests.iter().enumerate() {
            depths[index] = request.caller.map_or(0, |caller| depths[caller as usize] + 1);
            deepest.entry(request.service).and_modify(|most| *most = depths[index].max(*most)).or_insert(depths[index]);
        }
        let mut services = Vec::from_iter(deepest);
        services.sort_by_key(|&(service, depth)| (depth, self.names.text(service)));
        let ranks: HashMap<_, _> = services.iter().zip(0_u32..).map(|(&(service, _), rank)| (service, rank)).collect();
        let mut order: Vec<_> = (0..self.requests.len()).filter(|&index| self.nodes.of[index].is_some()).collect();
        order.sort_by_cached_key(|&index| (ranks[&self.requests[index].service], self.requests[index].start));
        order
    }

    fn calls(&self) -> (Vec<Made>, IndexMap<[Name; 2], Attempts>) {
        let mut made: Vec<_> = self.nodes.endpoints.iter().map(|_| Made::default()).collect();
        let nodes = || {
            self.requests.iter().zip(&self.nodes.of).filter_map(|(request, node)| Some((request, (*node)? as usize)))
        };
        let requests = || nodes().filter(|(request, _)| request.has_spans && request.is_request());
        // A request that a failed call cut short counts only where none succeeded, and one that failed with no call to
        // show for it only where there is nothing else, since its call's span may be lost.
        let mut best = vec![Outcome::Failed; made.len()];
        for (request, node) in requests() {
            best[node] = best[node].min(request.outcome());
        }
        let counts = |request: &Request, node: usize| {
            request.has_spans && request.is_request() && request.outcome() == best[node]
        };
        for (_, node) in requests().filter(|&(request, node)| counts(request, node)) {
            made[node].requests += 1.0;
        }

        let mut attempts = IndexMap::<[Name; 2], Attempts>::new();
        for sent in self.sent {
            let Some(index) = self.requests[sent[0] as usize].caller.map(|caller| caller as usize) else { continue };
            let caller = &self.requests[index];
            let mut calls = Vec::<(u32, Vec<_>)>::new();
            let mut open = HashMap::new();
            for (request, node) in
                sent.iter().filter_map(|&index| Some((&self.requests[index as usize], self.nodes.of[index as usize]?)))
            {
                let pair = attempts.entry([caller.service, request.service]).or_default();
                let earlier = open
                    .get(&(request.service, request.asked, request.argument))
                    .filter(|_| request.attempt != Attempt::First);
                if request.arrival != Arrival::Called {
                    pair.messages += 1.0;
                    pair.is_linked = pair.is_linked || request.has_spans;
                } else if let Some((_, chain)) = earlier.and_then(|&place: &usize| calls.get_mut(place)) {
                    chain.push(request);
                } else {
                    open.insert((request.service, request.asked, request.argument), calls.len());
                    calls.push((node, vec![request]));
                }
            }
            for (_, chain) in &calls {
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
        let requests = || all.iter().map(|&index| &self.requests[index]);
        let usual_errors = self.usual_errors(name, all, is_retried, warnings);
        let is_normal = usual_errors.is_some();
        let mut by_node = IndexMap::<u32, Vec<usize>>::new();
        for (&index, node) in all
            .iter()
            .filter(|&&index| self.requests[index].is_request())
            .filter_map(|index| Some((index, self.nodes.of[*index]?)))
        {
            by_node.entry(node).or_default().push(index);
        }
        by_node.sort_by(|&a, _, &b, _| self.nodes.endpoints[a as usize].cmp(&self.nodes.endpoints[b as usize]));
        let samples: Vec<_> = by_node
            .values()
            .map(|all| {
                let is_usual = |request: &Request| {
                    request.is_measured && !request.has_failed_call && (is_normal || !request.has_failed)
                };
                let usual = self.preferring(
                    &self.preferring(&self.of_a_calm_day(all), 1, |_, request| request.is_measured),
                    1,
                    |_, request| is_usual(request),
                );
                let has_success = usual.iter().any(|&index| !self.requests[index].has_failed);
                self.preferring(&usual, 1, |_, request| has_success || request.outcome() == Outcome::CutShort)
            })
            .collect();
        let calm = self.calm(name, &samples, warnings);
        let endpoint = |((&node, all), samples): ((&u32, &Vec<usize>), &Vec<usize>)| {
            let samples = self.preferring(samples, FEWEST_CALM, |index, _| calm.contains(&(index as u32)));
            let call = |Usual { to, count, group }| {
                let (to, endpoint) = &self.nodes.endpoints[to as usize];
                Calls { to: self.text(*to), endpoint: endpoint.clone(), count, group }
            };
            let work = samples.iter().map(|&index| self.requests[index].own_time as f64 / 1e9).collect();
            let only_failed = samples.iter().all(|&index| self.requests[index].outcome() == Outcome::Failed);
            let calls = made[node as usize].calls().into_iter().map(call).collect();
            (
                self.nodes.endpoints[node as usize].1.clone(),
                Endpoint { requests: self.weight_of(all), work, only_failed, calls },
            )
        };
        let role = match self.roles.get(&service) {
            _ if by_node.is_empty() => Role::Client,
            Some(Role::Service)
                if requests()
                    .filter(|request| request.is_request())
                    .all(|request| request.arrival == Arrival::Message) =>
            {
                Role::Consumer
            }
            role => role.copied().unwrap_or(Role::Silent),
        };
        Seen {
            role,
            errors: usual_errors.unwrap_or(0.0),
            jobs: requests().filter(|request| request.arrival == Arrival::Job).count(),
            limit_at_once: trouble::limit_at_once(requests()),
            signs: self.signs.get(&service).cloned().unwrap_or_default(),
            endpoints: by_node.iter().zip(&samples).map(endpoint).collect(),
        }
    }

    /// The share of a service's requests that fail of themselves. `None` if that is too many for a normal day.
    fn usual_errors(&self, name: &str, all: &[usize], is_retried: bool, warnings: &mut Vec<String>) -> Option<f64> {
        let mut measured = Vec::from_iter(self.of_a_calm_day(all).into_iter().map(|index| &self.requests[index]));
        measured.retain(|request| request.is_request() && request.is_measured);
        let failing = measured.iter().filter(|request| request.outcome() == Outcome::Failed).count();
        let errors = failing as f64 / measured.len().max(1) as f64;
        if errors <= if is_retried { 0.5 } else { MOST_ERRORS } {
            return Some(errors);
        }
        let share = crate::base::units::about(errors);
        let what = if errors < 1.0 {
            "which is taken as an incident and left out"
        } else {
            "so its work is unknown; trace a normal day"
        };
        warnings.push(format!("{share} of the traced requests to {name} failed, {what}"));
        None
    }

    fn of_a_calm_day(&self, all: &[usize]) -> Vec<usize> {
        self.preferring(all, FEWEST_CALM, |_, request| !request.is_in_trouble)
    }

    fn weight_of(&self, all: &[usize]) -> f64 {
        all.iter().map(|&index| f64::from(self.requests[index].weight)).sum()
    }

    /// Those that are wanted, if there are at least so many, and else all.
    fn preferring(&self, all: &[usize], fewest: usize, is_wanted: impl Fn(usize, &Request) -> bool) -> Vec<usize> {
        let wanted: Vec<_> = all.iter().copied().filter(|&index| is_wanted(index, &self.requests[index])).collect();
        if wanted.len() >= fewest { wanted } else { all.to_vec() }
    }

    /// If requests queued at a service, those that did not.
    fn calm(&self, name: &str, samples: &[Vec<usize>], warnings: &mut Vec<String>) -> HashSet<u32> {
        // A wait for a worker is before the span or inside it, as the framework has it.
        let before = |request: &Request| {
            if request.is_anchored && !request.through_proxy {
                (request.answered - request.sent).saturating_sub(request.took)
            } else {
                0
            }
        };
        let time = |index: usize| self.requests[index].own_time as f64 + before(&self.requests[index]) as f64;
        let visits = samples.iter().flat_map(|all| {
            let mean = all.iter().map(|&index| time(index)).sum::<f64>() / all.len() as f64;
            all.iter().map(move |&index| {
                let request = &self.requests[index];
                let from = request.start.saturating_sub(before(request));
                let to = request.start.saturating_add(request.took);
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
        let mut entries = IndexMap::<_, Vec<usize>>::new();
        let has_roots = self.requests.iter().any(|request| matches!(request.arrival, Arrival::Outside | Arrival::Job));
        for all in by_service.values() {
            // A few spans with no parent have lost it. Many come from a caller that is not traced.
            let orphans = all.iter().filter(|&&index| self.requests[index].arrival == Arrival::Orphan).count();
            let is_called = all.iter().any(|&index| self.requests[index].arrival == Arrival::Called);
            let has_other_callers = 4 * orphans > all.len() || !is_called && (!has_roots || orphans > 0);
            for &index in all {
                let request = &self.requests[index];
                let caller = request.caller.map(|caller| &self.requests[caller as usize]);
                let from = match request.arrival {
                    Arrival::Message | Arrival::Outside => None,
                    Arrival::Orphan if has_other_callers => None,
                    Arrival::Called if request.attempt != Attempt::First => continue,
                    Arrival::Called if caller.is_some_and(|caller| caller.arrival == Arrival::Job) => {
                        caller.map(|caller| caller.service)
                    }
                    _ => continue,
                };
                entries
                    .entry((from, self.nodes.of[index], request.arrival == Arrival::Message))
                    .or_default()
                    .push(index);
            }
        }
        let entry = |((from, node, is_message), all): ((Option<Name>, Option<u32>, bool), Vec<usize>)| {
            let (to, endpoint) = &self.nodes.endpoints[node? as usize];
            let calm = self.of_a_calm_day(&all);
            let mut times: Vec<u64> = calm.iter().map(|&index| self.requests[index].took).collect();
            times.sort_unstable();
            let from = from.map(|service| self.text(service));
            let slow = times[times.len() * 9 / 10] as f64 / 1e9;
            Some(Entry {
                from,
                to: self.text(*to),
                endpoint: endpoint.clone(),
                requests: self.weight_of(&all),
                is_message,
                slow,
            })
        };
        let mut entries: Vec<_> = entries.into_iter().filter_map(entry).collect();
        entries.sort_by_cached_key(|entry| {
            (entry.is_message, entry.to.clone(), entry.from.clone(), entry.endpoint.clone())
        });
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
