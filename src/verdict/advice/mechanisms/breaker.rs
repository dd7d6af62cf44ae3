//! Circuit breakers.

use super::prelude::*;
use crate::engines::{fixed_point::share_slower_than, formula::false_trip_interval};

pub(super) fn false_trips(facts: &Facts<'_>, call @ CallAt { spec, caller, callee, .. }: CallAt<'_>) -> Flaw {
    /// The share that fails on a poor day, when a breaker should still stay closed.
    const POOR_DAY: f64 = 0.05;
    let Trip::Consecutive(run) = spec.breaker?.trip else { return None };
    let usual = 1.0 - callee.spec.spared() * (1.0 - share_slower_than(callee.spec.work_for(spec), spec.patience()));
    let failing = Probability::computed(usual.max(POOR_DAY));
    let rate = Rate::computed(facts.calls[call.index] / call.processes);
    let interval = false_trip_interval(rate, failing, run.get()).ok()?.filter(|time| time.as_secs() < 86_400.0)?;
    let message = format!(
        "At {rate}, with {failing} failing at random, {run} in a row open the breaker from {caller} to {callee} every \
         {interval}. So does a blip of {}.",
        Seconds::computed(run.as_f64() / rate.as_per_second())
    );
    let advice = "Trip on a share of failures over a window: OverTime(failures: \"50%\", window: \"10s\").";
    call.flaw("breaker.trip", message, advice)
}

/// Adds a breaker, or has one that is there trip on a share of failures, or removes it.
pub(super) fn add_or_tune(scope: &Scope<'_>) -> Vec<Remedy> {
    let changes = |call: &CallAt<'_>| {
        let window = time(4.0 * call.spec.patience().min(2.5)).exact();
        let trip = |failures: &str| format!(r#"OverTime(failures: "{failures}", window: "{window}")"#);
        let Some(breaker) = call.spec.breaker else {
            let new = format!(r#"(trip: {}, open_for: "{window}", probes: 5)"#, trip("50%"));
            let action = format!("give {call} a circuit breaker");
            return remedy((call.retries() && !scope.is_local).then(|| call.set("breaker", new, action)));
        };
        let shares = ["50%", "90%"].into_iter().skip(usize::from(!matches!(breaker.trip, Trip::Consecutive(_))));
        let tuned =
            shares.map(|at| call.set("breaker.trip", trip(at), format!("open the breaker of {call} at {at} failures")));
        remedy(tuned.chain([call.set("breaker", "none", format!("remove the breaker of {call}"))]))
    };
    let is_near = |call: &&CallAt<'_>| !scope.is_local || scope.services.contains(&call.callee.index);
    scope.calls.iter().filter(is_near).map(changes).collect()
}
