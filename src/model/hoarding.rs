//! Pools that can keep a callee's places to themselves.
//!
//! A pool with a backlog sends its next attempt the moment that one is answered, so it never gives a place up. Where the
//! callee has too few places for all, other callers are rejected while this pool never is, and its backlog stays.

use super::{Model, Service};
use crate::Count;

impl Service {
    /// The workers and waiting places of one instance.
    pub(crate) fn places(&self) -> f64 {
        self.workers.as_f64() + self.queue.limit.map_or(f64::INFINITY, Count::as_f64)
    }

    /// The most attempts that its instances together take in before they reject.
    pub(crate) fn admits_at_most(&self) -> f64 {
        self.instances.as_f64() * self.places().min(self.admission.concurrency.map_or(f64::INFINITY, Count::as_f64))
    }

    /// Whether it is a pool of connections.
    pub(crate) fn is_pool(&self) -> bool {
        self.blocking && self.only_passes_on()
    }

    /// The most attempts that it waits for at once. That has no limit here unless each worker waits for one.
    fn waits_for_at_most(&self) -> f64 {
        let is_one_each = self.blocking && self.calls.iter().all(|call| !call.parallel && call.hedge.is_none());
        if is_one_each { self.most_instances() * self.workers.as_f64() } else { f64::INFINITY }
    }
}

impl Model {
    /// If a service's callers can together overfill it, those that are pools small enough for one instance to fit.
    pub(crate) fn hoarders(&self, service: usize) -> Vec<usize> {
        let admitted = self.service(service).admits_at_most();
        if admitted.is_infinite() {
            return Vec::new();
        }
        let callers = self.real_callers(service);
        let of_services: f64 = callers.services.iter().map(|&caller| self.service(caller).waits_for_at_most()).sum();
        if callers.clients.is_empty() && of_services <= admitted {
            return Vec::new();
        }
        let fits = |caller: &Service| caller.is_pool() && caller.workers.as_f64() <= admitted;
        callers.services.into_iter().filter(|&caller| fits(self.service(caller))).collect()
    }

    /// The services of which a pool is one of the [hoarders](Self::hoarders).
    pub(crate) fn hoarded_by(&self, pool: usize) -> impl Iterator<Item = usize> {
        let callees = self.graph().callees(pool).filter(move |_| self.service(pool).is_pool());
        callees.map(|callee| self.behind_layers(callee)).filter(move |&callee| self.hoarders(callee).contains(&pool))
    }
}
