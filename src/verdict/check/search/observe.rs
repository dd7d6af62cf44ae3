//! A simulated system's state, in the figures that the solver gives for an equilibrium.

use crate::{
    engines::{
        fixed_point::{nominal, visits},
        sim::{Ended, Engine, Requests, Served, clock::seconds},
        survey::{CallFigures, ClientFigures, Outages, ServiceFigures, Snapshot},
    },
    model::Model,
    verdict::lab::Testbed,
};

/// The looks at the gauges: a prime, so that they do not keep step with a schedule.
const LOOKS: u32 = 61;
/// The attempts that give a figure to about 1%, and the most cycles that are watched for them.
const ATTEMPTS: f64 = 40_000.0;
const MOST_CYCLES: f64 = 20.0;
/// With fewer calls than this, the nominal figures are the better ones.
const FEWEST_CALLS: f64 = 10.0;

/// The counts from time zero on.
struct Counts {
    time: f64,
    requests: Vec<Requests>,
    /// By client, the seconds that its successful requests took in all.
    waited: Vec<f64>,
    served: Vec<Served>,
    /// By call site: its calls, their attempts, and how they ended.
    sent: Vec<(u64, u64, Ended)>,
}

/// A service's means over the looks.
#[derive(Clone, Copy, Default)]
struct Gauges {
    busy: f64,
    queued: f64,
    slowdown: f64,
}

/// What was seen between two moments.
struct Seen<'a> {
    model: &'a Model,
    nominal: Snapshot,
    is_healthy: bool,
    before: Counts,
    after: Counts,
}

impl Counts {
    fn of(engine: &Engine<'_>) -> Self {
        Self {
            time: seconds(engine.now()),
            requests: engine.requests().collect(),
            waited: engine.waited().collect(),
            served: engine.served().collect(),
            sent: engine.sent().to_vec(),
        }
    }
}

/// Whether it `is_healthy` is for the judge to say. If a limit comes first, the figures are of the time until then.
pub(super) fn observe<'a>(mut testbed: Testbed<'a>, engine: &mut Engine<'a>, is_healthy: bool) -> Snapshot {
    let pace = testbed.pace;
    // A bad state may swing, with breakers that open and instances that restart.
    let least = if is_healthy { pace.settling } else { pace.cycle + engine.longest_absence() };
    let time = (ATTEMPTS / pace.attempts).min(MOST_CYCLES * pace.cycle).max(least);
    let before = Counts::of(engine);
    let mut gauges = vec![Gauges::default(); before.served.len()];
    for _ in 0..LOOKS {
        let _ = testbed.advance(engine, &[], time / f64::from(LOOKS));
        for (means, (seen, slowdown)) in gauges.iter_mut().zip(engine.served().zip(engine.slowdowns())) {
            means.busy += seen.busy() as f64 / f64::from(LOOKS);
            means.queued += seen.queued() as f64 / f64::from(LOOKS);
            means.slowdown += slowdown / f64::from(LOOKS);
        }
    }
    let mut after = Counts::of(engine);
    // A system that has outgrown the memory goes no further, so all of its run has to speak for it.
    let before = if after.time > before.time { before } else { Counts::of(&testbed.empty(0)) };
    after.time = after.time.max(before.time + 1e-9);
    let seen = Seen { model: testbed.model, nominal: nominal(testbed.model), is_healthy, before, after };
    let clients: Vec<ClientFigures> =
        (0..seen.nominal.clients.len()).map(|client| seen.client(client, testbed.scale)).collect();
    let unretried = seen.unretried();
    Snapshot {
        healthy: is_healthy,
        requests: clients.iter().map(|client| client.requests).sum(),
        goodput: clients.iter().map(|client| client.requests * client.success).sum(),
        services: (0..gauges.len()).map(|service| seen.service(service, gauges[service], unretried[service])).collect(),
        calls: (0..seen.nominal.calls.len()).map(|site| seen.call(site)).collect(),
        clients,
    }
}

impl Seen<'_> {
    fn time(&self) -> f64 {
        self.after.time - self.before.time
    }

    fn requests(&self, client: usize) -> Requests {
        self.after.requests[client].since(self.before.requests[client])
    }

    fn served(&self, service: usize) -> Served {
        self.after.served[service].since(self.before.served[service])
    }

    /// By service, the attempts a second that the requests which really came would make with no retries.
    fn unretried(&self) -> Vec<f64> {
        let came = (0..self.nominal.clients.len()).map(|client| self.requests(client).requests() as f64 / self.time());
        visits(self.model, &came.collect::<Vec<_>>())
    }

    fn client(&self, client: usize, scale: f64) -> ClientFigures {
        let seen = self.requests(client);
        let latency = (self.after.waited[client] - self.before.waited[client]) / seen.succeeded().max(1) as f64;
        let success = match seen.ended() {
            0 => f64::from(self.is_healthy),
            ended => (ended - seen.unserved()) as f64 / ended as f64,
        };
        // The model says it better than a count can, if no user is stuck: they ask again when they have an answer.
        let load = self.model.parts().clients[client].load;
        let is_steady = load.get_rate().is_some() || (self.is_healthy && seen.succeeded() > 0);
        let requests = if is_steady { scale * load.rate(latency) } else { seen.requests() as f64 / self.time() };
        ClientFigures { requests, success, latency }
    }

    fn service(&self, service: usize, gauges: Gauges, unretried: f64) -> ServiceFigures {
        let spec = self.model.service(service);
        let seen = self.served(service);
        let nominal = self.nominal.services[service];
        let time = self.time();
        let attempts = seen.attempts() as f64;
        let instances = (seen.serving() as f64).max(spec.instances.as_f64());
        let throughput = (seen.completed() + seen.cancelled()) as f64 / time;
        let hold = if throughput > 0.0 && gauges.busy > 0.0 { gauges.busy / throughput } else { nominal.hold };
        let growth = seen.queued() as f64 - self.before.served[service].queued() as f64;
        let grows = spec.queue.limit.is_none() && growth > 3.0 * (2.0 * attempts).sqrt();
        let leaving = (throughput + seen.dropped() as f64 / time).max(time.recip());
        let work = if nominal.attempts > 0.0 { nominal.cores / nominal.attempts } else { spec.work.mean() };
        ServiceFigures {
            attempts: attempts / time,
            amplification: self.amplification(seen, unretried),
            hold,
            cores: work * attempts / time,
            capacity: instances * spec.capacity(hold, work),
            busy: gauges.busy / (instances * spec.workers.as_f64()),
            response: nominal.response.max(hold),
            wait: if grows { f64::INFINITY } else { gauges.queued / leaving },
            rejected: seen.rejected() as f64 / attempts.max(1.0),
            slowdown: gauges.slowdown,
            outages: Outages {
                restarts: seen.restarts() as f64,
                elections: seen.elections() as f64,
                rebalances: seen.rebalances() as f64,
                ejections: seen.ejections() as f64,
            }
            .map(|count| count / time),
            redelivered: seen.redelivered() as f64 / attempts.max(1.0),
            tripped: seen.tripped() as f64 / (attempts + seen.blocked() as f64).max(1.0),
        }
    }

    /// Exactly 1 on a healthy day with no retries, or chance would pass for amplification.
    fn amplification(&self, seen: Served, unretried: f64) -> f64 {
        let has_retries = (0..self.nominal.services.len())
            .map(|service| self.served(service))
            .any(|seen| seen.retries() + seen.redelivered() > 0);
        if unretried == 0.0 || (self.is_healthy && !has_retries) {
            return 1.0;
        }
        let measured = seen.attempts() as f64 / self.time() / unretried;
        // With every request served, fewer attempts than usual can only be noise.
        if self.is_healthy && seen.cached() + seen.blocked() == 0 { measured.max(1.0) } else { measured }
    }

    fn call(&self, index: usize) -> CallFigures {
        let site = &self.model.graph().sites[index];
        let spec = self.model.call(site);
        let nominal = self.nominal.calls[index];
        let (calls_before, attempts_before, ended_before) = self.before.sent[index];
        let (calls_after, attempts_after, ended_after) = self.after.sent[index];
        let calls = (calls_after - calls_before) as f64;
        let missed = match spec.cache {
            Some(_) if self.is_healthy => nominal.missed,
            Some(_) => calls / (calls + self.served(site.to).cached() as f64).max(1.0),
            None => 1.0,
        };
        let attempts_per_call =
            ((attempts_after - attempts_before) as f64 / calls.max(1.0)).clamp(1.0, spec.attempts() as f64);
        let seen = CallFigures { rate: calls / self.time(), missed, attempts_per_call, ..nominal };
        let ended = ended_after.calls - ended_before.calls;
        let mean = |figure: fn(&Ended) -> f64| (figure(&ended_after) - figure(&ended_before)) / ended;
        let mean_time = mean(|ended| ended.time);
        if ended < FEWEST_CALLS || mean_time <= 0.0 {
            return seen;
        }
        let variation = (mean(|ended| ended.squares) / (mean_time * mean_time) - 1.0).max(0.0);
        // A copy that fails is not the end of a hedged call.
        let copies = if spec.hedge.is_some() { 2 } else { 1 };
        CallFigures { mean_time, variation, failing: mean(|ended| ended.failed).powi(copies), ..seen }
    }
}
