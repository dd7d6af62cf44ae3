//! Rates and times by plain arithmetic, as if nothing ever waited or failed. It takes in every setting.

use crate::{
    engines::survey::{CallFigures, ClientFigures, ServiceFigures, Snapshot},
    model::{Call, CallSite, Model, is_made, site_rates},
};

/// The attempts a second at each service, if every call made `attempts`. That is given the call, and how many a second
/// each process makes.
pub(crate) fn attempt_rates(model: &Model, client_rates: &[f64], attempts: impl Fn(&Call, f64) -> f64) -> Vec<f64> {
    let by_site = site_rates(model, client_rates, attempts);
    model.graph().incoming.iter().map(|sites| sites.iter().map(|&site| by_site[site]).sum::<f64>().min(1e200)).collect()
}

/// The same if nothing were retried.
pub(crate) fn visits(model: &Model, client_rates: &[f64]) -> Vec<f64> {
    attempt_rates(model, client_rates, |_, _| 1.0)
}

/// The system with nothing waiting or failing.
pub(crate) fn nominal(model: &Model) -> Snapshot {
    let graph = model.graph();
    let clients = || model.parts().clients.values();
    let missed = |(site, lookups): (&CallSite, f64)| {
        model.call(site).cache.map_or(1.0, |cache| cache.steady(lookups / model.caches(site), 1.0, 0.0).1)
    };
    let missed: Vec<f64> = graph.sites.iter().zip(model.lookups()).map(missed).collect();
    let times = idle_times(model, &missed);
    let client = |(index, client): (usize, &crate::model::Client)| {
        let latency = duration(&client.call, times[index].response) * missed[index];
        ClientFigures { requests: client.load.rate(latency), success: 1.0, latency }
    };
    let clients: Vec<_> = clients().enumerate().map(client).collect();
    let rates = site_rates(model, &clients.iter().map(|client| client.requests).collect::<Vec<_>>(), |_, _| 1.0);
    let cores_used =
        |neighbour: usize| graph.incoming[neighbour].iter().map(|&site| rates[site] * times[site].work).sum::<f64>();
    let service = |(index, sites): (usize, &Vec<usize>)| {
        let mean = |time: fn(IdleTimes) -> f64| {
            let weight = |&site: &usize| rates[site] + 1e-100;
            sites.iter().map(|site| weight(site) * time(times[*site])).sum::<f64>()
                / sites.iter().map(weight).sum::<f64>().max(1e-100)
        };
        let spec = model.service(index);
        let response = mean(|times| times.response);
        let work = mean(|times| times.work).max(1e-15);
        let hold = if spec.blocking { response.max(work) } else { work };
        let usable = spec.admission.concurrency.map_or(spec.workers, |limit| limit.min(spec.workers)).as_f64();
        let best = spec.slowdown.best_concurrency().map_or(usable, |best| best.min(usable));
        let attempts = sites.iter().map(|&site| rates[site]).sum::<f64>();
        // A worker that waits for a call uses no core, and slows no other.
        let of_own_work = best / (work * spec.slowdown.factor(best, 0.0));
        let capacity = spec.instances.as_f64() * of_own_work.min(usable / hold);
        // A machine is full when the load of all its services has risen alike.
        let machine = model.machine_of(index).filter(|_| attempts > 0.0);
        let crowded = machine
            .map(|machine| attempts * machine.all_cores() / model.on_machine_with(index).map(cores_used).sum::<f64>());
        let capacity = crowded.map_or(capacity, |crowded| capacity.min(crowded));
        let busy = (attempts / capacity).min(1.0);
        ServiceFigures {
            attempts,
            amplification: 1.0,
            hold,
            cores: cores_used(index),
            capacity,
            busy,
            response,
            slowdown: 1.0,
            ..ServiceFigures::default()
        }
    };
    let call = |site: usize| CallFigures {
        rate: rates[site],
        missed: missed[site],
        attempts_per_call: 1.0,
        mean_time: times[site].response,
        variation: 1.0,
        failing: 0.0,
    };
    let requests = clients.iter().map(|client| client.requests).sum();
    Snapshot {
        healthy: true,
        requests,
        goodput: requests,
        services: graph.incoming.iter().enumerate().map(service).collect(),
        calls: (0..rates.len()).map(call).collect(),
        clients,
    }
}

/// The mean seconds of an attempt's own work, and until its answer, if it waits nowhere.
#[derive(Clone, Copy, Default)]
struct IdleTimes {
    work: f64,
    response: f64,
}

/// By call site. `missed` is the share of each site's calls that no cache answers.
fn idle_times(model: &Model, missed: &[f64]) -> Vec<IdleTimes> {
    let graph = model.graph();
    let mut times = vec![IdleTimes::default(); graph.sites.len()];
    for &index in graph.site_order.iter().rev() {
        let site = &graph.sites[index];
        // The time for the calls that are over, and for the parallel ones that are still out.
        let mut calling = 0.0;
        let mut together = 0.0_f64;
        for (position, below) in graph.outgoing[site.to].clone().enumerate() {
            let call = model.call(&graph.sites[below]);
            let time = if is_made(model, index, position) {
                duration(call, times[below].response) * missed[below]
            } else {
                0.0
            };
            if call.joins_group() {
                together = together.max(time);
            } else if call.parallel {
                calling += together;
                together = time;
            } else {
                calling = calling + together + time;
                together = 0.0;
            }
        }
        let work = model.service(site.to).work_for(model.call(site)).mean();
        times[index] = IdleTimes { work, response: work + calling + together };
    }
    times
}

/// The time for all the calls from one site. The slowest of several is taken to be as for exponential times.
fn duration(call: &Call, response: f64) -> f64 {
    let each = response + call.round_trip.as_secs();
    let count = call.count.get();
    each * if call.parallel && count > 1.0 {
        1.0 + (count / (count + 1.0 - call.need.map_or(count, |need| need.as_f64()))).ln()
    } else {
        count
    }
}
