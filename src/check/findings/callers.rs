//! Rules about a caller's own defences, and its schedule.

use super::{Facts, Finding, FindingCode, Site};
use crate::{
    fixed_point::share_slower_than,
    formula::false_trip_interval,
    model::{Attempts, Budget, Caller, Failure, Fallback, Load, Trip, path},
    units::{Factor, Probability, Rate, Seconds},
};

pub(super) const RULES: [fn(&Facts<'_>, &Site<'_>) -> Option<Finding>; 7] =
    [unlimited, local_budgets, false_trips, costly_fallback, hedges, ignores_retry_after, synchronized];

impl Site<'_> {
    pub(super) fn finding(&self, code: FindingCode, field: &str, message: String, advice: impl ToString) -> Finding {
        Finding { code, path: format!("{}.{field}", self.path), message, advice: advice.to_string() }
    }
}

fn unlimited(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let retry = site.call.retries().filter(|retry| retry.attempts == Attempts::UNLIMITED)?;
    let ends = site.call.deadline.is_some()
        || retry.window.is_some()
        || retry.budget.is_some()
        || facts.ends_with_caller(site);
    (!ends).then(|| {
        let Site { caller, callee, rate, .. } = site;
        let users = site.site.caller.service().is_none().then(|| facts.model.parts().clients[*caller].load);
        let harm = match users {
            Some(Load::Users { count, .. }) => format!("a long outage leaves all {count} users retrying"),
            _ => format!("each minute of an outage leaves {} more calls retrying", Factor::computed(60.0 * rate)),
        };
        let message = format!("{caller} retries {callee} for ever, so {harm}.");
        site.finding(
            FindingCode::UnlimitedAttempts,
            "retry.attempts",
            message,
            "Give it a deadline, a retry window or a budget.",
        )
    })
}

fn local_budgets(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let processes = Some(facts.model.processes(site.site)).filter(|&processes| processes > 1.0)?;
    let (field, floor, each) = match site.call.budget()? {
        Budget::Window { min_rate, .. } => ("min_rate", min_rate.as_per_second(), min_rate.to_string()),
        Budget::InFlight { min, .. } => ("min", min.as_f64() / site.call.patience(), format!("{min} at once")),
        Budget::Ratio { .. } | Budget::Grpc { .. } | Budget::Aws { .. } => return None,
    };
    (floor * processes > 0.5 * site.rate).then(|| {
        let message = format!(
            "Each of the {processes} processes of {} may always retry {each}. Together that is {}, on top of {}.",
            site.caller,
            Rate::computed(floor * processes),
            Rate::computed(site.rate)
        );
        site.finding(
            FindingCode::LocalBudgets,
            &format!("retry.budget.{field}"),
            message,
            "Divide the floor by the number of processes.",
        )
    })
}

fn false_trips(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    /// The share that fails on a poor day, when a breaker should still stay closed.
    const POOR_DAY: f64 = 0.05;
    let Trip::Consecutive(run) = site.call.breaker?.trip else { return None };
    let callee = facts.model.service(site.site.to);
    let usual = 1.0 - callee.spared() * (1.0 - share_slower_than(callee.work_for(site.call), site.call.patience()));
    let (failing, rate) =
        (Probability::computed(usual.max(POOR_DAY)), Rate::computed(site.rate / facts.model.processes(site.site)));
    let interval =
        false_trip_interval(rate, failing, run.get()).ok()?.filter(|interval| interval.as_secs() < 86_400.0)?;
    let message = format!(
        "At {rate}, with {failing} failing at random, {run} in a row open the breaker from {} to {} every {interval}. So does a blip of {}.",
        site.caller,
        site.callee,
        Seconds::computed(run.as_f64() / rate.as_per_second())
    );
    Some(site.finding(
        FindingCode::FalseTrips,
        "breaker.trip",
        message,
        "Trip on a share of failures over a window: OverTime(failures: \"50%\", window: \"10s\").",
    ))
}

fn costly_fallback(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let Caller::Service(caller, position) = site.site.caller else { return None };
    let (spec, rate) = (facts.model.service(caller), facts.plain[caller] * site.call.count.get().min(1.0));
    let (place, capacity) = match site.call.fallback? {
        Fallback::Local(work) => (site.caller, spec.all_workers() / (spec.work.mean() + work.mean())),
        Fallback::NextCall => {
            let next = facts.site(facts.model.graph().outgoing[caller].start + position + 1);
            let callee = facts.model.service(next.site.to);
            let spare =
                callee.all_workers() * (1.0 - facts.plain[next.site.to] / facts.capacity[next.site.to]).max(0.0);
            (next.callee, spare / callee.work_for(next.call).mean() / next.call.count.get())
        }
    };
    (capacity < rate).then(|| {
        let [rate, capacity] = [rate, capacity].map(Rate::computed);
        let message =
            format!("If {} fails, {rate} fall back, and {place} has room for {capacity} of that.", site.callee);
        site.finding(
            FindingCode::CostlyFallback,
            "fallback",
            message,
            "Make the fallback cheaper than the call, or fail instead.",
        )
    })
}

fn hedges(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let hedge = site.call.hedge.filter(|hedge| hedge.budget.is_none() && hedge.attempts.get() > 1)?;
    let [worst, capacity] = [facts.worst[site.site.to], facts.capacity[site.site.to]].map(Rate::computed);
    (worst > capacity).then(|| {
        let (callee, Site { caller, .. }) = (site.callee, site);
        let message = format!(
            "Once {callee} takes over {}, {caller} sends every call {} times: {worst}, and it can serve {capacity}.",
            hedge.after, hedge.attempts
        );
        site.finding(FindingCode::UnbudgetedHedges, "hedge.budget", message, "Add budget: Ratio(ratio: \"10%\").")
    })
}

fn ignores_retry_after(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let (asked, retry) = (facts.model.service(site.site.to).retry_after?, site.call.retries()?);
    let soonest = Seconds::computed(retry.backoff.map_or(0.0, |backoff| backoff.extremes(1).0));
    (retry.covers(Failure::Rejected) && !retry.obey_retry_after && soonest < asked).then(|| {
        let message = format!(
            "{} asks for {asked} after a rejection, but {} can be back after {soonest}.",
            site.callee, site.caller
        );
        site.finding(FindingCode::IgnoresRetryAfter, "retry.obey_retry_after", message, "Set obey_retry_after: true.")
    })
}

fn synchronized(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let Caller::Client(client) = site.site.caller else { return None };
    let Load::Periodic { count, spread, .. } = facts.model.parts().clients[client].load else { return None };
    let (callee, capacity) = (facts.model.service(site.site.to), facts.capacity[site.site.to]);
    let waiting = callee
        .queue
        .limit
        .map_or(f64::INFINITY, |limit| limit.as_f64() * callee.instances.as_f64())
        .min(capacity * site.call.patience());
    let room = (callee.all_workers() + waiting + capacity * spread.as_secs()).floor();
    (count.as_f64() > room).then(|| Finding {
        code: FindingCode::SynchronizedLoad,
        path: path::join("clients", site.caller) + ".load.spread",
        message: format!(
            "{} sends {count} within {spread}, and {} can take {room} in that time.",
            site.caller, site.callee
        ),
        advice: format!(
            "Start each at a random moment, spread over {} or more.",
            Seconds::computed(2.0 * count.as_f64() / capacity)
        ),
    })
}
