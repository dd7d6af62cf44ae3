//! How long a call can take.

use super::prelude::*;
use crate::engines::{fixed_point::share_slower_than, formula::is_under};

/// How long a call takes if its callee never answers, and the arithmetic. `None` if that is for ever.
fn hanging(call: &Call) -> Option<(f64, String)> {
    let retry = call.retries().filter(|retry| retry.covers(Failure::Timeout));
    let attempts = retry.map_or(1, |_| call.attempts());
    let backoff = retry.map_or(0.0, |retry| (1..attempts).map(|made| retry.pause(made).1).sum());
    let total = attempts as f64 * or_never(call.timeout) + backoff;
    let last_ends = or_never(retry.and_then(|retry| retry.window)) + or_never(call.timeout);
    if last_ends < total.min(or_never(call.deadline)) {
        return Some((last_ends, format!("{} (its retry window and a timeout)", Seconds::computed(last_ends))));
    }
    only_if(call.deadline.is_some() || retry.is_none_or(|retry| retry.attempts != Attempts::UNLIMITED))?;
    let sum = match (call.deadline.filter(|deadline| deadline.as_secs() < total), attempts) {
        (Some(deadline), _) => return Some((deadline.as_secs(), format!("{deadline} (its deadline)"))),
        (None, 1) => "its timeout".to_owned(),
        _ if backoff > 0.0 => format!("{attempts} × {} + {} of backoff", call.timeout?, Seconds::computed(backoff)),
        _ => format!("{attempts} × {}", call.timeout?),
    };
    total.is_finite().then(|| (total, format!("{} ({sum})", Seconds::computed(total))))
}

pub(super) fn too_short(facts: &Facts<'_>, call @ CallAt { spec, caller, callee, .. }: CallAt<'_>) -> Flaw {
    let patience = spec.patience();
    let usual = facts.idle[callee.index].response;
    let late = share_slower_than(callee.spec.work_for(spec), patience - spec.round_trip.as_secs());
    only_if(late > 0.05 || usual > patience && callee.spec.endpoints.is_empty())?;
    let evidence = if late > 0.05 {
        format!("the work alone takes longer for {} of attempts", about(late))
    } else {
        format!("with its own calls it takes {} on average when idle", Seconds::computed(usual))
    };
    let field = if or_never(spec.timeout) == patience { "timeout" } else { "deadline" };
    let message = format!("{caller} waits {} for {callee}, but {evidence}.", Seconds::computed(patience));
    call.flaw(field, message, format!("Raise the {field} above the 99th percentile of the latency of {callee}."))
}

pub(super) fn exceeds_pool(facts: &Facts<'_>, call @ CallAt { caller, callee, .. }: CallAt<'_>) -> Flaw {
    let pool = call.from().filter(|caller| caller.spec.blocking)?;
    let workers =
        Some(pool.spec.workers).filter(|&workers| call.spec.concurrency.is_none_or(|most| most >= workers))?;
    // The first call that hangs ends the attempt, so further ones do not add to the time.
    let rate = facts.calls[call.index].min(facts.plain[pool.index]) / call.processes;
    let mut hangs = hanging(call.spec);
    let above = facts.patience[pool.index];
    if call.ends_with_caller() && above < hangs.as_ref().map_or(f64::INFINITY, |(time, _)| *time) {
        hangs = Some((above, format!("{} (until its own caller leaves)", Seconds::computed(above))));
    }
    let allowed = Seconds::computed(workers.as_f64() / rate);
    let shown = Rate::computed(rate);
    let held = match hangs {
        Some((time, _)) if is_under(rate * time, workers.as_f64()) => return None,
        Some((time, sum)) => format!("for {sum}. At {shown} that needs {} workers", Factor::computed(rate * time)),
        None => format!("for ever, since nothing ends it. At {shown} no number of workers is enough"),
    };
    let message =
        format!("If {callee} hangs, a call holds a worker of {caller} {held}; its {workers} are gone in {allowed}.");
    let advice =
        format!("Keep the whole call under {allowed} ({workers} ÷ {shown}) with a shorter timeout or a deadline.");
    call.flaw("timeout", message, advice)
}

pub(super) fn outlasts_outer(facts: &Facts<'_>, call @ CallAt { caller, callee, .. }: CallAt<'_>) -> Flaw {
    let outer = facts.patience_above(call);
    let (time, sum) = hanging(call.spec).unwrap_or((f64::INFINITY, "ever".to_owned()));
    only_if(is_under(outer, time) && !call.ends_with_caller())?;
    let message = format!(
        "{caller} can wait for {callee} for {sum}, but its own caller leaves after {}. The rest is work for nobody.",
        Seconds::computed(outer)
    );
    call.flaw("inherit_deadline", message, "Set inherit_deadline: true, or shorten the inner timeout.")
}

pub(super) fn deadline(scope: &Scope<'_>) -> Vec<Remedy> {
    let shorter = |call: &CallAt<'_>| {
        let timeout = call.spec.timeout?.as_secs();
        let longest = or_never(call.spec.deadline).min(timeout * call.spec.attempts() as f64);
        let times = [3.0, 2.0, 1.0].map(|timeouts| timeouts * timeout).into_iter().filter(|&time| time < longest);
        let times = times.map(|time| Seconds::computed((time * 1e9).round() / 1e9));
        Some(remedy(times.map(|time| call.set("deadline", time.exact(), format!("give {call} a deadline of {time}")))))
    };
    scope.calls.iter().filter_map(shorter).collect()
}

pub(super) fn inherit(scope: &Scope<'_>) -> Vec<Remedy> {
    let could = |call: &CallAt<'_>| call.from().is_some() && !call.spec.inherit_deadline;
    scope.per_call(could, |calls, place| {
        remedy([set_all(calls, "inherit_deadline", true, format!("inherit the caller's deadline in {place}"))])
    })
}

pub(super) fn raise_or_cut(scope: &Scope<'_>) -> Vec<Remedy> {
    let ways: [(&str, &[f64]); 2] = [("raise", &[1.5, 2.0, 3.0, 5.0, 10.0, 30.0]), ("cut", &[0.7, 0.5, 0.3, 0.1])];
    let both = |call: &CallAt<'_>| {
        ways.map(|(verb, factors)| {
            let timeouts = factors.iter().filter_map(|factor| Some(time(call.spec.timeout?.as_secs() * factor)));
            remedy(timeouts.map(|to| call.set("timeout", to.exact(), format!("{verb} the timeout of {call} to {to}"))))
        })
    };
    scope.calls.iter().flat_map(both).collect()
}
