//! Services: workers, their work, and how they answer.

use serde::{Deserialize, Serialize};

use super::{Admission, Autoscale, Balancer, Call, Consumer, Ejection, Named, Probe, Queue, Slowdown, WarmUp, Work};
use crate::units::{Count, Probability, Seconds};

part! {
    /// A pool of workers behind one queue.
    Service { workers: Count, work: Work } {
        /// Copies of it. The workers, the queue, the admission and the calls' defences are each one's own.
        instances(u64): Count = Count::new(1),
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
        /// How slow an instance is when it has just started.
        warm_up(WarmUp): Option<WarmUp> = None,
        /// Adds and removes instances with the load.
        autoscale(Autoscale): Option<Autoscale> = None,
        /// Makes its queue a broker's.
        consumer(Consumer): Option<Consumer> = None,
        /// How the work slows under load.
        slowdown(Slowdown): Slowdown = Slowdown::new(),
        /// What is turned away before the queue.
        admission(Admission): Admission = Admission::new(),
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
        calls: Vec<Call> = Vec::new(),
        /// What it answers when one of its calls has failed.
        on_failure(OnFailure): OnFailure = OnFailure::Error,
        endpoints: Named<Endpoint> = Named::default(),
        /// Whether a worker is held during the calls, their retries and backoff included. True by default.
        blocking(bool): bool = true,
        /// Whether an attempt stops as soon as its caller leaves. False by default.
        cancels(bool): bool = false,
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

    /// Those of every instance together.
    pub(crate) fn all_workers(&self) -> f64 {
        self.workers.as_f64() * self.instances.as_f64()
    }

    /// The most instances that there can be.
    pub(crate) fn most_instances(&self) -> f64 {
        self.autoscale.map_or(self.instances, |autoscale| autoscale.max).as_f64()
    }

    /// The instances that are left with as many ejected as may be.
    pub(crate) fn fewest_serving(&self) -> f64 {
        let instances = self.instances.as_f64();
        (instances - self.ejection.map_or(0.0, |ejection| (ejection.most.get() * instances).floor().max(1.0))).max(1.0)
    }

    /// The attempts a second that one instance can serve if each holds a worker for `hold`, of which `work` needs a core.
    pub(crate) fn capacity(&self, hold: f64, work: f64) -> f64 {
        (self.workers.as_f64() / hold).min(self.slowdown.cores.map_or(f64::INFINITY, |cores| cores.as_f64() / work))
    }

    /// The probes that wait behind requests, and so can fail from load alone.
    pub(crate) fn queued_probes(&self) -> impl Iterator<Item = Probe> {
        self.liveness.into_iter().chain(self.readiness).filter(|probe| !probe.own_worker)
    }

    /// The work for an attempt of this call.
    pub(crate) fn work_for(&self, call: &Call) -> Work {
        self.endpoint_for(call).and_then(|endpoint| endpoint.work).unwrap_or(self.work)
    }

    /// Whether an attempt of `incoming` makes the call `own`.
    pub(crate) fn makes(&self, incoming: &Call, own: &Call) -> bool {
        let names = self.endpoint_for(incoming).and_then(|endpoint| endpoint.calls.as_ref());
        names.is_none_or(|names| names.iter().any(|name| name == own.label()))
    }

    fn endpoint_for(&self, call: &Call) -> Option<&Endpoint> {
        self.endpoints.get(call.endpoint.as_ref()?)
    }

    /// The share of attempts that come through their own work with no error.
    pub(crate) fn spared(&self) -> f64 {
        (1.0 - self.errors.get()) * (1.0 - self.permanent_errors.get())
    }

    /// Whether it can refuse an attempt.
    pub(crate) fn rejects(&self) -> bool {
        let Queue { limit, min_time_left, max_wait, .. } = self.queue;
        limit.is_some() || min_time_left.is_some() || max_wait.is_some() || self.admission != Admission::new()
    }
}

part! {
    /// A kind of request with its own work and calls, which shares a service's workers with the others.
    #[derive(Default)]
    Endpoint {} {
        /// In place of the service's.
        work(Work): Option<Work> = None,
        calls: Option<Vec<String>> = None,
    }
}

impl Endpoint {
    /// With the service's work, and all of its calls.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes only the service's calls with these names.
    pub fn calls(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { calls: Some(names.into_iter().map(Into::into).collect()), ..self }
    }
}

/// What a service answers when one of its calls has failed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum OnFailure {
    /// An error.
    Error,
    /// A rejection if that is how the call ended, and otherwise an error.
    PassRejection,
    /// An error that no caller retries, so that retries stay at this layer.
    DoNotRetry,
}
