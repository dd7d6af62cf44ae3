//! The services that cannot stay overloaded even with every retry made, every cache cold, every fallback taken and the
//! fewest instances, all just started. Whatever is not plainly so is left for an engine to judge.

use crate::{
    engines::{
        fixed_point::{most_attempts, share_slower_than},
        formula::erlang::Occupancy,
    },
    model::{Call, Caller, Model, Order, Service, Work, or_never},
};

/// The most that a service may be used in the worst case, and the share of its attempts that waiting may then fail.
const BUSIEST: f64 = 0.9;
const HARMLESS: f64 = 0.01;
/// The ratio between the loads at which the bounds are tried.
const LOAD_STEP: f64 = 1.05;

pub(crate) struct Bounds<'a> {
    model: &'a Model,
    /// By call site, the most attempts a second at the model's load.
    pub attempts: Vec<f64>,
    /// By service, the shortest that a caller waits, directly or through those above.
    pub patience: Vec<f64>,
    /// By service, whether no burst, schedule or redelivered message reaches it.
    pub is_steady: Vec<bool>,
}

/// Upper bounds on the mean time of an attempt, and on the share that fail.
#[derive(Clone, Copy)]
struct Response {
    time: f64,
    failing: f64,
}

const UNBOUNDED: Response = Response { time: f64::INFINITY, failing: 1.0 };

impl<'a> Bounds<'a> {
    pub fn new(model: &'a Model) -> Self {
        let graph = model.graph();
        let count = model.graph().order.len();
        let mut attempts = vec![0.0; graph.sites.len()];
        let mut patience = vec![f64::INFINITY; count];
        let mut is_steady = vec![true; count];
        // The same two by call site.
        let mut by_site = vec![(f64::INFINITY, true); graph.sites.len()];
        for &index in &graph.site_order {
            let site = &graph.sites[index];
            let call = model.call(&graph.sites[index]);
            let (calling, processes, above, steady) = match site.caller {
                Caller::Client(client) => {
                    let client = &model.parts().clients[client];
                    (client.load.rate(0.0), client.processes.as_f64(), or_never(client.within), client.load.is_steady())
                }
                Caller::Service(caller, _) => {
                    let spec = model.service(caller);
                    let asking = graph.incoming[caller].iter().copied();
                    let asking = asking.filter(|&above| spec.makes(model.call(&graph.sites[above]), call));
                    let waits = asking.clone().map(|above| by_site[above].0).fold(f64::INFINITY, f64::min);
                    let steady = asking.clone().all(|above| by_site[above].1);
                    // A broker that delivers again can keep every worker busy, whatever it is sent.
                    let repeats = spec.visibility_timeout().is_some() || spec.poll().is_some();
                    let asked: f64 = asking.map(|above| attempts[above]).sum();
                    (asked, spec.most_instances(), waits, steady && !repeats)
                }
            };
            let probing =
                site.caller.service().map_or(0.0, |caller| processes * model.service(caller).probe_rate(call));
            let calls: f64 = calling * call.count.get() + probing;
            let each = if call.retries_for_ever() { 1e30 } else { most_attempts(call, calls / processes) };
            attempts[index] = (calls * each).min(1e200);
            if calls > 0.0 {
                by_site[index] = (above.min(call.patience()), steady);
                patience[site.to] = patience[site.to].min(by_site[index].0);
                is_steady[site.to] &= steady;
            }
        }
        Self { model, attempts, patience, is_steady }
    }

    /// For each service, whether it is safe at `scale` times the load, which is 1 or more.
    pub fn safe_at(&self, scale: f64) -> Vec<bool> {
        let graph = self.model.graph();
        let mut is_safe = vec![false; graph.order.len()];
        let mut responses = vec![UNBOUNDED; graph.sites.len()];
        for &service in graph.order.iter().rev() {
            let calls: Vec<Response> =
                graph.outgoing[service].clone().map(|site| self.calls(site, responses[site])).collect();
            is_safe[service] = self.respond(service, scale, &calls, &mut responses).is_some();
        }
        is_safe
    }

    /// For each service, a scale up to which it is safe: zero if not at the model's load, and at most about `highest`.
    pub fn safe_up_to(&self, highest: f64) -> Vec<f64> {
        let mut up_to = vec![0.0; self.patience.len()];
        let mut last = 0.0;
        let mut scale = 1.0;
        while last < highest && up_to.contains(&last) {
            for (up_to, is_safe) in up_to.iter_mut().zip(self.safe_at(scale)) {
                *up_to = if is_safe && *up_to == last { scale } else { *up_to };
            }
            last = scale;
            scale *= LOAD_STEP.max(libm::pow(highest, 0.01));
        }
        up_to
    }

    /// All the calls that one attempt makes from a site, given how each of their attempts goes.
    fn calls(&self, site: usize, attempt: Response) -> Response {
        let call = self.model.call(&self.model.graph().sites[site]);
        let each = (attempt.time + call.round_trip.as_secs()).min(call.patience());
        let retries = call.attempts() - 1;
        let pause = call.retries().map_or(0.0, |retry| retry.pause(retries).1);
        let callee = self.model.service(self.model.graph().sites[site].to);
        let further =
            product(attempt.failing * retries as f64, each + pause + callee.retry_after.unwrap_or_default().as_secs());
        let time = product(call.count.get(), (each + further).min(or_never(call.deadline)));
        Response { time, failing: if call.optional { 0.0 } else { call.count.get() * attempt.failing } }
    }

    /// If the service is safe, notes how it answers each site that calls it. `calls` are its own.
    fn respond(&self, index: usize, scale: f64, calls: &[Response], responses: &mut [Response]) -> Option<()> {
        let model = self.model;
        let graph = self.model.graph();
        let spec = self.model.service(index);
        let incoming = || graph.incoming[index].iter().copied().filter(|&site| self.attempts[site] > 0.0);
        let rate = scale * incoming().map(|site| self.attempts[site]).sum::<f64>();
        if rate == 0.0 {
            return Some(());
        }
        let sticks = |site: usize| {
            Call::MECHANISMS.iter().any(|mechanism| (mechanism.escapes_bounds)(model.call(&graph.sites[site])))
        };
        let can_stick =
            incoming().any(sticks) || Service::MECHANISMS.iter().any(|mechanism| (mechanism.escapes_bounds)(spec));
        (self.is_steady[index] && !can_stick).then_some(())?;
        let places = spec.queue.limit.map_or(f64::INFINITY, |limit| limit.as_f64());
        let coldness = spec.warm_up.map_or(1.0, |warm_up| warm_up.by.get().max(1.0));
        let slowdown = spec.slowdown.factor(spec.workers.as_f64(), places) * coldness;
        let fallbacks = spec.calls.iter().filter_map(|call| call.fallback_work()).map(Work::mean).sum::<f64>();
        let (calling, failing) = calls.iter().fold((0.0, 0.0), |sum, call| (sum.0 + call.time, sum.1 + call.failing));
        let mut demand = 0.0;
        let mut variability = 1.0_f64;
        for site in incoming() {
            let call = model.call(&graph.sites[site]);
            let work = spec.work_for(call);
            let cost = call.retries().map_or(1.0, |retry| retry.cost.get().max(1.0));
            let own_time = product(work.mean() * cost + fallbacks, slowdown) + spec.error_cost.as_secs();
            let hold = own_time + if spec.blocking { calling } else { 0.0 };
            demand += scale * self.attempts[site] * hold.max(spec.reject_cost.as_secs());
            let together = if call.parallel { call.count.get().max(1.0) } else { 1.0 };
            variability = variability.max((together + work.variation()) / 2.0);
        }
        let instances = spec.fewest_serving();
        let workers = spec.workers.as_f64();
        let hold = demand / rate;
        let used = demand / (instances * workers);
        let fits_rate = spec.admission.rate.is_none_or(|limit| 2.0 * rate < instances * limit.as_per_second());
        (used < BUSIEST && fits_rate).then_some(())?;

        // M/M/c/K, with its queue lengthened by the variability as Allen and Cunneen do.
        let found = Occupancy::new(workers, places / variability, used.max(1e-300).ln());
        let mean_wait = variability * hold / (workers * (1.0 - used));
        let patience = self.patience[index].min(or_never(spec.queue.max_wait));
        let stall = spec.slowdown.longest_stall();
        let slack = patience / 2.0 - spec.queue.min_time_left.unwrap_or_default().as_secs() - stall;
        // Newest first, a wait is a busy period, whose tail is the longer by this factor.
        let tail = if spec.queue.order == Order::Fifo { mean_wait } else { 4.0 * mean_wait / (1.0 - used) };
        let harm = found.full + found.waits * libm::exp(-slack.max(0.0) / tail.max(1e-300));
        let time = found.waits * mean_wait + hold + stall + if spec.blocking { 0.0 } else { calling };
        let is_far_under = |limit: Option<crate::Count>, mean: f64| {
            limit.is_none_or(|limit| limit.as_f64() > mean + 4.0 * (variability * mean).sqrt() + 1.0)
        };
        let fits_bulkhead = |site: usize| {
            let (site, attempts) = (&graph.sites[site], scale * self.attempts[site]);
            let waits = (time + model.call(site).round_trip.as_secs()).min(model.call(site).patience());
            is_far_under(model.call(site).concurrency, attempts * waits / model.processes(site))
        };
        let fits = is_far_under(spec.admission.concurrency, rate * time / instances) && incoming().all(fits_bulkhead);
        (harm < HARMLESS && slack > 0.0 && fits).then_some(())?;

        for site in incoming() {
            let call = model.call(&graph.sites[site]);
            let patience = call.patience() - call.round_trip.as_secs();
            let late = share_slower_than(spec.work_for(call).times(slowdown.min(1e9)), patience / 4.0);
            let late = if calling > patience / 8.0 { 1.0 } else { late };
            responses[site] = Response { time, failing: (1.0 - spec.spared() + harm + late + failing).min(1.0) };
        }
        Some(())
    }
}

/// For each service, a scale up to which no storm can last there while its instances stay up. It is zero if that is not
/// so at `least`, and at most about `highest`.
pub(crate) fn free_of_storms_up_to(model: &Model, least: f64, highest: f64) -> Vec<f64> {
    const STEP: f64 = 1.1;
    let mut parts = model.parts().clone();
    for service in parts.services.values_mut() {
        service.liveness = None;
        service.readiness = None;
        service.memory = crate::model::Memory::new();
    }
    let unprobed = model.derived(parts);
    let mut up_to = vec![0.0; model.graph().order.len()];
    let mut last = 0.0;
    let mut scale = least;
    while last < highest && up_to.contains(&last) {
        // A budget's floor does not shrink with the load, so the bounds are worked out afresh for each.
        let is_safe = Bounds::new(&unprobed.scaled(scale)).safe_at(1.0);
        for (up_to, is_safe) in up_to.iter_mut().zip(is_safe) {
            if is_safe && *up_to == last {
                *up_to = scale;
            }
        }
        last = scale;
        scale *= STEP;
    }
    up_to
}

/// `a × b`, where nothing times no limit is nothing.
fn product(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    /// 1,000/s of capacity, and three attempts.
    fn safe_up_to(settings: &[&str]) -> Result<f64, Error> {
        let model = Model::from_ron(
            r#"(services: {"db": (instances: 2, workers: 10, work: Exponential("20ms"), queue: (limit: 1000))},
                clients: {"web": (load: Poisson("100/s"), call: (to: "db", timeout: "500ms", retry: (attempts: 3)))})"#,
        )?;
        Ok(Bounds::new(&model.with(settings)?).safe_up_to(100.0)[0])
    }

    #[test]
    fn the_bound_is_a_little_under_capacity_over_the_worst_case() -> Result<(), Error> {
        let cases: [(&[&str], f64); 5] = [
            (&[], 1000.0 / 300.0),
            (&["clients.web.call.retry.budget.ratio=10%"], 1000.0 / 110.0),
            (&[r#"clients.web.call.cache=(keys: 1, ttl: "1h")"#, "services.db.autoscale.max=9"], 1000.0 / 300.0),
            (&["services.db.ejection=()"], 500.0 / 300.0),
            (&["services.db.error_cost=20ms"], 500.0 / 300.0),
        ];
        for (settings, overloaded_at) in cases {
            let share = safe_up_to(settings)? / overloaded_at;
            assert!((0.6..0.9).contains(&share), "{settings:?}: {share}");
        }
        Ok(())
    }

    #[test]
    fn a_probed_service_is_free_of_storms_under_capacity_over_its_attempts() -> Result<(), Error> {
        let model = Model::from_ron(
            r#"(services: {"db": (instances: 2, workers: 10, work: Exponential("20ms"), liveness: ())},
                clients: {"web": (load: Poisson("700/s"), call: (to: "db", timeout: "500ms", retry: (attempts: 3)))})"#,
        )?;
        let load = 700.0 * free_of_storms_up_to(&model, 0.2, 2.0)[0];
        assert!((0.6..0.9).contains(&(load / (1000.0 / 3.0))), "{load}");
        assert_eq!(free_of_storms_up_to(&model, 0.5, 2.0), [0.0]);
        Ok(())
    }

    #[test]
    fn what_can_stick_at_any_load_is_never_safe() -> Result<(), Error> {
        let endless = ["clients.web.call.retry.backoff.base=1s", "clients.web.call.retry.attempts=unlimited"];
        for settings in [&["services.db.liveness=()"][..], &["services.db.consumer=()"], &endless] {
            assert_eq!(safe_up_to(settings)?, 0.0, "{settings:?}");
        }
        Ok(())
    }
}
