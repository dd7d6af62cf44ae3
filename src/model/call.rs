//! Calls: how long a caller waits, how many it makes, and what it does when one has failed for good.

use serde::{Deserialize, Serialize};

use super::{Breaker, Budget, Cache, Layer, Retry, Work};
use crate::units::{Count, Factor, Seconds};

/// Attempts beyond this many are not followed by the solver.
pub(crate) const MOST_ATTEMPTS: u64 = 1000;

part! {
    /// A call to a service, with its timeouts and retries.
    Call { to: String } {
        name: Option<String> = None,
        endpoint: Option<String> = None,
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
        /// How many of its parallel calls must succeed, if not all. The rest are then left.
        need(u64): Option<Count> = None,
        /// Whether the caller goes on as if nothing had happened when the call fails.
        optional(bool): bool = false,
        /// Answers calls without making them.
        cache(Cache): Option<Cache> = None,
        /// What to do when an attempt fails.
        retry(Retry): Option<Retry> = None,
        /// Further attempts that do not wait for the first to fail.
        hedge(Hedge): Option<Hedge> = None,
        /// Stops calling for a while after too many failures.
        breaker(Breaker): Option<Breaker> = None,
        /// The most attempts that one caller waits for at once: a bulkhead. Any more fail without being sent.
        concurrency(u64): Option<Count> = None,
        /// What the caller does in place of a call that has failed. Its answer is then degraded.
        fallback(Fallback): Option<Fallback> = None,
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

    /// The retry policy, if it can ever retry.
    pub(crate) fn retries(&self) -> Option<&Retry> {
        self.retry.as_ref().filter(|retry| retry.attempts.get() > 1 && !retry.on.is_empty())
    }

    /// Whether no count ends its retries.
    pub(crate) fn has_unlimited_attempts(&self) -> bool {
        self.retries().is_some_and(|retry| retry.attempts == super::Attempts::UNLIMITED)
    }

    /// Whether nothing at all ends them.
    pub(crate) fn retries_for_ever(&self) -> bool {
        self.has_unlimited_attempts()
            && self.deadline.is_none()
            && self.retries().is_some_and(|retry| retry.window.is_none() && retry.budget.is_none())
    }

    /// Whether its breaker can stay half open for good. It then lets only some of the parallel calls through, the rest
    /// fail at once, and the probes are left before they can succeed.
    pub(crate) fn can_starve_probes(&self) -> bool {
        self.breaker.is_some() && self.parallel && self.count.get() > 1.0
    }

    /// The most attempts, hedges included, as far as any analysis follows them.
    pub(crate) fn attempts(&self) -> u64 {
        let hedged = self.hedge.map_or(1, |hedge| hedge.attempts.get());
        self.retries().map_or(hedged, |retry| retry.attempts.get().min(MOST_ATTEMPTS))
    }

    /// The longest that a whole call can take, in seconds; infinite if nothing ends it.
    pub(crate) fn longest(&self) -> f64 {
        let retries = if self.has_unlimited_attempts() { f64::INFINITY } else { (self.attempts() - 1) as f64 };
        let backoff = self.retries().and_then(|retry| retry.backoff);
        let each = or_never(self.timeout) + backoff.map_or(0.0, |backoff| backoff.extremes(self.attempts() - 1).1);
        ((1.0 + retries) * each).min(or_never(self.deadline))
    }

    /// What the caller does itself if the call fails.
    pub(crate) fn fallback_work(&self) -> Option<Work> {
        if let Fallback::Local(work) = self.fallback? { Some(work) } else { None }
    }

    /// The budget for retries or for hedges.
    pub(crate) fn budget(&self) -> Option<Budget> {
        self.retries().map_or(self.hedge.and_then(|hedge| hedge.budget), |retry| retry.budget)
    }

    /// The longest that the caller waits for one attempt, in seconds; infinite if it never leaves.
    pub(crate) fn patience(&self) -> f64 {
        or_never(self.timeout).min(or_never(self.deadline))
    }
}

/// An optional time limit in seconds, infinite if there is none.
pub(crate) fn or_never(limit: Option<Seconds>) -> f64 {
    limit.map_or(f64::INFINITY, Seconds::as_secs)
}

part! {
    /// Copies of a call that are sent while the first is still out. The first good answer wins, and a failure sends the
    /// next copy at once.
    #[derive(Copy)]
    Hedge { after: Seconds } {
        /// The most copies, the first included. Two by default.
        attempts(u64): Count = Count::new(2),
        /// A cap on further copies across calls.
        budget(Budget): Option<Budget> = None,
    }
}

impl Hedge {
    /// Sends a further copy each time this long has passed with no answer.
    pub fn after(delay: Seconds) -> Self {
        Self::with_defaults(delay)
    }
}

/// What a service does in place of a call that has failed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fallback {
    /// This work, on its own workers.
    #[non_exhaustive]
    Local(Work),
    /// The next of its calls, which is otherwise not made.
    NextCall,
}

impl Fallback {
    /// This work, on its own workers.
    pub fn local(work: Work) -> Self {
        Self::Local(work)
    }
}
