//! What keeps a bad state going, in words.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{
    Assessment,
    culprit::{SATURATED, awaited},
};
use crate::{
    base::units::{Factor, Rate, Seconds, about},
    engines::survey::{Snapshot, Survey},
    model::{Model, path},
};

/// One link in the loop that sustains a failure.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct LoopStep {
    /// The parameter path of the service or call that this is about.
    path: String,
    /// What happens there, in words.
    text: String,
}

/// The overloaded queues from the bottleneck up, and then the calls whose retries feed them.
pub(super) fn sustaining_loop(model: &Model, survey: &Assessment) -> Vec<LoopStep> {
    const MOST_OF_EACH: usize = 4;
    let (Some(state), Some(bottleneck), true) = (survey.stuck(), survey.bottleneck(model), survey.idle.healthy) else {
        return Vec::new();
    };
    let graph = model.graph();
    let above = model.graph().upstream_of(bottleneck);
    let is_full =
        |&service: &usize| service == bottleneck || (above[service] && state.services[service].busy > SATURATED);
    let queues = graph.order.iter().copied().rev().filter(is_full).take(MOST_OF_EACH);
    let queues = queues
        .map(|service| LoopStep { path: model.service_path(service), text: queue(model, survey, state, service) });

    let extra = |site: usize| state.calls[site].attempts_per_call;
    let mut calls: Vec<usize> =
        (0..graph.sites.len()).filter(|&site| above[graph.sites[site].to] && extra(site) > 1.02).collect();
    let added = |site: usize| (graph.sites[site].to == bottleneck, state.calls[site].rate * (extra(site) - 1.0));
    calls.sort_by(|&a, &b| added(b).0.cmp(&added(a).0).then(added(b).1.total_cmp(&added(a).1)));
    let calls = calls.into_iter().take(MOST_OF_EACH);
    let tripping =
        (0..state.services.len()).filter(|&service| state.services[service].tripped > 0.01).take(MOST_OF_EACH);
    let defences =
        tripping.map(|service| LoopStep { path: model.service_path(service), text: tripped(model, state, service) });
    let cycling = (0..state.services.len()).flat_map(|service| {
        cycles(model, state, service).map(move |text| LoopStep { path: model.service_path(service), text })
    });
    let cold = graph
        .sites
        .iter()
        .zip(&state.calls)
        .filter(|(site, seen)| model.call(site).cache.is_some() && seen.missed > 0.2 && above[site.to])
        .map(|(site, seen)| {
            let caller = model.caller_name(site);
            let callee = model.service_name(site.to);
            let missed = about(seen.missed);
            LoopStep {
                path: model.call_path(site),
                text: format!(
                    "The cache of {caller} misses {missed}, because too few calls to {callee} succeed to fill it."
                ),
            }
        });
    // Among much other load, the table of states hardly shows a small client's failure.
    let clients = model.parts().clients.iter().zip(&state.clients).filter(|_| state.success() > 0.9);
    let failing = clients.filter(|((_, client), seen)| seen.success < client.healthy.get()).take(1);
    let failing = failing.map(|((name, client), seen)| LoopStep {
        path: path::join("clients", name),
        text: format!("Of the requests from {name}, {} succeed, and it needs {}.", about(seen.success), client.healthy),
    });
    failing
        .chain(queues)
        .chain(defences)
        .chain(cycling.take(MOST_OF_EACH))
        .chain(cold)
        .chain(
            calls.map(|site| LoopStep { path: model.call_path(&graph.sites[site]), text: retries(model, state, site) }),
        )
        .collect()
}

fn queue(model: &Model, survey: &Survey, state: &Snapshot, service: usize) -> String {
    let spec = model.service(service);
    let seen = state.services[service];
    let name = model.service_name(service);
    let gets = Rate::computed(seen.attempts);
    let serves = Rate::computed(seen.capacity);
    if let Some(site) = model.nested_pool(service).filter(|_| seen.busy > SATURATED) {
        let caller = model.caller_name(&model.graph().sites[site]);
        let workers = spec.workers;
        return format!(
            "The {workers} workers of {name} are held by attempts from {caller}, which each wait for one more."
        );
    }
    let mut text = format!("{name} gets {gets} and can serve {serves}");
    let calm = survey.idle.services[service].hold;
    if let Some(callee) = awaited(model, state, service).filter(|_| seen.hold > 1.2 * calm) {
        let held = Seconds::computed(seen.hold);
        let calm = Seconds::computed(calm);
        let callee = model.service_name(model.behind_layers(callee));
        text += &format!(", because waiting for {callee} holds each worker for {held} instead of {calm}");
    }
    if seen.slowdown > 1.2 {
        text += &format!(". Its work takes {} times as long as when idle", Factor::computed(seen.slowdown));
        text.extend(spec.machine.iter().map(|machine| format!(", on the shared cores of {machine}")));
    }
    text += &match seen.wait {
        wait if wait.is_infinite() => ". Its queue grows without end".to_owned(),
        wait if wait > 0.1 * seen.hold => format!(". Attempts wait {} in its queue", Seconds::computed(wait)),
        _ => ". Attempts hardly wait".to_owned(),
    };
    if seen.rejected > 0.01 {
        text += &format!(", and {} are rejected", about(seen.rejected));
        let lost = seen.attempts * seen.rejected * spec.reject_cost.as_secs() / spec.all_workers();
        if lost > 0.01 {
            text += &format!(", which takes {} of the workers' time", about(lost.min(1.0)));
        }
    }
    let patience = model.calls_to(service).map(|call| call.patience());
    let serves_the_departed = !spec.cancels && spec.queue.min_time_left.is_none();
    if serves_the_departed && seen.wait + seen.hold > patience.fold(f64::INFINITY, f64::min) {
        text += ". It goes on serving attempts whose caller has left";
    }
    text + "."
}

/// What keeps happening to a service's instances or messages.
fn cycles(model: &Model, state: &Snapshot, service: usize) -> impl Iterator<Item = String> {
    let name = model.service_name(service);
    let seen = state.services[service];
    let outages = [
        (format!("An instance of {name} restarts"), seen.outages.restarts),
        (format!("The heartbeats of {name} are late, and it holds an election"), seen.outages.elections),
        (format!("A batch of {name} outlasts its poll limit, and is delivered again"), seen.outages.rebalances),
        (format!("An instance of {name} is ejected"), seen.outages.ejections),
    ];
    let outages = outages.into_iter().filter(|&(_, rate)| rate > 0.0);
    let repeats = (seen.redelivered > 0.05 && model.service(service).poll().is_none()).then(|| {
        format!(
            "Messages outlast their visibility timeout, and {} of what {name} gets are copies.",
            about(seen.redelivered)
        )
    });
    outages.map(|(what, rate)| format!("{what} every {}.", Seconds::computed(rate.recip()))).chain(repeats)
}

fn tripped(model: &Model, state: &Snapshot, service: usize) -> String {
    let name = model.service_name(service);
    let share = about(state.services[service].tripped);
    let mut sites = model.graph().incoming[service].iter().map(|&site| &model.graph().sites[site]);
    match sites.find(|site| model.call(site).breaker.is_some()) {
        Some(site) => format!(
            "The breaker from {} to {name} keeps opening, and refuses {share} of the attempts.",
            model.real_caller_name(site)
        ),
        None => format!("The controller of {name} keeps protecting it, and refuses {share} of the attempts."),
    }
}

fn retries(model: &Model, state: &Snapshot, site: usize) -> String {
    let seen = state.calls[site];
    let site = &model.graph().sites[site];
    let caller = model.real_caller_name(site);
    let callee = model.service_name(model.behind_layers(site.to));
    let patience = model.call(site).patience();
    let queue = state.services[model.behind_layers(site.to)];
    let cause = if queue.wait + queue.hold > patience / 2.0 {
        format!("gives up on {callee} after {}", Seconds::computed(patience))
    } else {
        format!("sees {callee} fail")
    };
    if model.call(site).has_unlimited_attempts() && seen.attempts_per_call > 100.0 {
        return format!("{caller} {cause} and retries without end.");
    }
    format!("{caller} {cause} and retries, so each call makes {} attempts.", Factor::computed(seen.attempts_per_call))
}
