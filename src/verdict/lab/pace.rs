//! How long a system remembers, which sets the length of every trigger and every wait for an outcome.

use crate::{
    engines::survey::Snapshot,
    model::{Attempts, Budget, Call, CallSite, Caller, Load, Model, Service, or_never},
};

/// The fewest requests over which a share of successes means something: 10% is then 4 deviations from none.
const TELLING_REQUESTS: f64 = 150.0;
/// An undisturbed system shows how it is doing within this many times its slowest response.
const RESPONSES_TO_SETTLE: f64 = 5.0;
/// A schedule with more requests than this between its runs is tried on purpose, and not waited for.
const LONGEST_SCHEDULE: f64 = 30_000.0;
/// A call with under this share of the requests, and of its callee's capacity with every retry made, sets no pace.
const MINOR: f64 = 0.01;
/// In seconds: four months, so that a long watch stays within the simulator's clock.
const LONGEST_CYCLE: f64 = 1e7;

/// A system's times, in seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    /// For everything in it to be replaced, and every defence to come round.
    pub cycle: f64,
    /// For an undisturbed system to show how it is doing. At most a cycle.
    pub settling: f64,
    /// Its attempts a second with no retries.
    pub attempts: f64,
}

impl Pace {
    /// At `scale` times the load of `idle`, the model's nominal state.
    pub fn new(model: &Model, idle: &Snapshot, scale: f64) -> Self {
        let rate = idle.requests * scale;
        let busy = || idle.services.iter().filter(|service| service.attempts > 0.0);
        let slowest = busy().map(|service| service.response).fold(0.0, f64::max);
        let settling = (RESPONSES_TO_SETTLE * slowest).max(TELLING_REQUESTS / rate);
        let sites = (0..idle.calls.len()).filter(|&site| !is_minor(model, idle, site));
        let of_defences = sites.map(|site| defences(model, &model.graph().sites[site], rate));
        let of_calls = call_lives(model, idle).into_iter().chain(of_defences);
        let services = model.parts().services.values();
        let of_services =
            services.flat_map(|service| Service::MECHANISMS.iter().map(|mechanism| (mechanism.cycle_time)(service)));
        let of_clients = model.parts().clients.values().map(|client| match client.load {
            Load::Periodic { every, .. } if every.as_secs() * rate < LONGEST_SCHEDULE => every.as_secs(),
            Load::Users { think, .. } => think.as_secs() / 2.0,
            _ => 0.0,
        });
        let cycle = tidy(longest(of_calls.chain(of_services).chain(of_clients)).max(settling).min(LONGEST_CYCLE));
        let is_steady = model.parts().clients.values().all(|client| client.load.is_steady());
        Self {
            cycle,
            settling: if is_steady { tidy(settling).min(cycle) } else { cycle },
            attempts: scale * busy().map(|service| service.attempts).sum::<f64>(),
        }
    }

    /// The time for which an empty system runs before a trigger.
    pub fn warm_up(&self) -> f64 {
        tidy(2.0 * self.settling)
    }

    /// The attempts in one cycle with no retries, which is what a trial's cost follows.
    pub fn cost(&self) -> f64 {
        self.attempts * self.cycle
    }
}

/// Zero if none is finite.
pub(super) fn longest(times: impl Iterator<Item = f64>) -> f64 {
    times.filter(|time| time.is_finite()).fold(0.0, f64::max)
}

fn is_minor(model: &Model, idle: &Snapshot, index: usize) -> bool {
    let site = &model.graph().sites[index];
    let call = model.call(site);
    let callee = model.service(site.to);
    let rate = idle.calls[index].rate;
    let most_busy = rate * call.attempts() as f64 * idle.calls[index].mean_time / callee.all_workers();
    call.cache.is_none() && rate < MINOR * idle.requests && most_busy < MINOR
}

/// By call site, the time for a call to run its course when queues are full: through its timeouts, retries and backoff.
/// Zero for a minor one.
pub(super) fn call_lives(model: &Model, idle: &Snapshot) -> Vec<f64> {
    /// Nearly all work is done within this many times its mean.
    const SLOW_WORK: f64 = 4.0;
    let graph = model.graph();
    // For each service, how long an attempt takes with every queue full.
    let mut responses = vec![0.0; graph.order.len()];
    let life = |site: &CallSite, responses: &[f64]| duration(model.call(site), responses[site.to]);
    // A second round takes in the calls back.
    for _ in 0..if graph.has_loops { 2 } else { 1 } {
        for &index in graph.order.iter().rev() {
            let service = model.service(index);
            let endpoints = service.endpoints.values().filter_map(|endpoint| endpoint.work);
            let work = endpoints.chain([service.work]).map(|work| work.mean()).fold(0.0, f64::max);
            let made =
                graph.sites[graph.outgoing[index].clone()].iter().filter(|site| model.call(site).count.get() > 0.0);
            let calling: f64 = made.map(|site| life(site, &responses)).sum();
            let hold = if service.blocking { work + calling } else { work };
            let turns = service.queue.limit.map_or(f64::INFINITY, |limit| limit.as_f64() / service.workers.as_f64());
            let waiting = if turns == 0.0 || hold == 0.0 { 0.0 } else { turns * hold };
            responses[index] = SLOW_WORK * work + calling + waiting;
        }
    }
    let heeded_life = |(index, site): (usize, &CallSite)| match model.call(site) {
        _ if is_minor(model, idle, index) => 0.0,
        // A queue that nobody times out in is judged by whether it drains, and not by waiting for that.
        call if call.patience().is_infinite() => duration(call, 0.0),
        _ => life(site, &responses),
    };
    graph.sites.iter().enumerate().map(heeded_life).collect()
}

/// How long a call takes if every attempt fails, after `response` or its timeout.
fn duration(call: &Call, response: f64) -> f64 {
    /// Where attempts have no limit, what happens after so many is more of the same.
    const OF_UNLIMITED: u64 = 6;
    let each = (response + call.round_trip.as_secs()).min(or_never(call.timeout));
    let Some(retry) = call.retries() else { return (call.time_to_hedge() + each).min(or_never(call.deadline)) };
    let attempts = if retry.attempts == Attempts::UNLIMITED { OF_UNLIMITED } else { call.attempts() };
    let pauses: f64 = retry.backoff.map_or(0.0, |backoff| {
        (1..attempts).map(|retry| backoff.before(retry).max(backoff.after_rejection().before(retry))).sum()
    });
    // Calls that wait out their longest pause are a part of the system too.
    let last = retry.backoff.filter(|_| call.retries_for_ever()).and_then(|backoff| backoff.cap).unwrap_or_default();
    (attempts as f64 * each + pauses.max(last.as_secs()))
        .min(or_never(call.deadline))
        .min(or_never(retry.window) + each)
}

/// How long a call's defences take to come round, at `rate` requests a second.
fn defences(model: &Model, site: &CallSite, rate: f64) -> f64 {
    let call = model.call(site);
    let mechanisms = Call::MECHANISMS.iter().map(|mechanism| (mechanism.cycle_time)(call));
    let spending_the_budget = call.budget().map_or(0.0, Budget::retries_saved) * model.processes(site) / rate;
    let obeys = call.retries().is_some_and(|retry| retry.obey_retry_after);
    let staying_away = model.service(site.to).retry_after.filter(|_| obeys).unwrap_or_default().as_secs();
    longest(mechanisms.chain([spending_the_budget, staying_away]))
}

/// By service, the longest wait in its queue that a caller, a probe or the queue itself could tell from a longer one. Zero if there is none,
/// since nobody ever gives up.
pub(super) fn patience(model: &Model, idle: &Snapshot) -> Vec<f64> {
    let graph = model.graph();
    let mut by_site = vec![f64::INFINITY; graph.sites.len()];
    let mut reacts_after = vec![0.0; graph.sites.len()];
    for &index in graph.site_order.iter().filter(|&&site| !is_minor(model, idle, site)) {
        let above = match graph.sites[index].caller {
            Caller::Client(client) => or_never(model.parts().clients[client].within),
            Caller::Service(caller, _) => longest(graph.incoming[caller].iter().map(|&site| by_site[site])),
        };
        let site = &graph.sites[index];
        let own_limit = model.call(site).patience().min(or_never(model.service(site.to).queue.max_wait));
        by_site[index] = if above > 0.0 { own_limit.min(above) } else { own_limit };
        // It goes on sending further attempts at its own times, whoever above it has left.
        let call = model.call(site);
        reacts_after[index] =
            longest([call.time_to_hedge(), if call.retries().is_some() { own_limit } else { 0.0 }].into_iter());
    }
    let of_service = |service: usize| {
        let callers = graph.incoming[service].iter().flat_map(|&site| [by_site[site], reacts_after[site]]);
        let callers = callers.chain(model.service(service).queue.turns_after());
        longest(callers.chain(model.service(service).load_probes().map(|probe| probe.timeout.as_secs())))
    };
    (0..graph.order.len()).map(of_service).collect()
}

/// Rounded up to two significant digits, so that a scenario reads as a person would write it.
pub(crate) fn tidy(value: f64) -> f64 {
    let text = format!("{value:.1e}");
    let nearest: f64 = text.parse().unwrap_or(value);
    let exponent = text.split_once('e').map_or("0", |(_, exponent)| exponent);
    let step: f64 = format!("0.1e{exponent}").parse().unwrap_or(0.0);
    if nearest >= value * (1.0 - 1e-9) { nearest } else { format!("{:.1e}", nearest + step).parse().unwrap_or(value) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, engines::fixed_point::nominal};

    #[test]
    fn tidying_never_rounds_down() {
        assert_eq!([1.4, 1.41, 0.0996, 123.0, 9.91].map(tidy), [1.4, 1.5, 0.1, 130.0, 10.0]);
    }

    #[test]
    fn a_cycle_is_a_call_with_all_its_retries_and_patience_passes_down() -> Result<(), Error> {
        let model = Model::from_ron(
            r#"(services: {"api": (workers: 9, work: Fixed("1ms"), calls: [(to: "db")]), "db": (workers: 9, work: Fixed("1ms"))},
                clients: {
                    "web": (load: Poisson("500/s"), call: (to: "api", timeout: "2s", retry: (attempts: 3, backoff: (base: "1s")))),
                    "nightly": (load: Poisson("1/d"), call: (to: "api", timeout: "1h")),
                })"#,
        )?;
        // Three attempts of 2 s, with pauses of 1 s and 2 s.
        assert_eq!(Pace::new(&model, &nominal(&model), 1.0).cycle, 9.0);
        assert_eq!(patience(&model, &nominal(&model)), [2.0, 2.0]);
        Ok(())
    }
}
