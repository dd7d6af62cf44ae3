//! Rules about how long a call can take.

use super::{Facts, Finding, FindingCode, Site};
use crate::{
    check::headline::about,
    fixed_point::share_slower_than,
    formula::is_under,
    model::{Attempts, Backoff, Call, Failure, or_never},
    units::{Factor, Rate, Seconds},
};

/// The shortest and the longest wait before retry number `retry`.
fn pause(backoff: Option<Backoff>, retry: u64) -> (f64, f64) {
    backoff.map_or((0.0, 0.0), |backoff| backoff.extremes(retry))
}

/// How long a call takes if its callee never answers, and the arithmetic. `None` if that is for ever.
fn hanging(call: &Call) -> Option<(f64, String)> {
    let retry = call.retries().filter(|retry| retry.covers(Failure::Timeout));
    let attempts = retry.map_or(1, |_| call.attempts());
    let backoff: f64 = (1..attempts).map(|made| pause(retry.and_then(|retry| retry.backoff), made).1).sum();
    let total = attempts as f64 * or_never(call.timeout) + backoff;
    let last_ends = or_never(retry.and_then(|retry| retry.window)) + or_never(call.timeout);
    if last_ends < total.min(or_never(call.deadline)) {
        return Some((last_ends, format!("{} (its retry window and a timeout)", Seconds::computed(last_ends))));
    } else if call.deadline.is_none() && retry.is_some_and(|retry| retry.attempts == Attempts::UNLIMITED) {
        return None;
    }
    let sum = match (call.deadline.filter(|deadline| deadline.as_secs() < total), attempts) {
        (Some(deadline), _) => return Some((deadline.as_secs(), format!("{deadline} (its deadline)"))),
        (None, 1) => "its timeout".to_owned(),
        (None, _) if backoff > 0.0 => {
            format!("{attempts} × {} + {} of backoff", call.timeout?, Seconds::computed(backoff))
        }
        (None, _) => format!("{attempts} × {}", call.timeout?),
    };
    total.is_finite().then(|| (total, format!("{} ({sum})", Seconds::computed(total))))
}

pub(super) fn too_short(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let (patience, service) = (site.call.patience(), facts.model.service(site.site.to));
    let Site { caller, callee, .. } = site;
    let (waits, usual) = (Seconds::computed(patience), facts.idle.services[site.site.to].response);
    let late = share_slower_than(service.work_for(site.call), patience - site.call.round_trip.as_secs());
    let evidence = if late > 0.05 {
        format!("the work alone takes longer for {} of attempts", about(late))
    } else if usual > patience && service.endpoints.is_empty() {
        format!("with its own calls it takes {} on average when idle", Seconds::computed(usual))
    } else {
        return None;
    };
    let field = if or_never(site.call.timeout) == patience { "timeout" } else { "deadline" };
    Some(Finding {
        code: FindingCode::TimeoutTooShort,
        path: format!("{}.{field}", site.path),
        message: format!("{caller} waits {waits} for {callee}, but {evidence}."),
        advice: format!("Raise the {field} above the 99th percentile of the latency of {callee}."),
    })
}

pub(super) fn exceeds_pool(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let pool = site.site.caller.service().filter(|&caller| facts.model.service(caller).blocking)?;
    let workers = facts.model.service(pool).workers;
    if site.call.concurrency.is_some_and(|most| most < workers) {
        return None;
    }
    // The first call that hangs ends the attempt, so further ones do not add to the time.
    let rate = site.rate.min(facts.plain[pool]) / facts.model.processes(site.site);
    let mut hangs = hanging(site.call);
    let above = facts.patience[pool];
    if facts.ends_with_caller(site) && above < hangs.as_ref().map_or(f64::INFINITY, |(time, _)| *time) {
        hangs = Some((above, format!("{} (until its own caller leaves)", Seconds::computed(above))));
    }
    let Site { caller, callee, .. } = site;
    let (allowed, shown) = (Seconds::computed(workers.as_f64() / rate), Rate::computed(rate));
    let held = match hangs {
        Some((time, _)) if is_under(rate * time, workers.as_f64()) => return None,
        Some((time, sum)) => format!("for {sum}. At {shown} that needs {} workers", Factor::computed(rate * time)),
        None => format!("for ever, since nothing ends it. At {shown} no number of workers is enough"),
    };
    Some(Finding {
        code: FindingCode::TimeoutExceedsPool,
        path: site.path.clone() + ".timeout",
        message: format!(
            "If {callee} hangs, a call holds a worker of {caller} {held}; its {workers} are gone in {allowed}."
        ),
        advice: format!(
            "Keep the whole call under {allowed} ({workers} ÷ {shown}) with a shorter timeout or a deadline."
        ),
    })
}

pub(super) fn outlasts_outer(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let outer = facts.patience_above(site.site);
    let hangs = hanging(site.call);
    let Site { caller, callee, .. } = site;
    let outlasts = is_under(outer, hangs.as_ref().map_or(f64::INFINITY, |(time, _)| *time));
    (outlasts && !facts.ends_with_caller(site)).then(|| Finding {
        code: FindingCode::InnerOutlastsOuter,
        path: site.path.clone() + ".inherit_deadline",
        message: format!(
            "{caller} can wait for {callee} for {}, but its own caller leaves after {}. The rest is work for nobody.",
            hangs.map_or_else(|| "ever".to_owned(), |(_, sum)| sum),
            Seconds::computed(outer)
        ),
        advice: "Set inherit_deadline: true, or shorten the inner timeout.".to_owned(),
    })
}

pub(super) fn impossible_attempts(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let (retry, call) = (site.call.retries().filter(|retry| retry.attempts != Attempts::UNLIMITED)?, site.call);
    let inherited = if facts.ends_with_caller(site) { facts.patience_above(site.site) } else { f64::INFINITY };
    let deadline = Some(or_never(call.deadline).min(inherited)).filter(|deadline| deadline.is_finite())?;
    let fitting = |each: f64| {
        let starts = (1..retry.attempts.get()).scan(0.0, |start, made| {
            *start += each + pause(retry.backoff, made).0;
            Some(*start)
        });
        1 + starts.take_while(|&start| is_under(start, deadline)).count() as u64
    };
    let (allowed, deadline_text) = (retry.attempts.get(), Seconds::computed(deadline));
    let (fit, why) = match (fitting(0.0), fitting(or_never(call.timeout)), call.timeout) {
        (fit, ..) if fit < allowed => (fit, "the backoff alone".to_owned()),
        (_, fit, Some(timeout)) if fit < allowed && retry.covers(Failure::Timeout) => {
            (fit, format!("timing out after {timeout} each"))
        }
        (_, fit, None) if retry.on == [Failure::Timeout] => (fit, "with no timeout, waiting".to_owned()),
        _ => return None,
    };
    Some(Finding {
        code: FindingCode::ImpossibleAttempts,
        path: site.path.clone() + ".retry.attempts",
        message: format!(
            "{} allows {allowed} attempts at {}, but {why} leaves room for only {fit} in the deadline of {deadline_text}.",
            site.caller, site.callee
        ),
        advice: format!("Set attempts to {fit}, or shorten the timeout and the backoff."),
    })
}
