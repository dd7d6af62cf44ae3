//! Polling for the status of a write.

use super::prelude::*;
use crate::engines::fixed_point::most_attempts;

pub(super) fn eager(facts: &Facts<'_>, call @ CallAt { caller, callee, index, .. }: CallAt<'_>) -> Flaw {
    let retry = call.spec.retries().filter(|retry| retry.asks_status)?;
    let polls = (most_attempts(call.spec, facts.calls[index] / call.processes) - 1.0).round();
    let load = facts.plain[callee.index] + facts.calls[index] * polls * retry.cost.get();
    let capacity = facts.capacity[callee.index];
    only_if(load > capacity)?;
    let cost = about(retry.cost.get());
    let [load, capacity] = [load, capacity].map(Rate::computed);
    let message = format!(
        "A late write from {caller} can be followed by {polls} polls, each {cost} of its work. That comes to {load} at \
         {callee}, which can serve {capacity}."
    );
    call.flaw("retry.attempts", message, "Poll a few times only, and wait twice as long each time.")
}

pub(super) fn slow_down(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_call(
        |call| call.spec.asks_status(),
        |calls, place| {
            let doubling = |polls: u64| {
                let settings = calls.iter().flat_map(|call| {
                    let values = [
                        ("backoff.factor", "2".to_owned()),
                        ("backoff.cap", "none".to_owned()),
                        ("attempts", (polls + 1).to_string()),
                    ];
                    values.map(|(field, value)| call.setting(&format!("retry.{field}"), value))
                });
                let action = format!("in {place}, poll {polls} times at most, and wait twice as long each time");
                Change { action, settings: settings.collect() }
            };
            remedy(
                [8, 5, 3]
                    .into_iter()
                    .filter(|&polls| calls.iter().all(|call| polls < call.spec.attempts()))
                    .map(doubling),
            )
        },
    )
}
