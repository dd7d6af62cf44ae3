//! The call graph by index, so that engines never look up a name.

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};

use super::{
    Call, Parts, path,
    topology::{DEEPEST, Unsortable, callers_first},
};
use crate::base::error::{Error, unknown};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caller {
    Client(usize),
    /// A service, and the position of the call among its calls.
    Service(usize, usize),
}

/// One call in the model, and the service that it reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CallSite {
    pub caller: Caller,
    pub to: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Graph {
    /// Client `i` makes call `i`; the services' calls follow.
    pub sites: Vec<CallSite>,
    /// For each service, the sites of its own calls.
    pub outgoing: Vec<Range<usize>>,
    /// For each service, the sites that call it.
    pub incoming: Vec<Vec<usize>>,
    /// Every service, callers before callees as far as that can be.
    pub order: Vec<usize>,
    /// Every site, each after all those whose attempts make its calls.
    pub site_order: Vec<usize>,
    /// Whether calls go both ways between some services, through different endpoints.
    pub has_loops: bool,
}

impl Caller {
    pub fn call(self, parts: &Parts) -> &Call {
        match self {
            Self::Client(client) => &parts.clients[client].call,
            Self::Service(service, position) => &parts.services[service].calls[position],
        }
    }

    pub fn call_mut(self, parts: &mut Parts) -> &mut Call {
        match self {
            Self::Client(client) => &mut parts.clients[client].call,
            Self::Service(service, position) => &mut parts.services[service].calls[position],
        }
    }

    pub fn path(self, parts: &Parts) -> String {
        match self {
            Self::Client(client) => path::join("clients", parts.clients.name(client)) + ".call",
            Self::Service(service, _) => {
                let calls = path::join("services", parts.services.name(service)) + ".calls";
                path::join(&calls, self.call(parts).label())
            }
        }
    }

    pub fn service(self) -> Option<usize> {
        if let Self::Service(service, _) = self { Some(service) } else { None }
    }

    /// The client that makes the call, then each service's calls in turn.
    pub fn all(parts: &Parts) -> impl Iterator<Item = Self> {
        let of_services =
            parts.services.values().enumerate().flat_map(|(service, spec)| {
                (0..spec.calls.len()).map(move |position| Self::Service(service, position))
            });
        (0..parts.clients.len()).map(Self::Client).chain(of_services)
    }
}

impl Graph {
    pub fn new(parts: &Parts) -> Result<Self, Error> {
        let site = |caller: Caller| {
            let to = service_index(parts, &caller.call(parts).to).map_err(|e| e.at_path(caller.path(parts) + ".to"))?;
            Ok(CallSite { caller, to })
        };
        let sites = Caller::all(parts).map(site).collect::<Result<Vec<_>, Error>>()?;
        let mut next = parts.clients.len();
        let own_sites = |calls: usize| {
            next += calls;
            next - calls..next
        };
        let outgoing = parts.services.values().map(|service| service.calls.len()).map(own_sites).collect();
        let mut incoming = vec![Vec::new(); parts.services.len()];
        for (index, site) in sites.iter().enumerate() {
            incoming[site.to].push(index);
        }
        let mut graph = Self { sites, outgoing, incoming, order: Vec::new(), site_order: Vec::new(), has_loops: false };
        graph.sort(parts)?;
        Ok(graph)
    }

    pub fn callees(&self, service: usize) -> impl Iterator<Item = usize> {
        self.sites[self.outgoing[service].clone()].iter().map(|site| site.to)
    }

    pub fn callers(&self, service: usize) -> impl Iterator<Item = usize> {
        self.incoming[service].iter().filter_map(|&site| self.sites[site].caller.service())
    }

    /// For each service, whether it is `service` or calls it, however indirectly.
    pub fn upstream_of(&self, service: usize) -> Vec<bool> {
        self.reached([service], |service| self.callers(service))
    }

    /// For each service, whether it is `service` or is called by it, however indirectly.
    pub fn downstream_of(&self, service: usize) -> Vec<bool> {
        self.downstream_of_any([service])
    }

    pub fn downstream_of_any(&self, services: impl IntoIterator<Item = usize>) -> Vec<bool> {
        self.reached(services, |service| self.callees(service))
    }

    fn reached<I>(&self, from: impl IntoIterator<Item = usize>, next: impl Fn(usize) -> I) -> Vec<bool>
    where
        I: Iterator<Item = usize>,
    {
        let mut marked = vec![false; self.incoming.len()];
        let mut open = Vec::from_iter(from);
        while let Some(service) = open.pop() {
            if !std::mem::replace(&mut marked[service], true) {
                open.extend(next(service));
            }
        }
        marked
    }

    /// Sorts by service if that can be done, and else by endpoint, among which there may be no cycle.
    fn sort(&mut self, parts: &Parts) -> Result<(), Error> {
        let calls = |sites: &Range<usize>| sites.clone().map(|site| (site, self.sites[site].to)).collect();
        let refusal = |site: usize, error: Error| error.at_path(self.sites[site].caller.path(parts) + ".to");
        let too_deep = |site: usize| {
            refusal(
                site,
                Error::limit(format!("calls go more than {DEEPEST} services deep, the limit; merge some layers")),
            )
        };
        match callers_first(&Vec::from_iter(self.outgoing.iter().map(calls))) {
            Ok(order) => {
                self.site_order = order.iter().flat_map(|&service| self.incoming[service].clone()).collect();
                self.order = order;
                return Ok(());
            }
            Err(Unsortable::TooDeep(site)) => return Err(too_deep(site)),
            Err(Unsortable::Cycle(..)) => {}
        }
        let call = |site: usize| self.sites[site].caller.call(parts);
        let endpoint = |site: usize| (self.sites[site].to, call(site).endpoint.as_deref());
        let mut endpoints = IndexMap::<_, Vec<usize>>::new();
        for site in 0..self.sites.len() {
            endpoints.entry(endpoint(site)).or_default().push(site);
        }
        let calls = |(&(service, _), sites): (&(usize, _), &Vec<usize>)| {
            let made = self.outgoing[service]
                .clone()
                .filter(|&made| parts.services[service].makes(call(sites[0]), call(made)));
            made.filter_map(|site| Some((site, endpoints.get_index_of(&endpoint(site))?))).collect()
        };
        let service = |endpoint: &usize| self.sites[endpoints[*endpoint][0]].to;
        let order = callers_first(&Vec::from_iter(endpoints.iter().map(calls))).map_err(|why| match why {
            Unsortable::TooDeep(site) => too_deep(site),
            Unsortable::Cycle(site, cycle) => {
                let names: Vec<&str> = cycle.iter().map(|node| parts.services.name(service(node))).collect();
                let message = format!(
                    "the calls form a cycle: {}; have the call back name an `endpoint` that does not call on. Keep it \
                     in the model, since a blocking pool that is called back can deadlock",
                    names.join(" → ")
                );
                refusal(site, Error::model(message))
            }
        })?;
        let uncalled = (0..self.incoming.len()).filter(|&service| self.incoming[service].is_empty());
        let services: IndexSet<usize> = uncalled.chain(order.iter().map(service)).collect();
        self.site_order = order.iter().flat_map(|&node| endpoints[node].clone()).collect();
        self.order = services.into_iter().collect();
        self.has_loops = true;
        Ok(())
    }
}

pub(super) fn service_index(parts: &Parts, name: &str) -> Result<usize, Error> {
    parts.services.get_index_of(name).ok_or_else(|| unknown("service", name, parts.services.names()))
}
