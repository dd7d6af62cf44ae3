//! Load that comes on a schedule.

use super::prelude::*;

pub(super) fn synchronized(facts: &Facts<'_>, call @ CallAt { caller, callee, .. }: CallAt<'_>) -> Flaw {
    let Caller::Client(client) = call.by else { return None };
    let Load::Periodic { count, spread, .. } = facts.model.parts().clients[client].load else { return None };
    let spec = callee.spec;
    let capacity = facts.capacity[callee.index];
    let places = spec.queue.limit.map_or(f64::INFINITY, |limit| limit.as_f64() * spec.instances.as_f64());
    let room = (spec.all_workers() + places.min(capacity * call.spec.patience()) + capacity * spread.as_secs()).floor();
    only_if(count.as_f64() > room)?;
    let message = format!("{caller} sends {count} within {spread}, and {callee} can take {room} in that time.");
    let enough = Seconds::computed(2.0 * count.as_f64() / capacity);
    let advice = format!("Start each at a random moment, spread over {enough} or more.");
    path::join("clients", caller).flaw("load.spread", message, advice)
}

pub(super) fn spread_out(scope: &Scope<'_>) -> Vec<Remedy> {
    let longer = |(name, client): (&String, &Client)| {
        let Load::Periodic { every, spread, .. } = client.load else { return None };
        let spreads = [0.1, 0.3, 1.0].map(|share| Seconds::computed(share * every.as_secs()));
        Some(remedy(spreads.into_iter().filter(|&to| to > spread).map(|to| {
            path::join("clients", name).set(
                "load.spread",
                to.exact(),
                format!("spread the requests of {name} over {to}"),
            )
        })))
    };
    scope.model.parts().clients.iter().filter_map(longer).collect()
}
