//! What distributed traces show of a system. It knows no model.
//!
//! Files become [`Spans`], which are linked, gathered into requests, and added up by endpoint.

mod callees;
mod calls;
mod endpoints;
mod formats;
mod kind;
mod links;
mod nodes;
mod peers;
mod queueing;
mod requests;
mod signs;
mod spans;
mod summary;
mod tags;
mod trouble;
mod waits;

use std::collections::HashMap;

pub(crate) use formats::has_spans;
use indexmap::{IndexMap, IndexSet};
use requests::{Arrival, Request};
pub(crate) use signs::Signs;
pub(crate) use spans::Spans;
use {kind::Kind, spans::Name};

#[derive(Default)]
pub(crate) struct Traces {
    pub spans: usize,
    pub traces: usize,
    /// The seconds in which that many traces start, and the share of the requests that they say was traced.
    pub window: f64,
    pub sampled: Option<f64>,
    /// Callers before callees.
    pub services: IndexMap<String, Seen>,
    /// By caller and callee.
    pub links: IndexMap<[String; 2], Link>,
    pub entries: Vec<Entry>,
    /// Sidecars, each with its application.
    pub sidecars: Vec<[String; 2]>,
    pub has_mesh: bool,
    pub warnings: Vec<String>,
}

pub(crate) struct Seen {
    pub role: Role,
    /// The share of its requests that fail of themselves.
    pub errors: f64,
    /// The traces that start inside it, and are no requests.
    pub jobs: usize,
    /// The most requests that all its instances work on at once, if a bad minute shows that.
    pub limit_at_once: Option<u64>,
    pub signs: Signs,
    pub endpoints: IndexMap<String, Endpoint>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Service,
    /// It only takes messages.
    Consumer,
    /// A proxy that stands alone.
    Gateway,
    /// A database or a cache, known from its callers' spans.
    Store,
    /// Any other callee that sends no spans.
    Silent,
    /// It only sends requests.
    Client,
}

pub(crate) struct Endpoint {
    /// Those that were traced, weighted by how rarely their like is.
    pub requests: f64,
    /// The own time of each request that shows it, in seconds.
    pub work: Vec<f64>,
    /// Whether all of those failed, and not for a call of their own, so that their times say little.
    pub only_failed: bool,
    pub calls: Vec<Calls>,
}

pub(crate) struct Calls {
    pub to: String,
    pub endpoint: String,
    /// For each request, without retries.
    pub count: f64,
    /// The same for all the calls that start together.
    pub group: Option<usize>,
}

pub(crate) struct Link {
    /// For each request of the caller's.
    pub count: f64,
    pub is_parallel: bool,
    pub is_optional: bool,
    pub is_awaited: bool,
    /// Whether the callee sends spans, but none has a parent in this caller.
    pub is_inferred: bool,
    /// In seconds.
    pub round_trip: f64,
    pub timeout: Option<f64>,
    pub slowest_success: f64,
    pub retries: Option<Retries>,
}

#[derive(Clone, Copy)]
pub(crate) struct Retries {
    /// The most that were seen, and whether a caller gave up after that many.
    pub attempts: u64,
    pub is_limit: bool,
    pub by_proxy: bool,
    /// The usual seconds before the second attempt.
    pub backoff: f64,
    pub has_jitter: bool,
    pub grows: bool,
}

/// Requests that no traced request waits for.
pub(crate) struct Entry {
    /// The program that sends them, if that is traced.
    pub from: Option<String>,
    pub to: String,
    pub endpoint: String,
    pub requests: f64,
    pub is_message: bool,
    /// The seconds within which nine in ten were answered.
    pub slow: f64,
}

/// How to name what is found.
pub(crate) struct Naming<'a> {
    /// Whether services have endpoints.
    pub has_endpoints: bool,
    /// Whether a store goes by the name of this host, and not by its kind.
    pub by_host: &'a dyn Fn(&str) -> bool,
    /// The name that a service has in the model.
    pub same: &'a dyn Fn(&str) -> String,
}

impl Spans {
    pub(crate) fn summarise(mut self, naming: &Naming<'_>) -> Traces {
        let mut renamed = HashMap::new();
        for index in 0..self.all.len() {
            let service = self.all[index].service;
            let same = || self.names.of(&(naming.same)(self.names.text(self.shortest_name(service))));
            self.all[index].service = *renamed.entry(service).or_insert_with(same);
        }
        let mut signs = self.take_signs();
        let sidecars = links::merge_sidecars(&mut self);
        let links = links::link(&mut self);
        let mut traces = Traces { sidecars, ..self.extent() };
        if 20 * links.orphans > traces.spans {
            traces.warnings.push({
                let orphans = links.orphans;
                format!("{orphans} spans have a parent that is not in the files, so some calls may be missing")
            });
        }
        let mut requests = requests::gather(&self, &links);
        let mut roles = self.roles();
        drop((links, std::mem::take(&mut self.all)));
        let stores = callees::name(&mut self, &mut requests, naming.by_host, naming.same);
        for (store, kind) in stores {
            roles.insert(store, Role::Store);
            signs.entry(store).or_default().store = Some(kind);
        }

        let order = waits::by_caller(&requests);
        let sent = Vec::from_iter(order.chunk_by(|&a, &b| requests[a as usize].caller == requests[b as usize].caller));
        for of_one_caller in &sent {
            waits::account(&mut requests, of_one_caller);
        }
        trouble::mark(&mut requests);
        let is_kept = self.kept(&requests, &mut traces.warnings);
        let nodes = nodes::sort(&requests, &is_kept, &self.names, naming.has_endpoints);
        if nodes.too_deep > 0 {
            traces.warnings.push(format!(
                "{} calls are over {} steps into a loop, and are left out",
                nodes.too_deep,
                nodes::DEEPEST
            ));
        }
        summary::Summary {
            requests: &requests,
            sent: &sent,
            nodes: &nodes,
            names: &self.names,
            roles: &roles,
            signs: &signs,
        }
        .add_to(&mut traces);
        // One that is only probed is there all the same.
        let mut idle: Vec<_> = roles
            .keys()
            .map(|&service| self.names.text(service))
            .filter(|name| !traces.services.contains_key(*name))
            .collect();
        idle.sort_unstable();
        let unused = |name: &str| {
            let endpoints = IndexMap::new();
            (
                name.to_owned(),
                Seen {
                    role: Role::Client,
                    errors: 0.0,
                    jobs: 0,
                    limit_at_once: None,
                    signs: Signs::default(),
                    endpoints,
                },
            )
        };
        traces.services.extend(idle.into_iter().map(unused));
        traces
    }

    fn extent(&self) -> Traces {
        let each = || self.all.chunk_by(|a, b| a.trace == b.trace);
        let starts = each().filter_map(|trace| trace.iter().filter(|span| span.is_timed).map(|span| span.start).min());
        let traces = each().count();
        Traces {
            spans: self.all.len(),
            traces,
            window: usual_gap(starts.collect()) * traces as f64,
            sampled: self.mean_weight().map(f64::recip),
            has_mesh: self.all.iter().any(|span| span.is_inbound),
            ..Traces::default()
        }
    }

    /// The requests that a trace stands for, if any says so.
    fn mean_weight(&self) -> Option<f64> {
        // In order, so that the sum is the same in every run.
        let mut weights: Vec<f64> = self.weights.values().copied().collect();
        weights.sort_unstable_by(f64::total_cmp);
        (!weights.is_empty()).then(|| weights.iter().sum::<f64>() / weights.len() as f64)
    }

    /// Of the services that send spans.
    fn roles(&self) -> HashMap<Name, Role> {
        let mut roles = HashMap::new();
        for span in &self.all {
            let role = roles.entry(span.service).or_insert(Role::Gateway);
            if !span.is_proxy || span.is_inbound || span.kind == Kind::Consumer {
                *role = Role::Service;
            }
        }
        roles
    }

    /// Leaves out probes and open streams that call nobody. Neither grows with the load.
    fn kept(&self, requests: &[Request], warnings: &mut Vec<String>) -> Vec<bool> {
        let mut is_kept = Vec::<bool>::with_capacity(requests.len());
        let mut left_out = IndexSet::new();
        let mut calls = vec![false; requests.len()];
        for caller in requests.iter().filter_map(|request| request.caller) {
            calls[caller as usize] = true;
        }
        for (request, calls) in requests.iter().zip(calls) {
            let name = self.names.text(request.name);
            let is_stream =
                request.took > 5_000_000_000 && ["Stream", "Watch", "Subscribe"].iter().any(|word| name.contains(word));
            let is_root = matches!(request.arrival, Arrival::Outside | Arrival::Orphan);
            let is_aside = is_root && !calls && (is_stream || endpoints::is_housekeeping(name));
            if is_aside {
                left_out.insert([request.service, request.name]);
            }
            is_kept.push(!is_aside && (request.has_spans || request.caller.is_some()));
        }
        let mut names: Vec<_> = left_out.iter().map(|pair| pair.map(|name| self.names.text(name)).join(" ")).collect();
        names.sort_unstable();
        if !names.is_empty() {
            warnings.push(format!("probes and streams are left out: {}", crate::base::error::some_of(&names)));
        }
        is_kept
    }
}

/// The mean seconds from one start to the next. The pauses between exports are left out.
fn usual_gap(mut starts: Vec<u64>) -> f64 {
    /// A gap is a pause if it is over a minute, and over this many times what nine in ten are within.
    const UNUSUAL: f64 = 30.0;
    starts.sort_unstable();
    let mut gaps: Vec<f64> = starts.windows(2).map(|pair| (pair[1] - pair[0]) as f64 / 1e9).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    let longest = gaps.get(gaps.len() * 9 / 10).map_or(0.0, |gap| UNUSUAL * gap).max(60.0);
    gaps.retain(|&gap| gap <= longest);
    gaps.iter().sum::<f64>() / gaps.len().max(1) as f64
}
