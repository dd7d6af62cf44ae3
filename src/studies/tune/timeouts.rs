//! Timeouts that the work can meet, that nest, and that fit their callers' pools.

use std::collections::HashMap;

use super::Draft;
use crate::{
    Model, Rate, Seconds,
    base::units::{Exact, short_time},
    engines::fixed_point::{nominal, share_slower_than},
    model::{Call, CallSite, Caller, Work, or_never},
    verdict::lab::tidy,
};

/// The standard deviations to the time that all but one attempt in 100,000 meet.
const Z: f64 = 4.265;

/// How much longer than its mean that is.
fn excess(work: Work) -> f64 {
    match work {
        Work::Fixed(_) => 0.0,
        Work::Exponential(mean) => 10.5 * mean.as_secs(),
        Work::LogNormal { p50, p99 } => p50.as_secs() * libm::exp(Z * Work::log_deviation(p50, p99)) - work.mean(),
    }
}

/// By site, the seconds within which nearly every attempt is answered on a normal day.
fn needs(model: &Model) -> Vec<f64> {
    let graph = model.graph();
    let idle = nominal(model);
    let mut needs = vec![0.0; graph.sites.len()];
    for &index in graph.site_order.iter().rev() {
        let site = &graph.sites[index];
        let call = model.call(&graph.sites[index]);
        let spec = model.service(graph.sites[index].to);
        // It is seldom that two parts are slow at once.
        let of_call = |below: usize| {
            let inner = model.call(&graph.sites[below]);
            let again = inner.retries().map_or(0.0, |retry| retry.pause(1).1 + idle.calls[below].mean_time);
            (f64::min(needs[below], inner.patience()) + again) * f64::from(spec.makes(call, inner))
        };
        let slowest = graph.outgoing[site.to].clone().map(of_call).fold(excess(spec.work_for(call)), f64::max);
        let waiting = 3.0 * idle.services[site.to].hold + spec.slowdown.longest_stall();
        needs[index] = idle.calls[index].mean_time + slowest + waiting + call.round_trip.as_secs();
    }
    // Calls that share a route have one timeout, which has to do for the slowest.
    let paths: Vec<_> = graph.sites.iter().map(|site| timeout_path(model, site)).collect();
    let need_at: HashMap<_, _> = paths.iter().zip(needs.iter().copied()).collect();
    let slowest = |(at, &need): (&String, &f64)| {
        model.sharing_a_source(at).iter().filter_map(|path| need_at.get(path).copied()).fold(need, f64::max)
    };
    paths.iter().zip(&needs).map(slowest).collect()
}

fn timeout_path(model: &Model, site: &CallSite) -> String {
    format!("{}.timeout", model.call_path(site))
}

pub(super) fn nest(draft: &mut Draft<'_>, objective: Option<Seconds>) {
    let model = draft.model.clone();
    let graph = model.graph();
    let idle = nominal(&model);
    let needs = needs(&model);
    // By site, how long an attempt's answer is of any use.
    let mut useful = vec![f64::INFINITY; graph.sites.len()];
    for &index in &graph.site_order {
        // As it is now, since a call that shares its route may have changed it.
        let site = &graph.sites[index];
        let call = &draft.model.call(&graph.sites[index]).clone();
        let need = needs[index];
        let (outer, pool) = match site.caller {
            Caller::Client(client) => (or_never(model.parts().clients[client].within), f64::INFINITY),
            Caller::Service(caller, _) => {
                let spec = model.service(caller);
                let asking =
                    graph.incoming[caller].iter().filter(|&&above| spec.makes(model.call(&graph.sites[above]), call));
                let outer = asking
                    .map(|&above| useful[above] - spec.work_for(model.call(&graph.sites[above])).mean())
                    .fold(0.0, f64::max);
                (
                    outer,
                    if spec.blocking {
                        spec.all_workers() / idle.calls[index].rate * call.count.get().min(1.0)
                    } else {
                        f64::INFINITY
                    },
                )
            }
        };
        let is_message = model.service(site.to).consumer.is_some() || idle.calls[index].rate == 0.0;
        let pool = (pool, Rate::computed(idle.calls[index].rate));
        let chosen =
            choose(call, model.service(site.to).work_for(call), need, outer, pool, objective).filter(|_| !is_message);
        if let Some((time, reason)) = &chosen {
            draft.set(&timeout_path(&model, site), short_time(*time).exact(), reason);
        }
        useful[index] = chosen.map_or(call.patience(), |(time, _)| time).min(outer);
    }
}

/// The seconds and the reason, unless the timeout is good as it is.
fn choose(
    call: &Call,
    work: Work,
    need: f64,
    outer: f64,
    (pool, rate): (f64, Rate),
    objective: Option<Seconds>,
) -> Option<(f64, String)> {
    let now = call.patience();
    let attempts = call.attempts().min(3) as f64;
    let shown = |seconds: f64| Seconds::computed(seconds);
    let nearly_all = format!("nearly every attempt is answered in {}", shown(need));
    if share_slower_than(work, now) > 0.01 && !call.optional {
        let why = format!("Over 1% of the work alone takes longer than {}; {nearly_all}.", shown(now));
        return Some((tidy(need), why));
    }
    let (most, why) = if now > pool && pool < outer / attempts {
        (pool, format!("Little's law: if the callee hangs, {rate} uses up the caller's workers in {}", shown(pool)))
    } else if now >= outer && outer.is_finite() {
        (outer / attempts, format!("It has to end before its own caller leaves, after {}", shown(outer)))
    } else if now.is_infinite() {
        (objective.map_or(2.0 * need, Seconds::as_secs), "With none, a hang holds the caller for ever".to_owned())
    } else {
        return None;
    };
    let time = tidy((0.85 * most).max(need));
    if time >= outer {
        // An answer that comes after its own caller has left is of no use, however often the work needs that long.
        let in_time = tidy(0.9 * outer);
        let why = format!("It has to end before its own caller leaves, after {}.", shown(outer));
        return (now > outer && in_time < outer).then_some((in_time, why));
    }
    (time < 0.9 * now && time > 0.0).then(|| (time, format!("{why}; {nearly_all}.")))
}
