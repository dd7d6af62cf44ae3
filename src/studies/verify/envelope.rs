//! Bounds that hold for every equilibrium of every model in a box.
//!
//! Suppose that every attempt fails, so that every retry is made. No equilibrium has more load than that. That load
//! bounds the waits, the waits bound the failures, and those bound the retries, perhaps more tightly than before. Each
//! round is still an upper bound on every equilibrium, so if one shows all clients healthy there is no bad state.
//!
//! Each setting is taken at whichever end is worse where it is used. Failures are added as if they never overlapped,
//! and retries as if a failure always repeated. Tails come from two moments, by Markov's and Cantelli's inequalities,
//! which hold for any shape. The moments of a wait come from the solver's own queue formulas, with the most variable
//! arrivals and work that the box allows, so these are bounds on the analytic model and not on a real queue. Nothing is credited to a pool capping its callee, or to work that is dropped or cancelled.

use crate::{
    base::units::{Count, Seconds},
    engines::{
        fixed_point::{most_attempts, share_slower_than},
        formula::erlang::Occupancy,
    },
    model::{Caller, Load, Model, Order, Work, or_never},
};

const MOST_ROUNDS: usize = 60;

/// The two extreme corners of a box. They differ only in numbers.
pub(super) struct Corners {
    pub low: Model,
    pub high: Model,
}

/// Upper bounds, by service and by client.
pub(super) struct Envelope {
    pub utilization: Vec<f64>,
    pub failure: Vec<f64>,
    /// Whether the very first round, with every retry made, had every service under capacity.
    pub fits_worst_case: bool,
}

/// Upper bounds on the mean and the root mean square of a time. Both add up over stages, however those are correlated.
#[derive(Clone, Copy, Default)]
struct Time {
    mean: f64,
    rms: f64,
}

#[derive(Clone, Copy)]
struct Station {
    work: Work,
    calls: Time,
    wait: Time,
    /// The mean and variance of the wait behind a full queue, if no attempt waits longer.
    longest_wait: Option<(f64, f64)>,
    rejected: f64,
    errors: f64,
    utilization: f64,
}

/// `a × b`, where nothing times no limit is nothing.
fn product(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

impl Time {
    fn exceeds(self, limit: f64) -> f64 {
        match self.rms {
            _ if self.mean == 0.0 || limit == f64::INFINITY => 0.0,
            rms => (self.mean / limit).min((rms / limit).powi(2)).min(1.0),
        }
    }
}

impl Station {
    fn own_time(&self) -> Time {
        let spread = match self.work {
            Work::Fixed(_) => 1.0,
            Work::Exponential(_) => 2f64.sqrt(),
            Work::LogNormal { p50, p99 } => (Work::log_deviation(p50, p99).powi(2) / 2.0).exp(),
        };
        Time { mean: self.work.mean(), rms: self.work.mean() * spread }
    }

    fn response(&self) -> Time {
        let parts = [self.own_time(), self.wait, self.calls];
        Time { mean: parts.iter().map(|part| part.mean).sum(), rms: parts.iter().map(|part| part.rms).sum() }
    }

    /// To be late, the work, the wait or the calls must overrun its part of the limit, however that is divided.
    fn late(&self, limit: f64) -> f64 {
        const PARTS: u32 = 8;
        if limit == f64::INFINITY || limit <= 0.0 {
            return f64::from(limit <= 0.0);
        }
        let part = |count: u32| limit * f64::from(count) / f64::from(PARTS);
        let waits = |time: f64| {
            let behind_full = self.longest_wait.filter(|&(mean, _)| time > mean);
            behind_full
                .map_or(1.0, |(mean, variance)| variance / (variance + (time - mean).powi(2)))
                .min(self.wait.exceeds(time))
        };
        let with_work = |work: u32| {
            let rest = (0..=PARTS - work).map(|wait| waits(part(wait)) + self.calls.exceeds(part(PARTS - work - wait)));
            // Below its median, a wider log-normal is not the slower one.
            Some(share_slower_than(self.work, part(work))).filter(|&late| late < 0.5).unwrap_or(1.0)
                + rest.fold(1.0, f64::min)
        };
        (1..PARTS).map(with_work).fold(1.0, f64::min)
    }
}

impl Corners {
    /// Bounds for every load up to `scale` times the model's, tightened until they are `enough` or stop improving.
    pub fn envelope(&self, scale: f64, enough: impl Fn(&Envelope) -> bool) -> Option<Envelope> {
        let graph = self.high.graph();
        let unknown = Time { mean: f64::INFINITY, rms: f64::INFINITY };
        let station = |service| {
            let work = self.slowest_work(service);
            Station {
                work,
                calls: unknown,
                wait: unknown,
                longest_wait: None,
                rejected: 1.0,
                errors: 1.0,
                utilization: f64::INFINITY,
            }
        };
        let mut stations: Vec<Station> = (0..graph.order.len()).map(station).collect();
        let mut failing = vec![1.0; graph.sites.len()];
        let per_request = self.most_per_request();
        let mut fits_worst_case = None;
        for _ in 0..MOST_ROUNDS {
            let rates = self.rates(scale, &failing);
            let before = failing.clone();
            for &service in graph.order.iter().rev() {
                stations[service] = self.station(service, rates[service], per_request[service], &stations, &failing);
                for &site in &graph.incoming[service] {
                    failing[site] = self.failing(site, &stations[service]).min(failing[site]);
                }
            }
            let utilization: Vec<f64> = stations.iter().map(|station| station.utilization).collect();
            let fits_worst_case = *fits_worst_case.get_or_insert(utilization.iter().all(|&used| used < 1.0));
            let failure =
                (0..self.high.parts().clients.len()).map(|client| self.failure(client, &stations, failing[client]));
            let envelope = Envelope { utilization, failure: failure.collect(), fits_worst_case };
            if enough(&envelope) {
                return Some(envelope);
            } else if failing.iter().zip(before).all(|(now, before)| *now > before * 0.999 - 1e-12) {
                break;
            }
        }
        None
    }

    /// For each service, the most attempts that one request can cause there, over all paths.
    fn most_per_request(&self) -> Vec<f64> {
        let graph = self.high.graph();
        let mut most = vec![0.0; graph.order.len()];
        for &service in &graph.order {
            let through = graph.incoming[service].iter().map(|&site| &graph.sites[site]).map(|site| {
                let call = self.high.call(site);
                site.caller.service().map_or(1.0, |caller| most[caller])
                    * call.count.get().ceil()
                    * call.attempts() as f64
            });
            most[service] = through.sum();
        }
        most
    }

    /// The most that any path multiplies attempts by, which bounds every service's mix of paths.
    pub fn amplification(&self) -> f64 {
        let graph = self.high.graph();
        let mut most = vec![0.0; graph.order.len()];
        for &service in &graph.order {
            let sites = graph.incoming[service].iter().map(|&site| &graph.sites[site]);
            let through = sites.map(|site| {
                site.caller.service().map_or(1.0, |caller| most[caller]) * most_attempts(self.high.call(site), 0.0)
            });
            most[service] = through.fold(0.0, f64::max);
        }
        most.into_iter().fold(0.0, f64::max)
    }

    /// Work that is at least as slow, on average and in its upper tail, as any in the box.
    fn slowest_work(&self, service: usize) -> Work {
        match (self.low.service(service).work, self.high.service(service).work) {
            (Work::LogNormal { p50: least, .. }, Work::LogNormal { p50, p99 }) if least < p50 => {
                Work::log_normal(p50, Seconds::computed(p99.as_secs() * p50.as_secs() / least.as_secs()))
            }
            (_, work) => work,
        }
    }

    fn attempts(&self, site: usize, failing: f64) -> f64 {
        let call = self.high.call(&self.high.graph().sites[site]);
        (1.0 + (call.attempts() - 1) as f64 * failing).min(most_attempts(call, 0.0))
    }

    fn rates(&self, scale: f64, failing: &[f64]) -> Vec<f64> {
        let graph = self.high.graph();
        let mut rates = vec![0.0; graph.order.len()];
        for &service in &graph.order {
            for &index in &graph.incoming[service] {
                let site = &graph.sites[index];
                let calling = match site.caller {
                    Caller::Service(caller, _) => rates[caller],
                    Caller::Client(client) => {
                        match (self.low.parts().clients[client].load, self.high.parts().clients[client].load) {
                            (Load::Users { think, .. }, Load::Users { count, .. }) => {
                                scale * Load::Users { count, think }.rate(0.0)
                            }
                            (_, load) => scale * load.rate(0.0),
                        }
                    }
                };
                rates[service] += calling * self.high.call(site).count.get() * self.attempts(index, failing[index]);
            }
        }
        rates
    }

    /// How long the calls from one site take together.
    fn calling(&self, site: usize, callee: &Station, failing: f64) -> Time {
        let call = self.high.call(&self.high.graph().sites[site]);
        let response = callee.response();
        let timeout = call.patience();
        let retries = (call.attempts() - 1) as f64;
        let pause = call.retries().map_or(0.0, |retry| retry.pause(call.attempts() - 1).1);
        let bound = |one: f64, chance: f64| {
            let further = product(chance * retries, timeout).min(product(retries, one));
            (one.min(timeout) + further + chance * retries * pause).min(or_never(call.deadline))
        };
        let count = call.count.get();
        let count_rms = (count * count
            + 0.25
                * f64::from(count != self.low.call(&self.low.graph().sites[site]).count.get() || count.fract() > 0.0))
        .sqrt();
        Time {
            mean: product(count, bound(response.mean, failing)),
            rms: product(count_rms, bound(response.rms, failing.sqrt())),
        }
    }

    fn station(&self, service: usize, rate: f64, per_request: f64, stations: &[Station], failing: &[f64]) -> Station {
        let graph = self.high.graph();
        let least = self.low.service(service);
        let most = self.high.service(service);
        let mut station = Station { calls: Time::default(), errors: most.errors.get(), ..stations[service] };
        for site in graph.outgoing[service].clone() {
            let time = self.calling(site, &stations[graph.sites[site].to], failing[site]);
            station.calls = Time { mean: station.calls.mean + time.mean, rms: station.calls.rms + time.rms };
            station.errors += self.high.call(&graph.sites[site]).count.get() * failing[site];
        }
        let own_time = station.own_time();
        let held = if most.blocking { station.calls } else { Time::default() };
        let hold = (own_time.mean + held.mean).max(1e-15);
        let workers = least.workers.as_f64();
        let work_noise = ((own_time.rms + held.rms) / hold).powi(2) - 1.0;
        let noise = ((per_request + work_noise) / 2.0).max(1.0);
        let rejecting = rate * station.rejected * most.reject_cost.as_secs() / workers;
        let used = product(rate, hold) / workers + rejecting;
        if !used.is_finite() || !noise.is_finite() {
            return station;
        }

        let gap = hold / workers / (1.0 - rejecting).max(0.0);
        let places = |limit: Option<Count>| limit.map_or(f64::INFINITY, Count::as_f64);
        let is_fifo = most.queue.order == Order::Fifo;
        let room = places(most.queue.limit) + 1.0;
        // Waiting places go to abandoned attempts too, and noise makes them count for less.
        station.rejected =
            least.queue.limit.map_or(0.0, |limit| Occupancy::new(workers, limit.as_f64() / noise, used.ln()).full);
        let behind_full = (room + noise) * gap;
        let spread = (room + noise) * (work_noise.max(1.0) * gap).powi(2);
        station.longest_wait = (is_fifo && behind_full.is_finite()).then_some((behind_full, spread));
        station.wait = Time {
            mean: behind_full,
            rms: if is_fifo { (behind_full.powi(2) + spread).sqrt() } else { f64::INFINITY },
        };
        if used < 1.0 {
            let waits = Occupancy::new(workers, f64::INFINITY, used.ln()).waits;
            let typical = gap * noise * (1.0 + 1.0 / (1.0 - used));
            let square = 2.0 * waits / if is_fifo { 1.0 } else { 1.0 - used };
            station.wait = Time {
                mean: station.wait.mean.min(product(waits, typical)),
                rms: station.wait.rms.min(product(square.sqrt(), typical)),
            };
        } else if !is_fifo {
            station.wait.mean = f64::INFINITY;
        }
        Station { utilization: used, ..station }
    }

    /// The chance that an attempt from this site fails.
    fn failing(&self, index: usize, callee: &Station) -> f64 {
        let site = &self.low.graph().sites[index];
        let call = self.low.call(site);
        let needed = self.high.service(site.to).queue.min_time_left;
        if needed.is_some() && call.inherit_deadline {
            // The time left could be anything, and so could the share that is dropped.
            return 1.0;
        }
        (callee.rejected + callee.errors + callee.late(call.patience() - needed.map_or(0.0, Seconds::as_secs))).min(1.0)
    }

    fn failure(&self, client: usize, stations: &[Station], failing: f64) -> f64 {
        let site = &self.high.graph().sites[client];
        let count = self.high.call(site).count.get();
        let within = or_never(self.low.parts().clients[client].within);
        count * (failing + stations[site.to].late(within / count.ceil().max(1.0)))
    }
}
