//! When and how often a failed attempt is tried again.

use super::prelude::*;
use crate::engines::{fixed_point::most_attempts, formula::is_under};

/// The chain of retrying calls that multiplies most, wherever such a chain ends.
pub(super) fn layered(facts: &Facts<'_>) -> Vec<Flaw> {
    let graph = facts.model.graph();
    let at = |site: usize| CallAt::new(facts.model, site);
    let attempts = |site: usize| most_attempts(at(site).spec, facts.calls[site] / at(site).processes);
    let product = |chain: &Vec<usize>| chain.iter().map(|&site| attempts(site)).product::<f64>();
    let mut chains: Vec<Vec<usize>> = vec![Vec::new(); graph.order.len()];
    for &service in &graph.order {
        let through = |&site: &usize| {
            let caller = at(site).from().filter(|caller| caller.spec.on_failure != OnFailure::DoNotRetry);
            let above = caller.map_or(&[][..], |caller| &chains[caller.index]);
            above.iter().copied().chain((attempts(site) > 1.0).then_some(site)).collect::<Vec<_>>()
        };
        let worst = graph.incoming[service].iter().map(through).max_by(|a, b| product(a).total_cmp(&product(b)));
        chains[service] = worst.unwrap_or_default();
    }
    let flaw = |(service, chain): (usize, &Vec<usize>)| {
        let last = at(*chain.last()?);
        let layers = chain.len();
        let total = product(chain);
        let goes_on = graph.outgoing[service].clone().any(|site| attempts(site) > 1.0);
        // Layers that budgets hold to less than a doubling are the cure, not the disease.
        only_if(layers > 1 && total >= 2.0 && last.callee.index == service && !goes_on && facts.is_busy(service))?;
        let layer = |&site: &usize| format!("{} {}", at(site).caller, Factor::computed(attempts(site)));
        let each = chain.iter().map(layer).collect::<Vec<_>>().join(" × ");
        let total = Factor::computed(total);
        let message = format!(
            "Attempts multiply over {layers} layers ({each}), so one request can become {total} attempts at {}.",
            last.callee
        );
        last.flaw("retry.attempts", message, "Retry at one layer only, and set attempts to 1 at the others.")
    };
    chains.iter().enumerate().map(flaw).collect()
}

pub(super) fn unlimited(facts: &Facts<'_>, call @ CallAt { caller, callee, .. }: CallAt<'_>) -> Flaw {
    only_if(call.spec.retries_for_ever() && !call.ends_with_caller())?;
    let harm = match call.from().is_none().then(|| facts.model.parts().clients[caller].load) {
        Some(Load::Users { count, .. }) => format!("a long outage leaves all {count} users retrying"),
        _ => format!(
            "each minute of an outage leaves {} more calls retrying",
            Factor::computed(60.0 * facts.calls[call.index])
        ),
    };
    let message = format!("{caller} retries {callee} for ever, so {harm}.");
    call.flaw("retry.attempts", message, "Give it a deadline, a retry window or a budget.")
}

pub(super) fn no_jitter(_: &Facts<'_>, call @ CallAt { caller, callee, .. }: CallAt<'_>) -> Flaw {
    let (field, when, advice) = match call.spec.retries()?.backoff.filter(|backoff| backoff.base.as_secs() > 0.0) {
        Some(backoff) if backoff.jitter != Jitter::Off => return None,
        Some(backoff) => ("retry.backoff.jitter", format!("after exactly {}", backoff.base), "Set jitter: Full."),
        None => ("retry.backoff", "at once".to_owned(), "Add a backoff with jitter: Full."),
    };
    let message = format!("{caller} retries {callee} {when}, so calls that fail together come back together.");
    call.flaw(field, message, format!("{advice} That spreads the retries out; it does not make them fewer."))
}

pub(super) fn of_rejections(_: &Facts<'_>, call @ CallAt { caller, callee, .. }: CallAt<'_>) -> Flaw {
    let retry = call.spec.retries().filter(|retry| retry.budget.is_none() && retry.covers(Failure::Rejected))?;
    only_if(callee.spec.rejects() && !(retry.obey_retry_after && callee.spec.retry_after.is_some()))?;
    let cost = retry.get_attempts().map_or("any number of".to_owned(), |attempts| format!("up to {}", attempts.get()));
    let message = format!(
        "{callee} rejects to shed load, but {caller} retries rejections, so each call that is shed costs {cost} attempts."
    );
    call.flaw("retry.on", message, "Leave Rejected out: on: [Timeout, Error].")
}

pub(super) fn ignores_retry_after(_: &Facts<'_>, call @ CallAt { caller, callee, .. }: CallAt<'_>) -> Flaw {
    let asked = callee.spec.retry_after?;
    let retry = call.spec.retries()?;
    let soonest = Seconds::computed(retry.pause(1).0);
    only_if(retry.covers(Failure::Rejected) && !retry.obey_retry_after && soonest < asked)?;
    let message = format!("{callee} asks for {asked} after a rejection, but {caller} can be back after {soonest}.");
    call.flaw("retry.obey_retry_after", message, "Set obey_retry_after: true.")
}

pub(super) fn impossible_attempts(facts: &Facts<'_>, call @ CallAt { spec, caller, callee, .. }: CallAt<'_>) -> Flaw {
    let retry = spec.retries()?;
    let allowed = spec.retries()?.get_attempts()?.get();
    let inherited = if call.ends_with_caller() { facts.patience_above(call) } else { f64::INFINITY };
    let deadline = Some(or_never(spec.deadline).min(inherited)).filter(|deadline| deadline.is_finite())?;
    let fitting = |each: f64| {
        let starts = (1..allowed).scan(0.0, |start, made| {
            *start += each + retry.pause(made).0;
            Some(*start)
        });
        1 + starts.take_while(|&start| is_under(start, deadline)).count() as u64
    };
    let (fit, why) = match (fitting(0.0), fitting(or_never(spec.timeout)), spec.timeout) {
        (fit, ..) if fit < allowed => (fit, "the backoff alone".to_owned()),
        (_, fit, Some(timeout)) if fit < allowed && retry.covers(Failure::Timeout) => {
            (fit, format!("timing out after {timeout} each"))
        }
        (_, fit, None) if retry.on == [Failure::Timeout] => (fit, "with no timeout, waiting".to_owned()),
        _ => return None,
    };
    let message = format!(
        "{caller} allows {allowed} attempts at {callee}, but {why} leaves room for only {fit} in the deadline of {}.",
        Seconds::computed(deadline)
    );
    call.flaw("retry.attempts", message, format!("Set attempts to {fit}, or shorten the timeout and the backoff."))
}

pub(super) fn fewer_attempts(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_call(CallAt::retries, |calls, place| {
        remedy([50, 20, 10, 7, 5, 4, 3, 2, 1].map(|attempts| {
            let more: Vec<_> = calls.iter().copied().filter(|call| call.spec.attempts() > attempts).collect();
            let action = match attempts {
                1 => format!("stop retrying in {place}"),
                _ => format!("allow {place} at most {attempts} attempts"),
            };
            set_all(&more, "retry.attempts", attempts, action)
        }))
    })
}

pub(super) fn one_layer(scope: &Scope<'_>) -> Vec<Remedy> {
    let retrying: Vec<_> = scope.calls.iter().copied().filter(CallAt::retries).collect();
    let only = |kept: &CallAt<'_>| {
        let others: Vec<_> = retrying.iter().copied().filter(|call| call.index != kept.index).collect();
        remedy([set_all(&others, "retry.attempts", 1, format!("retry only in {kept}"))])
    };
    // With two, turning one off is among the fewer attempts already.
    retrying.iter().filter(|_| (3..=8).contains(&retrying.len())).map(only).collect()
}

pub(super) fn not_rejections(scope: &Scope<'_>) -> Vec<Remedy> {
    let kinds = [Failure::Timeout, Failure::Rejected, Failure::Error];
    let retries_all =
        |call: &CallAt<'_>| call.spec.retries().is_some_and(|retry| kinds.iter().all(|&kind| retry.covers(kind)));
    scope.per_call(retries_all, |calls, place| {
        remedy([set_all(calls, "retry.on", "[Timeout, Error]", format!("stop retrying rejections in {place}"))])
    })
}

pub(super) fn obey(scope: &Scope<'_>) -> Vec<Remedy> {
    let ignores = |call: &CallAt<'_>| {
        call.callee.spec.retry_after.and(call.spec.retries()).is_some_and(|retry| !retry.obey_retry_after)
    };
    scope.per_call(ignores, |calls, place| {
        remedy([set_all(calls, "retry.obey_retry_after", true, format!("obey Retry-After in {place}"))])
    })
}

pub(super) fn popular(scope: &Scope<'_>) -> Vec<Remedy> {
    let backoff = scope.calls.iter().filter_map(|call| {
        only_if(call.spec.retries()?.backoff.is_none_or(|backoff| backoff.jitter == Jitter::Off))?;
        let base = time(call.spec.patience().min(4.0) / 4.0).exact();
        Some(call.setting("retry.backoff", format!(r#"(base: "{base}", jitter: Full)"#)))
    });
    let why = "It moves retries in time, but makes no fewer of them.";
    vec![first_resort("back off with jitter", backoff, ("Backoff alone", why))]
}
