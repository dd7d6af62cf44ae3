//! Caps on retries across calls.

use super::prelude::*;

pub(super) fn missing(facts: &Facts<'_>, call: CallAt<'_>) -> Flaw {
    let attempts = call.spec.retries().filter(|retry| retry.budget.is_none())?.attempts;
    let CallAt { caller, callee, .. } = call;
    let [plain, worst, capacity] =
        [&facts.plain, &facts.worst, &facts.capacity].map(|rates| Rate::computed(rates[callee.index]));
    let message = match attempts {
        Attempts::UNLIMITED => {
            format!("{caller} retries {callee} with no limit on attempts and no budget; {callee} can serve {capacity}.")
        }
        _ => format!(
            "{caller} makes up to {attempts} attempts at {callee} with no budget. When everything fails, the {plain} \
             at {callee} can become {worst}; it can serve {capacity}."
        ),
    };
    call.flaw("retry.budget", message, "Add budget: Ratio(ratio: \"10%\"), which allows 1.1 attempts per call.")
}

pub(super) fn local(facts: &Facts<'_>, call @ CallAt { caller, processes, .. }: CallAt<'_>) -> Flaw {
    let (field, floor, each) = match call.spec.budget()? {
        Budget::Window { min_rate, .. } => ("min_rate", min_rate.as_per_second(), min_rate.to_string()),
        Budget::InFlight { min, .. } => ("min", min.as_f64() / call.spec.patience(), format!("{min} at once")),
        Budget::Ratio { .. } | Budget::Grpc { .. } | Budget::Aws { .. } => return None,
    };
    only_if(processes > 1.0 && floor * processes > 0.5 * facts.calls[call.index])?;
    let [all, rate] = [floor * processes, facts.calls[call.index]].map(Rate::computed);
    let message = format!(
        "Each of the {processes} processes of {caller} may always retry {each}. Together that is {all}, on top of {rate}."
    );
    call.flaw(&format!("retry.budget.{field}"), message, "Divide the floor by the number of processes.")
}

pub(super) fn tighten(scope: &Scope<'_>) -> Vec<Remedy> {
    let allowed = |call: &Call| match call.budget() {
        Some(Budget::Ratio { ratio, .. }) => ratio.get(),
        _ => (call.attempts() - 1) as f64,
    };
    scope.per_call(CallAt::retries, |calls, place| {
        remedy([1.0, 0.5, 0.3, 0.2, 0.1, 0.05].map(Ratio::computed).map(|ratio| {
            let tighter: Vec<_> = calls.iter().copied().filter(|call| ratio.get() < allowed(call.spec)).collect();
            let tighter = if tighter.len() == calls.len() || scope.is_local { &tighter[..] } else { &[] };
            let action = format!("give {place} a retry budget of {ratio}");
            let ratio = ratio.exact();
            if calls.iter().all(|call| matches!(call.spec.budget(), None | Some(Budget::Ratio { .. }))) {
                set_all(tighter, "retry.budget.ratio", ratio, action)
            } else {
                set_all(tighter, "retry.budget", format!(r#"Ratio(ratio: "{ratio}")"#), action + " with no floor")
            }
        }))
    })
}
