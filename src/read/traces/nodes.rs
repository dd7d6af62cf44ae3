//! Sorts requests into few endpoints, among which no call goes round a loop.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::{
    endpoints::fold_variety,
    requests::{Arrival, Request},
    spans::{Name, Names},
};

/// The most endpoints of a service. The lightest of any more become one.
const MOST: usize = 12;
/// The most times that a request is followed round a loop of endpoints.
pub(super) const DEEPEST: usize = 12;

pub(super) struct Nodes {
    /// Each with its service.
    pub endpoints: IndexSet<(Name, String)>,
    /// For each request, its place among those, unless it is left out.
    pub of: Vec<Option<u32>>,
    /// The calls that went round a loop too often to be followed.
    pub too_deep: usize,
}

#[derive(Clone, Copy, Default)]
struct Use {
    requests: usize,
    measured: f64,
    own_time: f64,
    took: f64,
    calls: bool,
}

/// With `are_split` false, each service is one endpoint, whatever loops that makes.
pub(super) fn sort(requests: &[Request], is_kept: &[bool], names: &Names, are_split: bool) -> Nodes {
    let mut services = IndexMap::<Name, IndexMap<Name, Use>>::new();
    let kept = || requests.iter().zip(is_kept).filter(|(_, is_kept)| **is_kept).map(|(request, _)| request);
    for request in kept() {
        let seen = services.entry(request.service).or_default().entry(request.name).or_default();
        seen.requests += 1;
        if request.is_measured {
            seen.measured += 1.0;
            seen.own_time += request.own_time as f64;
            seen.took += request.took as f64;
        }
        if let Some(caller) =
            request.caller.filter(|_| request.arrival == Arrival::Called).map(|caller| &requests[caller as usize])
        {
            services.entry(caller.service).or_default().entry(caller.name).or_default().calls = true;
        }
    }
    let mut endpoints = IndexSet::new();
    let mut places = HashMap::new();
    for (&service, seen) in &services {
        let folded = if are_split { fold(seen, names) } else { vec![String::new(); seen.len()] };
        for (&name, folded) in seen.keys().zip(folded) {
            places.insert((service, name), endpoints.insert_full((service, folded)).0 as u32);
        }
    }
    let of = requests
        .iter()
        .zip(is_kept)
        .map(|(request, is_kept)| is_kept.then(|| places[&(request.service, request.name)]));
    let mut nodes = Nodes { endpoints, of: of.collect(), too_deep: 0 };
    if are_split {
        nodes.unroll(requests);
    }
    nodes
}

/// What to call each of a service's kinds of request.
fn fold(seen: &IndexMap<Name, Use>, names: &Names) -> Vec<String> {
    let mut folded =
        fold_variety(&Vec::from_iter(seen.iter().map(|(&name, usage)| (names.text(name), usage.requests))));
    let mut weights = IndexMap::<String, Use>::new();
    for (name, usage) in folded.iter().zip(seen.values()) {
        let all = weights.entry(name.clone()).or_default();
        all.measured += usage.measured;
        all.own_time += usage.own_time;
        all.took += usage.took;
    }
    // Kinds that call nobody and cost about the same are not worth telling apart.
    let means = weights.values().filter(|usage| usage.measured > 0.0).map(|usage| usage.own_time / usage.measured);
    let is_even = means.clone().fold(0.0, f64::max) <= 2.0 * means.fold(f64::INFINITY, f64::min);
    if weights.len() > 1 && is_even && seen.values().all(|usage| !usage.calls) {
        return vec!["any".to_owned(); folded.len()];
    }
    weights.sort_by(|a, first, b, second| second.took.total_cmp(&first.took).then(a.cmp(b)));
    let is_light = |name: &str| weights.len() > MOST && weights.get_index_of(name) >= Some(MOST - 1);
    for name in folded.iter_mut().filter(|name| is_light(name) || name.is_empty()) {
        "other".clone_into(name);
    }
    folded
}

impl Nodes {
    /// An endpoint that a request can come back to gets a copy for each step into the loop.
    fn unroll(&mut self, requests: &[Request]) {
        let caller = |request: &Request| {
            request.caller.filter(|_| request.arrival == Arrival::Called).map(|caller| caller as usize)
        };
        let edge =
            |(request, node): (&Request, &Option<u32>)| Some((self.of[caller(request)?]? as usize, (*node)? as usize));
        let mut edges: IndexSet<_> = requests.iter().zip(&self.of).filter_map(edge).collect();
        // What is left when sources and sinks are taken away is on a loop, or between two.
        let mut is_on_a_loop = Vec::new();
        for _ in 0..2 * DEEPEST + 64 {
            let mut calls = vec![false; self.endpoints.len()];
            let mut is_called = calls.clone();
            for &(from, to) in &edges {
                calls[from] = true;
                is_called[to] = true;
            }
            is_on_a_loop = calls.into_iter().zip(is_called).map(|(calls, is_called)| calls && is_called).collect();
            edges.retain(|&(from, to)| is_on_a_loop[from] && is_on_a_loop[to]);
        }
        let plain = self.of.clone();
        let mut steps = vec![0; requests.len()];
        let is_looping = |index: usize| plain[index].is_some_and(|node| is_on_a_loop[node as usize]);
        for (index, request) in requests.iter().enumerate() {
            let Some((above, node)) = caller(request).zip(plain[index]) else { continue };
            if !is_looping(above) || !is_looping(index) {
                continue;
            }
            steps[index] = steps[above] + 1;
            let (service, name) = self.endpoints[node as usize].clone();
            let copy = (steps[index] < DEEPEST).then(|| (service, format!("{name} (step {})", steps[index] + 1)));
            self.of[index] = copy.map(|copy| self.endpoints.insert_full(copy).0 as u32);
            if self.of[index].is_none() {
                self.too_deep += 1;
            }
        }
    }
}
