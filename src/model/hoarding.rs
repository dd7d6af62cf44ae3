//! Pools that can keep a callee's places to themselves.
//!
//! A pool with a backlog sends its next attempt the moment that one is answered, so it never gives a place up. Where the
//! callee has too few places for all, the others are rejected, and the backlog is not: instances that are alike fare differently.

use indexmap::IndexSet;

use super::{Caller, Model, Service};
use crate::Count;

impl Service {
    /// The most attempts that its instances take in before they reject.
    pub(crate) fn room(&self) -> f64 {
        let places = self.workers.as_f64() + self.queue.limit.map_or(f64::INFINITY, Count::as_f64);
        self.instances.as_f64() * places.min(self.admission.concurrency.map_or(f64::INFINITY, Count::as_f64))
    }

    /// Whether it is a pool of connections.
    pub(crate) fn is_pool(&self) -> bool {
        self.blocking && self.only_passes_on()
    }
}

impl Model {
    /// Those that call a service, directly or through proxies' layers.
    pub(crate) fn real_callers(&self, service: usize) -> IndexSet<Sender> {
        let mut senders = IndexSet::new();
        for &site in &self.graph().incoming[service] {
            match self.graph().sites[site].caller {
                Caller::Service(layer, _) if self.service(layer).is_layer() => senders.extend(self.real_callers(layer)),
                Caller::Service(caller, _) => _ = senders.insert(Sender::Service(caller)),
                Caller::Client(client) => _ = senders.insert(Sender::Client(client)),
            }
        }
        senders
    }

    /// The pools of which an instance fits into a service that has no room for all of its callers.
    pub(crate) fn hoarders(&self, service: usize) -> Vec<usize> {
        let room = self.service(service).room();
        if room.is_infinite() {
            return Vec::new();
        }
        let senders = self.real_callers(service);
        let most_at_once = |sender: &Sender| match sender.service().map(|caller| self.service(caller)) {
            Some(caller) if caller.blocking => caller.most_instances() * caller.workers.as_f64(),
            _ => f64::INFINITY,
        };
        if senders.iter().map(most_at_once).sum::<f64>() <= room {
            return Vec::new();
        }
        let fits = |&caller: &usize| self.service(caller).is_pool() && self.service(caller).workers.as_f64() <= room;
        senders.iter().filter_map(Sender::service).filter(fits).collect()
    }
}

/// A client or a service, whichever of its calls it makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sender {
    Client(usize),
    Service(usize),
}

impl Sender {
    pub fn service(&self) -> Option<usize> {
        match *self {
            Self::Client(_) => None,
            Self::Service(service) => Some(service),
        }
    }
}
