//! The services, calls and clients that traces show.

use super::assumptions;
use crate::{
    Count, Factor, Probability, Rate, Seconds,
    base::units::{Exact, short, short_time},
    model::*,
    read::{
        calibrate::Latencies,
        traces::{self, Retries, Role, Seen, Traces},
    },
};

/// Those that take requests, with no workers yet.
pub(super) fn services(traces: &Traces, parts: &mut Parts) {
    for (name, seen) in traces.services.iter().filter(|(_, seen)| seen.role != Role::Client) {
        let busiest = seen.endpoints.values().max_by(|a, b| a.requests.total_cmp(&b.requests));
        let mut service = Service::new(0, busiest.map_or(Work::fixed(Seconds::ZERO), work));
        service.errors = Probability::computed(short(seen.errors));
        service.blocking = seen.role != Role::Gateway;
        service.store = seen.role == Role::Store;
        if seen.role == Role::Gateway {
            service.cancels = true;
            service.on_failure = OnFailure::PassRejection;
        } else if seen.role == Role::Consumer {
            service.consumer = Some(Consumer::new().dead_letter_after(5));
            parts.assumed.insert(path::join("services", name) + ".consumer.dead_letter_after", "5".to_owned());
        }
        for (kind, endpoint) in seen.endpoints.iter().filter(|(_, endpoint)| endpoint.only_failed) {
            let at = path::join("services", name);
            let mean = work(endpoint).get_mean();
            let at = if seen.endpoints.len() > 1 { path::join(&(at + ".endpoints"), kind) } else { at };
            let range = assumptions::ranged(mean.exact(), mean.exact(), short_time(20.0 * mean.as_secs()).exact());
            parts.assumed.insert(at + ".work", range);
        }
        add_calls(&mut service, name, seen, traces);
        parts.services.insert(name.clone(), service);
    }
}

fn work(endpoint: &traces::Endpoint) -> Work {
    if endpoint.only_failed {
        // The slow ones are waits for a connection.
        let mut times = endpoint.work.clone();
        times.sort_unstable_by(f64::total_cmp);
        return Work::exponential(short_time(times.get(times.len() / 2).map_or(0.0, |median| median.max(1e-6))));
    }
    let mean = endpoint.work.iter().sum::<f64>() / endpoint.work.len().max(1) as f64;
    // A few samples say nothing of the shape, and one that varies is the safer.
    let fitted = (endpoint.work.len() >= 5).then(|| Latencies::from_samples(endpoint.work.clone()).work()).flatten();
    let mean = short_time(mean);
    fitted.map_or(if mean > Seconds::ZERO { Work::exponential(mean) } else { Work::fixed(mean) }, |(work, _)| work)
}

/// A service with one kind of request needs no name for it.
fn endpoint_at(traces: &Traces, service: &str, endpoint: &str) -> Option<String> {
    traces.services.get(service).filter(|seen| seen.endpoints.len() > 1).map(|_| endpoint.to_owned())
}

fn add_calls(service: &mut Service, name: &str, seen: &Seen, traces: &Traces) {
    // Each call with the first endpoint that makes it, and for each endpoint its calls.
    let mut all = Vec::<(&str, Call)>::new();
    let mut made = Vec::new();
    for (kind, endpoint) in &seen.endpoints {
        let mut places = Vec::new();
        let mut last_group = None;
        for calls in &endpoint.calls {
            let link = traces.links.get(&[name.to_owned(), calls.to.clone()]);
            let follows_group = all.last().is_some_and(|(_, last)| last.parallel);
            let call = Call {
                endpoint: endpoint_at(traces, &calls.to, &calls.endpoint),
                count: Factor::computed(short(calls.count)),
                parallel: calls.group.is_some(),
                new_group: follows_group && calls.group.is_some() && calls.group != last_group,
                optional: link.is_some_and(|link| link.is_optional),
                round_trip: short_time(link.map(|link| link.round_trip).filter(|&time| time >= 5e-5).unwrap_or(0.0)),
                ..Call::to(&calls.to)
            };
            // A share that is the same by chance would not be so in the next traces.
            let is_shared =
                |(_, other): &(&str, Call)| *other == call && !call.parallel && call.count.get().fract() == 0.0;
            let shared =
                all.iter().position(is_shared).filter(|place| !places.contains(place) && places.last() < Some(place));
            places.push(shared.unwrap_or(all.len()));
            if shared.is_none() {
                all.push((kind.as_str(), call));
            }
            last_group = calls.group;
        }
        made.push(places);
    }
    let mut labels = Named::<()>::default();
    for (kind, call) in &all {
        let alike = |with_endpoint: bool| {
            all.iter()
                .filter(|(_, other)| other.to == call.to && (!with_endpoint || other.endpoint == call.endpoint))
                .count()
        };
        let asked = call.endpoint.as_ref().map_or(call.to.clone(), |endpoint| format!("{} {endpoint}", call.to));
        let label = labels.unused(&match (alike(false), alike(true)) {
            (1, _) => call.to.clone(),
            (_, 1) => asked,
            _ if seen.endpoints.len() == 1 => asked,
            _ => format!("{asked} for {kind}"),
        });
        service.calls.push(Call { name: (label != call.to).then(|| label.clone()), ..call.clone() });
        labels.insert(label, ());
    }
    for ((kind, endpoint), places) in seen.endpoints.iter().zip(made).filter(|_| seen.endpoints.len() > 1) {
        let calls = (!all.is_empty()).then(|| places.iter().map(|&place| labels.name(place).to_owned()).collect());
        service.endpoints.insert(kind.clone(), Endpoint { work: Some(work(endpoint)), calls });
    }
}

/// The traced requests that a load counts: those from outside, and not the messages that they lead to.
pub(super) fn entering(traces: &Traces) -> f64 {
    let has_requests = traces.entries.iter().any(|entry| !entry.is_message);
    traces.entries.iter().filter(|entry| entry.is_message != has_requests).map(|entry| entry.requests).sum()
}

/// Each traced request stands for `each` a second, which may be only a guess.
pub(super) fn clients(traces: &Traces, each: f64, is_guess: bool, parts: &mut Parts) {
    for entry in traces
        .entries
        .iter()
        .filter(|entry| traces.services.get(&entry.to).is_some_and(|seen| seen.role != Role::Client))
    {
        let endpoint = endpoint_at(traces, &entry.to, &entry.endpoint);
        let from = entry.from.as_deref().unwrap_or(if entry.is_message { "messages" } else { "users" });
        let name = [from, "to", &entry.to].into_iter().chain(endpoint.as_deref()).collect::<Vec<_>>().join(" ");
        let name = parts.clients.unused(&name);
        let rate = Rate::computed(short(each * entry.requests));
        let client = Client::new(Load::poisson(rate), Call { endpoint, ..Call::to(&entry.to) });
        parts.clients.insert(name.clone(), client);
        if is_guess {
            let high = Rate::computed(short(100.0 * rate.as_per_second()));
            parts.assumed.insert(
                path::join("clients", &name) + ".load",
                assumptions::ranged(rate.exact(), rate.exact(), high.exact()),
            );
        }
        assumptions::patience(parts, &name, entry.slow, entry.is_message);
    }
}

/// Gives a call the timeout and the retries that were seen.
pub(super) fn add_policy(parts: &mut Parts, caller: Caller, timeout: Option<f64>, retries: Option<Retries>) {
    let at = caller.path(parts);
    let call = caller.call_mut(parts);
    call.timeout = timeout.map(short_time);
    let Some(seen) = retries else { return };
    // If nobody gave up, the limit is at least what was seen.
    let attempts = if seen.is_limit { seen.attempts } else { seen.attempts.max(3) };
    let backoff = (seen.backoff >= 1e-3).then(|| {
        let base = short_time(seen.backoff * if seen.has_jitter { 2.0 } else { 1.0 });
        let backoff = Backoff::new(base).factor(Factor::computed(if seen.grows { 2.0 } else { 1.0 }));
        backoff.jitter(if seen.has_jitter { Jitter::Full } else { Jitter::Off })
    });
    call.retry = Some(Retry { backoff, ..Retry::attempts(attempts) });
    let guess = assumptions::ranged(attempts, seen.attempts, Count::new(attempts.max(5) * 2));
    if !seen.is_limit {
        parts.assumed.insert(at + ".retry.attempts", guess);
    }
}
