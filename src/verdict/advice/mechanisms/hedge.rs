//! Further attempts that do not wait for the first to fail.

use super::prelude::*;

pub(super) fn unbudgeted(facts: &Facts<'_>, call @ CallAt { caller, callee, .. }: CallAt<'_>) -> Flaw {
    let Hedge { after, attempts, budget: None, .. } = call.spec.hedge? else { return None };
    let [worst, capacity] = [facts.worst[callee.index], facts.capacity[callee.index]].map(Rate::computed);
    only_if(attempts.get() > 1 && worst > capacity)?;
    let message = format!(
        "Once {callee} takes over {after}, {caller} sends every call {attempts} times: {worst}, and it can serve {capacity}."
    );
    call.flaw("hedge.budget", message, "Add budget: Ratio(ratio: \"10%\").")
}

pub(super) fn budget(scope: &Scope<'_>) -> Vec<Remedy> {
    let hedges = |call: &CallAt<'_>| call.spec.hedge.is_some();
    scope.per_call(hedges, |calls, place| {
        remedy(["30%", "10%", "3%"].map(|ratio| {
            let action = format!("give {place} a hedging budget of {ratio}");
            set_all(calls, "hedge.budget", format!(r#"Ratio(ratio: "{ratio}")"#), action)
        }))
    })
}
