//! Load, work and the call graph from traces, for a model that somebody has written.

use super::{Calibration, short, short_time, work::Latencies};
use crate::{
    Error, Factor, Rate, Seconds, Setting,
    base::units::Exact,
    model::{Call, Client, Consumer, Load, Parts, Service, Work, path},
    read::traces::{Naming, Role, Spans, Traces},
};

/// Adds the services and calls that the model lacks. `sampled` is the share of the requests that were traced.
pub(super) fn fit(parts: &mut Parts, spans: Spans, sampled: f64) -> Result<Calibration, Error> {
    let same = |name: &str| parts.aliases.get(name).map_or(name, String::as_str).to_owned();
    let traces = spans.summarise(&Naming {
        has_endpoints: false,
        by_host: &|host| parts.services.contains_key(&same(host)),
        same: &same,
    });
    if traces.window == 0.0 || sampled == 0.0 {
        return Err(Error::syntax("this needs two traces or more that start at different times"));
    }
    let mut found = Calibration { warnings: traces.warnings.clone(), ..Calibration::default() };
    let mut total = 0.0;
    let serving: Vec<_> = traces.services.iter().filter(|(_, seen)| seen.role != Role::Client).collect();
    for &(name, seen) in &serving {
        let at = path::join("services", name);
        let work: Vec<_> = seen.endpoints.values().flat_map(|endpoint| endpoint.work.clone()).collect();
        if parts.services.get(name).is_some_and(|service| !service.endpoints.is_empty()) {
            found
                .warnings
                .push(format!("{name} has endpoints, and is left as it is; importing the traces measures each"));
            continue;
        } else if !parts.services.contains_key(name) {
            let mean = short_time(work.iter().sum::<f64>() / work.len().max(1) as f64);
            let consumer = (seen.role == Role::Consumer).then(Consumer::new);
            parts.services.insert(name.clone(), Service { consumer, ..Service::new(20, Work::fixed(mean)) });
            parts.assumed.insert(format!("{at}.workers"), "20".to_owned());
        }
        if let Ok(work) = Latencies::from_samples(work).fit(&at) {
            found.settings.extend(work.settings);
            found.ranges.extend(work.ranges);
        }
        fit_calls(parts, name, &traces, &mut found);
        let entries = || traces.entries.iter().filter(|entry| entry.to == *name);
        let requests = entries().map(|entry| entry.requests).sum::<f64>();
        if requests > 0.0 {
            fit_load(parts, name, requests / traces.window / sampled, 1.0 + 2.0 / requests.sqrt(), &mut found);
            total += short(requests / traces.window / sampled);
        }
        if entries().any(|entry| entry.is_message) {
            found.warnings.push(format!(
                "{name} is a consumer of messages that nobody waits for, so those are a client's load of their own"
            ));
        }
    }
    found.warnings.extend(traces.services.iter().filter(|(_, seen)| seen.jobs > 0).map(|(name, seen)| {
        format!(
            "{} traces start inside {name}; they are taken as background jobs, and their work there is left out",
            seen.jobs
        )
    }));
    found.warnings.push("a span can include queueing, which overstates the work; trace at a light load".to_owned());
    let unsampled = "every request is taken to have been traced; if not, give the share that was sampled";
    if sampled == 1.0 {
        found.warnings.push(unsampled.to_owned());
    }
    let calls: usize =
        serving.iter().flat_map(|(_, seen)| seen.endpoints.values()).map(|endpoint| endpoint.calls.len()).sum();
    let total = Rate::computed(total);
    let services = serving.len();
    let window = Seconds::computed(traces.window);
    found.headline = format!("The traces show {total} into {services} services, with {calls} calls between them.");
    found.quality =
        format!("That is from {} traces in {window}; the ranges show how far each figure may be off.", traces.traces);
    Ok(found)
}

fn fit_calls(parts: &mut Parts, name: &str, traces: &Traces, found: &mut Calibration) {
    let at = path::join("services", name) + ".calls";
    let list = &mut parts.services[name].calls;
    let mut counts = indexmap::IndexMap::<&str, (f64, bool)>::new();
    for calls in traces.services[name].endpoints.values().flat_map(|endpoint| &endpoint.calls) {
        let (count, overlaps) = counts.entry(&calls.to).or_default();
        *count += calls.count;
        *overlaps = *overlaps || calls.group.is_some();
    }
    let overlapping: Vec<_> = counts.iter().filter(|(_, entry)| entry.1).map(|(&callee, _)| callee).collect();
    for (&callee, &(count, _)) in &counts {
        if list.iter().all(|call| call.to != callee) {
            list.push(Call::to(callee));
            found
                .warnings
                .push(format!("{name} calls {callee}, but traces do not show the timeout or the retries; add those"));
        }
        let at = path::join(&at, list.iter().find(|call| call.to == callee).map_or("", Call::label));
        found.settings.push(Setting::new(format!("{at}.count"), Factor::computed(short(count)).exact()));
        if overlapping == [callee] {
            found.settings.push(Setting::new(at + ".parallel", "true"));
        }
    }
    // The model's calls are in its author's order, and neighbours that are `parallel` all run together.
    if overlapping.len() > 1 {
        found.warnings.push(format!(
            "{name} has calls out at the same time, to {}; put those that go together next to each other, with `parallel: true`",
            overlapping.join(", ")
        ));
    }
}

/// Shares `rate` among the service's clients as they share its load now. It may be off by the factor `doubt`.
fn fit_load(parts: &mut Parts, name: &str, rate: f64, doubt: f64, found: &mut Calibration) {
    if parts.clients.values().all(|client| client.call.to != name) {
        parts
            .clients
            .insert(format!("callers of {name}"), Client::new(Load::poisson(Rate::computed(rate)), Call::to(name)));
    }
    let clients: Vec<_> = parts.clients.iter_mut().filter(|(_, client)| client.call.to == name).collect();
    let weight = |client: &Client| client.load.rate(0.0).clamp(1e-12, 1e12);
    let all: f64 = clients.iter().map(|(_, client)| weight(client)).sum();
    if clients.len() > 1 {
        found.warnings.push(format!("traces do not tell the clients of {name} apart, so each keeps its share"));
    }
    for (label, client) in clients {
        let at = path::join("clients", label) + ".load";
        let share = rate * (weight(client) / all);
        let [low, rate, high] = [1.0 / doubt, 1.0, doubt].map(|factor| Rate::computed(short(factor * share)));
        if !matches!(std::mem::replace(&mut client.load, Load::poisson(rate)), Load::Poisson(_)) {
            found.warnings.push(format!("the load of {label} becomes Poisson, since traces show only its rate"));
        }
        found.settings.push(Setting::new(&at, rate.exact()));
        found.ranges.push([at, low.exact(), high.exact()]);
    }
}
