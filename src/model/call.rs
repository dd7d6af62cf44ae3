//! Calls from a client or a service, with every mechanism that a caller can put around one.

use super::{Layer, mechanisms::*};
use crate::base::{
    notation::tree::{Children, Composite, Node},
    units::{Count, Factor, Seconds},
};

part! {
    /// A call to a service, with its timeouts and retries.
    Call {
        /// The service that is called.
        to: String => &str,
    } {
        /// What tells it from another call to the same service.
        name: Option<String> => Option<&str> = None,
        /// Which of the service's endpoints is called.
        endpoint: Option<String> => Option<&str> = None,
        policy: Vec<Layer> = Vec::new(),
        /// How long the caller waits for each attempt, queueing included.
        timeout(Seconds): Option<Seconds> = None,
        /// How long the caller waits for the whole call: all attempts and all backoff.
        deadline(Seconds): Option<Seconds> = None,
        /// Whether the call also ends when the calling service's own caller leaves.
        inherit_deadline(bool): bool = false,
        /// The time on the network for each attempt, there and back.
        round_trip(Seconds): Seconds = Seconds::ZERO,
        /// Calls per attempt. 2.3 means two, and a third 30% of the time.
        count(Factor): Factor = Factor::computed(1.0),
        /// Whether those calls start together, and with those of the neighbouring calls that are parallel too.
        parallel(bool): bool = false,
        /// Whether it waits for the parallel calls before it, and starts together only with those after it.
        new_group(bool): bool = false,
        /// How many of its parallel calls must succeed, if not all. The rest are then left.
        need(u64): Option<Count> = None,
        /// Whether the caller goes on as if nothing had happened when the call fails.
        optional(bool): bool = false,
        /// Answers calls without making them.
        cache(Cache): Option<Cache> = None,
        /// What to do when an attempt fails.
        retry(Retry): Option<Retry> => Option<&Retry> = None,
        /// Further attempts that do not wait for the first to fail.
        hedge(Hedge): Option<Hedge> = None,
        /// Stops calling for a while after too many failures.
        breaker(Breaker): Option<Breaker> = None,
        /// The most attempts that one caller waits for at once: a bulkhead. Any more fail without being sent.
        concurrency(u64): Option<Count> = None,
        /// What the caller does in place of a call that has failed. Its answer is then degraded.
        fallback(Fallback): Option<Fallback> = None,
        /// Whether the caller's liveness probe makes this call too, and fails without a good answer in time.
        in_liveness(bool): bool = false,
        /// The same for its readiness probe.
        in_readiness(bool): bool = false,
    }
}

/// How a policy's call is laid under a caller's own.
impl Call {
    /// Whether it decides which attempts are sent. A policy below it then has to be a layer of its own, whose retries it
    /// does not see.
    pub(crate) fn governs_its_attempts(&self) -> bool {
        self.retries().is_some() || self.hedge.is_some() || self.breaker.is_some() || self.concurrency.is_some()
    }

    /// With the rules for each attempt taken from `policy`. Every field is named, so that a new one has to take a side. One
    /// that comes from the policy also belongs in [`Self::governs_its_attempts`].
    pub(crate) fn with_attempts_as_in(self, policy: Self) -> Self {
        Self {
            timeout: policy.timeout,
            retry: policy.retry,
            hedge: policy.hedge,
            breaker: policy.breaker,
            concurrency: policy.concurrency,
            to: self.to,
            name: self.name,
            endpoint: self.endpoint,
            policy: self.policy,
            deadline: self.deadline,
            inherit_deadline: self.inherit_deadline,
            round_trip: self.round_trip,
            count: self.count,
            parallel: self.parallel,
            new_group: self.new_group,
            need: self.need,
            optional: self.optional,
            cache: self.cache,
            fallback: self.fallback,
            in_liveness: self.in_liveness,
            in_readiness: self.in_readiness,
        }
    }
}

impl Call {
    /// One call to the named service, with no timeout and no retry.
    pub fn to(service: impl Into<String>) -> Self {
        Self::with_defaults(service.into())
    }

    /// Names the call, which tells two calls to one service apart.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Calls this one of the service's endpoints.
    pub fn endpoint(self, name: impl Into<String>) -> Self {
        Self { endpoint: Some(name.into()), ..self }
    }

    /// The segment that names this call in a path.
    pub(crate) fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.to)
    }
}

impl Composite for Vec<Call> {
    fn parts(&mut self) -> Children<'_> {
        self.iter_mut().map(|call| (call.label().to_owned(), call as &mut dyn Node)).collect()
    }

    fn unset() -> Option<Self> {
        Some(Self::new())
    }
}
