//! The values of one call.

use super::{At, services::work};
use crate::{
    error::Error,
    model::{Attempts, Breaker, Budget, Call, Failure, Fallback, MOST_ATTEMPTS, Retry, Trip},
};

const MOST_CALLS_PER_ATTEMPT: f64 = 1e6;
const MOST_IN_PARALLEL: f64 = 1e4;

pub(super) fn call(at: &At, call: &Call) -> Result<(), Error> {
    at.time_limit(call.timeout, "timeout")?;
    at.time_limit(call.deadline, "deadline")?;
    at.time(call.round_trip, "round_trip")?;
    at.within(call.count.get() <= MOST_CALLS_PER_ATTEMPT, "count", "1,000,000 calls per attempt")?;
    at.within(!call.parallel || call.count.get() <= MOST_IN_PARALLEL, "count", "10,000 calls in parallel")?;
    at.count(call.concurrency, "concurrency", u64::MAX)?;
    at.count(call.need, "need", u64::MAX)?;
    if let Some(need) = call.need {
        at.ensure(call.parallel, "need", "this is for calls that are made together; add `parallel: true`")?;
        at.ensure(need.as_f64() <= call.count.get(), "need", "it needs more answers than `count` asks for")?;
    }
    if let Some(fallback) = call.fallback {
        at.ensure(!call.parallel, "fallback", "a parallel call has no fallback; make it `optional`, or lower `need`")?;
        at.ensure(!call.optional, "fallback", "an optional call needs no fallback; keep one of the two")?;
        if let Fallback::Local(local) = fallback {
            work(at, local, "fallback")?;
        }
    }
    if let Some(cache) = call.cache {
        at.count(cache.keys, "cache.keys", u64::MAX)?;
        at.period(cache.ttl, "cache.ttl")?;
        at.time(cache.serve_stale, "cache.serve_stale")?;
        at.within(cache.skew.get() <= 10.0, "cache.skew", "10")?;
    }
    if let Some(hedge) = call.hedge {
        at.ensure(
            call.retries().is_none(),
            "hedge",
            "a call retries or hedges, not both; a failed hedge sends the next",
        )?;
        at.time(hedge.after, "hedge.after")?;
        at.count(hedge.attempts, "hedge.attempts", 100)?;
        hedge.budget.map_or(Ok(()), |own| budget(&at.below("hedge.budget"), own))?;
    }
    call.breaker.map_or(Ok(()), |own| breaker(&at.below("breaker"), own))?;
    call.retry.as_ref().map_or(Ok(()), |own| retry(&at.below("retry"), own))
}

fn retry(at: &At, retry: &Retry) -> Result<(), Error> {
    at.ensure(retry.attempts.get() > 0, "attempts", "attempts include the first one; write 1 for no retries")?;
    if retry.attempts == Attempts::UNLIMITED {
        let pauses = retry.backoff.is_some_and(|backoff| backoff.before(1) >= 1e-6);
        let message =
            "with no backoff, unlimited attempts could loop while no time passes; add one, or retry only `Timeout`";
        at.ensure(pauses || retry.on.iter().all(|&failure| failure == Failure::Timeout), "attempts", message)?;
    } else {
        at.within(retry.attempts.get() <= MOST_ATTEMPTS, "attempts", "1,000 attempts; for none, write \"unlimited\"")?;
    }
    at.period(retry.window, "window")?;
    at.within(retry.cost.get() <= 1e3, "cost", "1,000 times the work")?;
    if let Some(backoff) = retry.backoff {
        at.time(backoff.base, "backoff.base")?;
        at.time(backoff.cap, "backoff.cap")?;
        let message = "a factor below 1 would shorten each wait; write 1 for a constant wait";
        at.ensure(backoff.factor.get() >= 1.0, "backoff.factor", message)?;
    }
    retry.budget.map_or(Ok(()), |own| budget(&at.below("budget"), own))
}

fn budget(at: &At, budget: Budget) -> Result<(), Error> {
    let message = "a bucket of no tokens never allows a retry; write 1 or more, or set `attempts: 1`";
    match budget {
        Budget::Ratio { burst, .. } => at.ensure(burst.get() > 0, "burst", message),
        Budget::Grpc { max_tokens, .. } => at.ensure(max_tokens.get() > 0, "max_tokens", message),
        Budget::Aws { tokens, cost, timeout_cost } => {
            at.ensure(tokens.get() > 0, "tokens", message)?;
            at.count(cost, "cost", u64::MAX)?;
            at.count(timeout_cost, "timeout_cost", u64::MAX)
        }
        Budget::Window { window, .. } => at.period(window, "window"),
        Budget::InFlight { .. } => Ok(()),
    }
}

fn breaker(at: &At, breaker: Breaker) -> Result<(), Error> {
    at.period(breaker.open_for, "open_for")?;
    at.count(breaker.probes, "probes", 1_000_000)?;
    let failures = match breaker.trip {
        Trip::Consecutive(failures) => return at.count(failures, "trip", 1_000_000),
        Trip::OverTime { failures, window, .. } => at.period(window, "trip.window").map(|()| failures),
        Trip::OverCalls { failures, calls, .. } => at.count(calls, "trip.calls", 100_000).map(|()| failures),
    }?;
    at.ensure(failures.get() > 0.0, "trip.failures", "at 0% it would always be open; try \"50%\"")
}
