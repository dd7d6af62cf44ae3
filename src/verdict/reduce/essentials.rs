//! A model without what cannot matter, in an order that does not depend on names or on how it was written.
//!
//! Two models that differ only in such things have the same essentials, and so get the very same answer.

use super::Bounds;
use crate::{
    Seconds,
    engines::{fixed_point::nominal, survey::Snapshot},
    model::{Call, Caller, Memory, Model, Order, Parts, Service, Slowdown, Trip},
};

/// A queue with this many places for each worker, and a hundred times what any caller waits for, is as good as
/// unbounded: long before it rejects anything, it has been growing for longer than anyone would call healthy.
const ENDLESS_TURNS: f64 = 1e4;

pub(crate) fn essentials(model: &Model) -> Model {
    let bounds = Bounds::new(model);
    let idle = nominal(model);
    let limits = Limits { model, bounds, idle: &idle };
    let mut parts = model.parts().clone();
    for (index, site) in model.graph().sites.iter().enumerate() {
        limits.simplify_call(index, site.caller.call_mut(&mut parts));
    }
    for (index, service) in parts.services.values_mut().enumerate() {
        limits.simplify_service(index, service);
    }
    if idle.requests > 0.0 {
        keep_busy_in_order(model, &idle, &mut parts);
    }
    model.derived(parts)
}

fn keep_busy_in_order(model: &Model, idle: &Snapshot, parts: &mut Parts) {
    let graph = model.graph();
    let loaded = graph.sites.iter().zip(&idle.clients).filter(|(_, client)| client.requests > 0.0);
    let is_reached = graph.downstream_of_any(loaded.map(|(site, _)| site.to));
    // Shares have no unit of time, and single precision hides the order in which they were summed.
    let rank = |share: f64| (share as f32).to_bits();
    let key = |service: usize| {
        let seen = idle.services[service];
        let above = graph.incoming[service].iter().map(|&site| &graph.sites[site]).map(|site| match site.caller {
            Caller::Client(client) => (0, rank(idle.clients[client].requests / idle.requests)),
            Caller::Service(caller, position) => (1 + position, rank(idle.services[caller].offered())),
        });
        let size = (model.service(service).workers, model.service(service).instances);
        (rank(seen.attempts / idle.requests), rank(seen.offered()), size, above.filter(|&(_, rank)| rank > 0).min())
    };
    let index = |name: &str| model.parts().services.get_index_of(name).unwrap_or(0);
    parts.services.retain(|name, _| is_reached[index(name)]);
    parts.services.sort_by_cached_key(|name, _| key(index(name)));
    let requests =
        |name: &str| model.parts().clients.get_index_of(name).map_or(0.0, |client| idle.clients[client].requests);
    parts.clients.retain(|name, _| requests(name) > 0.0);
    parts
        .clients
        .sort_by_cached_key(|name, client| (rank(requests(name) / idle.requests), key(index(&client.call.to))));
    let services = &parts.services;
    let clients = &parts.clients;
    for scenario in parts.scenarios.values_mut() {
        scenario.events.retain(|event| {
            event.service().is_none_or(|name| services.contains_key(name))
                && event.client().is_none_or(|name| clients.contains_key(name))
        });
    }
}

/// What a limit has to be above never to be reached.
struct Limits<'a> {
    model: &'a Model,
    bounds: Bounds<'a>,
    idle: &'a Snapshot,
}

impl Limits<'_> {
    /// The most attempts a second from a site at any load that matters: up to twice what fills its callee.
    fn most_attempts(&self, site: usize) -> f64 {
        let to = self.model.graph().sites[site].to;
        let spec = self.model.service(to);
        let fills = spec.most_instances() / spec.instances.as_f64() / self.idle.services[to].offered();
        if self.bounds.is_steady[to] {
            self.bounds.attempts[site] * (2.0 * fills).clamp(1.0, 1e6)
        } else {
            f64::INFINITY
        }
    }

    /// The most attempts that can be inside one instance.
    fn most_inside(&self, index: usize) -> f64 {
        let spec = self.model.service(index);
        let graph = self.model.graph();
        let places = spec.places();
        if spec.blocking || spec.calls.is_empty() {
            return places;
        }
        let calling: f64 = spec.calls.iter().map(|call| call.count.get().ceil() * call.longest()).sum();
        let rate: f64 = graph.incoming[index].iter().map(|&site| self.most_attempts(site)).sum();
        places + with_margin(rate * calling)
    }

    fn simplify_call(&self, index: usize, call: &mut Call) {
        let model = self.model;
        let site = &self.model.graph().sites[index];
        let copies = call.count.get().ceil() * call.hedge.map_or(1.0, |hedge| hedge.attempts.as_f64());
        let (callers, has_parallel_neighbour) = match site.caller {
            Caller::Client(_) => (f64::INFINITY, false),
            Caller::Service(caller, position) => {
                let spec = model.service(caller);
                let mut beside =
                    [position.wrapping_sub(1), position + 1].into_iter().filter_map(|at| spec.calls.get(at));
                let is_pool = spec.blocking && call.cache.is_none();
                let callers = if is_pool { spec.workers.as_f64() * copies } else { f64::INFINITY };
                (callers, beside.any(|other| other.parallel))
            }
        };
        let rate = self.most_attempts(index) / model.processes(site);
        let accepted = self.most_inside(site.to) * model.service(site.to).most_instances();
        let accepted = accepted
            + if call.round_trip > Seconds::ZERO { with_margin(rate * call.round_trip.as_secs()) } else { 1.0 };
        let out = callers.min(accepted).min(with_margin(rate * call.patience()) * copies);
        // A probe's calls take no worker, so the caller's pool is no limit on them.
        call.concurrency.take_if(|limit| limit.as_f64() >= out && !(call.in_liveness || call.in_readiness));
        call.breaker.take_if(|breaker| match breaker.trip {
            Trip::OverTime { window, min_calls, .. } => min_calls.as_f64() > with_margin(rate * window.as_secs()),
            Trip::Consecutive(_) | Trip::OverCalls { .. } => false,
        });
        call.hedge.take_if(|hedge| hedge.attempts.get() == 1);
        if call.count.get() <= 1.0 && !has_parallel_neighbour {
            call.parallel = false;
            call.new_group = false;
            call.need = None;
        }
    }

    fn simplify_service(&self, index: usize, spec: &mut Service) {
        let model = self.model;
        let incoming = || self.model.calls_to(index);
        // Only a pause fails such a probe, and then it merely restarts what was paused.
        [spec.liveness, spec.readiness] = spec.fallible_probes();
        spec.leader.take_if(|leader| leader.own_worker);
        spec.autoscale.take_if(|autoscale| autoscale.max == spec.instances);
        if !spec.ejects() {
            spec.ejection = None;
        }
        if spec.slowdown.cores.is_some_and(|cores| cores.get() >= spec.workers.as_f64()) && spec.blocking {
            spec.slowdown.quota_period = None;
        }
        let wanted = |service: usize| model.service(service).workers.as_f64() * model.service(service).most_instances();
        if model
            .machine_of(index)
            .is_some_and(|machine| machine.cores.get() >= model.on_machine_with(index).map(wanted).sum())
        {
            spec.machine = None;
        }
        let clients = &model.parts().clients;
        spec.queue.by_priority &= clients.values().any(|client| client.priority != clients[0].priority);
        if incoming()
            .all(|call| spec.work_for(call) == spec.work && spec.calls.iter().all(|made| spec.makes(call, made)))
        {
            spec.endpoints.clear();
        }

        let inside = self.most_inside(index);
        if spec.memory.holds().is_none_or(|holds| holds as f64 >= inside) {
            spec.memory = Memory::new();
        }
        let admission = &mut spec.admission;
        admission.concurrency.take_if(|limit| limit.as_f64() >= inside);
        admission.per_client.take_if(|limit| limit.as_f64() >= inside);
        let is_overriding = admission.per_client.is_some();
        admission.clients.retain(|_, limit| is_overriding || limit.as_f64() < inside);
        if !admission.has_permits() {
            admission.release_when_caller_leaves = false;
            admission.release_after = None;
        }
        admission.controller.take_if(|controller| spec.queue.limit.is_some_and(|limit| controller.enter_at > limit));

        let hold = self.idle.services[index].hold;
        let workers = spec.workers.as_f64();
        let turns = spec.queue.limit.map_or(f64::INFINITY, |limit| limit.as_f64() / workers);
        let is_paced_by_own_work = (!spec.blocking || spec.calls.is_empty()) && spec.slowdown == Slowdown::new();
        if is_paced_by_own_work && spec.reject_cost == Seconds::ZERO && spec.error_cost == Seconds::ZERO {
            let is_never_waited = |wait: Seconds| wait.as_secs() > 100.0 * (turns + 1.0) * hold;
            spec.queue.max_wait.take_if(|wait| is_never_waited(*wait));
            if matches!(spec.queue.order, Order::LifoAfter(wait) if is_never_waited(wait)) {
                spec.queue.order = Order::Fifo;
            }
        }
        let waits =
            incoming().map(Call::patience).chain(clients.values().filter_map(|client| Some(client.within?.as_secs())));
        if turns >= ENDLESS_TURNS && waits.filter(|wait| wait.is_finite()).all(|wait| turns * hold > 100.0 * wait) {
            spec.queue.limit = None;
        }
    }
}

/// A count that one with this mean, and a Poisson spread, never reaches.
fn with_margin(mean: f64) -> f64 {
    if mean.is_nan() { f64::INFINITY } else { mean + 8.0 * mean.sqrt() + 10.0 }
}
