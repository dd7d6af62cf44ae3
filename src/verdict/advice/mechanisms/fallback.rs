//! What a service does in place of a call that has failed.

use super::prelude::*;

pub(super) fn costly(facts: &Facts<'_>, call: CallAt<'_>) -> Flaw {
    let ServiceAt { index, spec, .. } = call.from()?;
    let (place, capacity) = match call.spec.fallback? {
        Fallback::Local(work) => (call.caller.to_owned(), spec.all_workers() / (spec.work.mean() + work.mean())),
        Fallback::NextCall => {
            let CallAt { spec: next, callee, .. } = CallAt::new(facts.model, call.index + 1);
            let idle = (1.0 - facts.plain[callee.index] / facts.capacity[callee.index]).max(0.0);
            (
                callee.to_string(),
                callee.spec.all_workers() * idle / callee.spec.work_for(next).mean() / next.count.get(),
            )
        }
    };
    let rate = Some(facts.plain[index] * call.spec.count.get().min(1.0)).filter(|&rate| capacity < rate)?;
    let [rate, capacity] = [rate, capacity].map(Rate::computed);
    let message = format!("If {} fails, {rate} fall back, and {place} has room for {capacity} of that.", call.callee);
    call.flaw("fallback", message, "Make the fallback cheaper than the call, or fail instead.")
}

pub(super) fn make_free(scope: &Scope<'_>) -> Vec<Remedy> {
    let free =
        |call: &CallAt<'_>| call.set("fallback", r#"Local(Fixed("0s"))"#, format!("make the fallback of {call} free"));
    scope.calls.iter().map(|call| remedy(call.spec.fallback_work().map(|_| free(call)))).collect()
}
