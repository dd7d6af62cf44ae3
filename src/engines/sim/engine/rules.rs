//! The model in the form that the event loop reads: ticks and indices. Runs share it and never change it.

use super::*;
use crate::Model;

#[derive(Debug)]
pub(crate) struct Rules {
    pub(super) services: Vec<ServiceRules>,
    /// By call site. Client `i` makes call `i`.
    pub(super) calls: Vec<CallRules>,
    pub(super) clients: Vec<ClientRules>,
}

/// What every attempt needs is worked out here. The rest is read from `spec`.
#[derive(Debug)]
pub struct ServiceRules {
    pub spec: Box<model::Service>,
    pub work: ServiceTime,
    /// Whether the work depends on the load, the endpoint, or being a retry.
    pub work_varies: bool,
    pub sites: std::ops::Range<u32>,
    pub called_from: Vec<usize>,
    pub blocking: bool,
    pub cancels: bool,
    pub admission: Option<AdmissionRules>,
    pub queue: QueueRules,
    /// The most attempts that fit in its memory.
    pub holds: Option<u64>,
    pub errors: ErrorRules,
    pub quota: Option<QuotaRules>,
    pub machine: Option<MachineRules>,
    /// Whether a broker takes back what is not done in time.
    pub times_deliveries: bool,
}

#[derive(Debug)]
pub struct CallRules {
    pub spec: Box<model::Call>,
    pub to: u32,
    pub round_trip: Ticks,
    /// Calls that are always made, and the chance of one more.
    pub count: (u32, f64),
    /// Whether it has a budget, a breaker or a bulkhead.
    pub is_guarded: bool,
    pub timeout: TimeoutRules,
    pub retry: RetryRules,
    pub parallel: Option<ParallelRules>,
    pub endpoint: EndpointRules,
    pub fallback: FallbackRules,
    pub cache: Option<CacheRules>,
    pub hedge: Option<model::Hedge>,
}

#[derive(Debug)]
pub(super) struct ClientRules {
    pub load: model::Load,
    pub within: Ticks,
    pub processes: u64,
}

impl Rules {
    pub fn new(model: &Model) -> Self {
        let client = |&model::Client { load, call: _, healthy: _, within, processes, priority: _ }| ClientRules {
            load,
            within: limit(within),
            processes: processes.get(),
        };
        Self {
            services: (0..model.parts().services.len()).map(|index| ServiceRules::new(model, index)).collect(),
            calls: (0..).zip(model.lookups()).map(|(index, lookups)| CallRules::new(model, index, lookups)).collect(),
            clients: model.parts().clients.values().map(client).collect(),
        }
    }
}

impl ServiceRules {
    fn new(model: &Model, index: usize) -> Self {
        let graph = model.graph();
        let spec = model.service(index);
        let times_deliveries = spec.visibility_timeout().is_some() || spec.poll().is_some();
        Self {
            spec: spec.clone().into(),
            work: ServiceTime::new(spec.work),
            work_varies: spec.slowdown != model::Slowdown::new()
                || spec.warm_up.is_some()
                || spec.machine.is_some()
                || times_deliveries
                || !spec.endpoints.is_empty()
                || model.calls_to(index).filter_map(model::Call::retries).any(|retry| retry.cost.get() != 1.0),
            sites: graph.outgoing[index].start as u32..graph.outgoing[index].end as u32,
            called_from: graph.incoming[index].clone(),
            blocking: spec.blocking,
            cancels: spec.cancels,
            admission: AdmissionRules::new(model, &spec.admission),
            holds: spec.memory.holds(),
            queue: QueueRules::new(model, spec.queue),
            errors: ErrorRules::new(spec),
            quota: QuotaRules::new(spec),
            machine: MachineRules::new(model, index),
            times_deliveries,
        }
    }
}

impl CallRules {
    fn new(model: &Model, index: usize, lookups: f64) -> Self {
        let site = &model.graph().sites[index];
        let spec = model.call(site);
        let callee = model.service(site.to);
        let is_guarded = guards::Guard::new(spec).is_some();
        Self {
            spec: spec.clone().into(),
            to: site.to as u32,
            round_trip: span(spec.round_trip),
            count: (spec.count.get() as u32, spec.count.get().fract()),
            is_guarded,
            timeout: TimeoutRules::new(spec),
            retry: RetryRules::new(spec, callee, is_guarded),
            parallel: ParallelRules::new(model, index),
            endpoint: EndpointRules::new(model, site),
            fallback: FallbackRules::new(model, site),
            cache: spec.cache.map(|cache| CacheRules::new(cache, lookups / model.caches(site))),
            hedge: spec.hedge,
        }
    }
}
