//! The model in the form that the event loop reads: ticks and indices. Runs share it and never change it.

use super::{
    clock::{self, Ticks},
    dice::Effort,
};
use crate::model::{Backoff, Budget, Call, Client, Failure, Load, Model, Order, Queue, Service};

#[derive(Debug)]
pub(crate) struct Rules {
    pub(super) services: Vec<ServiceRules>,
    /// By call site. Client `i` makes call `i`.
    pub(super) calls: Vec<CallRules>,
    pub(super) clients: Vec<ClientRules>,
}

#[derive(Debug)]
pub(super) struct ServiceRules {
    pub workers: u64,
    pub work: Effort,
    pub places: u64,
    pub newest_first: bool,
    pub min_time_left: Option<Ticks>,
    pub errors: f64,
    pub reject_cost: Ticks,
    pub sites: std::ops::Range<u32>,
    pub called_from: Vec<usize>,
    pub blocking: bool,
    pub cancels: bool,
}

#[derive(Debug)]
pub(super) struct CallRules {
    pub to: u32,
    pub timeout: Ticks,
    pub deadline: Ticks,
    pub inherits: bool,
    /// Calls that are always made, and the chance of one more.
    pub count: (u32, f64),
    pub attempts: u32,
    /// By [`Failure`].
    pub retried: [bool; 3],
    /// Whether a rejection is retried with nothing to delay or stop it.
    pub hammers: bool,
    pub backoff: Option<Backoff>,
    /// The tokens that a call adds, and the size of the bucket.
    pub budget: Option<(f64, f64)>,
}

#[derive(Debug)]
pub(super) struct ClientRules {
    pub load: Load,
    pub within: Ticks,
}

// The patterns are exhaustive, so a field that is added to the model cannot be ignored here in silence.
impl Rules {
    pub fn new(model: &Model) -> Self {
        let graph = model.graph();
        let service = |(index, service): (usize, &Service)| {
            let sites = &graph.outgoing[index];
            let Service { workers, work, queue, errors, reject_cost, calls: _, blocking, cancels } = *service;
            let Queue { limit, order, min_time_left } = queue;
            ServiceRules {
                workers: workers.get(),
                work: Effort::new(work),
                places: limit.map_or(u64::MAX, |limit| limit.get()),
                newest_first: order == Order::Lifo,
                min_time_left: min_time_left.map(|time| clock::ticks(time.as_secs())),
                errors: errors.get(),
                reject_cost: clock::ticks(reject_cost.as_secs()),
                sites: sites.start as u32..sites.end as u32,
                called_from: graph.incoming[index].clone(),
                blocking,
                cancels,
            }
        };
        let client = |&Client { load, call: _, healthy: _, within }| ClientRules { load, within: clock::limit(within) };
        Self {
            services: model.parts().services.values().enumerate().map(service).collect(),
            calls: graph.sites.iter().map(|site| CallRules::new(model.call(site), site.to)).collect(),
            clients: model.parts().clients.values().map(client).collect(),
        }
    }
}

impl CallRules {
    fn new(call: &Call, to: usize) -> Self {
        let Call { to: _, name: _, timeout, deadline, inherit_deadline, count, retry: _ } = *call;
        let retry = call.retries();
        Self {
            to: to as u32,
            timeout: clock::limit(timeout),
            deadline: clock::limit(deadline),
            inherits: inherit_deadline,
            count: (count.get() as u32, count.get().fract()),
            attempts: call.attempts() as u32,
            retried: [Failure::Timeout, Failure::Rejected, Failure::Error]
                .map(|kind| retry.is_some_and(|retry| retry.covers(kind))),
            hammers: retry.is_some_and(|retry| {
                retry.covers(Failure::Rejected) && retry.backoff.is_none() && retry.budget.is_none()
            }),
            backoff: retry.and_then(|retry| retry.backoff),
            budget: retry
                .and_then(|retry| retry.budget)
                .map(|Budget::Ratio { ratio, burst }| (ratio.get(), burst.as_f64())),
        }
    }
}
