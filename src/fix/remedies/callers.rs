//! Changes to how a call is made.

use super::{Lever, Patient, Remedy, Rung, Site, in_calls, lever, retries, time};
use crate::{
    Setting,
    model::{Budget, Failure, Load, Trip, path},
    units::{Exact, Ratio, Seconds},
};

pub(super) const REMEDIES: &[Remedy] = &[
    budget,
    fewer_attempts,
    one_layer,
    not_rejections,
    deadline,
    inherit,
    timeout,
    obey,
    hedge_budget,
    breaker,
    bulkhead,
    no_fallback,
    spread_out,
];

pub(super) fn budget(patient: &Patient<'_>) -> Vec<Lever> {
    let allowed = |site: &Site<'_>| match site.call.retries().and_then(|retry| retry.budget) {
        Some(Budget::Ratio { ratio, .. }) => ratio.get(),
        _ => (site.call.attempts() - 1) as f64,
    };
    patient.per_call(retries, |sites, place| {
        lever([1.0, 0.5, 0.3, 0.2, 0.1, 0.05].map(|ratio| {
            let tighter: Vec<_> = sites.iter().copied().filter(|site| ratio < allowed(site)).collect();
            let ratio = Ratio::computed(ratio);
            let tighter = if tighter.len() == sites.len() || patient.is_local { &tighter[..] } else { &[] };
            let action = format!("give {place} a retry budget of {ratio}");
            if sites.iter().all(|site| matches!(site.call.budget(), None | Some(Budget::Ratio { .. }))) {
                in_calls(action, tighter, "retry.budget.ratio", ratio.exact())
            } else {
                in_calls(
                    action + " with no floor",
                    tighter,
                    "retry.budget",
                    format!(r#"Ratio(ratio: "{}")"#, ratio.exact()),
                )
            }
        }))
    })
}

pub(super) fn fewer_attempts(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_call(retries, |sites, place| {
        lever([50, 20, 10, 7, 5, 4, 3, 2, 1].map(|attempts| {
            let more: Vec<_> = sites.iter().copied().filter(|site| site.call.attempts() > attempts).collect();
            let action = if attempts > 1 {
                format!("allow {place} at most {attempts} attempts")
            } else {
                format!("stop retrying in {place}")
            };
            in_calls(action, &more, "retry.attempts", attempts)
        }))
    })
}

fn one_layer(patient: &Patient<'_>) -> Vec<Lever> {
    let retrying: Vec<_> = patient.calls.iter().filter(|site| retries(site)).collect();
    // With two, turning one off is among the fewer attempts already.
    let kept = retrying.iter().filter(|_| (3..=8).contains(&retrying.len()));
    let only = |kept: &&Site<'_>| {
        let others: Vec<_> = retrying.iter().copied().filter(|site| site.path != kept.path).collect();
        lever([in_calls(format!("retry only in {}", kept.name), &others, "retry.attempts", 1)])
    };
    kept.map(only).collect()
}

fn not_rejections(patient: &Patient<'_>) -> Vec<Lever> {
    let retries_all = |site: &Site<'_>| {
        [Failure::Timeout, Failure::Rejected, Failure::Error]
            .iter()
            .all(|&kind| site.call.retries().is_some_and(|retry| retry.covers(kind)))
    };
    patient.per_call(retries_all, |sites, place| {
        lever([in_calls(format!("stop retrying rejections in {place}"), sites, "retry.on", "[Timeout, Error]")])
    })
}

fn deadline(patient: &Patient<'_>) -> Vec<Lever> {
    let ladder = |site: &Site<'_>| {
        let (timeout, longest) =
            (site.call.timeout?.as_secs(), site.call.deadline.map_or(f64::INFINITY, Seconds::as_secs));
        let deadlines = [3.0, 2.0, 1.0]
            .map(|timeouts| timeouts * timeout)
            .into_iter()
            .filter(|&deadline| deadline < longest.min(timeout * site.call.attempts() as f64));
        let rung = |deadline: Seconds| {
            in_calls(format!("give {} a deadline of {deadline}", site.name), &[site], "deadline", deadline.exact())
        };
        Some(lever(deadlines.map(|deadline| rung(Seconds::computed((deadline * 1e9).round() / 1e9)))))
    };
    patient.calls.iter().filter_map(ladder).collect()
}

fn inherit(patient: &Patient<'_>) -> Vec<Lever> {
    let could = |site: &Site<'_>| site.is_inner && !site.call.inherit_deadline;
    patient.per_call(could, |sites, place| {
        lever([in_calls(format!("inherit the caller's deadline in {place}"), sites, "inherit_deadline", true)])
    })
}

fn timeout(patient: &Patient<'_>) -> Vec<Lever> {
    let ladder =
        |site: &Site<'_>, now: Seconds, verb: &str, factors: &[f64]| {
            let timeouts = factors.iter().map(|factor| time(now.as_secs() * factor));
            lever(timeouts.map(|to| {
                in_calls(format!("{verb} the timeout of {} to {to}", site.name), &[site], "timeout", to.exact())
            }))
        };
    let timed = patient.calls.iter().filter_map(|site| Some((site, site.call.timeout?)));
    let both = |(site, now)| {
        [ladder(site, now, "raise", &[1.5, 2.0, 3.0, 5.0, 10.0, 30.0]), ladder(site, now, "cut", &[0.7, 0.5, 0.3, 0.1])]
    };
    timed.flat_map(both).collect()
}

fn obey(patient: &Patient<'_>) -> Vec<Lever> {
    let ignores = |site: &Site<'_>| {
        patient.model.service(site.to).retry_after.is_some()
            && site.call.retries().is_some_and(|retry| !retry.obey_retry_after)
    };
    patient.per_call(ignores, |sites, place| {
        lever([in_calls(format!("obey Retry-After in {place}"), sites, "retry.obey_retry_after", true)])
    })
}

pub(super) fn hedge_budget(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_call(
        |site| site.call.hedge.is_some(),
        |sites, place| {
            lever(["30%", "10%", "3%"].map(|ratio| {
                in_calls(
                    format!("give {place} a hedging budget of {ratio}"),
                    sites,
                    "hedge.budget",
                    format!(r#"Ratio(ratio: "{ratio}")"#),
                )
            }))
        },
    )
}

/// Adds a breaker, or makes one that is there harder to trip.
pub(super) fn breaker(patient: &Patient<'_>) -> Vec<Lever> {
    let ladder = |site: &Site<'_>| {
        let window = time(4.0 * site.call.patience().min(2.5)).exact();
        let trip = |failures: &str| format!(r#"OverTime(failures: "{failures}", window: "{window}")"#);
        match site.call.breaker.map(|breaker| breaker.trip) {
            None => lever((retries(site) && !patient.is_local).then(|| {
                let value = format!(r#"(trip: {}, open_for: "{window}", probes: 5)"#, trip("50%"));
                in_calls(format!("give {} a circuit breaker", site.name), &[site], "breaker", value)
            })),
            Some(own) => {
                let first = usize::from(!matches!(own, Trip::Consecutive(_)));
                let tuned = ["50%", "90%"][first..].iter().map(|failures| {
                    in_calls(
                        format!("open the breaker of {} at {failures} failures", site.name),
                        &[site],
                        "breaker.trip",
                        trip(failures),
                    )
                });
                lever(tuned.chain([in_calls(
                    format!("remove the breaker of {}", site.name),
                    &[site],
                    "breaker",
                    "none",
                )]))
            }
        }
    };
    patient.calls.iter().filter(|site| !patient.is_local || patient.services.contains(&site.to)).map(ladder).collect()
}

fn bulkhead(patient: &Patient<'_>) -> Vec<Lever> {
    let ladder =
        |site: &Site<'_>| {
            let processes = patient.model.processes(&patient.model.graph().sites[site.index]);
            let places =
                [4.0, 2.0, 1.0].map(|share| (share * patient.model.service(site.to).all_workers() / processes).ceil());
            lever(places.map(|most| {
                in_calls(format!("allow {} {most} attempts at once", site.name), &[site], "concurrency", most)
            }))
        };
    let could =
        |site: &&Site<'_>| site.is_inner && site.call.concurrency.is_none() && patient.services.contains(&site.to);
    patient.calls.iter().filter(could).map(ladder).collect()
}

pub(super) fn no_fallback(patient: &Patient<'_>) -> Vec<Lever> {
    let ladder = |site: &Site<'_>| {
        lever([in_calls(
            format!("make the fallback of {} free", site.name),
            &[site],
            "fallback",
            r#"Local(Fixed("0s"))"#,
        )])
    };
    patient
        .calls
        .iter()
        .filter(|site| matches!(site.call.fallback, Some(crate::model::Fallback::Local(_))))
        .map(ladder)
        .collect()
}

fn spread_out(patient: &Patient<'_>) -> Vec<Lever> {
    let ladder = |(name, client): (&String, &crate::model::Client)| {
        let Load::Periodic { every, spread, .. } = client.load else { return None };
        let spreads = [0.1, 0.3, 1.0]
            .map(|share| Seconds::computed(share * every.as_secs()))
            .into_iter()
            .filter(|&to| to > spread);
        Some(lever(spreads.map(|to| Rung {
            action: format!("spread the requests of {name} over {to}"),
            settings: vec![Setting::new(path::join("clients", name) + ".load.spread", to.exact())],
        })))
    };
    patient.model.parts().clients.iter().filter_map(ladder).collect()
}
