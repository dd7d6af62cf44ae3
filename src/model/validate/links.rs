//! What can only be checked once calls are joined to their services.

use super::at::At;
use crate::{
    base::{
        error::{Error, unknown},
        units::{Count, Seconds},
    },
    model::{Admission, Call, Caller, Graph, Load, Parts, path},
};

pub(in crate::model) fn links(parts: &Parts, graph: &Graph) -> Result<(), Error> {
    let mut keys = 0.0;
    let mut copies = 0.0;
    for site in &graph.sites {
        let at = At(site.caller.path(parts));
        let call = site.caller.call(parts);
        let processes = match site.caller {
            Caller::Client(client) => parts.clients[client].processes,
            Caller::Service(service, _) => {
                parts.services[service].autoscale.map_or(parts.services[service].instances, |autoscale| autoscale.max)
            }
        };
        copies += processes.as_f64();
        at.within(copies <= 2e6, "to", "2,000,000 calls times the processes that make them")?;
        keys +=
            call.cache.map_or(0.0, |cache| cache.keys.as_f64() * if cache.local { processes.as_f64() } else { 1.0 });
        let limit = "10,000,000 keys in all caches; dividing `keys` and `ttl` alike keeps the hit ratio";
        at.within(keys <= 1e7, "cache.keys", limit)?;
        let endpoints = &parts.services[site.to].endpoints;
        if let Some(name) = site.caller.call(parts).endpoint.as_ref().filter(|&name| !endpoints.contains_key(name)) {
            return Err(At(site.caller.path(parts)).place(unknown("endpoint", name, endpoints.names()), "endpoint"));
        }
    }
    for (name, service) in parts.services.iter() {
        if let Some(client) = service.admission.clients.names().find(|&client| !parts.clients.contains_key(client)) {
            let at = At(path::join("services", name));
            return Err(at.place(unknown("client", client, parts.clients.names()), "admission.clients"));
        }
    }
    time_passes(parts, graph)
}

/// Whether the caller's own defences can end it without sending anything.
fn can_end_unsent(call: &Call) -> bool {
    Call::MECHANISMS.iter().any(|mechanism| (mechanism.answers_at_once)(call))
}

/// Refuses users who never think if a request of theirs can end the moment it starts.
fn time_passes(parts: &Parts, graph: &Graph) -> Result<(), Error> {
    // A service that is called back has not been looked at yet, and so is taken at its worst.
    let mut instant = vec![true; parts.services.len()];
    for &index in graph.order.iter().rev() {
        let service = &parts.services[index];
        let quick_endpoint =
            service.endpoints.values().any(|endpoint| endpoint.work.unwrap_or(service.work).mean() == 0.0);
        let sure_call = service.calls.iter().zip(graph.callees(index)).find(|(call, _)| call.count.get() >= 1.0);
        let calls_take_time = sure_call.is_some_and(|(_, callee)| !instant[callee])
            && graph.callees(index).all(|callee| !instant[callee])
            && !service.calls.iter().any(can_end_unsent)
            && service.errors.get() + service.permanent_errors.get() == 0.0;
        instant[index] = service.rejects() || quick_endpoint || (service.work.mean() == 0.0 && !calls_take_time);
    }
    for (index, (name, client)) in parts.clients.iter().enumerate() {
        if let Load::Users { count, think: Seconds::ZERO } = client.load {
            let to = graph.sites[index].to;
            let service = &parts.services[to];
            // Users who never leave, and have the service to themselves, cannot fill more places than their number.
            let places = service.workers.get().saturating_add(service.queue.limit.map_or(0, Count::get));
            let never_refused = graph.incoming[to].len() == 1
                && client.call.patience().is_infinite()
                && count.get() <= places
                && service.admission == Admission::new()
                && service.endpoints.is_empty()
                && client.call.hedge.is_none()
                && !client.call.parallel
                && service.work.mean() > 0.0;
            let message = "a request can end at once (rejected, or no work), so with no think time a user would loop \
                           while no time passes; give `think` a value such as \"1ms\"";
            let takes_time =
                client.call.count.get() >= 1.0 && !can_end_unsent(&client.call) && (never_refused || !instant[to]);
            At(path::join("clients", name)).ensure(takes_time, "load.think", message)?;
        }
    }
    Ok(())
}
