//! What the solver can work out about each service once, whatever the load.

use super::{
    mechanisms::{
        balancer::group,
        endpoint::{Kind, kinds},
        parallel::most_at_once,
    },
    visits,
};
use crate::model::{Balancer, Budget, Call, Caller, Load, Model, Service, or_never};

#[derive(Clone, Debug)]
pub(super) struct ServicePlan {
    /// The shortest and the longest limit that this service's response time is compared with.
    pub horizon: f64,
    pub longest_patience: f64,
    pub kinds: Vec<Kind>,
    /// For each site that calls it, in the order of the graph: which of those it asks for.
    pub kind_asked: Vec<usize>,
    /// The instances that behave as one queue, and the workers of those.
    pub group: f64,
    pub workers: f64,
    /// Whether the work changes with the state, and whether anything here follows the last evaluation's rates.
    pub slows: bool,
    pub lags: bool,
    /// Whether anything here depends on how long the callers wait.
    pub heeds_patience: bool,
    /// The most attempts that can have a caller waiting for them here: from pools, and per unit of scale from users.
    pub pooled: f64,
    pub users: f64,
    /// The attempts a second, at scale 1 and with no retries, that no pool or number of users limits.
    pub open_rate: f64,
    /// The mean pause of the users that reach this service, per attempt here. Infinite if others reach it too.
    pub think: f64,
    pub arrival_variation: f64,
}

pub(super) fn plans(model: &Model) -> Vec<ServicePlan> {
    let graph = model.graph();
    let open_rates = client_rates(model, |load| load.rate(0.0) * f64::from(!is_closed(load)));
    let open_visits = visits(model, &open_rates);
    let all_visits = visits(model, &client_rates(model, |load| load.rate(1e-3)));
    let mut plans: Vec<Option<ServicePlan>> = vec![None; graph.order.len()];
    for &index in &graph.order {
        let service = model.service(index);
        let mut plan = ServicePlan {
            group: group(service),
            workers: group(service) * service.workers.as_f64(),
            horizon: f64::INFINITY,
            longest_patience: 0.0,
            kinds: Vec::new(),
            kind_asked: Vec::new(),
            slows: service.slowdown.factor(service.workers.as_f64(), 1.0) != 1.0,
            lags: service.admission.rate.is_some() || service.error_cost.as_secs() > 0.0,
            heeds_patience: service.cancels
                || service.queue.max_wait.is_some()
                || service.queue.min_time_left.is_some()
                || service.calls.iter().any(|call| call.inherit_deadline),
            pooled: 0.0,
            users: 0.0,
            open_rate: 0.0,
            think: 0.0,
            arrival_variation: 1.0,
        };
        for site in graph.incoming[index].iter().map(|&site| &graph.sites[site]) {
            let call = model.call(site);
            let mut above = f64::INFINITY;
            let mut longest_above = f64::INFINITY;
            match site.caller {
                Caller::Client(client) => {
                    let client = &model.parts().clients[client];
                    above = or_never(client.within);
                    longest_above = or_never(client.within);
                    plan.add_client(client.load, call, all_visits[index]);
                }
                Caller::Service(caller, _) => {
                    let Some(upstream) = &plans[caller] else { continue };
                    above = above.min(upstream.horizon);
                    longest_above = longest_above.min(upstream.longest_patience);
                    plan.add_caller(upstream, model.service(caller), call, open_visits[caller]);
                }
            }
            plan.slows |= call.retries().is_some_and(|retry| retry.cost.get() != 1.0);
            plan.lags |= plan.slows
                || call.cache.is_some()
                || call.concurrency.is_some()
                || matches!(call.budget(), Some(Budget::Window { .. } | Budget::InFlight { .. }));
            plan.horizon = plan.horizon.min(call.patience()).min(above);
            let patience = if call.patience().is_finite() { call.patience() } else { longest_above };
            plan.longest_patience = plan.longest_patience.max(patience);
        }
        let groups = service.instances.as_f64() / plan.group;
        // Taking turns evens the arrivals out, and picking at random makes even ones random.
        plan.arrival_variation = plan.arrival_variation / groups
            + if service.balancer == Balancer::RoundRobin { 0.0 } else { 1.0 - 1.0 / groups };
        (plan.kinds, plan.kind_asked) = kinds(service, model.calls_to(index), plan.horizon);
        plans[index] = Some(plan);
    }
    plans.into_iter().flatten().collect()
}

impl ServicePlan {
    fn add_client(&mut self, load: Load, call: &Call, all_visits: f64) {
        let count = call.count.get();
        if let Load::Users { count: users, think } = load {
            self.users += users.as_f64() * most_at_once(call);
            self.think = self.think.max(think.as_secs() / count.max(1e-9));
            return;
        }
        let rate = load.rate(0.0) * count;
        self.open_rate += rate;
        self.think = f64::INFINITY;
        if matches!(load, Load::Paced(_)) && count == 1.0 && rate > 0.0 {
            // Several even streams together are no longer even.
            self.arrival_variation = (self.arrival_variation - (rate / all_visits).powi(2)).max(0.0);
        }
    }

    fn add_caller(&mut self, upstream: &Self, caller: &Service, call: &Call, open_visits: f64) {
        let count = call.count.get();
        let at_once = most_at_once(call);
        // An earlier trouble may have left an autoscaled pool at its largest.
        let pool = caller.most_instances() * caller.workers.as_f64();
        if caller.blocking && (upstream.open_rate > 0.0 || pool < upstream.pooled + upstream.users) {
            self.pooled += pool * at_once;
        } else {
            self.pooled += upstream.pooled * at_once;
            self.users += upstream.users * at_once;
            self.open_rate += upstream.open_rate * count;
        }
        let think = if open_visits > 0.0 { f64::INFINITY } else { upstream.think + upstream.kinds[0].work.mean() };
        self.think = self.think.max(think / count.max(1e-9));
    }
}

fn is_closed(load: Load) -> bool {
    matches!(load, Load::Users { .. })
}

fn client_rates(model: &Model, rate: impl Fn(Load) -> f64) -> Vec<f64> {
    model.parts().clients.values().map(|client| rate(client.load)).collect()
}
