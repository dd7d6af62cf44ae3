//! Services: workers, their work, and how they answer.

use super::{Call, Named, Work, mechanisms::*};
use crate::base::units::{Count, Probability, Seconds};

part! {
    /// A pool of workers behind one queue.
    Service {
        /// The attempts that it serves at once. A model may leave it to one of its sources.
        workers: Count | default,
        /// Its own time for each.
        work: Work,
    } {
        /// Copies of it. The workers, the queue, the admission and the calls' defences are each one's own.
        instances(u64): Count = Count::new(1),
        /// The zones that they are spread over evenly. With none, the loss of a zone does not touch it.
        zones(u64): Option<Count> = None,
        /// Which of them gets an attempt.
        balancer(Balancer): Balancer = Balancer::RoundRobin,
        /// Takes one that keeps failing out of the balancer.
        ejection(Ejection): Option<Ejection> = None,
        /// A probe that restarts an instance when it fails.
        liveness(Probe): Option<Probe> = None,
        /// A probe that keeps an instance out of the balancer while it fails.
        readiness(Probe): Option<Probe> = None,
        /// How long a restart takes. Ten seconds by default.
        startup(Seconds): Seconds = Seconds::computed(10.0),
        /// How much longer it takes for an instance that keeps crashing.
        restart_backoff(RestartBackoff): Option<RestartBackoff> = None,
        /// Makes each instance a leader, which is replaced if its heartbeats are late.
        leader(Leader): Option<Leader> = None,
        /// The one of the model's machines whose cores it shares.
        machine: Option<String> => Option<&str> = None,
        /// How slow an instance is when it has just started.
        warm_up(WarmUp): Option<WarmUp> = None,
        /// Adds and removes instances with the load.
        autoscale(Autoscale): Option<Autoscale> = None,
        /// Makes its queue a broker's.
        consumer(Consumer): Option<Consumer> = None,
        /// How the work slows under load.
        slowdown(Slowdown): Slowdown = Slowdown::new(),
        /// The memory that each instance may use, past which it is killed.
        memory(Memory): Memory = Memory::new(),
        /// What is turned away before the queue.
        admission(Admission): Admission => &Admission = Admission::new(),
        /// Where attempts wait for a worker.
        queue(Queue): Queue = Queue::new(),
        /// The chance that an attempt fails after its own work, whatever the load.
        errors(Probability): Probability = Probability::default(),
        /// The further chance of an error that no caller retries, at any layer, such as a bad request.
        permanent_errors(Probability): Probability = Probability::default(),
        /// The worker time that each rejection at a full queue, or by `admission`, costs.
        reject_cost(Seconds): Seconds = Seconds::ZERO,
        /// The worker time, as for logging, that an attempt costs on top if it fails or its caller has left.
        error_cost(Seconds): Seconds = Seconds::ZERO,
        /// How long its rejections ask callers to stay away.
        retry_after(Seconds): Option<Seconds> = None,
        /// The calls that each attempt makes, in order, after its own work.
        calls: Vec<Call> => &[Call] = Vec::new(),
        pools: Named<ConnectionPool> = Named::default(),
        /// What it answers when one of its calls has failed.
        on_failure(OnFailure): OnFailure = OnFailure::Error,
        /// Kinds of request with their own work and calls.
        endpoints: Named<Endpoint> => Vec<(&str, &Endpoint)> = Named::default(),
        /// Whether a worker is held during the calls, their retries and backoff included. True by default.
        blocking(bool): bool = true,
        /// Whether an attempt stops as soon as its caller leaves. False by default.
        cancels(bool): bool = false,
        /// Whether it speaks a database's protocol, whose requests a mesh in the sources does not see or retry.
        store(bool): bool = false,
    }
}

impl Service {
    /// A service that works on `workers` attempts at once, behind an unbounded first-in, first-out queue.
    pub fn new(workers: u64, work: Work) -> Self {
        Self::with_defaults(Count::new(workers), work)
    }

    /// Adds a call, made after the own work and any earlier calls.
    pub fn call(mut self, call: Call) -> Self {
        self.calls.push(call);
        self
    }

    /// Adds a kind of request that shares the workers.
    pub fn endpoint(mut self, name: impl Into<String>, endpoint: Endpoint) -> Self {
        self.endpoints.insert(name.into(), endpoint);
        self
    }

    /// Makes its calls to the named service wait for one of each instance's connections.
    pub fn pool(mut self, callee: impl Into<String>, pool: ConnectionPool) -> Self {
        self.pools.insert(callee.into(), pool);
        self
    }

    /// Puts it on the model's machine of this name.
    pub fn machine(self, name: impl Into<String>) -> Self {
        Self { machine: Some(name.into()), ..self }
    }

    /// Those of every instance together.
    pub(crate) fn all_workers(&self) -> f64 {
        self.workers.as_f64() * self.instances.as_f64()
    }

    /// The attempts a second that one instance can serve if each holds a worker for `hold`, of which `work` needs a core.
    pub(crate) fn capacity(&self, hold: f64, work: f64) -> f64 {
        (self.workers.as_f64() / hold).min(self.slowdown.cores.map_or(f64::INFINITY, |cores| cores.get() / work))
    }

    /// Whether it is a proxy's layer or a pool, and does no work.
    pub(crate) fn only_passes_on(&self) -> bool {
        self.work.mean() == 0.0
            && !self.calls.is_empty()
            && self.endpoints.values().all(|endpoint| endpoint.work.is_none())
    }

    /// Its instances in the zone that has the most.
    pub(crate) fn in_one_zone(&self) -> Option<u64> {
        self.zones.map(|zones| self.instances.get().div_ceil(zones.get().max(1)))
    }

    /// Whether it can refuse an attempt.
    pub(crate) fn rejects(&self) -> bool {
        Self::MECHANISMS.iter().any(|mechanism| (mechanism.answers_at_once)(self))
    }
}
